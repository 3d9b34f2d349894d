//! ClickHouse over its native protocol, straight into Apache Arrow and DataFusion.
#![warn(missing_docs)]

mod bytes;
mod convert;
mod error;
mod io;
mod limits;
#[cfg(feature = "local-server")]
pub mod local_server;
mod native;
mod quote;
mod revision;
#[cfg(feature = "store")]
pub mod store;
mod types;

pub use arrow;

pub use convert::{ReadOptions, StringLayout, TYPE_METADATA_KEY};
pub use error::{BoxError, Error, ErrorKind, Result};
pub use io::{ByteCounts, Compression};
pub use limits::Limits;
