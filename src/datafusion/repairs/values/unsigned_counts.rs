//! DataFusion's ranks and lengths are UInt64, which beside a signed integer makes a decimal: `(row_number - 1) / 10`
//! has a fraction, and `a[cardinality(a) - 1]` is refused. In SQL they are signed.

use arrow::datatypes::DataType;
use datafusion::logical_expr::Expr;

use super::origin::stems_from;
use super::scope::{Operand, Scope, as_call};

pub(super) fn meet(operands: &mut [Operand]) {
    if operands.iter().all(|operand| operand.data_type.is_integer() || operand.data_type.is_null()) {
        for operand in operands {
            if operand.data_type == DataType::UInt64 && stems_from(operand.expr, operand.scope, is_count) {
                operand.cast(&DataType::Int64);
            }
        }
    }
}

fn is_count(expr: &Expr, _: &Scope) -> Option<bool> {
    if matches!(expr, Expr::Column(_) | Expr::Alias(_) | Expr::ScalarSubquery(_)) {
        return None;
    }
    let Some((name, _)) = as_call(expr) else { return Some(false) };
    match name {
        "cardinality" | "array_length" | "array_position" | "array_ndims" | "approx_distinct" => Some(true),
        "row_number" | "rank" | "dense_rank" | "ntile" => Some(true),
        "min" | "max" | "nullif" | "first_value" | "last_value" | "nth_value" | "lag" | "lead" => None,
        _ => Some(false),
    }
}

#[cfg(test)]
mod tests {
    #[tokio::test]
    async fn datafusion_divides_a_length_as_a_decimal() {
        let sql = "SELECT cardinality([1, 2, 3]) / 2";
        assert_eq!(super::super::unrepaired(sql).await, "1.5000");
    }
}
