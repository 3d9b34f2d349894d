//! What is asked of the server: a query with the schema of its result.

mod describe;
mod estimate;
mod listing;
mod output;
mod plan;
mod profile;
mod split;
mod sql;

use std::sync::Arc;

use arrow::compute::SortOptions;
use arrow::datatypes::{Schema, SchemaRef};
use arrow::error::ArrowError;
use datafusion::common::DFSchema;
use datafusion::logical_expr::Expr;
use datafusion::logical_expr::expr_rewriter::unnormalize_cols;

pub(super) use describe::describe;
pub(super) use estimate::learn_facts;
pub(super) use listing::{Listing, Tables, is_unknown_table, is_view};
pub(super) use output::Task;
pub(super) use plan::SentRows;
pub(super) use profile::Profile;
pub(super) use sql::External;
pub(super) use sql::statement::Column;
pub(super) use sql::{JsonPath, OrLocal, Oracle, Reason, Relation, Rendered, ServerFunction, depends_on_neighbours};

use crate::{StringLayout, TableName};
use sql::statement::{BaseTable, Select};

/// A `SELECT` on one server. A table is the simplest one, and a scan narrows it.
#[derive(Clone, Debug)]
pub(super) struct RemoteQuery {
    profile: Profile,
    select: Select,
    schema: SchemaRef,
    /// How each column's strings are read, if these are a table's own columns and so arrive just as `schema` has them.
    layouts: Option<Vec<StringLayout>>,
    /// For the result of a plan.
    guessed_rows: Option<u64>,
}

impl RemoteQuery {
    pub(super) fn new(profile: Profile, relation: Relation, columns: Vec<Column>, is_final: bool) -> Self {
        let schema = Arc::new(Schema::new(columns.iter().map(|column| column.field.clone()).collect::<Vec<_>>()));
        let layouts = Some(columns.iter().map(|column| column.strings).collect());
        let select = Select::of_table(BaseTable::new(relation, columns, is_final));
        Self { profile, select, schema, layouts, guessed_rows: None }
    }

    /// For a query that is a whole table.
    pub(super) fn with_final(&self) -> Option<Self> {
        Some(Self { select: Select::of_table(self.table()?.1.with_final()), ..self.clone() })
    }

    pub(super) fn profile(&self) -> &Profile {
        &self.profile
    }

    pub(super) fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    /// The text that is sent.
    pub(super) fn sql(&self) -> String {
        self.select.text(self.profile.abilities().release)
    }

    /// The same, laid out for reading.
    pub(super) fn readable_sql(&self) -> String {
        self.select.readable(self.profile.abilities().release)
    }

    /// Filters the result by each of `filters` that has a faithful form, and keeps the query within the server's limits.
    pub(super) fn filter_by(&mut self, filters: &[Expr]) -> Vec<Rendered<()>> {
        let abilities = self.profile.abilities();
        match DFSchema::try_from(self.schema()).ok().or_types() {
            Ok(schema) => self.select.filter_by(&unnormalize_cols(filters.to_vec()), &schema.into(), abilities),
            Err(reason) => vec![Err(reason); filters.len()],
        }
    }

    /// Whether this filter alone could be sent.
    pub(super) fn check_filter(&self, filter: &Expr) -> Rendered<()> {
        self.clone().filter_by(std::slice::from_ref(filter)).remove(0)
    }

    pub(super) fn project(mut self, indices: &[usize]) -> Result<Self, ArrowError> {
        self.schema = Arc::new(self.schema.project(indices)?);
        self.layouts = self.layouts.map(|layouts| indices.iter().map(|at| layouts[*at]).collect());
        self.select = self.select.pick(indices);
        Ok(self)
    }

    pub(super) fn limit(mut self, limit: Option<usize>) -> Self {
        self.select.slice(0, limit);
        self
    }

    /// The columns of the result that its rows are sorted by.
    pub(super) fn ordering(&self) -> Vec<(usize, SortOptions)> {
        self.select.ordering()
    }

    /// The table that it reads, if it has no subquery in that place.
    fn table(&self) -> Option<(&TableName, &Arc<BaseTable>)> {
        let base = self.select.base()?;
        if let Relation::Table(name) = &base.relation { Some((name, base)) } else { None }
    }
}
