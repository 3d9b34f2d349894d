//! Inserts, and the tables that they create.

mod blocks;
mod columns;
mod connection;
pub(super) mod create;
pub(super) mod deduplication;
mod defaults;
pub(crate) mod insert;
pub(super) mod inserter;
mod likeness;
#[cfg(feature = "store")]
mod pieces;
pub(super) mod rows;
pub(crate) mod tally;
