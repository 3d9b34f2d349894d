//! Integers, booleans, decimals, dates and timestamps: each is a whole number of ticks.
//!
//! A comparison with a literal becomes a range of the column's own ticks. Under casts that round, its ends are
//! found by bisection with DataFusion's own casts, so that rounding needs no rules here. The column stays bare.

use std::cmp::Ordering;
use std::ops::Range;

use arrow::datatypes::{DataType, i256};
use datafusion::common::ScalarValue;

use super::super::tree::{Comparison, Node, Sql, call, to};
use super::ticks::{self, digits, power_of_ten, units_per_tick};
use super::{Condition, Match, Value, float};
use crate::types::Type;

/// The rows that stand so to a literal, given the ticks that are `equal` to it.
pub(crate) fn relative_to(value: &Value, comparison: Comparison, equal: Range<i256>) -> Condition {
    let (below, from) =
        (|end| Condition::within(value, i256::MIN..end), |start| Condition::within(value, start..i256::MAX));
    match comparison {
        Comparison::Lt => below(equal.start),
        Comparison::LtEq => below(equal.end),
        Comparison::Gt => from(equal.end),
        Comparison::GtEq => from(equal.start),
        Comparison::Eq => Condition::within(value, equal),
        Comparison::NotEq => below(equal.start).or(from(equal.end)),
    }
}

pub(crate) fn matching(value: &Value, literal: &ScalarValue) -> Option<Match> {
    let equal = locate(value, literal)?;
    Some(match ticks::literal(&value.ty, equal.start) {
        _ if equal.is_empty() => Match::Nothing,
        Some(literal) if equal.start + i256::ONE == equal.end => Match::One(literal),
        _ => {
            Match::Some([Comparison::Eq, Comparison::NotEq].map(|test| relative_to(value, test, equal.clone())).into())
        }
    })
}

pub(crate) fn compare_values(left: &Value, comparison: Comparison, right: &Value) -> Option<Condition> {
    let (left_factor, right_factor) = (exact_factor(left)?, exact_factor(right)?);
    let both = |test: fn(&Value) -> bool| test(left) && test(right);
    let like_decimals = both(|value| matches!(value.ty, Type::Decimal { .. })) && left.ty.scale() == right.ty.scale();
    // A join looks for a common type of two sides that it compares, and finds none for UInt64 and a signed integer.
    let is_mixed = left.ty == Type::uint(8) && !right.data_type.is_unsigned_integer();
    if is_mixed && both(|value| !value.sql.is_constant()) {
        return compare_values(
            &Value { sql: to("Int128", left), ty: Type::int(16), ..left.clone() },
            comparison,
            right,
        );
    }
    if right.ty == Type::uint(8) && !left.data_type.is_unsigned_integer() && both(|value| !value.sql.is_constant()) {
        return compare_values(right, comparison.swapped(), left);
    }
    if left.ty == right.ty || like_decimals || both(|value| value.data_type.is_integer()) {
        return Some(as_compared(left).is(comparison, as_compared(right)).into());
    }
    if left.sql.is_constant() && !right.sql.is_constant() {
        return compare_values(right, comparison.swapped(), left);
    }
    // One factor divides the other, since both count a unit of the same type.
    let common = left_factor.min(right_factor);
    let (left_factor, right_factor) = (left_factor / common, right_factor / common);
    if right.sql.is_constant()
        && !matches!(comparison, Comparison::Eq | Comparison::NotEq)
        && left.data_type.is_temporal()
    {
        return against_constant(left, comparison, scaled(right, right_factor)?, left_factor);
    }
    Some(scaled(left, left_factor)?.is(comparison, scaled(right, right_factor)?).into())
}

/// `CAST(materialize((SELECT …)), type)` → `(SELECT …)`, which an index can use. A comparison needs no zone.
fn as_compared(value: &Value) -> &Sql {
    let column = value.sql.arguments_of("CAST").and_then(|arguments| arguments.first()?.arguments_of("materialize"));
    match column {
        Some([subquery]) if matches!(subquery.node(), Node::Subquery(_)) => subquery,
        _ => &value.sql,
    }
}

/// `seconds * 1000 >= (SELECT millis)` → `seconds >= ceil(millis / 1000)`, which an index can use.
fn against_constant(value: &Value, comparison: Comparison, constant: Sql, factor: i256) -> Option<Condition> {
    let (constant, factor) = (to("Int256", constant), i64::try_from(factor.to_i128()?).ok()?);
    let rest = &constant % to("Int256", factor);
    let bound = match comparison {
        _ if factor == 1 => constant,
        Comparison::GtEq | Comparison::Lt => call!("intDiv", constant, factor) + rest.is(Comparison::Gt, 0),
        _ => call!("intDiv", constant, factor) - rest.is(Comparison::Lt, 0),
    };
    Some(ticks::count(value).is(comparison, bound).into())
}

pub(crate) fn never_overflows(value: &Value) -> bool {
    let range = readable_range(value);
    [range.start, range.end - i256::ONE].into_iter().all(|end| matches!(after_casts(value, end), Some(Cast::Fits(_))))
}

/// The rows that the pending casts do not overflow on.
pub(crate) fn fits(value: &Value) -> Option<Condition> {
    if never_overflows(value) {
        return Some(Condition::Constant(true));
    }
    let range = readable_range(value);
    let overflows = |tick| Some(matches!(after_casts(value, tick)?, Cast::Overflows));
    let start = bisect(&range, |tick| Some(!tick.is_negative() || !overflows(tick)?))?;
    let end = bisect(&range, |tick| Some(tick.is_positive() && overflows(tick)?))?;
    Some(Condition::within(value, start..end))
}

