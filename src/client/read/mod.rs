//! Queries, their batches, and the key ranges that split them.

pub(crate) mod batches;
pub(crate) mod partition;
pub(crate) mod parts;
pub(crate) mod query;
pub(crate) mod ranges;
pub(crate) mod reply;
