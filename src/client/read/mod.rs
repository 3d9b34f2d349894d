//! Queries and their batches.

pub(super) mod batches;
pub(super) mod query;
mod reply;
mod text;
