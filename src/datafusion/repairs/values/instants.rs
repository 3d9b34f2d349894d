//! DataFusion gives `now()`, `to_timestamp` of a number and a literal with an offset no zone. On the way to a zone it
//! then reads their time in UTC as a time on that zone's wall, which moves them.

use arrow::array::timezone::Tz;
use arrow::compute::kernels::cast_utils::string_to_datetime;
use arrow::datatypes::DataType;
use chrono::Utc;
use datafusion::logical_expr::{Cast, Expr, TryCast};

use super::origin::stems_from;
use super::scope::{Scope, cast_in_place};
use crate::datafusion::dialect::WALL;

pub(super) fn in_cast(expr: &mut Expr, scope: &Scope) {
    if let Expr::Cast(Cast { expr, field }) | Expr::TryCast(TryCast { expr, field }) = expr
        && matches!(field.data_type(), DataType::Timestamp(_, Some(_)))
    {
        give_zone(expr, scope);
    }
}

/// Puts an instant without a zone in UTC.
pub(super) fn give_zone(expr: &mut Expr, scope: &Scope) {
    if let DataType::Timestamp(unit, None) = scope.type_of(expr)
        && is_instant(expr, scope)
    {
        cast_in_place(expr, &DataType::Timestamp(unit, Some("UTC".into())));
    }
}

/// Whether a timestamp without a zone stands for an instant.
pub(super) fn is_instant(expr: &Expr, scope: &Scope) -> bool {
    stems_from(expr, scope, |expr, scope| {
        if !matches!(scope.type_of(expr), DataType::Timestamp(_, None)) {
            return Some(false);
        }
        let source = match expr {
            Expr::ScalarFunction(call) if call.name() == "now" => return Some(true),
            Expr::ScalarFunction(call) if call.name() == "from_unixtime" || call.name().starts_with("to_timestamp") => {
                if call.args.iter().skip(1).filter_map(text).any(|format| format.contains(['z', '+']) || format == "%s")
                {
                    return Some(true);
                }
                call.args.first()?
            }
            Expr::Cast(Cast { expr, field }) | Expr::TryCast(TryCast { expr, field })
                if field.name() == WALL && matches!(scope.type_of(expr), DataType::Timestamp(_, Some(_))) =>
            {
                return Some(false);
            }
            Expr::Cast(Cast { expr, .. }) | Expr::TryCast(TryCast { expr, .. }) => expr,
            _ => return None,
        };
        match scope.type_of(source) {
            DataType::Timestamp(_, zone) => zone.map(|_| true),
            other => Some(other.is_numeric() || text(source).is_some_and(has_offset)),
        }
    })
}

pub(super) fn text(expr: &Expr) -> Option<&str> {
    expr.as_literal()?.try_as_str()?
}

/// Whether the text is the same instant in any zone.
pub(super) fn has_offset(text: &str) -> bool {
    let elsewhere = "+01:00".parse::<Tz>().and_then(|zone| string_to_datetime(&zone, text));
    matches!((string_to_datetime(&Utc, text), elsewhere), (Ok(first), Ok(second)) if first == second)
}

#[cfg(test)]
mod tests {
    #[tokio::test]
    async fn datafusion_moves_an_instant() {
        let sql = "SELECT to_timestamp(0) AT TIME ZONE 'Asia/Tokyo'";
        assert_eq!(super::super::unrepaired(sql).await, "1970-01-01T00:00:00+09:00");
    }
}
