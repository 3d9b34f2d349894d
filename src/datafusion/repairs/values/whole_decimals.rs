//! DataFusion's `floor` and `ceil` keep the type of a decimal, which has no room for the ceiling of 99.5 in
//! `DECIMAL(3, 1)`. Here they get one more digit.

use arrow::datatypes::DataType::{self, Decimal128, Decimal256};
use arrow::datatypes::{DECIMAL128_MAX_PRECISION, DECIMAL256_MAX_PRECISION};
use datafusion::logical_expr::Expr;

use super::scope::{Scope, as_call_mut, cast_in_place, decimal_shape};

pub(super) fn repair(expr: &mut Expr, scope: &Scope) {
    let Some(("floor" | "ceil", [number])) = as_call_mut(expr) else { return };
    let own = scope.type_of(number);
    let has_room = matches!(number, Expr::Cast(cast) if wider(&scope.type_of(&cast.expr)).as_ref() == Some(&own));
    if let Some(wider) = wider(&own).filter(|_| !has_room) {
        cast_in_place(number, &wider);
    }
}

fn wider(data_type: &DataType) -> Option<DataType> {
    let (precision, scale) = decimal_shape(data_type).filter(|(_, scale)| *scale > 0)?;
    match data_type {
        Decimal256(..) => (precision < DECIMAL256_MAX_PRECISION).then_some(Decimal256(precision + 1, scale)),
        _ => (precision < DECIMAL128_MAX_PRECISION).then_some(Decimal128(precision + 1, scale)),
    }
}

#[cfg(test)]
mod tests {
    #[tokio::test]
    async fn datafusion_has_no_room_for_a_ceiling() {
        let sql = "SELECT ceil(CAST('99.5' AS DECIMAL(3, 1)))";
        assert!(super::super::unrepaired(sql).await.contains("overflow"));
    }
}
