//! Beside a Float32, DataFusion rounds any integer to that type's 24 bits. In PostgreSQL and ClickHouse both become
//! a Float64.

use arrow::datatypes::DataType::{Float32, Float64};

use super::scope::{Operand, literal};

pub(super) fn meet(operands: &mut [Operand]) {
    if operands.iter().any(|operand| operand.data_type == Float32) && operands.iter().any(may_be_rounded) {
        let floats = operands.iter_mut().filter(|operand| operand.data_type == Float32);
        floats.for_each(|float| float.cast(&Float64));
    }
}

fn may_be_rounded(operand: &Operand) -> bool {
    let comes_back = || {
        let given = literal(operand.expr)?;
        Some(given.cast_to(&Float32).ok()?.cast_to(&operand.data_type).ok()? == given)
    };
    operand.data_type.is_integer() && operand.data_type.primitive_width() >= Some(4) && comes_back() != Some(true)
}

#[cfg(test)]
mod tests {
    #[tokio::test]
    async fn datafusion_rounds_the_integer() {
        assert_eq!(super::super::unrepaired("SELECT 16777217 = CAST(16777216 AS FLOAT)").await, "true");
    }
}
