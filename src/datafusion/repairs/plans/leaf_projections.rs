//! DataFusion 55's rule that moves field access down a plan can fail on the names that it invents, in some plans only
//! once a scan has taken a filter. The rule only saves work, so a step that it fails on stays as it is.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::tree_node::Transformed;
use datafusion::logical_expr::LogicalPlan;
use datafusion::optimizer::extract_leaf_expressions::PushDownLeafProjections;
use datafusion::optimizer::{ApplyOrder, OptimizerConfig, OptimizerRule};

type Rule = Arc<dyn OptimizerRule + Send + Sync>;

pub(super) fn with_optional_rule(rules: &[Rule]) -> Vec<Rule> {
    let optional: Rule = Arc::new(Optional(PushDownLeafProjections::new()));
    rules.iter().map(|rule| if rule.name() == optional.name() { &optional } else { rule }).cloned().collect()
}

#[derive(Debug)]
struct Optional(PushDownLeafProjections);

impl OptimizerRule for Optional {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn apply_order(&self) -> Option<ApplyOrder> {
        self.0.apply_order()
    }

    fn rewrite(&self, plan: LogicalPlan, config: &dyn OptimizerConfig) -> Result<Transformed<LogicalPlan>> {
        if !matches!(plan, LogicalPlan::Projection(_)) {
            return self.0.rewrite(plan, config);
        }
        Ok(self.0.rewrite(plan.clone(), config).unwrap_or(Transformed::no(plan)))
    }
}
