//! Faults in which rows a plan gives, and in their order.

mod leaf_projections;
mod namesakes;

use datafusion::execution::{SessionState, SessionStateBuilder};

pub(super) fn install(state: SessionState) -> SessionState {
    let state = namesakes::install(state);
    let rules = leaf_projections::with_optional_rule(state.optimizers());
    SessionStateBuilder::new_from_existing(state).with_optimizer_rules(rules).build()
}
