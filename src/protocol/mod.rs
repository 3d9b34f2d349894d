//! The packets of the native protocol. Nothing here knows a socket.

pub(crate) mod data;
mod exception;
pub(crate) mod hello;
mod packet;
mod progress;
pub(crate) mod query;
pub(crate) mod release;
pub(crate) mod revision;
pub(crate) mod settings;
pub(crate) mod table_status;
#[cfg(test)]
mod tests;

pub use hello::ServerInfo;
pub(crate) use packet::{Packet, PacketReader};
pub use progress::{ProfileInfo, Progress};
pub use query::{Stage, TraceContext};
pub use table_status::TableStatus;

/// The first byte of each packet that a client sends.
pub(crate) mod code {
    pub(crate) const HELLO: u8 = 0;
    pub(crate) const QUERY: u8 = 1;
    pub(crate) const DATA: u8 = 2;
    pub(crate) const CANCEL: u8 = 3;
    pub(crate) const PING: u8 = 4;
    pub(crate) const TABLES_STATUS: u8 = 5;
    #[cfg(feature = "ssh")]
    pub(crate) const SSH_CHALLENGE_REQUEST: u8 = 11;
    #[cfg(feature = "ssh")]
    pub(crate) const SSH_CHALLENGE_RESPONSE: u8 = 12;
}

/// The ClickHouse release whose protocol this client speaks. Servers choose defaults by it.
const CLIENT_VERSION: [u64; 3] = [26, 11, 0];
