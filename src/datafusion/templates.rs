//! Building syntax trees. The larger ones come from SQL text, since the parser's nodes have too many fields to spell out.

use datafusion::sql::sqlparser::ast::{
    BinaryOperator, Expr, Function, FunctionArg, FunctionArgumentList, FunctionArguments, Ident, Query, SetExpr,
    TableFactor, Value,
};
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::parser::Parser;

pub(super) fn parser(template: &str) -> Option<Parser<'static>> {
    Parser::new(&GenericDialect).try_with_sql(template).ok()
}

/// Parses a `SELECT` from one subquery, and has `fill` replace that subquery.
pub(super) fn around_subquery(template: &str, fill: impl FnOnce(&mut Query)) -> Option<Box<Query>> {
    let mut query = parser(template)?.parse_query().ok()?;
    let SetExpr::Select(select) = query.body.as_mut() else { return None };
    let TableFactor::Derived { subquery, .. } = &mut select.from.first_mut()?.relation else { return None };
    fill(subquery);
    Some(query)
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

/// `(first) AND (second)`
pub(super) fn and(first: Expr, second: Option<Expr>) -> Expr {
    let nested = |term| Box::new(Expr::Nested(Box::new(term)));
    match second {
        Some(second) => Expr::BinaryOp { left: nested(first), op: BinaryOperator::And, right: nested(second) },
        None => first,
    }
}

pub(super) fn take(expr: &mut Expr) -> Expr {
    std::mem::replace(expr, Expr::value(Value::Null))
}
