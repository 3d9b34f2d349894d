//! Parquet.

mod batch_size;
mod deltas;
mod depth;
pub(crate) mod footer;
pub(crate) mod int96;
mod marks;
pub(crate) mod read;
mod shares;
mod times;
pub(crate) mod write;
