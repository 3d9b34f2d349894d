//! Queries and their batches.

pub(super) mod background;
pub(super) mod batches;
pub(super) mod query;
mod reply;
mod session;
pub(super) mod text;
