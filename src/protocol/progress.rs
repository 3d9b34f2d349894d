//! Progress and ProfileInfo. Their fields are varints, in the order in which they are read here.

use std::time::Duration;

use super::revision::{Gate, Revision};
use crate::Result;
use crate::bytes::Cursor;

/// How far the server has come with a query, since its start.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// Rows read from tables.
    pub read_rows: u64,
    /// Their uncompressed bytes.
    pub read_bytes: u64,
    /// The estimate of all rows to read, or 0.
    pub total_rows: u64,
    /// The estimate of all bytes to read, or 0.
    pub total_bytes: u64,
    /// Rows written to tables, those of materialized views included. Recent servers leave it at 0 when the client
    /// sends the rows.
    pub written_rows: u64,
    /// Their uncompressed bytes.
    pub written_bytes: u64,
    /// Time on the server.
    pub elapsed: Duration,
}

impl Progress {
    /// Reads what was added since the last packet.
    pub(super) fn read(bytes: &mut Cursor<'_>, revision: Revision) -> Result<Self> {
        let (read_rows, read_bytes, total_rows) = (bytes.varint()?, bytes.varint()?, bytes.varint()?);
        let mut since = |gate| if revision.has(gate) { bytes.varint() } else { Ok(0) };
        Ok(Self {
            read_rows,
            read_bytes,
            total_rows,
            total_bytes: since(Gate::TotalBytesInProgress)?,
            written_rows: since(Gate::WrittenRowsInProgress)?,
            written_bytes: since(Gate::WrittenRowsInProgress)?,
            elapsed: Duration::from_nanos(since(Gate::ElapsedInProgress)?),
        })
    }

    pub(crate) fn add(&mut self, delta: &Self) {
        self.read_rows = self.read_rows.saturating_add(delta.read_rows);
        self.read_bytes = self.read_bytes.saturating_add(delta.read_bytes);
        self.total_rows = self.total_rows.saturating_add(delta.total_rows);
        self.total_bytes = self.total_bytes.saturating_add(delta.total_bytes);
        self.written_rows = self.written_rows.saturating_add(delta.written_rows);
        self.written_bytes = self.written_bytes.saturating_add(delta.written_bytes);
        self.elapsed = self.elapsed.saturating_add(delta.elapsed);
    }
}

/// The server's account of a whole result.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ProfileInfo {
    /// Rows of the result.
    pub rows: u64,
    /// Blocks of the result.
    pub blocks: u64,
    /// Bytes of the result in the server's memory.
    pub bytes: u64,
    /// A lower bound on the rows that the result would have without its `LIMIT`.
    pub rows_before_limit: Option<u64>,
    /// The rows that went into `GROUP BY`, under the setting `rows_before_aggregation`.
    pub rows_before_aggregation: Option<u64>,
}

impl ProfileInfo {
    pub(super) fn read(bytes: &mut Cursor<'_>, revision: Revision) -> Result<Self> {
        let flagged = |bytes: &mut Cursor<'_>| -> Result<_> { Ok((bytes.u8()? != 0).then_some(bytes.varint()?)) };
        let mut info =
            Self { rows: bytes.varint()?, blocks: bytes.varint()?, bytes: bytes.varint()?, ..Self::default() };
        info.rows_before_limit = flagged(bytes)?;
        let _obsolete = bytes.u8()?;
        if revision.has(Gate::RowsBeforeAggregation) {
            info.rows_before_aggregation = flagged(bytes)?;
        }
        Ok(info)
    }
}
