//! DataFusion cuts an interval to the unit of the time that it is added to: a date drops the hours, and a timestamp in
//! seconds the milliseconds. Here the result has a unit that holds them.

use arrow::datatypes::DataType::{Date32, Duration, Timestamp};
use arrow::datatypes::TimeUnit;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::Operator;

use super::scope::{Operand, literal};

pub(super) fn in_arithmetic(operator: Operator, [left, right]: &mut [Operand; 2]) {
    let (time, interval) = if matches!(left.data_type, Date32 | Timestamp(..)) { (left, right) } else { (right, left) };
    if !matches!(time.data_type, Date32 | Timestamp(..)) || !matches!(operator, Operator::Plus | Operator::Minus) {
        return;
    }
    let needed = match (literal(interval.expr), &interval.data_type) {
        (Some(ScalarValue::IntervalMonthDayNano(Some(interval))), _) => match interval.nanoseconds {
            0 => return,
            nanos if nanos % 1_000_000_000 == 0 => TimeUnit::Second,
            nanos if nanos % 1_000_000 == 0 => TimeUnit::Millisecond,
            nanos if nanos % 1_000 == 0 => TimeUnit::Microsecond,
            _ => TimeUnit::Nanosecond,
        },
        (_, Duration(unit)) => *unit,
        _ => return,
    };
    match time.data_type.clone() {
        Timestamp(unit, zone) => time.cast(&Timestamp(unit.max(needed), zone)),
        _ => time.cast(&Timestamp(needed, None)),
    }
}

#[cfg(test)]
mod tests {
    #[tokio::test]
    async fn datafusion_drops_the_hours() {
        let sql = "SELECT DATE '2024-05-01' + INTERVAL '3 hours'";
        assert_eq!(super::super::unrepaired(sql).await, "2024-05-01");
    }
}
