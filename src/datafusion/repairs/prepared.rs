//! `PREPARE` optimizes a plan before it is analyzed, so it folds and compares literals of the wrong types, and gets
//! to subqueries and joins before their repairs. `EXECUTE` optimizes the plan again, so here the first time is left out.

use datafusion::common::tree_node::Transformed;
use datafusion::logical_expr::LogicalPlan;
use datafusion::optimizer::{OptimizerConfig, OptimizerRule};

use crate::datafusion::hooks::{Hooks, Rewritten, wrap};

pub(super) fn install(hooks: &mut Hooks) {
    hooks.rules.iter_mut().for_each(|rule| wrap(rule, on_execution));
}

fn on_execution(rule: &dyn OptimizerRule, plan: LogicalPlan, config: &dyn OptimizerConfig) -> Rewritten {
    // Only `PREPARE` optimizes with neither a time nor a session.
    match (config.query_execution_start_time(), config.function_registry()) {
        (None, None) => Ok(Transformed::no(plan)),
        _ => rule.rewrite(plan, config),
    }
}

#[cfg(test)]
mod tests {
    #[tokio::test]
    async fn datafusion_finds_5_and_5_point_0_unequal() {
        let context = datafusion::prelude::SessionContext::new();
        context.sql("PREPARE p AS SELECT x FROM (VALUES (5)) AS v (x) WHERE x = 5 AND x = 5.0").await.unwrap();
        assert_eq!(context.sql("EXECUTE p").await.unwrap().count().await.unwrap(), 0);
    }
}
