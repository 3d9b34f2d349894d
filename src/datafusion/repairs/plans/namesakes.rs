//! DataFusion compares scans by their names and not by their tables. So it runs only one of two subqueries that differ
//! in no more than the frame, the file or the series that they read. Here each table gets a name of its own.

use std::collections::HashSet;
use std::sync::Arc;

use datafusion::catalog::{TableFunctionArgs, TableFunctionImpl, TableProvider};
use datafusion::common::tree_node::Transformed;
use datafusion::common::{DFSchema, Result, TableReference};
use datafusion::config::ConfigOptions;
use datafusion::datasource::{ViewTable, provider_as_source, source_as_provider};
use datafusion::logical_expr::expr_rewriter::unnormalize_cols;
use datafusion::logical_expr::{LogicalPlan, LogicalPlanBuilder, SubqueryAlias, TableScan, TableSource};

use crate::datafusion::hooks::{Hooks, hook};
use crate::datafusion::steps::each_step;

pub(super) fn install(hooks: &mut Hooks) {
    for name in ["generate_series", "range"] {
        if let Some(function) = hooks.state.table_functions().get(name) {
            let series = NamedSeries { name, inner: function.function().clone() };
            hooks.state.register_udtf(name, Arc::new(series));
        }
    }
    hooks.analyzer.rules.insert(0, hook("own_names_for_tables", give_own_names));
}

fn give_own_names(plan: LogicalPlan, _: &ConfigOptions) -> Result<LogicalPlan> {
    let mut names = Names::default();
    each_step(&plan, |step| {
        match step {
            // A target is found among the scans by its name, so it comes first and keeps that.
            LogicalPlan::Dml(statement) => names.add(&statement.table_name, &statement.target),
            LogicalPlan::TableScan(scan) => names.add(&scan.table_name, &scan.source),
            _ => {}
        }
        Ok(())
    })?;
    if names.tables.len() == names.taken.len() {
        return Ok(plan);
    }
    let renamed = plan.transform_up_with_subqueries(|step| match step {
        LogicalPlan::TableScan(scan) => match names.other_name(&scan) {
            Some(name) => under_alias(scan, name).map(Transformed::yes),
            None => Ok(Transformed::no(LogicalPlan::TableScan(scan))),
        },
        other => Ok(Transformed::no(other)),
    })?;
    Ok(renamed.data)
}

#[derive(Default)]
struct Names {
    /// Each table once for each of its names.
    tables: Vec<(TableReference, *const ())>,
    taken: HashSet<TableReference>,
}

impl Names {
    fn add(&mut self, name: &TableReference, source: &Arc<dyn TableSource>) {
        let table = (name.clone(), identity(source));
        if !self.tables.contains(&table) {
            self.tables.push(table);
        }
        self.taken.insert(name.clone());
    }

    /// `None` for the first table of its name.
    fn other_name(&self, scan: &TableScan) -> Option<TableReference> {
        let mut namesakes = self.tables.iter().filter(|(name, _)| *name == scan.table_name);
        let earlier = namesakes.position(|(_, table)| *table == identity(&scan.source))?.checked_sub(1)?;
        let numbered = (2_usize..).map(|number| TableReference::bare(format!("{} #{number}", scan.table_name)));
        numbered.filter(|name| !self.taken.contains(name)).nth(earlier)
    }
}

fn identity(source: &Arc<dyn TableSource>) -> *const () {
    source_as_provider(source).map_or(Arc::as_ptr(source).cast(), |table| Arc::as_ptr(&table).cast())
}

/// The scan under `name`, with its columns under their former names.
fn under_alias(scan: TableScan, name: TableReference) -> Result<LogicalPlan> {
    let alias = scan.table_name.clone();
    let projected_schema = Arc::new(DFSchema::clone(&scan.projected_schema).replace_qualifier(name.clone()));
    let filters = unnormalize_cols(scan.filters.clone());
    let scan = LogicalPlan::TableScan(TableScan { table_name: name, projected_schema, filters, ..scan });
    SubqueryAlias::try_new(Arc::new(scan), alias).map(LogicalPlan::SubqueryAlias)
}

/// The SQL planner merges equal aggregates before any rule runs, so a series has its arguments in its name at once.
#[derive(Debug)]
struct NamedSeries {
    name: &'static str,
    inner: Arc<dyn TableFunctionImpl>,
}

impl TableFunctionImpl for NamedSeries {
    fn call_with_args(&self, args: TableFunctionArgs) -> Result<Arc<dyn TableProvider>> {
        let arguments: Vec<_> = args.exprs().iter().map(ToString::to_string).collect();
        let name = TableReference::bare(format!("{}({})", self.name, arguments.join(", ")));
        let series = provider_as_source(self.inner.call_with_args(args)?);
        Ok(Arc::new(ViewTable::new(LogicalPlanBuilder::scan(name, series, None)?.build()?, None)))
    }
}

#[cfg(test)]
mod tests {
    #[tokio::test]
    async fn datafusion_takes_one_series_for_another() {
        let sql = "SELECT (SELECT max(value) FROM range(3)) AS few, (SELECT max(value) FROM range(9)) AS many";
        super::super::plain::assert_wrong(sql, "2,8").await;
    }
}
