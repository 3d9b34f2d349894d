//! DataFusion's planner rounds a literal to a float before any hook sees it, so its digits are kept in the syntax tree.
//! Unary minus and `ANY` of an array are marked there too, which have no hook either.

use std::ops::ControlFlow;

use datafusion::sql::parser::{CopyToSource, Statement};
use datafusion::sql::sqlparser::ast::{
    BinaryOperator, CastKind, DataType, ExactNumberInfo, Expr, Function, FunctionArg, FunctionArgumentList,
    FunctionArguments, Ident, UnaryOperator, Value, visit_expressions_mut,
};

use super::any_of_array::QUANTIFIED;
use super::decimal_literals::{Digits, FLOAT_DIGITS, WRITTEN};
use super::narrow_integers::SIGNED;
use super::wrapper::Wrapper;

pub(super) fn mark(statement: &mut Statement) {
    visit_mut(statement, |expr| {
        mark_node(expr);
        ControlFlow::Continue(())
    });
}

/// Visits each expression of a statement, from the leaves up.
pub(super) fn visit_mut(statement: &mut Statement, visit: impl FnMut(&mut Expr) -> ControlFlow<()>) {
    let _ = match statement {
        Statement::Statement(statement) => visit_expressions_mut(statement, visit),
        Statement::CopyTo(copy) => match &mut copy.source {
            CopyToSource::Query(query) => visit_expressions_mut(query, visit),
            CopyToSource::Relation(_) => return,
        },
        Statement::Explain(explain) => return visit_mut(&mut explain.statement, visit),
        _ => return,
    };
}

fn mark_node(expr: &mut Expr) {
    match expr {
        Expr::Value(literal) => {
            if let Value::Number(text, _) = &literal.value
                && let Some(long) = long_number(text.replace('_', ""))
            {
                *expr = long;
            }
        }
        Expr::UnaryOp { op: UnaryOperator::Minus, expr: operand } if !is_signed(operand) => {
            wrap(&SIGNED, operand);
        }
        Expr::AnyOp { left, compare_op: BinaryOperator::Eq, right, .. } => match &mut **right {
            Expr::Subquery(_) => {}
            Expr::Array(array) if !array.elem.is_empty() => {
                *expr = Expr::InList { expr: left.clone(), list: std::mem::take(&mut array.elem), negated: false };
            }
            array => wrap(&QUANTIFIED, array),
        },
        _ => {}
    }
}

fn is_signed(expr: &Expr) -> bool {
    match expr {
        Expr::Function(function) => function.name.to_string() == WRITTEN.name(),
        other => matches!(other, Expr::Value(_) | Expr::Interval(_)),
    }
}

fn long_number(text: String) -> Option<Expr> {
    let digits = Digits::parse(&text)?;
    let is_integer = text.bytes().all(|byte| byte.is_ascii_digit());
    let is_long = if is_integer { text.parse::<u64>().is_err() } else { digits.significant > FLOAT_DIGITS };
    let text = is_long.then(|| Expr::value(Value::SingleQuotedString(text)))?;
    Some(match is_integer {
        true => Expr::Cast {
            kind: CastKind::Cast,
            expr: Box::new(text),
            data_type: DataType::Decimal(ExactNumberInfo::PrecisionAndScale(digits.precision().into(), 0)),
            array: false,
            format: None,
        },
        false => call(&WRITTEN, text),
    })
}

fn wrap(function: &Wrapper, expr: &mut Expr) {
    *expr = call(function, std::mem::replace(expr, Expr::value(Value::Null)));
}

fn call(function: &Wrapper, argument: Expr) -> Expr {
    call_named(function.name(), vec![argument])
}

pub(super) fn call_named(name: &str, arguments: Vec<Expr>) -> Expr {
    let args = arguments.into_iter().map(|argument| FunctionArg::Unnamed(argument.into())).collect();
    Expr::Function(Function {
        name: vec![Ident::new(name)].into(),
        uses_odbc_syntax: false,
        parameters: FunctionArguments::None,
        args: FunctionArguments::List(FunctionArgumentList { duplicate_treatment: None, args, clauses: Vec::new() }),
        filter: None,
        null_treatment: None,
        over: None,
        within_group: Vec::new(),
    })
}

#[cfg(test)]
mod tests {
    #[tokio::test]
    async fn datafusion_rounds_a_long_integer() {
        let sql = "SELECT CAST(18446744073709551617 AS DECIMAL(38, 0))";
        assert_eq!(super::super::unrepaired(sql).await, "18446744073709551616");
    }
}
