//! Each format's reader, beside its writer.

pub(crate) mod ipc;
pub(crate) mod native;
pub(crate) mod parquet;
pub(crate) mod rows;
pub(crate) mod table;
pub(crate) mod text;
