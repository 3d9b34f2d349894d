//! Inserts, and the tables that they create.

mod blocks;
pub(crate) mod columns;
mod connection;
pub(super) mod create;
pub(super) mod deduplication;
pub(crate) mod defaults;
mod gate;
pub(crate) mod insert;
pub(super) mod inserter;
mod likeness;
#[cfg(feature = "store")]
mod pieces;
pub(crate) mod rejects;
pub(super) mod rows;
mod sieve;
pub(crate) mod tally;
mod trial;
