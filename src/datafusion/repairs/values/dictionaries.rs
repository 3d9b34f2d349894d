//! DataFusion fails on some dictionaries, which LowCardinality columns are: in arithmetic and functions of times, in
//! `abs`, `&`, `approx_distinct` and `string_agg`, and in `LIKE` with a pattern of another layout.

use arrow::datatypes::DataType;
use datafusion::logical_expr::{Expr, ExprSchemable};

use super::scope::{Operand, Scope, cast_in_place};

pub(super) fn in_arithmetic(operands: &mut [Operand; 2]) {
    for operand in operands.iter_mut().filter(|operand| operand.data_type.is_temporal()) {
        unpack(operand.expr, operand.scope, &operand.data_type);
    }
}

pub(super) fn in_bits(operands: [&mut Expr; 2], scope: &Scope) {
    for operand in operands {
        unpack(operand, scope, &scope.type_of(operand));
    }
}

pub(super) fn repair(expr: &mut Expr, scope: &Scope) {
    match expr {
        Expr::ScalarFunction(call) if call.name() == "abs" => {
            call.args.iter_mut().for_each(|number| unpack(number, scope, &scope.type_of(number)));
        }
        Expr::ScalarFunction(call) => {
            for argument in &mut call.args {
                if let time @ (DataType::Timestamp(..) | DataType::Date32) = scope.type_of(argument) {
                    unpack(argument, scope, &time);
                }
            }
        }
        Expr::AggregateFunction(call) if matches!(call.func.name(), "approx_distinct" | "string_agg") => {
            let keys = call.params.order_by.iter_mut().map(|key| &mut key.expr);
            call.params.args.iter_mut().chain(keys).for_each(|value| unpack(value, scope, &scope.type_of(value)));
        }
        Expr::Like(like) => {
            let layout = scope.type_of(&like.pattern);
            // Beside a column of patterns, a dictionary of NULLs alone panics.
            if layout.is_string() && (layout != DataType::Utf8 || like.pattern.any_column_refs()) {
                unpack(&mut like.expr, scope, &layout);
                unpack(&mut like.pattern, scope, &layout);
            }
        }
        _ => {}
    }
}

fn unpack(expr: &mut Expr, scope: &Scope, to: &DataType) {
    if matches!(expr.get_type(scope.schema), Ok(DataType::Dictionary(..))) {
        cast_in_place(expr, to);
    }
}

#[cfg(test)]
mod tests {
    #[tokio::test]
    async fn datafusion_refuses_a_dictionary_of_dates() {
        let sql = "SELECT arrow_cast(DATE '2024-05-01', 'Dictionary(Int32, Date32)') + INTERVAL '1 day'";
        assert!(super::super::unrepaired(sql).await.contains("Cannot coerce"));
    }
}
