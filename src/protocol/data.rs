//! Data, from the client. A block without columns ends the external tables or the rows of an insert.
//!
//! ```text
//! 02 | str table | block
//! ```

use std::sync::Arc;

use arrow::buffer::Buffer;

use super::code;
use crate::Result;
use crate::bytes::Put;
use crate::io::Output;
use crate::native::{Column, Dialect, Header, write_block};

pub(crate) struct DataPacket {
    /// What stays outside the compression frames.
    pub head: Vec<u8>,
    pub block: Vec<Buffer>,
}

impl DataPacket {
    pub(crate) fn new(
        table: &str,
        dialect: Dialect,
        headers: &[Arc<Header>],
        columns: &[Column],
        rows: usize,
    ) -> Result<Self> {
        let (mut head, mut block) = (vec![code::DATA], Output::default());
        head.put_string(table);
        write_block(&mut block, dialect, headers, columns, rows)?;
        Ok(Self { head, block: block.into_parts() })
    }

    pub(crate) fn end(dialect: Dialect) -> Result<Self> {
        Self::new("", dialect, &[], &[], 0)
    }
}
