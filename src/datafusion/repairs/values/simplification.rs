//! DataFusion's simplifier, kept from the rewrites that change an answer.
//!
//! Its rules cannot be turned off one by one. So while it runs, a function hides the operand that a rule would match.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::logical_expr::{Expr, LogicalPlan};
use datafusion::optimizer::simplify_expressions::SimplifyExpressions;
use datafusion::optimizer::{ApplyOrder, OptimizerConfig, OptimizerRule};

use super::scope::{Scope, change_nodes, input_schema};
use super::wrapper::Wrapper;
use super::{
    computed_members, fine_times, float_zeros, guarded_branches, identities, in_lists, literal_on_left, lossy_casts,
    null_elements, pattern_shortcuts, year_ranges,
};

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

pub(super) type Rule = Arc<dyn OptimizerRule + Send + Sync>;

pub(crate) fn with_shields(rules: &[Rule]) -> Vec<Rule> {
    let shielded: Rule = Arc::new(ShieldedSimplifier(SimplifyExpressions::new()));
    rules.iter().map(|rule| if rule.name() == shielded.name() { &shielded } else { rule }).cloned().collect()
}

#[derive(Debug)]
struct ShieldedSimplifier(SimplifyExpressions);

impl OptimizerRule for ShieldedSimplifier {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn apply_order(&self) -> Option<ApplyOrder> {
        self.0.apply_order()
    }

    fn rewrite(&self, plan: LogicalPlan, config: &dyn OptimizerConfig) -> Result<Transformed<LogicalPlan>> {
        let is_aggregate = matches!(plan, LogicalPlan::Aggregate(_));
        let mut plan = self.0.rewrite(apply(plan, BEFORE)?, config)?.data;
        // An aggregate can come back beneath a new projection.
        if is_aggregate && matches!(plan, LogicalPlan::Projection(_)) {
            plan = plan.map_children(finish)?.data;
        }
        finish(plan)
    }
}

fn finish(plan: LogicalPlan) -> Result<Transformed<LogicalPlan>> {
    let plan = change_nodes(plan, |expr| {
        let _ = SHIELD.strip(expr) || OPAQUE.strip(expr);
        Ok(())
    })?;
    apply(plan, AFTER).map(Transformed::yes)
}

fn apply(plan: LogicalPlan, repairs: &[fn(&mut Expr, &Scope)]) -> Result<LogicalPlan> {
    let schema = input_schema(&plan)?;
    let scope = Scope { schema: &schema, inputs: &[] };
    change_nodes(plan, |expr| {
        repairs.iter().for_each(|repair| repair(expr, &scope));
        Ok(())
    })
}
