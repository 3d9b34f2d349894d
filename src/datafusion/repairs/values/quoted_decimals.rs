//! DataFusion rounds a number in quotes to the scale of the decimal beside it, so `price = '0.104'` finds 0.10.

use datafusion::logical_expr::lit;

use super::decimal_literals::WRITTEN;
use super::instants::text;
use super::scope::Operand;

/// Makes it the literal that it would be without its quotes.
pub(super) fn meet(operands: &mut [Operand]) {
    if !operands.iter().any(|operand| operand.data_type.is_decimal()) {
        return;
    }
    for operand in operands {
        let number = text(operand.expr).map(|text| text.trim().trim_start_matches('+').to_owned());
        if let Some(number) = number.filter(|number| number.parse().is_ok_and(f64::is_finite)) {
            operand.set(WRITTEN.around(lit(number)));
        }
    }
}

#[cfg(test)]
mod tests {
    #[tokio::test]
    async fn datafusion_rounds_the_text() {
        assert_eq!(super::super::unrepaired("SELECT CAST(0.1 AS DECIMAL(9, 2)) = '0.104'").await, "true");
    }
}
