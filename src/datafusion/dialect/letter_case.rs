//! SQL folds an unquoted name to lower case and ClickHouse does not, so `ID` is ambiguous beside both `ID` and `id`.

use std::collections::{BTreeSet, HashSet};
use std::fmt::Display;
use std::ops::ControlFlow;

use datafusion::catalog::CatalogProviderList;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::Transformed;
use datafusion::common::{DFSchema, DataFusionError, Result, TableReference, plan_err};
use datafusion::execution::SessionState;
use datafusion::logical_expr::planner::ContextProvider;
use datafusion::logical_expr::{Expr, LogicalPlan};
use datafusion::sql::parser::Statement;
use datafusion::sql::planner::object_name_to_table_reference;
use datafusion::sql::sqlparser::ast::{
    self, Ident, JoinConstraint, ObjectName, Query, Select, SelectItem, TableFactor, TableWithJoins, Visitor,
};
use datafusion::sql::sqlparser::tokenizer::Span;

use crate::datafusion::steps::{each_step, has_step};
use crate::datafusion::walk::{Queries, change_expressions, kind_of, normalized, visit};

fn ambiguous<T>(kind: &str, exact: impl Display, folded: impl Display) -> Result<T> {
    plan_err!("there is both a {kind} {exact} and a {kind} {folded}: write the one that is meant in double quotes")
}

/// Refuses a name that was folded, though it is also the exact name of something else.
pub(super) async fn check(state: &SessionState, statement: &Statement, plan: &LogicalPlan) -> Result<()> {
    let mut names = Names::default();
    visit(statement, &mut names)?;
    if names.columns.is_empty() && names.tables.is_empty() && names.replaced.is_empty() {
        return Ok(());
    }
    let sources = sources(plan)?;
    // The planner matches these letter for letter, and passes over one that matches nothing.
    for name in &names.replaced {
        if !has_step(plan, |step| step.schema().has_column_with_unqualified_name(name))? {
            return plan_err!("REPLACE names {name}, and no column is spelt so");
        }
    }
    if !state.config_options().sql_parser.enable_ident_normalization {
        return Ok(());
    }
    for (table, exact) in &names.columns {
        let folded = exact.to_ascii_lowercase();
        let is_meant = |source: &&NamedRelation| table.as_ref().is_none_or(|table| *table == source.name);
        let has_both = |source: &NamedRelation| source.columns.contains(exact) && source.columns.contains(&folded);
        let is_stored = |name| sources.iter().any(|source| source.is_table && source.columns.contains(name));
        if sources.iter().filter(is_meant).any(has_both) || (table.is_none() && is_stored(exact) && is_stored(&folded))
        {
            return ambiguous("column", exact, folded);
        }
    }
    for name in &names.tables {
        let Some((exact, folded)) = readings(name) else { continue };
        if names.queries.contains(&folded.to_string()) {
            continue;
        }
        if exists(state, &exact).await && exists(state, &folded).await {
            return ambiguous("table", exact, folded);
        }
    }
    Ok(())
}

async fn exists(state: &SessionState, name: &TableReference) -> bool {
    match state.schema_for_ref(name.clone()) {
        Ok(schema) => matches!(schema.table(name.table()).await, Ok(Some(_))),
        Err(_) => false,
    }
}

/// The same for a table, by what its schema has listed, for planners that cannot wait for a server.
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

/// A table, or anything with an alias.
struct NamedRelation {
    name: String,
    columns: HashSet<String>,
    is_table: bool,
}

fn sources(plan: &LogicalPlan) -> Result<Vec<NamedRelation>> {
    let mut sources = Vec::new();
    each_step(plan, |step| {
        let (name, schema, is_table) = match step {
            LogicalPlan::TableScan(scan) => (scan.table_name.table(), scan.source.schema(), true),
            LogicalPlan::Dml(write) => (write.table_name.table(), write.target.schema(), false),
            LogicalPlan::SubqueryAlias(alias) => (alias.alias.table(), alias.schema.inner().clone(), false),
            // A subquery without an alias.
            LogicalPlan::Projection(outer) if matches!(*outer.input, LogicalPlan::Projection(_)) => {
                ("", outer.input.schema().inner().clone(), false)
            }
            _ => return Ok(()),
        };
        let columns = schema.fields().iter().map(|field| field.name().clone()).collect();
        sources.push(NamedRelation { name: name.to_owned(), columns, is_table });
        Ok(())
    })?;
    Ok(sources)
}

