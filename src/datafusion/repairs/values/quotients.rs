//! DataFusion gives a decimal quotient four more digits than its dividend. Where that dividend is a decimal only
//! because a literal kept its digits, as in `100.0 * price / total`, the quotient is a float and has more.

use arrow::datatypes::DataType;
use datafusion::logical_expr::{Expr, Operator};

use super::decimal_literals::WRITTEN;
use super::origin::stems_from;
use super::scope::{Operand, Scope, as_call_mut};

pub(super) fn in_arithmetic(operator: Operator, operands: &mut [Operand; 2]) {
    if operator == Operator::Divide && operands.iter().any(has_literal) {
        operands.iter_mut().for_each(|operand| operand.cast(&DataType::Float64));
    }
}

/// The aggregates that divide.
pub(super) fn in_call(expr: &mut Expr, scope: &Scope) {
    if let Some(("avg" | "median" | "percentile_cont", [value, ..])) = as_call_mut(expr) {
        let mut value = Operand::new(value, scope);
        if has_literal(&value) {
            value.cast(&DataType::Float64);
        }
    }
}

fn has_literal(operand: &Operand) -> bool {
    let test = |expr: &Expr, scope: &Scope| match expr {
        Expr::Cast(_) => Some(false),
        _ if !scope.type_of(expr).is_decimal() => Some(false),
        _ => WRITTEN.argument(expr).map(|_| true),
    };
    operand.data_type.is_decimal() && stems_from(operand.expr, operand.scope, test)
}

#[cfg(test)]
mod tests {
    #[tokio::test]
    async fn datafusion_cuts_a_decimal_quotient() {
        let sql = "SELECT CAST(1 AS DECIMAL(2, 1)) / 3";
        assert_eq!(super::super::unrepaired(sql).await, "0.33333");
    }
}
