//! Moves work to the server: `planner` chooses it, and `remote` writes it as SQL.

pub(crate) mod planner;
pub(crate) mod remote;
