//! DataFusion's planner rounds a literal to a float before any hook sees it, so its digits are kept in the syntax tree.
//! Unary minus and `ANY` of an array are marked there too, which have no hook either.

use datafusion::sql::sqlparser::ast::{
    BinaryOperator, CastKind, DataType, ExactNumberInfo, Expr, UnaryOperator, Value,
};

use super::any_of_array::QUANTIFIED;
use super::decimal_literals::{Digits, FLOAT_DIGITS, WRITTEN};
use super::narrow_integers::SIGNED;
use super::wrapper::Wrapper;
use crate::datafusion::templates::{call_named, take};

pub(super) fn mark(expr: &mut Expr) {
    match expr {
        Expr::Value(_) => keep_digits(expr),
        Expr::UnaryOp { op: UnaryOperator::Minus, expr: operand } if !is_signed(operand) => {
            wrap(&SIGNED, operand);
        }
        Expr::AnyOp { left, compare_op: BinaryOperator::Eq, right, .. } => match &mut **right {
            Expr::Subquery(_) => {}
            Expr::Array(array) if !array.elem.is_empty() => {
                *expr = Expr::InList { expr: left.clone(), list: std::mem::take(&mut array.elem), negated: false };
            }
            array => wrap(&QUANTIFIED, array),
        },
        _ => {}
    }
}

pub(crate) fn keep_digits(expr: &mut Expr) {
    if let Expr::Value(literal) = expr
        && let Value::Number(text, _) = &literal.value
        && let Some(long) = long_number(text.replace('_', ""))
    {
        *expr = long;
    }
}

fn is_signed(expr: &Expr) -> bool {
    match expr {
        Expr::Function(function) => function.name.to_string() == WRITTEN.name(),
        other => matches!(other, Expr::Value(_) | Expr::Interval(_)),
    }
}

fn long_number(text: String) -> Option<Expr> {
    let digits = Digits::parse(&text)?;
    let is_integer = text.bytes().all(|byte| byte.is_ascii_digit());
    let is_long = if is_integer { text.parse::<u64>().is_err() } else { digits.significant > FLOAT_DIGITS };
    let text = is_long.then(|| Expr::value(Value::SingleQuotedString(text)))?;
    Some(match is_integer {
        true => Expr::Cast {
            kind: CastKind::Cast,
            expr: Box::new(text),
            data_type: DataType::Decimal(ExactNumberInfo::PrecisionAndScale(digits.precision().into(), 0)),
            array: false,
            format: None,
        },
        false => call_named(WRITTEN.name(), vec![text]),
    })
}

fn wrap(function: &Wrapper, expr: &mut Expr) {
    *expr = call_named(function.name(), vec![take(expr)]);
}

#[cfg(test)]
mod tests {
    #[tokio::test]
    async fn datafusion_rounds_a_long_integer() {
        let sql = "SELECT CAST(18446744073709551617 AS DECIMAL(38, 0))";
        assert_eq!(super::super::unrepaired(sql).await, "18446744073709551616");
    }
}
