//! Operators that compute. Integers wrap in the operands' type, which `set_up` widens as the server does.

use arrow::datatypes::{DataType, i256};
use datafusion::logical_expr::Operator;

use super::super::reason::{OrLocal, Reason, Rendered};
use super::super::time::calendar;
use super::super::tree::{self, Comparison, Sql, call, choose, reinterpret_as};
use super::super::value::decimal::{self, symbol};
use super::super::value::{Operand, Value, float, text, ticks};
use crate::protocol::release::{Feature, Release};

pub(crate) fn is_computation(operator: Operator) -> bool {
    use Operator::{BitwiseAnd, BitwiseOr, BitwiseShiftLeft, BitwiseShiftRight, BitwiseXor, StringConcat};
    operator.is_numerical_operators()
        || matches!(operator, BitwiseAnd | BitwiseOr | BitwiseXor | BitwiseShiftLeft | BitwiseShiftRight | StringConcat)
}

pub(crate) fn binary(
    left: Operand,
    operator: Operator,
    right: Operand,
    to: &DataType,
    release: Release,
) -> Rendered<Value> {
    let constant = match &right {
        Operand::Literal(literal) if matches!(to, DataType::Date32 | DataType::Timestamp(..)) => {
            return calendar::shift(&left.value()?, operator, literal, to);
        }
        Operand::Literal(literal) => ticks::of(literal),
        Operand::Value(_) => None,
    };
    let (left, mut right) = (left.value()?, right.value()?);
    let nullable = left.nullable || right.nullable;
    if matches!(operator, Operator::Divide | Operator::Modulo) && !to.is_floating() {
        let has_wrong_sign = |divisor| {
            operator == Operator::Modulo && !release.has(Feature::SignedRemainders) && is_power_of_two(divisor)
        };
        match constant {
            Some(i256::ZERO) => {
                return Err(Reason::new("the server fails on a division by zero even if no row reaches it"));
            }
            Some(divisor) if has_wrong_sign(divisor) => right.sql = call!("materialize", &right),
            // DataFusion does not look at the divisor of a NULL.
            None if left.nullable => right.sql = choose(left.sql.is_null(true), Sql::null(), &right),
            _ => {}
        }
    }
    let sql = match (&left.data_type, operator, &right.data_type) {
        _ if to.is_decimal() => {
            return decimal::binary(&left, operator, &right, to)
                .or_local("the result could pass the server's 76 digits");
        }
        (DataType::Date32, Operator::Minus, DataType::Date32) if *to == DataType::Int64 => {
            tree::to(to, ticks::count(&left) - ticks::count(&right))
        }
        (DataType::Timestamp(unit, _), Operator::Minus, DataType::Timestamp(other, _))
            if *to == DataType::Duration(*unit) && unit == other =>
        {
            reinterpret_as("Int64", ticks::in_arrow_units(&left) - ticks::in_arrow_units(&right))
        }
        (first, Operator::StringConcat, second) if first.is_string() && second.is_string() => {
            call!("concat", text::as_string(&left), text::as_string(&right))
        }
        (first, _, second) if first != to || second != to => return None.or_types(),
        _ if to.is_integer() => integers(&left, operator, &right, constant)?,
        (_, Operator::Modulo, _) => {
            return Err(Reason::new("the engines' remainders of floats differ in the last bits"));
        }
        _ => {
            let symbol = symbol(operator).filter(|_| to.is_floating()).or_types()?;
            return float::computed(left.sql.binary(symbol, &right), to, nullable).or_types();
        }
    };
    Value::typed(sql, to, nullable).or_types()
}

pub(crate) fn negate(value: &Value) -> Option<Value> {
    let negated = |sql: &Sql| call!("negate", sql);
    match &value.data_type {
        to if to.is_floating() => float::computed(negated(&value.sql), to, value.nullable),
        to if to.is_signed_integer() => Some(value.with_sql(reinterpret_as(&value.ty, negated(&value.sql)))),
        to if to.is_decimal() => decimal::apply(value, negated, to),
        _ => None,
    }
}

/// A UInt64 as the Int64 of the same bits.
pub(crate) fn signed(value: &Value) -> Option<Value> {
    (value.data_type == DataType::UInt64).then_some(())?;
    Value::typed(reinterpret_as("Int64", value), &DataType::Int64, value.nullable)
}

fn integers(left: &Value, operator: Operator, right: &Value, constant: Option<i256>) -> Rendered<Sql> {
    let ty = &left.ty;
    let apply = |name: &'static str| tree::to(ty, call!(name, left, right));
    let shift = |name| {
        let bits = constant.filter(|bits| (i256::ZERO..i256::from(8 * ty.width().unwrap_or(0) as i64)).contains(bits));
        bits.map(|_| apply(name)).or_local("the engines differ on a shift that may be negative or too wide")
    };
    Ok(match operator {
        // Takes the low bytes. Unlike a conversion, the primary index does not assume that it keeps the order.
        Operator::Plus | Operator::Minus | Operator::Multiply => {
            reinterpret_as(ty, left.sql.binary(symbol(operator).or_types()?, right))
        }
        Operator::Divide | Operator::Modulo
            if constant.is_some_and(|divisor| {
                divisor.is_negative() && [i256::MINUS_ONE, ticks::storage_range(ty).start].contains(&divisor)
            }) =>
        {
            return Err(Reason::new("the server mishandles the least integer beside this divisor"));
        }
        Operator::Divide => apply("intDiv"),
        // The server fails on the least integer modulo -1.
        Operator::Modulo if constant.is_none() && left.data_type.is_signed_integer() => {
            tree::to(ty, call!("modulo", left, choose(right.sql.is(Comparison::Eq, -1), tree::to(ty, 1), right)))
        }
        Operator::Modulo => apply("modulo"),
        Operator::BitwiseAnd => apply("bitAnd"),
        Operator::BitwiseOr => apply("bitOr"),
        Operator::BitwiseXor => apply("bitXor"),
        Operator::BitwiseShiftLeft => shift("bitShiftLeft")?,
        Operator::BitwiseShiftRight => shift("bitShiftRight")?,
        _ => return None.or_types(),
    })
}

fn is_power_of_two(number: i256) -> bool {
    number.to_i128().is_some_and(|number| number.unsigned_abs().is_power_of_two())
}
