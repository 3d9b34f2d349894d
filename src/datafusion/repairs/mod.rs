//! Repairs of DataFusion, where its answer is not SQL's.
//!
//! Each file repairs one fault. Its test shows that fault in a plain session, and so fails once DataFusion has fixed
//! it: then delete the file.

mod parquet_bounds;
mod plans;
mod prepared;
pub(super) mod values;

#[cfg(feature = "ballista")]
use datafusion::execution::{SessionState, SessionStateBuilder};

pub(super) use self::plans::{plan_values, respell, with_local_repairs};
#[cfg(feature = "ballista")]
pub(super) use self::{
    parquet_bounds::without_bounds_of_floats,
    plans::{Extreme, Percentile},
};
use super::hooks::Hooks;

/// Call it once for a session.
pub(super) fn install(hooks: &mut Hooks) {
    parquet_bounds::install(hooks);
    values::register_functions(&mut hooks.state);
    plans::set_options(hooks.options());
    // A session that moves to a cluster is set up a second time, and still has its rules.
    if !hooks.analyzer.rules.iter().any(|rule| rule.name() == values::PASS) {
        values::install(hooks);
        plans::install(hooks);
    }
    prepared::install(hooks);
}

/// A cluster's scheduler optimizes each plan once more, and makes it physical.
#[cfg(feature = "ballista")]
pub(super) fn on_scheduler(state: SessionState) -> SessionStateBuilder {
    let planner = with_local_repairs(state.query_planner().clone());
    let mut hooks = Hooks::of(state);
    parquet_bounds::install(&mut hooks);
    plans::mend_optimizers(&mut hooks);
    values::shield_simplifier(&mut hooks);
    hooks.into_builder().with_query_planner(planner)
}
