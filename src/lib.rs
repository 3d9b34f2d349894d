//! ClickHouse over its native protocol, straight into Apache Arrow and DataFusion.
#![warn(missing_docs)]

mod bytes;
mod error;
mod io;
mod limits;
#[cfg(feature = "local-server")]
pub mod local_server;
mod quote;
mod types;

pub use arrow;

pub use error::{BoxError, Error, ErrorKind, Result};
pub use io::{ByteCounts, Compression};
pub use limits::Limits;
