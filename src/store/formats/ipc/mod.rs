//! Arrow's IPC stream and file.

pub(crate) mod read;
pub(crate) mod write;
