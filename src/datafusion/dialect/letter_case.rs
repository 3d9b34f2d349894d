//! `SessionContext::sql` folds a name to lower case before anyone sees it, so `ID` is ambiguous beside both `ID` and `id`.

use datafusion::catalog::CatalogProviderList;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::Transformed;
use datafusion::common::{DFSchema, Result, TableReference, plan_err};
use datafusion::logical_expr::Expr;
use datafusion::logical_expr::planner::ContextProvider;
use datafusion::sql::parser::Statement;
use datafusion::sql::planner::object_name_to_table_reference;
use datafusion::sql::sqlparser::ast::{self, ObjectName};
use datafusion::sql::sqlparser::tokenizer::Span;

use super::names::ambiguous;
use crate::datafusion::walk::{Queries, change_expressions};

/// Refuses such a table, by what its schema has listed, since a planner cannot wait for a server.
pub(super) fn check_listed(
    name: &ObjectName,
    session: &dyn ContextProvider,
    catalogs: &dyn CatalogProviderList,
) -> Result<()> {
    let options = session.options();
    let Some((exact, folded)) = readings(name).filter(|_| options.sql_parser.enable_ident_normalization) else {
        return Ok(());
    };
    let whole = exact.clone().resolve(&options.catalog.default_catalog, &options.catalog.default_schema);
    let catalog = catalogs.catalog(&whole.catalog);
    let catalog = catalog.filter(|catalog| catalog.schema_names().iter().any(|name| **name == *whole.schema));
    let schema = catalog.and_then(|catalog| catalog.schema(&whole.schema));
    if schema.is_some_and(|schema| schema.table_exist(&whole.table)) && session.get_table_source(folded.clone()).is_ok()
    {
        return ambiguous("table", exact, folded);
    }
    Ok(())
}

/// The name as it is spelt and as it is folded, if they differ. A catalog is no name of the server's, and is folded.
fn readings(name: &ObjectName) -> Option<(TableReference, TableReference)> {
    let folded = object_name_to_table_reference(name.clone(), true).ok()?;
    let exact = match (object_name_to_table_reference(name.clone(), false).ok()?, folded.catalog()) {
        (TableReference::Full { schema, table, .. }, Some(catalog)) => TableReference::full(catalog, schema, table),
        (exact, _) => exact,
    };
    (exact != folded).then_some((exact, folded))
}

/// Gives every column a span of no width, which [`check_unchecked`] passes.
pub(super) fn mark_as_checked(statement: &mut Statement) {
    change_expressions(&mut Queries(statement), |expr| {
        let path = match expr {
            ast::Expr::Identifier(name) => std::slice::from_mut(name),
            ast::Expr::CompoundIdentifier(path) => path,
            _ => &mut [],
        };
        if let Some(start) = path.first().map(|name| name.span.start) {
            path.iter_mut().for_each(|name| name.span = Span::new(start, start));
        }
    });
}

/// Refuses an unquoted column whose table has another of the same letters, where DataFusion has parsed the text.
///
/// By now the name is folded, so `id` cannot be told from `ID`. The width of its span still shows any quotes.
pub(super) fn check_unchecked(expr: Expr, schema: &DFSchema, options: &ConfigOptions) -> Result<Transformed<Expr>> {
    if let Expr::Column(column) = &expr
        && let (Some(table), Some(span)) = (&column.relation, column.spans().first())
        && options.sql_parser.enable_ident_normalization
        && !column.name.bytes().any(|byte| byte.is_ascii_uppercase())
    {
        let is_twin = |name: &&String| **name != column.name && name.eq_ignore_ascii_case(&column.name);
        let own = schema.iter().filter(|(qualifier, _)| *qualifier == Some(table));
        if let Some(twin) = own.map(|(_, field)| field.name()).find(is_twin) {
            let width = span.end.column.saturating_sub(span.start.column) as usize;
            let prefixes = [String::new(), format!("{}.", table.table()), format!("{table}.")];
            if prefixes.iter().any(|prefix| prefix.chars().count() + column.name.chars().count() == width) {
                // With a table of one letter, `"id"` is as wide as `t.id`.
                let name = &column.name;
                return plan_err!(
                    "there is both a column {twin} and a column {name}: write the one that is meant in double quotes, \
                     as in {table}.\"{name}\", or run the statement with run_sql"
                );
            }
        }
    }
    Ok(Transformed::no(expr))
}
