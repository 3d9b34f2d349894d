//! `set_up` keeps what a program has installed.

use std::sync::Arc;

use arrowhouse::datafusion::common::tree_node::{Transformed, TreeNode};
use arrowhouse::datafusion::common::{DFSchema, Result};
use arrowhouse::datafusion::config::ConfigOptions;
use arrowhouse::datafusion::execution::FunctionRegistry;
use arrowhouse::datafusion::logical_expr::expr_rewriter::FunctionRewrite;
use arrowhouse::datafusion::logical_expr::{Expr, LogicalPlan};
use arrowhouse::datafusion::optimizer::{ApplyOrder, OptimizerConfig, OptimizerRule};
use arrowhouse::datafusion::prelude::{SessionContext, lit};
use arrowhouse::datafusion::set_up;

use super::rows;

/// Turns 1 into 2.
#[derive(Debug)]
struct Doubler;

fn doubled(expr: Expr) -> Result<Transformed<Expr>> {
    Ok(if expr == lit(1_i64) { Transformed::yes(lit(2_i64)) } else { Transformed::no(expr) })
}

impl FunctionRewrite for Doubler {
    fn name(&self) -> &str {
        "doubler"
    }

    fn rewrite(&self, expr: Expr, _: &DFSchema, _: &ConfigOptions) -> Result<Transformed<Expr>> {
        doubled(expr)
    }
}

impl OptimizerRule for Doubler {
    fn name(&self) -> &str {
        "simplify_expressions"
    }

    fn apply_order(&self) -> Option<ApplyOrder> {
        Some(ApplyOrder::BottomUp)
    }

    fn rewrite(&self, plan: LogicalPlan, _: &dyn OptimizerConfig) -> Result<Transformed<LogicalPlan>> {
        plan.map_expressions(|expr| expr.transform_up(doubled))
    }
}

#[tokio::test]
async fn a_function_rewrite_still_applies() {
    let mut ctx = SessionContext::new();
    ctx.register_function_rewrite(Arc::new(Doubler)).unwrap();
    set_up(&ctx);
    assert_eq!(rows(&ctx, "SELECT 1 AS n").await, "2");
}

#[tokio::test]
async fn a_simplifier_in_the_place_of_datafusions_still_applies() {
    let ctx = SessionContext::new();
    assert!(ctx.remove_optimizer_rule("simplify_expressions"));
    ctx.add_optimizer_rule(Arc::new(Doubler));
    set_up(&ctx);
    assert_eq!(rows(&ctx, "SELECT 1 AS n").await, "2");
}
