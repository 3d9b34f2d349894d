//! DataFusion reads `8.21` as a float, and so takes it for 8.210000000000001 beside a decimal.
//!
//! Here such a literal becomes the decimal that was written, wherever it meets one. Elsewhere it stays a float.

use arrow::array::ArrayRef;
use arrow::datatypes::{DECIMAL128_MAX_PRECISION, DECIMAL256_MAX_PRECISION, DataType, i256};
use datafusion::common::{Result, ScalarValue, plan_err};
use datafusion::logical_expr::binary::BinaryTypeCoercer;
use datafusion::logical_expr::{BinaryExpr, Cast, Expr, Operator, TryCast, binary_expr, lit};

use super::rounded_literals::decimal_of;
use super::scope::{Meeting, Operand, Scope, as_call_mut, branches_mut, decimal_shape};
use super::wrapper::Wrapper;

/// A float gives back any number of so many digits.
pub(super) const FLOAT_DIGITS: usize = f64::DIGITS as usize;

/// A literal with a point or an exponent. Around its text it is a float, and around a decimal it is that decimal.
pub(super) static WRITTEN: Wrapper =
    Wrapper::new("arrowhouse_number").computing(written_type, parse).naming(float_name);

fn written_type(argument: &DataType) -> DataType {
    if argument.is_string() { DataType::Float64 } else { argument.clone() }
}

fn parse(argument: ArrayRef) -> Result<ArrayRef> {
    Ok(arrow::compute::cast(&argument, &written_type(argument.data_type()))?)
}

fn float_name(argument: &Expr) -> String {
    let text = argument.as_literal().and_then(|value| value.cast_to(&DataType::Utf8).ok());
    let float = text.and_then(|text| text.cast_to(&DataType::Float64).ok());
    float.map_or_else(|| argument.clone(), lit).schema_name().to_string()
}

/// The digits of a literal.
pub(super) struct Digits {
    unscaled: i256,
    whole: usize,
    scale: usize,
    pub significant: usize,
}

impl Digits {
    /// `None` if no decimal holds the number.
    pub(super) fn parse(text: &str) -> Option<Self> {
        let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let (whole, fraction) = mantissa.trim_start_matches('-').split_once('.').unwrap_or((mantissa, ""));
        let scale = isize::try_from(fraction.len()).ok()? - isize::from(exponent.parse::<i8>().ok()?);
        let zeros = "0".repeat(usize::try_from(-scale).unwrap_or(0));
        let digits = format!("{whole}{fraction}{zeros}");
        let digits = digits.trim_start_matches(['-', '0']);
        let scale = usize::try_from(scale).unwrap_or(0);
        if digits.len().max(scale) > DECIMAL256_MAX_PRECISION.into() {
            return None;
        }
        let magnitude = if digits.is_empty() { i256::ZERO } else { i256::from_string(digits)? };
        Some(Self {
            unscaled: if text.starts_with('-') { -magnitude } else { magnitude },
            whole: digits.len().saturating_sub(scale),
            scale,
            significant: digits.trim_end_matches('0').len(),
        })
    }

    /// The shortest that give this float. `2.0` keeps its point.
    fn of(float: f64) -> Option<Self> {
        Self::parse(&format!("{float:?}"))
    }

    pub(super) fn precision(&self) -> u8 {
        (self.whole + self.scale).max(1) as u8
    }

    /// Whether it is mostly zeros, as 1e30 is, with which a decimal product would overflow.
    pub(super) fn is_extreme(&self) -> bool {
        self.whole > self.significant.max(FLOAT_DIGITS) || self.scale > self.significant + FLOAT_DIGITS
    }

    pub(super) fn decimal(&self, is_wide: bool) -> ScalarValue {
        let (precision, scale) = (self.precision(), self.scale as i8);
        match self.unscaled.to_i128().filter(|_| !is_wide && precision <= DECIMAL128_MAX_PRECISION) {
            Some(unscaled) => ScalarValue::Decimal128(Some(unscaled), precision, scale),
            None => ScalarValue::Decimal256(Some(self.unscaled), precision, scale),
        }
    }
}

/// The digits before and after the point.
fn shape(data_type: &DataType) -> Option<(usize, usize)> {
    let (precision, scale) = decimal_shape(data_type)?;
    let scale = usize::try_from(scale).ok()?;
    Some((usize::from(precision).saturating_sub(scale), scale))
}

