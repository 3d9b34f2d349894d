//! DataFusion finds a meaning for values of a type that does not belong, and it is not the one that was meant.

use arrow::datatypes::DataType;
use datafusion::common::{Result, ScalarValue, plan_err};
use datafusion::logical_expr::expr::WindowFunction;
use datafusion::logical_expr::type_coercion::binary::comparison_coercion;
use datafusion::logical_expr::{BinaryExpr, Expr, LogicalPlan, Operator, WindowFrameBound, WindowFrameUnits, WriteOp};

use super::scope::{Meeting, Operand, Scope, cast_in_place, decimal_shape, literal};
use crate::convert::json_struct::have_other_paths;

pub(crate) fn has_fraction(data_type: &DataType) -> bool {
    data_type.is_floating() || matches!(decimal_shape(data_type), Some((_, 1..)))
}

fn is_date(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Date32 | DataType::Date64)
}

/// An integer would count the days since 1970.
pub(crate) fn refuse_day_number(given: &DataType, wanted: &DataType) -> Result<()> {
    if given.is_integer() && is_date(wanted) {
        return plan_err!("an integer is not a date: write the date in quotes, as in '2024-03-01'");
    }
    Ok(())
}

pub(crate) fn refuse_other_paths(given: &DataType, wanted: &DataType) -> Result<()> {
    if have_other_paths(given, wanted) {
        return plan_err!(
            "these JSON structs have different typed paths, which a cast would drop: read them with json=text"
        );
    }
    Ok(())
}

/// A timestamp's text has a `T` where SQL's has a space.
fn refuse_spaced_time(value: &Expr, other: &Expr, scope: &Scope) -> Result<()> {
    let is_spaced = |text: String| matches!(text.as_bytes(), [_, _, _, _, b'-', _, _, b'-', _, _, b' ', ..]);
    if let Expr::Cast(cast) = value
        && cast.field.data_type().is_string()
        && matches!(scope.type_of(&cast.expr), DataType::Timestamp(..))
        && text_of(other).is_some_and(is_spaced)
    {
        return plan_err!(
            "the text of a timestamp has a T before its time: compare the timestamp itself, or write to_char(t, '%F %T')"
        );
    }
    Ok(())
}

pub(super) fn meet(meeting: Meeting, operands: &[Operand]) -> Result<()> {
    if let (Meeting::Compared, [first, others @ ..]) = (meeting, operands) {
        others.iter().try_for_each(|other| refuse_spaced_time(first.expr, other.expr, first.scope))?;
    }
    match operands.iter().find(|operand| is_date(&operand.data_type)) {
        Some(date) if meeting == Meeting::Compared => {
            operands.iter().try_for_each(|operand| refuse_day_number(&operand.data_type, &date.data_type))
        }
        _ => Ok(()),
    }
}

pub(super) fn in_step(plan: &LogicalPlan) -> Result<()> {
    match plan {
        // A parameter has no cast.
        LogicalPlan::Dml(dml) if matches!(dml.op, WriteOp::Insert(_)) => {
            let target = dml.target.schema();
            let mut columns = dml.input.schema().fields().iter().zip(target.fields());
            columns.try_for_each(|(given, wanted)| refuse_day_number(given.data_type(), wanted.data_type()))
        }
        LogicalPlan::Union(union) => {
            for (at, field) in union.schema.fields().iter().enumerate() {
                let types = || union.inputs.iter().map(|input| input.schema().field(at).data_type());
                if types().any(DataType::is_numeric) && types().any(DataType::is_string) {
                    return plan_err!(
                        "the column {} of a UNION has both numbers and text: cast one side",
                        field.name()
                    );
                }
            }
            Ok(())
        }
        _ => Ok(()),
    }
}

