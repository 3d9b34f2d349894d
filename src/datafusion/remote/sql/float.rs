//! Floats. DataFusion orders them by their bits, with -0 equal to 0: a NaN equals itself, and lies above every number,
//! or below if its sign is set. On the server every comparison with a NaN is false.

use arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::common::tree_node::TreeNode;
use datafusion::logical_expr::Expr;

use super::compare::{Comparison, Match};
use super::condition::Condition;
use super::value::{Operand, Value};
use crate::types::Type;

pub(super) fn order(value: &Value, comparison: Comparison, literal: &ScalarValue) -> Option<Condition> {
    let sql = &value.sql;
    let Some(number) = number(value, literal)? else { return by_rank(value, comparison, literal) };
    // Negating the opposite comparison lets every NaN in, in a form that the primary index still understands.
    let far_side = if matches!(comparison, Comparison::Lt | Comparison::LtEq) { ">=" } else { "<" };
    Some(Condition::all([
        Condition::new(format!("NOT ({})", comparison.negated().between(sql, &number))),
        Condition::new(format!("NOT (isNaN({sql}) AND {} {far_side} 0)", bits(sql, &value.data_type))),
    ]))
}

pub(super) fn matching(value: &Value, literal: &ScalarValue) -> Option<Match> {
    let sql = &value.sql;
    Some(match number(value, literal)? {
        None => Match::Some(by_rank(value, Comparison::Eq, literal)?, by_rank(value, Comparison::NotEq, literal)?),
        // The server turns a chain of equalities into IN, which tells -0 from 0.
        Some(_) if rank(literal)? == 0 => Match::Some(
            Condition::new(format!("({sql} >= 0 AND {sql} <= 0)")),
            Condition::new(format!("({sql} < 0 OR {sql} > 0 OR isNaN({sql}))")),
        ),
        Some(number) => Match::One(number),
    })
}

pub(super) fn compare_values(left: &Value, comparison: Comparison, right: &Value) -> Option<Condition> {
    let ranked = |value: &Value| Some(rank_sql(&as_float(value)?, value.result_type()));
    Some(comparison.between(&ranked(left)?, &ranked(right)?))
}

/// DataFusion's IN tells -0 from 0 for some lists and not for others, so it keeps any list that may hold a zero.
pub(super) fn is_plain_member(member: &Operand) -> bool {
    matches!(member, Operand::Literal(literal) if rank(literal) != Some(0))
}

/// Whether `filter` has such a list. DataFusion rewrites it to `=` or not, depending on the filters beside it.
pub(crate) fn depends_on_neighbours(filter: &Expr) -> bool {
    let is_zero = |member: &Expr| member.as_literal().and_then(rank) == Some(0);
    filter.exists(|expr| Ok(matches!(expr, Expr::InList(list) if list.list.iter().any(is_zero)))).unwrap_or(true)
}

/// An integer that orders as DataFusion orders the float.
pub(super) fn rank(scalar: &ScalarValue) -> Option<i64> {
    let (negative, magnitude) = match *scalar {
        ScalarValue::Float32(Some(number)) => (number.is_sign_negative(), number.abs().to_bits().into()),
        ScalarValue::Float64(Some(number)) => (number.is_sign_negative(), number.abs().to_bits().cast_signed()),
        _ => return None,
    };
    Some(if negative { -magnitude } else { magnitude })
}

/// [`rank`] on the server. Taking negative bits from the least integer leaves minus their magnitude.
fn rank_sql(sql: &str, data_type: &DataType) -> String {
    let bits = bits(sql, data_type);
    let least = if *data_type == DataType::Float32 { i32::MIN.into() } else { i64::MIN };
    format!("if({bits} < 0, {least} - {bits}, {bits})")
}

fn by_rank(value: &Value, comparison: Comparison, literal: &ScalarValue) -> Option<Condition> {
    Some(comparison.between(&rank_sql(&value.sql, &value.data_type), &rank(literal)?.to_string()))
}

fn bits(sql: &str, data_type: &DataType) -> String {
    format!("reinterpretAsInt{}({sql})", if *data_type == DataType::Float32 { 32 } else { 64 })
}

/// A literal of the value's own type, or `Some(None)` for a NaN. Only whole numbers are trusted to the parser.
fn number(value: &Value, literal: &ScalarValue) -> Option<Option<String>> {
    let (number, width, bits) = match (&value.ty, literal) {
        (Type::Float32, ScalarValue::Float32(Some(number))) => (f64::from(*number), 32, number.to_bits().into()),
        (Type::Float64, ScalarValue::Float64(Some(number))) => (*number, 64, number.to_bits()),
        _ => return None,
    };
    Some(if number.is_nan() {
        None
    } else if number.fract() == 0.0 && number.abs() < 1e15 {
        Some(format!("toFloat{width}({})", number as i64))
    } else {
        Some(format!("reinterpretAsFloat{width}(toUInt{width}({bits}))"))
    })
}

/// A float, or an integer that DataFusion casts to one. Both engines round that to the nearest.
fn as_float(value: &Value) -> Option<String> {
    match value.casts.as_slice() {
        [] => Some(value.sql.clone()),
        [DataType::Float32] if value.data_type.is_integer() => Some(format!("toFloat32({})", value.sql)),
        [DataType::Float64] if value.data_type.is_integer() => Some(format!("toFloat64({})", value.sql)),
        _ => None,
    }
}
