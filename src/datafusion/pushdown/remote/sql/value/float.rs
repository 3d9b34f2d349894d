//! Floats. DataFusion orders them by their bits, with -0 equal to 0: a NaN equals itself, and lies above every number,
//! or below if its sign is set. On the server every comparison with a NaN is false.

use arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::common::tree_node::TreeNode;
use datafusion::logical_expr::Expr;

use super::super::tree::Comparison::{self, Eq, Gt, GtEq, Lt, LtEq, NotEq};
use super::super::tree::{Node, Sql, call, choose, reinterpret_as, to};
use super::{Condition, Match, Operand, Value};
use crate::types::Type;

/// The server reads a literal to the nearest float, but it may refuse the smallest ones, and take -0 for 0.
fn decimal_literal(number: f64) -> Option<Sql> {
    (number.is_normal() || number.to_bits() == 0).then(|| Node::Float(number.to_bits()).into())
}

pub(crate) fn float64(number: f64) -> Sql {
    decimal_literal(number).unwrap_or_else(|| reinterpret_as("Float64", to("UInt64", number.to_bits())))
}

pub(crate) fn float32(number: f32) -> Sql {
    let by_bits = || reinterpret_as("Float32", to("UInt32", number.to_bits()));
    decimal_literal(number.into()).map_or_else(by_bits, |exact| to("Float32", exact))
}

/// A float result. Reinterpreting it hides the operation from indexes, whose ranges mislay NaN.
pub(crate) fn computed(sql: Sql, data_type: &DataType, nullable: bool) -> Option<Value> {
    Value::typed(reinterpret_as(data_type, to(data_type, sql)), data_type, nullable)
}

/// A column in a form that no index sees through, for the releases whose indexes lose NaN.
pub(crate) fn hidden(column: &Value) -> Value {
    column.with_sql(reinterpret_as(&column.ty, column))
}

/// Undoes [`hidden`], for a use that wants no NaN.
pub(crate) fn unhidden(sql: &Sql) -> &Sql {
    match sql.arguments_of("reinterpretAsFloat64").or_else(|| sql.arguments_of("reinterpretAsFloat32")) {
        Some([column]) if column.is_stored() => column,
        _ => sql,
    }
}

pub(crate) fn order(value: &Value, comparison: Comparison, literal: &ScalarValue) -> Option<Condition> {
    match number(value, literal)? {
        Some(number) => Some(Condition::FloatBound(Box::new(value.clone()), comparison, number)),
        None => by_rank(value, comparison, literal),
    }
}

/// Whether one of `terms` bounds the value on the other side.
pub(crate) fn has_other_end(value: &Value, comparison: Comparison, terms: &[Condition]) -> bool {
    terms.iter().any(|term| {
        matches!(term, Condition::FloatBound(other, side, _)
            if other.sql == value.sql && side.is_upper_bound() != comparison.is_upper_bound())
    })
}

/// `x > 5` → `NOT (x <= 5)`, which lets every NaN in, and then not those that lie on the far side.
pub(super) fn bound_with_nan(value: &Value, comparison: Comparison, limit: &Sql) -> [Sql; 2] {
    let far_side = bits(&value.sql, &value.data_type).is(if comparison.is_upper_bound() { GtEq } else { Lt }, 0);
    [!value.sql.is(comparison.negated(), limit), !call!("isNaN", value).and(far_side)]
}

pub(crate) fn matching(value: &Value, literal: &ScalarValue) -> Option<Match> {
    let sql = &value.sql;
    Some(match number(value, literal)? {
        None => Match::Some([by_rank(value, Eq, literal)?, by_rank(value, NotEq, literal)?].into()),
        // The server turns a chain of equalities into IN, which tells -0 from 0.
        Some(_) if rank(literal)? == 0 => {
            let others = Condition::any([sql.is(Lt, 0), sql.is(Gt, 0), call!("isNaN", sql)]);
            Match::Some([Condition::all([sql.is(GtEq, 0), sql.is(LtEq, 0)]), others].into())
        }
        Some(number) => Match::One(number),
    })
}

