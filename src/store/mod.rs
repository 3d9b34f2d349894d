//! Files, object stores and pipes.
//!
//! [`Export`] writes files that appear whole or not at all, and [`Files`] reads or loads them. Both take a local path or
//! a URL such as `s3://bucket/key`, and need no server. [`Writer`] writes any [`Format`] to a pipe or to memory:
//!
//! ```
//! use std::sync::Arc;
//!
//! use arrowhouse::arrow::array::{ArrayRef, Int32Array, RecordBatch};
//! use arrowhouse::store::{Format, Writer};
//!
//! let batch = RecordBatch::try_from_iter([("n", Arc::new(Int32Array::from(vec![1, 2])) as ArrayRef)])?;
//! let mut out = Vec::new();
//! let mut writer = Writer::new(Format::JsonLines, batch.schema(), &mut out)?;
//! writer.write(&batch)?;
//! writer.finish()?;
//! assert_eq!(out, b"{\"n\":1}\n{\"n\":2}\n");
//! # Ok::<(), arrowhouse::Error>(())
//! ```

pub(crate) mod codec;
pub(crate) mod export;
pub(crate) mod folders;
mod format;
pub(crate) mod formats;
pub(crate) mod location;
pub(crate) mod read;
mod write;

pub use object_store;

pub use export::{Export, ExportSummary};
pub use format::Format;
pub use location::Location;
pub use read::{FileOptions, Files, ImportSummary, Reader};
pub use write::{WriteOptions, Writer};

fn storage(cause: impl Into<crate::BoxError>) -> crate::Error {
    crate::Error::wrap(crate::ErrorKind::Storage, cause)
}
