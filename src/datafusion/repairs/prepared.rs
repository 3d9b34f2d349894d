//! `PREPARE` optimizes a plan before it is analyzed, so it folds and compares literals of the wrong types, and gets
//! to subqueries and joins before their repairs. `EXECUTE` optimizes the plan again, so here the first time is left out.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::tree_node::Transformed;
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::logical_expr::LogicalPlan;
use datafusion::optimizer::{ApplyOrder, OptimizerConfig, OptimizerRule};

type Rule = Arc<dyn OptimizerRule + Send + Sync>;

pub(super) fn install(state: SessionState) -> SessionState {
    let rules = state.optimizers().iter().map(|rule| Arc::new(OnExecution(rule.clone())) as Rule).collect();
    SessionStateBuilder::new_from_existing(state).with_optimizer_rules(rules).build()
}

#[derive(Debug)]
struct OnExecution(Rule);

impl OptimizerRule for OnExecution {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn apply_order(&self) -> Option<ApplyOrder> {
        self.0.apply_order()
    }

    fn rewrite(&self, plan: LogicalPlan, config: &dyn OptimizerConfig) -> Result<Transformed<LogicalPlan>> {
        // Only `PREPARE` optimizes with neither a time nor a session.
        match (config.query_execution_start_time(), config.function_registry()) {
            (None, None) => Ok(Transformed::no(plan)),
            _ => self.0.rewrite(plan, config),
        }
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
