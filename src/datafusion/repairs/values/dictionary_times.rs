//! DataFusion refuses arithmetic on a dictionary of dates or timestamps, which a LowCardinality column is.

use arrow::datatypes::DataType;
use datafusion::logical_expr::ExprSchemable;

use super::scope::{Operand, cast_in_place};

pub(super) fn in_arithmetic(operands: &mut [Operand; 2]) {
    for operand in operands.iter_mut().filter(|operand| operand.data_type.is_temporal()) {
        if matches!(operand.expr.get_type(operand.scope.schema), Ok(DataType::Dictionary(..))) {
            cast_in_place(operand.expr, &operand.data_type);
        }
    }
}

#[cfg(test)]
mod tests {
    #[tokio::test]
    async fn datafusion_refuses_a_dictionary_of_dates() {
        let sql = "SELECT arrow_cast(DATE '2024-05-01', 'Dictionary(Int32, Date32)') + INTERVAL '1 day'";
        assert!(super::super::unrepaired(sql).await.contains("Cannot coerce"));
    }
}