pub(crate) fn compare_values(left: &Value, comparison: Comparison, right: &Value) -> Option<Condition> {
    let ranked = |value: &Value| Some(rank_sql(&as_float(value)?, value.result_type()));
    Some(ranked(left)?.is(comparison, ranked(right)?).into())
}

/// DataFusion's IN tells -0 from 0 for some lists and not for others, so it keeps any list that may hold a zero.
pub(crate) fn is_plain_member(member: &Operand) -> bool {
    matches!(member, Operand::Literal(literal) if rank(literal) != Some(0))
}

/// Whether `filter` has such a list. DataFusion rewrites it to `=` or not, depending on the filters beside it.
pub(crate) fn depends_on_neighbours(filter: &Expr) -> bool {
    let is_zero = |member: &Expr| member.as_literal().and_then(rank) == Some(0);
    filter.exists(|expr| Ok(matches!(expr, Expr::InList(list) if list.list.iter().any(is_zero)))).unwrap_or(true)
}

/// An integer that orders as DataFusion orders the float.
pub(crate) fn rank(scalar: &ScalarValue) -> Option<i64> {
    let (negative, magnitude) = match *scalar {
        ScalarValue::Float32(Some(number)) => (number.is_sign_negative(), number.abs().to_bits().into()),
        ScalarValue::Float64(Some(number)) => (number.is_sign_negative(), number.abs().to_bits().cast_signed()),
        _ => return None,
    };
    Some(if negative { -magnitude } else { magnitude })
}

/// [`rank`] on the server. Taking negative bits from the least integer leaves minus their magnitude.
fn rank_sql(sql: &Sql, data_type: &DataType) -> Sql {
    let bits = bits(sql, data_type);
    choose(bits.is(Lt, 0), least_integer(data_type) - &bits, &bits)
}

/// An integer that orders as DataFusion sorts the float, which puts -0 before 0.
pub(crate) fn sort_key(value: &Value) -> Sql {
    let bits = bits(&value.sql, &value.data_type);
    choose(bits.is(Lt, 0), least_integer(&value.data_type) - &bits - 1, &bits)
}

/// Undoes [`sort_key`].
pub(crate) fn from_sort_key(key: &Sql, data_type: &DataType) -> Sql {
    reinterpret_as(data_type, choose(key.is(Lt, 0), least_integer(data_type) - key - 1, key))
}

fn least_integer(data_type: &DataType) -> Sql {
    if *data_type == DataType::Float32 { i32::MIN.into() } else { i64::MIN.into() }
}

fn by_rank(value: &Value, comparison: Comparison, literal: &ScalarValue) -> Option<Condition> {
    Some(rank_sql(&value.sql, &value.data_type).is(comparison, rank(literal)?).into())
}

pub(crate) fn bits(sql: &Sql, data_type: &DataType) -> Sql {
    reinterpret_as(if *data_type == DataType::Float32 { "Int32" } else { "Int64" }, unhidden(sql))
}

pub(crate) fn without_negative_zero(value: &Value) -> Sql {
    choose(value.sql.is(Eq, 0), to(&value.ty, 0), value)
}

/// Rounds a Float64 to a whole number, with halves away from zero. The server's `round` takes them to even.
pub(crate) fn round_half_away(sql: &Sql) -> Sql {
    let half = 0.5_f64.next_down();
    call!("trunc", sql + choose(bits(sql, &DataType::Float64).is(Lt, 0), float64(-half), float64(half)))
}

/// A literal of the value's own type, or `Some(None)` for a NaN.
fn number(value: &Value, literal: &ScalarValue) -> Option<Option<Sql>> {
    // Adding zero turns -0 into 0.
    match (&value.ty, literal) {
        (Type::Float32, ScalarValue::Float32(Some(number))) => Some((!number.is_nan()).then(|| float32(number + 0.0))),
        (Type::Float64, ScalarValue::Float64(Some(number))) => Some((!number.is_nan()).then(|| float64(number + 0.0))),
        _ => None,
    }
}

/// A float, or an integer that DataFusion casts to one. Both engines round that to the nearest.
fn as_float(value: &Value) -> Option<Sql> {
    match value.casts.as_slice() {
        [] => Some(value.sql.clone()),
        [float] if float.is_floating() && value.data_type.is_integer() => Some(to(float, value)),
        _ => None,
    }
}
