//! Work in the background: reading ahead, and threads for the work of a CPU.

pub(crate) mod ahead;
pub(crate) mod workers;
