//! DataFusion gives a parameter the type of the value beside it, and so refuses `time + $span` as a sum of two times.
//! Here a parameter that is a length of time says so.

use std::collections::HashMap;

use arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast::{BinaryOperator, Expr, Value};

use crate::datafusion::templates::call_named;
use crate::datafusion::walk::{Queries, change_expressions, placeholder};

pub(crate) fn type_spans(statement: &mut Statement, parameters: &HashMap<String, ScalarValue>) {
    let span_type = |operand: &Expr| {
        Some(parameters.get(placeholder(operand)?.get(1..)?)?.data_type())
            .filter(|own| matches!(own, DataType::Duration(_)))
    };
    change_expressions(&mut Queries(statement), |expr| {
        if let Expr::BinaryOp { left, op: BinaryOperator::Plus | BinaryOperator::Minus, right } = expr {
            for operand in [left, right] {
                if let Some(own) = span_type(operand) {
                    let type_name = Expr::value(Value::SingleQuotedString(own.to_string()));
                    **operand = call_named("arrow_cast", vec![(**operand).clone(), type_name]);
                }
            }
        }
    });
}

#[cfg(test)]
mod tests {
    #[tokio::test]
    async fn datafusion_adds_two_times() {
        assert!(super::super::unrepaired("SELECT now() + $span").await.contains("Invalid timestamp arithmetic"));
    }
}
