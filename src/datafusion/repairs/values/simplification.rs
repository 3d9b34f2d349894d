//! DataFusion's simplifier, kept from the rewrites that change an answer.
//!
//! Its rules cannot be turned off one by one. So while it runs, a function hides the operand that a rule would match.

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::logical_expr::{Expr, LogicalPlan};
use datafusion::optimizer::{OptimizerConfig, OptimizerRule};

use super::scope::{Scope, change_nodes, repair_nodes};
use super::wrapper::Wrapper;
use super::{
    computed_members, fine_times, float_zeros, guarded_branches, identities, in_lists, literal_on_left, lossy_casts,
    null_elements, pattern_shortcuts, year_ranges,
};
use crate::datafusion::hooks::{Hooks, Rewritten};

/// Hides what kind of expression its argument is. A constant is still folded.
pub(super) static SHIELD: Wrapper = Wrapper::new("arrowhouse_shield");
/// Also hides that its argument is a constant, or equal to another one.
pub(super) static OPAQUE: Wrapper = Wrapper::new("arrowhouse_opaque").volatile();

const BEFORE: &[fn(&mut Expr, &Scope)] = &[
    guarded_branches::keep,
    identities::shield,
    pattern_shortcuts::shield,
    year_ranges::shield,
    lossy_casts::keep,
    fine_times::shield,
    null_elements::shield,
    in_lists::shield,
];
const AFTER: &[fn(&mut Expr, &Scope)] =
    &[computed_members::compare_singly, literal_on_left::swap, fine_times::bare_column, float_zeros::in_comparison];

pub(in crate::datafusion::repairs) fn shield_simplifier(hooks: &mut Hooks) {
    hooks.wrap("simplify_expressions", shielded);
}

fn shielded(simplifier: &dyn OptimizerRule, plan: LogicalPlan, config: &dyn OptimizerConfig) -> Rewritten {
    let is_aggregate = matches!(plan, LogicalPlan::Aggregate(_));
    let mut plan = simplifier.rewrite(repair_nodes(plan, BEFORE)?, config)?.data;
    // An aggregate can come back beneath a new projection.
    if is_aggregate && matches!(plan, LogicalPlan::Projection(_)) {
        plan = plan.map_children(finish)?.data;
    }
    finish(plan)
}

fn finish(plan: LogicalPlan) -> Rewritten {
    let plan = change_nodes(plan, |expr| {
        let _ = SHIELD.strip(expr) || OPAQUE.strip(expr);
        Ok(())
    })?;
    repair_nodes(plan, AFTER).map(Transformed::yes)
}
