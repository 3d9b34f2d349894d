//! Writing record batches in the formats of files and pipes.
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

mod csv;
mod format;
mod ipc;
mod jsonl;
mod table;
#[cfg(test)]
mod tests;
mod text;
mod writer;

pub use format::Format;
pub use writer::Writer;
