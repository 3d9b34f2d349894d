//! A literal is rounded to a float also where it reaches a decimal as a column: of `VALUES`, a union or a subquery.
//! Here that column becomes a decimal.

use std::sync::Arc;

use arrow::datatypes::DataType::{Decimal128, Decimal256};
use datafusion::common::{Column, DFSchema, Result};
use datafusion::logical_expr::binary::type_union_resolution;
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::{Between, BinaryExpr, Expr, LogicalPlan, Values, lit};

use super::decimal_literals::{Digits, Exact, FLOAT_DIGITS, WRITTEN, check_certain};
use super::origin::{is_used_once, source_of};
use super::scope::{Scope, input_schema, is_comparison, retype};
use crate::datafusion::steps::each_node;

/// The columns of floats that a step casts to a decimal or only to an integer, or compares with a decimal of more
/// digits than a float has.
pub(super) fn columns_beside_decimals(plan: &LogicalPlan) -> Result<Vec<Column>> {
    let mut columns = Vec::new();
    let schema = input_schema(plan)?;
    let scope = Scope { schema: &schema, inputs: &[] };
    let is_long = |expr: &Expr| matches!(scope.type_of(expr), Decimal128(digits, _) | Decimal256(digits, _) if usize::from(digits) > FLOAT_DIGITS);
    let has_no_other_use = |expr: &Expr| match (plan, expr) {
        (LogicalPlan::Projection(projection), Expr::Column(column)) => is_used_once(column, &projection.expr),
        _ => false,
    };
    each_node(plan, |expr| {
        let operands = match expr {
            Expr::Cast(cast) if cast.field.data_type().is_decimal() => vec![&*cast.expr],
            Expr::Cast(cast) if cast.field.data_type().is_integer() && has_no_other_use(&cast.expr) => {
                vec![&*cast.expr]
            }
            Expr::BinaryExpr(BinaryExpr { left, op, right }) if is_comparison(*op) => vec![&**left, &**right],
            Expr::Between(Between { expr, low, high, .. }) => vec![&**expr, &**low, &**high],
            _ => Vec::new(),
        };
        if matches!(expr, Expr::Cast(_)) || operands.iter().any(|operand| is_long(operand)) {
            let floats = operands.into_iter().filter(|operand| scope.type_of(operand).is_floating());
            columns.extend(floats.filter_map(Expr::try_as_col).cloned());
        }
        Ok(())
    })?;
    Ok(columns)
}

/// The plan with a column as a decimal, if it is a float only because of literals. Its schemas are left to be renewed.
pub(super) fn exact_column(plan: &LogicalPlan, index: usize) -> Option<LogicalPlan> {
    if !plan.schema().field(index).data_type().is_floating() {
        return Some(plan.clone());
    }
    let literal = |digits: &Digits, is_certain: bool| {
        check_certain(digits, is_certain, 0)?;
        Ok(Some(WRITTEN.around(lit(digits.decimal(false)))))
    };
    let beneath = |input: &mut Arc<LogicalPlan>, index| exact_column(input, index).map(|exact| *input = exact.into());
    let mut plan = plan.clone();
    if let Some((input, index)) = source_of(&mut plan, index) {
        return beneath(input, index).map(|()| plan);
    }
    match &mut plan {
        LogicalPlan::Projection(projection) => {
            let scope = Scope { schema: projection.input.schema(), inputs: &[] };
            let exact = Exact { scope: &scope, literal: &literal }.of(&projection.expr[index]).ok()??;
            let name = NamePreserver::new_for_projection().save(&projection.expr[index]);
            projection.expr[index] = name.restore(exact);
        }
        LogicalPlan::Values(values) => exact_cells(values, index, &literal)?,
        LogicalPlan::Union(union) => union.inputs.iter_mut().try_for_each(|input| beneath(input, index))?,
        _ => return None,
    }
    Some(plan)
}

fn exact_cells(
    values: &mut Values,
    index: usize,
    literal: &dyn Fn(&Digits, bool) -> Result<Option<Expr>>,
) -> Option<()> {
    let scope = Scope { schema: &DFSchema::empty(), inputs: &[] };
    let cells = values.values.iter_mut().map(|row| &mut row[index]);
    Exact { scope: &scope, literal }.all(cells).ok()?.then_some(())?;
    let types: Vec<_> = values.values.iter().map(|row| scope.type_of(&row[index])).collect();
    retype(values, index, type_union_resolution(&types)?).ok()
}

#[cfg(test)]
mod tests {
    #[tokio::test]
    async fn datafusion_rounds_a_column_of_literals() {
        let sql = "SELECT CAST(x AS DECIMAL(38, 18)) FROM (VALUES (1.1)) AS v (x)";
        assert_eq!(super::super::unrepaired(sql).await, "1.100000000000000128");
    }
}
