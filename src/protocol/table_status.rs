//! TablesStatusRequest and its response.
//!
//! ```text
//! request   05 | var n | (str database, str table) × n
//! response  var n | (str database, str table, u8 replicated, [var delay, var read-only]) × n
//! ```

use std::time::Duration;

use super::code;
use super::revision::{Gate, Revision};
use crate::Result;
use crate::bytes::{Cursor, Put};

/// How current one server's copy of a table is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct TableStatus {
    /// How far it lags behind the other replicas. `None` if the table is not replicated.
    pub replica_delay: Option<Duration>,
    /// Whether the replica takes no writes at the moment.
    pub read_only: bool,
}

pub(crate) fn request(database: &str, table: &str) -> Vec<u8> {
    let mut out = vec![code::TABLES_STATUS, 1];
    out.put_string(database);
    out.put_string(table);
    out
}

/// The response leaves out a table that does not exist.
pub(super) fn read(bytes: &mut Cursor<'_>, revision: Revision) -> Result<Option<TableStatus>> {
    let status = |bytes: &mut Cursor<'_>| {
        let (_database, _table, mut status) = (bytes.string()?, bytes.string()?, TableStatus::default());
        if bytes.u8()? != 0 {
            status.replica_delay = Some(Duration::from_secs(bytes.varint()?));
            status.read_only = revision.has(Gate::ReadOnlyInTableStatus) && bytes.varint()? != 0;
        }
        Ok(status)
    };
    Ok(bytes.list(status)?.pop())
}