pub(crate) fn is_utc(zone: Option<&str>) -> bool {
    matches!(zone, None | Some("UTC" | "Etc/UTC" | "+00:00"))
}

/// The ticks that DataFusion finds equal to `literal`. If there are none, the range is empty where they would be.
pub(crate) fn locate(value: &Value, literal: &ScalarValue) -> Option<Range<i256>> {
    if literal.data_type() != *value.result_type() {
        return None;
    }
    if let Some(factor) = exact_factor(value) {
        let (count, stored) = (ticks::of(literal)?, ticks::storage_range(&value.ty));
        let (quotient, remainder) = (count / factor, count % factor);
        let ceiling = quotient + i256::from(i8::from(remainder.is_positive()));
        let floor = quotient - i256::from(i8::from(remainder.is_negative()));
        let clamped = |tick: i256| tick.clamp(stored.start, stored.end);
        return Some(clamped(ceiling)..clamped(floor.checked_add(i256::ONE)?));
    }
    search(&readable_range(value), |tick| match after_casts(value, tick)? {
        Cast::Overflows => Some(tick.cmp(&i256::ZERO)),
        Cast::Fits(scalar) => ordering(&scalar, literal),
    })
}

/// The ticks among `range` for which `order`, which never falls, gives `Equal`.
pub(crate) fn search(range: &Range<i256>, order: impl Fn(i256) -> Option<Ordering>) -> Option<Range<i256>> {
    let start = bisect(range, |tick| order(tick).map(Ordering::is_ge))?;
    Some(start..bisect(&(start..range.end), |tick| order(tick).map(Ordering::is_gt))?)
}

/// The first tick that passes `test`, or the end.
fn bisect(range: &Range<i256>, test: impl Fn(i256) -> Option<bool>) -> Option<i256> {
    let (mut low, mut high) = (range.start, range.end);
    while low < high {
        let middle = low + ((high - low) >> 1);
        if test(middle)? {
            high = middle;
        } else {
            low = middle + i256::ONE;
        }
    }
    Some(low)
}

/// As DataFusion compares two numbers or times of one type.
pub(crate) fn ordering(left: &ScalarValue, right: &ScalarValue) -> Option<Ordering> {
    match left.data_type().is_floating() {
        true => Some(float::rank(left)?.cmp(&float::rank(right)?)),
        false => Some(ticks::of(left)?.cmp(&ticks::of(right)?)),
    }
}

enum Cast {
    Fits(ScalarValue),
    Overflows,
}

/// What DataFusion makes of a tick. `None` is a wall-clock time that a zone skips or repeats.
fn after_casts(value: &Value, tick: i256) -> Option<Cast> {
    let mut scalar = ticks::scalar(&value.data_type, tick * units_per_tick(value))?;
    for to in &value.casts {
        scalar = match (scalar.cast_to(to), to) {
            (Ok(cast), _) => cast,
            (_, DataType::Timestamp(unit, _)) if scalar.cast_to(&DataType::Timestamp(*unit, None)).is_ok() => {
                return None;
            }
            _ => return Some(Cast::Overflows),
        };
    }
    Some(Cast::Fits(scalar))
}

/// The ticks that the Arrow type holds. The server can store more.
pub(crate) fn readable_range(value: &Value) -> Range<i256> {
    let Range { start, end } = ticks::storage_range(&value.ty);
    match value.data_type {
        DataType::Decimal128(precision, _) | DataType::Decimal256(precision, _) => {
            let digits = if let Type::Decimal { precision, .. } = value.ty { precision } else { precision };
            start.max(i256::ONE - power_of_ten(digits))..end.min(power_of_ten(digits))
        }
        _ => start / units_per_tick(value)..(end - i256::ONE) / units_per_tick(value) + i256::ONE,
    }
}

/// What the casts multiply a tick by, if that is all that they do.
fn exact_factor(value: &Value) -> Option<i256> {
    let (mut from, mut factor) = (&value.data_type, units_per_tick(value));
    for to in &value.casts {
        let moves_to_a_zone = matches!(
            (from, to),
            (DataType::Date32 | DataType::Timestamp(_, None), DataType::Timestamp(_, zone)) if !is_utc(zone.as_deref())
        );
        let (coarse, fine) = (resolution(from)?, resolution(to)?);
        if moves_to_a_zone || fine < coarse {
            return None;
        }
        (from, factor) = (to, factor.checked_mul(fine / coarse)?);
    }
    Some(factor)
}

/// The units in the number one, or in one day.
fn resolution(data_type: &DataType) -> Option<i256> {
    match data_type {
        DataType::Decimal128(_, scale) | DataType::Decimal256(_, scale) => Some(power_of_ten(scale.unsigned_abs())),
        DataType::Timestamp(unit, _) => Some(power_of_ten(digits(*unit)) * i256::from(86_400)),
        other => (!other.is_floating()).then_some(i256::ONE),
    }
}

/// The ticks times `factor`, in an integer type that holds every product.
fn scaled(value: &Value, factor: i256) -> Option<Sql> {
    let largest = readable_range(value).end.checked_mul(factor)?;
    let wide = if largest.to_i128().is_some() { "Int128" } else { "Int256" };
    Some(match ticks::count(value) {
        count if factor == i256::ONE => count,
        count => to(wide, count) * to(wide, factor.to_string()),
    })
}