/// Rewrites an expression that is a float only because of its literals.
pub(super) struct Exact<'a> {
    pub scope: &'a Scope<'a>,
    /// Gives the decimal for a literal, and is told whether its digits are certain.
    pub literal: &'a dyn Fn(&Digits, bool) -> Result<Option<Expr>>,
}

impl Exact<'_> {
    pub(super) fn of(&self, expr: &Expr) -> Result<Option<Expr>> {
        Ok(match expr {
            Expr::Literal(ScalarValue::Float64(Some(float)), _) => match Digits::of(*float) {
                Some(digits) => (self.literal)(&digits, digits.significant <= FLOAT_DIGITS)?,
                None => None,
            },
            _ if written_text(expr).is_some() => match written_text(expr).and_then(Digits::parse) {
                Some(digits) => (self.literal)(&digits, true)?,
                None => None,
            },
            Expr::Cast(_) if decimal_of(expr).is_some() => decimal_of(expr).cloned(),
            Expr::Alias(alias) => self.of(&alias.expr)?,
            Expr::Negative(inner) => self.of(inner)?.map(|inner| -inner),
            Expr::BinaryExpr(BinaryExpr { left, op, right })
                if op.is_numerical_operators() && *op != Operator::Divide =>
            {
                let both = self.of(left)?.zip(self.of(right)?);
                both.map(|(left, right)| binary_expr(left, *op, right)).filter(|exact| self.is_exact(exact))
            }
            Expr::Case(case) => {
                let mut case = case.clone();
                self.all(branches_mut(&mut case))?.then_some(Expr::Case(case))
            }
            Expr::ScalarFunction(call)
                if matches!(call.name(), "coalesce" | "nvl" | "nullif" | "greatest" | "least" | "abs" | "round") =>
            {
                let mut call = call.clone();
                self.all(call.args.iter_mut())?.then_some(Expr::ScalarFunction(call))
            }
            other => self.is_exact(other).then(|| other.clone()),
        })
    }

    pub(super) fn all<'a>(&self, exprs: impl Iterator<Item = &'a mut Expr>) -> Result<bool> {
        for expr in exprs {
            match self.of(uncoerced(expr))? {
                Some(exact) => *expr = exact,
                None if matches!(expr, Expr::Literal(value, _) if value.is_null()) => *expr = lit(ScalarValue::Null),
                None => return Ok(false),
            }
        }
        Ok(true)
    }

    fn is_exact(&self, expr: &Expr) -> bool {
        let data_type = self.scope.type_of(expr);
        data_type.is_integer() || data_type.is_decimal()
    }
}

fn written_text(expr: &Expr) -> Option<&str> {
    WRITTEN.argument(expr)?.as_literal()?.try_as_str()?
}

/// An integer literal without the cast that a float beside it gave it.
fn uncoerced(expr: &Expr) -> &Expr {
    match expr {
        Expr::Cast(cast)
            if cast.field.data_type().is_floating()
                && matches!(*cast.expr, Expr::Literal(ScalarValue::Int64(_), _)) =>
        {
            &cast.expr
        }
        other => other,
    }
}

/// A float of 16 digits or more may have lost some. That matters if a decimal of this scale would show them.
pub(super) fn check_certain(digits: &Digits, is_certain: bool, scale: usize) -> Result<()> {
    if is_certain || digits.whole + scale <= FLOAT_DIGITS {
        return Ok(());
    }
    plan_err!(
        "a number of more than {FLOAT_DIGITS} digits was read as a float, and may have lost some that the decimal \
         beside it holds: write it as CAST('…' AS DECIMAL(p, s)), or cast it to DOUBLE"
    )
}

