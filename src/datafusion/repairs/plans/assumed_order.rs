//! DataFusion takes many expressions of a sorted column to be sorted, and then skips a sort or ends a group early. But
//! a cast to a time of day starts over, a negation wraps, a calendar repeats an hour, and NULL and NaN change places.
//! It assumes nothing about a `CASE`, so one that is always true hides such an expression.

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{DFSchema, Result, ScalarValue};
use datafusion::datasource::source_as_provider;
use datafusion::logical_expr::{Expr, ExprSchemable, LogicalPlan, Operator, lit, when};

use crate::datafusion::ClickHouseTable;
use crate::datafusion::hooks::Rewritten;
use crate::datafusion::steps::map_values;

pub(super) fn hide_order(step: LogicalPlan) -> Rewritten {
    let input = match &step {
        LogicalPlan::Projection(projection) => projection.input.clone(),
        LogicalPlan::Sort(sort) => sort.input.clone(),
        LogicalPlan::Aggregate(aggregate) => aggregate.input.clone(),
        LogicalPlan::Window(window) => window.input.clone(),
        _ => return Ok(Transformed::no(step)),
    };
    if !input.exists(|step| Ok(may_sort(step)))? {
        return Ok(Transformed::no(step));
    }
    map_values(step, |mut expr| {
        let keys: Vec<&mut Expr> = match &mut expr {
            Expr::AggregateFunction(call) => call.params.order_by.iter_mut().map(|key| &mut key.expr).collect(),
            Expr::WindowFunction(call) => {
                let params = &mut call.params;
                params.order_by.iter_mut().map(|key| &mut key.expr).chain(&mut params.partition_by).collect()
            }
            value => vec![value],
        };
        let mut is_changed = false;
        for key in keys {
            is_changed |= hide(key, input.schema())?;
        }
        Ok(Transformed::new_transformed(expr, is_changed))
    })
}

fn may_sort(step: &LogicalPlan) -> bool {
    matches!(step, LogicalPlan::Sort(_) | LogicalPlan::Window(_)) || is_local_scan(step)
}

pub(super) fn is_local_scan(step: &LogicalPlan) -> bool {
    let LogicalPlan::TableScan(scan) = step else { return false };
    source_as_provider(&scan.source).is_ok_and(|table| table.downcast_ref::<ClickHouseTable>().is_none())
}

/// Whether it had to.
fn hide(expr: &mut Expr, schema: &DFSchema) -> Result<bool> {
    if !expr.any_column_refs() || !may_seem_sorted(expr, schema)? {
        return Ok(false);
    }
    // A branch that is not NULL keeps the expression as nullable as it was.
    let Ok(unused) = ScalarValue::new_default(&expr.get_type(schema)?) else { return Ok(false) };
    *expr = when(lit(true), expr.clone()).otherwise(lit(unused))?;
    Ok(true)
}

fn may_seem_sorted(expr: &Expr, schema: &DFSchema) -> Result<bool> {
    use Operator::{And, Gt, GtEq, Lt, LtEq, Minus, Or, Plus};
    Ok(match expr {
        Expr::Alias(alias) => may_seem_sorted(&alias.expr, schema)?,
        Expr::Cast(cast) => {
            let (from, to) = (cast.expr.get_type(schema)?, cast.field.data_type());
            let is_exact = from == *to || (from.is_integer() && (to.is_integer() || to.is_decimal()));
            if is_exact { may_seem_sorted(&cast.expr, schema)? } else { to.is_primitive() }
        }
        Expr::BinaryExpr(binary) => matches!(binary.op, Plus | Minus | Lt | LtEq | Gt | GtEq | And | Or),
        Expr::ScalarFunction(call) => call.name() != "get_field" && expr.get_type(schema)?.is_primitive(),
        _ => matches!(expr, Expr::Negative(_)),
    })
}

#[cfg(test)]
mod tests {
    #[tokio::test]
    async fn datafusion_takes_times_of_day_to_be_sorted() {
        let sql = "SELECT CAST(t AS TIME) AS c FROM (SELECT to_timestamp(x * 3600) AS t FROM a ORDER BY 1 LIMIT 9) \
                   ORDER BY c";
        super::super::plain::assert_wrong(sql, "06:00:00;10:00:00;20:00:00;20:00:00").await;
    }
}
