//! ClickHouse's Native files: one block after another, with nothing around them.

pub(crate) mod read;
pub(crate) mod write;
