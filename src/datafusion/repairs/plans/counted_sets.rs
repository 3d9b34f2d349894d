//! DataFusion plans `EXCEPT ALL` and `INTERSECT ALL` as anti and semi joins, which keep all copies of a row or none.
//! Here the copies on each side are numbered, and the number is one more key.

use std::sync::Arc;

use datafusion::common::tree_node::Transformed;
use datafusion::common::{NullEquality, Result};
use datafusion::config::ConfigOptions;
use datafusion::logical_expr::{Distinct, Join, JoinType, LogicalPlan, ident};

use crate::datafusion::hooks::Rewritten;
use crate::datafusion::steps::{all_columns, number_rows, project};

const LEFT_COPY: &str = "__left_copy";
const RIGHT_COPY: &str = "__right_copy";

pub(super) fn number_duplicates(plan: LogicalPlan, _: &ConfigOptions) -> Result<LogicalPlan> {
    let numbered = plan.transform_up_with_subqueries(|step| match step {
        LogicalPlan::Join(join) if is_counted_set(&join) => numbered(join),
        other => Ok(Transformed::no(other)),
    });
    Ok(numbered?.data)
}

/// Before the optimizer, only a set operation has keys that match NULL.
fn is_counted_set(join: &Join) -> bool {
    matches!(join.join_type, JoinType::LeftSemi | JoinType::LeftAnti)
        && join.null_equality == NullEquality::NullEqualsNull
        && join.filter.is_none()
        && join.on.len() == join.left.schema().fields().len()
        && !matches!(*join.left, LogicalPlan::Distinct(Distinct::All(_)))
        && !super::subqueries::is_lowered(&join.right)
}

fn numbered(mut join: Join) -> Rewritten {
    let result = all_columns(&join.left);
    let (left_keys, right_keys) = join.on.iter().cloned().unzip();
    join.left = Arc::new(number_rows(Arc::unwrap_or_clone(join.left), left_keys, Vec::new(), LEFT_COPY)?);
    join.right = Arc::new(number_rows(Arc::unwrap_or_clone(join.right), right_keys, Vec::new(), RIGHT_COPY)?);
    join.on.push((ident(LEFT_COPY), ident(RIGHT_COPY)));
    project(LogicalPlan::Join(join).recompute_schema()?, result).map(Transformed::yes)
}

#[cfg(test)]
mod tests {
    #[tokio::test]
    async fn datafusion_ignores_the_counts() {
        let sql = "SELECT k FROM a EXCEPT ALL SELECT k FROM b ORDER BY 1";
        super::super::plain::assert_wrong(sql, "1;2").await;
    }
}