/// The names in a statement that folding changes.
#[derive(Default)]
struct Names {
    /// Each with the folded name before it.
    columns: BTreeSet<(Option<String>, String)>,
    tables: BTreeSet<ObjectName>,
    /// The folded names of `WITH` queries.
    queries: HashSet<String>,
    /// The columns of `* REPLACE`.
    replaced: BTreeSet<String>,
}

impl Names {
    fn add_path<'a>(&mut self, path: impl IntoIterator<Item = &'a Ident>) {
        let mut before = None;
        for name in path {
            let folded = normalized(name);
            if folded != name.value {
                self.columns.insert((before, name.value.clone()));
            }
            before = Some(folded);
        }
    }

    fn add_columns(&mut self, names: &[ObjectName]) {
        names.iter().for_each(|name| self.add_path(name.0.iter().filter_map(|part| part.as_ident())));
    }

    fn add_join_keys(&mut self, table: &TableWithJoins) {
        for (_, constraint) in table.joins.iter().filter_map(kind_of) {
            if let JoinConstraint::Using(keys) = constraint {
                self.add_columns(keys);
            }
        }
    }
}

impl Visitor for Names {
    type Break = DataFusionError;

    fn pre_visit_statement(&mut self, statement: &ast::Statement) -> ControlFlow<Self::Break> {
        if let ast::Statement::Insert(insert) = statement {
            self.add_columns(&insert.columns);
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_query(&mut self, query: &Query) -> ControlFlow<Self::Break> {
        let named = query.with.iter().flat_map(|with| &with.cte_tables);
        self.queries.extend(named.map(|named| normalized(&named.alias.name)));
        ControlFlow::Continue(())
    }

    fn pre_visit_select(&mut self, select: &Select) -> ControlFlow<Self::Break> {
        select.from.iter().for_each(|table| self.add_join_keys(table));
        for item in &select.projection {
            if let SelectItem::Wildcard(options) | SelectItem::QualifiedWildcard(_, options) = item {
                let replaced = options.opt_replace.iter().flat_map(|replace| &replace.items);
                self.replaced.extend(replaced.map(|item| item.column_name.value.clone()));
            }
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_table_factor(&mut self, table: &TableFactor) -> ControlFlow<Self::Break> {
        if let TableFactor::NestedJoin { table_with_joins, .. } = table {
            self.add_join_keys(table_with_joins);
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_relation(&mut self, name: &ObjectName) -> ControlFlow<Self::Break> {
        self.tables.extend(readings(name).map(|_| name.clone()));
        ControlFlow::Continue(())
    }

    fn pre_visit_expr(&mut self, expr: &ast::Expr) -> ControlFlow<Self::Break> {
        match expr {
            ast::Expr::Identifier(name) => self.add_path([name]),
            ast::Expr::CompoundIdentifier(path) => self.add_path(path),
            _ => {}
        }
        ControlFlow::Continue(())
    }
}

/// Gives every column a span of no width, which [`check_unchecked`] passes.
pub(super) fn marked_as_checked(statement: &Statement) -> Statement {
    let mut marked = statement.clone();
    change_expressions(&mut Queries(&mut marked), |expr| {
        let path = match expr {
            ast::Expr::Identifier(name) => std::slice::from_mut(name),
            ast::Expr::CompoundIdentifier(path) => path,
            _ => &mut [],
        };
        if let Some(start) = path.first().map(|name| name.span.start) {
            path.iter_mut().for_each(|name| name.span = Span::new(start, start));
        }
    });
    marked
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
