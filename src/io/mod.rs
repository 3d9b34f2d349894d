//! Bytes in and out: pooled buffers, compression frames and chunked framing.

mod ascending;
mod chunked;
mod frame;
mod input;
mod output;
mod pooled;
mod sender;
pub(crate) mod vector;

pub use frame::Compression;
pub use input::ByteCounts;
pub(crate) use input::{Input, Origin};
pub(crate) use output::Output;
pub(crate) use pooled::Pooled;
pub(crate) use sender::Sender;

#[cfg(target_endian = "big")]
compile_error!("columns are read in place, which needs a little-endian target");
