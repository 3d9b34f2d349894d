//! DataFusion takes the parts of a difference of times in 32 bits, so its `epoch` has no fraction from 2.15 seconds on
//! and is NULL from 68 years on. Its hours, minutes and seconds are totals, where SQL's start anew with each larger unit.

use arrow::datatypes::{DataType, TimeUnit};
use datafusion::logical_expr::{Expr, cast, lit};

use super::scope::{Scope, as_call};
use crate::convert::scale_of;

pub(super) fn per_second(unit: TimeUnit) -> i64 {
    10_i64.pow(scale_of(unit).into())
}

pub(super) fn repair(expr: &mut Expr, scope: &Scope) {
    let Some(("date_part", [Expr::Literal(part, _), duration])) = as_call(expr) else { return };
    let (Some(Some(part)), DataType::Duration(unit)) = (part.try_as_str(), scope.type_of(duration)) else { return };
    let ticks = cast(duration.clone(), DataType::Int64);
    let second = per_second(unit);
    let within = |period: i64, seconds: i64| ticks.clone() % lit(period * second) / lit(seconds * second);
    let of_minute = |parts: i64| match parts > second {
        true => ticks.clone() % lit(60 * second) * lit(parts / second),
        false => ticks.clone() % lit(60 * second) / lit(second / parts),
    };
    *expr = match part.trim_matches(['\'', '"']).to_ascii_lowercase().trim_end_matches('s') {
        "epoch" => cast(ticks, DataType::Float64) / lit(second as f64),
        "day" => cast(ticks / lit(86_400 * second), DataType::Int32),
        "hour" => cast(within(86_400, 3600), DataType::Int32),
        "minute" => cast(within(3600, 60), DataType::Int32),
        "second" => cast(within(60, 1), DataType::Int32),
        "millisecond" => cast(of_minute(1_000), DataType::Int32),
        "microsecond" => cast(of_minute(1_000_000), DataType::Int32),
        "nanosecond" => of_minute(1_000_000_000),
        _ => return,
    };
}

#[cfg(test)]
mod tests {
    #[tokio::test]
    async fn datafusion_loses_the_fraction() {
        let sql = "SELECT extract(epoch FROM TIMESTAMP '2024-05-01 00:00:03.5' - TIMESTAMP '2024-05-01')";
        assert_eq!(super::super::unrepaired(sql).await, "3.0");
    }
}