pub(super) fn repair(expr: &mut Expr, scope: &Scope) -> Result<()> {
    match expr {
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::BitwiseXor, right })
            if has_fraction(&scope.type_of(left)) || has_fraction(&scope.type_of(right)) =>
        {
            plan_err!("^ is the XOR of integers: for a power, write power(x, y)")
        }
        Expr::Like(like) => refuse_spaced_time(&like.expr, &like.pattern, scope),
        Expr::Cast(cast) if scope.type_of(&cast.expr).is_numeric() && cast.field.data_type().is_binary() => {
            plan_err!(
                "a number would become its raw bytes in a FixedString or a binary value: cast it to VARCHAR first"
            )
        }
        Expr::Cast(cast) => refuse_other_paths(&scope.type_of(&cast.expr), cast.field.data_type()),
        Expr::ScalarFunction(call) => match (call.name(), &call.args[..]) {
            ("date_bin", [width, ..]) if text_of(width).is_some_and(|width| is_number(&width)) => {
                plan_err!("the width of date_bin needs a unit, as in INTERVAL '7 days'")
            }
            ("generate_series" | "range", [start, _, step]) if is_date(&scope.type_of(start)) && has_hours(step) => {
                plan_err!("a series of dates steps by whole days: cast its ends to TIMESTAMP")
            }
            ("map_extract", [map, key])
                if has_integer_keys(&scope.type_of(map)) && has_fraction(&scope.type_of(key)) =>
            {
                plan_err!("the keys of this map are integers, and would be compared without the fraction")
            }
            ("to_char", [value, pattern])
                if !matches!(scope.type_of(value), DataType::Duration(_))
                    && text_of(pattern).is_some_and(|pattern| !pattern.contains('%')) =>
            {
                plan_err!("the pattern of to_char has no %: write it as for strftime, as in '%Y-%m'")
            }
            _ => Ok(()),
        },
        Expr::WindowFunction(call) => {
            if let ("lag" | "lead", [_, offset, ..]) = (call.fun.name(), &call.params.args[..])
                && literal(offset).is_some_and(|offset| offset.is_null())
            {
                return plan_err!("the offset of {} is NULL", call.fun.name());
            }
            fit_default(call, scope);
            count_days(call, scope)
        }
        _ => Ok(()),
    }
}

fn has_hours(step: &Expr) -> bool {
    matches!(literal(step), Some(ScalarValue::IntervalMonthDayNano(Some(step))) if step.nanoseconds != 0)
}

fn has_integer_keys(map: &DataType) -> bool {
    let DataType::Map(entry, _) = map else { return false };
    matches!(entry.data_type(), DataType::Struct(parts) if parts[0].data_type().is_integer())
}

fn text_of(expr: &Expr) -> Option<String> {
    Some(literal(expr)?.try_as_str()??.to_owned())
}

fn is_number(text: &str) -> bool {
    text.trim().parse::<f64>().is_ok()
}

/// DataFusion reads a `RANGE` offset without a unit as months.
fn count_days(call: &mut WindowFunction, scope: &Scope) -> Result<()> {
    let frame = &mut call.params.window_frame;
    let Some(key) = call.params.order_by.first().map(|key| scope.type_of(&key.expr)) else { return Ok(()) };
    if frame.units != WindowFrameUnits::Range || !key.is_temporal() {
        return Ok(());
    }
    for bound in [&mut frame.start_bound, &mut frame.end_bound] {
        if let WindowFrameBound::Preceding(offset) | WindowFrameBound::Following(offset) = bound
            && let ScalarValue::Utf8(Some(count)) = offset
            && is_number(count)
        {
            match count.parse::<u32>() {
                Ok(days) if days == 0 || is_date(&key) => count.push_str(" days"),
                _ => return plan_err!("the RANGE offset {count} needs a unit, as in INTERVAL '{count}' SECOND"),
            }
        }
    }
    Ok(())
}

/// DataFusion casts the default of `lag` and `lead` to the type of the column, whatever is lost.
fn fit_default(call: &mut WindowFunction, scope: &Scope) {
    let ("lag" | "lead", [value, _, default]) = (call.fun.name(), &mut call.params.args[..]) else { return };
    let (own, other) = (scope.type_of(value), scope.type_of(default));
    if !own.is_numeric() || own.is_floating() || !other.is_numeric() {
        return;
    }
    let comes_back =
        |given: ScalarValue| given.cast_to(&own).and_then(|cut| cut.cast_to(&other)).is_ok_and(|back| back == given);
    if !literal(default).is_some_and(comes_back)
        && let Some(common) = comparison_coercion(&own, &other).filter(|common| *common != own)
    {
        cast_in_place(value, &common);
    }
}
