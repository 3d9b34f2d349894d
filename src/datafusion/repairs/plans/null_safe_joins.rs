//! A join matches NULL in all of its keys or in none. DataFusion's rules mix the keys of `IS NOT DISTINCT FROM` with
//! those of `=` when they reorder inner joins or add a key. So the former are a mere condition while those rules run.

use std::sync::Arc;

use datafusion::common::NullEquality;
use datafusion::common::tree_node::Transformed;
use datafusion::logical_expr::utils::conjunction;
use datafusion::logical_expr::{JoinType, LogicalPlan, Operator, binary_expr};
use datafusion::optimizer::extract_equijoin_predicate::ExtractEquijoinPredicate;

use crate::datafusion::hooks::{Hooks, Rewritten};

pub(super) fn install(hooks: &mut Hooks) {
    hooks.add_before("eliminate_cross_join", "null_safe_keys_to_condition", to_condition);
    hooks.rules.push(Arc::new(ExtractEquijoinPredicate::new()));
    hooks.skip_if("extract_equijoin_predicate", |plan| {
        Ok(matches!(plan, LogicalPlan::Join(join) if join.null_equality == NullEquality::NullEqualsNull))
    });
}

fn to_condition(plan: LogicalPlan) -> Rewritten {
    match plan {
        LogicalPlan::Join(mut join)
            if join.join_type == JoinType::Inner && join.null_equality == NullEquality::NullEqualsNull =>
        {
            let keys = join.on.drain(..).map(|(left, right)| binary_expr(left, Operator::IsNotDistinctFrom, right));
            join.filter = conjunction(keys.chain(join.filter.take()));
            join.null_equality = NullEquality::NullEqualsNothing;
            Ok(Transformed::yes(LogicalPlan::Join(join)))
        }
        other => Ok(Transformed::no(other)),
    }
}

#[cfg(test)]
mod tests {
    #[tokio::test]
    async fn datafusion_mixes_both_kinds_of_key() {
        let sql = "SELECT count(*) FROM a JOIN b ON a.k IS NOT DISTINCT FROM b.k JOIN b c ON b.y = c.y";
        super::super::plain::assert_wrong(sql, "3").await;
    }
}
