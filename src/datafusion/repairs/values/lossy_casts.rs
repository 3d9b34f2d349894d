//! DataFusion drops a cast from a comparison with a literal, and converts the literal instead:
//! `CAST(price AS INT) = 14` → `price = 14.00`.
//!
//! Its physical simplifier does so again while it reads Parquet files, also for filters that only arise as a plan runs.
//! So a cast that changes values keeps a function around it for good.

use arrow::datatypes::DataType::{self, Timestamp};
use datafusion::logical_expr::{Cast, Expr, TryCast};

use super::scope::{Scope, decimal_shape};
use super::wall_times::is_utc;
use super::wrapper::Wrapper;

pub(crate) static KEPT: Wrapper = Wrapper::new("arrowhouse_kept").naming(|cast| format!("kept({cast})"));

pub(super) fn keep(expr: &mut Expr, scope: &Scope) {
    match &*expr {
        Expr::Cast(Cast { expr: inner, field }) if changes_values(&scope.type_of(inner), field.data_type()) => {
            KEPT.wrap(expr);
        }
        Expr::TryCast(TryCast { .. }) => KEPT.wrap(expr),
        _ if KEPT.argument(expr).is_some_and(|inner| KEPT.argument(inner).is_some()) => {
            KEPT.strip(expr);
        }
        _ => {}
    }
}

/// Whether the cast reads a time on the wall of a zone other than UTC.
pub(super) fn moves_to_a_zone(from: &DataType, to: &DataType) -> bool {
    matches!((from, to), (Timestamp(_, None), Timestamp(_, Some(zone))) if !is_utc(zone))
}

/// Among the casts that DataFusion would drop.
fn changes_values(from: &DataType, to: &DataType) -> bool {
    if to.is_floating() || to.is_string() {
        return false;
    }
    let mixes_kinds = (from.is_decimal() && to.is_temporal()) || (from.is_temporal() && to.is_decimal());
    moves_to_a_zone(from, to) || mixes_kinds || (scale(from) > scale(to) && (from.is_integer() || from.is_decimal()))
}

fn scale(data_type: &DataType) -> i8 {
    decimal_shape(data_type).map_or(0, |(_, scale)| scale)
}

#[cfg(test)]
mod tests {
    #[tokio::test]
    async fn datafusion_drops_a_cast() {
        let sql = "SELECT CAST(p AS INT) = 14 FROM (VALUES (CAST('14.25' AS DECIMAL(9, 2)))) AS v (p)";
        assert_eq!(super::super::unrepaired(sql).await, "false");
    }
}
