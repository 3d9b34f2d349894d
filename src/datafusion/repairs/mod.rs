//! Repairs of DataFusion, where its answer is not SQL's.
//!
//! Each file repairs one fault. Its test shows that fault in a plain session, and so fails once DataFusion has fixed
//! it: then delete the file.

mod parquet_bounds;
mod plans;
mod prepared;
pub(super) mod values;

use datafusion::execution::SessionState;

pub(super) use self::plans::{ValuesPlanner, respell, with_local_repairs};
#[cfg(feature = "ballista")]
pub(super) use self::{
    parquet_bounds::without_bounds_of_floats,
    plans::{Extreme, Percentile},
};

/// Call it once for a session.
pub(super) fn install(state: SessionState) -> SessionState {
    let state = parquet_bounds::install(state);
    prepared::install(plans::install(values::install(state)))
}

/// A cluster's scheduler optimizes each plan once more, and makes it physical.
#[cfg(feature = "ballista")]
pub(super) fn on_scheduler(state: SessionState) -> SessionState {
    plans::on_scheduler(parquet_bounds::install(state))
}
