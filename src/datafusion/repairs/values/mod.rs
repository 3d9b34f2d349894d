//! Faults in what an expression computes.

use datafusion::execution::SessionState;

pub(super) fn install(state: SessionState) -> SessionState {
    state
}
