//! Reads one table over several connections, by ranges of its sorting key that are tied to one state of the table, or
//! by its shards.

mod begin;
mod cutoff;
mod index;
mod key;
pub(super) mod partition;
pub(super) mod parts;
mod plain;
mod shards;
mod snapshot;

#[cfg(feature = "ballista")]
pub(crate) use self::snapshot::{ANOTHER_SERVER, Snapshot};
#[cfg(feature = "datafusion")]
pub(crate) use self::{
    index::{Index, SMALL_TABLE_ROWS, estimate},
    key::CHANGED_TYPE,
    shards::Distribution,
    snapshot::Ranges,
};
