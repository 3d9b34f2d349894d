//! Inside an array, DataFusion drops a zone by way of UTC and takes a number for ticks. The repairs of single times do
//! not reach there, so such a step is refused.

use arrow::datatypes::DataType::{self, Date32, Timestamp};
use arrow::datatypes::TimeUnit;
use datafusion::common::utils::base_type;
use datafusion::common::{Result, plan_err};
use datafusion::logical_expr::{Cast, Expr, TryCast};

use super::scope::Scope;
use super::wall_times::is_utc;

pub(super) fn refuse(expr: &Expr, scope: &Scope) -> Result<()> {
    let has_wall = |own: &DataType| matches!(own, Timestamp(_, Some(zone)) if !is_utc(zone));
    let lacks_zone = |own: &DataType| matches!(own, Timestamp(_, None) | Date32);
    let changes_a_time = match expr {
        Expr::Cast(Cast { expr, field }) | Expr::TryCast(TryCast { expr, field }) if field.data_type().is_list() => {
            let (from, to) = (base_type(&scope.type_of(expr)), base_type(field.data_type()));
            (has_wall(&from) && matches!(to, Timestamp(_, None)))
                || (from.is_numeric() && matches!(to, Timestamp(unit, _) if unit != TimeUnit::Second))
        }
        Expr::ScalarFunction(call) if call.name().starts_with("array_") => {
            let types: Vec<_> = call.args.iter().map(|argument| base_type(&scope.type_of(argument))).collect();
            types.iter().any(has_wall) && types.iter().any(lacks_zone)
        }
        _ => false,
    };
    if changes_a_time {
        return plan_err!(
            "the times in an array cannot be converted: cast each element, or use AT TIME ZONE on the others"
        );
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    #[tokio::test]
    async fn datafusion_counts_nanoseconds() {
        let sql = "SELECT CAST([1] AS TIMESTAMP[])";
        assert_eq!(super::super::unrepaired(sql).await, "[1970-01-01T00:00:00.000000001]");
    }
}
