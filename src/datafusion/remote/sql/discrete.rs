//! Integers, booleans, decimals, dates and timestamps: each is a whole number of ticks.
//!
//! A comparison with a literal becomes a range of the column's own ticks. Under casts that round, its ends are
//! found by bisection with DataFusion's own casts, so that rounding needs no rules here. The column stays bare.

use std::cmp::Ordering;
use std::ops::RangeInclusive;

use arrow::datatypes::{DataType, i256};
use datafusion::common::ScalarValue;

use super::compare::{Comparison, Match};
use super::condition::Condition;
use super::float;
use super::ticks::{self, digits, power_of_ten, units_per_tick};
use super::value::Value;
use crate::types::Type;

pub(super) fn order(value: &Value, comparison: Comparison, literal: &ScalarValue) -> Option<Condition> {
    let (first_equal, first_greater) = locate(value, literal)?;
    Some(match comparison {
        Comparison::Lt => below(value, first_equal),
        Comparison::LtEq => below(value, first_greater),
        Comparison::Gt => at_least(value, first_greater),
        _ => at_least(value, first_equal),
    })
}

pub(super) fn matching(value: &Value, literal: &ScalarValue) -> Option<Match> {
    let (start, end) = locate(value, literal)?;
    Some(match ticks::literal(&value.ty, start) {
        _ if start == end => Match::Nothing,
        Some(literal) if start + i256::ONE == end => Match::One(literal),
        _ => Match::Some(
            Condition::all([at_least(value, start), below(value, end)]),
            Condition::any([below(value, start), at_least(value, end)]),
        ),
    })
}

pub(super) fn compare_values(left: &Value, comparison: Comparison, right: &Value) -> Option<Condition> {
    let (left_factor, right_factor) = (exact_factor(left)?, exact_factor(right)?);
    let both = |test: fn(&Value) -> bool| test(left) && test(right);
    let like_decimals = both(|value| matches!(value.ty, Type::Decimal { .. })) && left.ty.scale() == right.ty.scale();
    if left.ty == right.ty || like_decimals || both(|value| value.data_type.is_integer()) {
        return Some(comparison.between(&left.sql, &right.sql));
    }
    Some(comparison.between(&scaled(left, left_factor)?, &scaled(right, right_factor)?))
}

pub(super) fn never_overflows(value: &Value) -> bool {
    let range = readable_range(value);
    [range.start(), range.end()].into_iter().all(|end| matches!(after_casts(value, *end), Some(Cast::Fits(_))))
}

/// The rows that the pending casts do not overflow on.
pub(super) fn fits(value: &Value) -> Option<Condition> {
    if never_overflows(value) {
        return Some(Condition::Constant(true));
    }
    let range = readable_range(value);
    let overflows = |tick| Some(matches!(after_casts(value, tick)?, Cast::Overflows));
    let start = bisect(&range, |tick| Some(!tick.is_negative() || !overflows(tick)?))?;
    let end = bisect(&range, |tick| Some(tick.is_positive() && overflows(tick)?))?;
    Some(Condition::all([at_least(value, start), below(value, end)]))
}

pub(super) fn is_utc(zone: Option<&str>) -> bool {
    matches!(zone, None | Some("UTC" | "Etc/UTC" | "+00:00"))
}

fn below(value: &Value, bound: i256) -> Condition {
    match ticks::storage_range(&value.ty) {
        range if bound <= *range.start() => Condition::NEVER,
        range if bound > *range.end() => value.is_null(false),
        _ => against_ticks(value, Comparison::Lt, bound),
    }
}

fn at_least(value: &Value, bound: i256) -> Condition {
    match ticks::storage_range(&value.ty) {
        range if bound <= *range.start() => value.is_null(false),
        range if bound > *range.end() => Condition::NEVER,
        _ => against_ticks(value, Comparison::GtEq, bound),
    }
}

fn against_ticks(value: &Value, comparison: Comparison, bound: i256) -> Condition {
    match ticks::literal(&value.ty, bound) {
        Some(literal) => comparison.between(&value.sql, &literal),
        None => comparison.between(&ticks::count(value), &format!("toInt256('{bound}')")),
    }
}

/// The first tick that DataFusion finds equal to `literal` or greater, and the first that it finds greater.
pub(super) fn locate(value: &Value, literal: &ScalarValue) -> Option<(i256, i256)> {
    if literal.data_type() != *value.result_type() {
        return None;
    }
    if let Some(factor) = exact_factor(value) {
        let (count, stored) = (ticks::of(literal)?, ticks::storage_range(&value.ty));
        let (quotient, remainder) = (count / factor, count % factor);
        let ceiling = quotient + i256::from(i8::from(remainder.is_positive()));
        let floor = quotient - i256::from(i8::from(remainder.is_negative()));
        let clamped = |tick: i256| tick.clamp(*stored.start(), *stored.end() + i256::ONE);
        return Some((clamped(ceiling), clamped(floor.checked_add(i256::ONE)?)));
    }
    let range = readable_range(value);
    let first_where = |test: fn(Ordering) -> bool| bisect(&range, |tick| ordering(value, tick, literal).map(test));
    Some((first_where(Ordering::is_ge)?, first_where(Ordering::is_gt)?))
}

/// The first tick that passes `test`, or one past the end.
fn bisect(range: &RangeInclusive<i256>, test: impl Fn(i256) -> Option<bool>) -> Option<i256> {
    let (mut low, mut high) = (*range.start(), *range.end() + i256::ONE);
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

fn ordering(value: &Value, tick: i256, literal: &ScalarValue) -> Option<Ordering> {
    match after_casts(value, tick)? {
        Cast::Overflows => Some(tick.cmp(&i256::ZERO)),
        Cast::Fits(scalar) if scalar.data_type().is_floating() => {
            Some(float::rank(&scalar)?.cmp(&float::rank(literal)?))
        }
        Cast::Fits(scalar) => Some(ticks::of(&scalar)?.cmp(&ticks::of(literal)?)),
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
fn readable_range(value: &Value) -> RangeInclusive<i256> {
    let (low, high) = ticks::storage_range(&value.ty).into_inner();
    match value.data_type {
        DataType::Decimal128(precision, _) | DataType::Decimal256(precision, _) => {
            let digits = if let Type::Decimal { precision, .. } = value.ty { precision } else { precision };
            let largest = power_of_ten(digits) - i256::ONE;
            low.max(-largest)..=high.min(largest)
        }
        _ => low / units_per_tick(value)..=high / units_per_tick(value),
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
fn scaled(value: &Value, factor: i256) -> Option<String> {
    let largest = (*readable_range(value).end() + i256::ONE).checked_mul(factor)?;
    let bits = if largest.to_i128().is_some() { 128 } else { 256 };
    Some(match ticks::count(value) {
        count if factor == i256::ONE => count,
        count => format!("toInt{bits}({count}) * toInt{bits}('{factor}')"),
    })
}
