//! DataFusion compares intervals by their months, then their days, then the rest. A difference of times has only that
//! rest, and so is never above `INTERVAL '1 day'`. In SQL they compare by their length.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::DataType::{self, Duration, Interval};
use arrow::datatypes::{Decimal128Type, IntervalMonthDayNano, IntervalMonthDayNanoType, IntervalUnit};
use datafusion::common::{Result, ScalarValue};
use datafusion::logical_expr::{cast, lit};

use super::durations::per_second;
use super::scope::{Meeting, Operand};
use super::wrapper::Wrapper;

const NANOSECONDS: DataType = DataType::Decimal128(31, 0);
const PER_SECOND: i128 = 1_000_000_000;

/// The nanoseconds of an interval, with 30 days to a month.
pub(super) static LENGTH: Wrapper = Wrapper::new("arrowhouse_length")
    .computing(|_| NANOSECONDS, lengths)
    .naming(|interval| format!("length({interval})"));

fn lengths(intervals: ArrayRef) -> Result<ArrayRef> {
    let length = |interval: IntervalMonthDayNano| {
        let days = i128::from(interval.months) * 30 + i128::from(interval.days);
        days * 86_400 * PER_SECOND + i128::from(interval.nanoseconds)
    };
    let intervals = match intervals.data_type() {
        Interval(IntervalUnit::MonthDayNano) => intervals,
        _ => arrow::compute::cast(&intervals, &Interval(IntervalUnit::MonthDayNano))?,
    };
    let lengths = intervals.as_primitive::<IntervalMonthDayNanoType>().unary::<_, Decimal128Type>(length);
    Ok(Arc::new(lengths.with_data_type(NANOSECONDS)))
}

pub(super) fn meet(meeting: Meeting, operands: &mut [Operand]) {
    let is_span = |operand: &Operand| matches!(operand.data_type, Interval(_) | Duration(_) | DataType::Null);
    let has_interval = operands.iter().any(|operand| matches!(operand.data_type, Interval(_)));
    if meeting != Meeting::Compared || !has_interval || !operands.iter().all(is_span) {
        return;
    }
    for operand in operands {
        let span = std::mem::take(operand.expr);
        let length = match operand.data_type {
            Interval(_) => LENGTH.around(span),
            Duration(unit) => {
                let tick = ScalarValue::Decimal128(Some(PER_SECOND / i128::from(per_second(unit))), 10, 0);
                cast(span, DataType::Int64) * lit(tick)
            }
            _ => span,
        };
        operand.set(length);
    }
}

#[cfg(test)]
mod tests {
    #[tokio::test]
    async fn datafusion_finds_a_year_shorter_than_a_day() {
        let sql = "SELECT TIMESTAMP '2025-01-01' - TIMESTAMP '2024-01-01' < INTERVAL '1 day'";
        assert_eq!(super::super::unrepaired(sql).await, "true");
    }
}
