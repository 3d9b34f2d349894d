//! Syntax trees from SQL text, since the parser's nodes have too many fields to spell out.

use datafusion::sql::sqlparser::ast::{Query, SetExpr, TableFactor};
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
