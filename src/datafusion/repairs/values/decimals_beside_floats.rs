//! Beside a decimal, DataFusion casts a float to 15 digits on each side of the point. That rounds small floats to zero,
//! and fails on large ones and on NaN. In SQL the decimal becomes a float.

use arrow::datatypes::DataType;

use super::scope::Operand;

pub(super) fn meet(operands: &mut [Operand]) {
    if operands.iter().any(|operand| operand.data_type.is_floating()) {
        let decimals = operands.iter_mut().filter(|operand| operand.data_type.is_decimal());
        decimals.for_each(|decimal| decimal.cast(&DataType::Float64));
    }
}

#[cfg(test)]
mod tests {
    #[tokio::test]
    async fn datafusion_rounds_a_float_beside_a_decimal() {
        let sql = "SELECT CAST(0 AS DECIMAL(9, 2)) = CAST(1e-20 AS DOUBLE)";
        assert_eq!(super::super::unrepaired(sql).await, "true");
    }
}
