//! DataFusion drops the hours of an interval that is added to a date. In SQL the result is a timestamp.

use arrow::datatypes::{DataType, TimeUnit};
use datafusion::common::ScalarValue;
use datafusion::logical_expr::Operator;

use super::scope::{Operand, literal};

pub(super) fn in_arithmetic(operator: Operator, [left, right]: &mut [Operand; 2]) {
    let (date, interval) = if left.data_type == DataType::Date32 { (left, right) } else { (right, left) };
    if date.data_type != DataType::Date32 || !matches!(operator, Operator::Plus | Operator::Minus) {
        return;
    }
    let unit = match (literal(interval.expr), &interval.data_type) {
        (Some(ScalarValue::IntervalMonthDayNano(Some(interval))), _) => match interval.nanoseconds {
            0 => return,
            nanos if nanos % 1000 == 0 => TimeUnit::Microsecond,
            _ => TimeUnit::Nanosecond,
        },
        (_, DataType::Duration(unit)) => *unit,
        _ => return,
    };
    date.cast(&DataType::Timestamp(unit, None));
}

#[cfg(test)]
mod tests {
    #[tokio::test]
    async fn datafusion_drops_the_hours() {
        let sql = "SELECT DATE '2024-05-01' + INTERVAL '3 hours'";
        assert_eq!(super::super::unrepaired(sql).await, "2024-05-01");
    }
}
