//! DataFusion goes by way of UTC where a cast drops a zone or an offset. In SQL the time on the wall stays.

use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::functions::datetime::expr_fn::to_local_time;
use datafusion::logical_expr::{Cast, Expr, TryCast, lit};

use super::instants::{has_offset, text};
use super::mixed_times::zone_of;
use super::scope::{Scope, as_call_mut};
use super::wrapper::{Wrapper, map_texts};
use crate::datafusion::dialect::WALL;

const DATE_LENGTH: usize = "2024-01-31".len();

pub(super) static OWN_DAY: Wrapper = Wrapper::new("arrowhouse_day")
    .computing(|_| DataType::Utf8, |texts| map_texts(texts, |text| Ok(own_day(text).into())));

fn own_day(text: &str) -> &str {
    text.get(..DATE_LENGTH).filter(|_| text.len() > DATE_LENGTH && has_offset(text)).unwrap_or(text)
}

pub(super) fn repair(expr: &mut Expr, scope: &Scope) {
    if let Some(("to_date", [written])) = as_call_mut(expr) {
        return keep_day(written, scope);
    }
    let (Expr::Cast(Cast { expr, field }) | Expr::TryCast(TryCast { expr, field })) = expr else { return };
    if field.name() == WALL {
        if zone_of(expr, scope).is_some() {
            **expr = to_local_time(vec![std::mem::take(expr)]);
        }
        // A time in UTC needs no call, which would hide it from indexes. Only the name then says that it is no instant.
        if !matches!(scope.type_of(expr), DataType::Timestamp(_, Some(_))) {
            Arc::make_mut(field).set_name("");
        }
    } else if *field.data_type() == DataType::Date32 {
        keep_day(expr, scope);
    }
}

fn keep_day(written: &mut Expr, scope: &Scope) {
    if scope.type_of(written).is_string() && OWN_DAY.argument(written).is_none() {
        match text(written) {
            Some(text) => *written = lit(own_day(text)),
            None => OWN_DAY.wrap(written),
        }
    }
}

#[cfg(test)]
mod tests {
    #[tokio::test]
    async fn datafusion_takes_the_day_in_utc() {
        assert_eq!(super::super::unrepaired("SELECT CAST('2024-01-31 23:00:00-05:00' AS DATE)").await, "2024-02-01");
    }
}
