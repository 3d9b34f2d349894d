//! DataFusion casts a number to a timestamp as a count of that type's ticks. Here it is always seconds since 1970.

use arrow::datatypes::DataType::{self, Decimal128, Int64, Timestamp};
use arrow::datatypes::TimeUnit;
use datafusion::logical_expr::{Cast, Expr, TryCast, cast, lit, try_cast};

use super::decimal_literals::as_decimal;
use super::durations::per_second;
use super::lossy_casts::KEPT;
use super::scope::{Scope, as_call};
use super::stored_floats::SHORTEST;

const SECONDS: DataType = Decimal128(24, 9);

pub(super) fn repair(expr: &mut Expr, scope: &Scope) {
    let is_number = |expr: &Expr| scope.type_of(expr).is_numeric() && KEPT.argument(expr).is_none();
    // It would multiply a float by 10⁹, which changes its last digits. The cast also has a translation.
    if let Some(("to_timestamp", [seconds])) = as_call(expr)
        && scope.type_of(seconds).is_numeric()
    {
        *expr = cast(seconds.clone(), scope.type_of(expr));
    }
    let is_arrow_cast = matches!(as_call(expr), Some(("arrow_cast" | "arrow_try_cast", _)));
    if !is_arrow_cast && !matches!(expr, Expr::Cast(_) | Expr::TryCast(_)) {
        return;
    }
    let Timestamp(unit, zone) = scope.type_of(expr) else { return };
    let convert = if matches!(expr, Expr::TryCast(_)) { try_cast } else { cast };
    match expr {
        _ if unit == TimeUnit::Second => {}
        // It counts ticks, also once it has become a cast and is analyzed again.
        Expr::ScalarFunction(call) if call.args.first().is_some_and(is_number) => KEPT.wrap(&mut call.args[0]),
        Expr::Cast(Cast { expr: source, .. }) | Expr::TryCast(TryCast { expr: source, .. }) if is_number(source) => {
            let mut number = std::mem::take(&mut **source);
            if scope.type_of(&number).is_integer() {
                **source = convert(convert(number, Int64), Timestamp(TimeUnit::Second, zone));
                return;
            }
            // A float whose digits are in doubt goes by its shortest ones.
            let _ = as_decimal(&mut number, &SECONDS, scope);
            if scope.type_of(&number).is_floating() {
                SHORTEST.wrap(&mut number);
            }
            let ticks = convert(number, SECONDS) * cast(lit(per_second(unit)), Decimal128(10, 0));
            **source = KEPT.around(convert(ticks, Int64));
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    #[tokio::test]
    async fn datafusion_counts_ticks() {
        assert_eq!(super::super::unrepaired("SELECT CAST(1 AS TIMESTAMP(3))").await, "1970-01-01T00:00:00.001");
    }
}
