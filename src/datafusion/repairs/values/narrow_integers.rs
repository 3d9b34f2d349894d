//! DataFusion computes in the type of the operands, so 200 × 200 of UInt8 is 64 and no unsigned difference is negative.
//!
//! Here the result has the server's type: twice as wide up to 64 bits, and signed for a difference.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::DataType::{self, Int16, Int32, Int64, UInt16, UInt32, UInt64};
use arrow::datatypes::{Int64Type, UInt64Type};
use datafusion::common::Result;
use datafusion::logical_expr::{BinaryExpr, Expr, Operator};

use super::scope::{Operand, Scope};
use super::wrapper::{PROVISIONAL, Wrapper};

/// An integer in a signed type that holds its negative. A UInt64 wraps. Any other value stays as it is.
pub(crate) static SIGNED: Wrapper = Wrapper::new("arrowhouse_signed").computing(signed_type, to_signed);

fn signed_type(data_type: &DataType) -> DataType {
    match data_type {
        DataType::Dictionary(_, values) if values.is_integer() => signed_type(values),
        _ if data_type.is_integer() => integer(2 * bytes(data_type), true),
        other => other.clone(),
    }
}

fn to_signed(array: ArrayRef) -> Result<ArrayRef> {
    if let DataType::Dictionary(_, values) = array.data_type()
        && values.is_integer()
    {
        return to_signed(arrow::compute::cast(&array, values)?);
    }
    Ok(match array.as_primitive_opt::<UInt64Type>() {
        Some(unsigned) => Arc::new(unsigned.unary::<_, Int64Type>(u64::cast_signed)),
        None => arrow::compute::cast(&array, &signed_type(array.data_type()))?,
    })
}

fn bytes(data_type: &DataType) -> usize {
    data_type.primitive_width().unwrap_or(8)
}

fn integer(bytes: usize, is_signed: bool) -> DataType {
    match (bytes, is_signed) {
        (..=2, true) => Int16,
        (..=2, false) => UInt16,
        (..=4, true) => Int32,
        (..=4, false) => UInt32,
        (_, true) => Int64,
        (_, false) => UInt64,
    }
}

fn result_type(operator: Operator, left: &DataType, right: &DataType) -> DataType {
    let is_signed = operator == Operator::Minus || left.is_signed_integer() || right.is_signed_integer();
    integer(2 * bytes(left).max(bytes(right)), is_signed)
}

/// The type before it was widened, so that a second pass changes nothing.
fn own_type(operand: &Operand) -> DataType {
    let Expr::Cast(cast) = &*operand.expr else { return operand.data_type.clone() };
    let inner = operand.scope.type_of(&cast.expr);
    if inner.is_integer() && bytes(&inner) < bytes(&operand.data_type) { inner } else { operand.data_type.clone() }
}

pub(super) fn in_arithmetic(operator: Operator, operands: &mut [Operand; 2]) {
    let [left, right] = &*operands;
    if !left.data_type.is_integer() || !right.data_type.is_integer() {
        return;
    }
    let has_signed = left.data_type.is_signed_integer() || right.data_type.is_signed_integer();
    let has_uint64 = left.data_type == UInt64 || right.data_type == UInt64;
    if has_signed && has_uint64 {
        // DataFusion takes a decimal for these, which only a true UInt64 needs.
        let small =
            operands.iter_mut().find(|operand| operand.data_type == UInt64 && bits(operand.expr, operand.scope) < 64);
        small.into_iter().for_each(|operand| operand.cast(&Int64));
        return;
    }
    if operator == Operator::Divide && has_signed && is_unsigned_difference(left.expr) {
        // Its quotient has a fraction, as that of any UInt64 and a signed integer has.
        return operands[0].cast(&DataType::Decimal128(20, 0));
    }
    if matches!(operator, Operator::Divide | Operator::Modulo) {
        return;
    }
    // A plan that is analyzed again may have its casts in the optimizer's shared columns.
    let is_shared =
        |operand: &Operand| operand.expr.try_as_col().is_some_and(|it| it.name.starts_with("__common_expr"));
    if is_shared(left) || is_shared(right) {
        return;
    }
    let needed = result_type(operator, &own_type(left), &own_type(right));
    let holds = |have: &DataType| *have == needed || (have.is_signed_integer() && bytes(have) > bytes(&needed));
    if left.data_type == right.data_type && holds(&left.data_type) {
        return;
    }
    let wide = result_type(operator, &left.data_type, &right.data_type);
    for operand in operands {
        match (&operand.data_type, &wide) {
            (UInt64, Int64) => to_int64(operand),
            _ => operand.cast(&wide),
        }
    }
}

fn to_int64(operand: &mut Operand) {
    SIGNED.wrap(operand.expr);
    operand.data_type = Int64;
}

fn is_unsigned_difference(expr: &Expr) -> bool {
    matches!(expr, Expr::BinaryExpr(BinaryExpr { left, op: Operator::Minus, right })
        if SIGNED.argument(left).or(SIGNED.argument(right)).is_some())
}

/// The most bits that an unsigned value has.
fn bits(expr: &Expr, scope: &Scope) -> usize {
    match expr {
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::Plus, right }) => {
            (bits(left, scope).max(bits(right, scope)) + 1).min(64)
        }
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::Multiply, right }) => {
            (bits(left, scope) + bits(right, scope)).min(64)
        }
        Expr::Cast(cast) if scope.type_of(&cast.expr).is_unsigned_integer() => bits(&cast.expr, scope),
        other => match PROVISIONAL.argument(other) {
            Some(inner) => bits(inner, scope),
            None => 8 * bytes(&scope.type_of(other)),
        },
    }
}

/// Unary minus and `abs`.
pub(super) fn in_sign(expr: &mut Expr, scope: &Scope) {
    if SIGNED.argument(expr).is_some_and(|inner| scope.type_of(inner) != UInt64) {
        SIGNED.strip(expr);
        return;
    }
    let (operand, negates) = match expr {
        Expr::Negative(operand) => (&mut **operand, true),
        Expr::ScalarFunction(call) if call.name() == "abs" && call.args.len() == 1 => (&mut call.args[0], false),
        _ => return,
    };
    let mut operand = Operand::new(operand, scope);
    match operand.data_type.clone() {
        UInt64 if negates => to_int64(&mut operand),
        own if own.is_unsigned_integer() && negates => operand.cast(&signed_type(&own)),
        own if own.is_signed_integer() && own == own_type(&operand) => operand.cast(&signed_type(&own)),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    #[tokio::test]
    async fn datafusion_wraps_a_narrow_product() {
        let sql = "SELECT a * a FROM (SELECT CAST(200 AS TINYINT UNSIGNED) AS a)";
        assert_eq!(super::super::unrepaired(sql).await, "64");
    }
}
