//! DataFusion cannot search an array of UInt64 for a signed integer such as `7`, nor the other way round. Neither does
//! it take a UInt64 as a position, though that is the type of its own `cardinality`.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::common::{DFSchema, Result};
use datafusion::functions_nested::array_has::array_has_udf;
use datafusion::functions_nested::position::{array_position_udf, array_positions_udf};
use datafusion::logical_expr::planner::{ExprPlanner, PlannerResult, RawFieldAccessExpr};
use datafusion::logical_expr::simplify::{ExprSimplifyResult, SimplifyContext};
use datafusion::logical_expr::type_coercion::functions::fields_with_udf;
use datafusion::logical_expr::{Expr, GetFieldAccess, ScalarUDF};

use super::scope::{Scope, cast_in_place};
use crate::datafusion::patched::Patch;
use crate::datafusion::steps::without_dictionary;

/// Holds the integers of both signs.
const EITHER: DataType = DataType::Decimal128(20, 0);

/// They stand in for DataFusion's own until the simplifier runs.
pub(super) fn searches() -> [Arc<ScalarUDF>; 3] {
    [array_has_udf(), array_position_udf(), array_positions_udf()].map(|stock| Search.on(stock))
}

/// `= ANY` is planned without a look at the session's functions.
pub(super) fn repair(expr: &mut Expr) {
    if let Expr::ScalarFunction(call) = expr
        && call.func == array_has_udf()
    {
        call.func = Search.on(array_has_udf());
    }
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Search;

fn stock_types(stock: &ScalarUDF, types: &[DataType]) -> Result<Vec<DataType>> {
    let fields: Vec<FieldRef> = types.iter().map(|own| Field::new("", own.clone(), true).into()).collect();
    Ok(fields_with_udf(&fields, stock)?.iter().map(|field| field.data_type().clone()).collect())
}

fn is_whole(data_type: &DataType) -> bool {
    let values = without_dictionary(data_type);
    values.is_integer() || *values == EITHER
}

impl Patch for Search {
    const HAS_OWN_TYPES: bool = true;

    fn coerce_types(stock: &ScalarUDF, types: &[DataType]) -> Result<Vec<DataType>> {
        stock_types(stock, types).or_else(|error| match types {
            [DataType::List(element), wanted, rest @ ..] if is_whole(element.data_type()) && is_whole(wanted) => {
                stock_types(stock, &[&[DataType::new_list(EITHER, element.is_nullable()), EITHER], rest].concat())
            }
            _ => Err(error),
        })
    }

    fn simplify(stock: &ScalarUDF, args: Vec<Expr>, _: &SimplifyContext) -> Result<ExprSimplifyResult> {
        Ok(ExprSimplifyResult::Simplified(stock.call(args)))
    }
}

/// Comes before DataFusion's planner of `array[position]`.
#[derive(Debug)]
pub(super) struct Positions;

impl ExprPlanner for Positions {
    fn plan_field_access(
        &self,
        mut access: RawFieldAccessExpr,
        schema: &DFSchema,
    ) -> Result<PlannerResult<RawFieldAccessExpr>> {
        let scope = Scope { schema, inputs: &[] };
        let positions = match &mut access.field_access {
            GetFieldAccess::ListIndex { key } => vec![key],
            GetFieldAccess::ListRange { start, stop, stride } => vec![start, stop, stride],
            GetFieldAccess::NamedStructField { .. } => Vec::new(),
        };
        for position in positions {
            if matches!(scope.type_of(position), DataType::UInt64 | DataType::Decimal128(_, 0))
                && scope.type_of(&access.expr).is_list()
            {
                cast_in_place(position, &DataType::Int64);
            }
        }
        Ok(PlannerResult::Original(access))
    }
}

#[cfg(test)]
mod tests {
    #[tokio::test]
    async fn datafusion_refuses_its_own_lengths() {
        for sql in ["SELECT array_has([1, 2], cardinality([1]))", "SELECT [1, 2][cardinality([1])]"] {
            assert!(super::super::unrepaired(sql).await.contains("Failed to coerce"), "{sql}");
        }
    }
}