pub(super) fn meet(meeting: Meeting, operands: &mut [Operand]) -> Result<()> {
    let shapes = operands.iter().filter_map(|operand| shape(&operand.data_type));
    let widest = shapes.reduce(|first, second| (first.0.max(second.0), first.1.max(second.1)));
    let has_integer = operands.iter().any(|operand| operand.data_type.is_integer());
    let is_float = |operand: &Operand| operand.data_type.is_floating();
    let is_computed = |operand: &Operand| is_float(operand) && matches!(operand.expr, Expr::BinaryExpr(_));
    let (whole, scale) = match widest {
        Some(widest) => widest,
        None if has_integer && operands.iter().any(|operand| is_float(operand) && is_too_long(operand.expr)) => (20, 0),
        // As in `quantity * 0.1 = 0.3`.
        None if meeting == Meeting::Compared && operands.iter().any(is_computed) => (20, 0),
        None => return Ok(()),
    };
    let literal = |digits: &Digits, is_certain: bool| {
        if widest.is_none() && (!is_certain || digits.is_extreme()) {
            return Ok(None);
        }
        check_certain(digits, is_certain, scale)?;
        let needed = whole.max(digits.whole) + scale.max(digits.scale);
        let decimal = digits.decimal(needed > DECIMAL128_MAX_PRECISION.into());
        Ok((needed <= DECIMAL256_MAX_PRECISION.into()).then(|| WRITTEN.around(lit(decimal))))
    };
    let floats = operands.iter().filter(|operand| is_float(operand));
    let exact = floats.map(|operand| Exact { scope: operand.scope, literal: &literal }.of(operand.expr));
    if let Some(exact) = exact.collect::<Result<Option<Vec<_>>>>()? {
        for (operand, exact) in operands.iter_mut().filter(|operand| is_float(operand)).zip(exact) {
            operand.set(exact);
        }
    }
    Ok(())
}

/// Whether it is a literal that no float holds, and that reaches the digits where floats skip integers.
fn is_too_long(expr: &Expr) -> bool {
    if let Expr::Negative(inner) = expr {
        return is_too_long(inner);
    }
    let Some(text) = written_text(expr) else { return false };
    let (Some(digits), Ok(float)) = (Digits::parse(text), text.parse::<f64>()) else { return false };
    let held = Digits::parse(&format!("{float:.*}", digits.scale));
    digits.whole >= FLOAT_DIGITS && held.is_none_or(|held| held.unscaled != digits.unscaled)
}

/// A quotient stays a float, which has more digits than a decimal one.
pub(super) fn in_arithmetic(operator: Operator, [left, right]: &mut [Operand; 2]) -> Result<()> {
    let (float, decimal) = if left.data_type.is_floating() { (left, right) } else { (right, left) };
    if operator == Operator::Divide || !float.data_type.is_floating() || !decimal.data_type.is_decimal() {
        return Ok(());
    }
    let literal = |digits: &Digits, is_certain: bool| {
        if digits.scale == 0 {
            check_certain(digits, is_certain, 0)?;
        }
        Ok((is_certain && !digits.is_extreme()).then(|| WRITTEN.around(lit(digits.decimal(false)))))
    };
    let Some(exact) = (Exact { scope: float.scope, literal: &literal }).of(float.expr)? else { return Ok(()) };
    if BinaryTypeCoercer::new(&float.scope.type_of(&exact), &operator, &decimal.data_type).get_result_type().is_ok() {
        float.set(exact);
    }
    Ok(())
}

pub(super) fn in_cast(expr: &mut Expr, scope: &Scope) -> Result<()> {
    let (Expr::Cast(Cast { expr, field }) | Expr::TryCast(TryCast { expr, field })) = expr else { return Ok(()) };
    as_decimal(expr, field.data_type(), scope)
}

/// The default of `lag` and `lead`.
pub(super) fn in_call(expr: &mut Expr, scope: &Scope) -> Result<()> {
    let Some(("lag" | "lead", [value, _, default])) = as_call_mut(expr) else { return Ok(()) };
    as_decimal(default, &scope.type_of(value), scope)
}

/// Gives a float, or a list of them, its digits on the way to `target`.
pub(super) fn as_decimal(expr: &mut Expr, target: &DataType, scope: &Scope) -> Result<()> {
    let target = if let DataType::List(element) = target { element.data_type() } else { target };
    if let Some(("make_array", members)) = as_call_mut(expr) {
        return members.iter_mut().try_for_each(|member| as_decimal(member, target, scope));
    }
    let Some((_, scale)) = shape(target).filter(|_| scope.type_of(expr).is_floating()) else { return Ok(()) };
    let literal = |digits: &Digits, is_certain| {
        check_certain(digits, is_certain, scale)?;
        Ok(Some(lit(digits.decimal(false))))
    };
    if let Some(exact) = (Exact { scope, literal: &literal }).of(expr)? {
        *expr = exact;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    #[tokio::test]
    async fn datafusion_misses_the_decimal_that_a_literal_spells() {
        let sql = "SELECT CAST('8.21' AS DECIMAL(12, 2)) = 8.21";
        assert_eq!(super::super::unrepaired(sql).await, "false");
    }
}
