//! Operators that compute. DataFusion wraps integers in the operands' type, where the server widens them.

use arrow::datatypes::{DataType, i256};
use datafusion::logical_expr::Operator;

use super::value::{Operand, Value};
use super::{calendar, decimal, text, ticks};
use crate::release::{Feature, Release};

pub(super) fn is_computation(operator: Operator) -> bool {
    use Operator::{BitwiseAnd, BitwiseOr, BitwiseShiftLeft, BitwiseShiftRight, BitwiseXor, StringConcat};
    operator.is_numerical_operators()
        || matches!(operator, BitwiseAnd | BitwiseOr | BitwiseXor | BitwiseShiftLeft | BitwiseShiftRight | StringConcat)
}

pub(super) fn binary(
    left: Operand,
    operator: Operator,
    right: Operand,
    to: &DataType,
    release: Release,
) -> Option<Value> {
    let constant = match &right {
        Operand::Literal(literal) if to.is_temporal() => return calendar::shift(&left.value()?, operator, literal, to),
        Operand::Literal(literal) => ticks::of(literal),
        Operand::Value(_) => None,
    };
    let (left, mut right) = (left.value()?, right.value()?);
    let nullable = left.nullable || right.nullable;
    if matches!(operator, Operator::Divide | Operator::Modulo) && !to.is_floating() {
        match constant {
            // The server fails on it while planning, even in a branch that no row takes.
            Some(i256::ZERO) => return None,
            Some(divisor)
                if operator == Operator::Modulo
                    && !release.has(Feature::SignedRemainders)
                    && is_power_of_two(divisor) =>
            {
                right.sql = format!("materialize({})", right.sql);
            }
            // DataFusion does not look at the divisor of a NULL.
            None if left.nullable => right.sql = format!("if({} IS NULL, NULL, {})", left.sql, right.sql),
            _ => {}
        }
    }
    let sql = match (&left.data_type, operator, &right.data_type) {
        _ if to.is_decimal() => return decimal::binary(&left, operator, &right, to),
        (DataType::Date32, Operator::Minus, DataType::Date32) if *to == DataType::Int64 => {
            format!("toInt64({} - {})", ticks::count(&left), ticks::count(&right))
        }
        (first, Operator::StringConcat, second) if first.is_string() && second.is_string() => {
            format!("concat({}, {})", text::as_string(&left), text::as_string(&right))
        }
        (first, _, second) if first != to || second != to => return None,
        _ if to.is_integer() => integers(&left, operator, &right, constant)?,
        (_, Operator::Plus | Operator::Minus | Operator::Multiply | Operator::Divide, _) if to.is_floating() => {
            return float(&format!("{} {operator} {}", left.sql, right.sql), to, nullable);
        }
        _ => return None,
    };
    Value::typed(sql, to, nullable)
}

pub(super) fn negate(value: &Value) -> Option<Value> {
    let negated = format!("negate({})", value.sql);
    match &value.data_type {
        to if to.is_floating() => float(&negated, to, value.nullable),
        to if to.is_signed_integer() => Some(value.with_sql(format!("reinterpretAs{}({negated})", value.ty))),
        to if to.is_decimal() => decimal::apply(value, |sql| format!("negate({sql})"), to),
        _ => None,
    }
}

/// A float result. Reinterpreting it hides the operation from the primary index, whose ranges mislay NaN.
pub(super) fn float(sql: &str, to: &DataType, nullable: bool) -> Option<Value> {
    Value::typed(format!("reinterpretAs{to}(to{to}({sql}))"), to, nullable)
}

fn integers(left: &Value, operator: Operator, right: &Value, constant: Option<i256>) -> Option<String> {
    let (ty, first, second) = (&left.ty, &left.sql, &right.sql);
    let shift = || constant.filter(|bits| (i256::ZERO..i256::from(8 * ty.width().unwrap_or(0) as i64)).contains(bits));
    let call = |name: &str| format!("to{ty}({name}({first}, {second}))");
    Some(match operator {
        // Takes the low bytes. Unlike a conversion, the primary index does not assume that it keeps the order.
        Operator::Plus | Operator::Minus | Operator::Multiply => {
            format!("reinterpretAs{ty}({first} {operator} {second})")
        }
        // By a constant the server's division wraps the least integer, and its remainder refuses it.
        Operator::Divide | Operator::Modulo if constant.is_some_and(i256::is_negative) => {
            let divisor =
                constant.filter(|divisor| ![i256::MINUS_ONE, *ticks::storage_range(ty).start()].contains(divisor));
            divisor.map(|_| call(if operator == Operator::Divide { "intDiv" } else { "modulo" }))?
        }
        Operator::Divide => call("intDiv"),
        // The server fails on the least integer modulo -1.
        Operator::Modulo if constant.is_none() && left.data_type.is_signed_integer() => {
            format!("to{ty}(modulo({first}, if({second} = -1, to{ty}(1), {second})))")
        }
        Operator::Modulo => call("modulo"),
        Operator::BitwiseAnd => call("bitAnd"),
        Operator::BitwiseOr => call("bitOr"),
        Operator::BitwiseXor => call("bitXor"),
        Operator::BitwiseShiftLeft => shift().map(|_| call("bitShiftLeft"))?,
        Operator::BitwiseShiftRight => shift().map(|_| call("bitShiftRight"))?,
        _ => return None,
    })
}

fn is_power_of_two(number: i256) -> bool {
    number.to_i128().is_some_and(|number| number.unsigned_abs().is_power_of_two())
}
