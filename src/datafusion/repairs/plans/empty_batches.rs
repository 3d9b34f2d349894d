//! DataFusion's `array_min` and `array_max` of text fail on a batch without rows, which a join or a filter can give.

use arrow::array::new_empty_array;
use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::logical_expr::{ColumnarValue, Expr, LogicalPlan, ScalarFunctionArgs, ScalarUDF};

use crate::datafusion::hooks::Rewritten;
use crate::datafusion::patched::Patch;

pub(super) fn skip(step: LogicalPlan) -> Rewritten {
    // The filters of a scan are its table's to compute.
    if matches!(step, LogicalPlan::TableScan(_)) {
        return Ok(Transformed::no(step));
    }
    step.map_expressions(|expr| {
        expr.transform_up(|expr| match expr {
            Expr::ScalarFunction(mut call) if matches!(call.name(), "array_min" | "array_max") => {
                call.func = UnlessEmpty.on(call.func);
                Ok(Transformed::yes(Expr::ScalarFunction(call)))
            }
            other => Ok(Transformed::no(other)),
        })
    })
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct UnlessEmpty;

impl Patch for UnlessEmpty {
    fn invoke(stock: &ScalarUDF, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        match &call.args[..] {
            [ColumnarValue::Array(lists)] if lists.is_empty() => Ok(new_empty_array(call.return_type()).into()),
            _ => stock.invoke_with_args(call),
        }
    }
}

#[cfg(test)]
mod tests {
    use arrow::array::RecordBatch;
    use arrow::datatypes::{DataType, Field, Schema};
    use datafusion::functions_nested::expr_fn::array_max;
    use datafusion::prelude::{SessionContext, col};

    #[test]
    fn datafusion_finds_no_type_for_no_rows() {
        let schema = Schema::new(vec![Field::new("a", DataType::new_list(DataType::Utf8, true), true)]);
        let call = SessionContext::new().create_physical_expr(array_max(col("a")), &schema.clone().try_into().unwrap());
        let outcome = call.unwrap().evaluate(&RecordBatch::new_empty(schema.into()));
        assert!(outcome.is_err(), "DataFusion has fixed this: delete the repair");
    }
}
