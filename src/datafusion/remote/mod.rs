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
use datafusion::logical_expr::expr_rewriter::unnormalize_col;

pub(super) use describe::{Column, describe};
pub(super) use listing::{Listing, Tables, is_unknown_table, is_view};
pub(super) use output::Task;
pub(super) use profile::Profile;
#[cfg(feature = "ballista")]
pub(super) use sql::External;
pub(super) use sql::{Relation, depends_on_neighbours};

use crate::{StringLayout, TableName};
use sql::{BaseTable, Condition, Scope, Select};

/// A `SELECT` on one server. A table is the simplest one, and a scan narrows it.
#[derive(Clone, Debug)]
pub(super) struct RemoteQuery {
    profile: Profile,
    select: Select,
    schema: SchemaRef,
    /// How each column's strings are read, if these are a table's own columns and so arrive just as `schema` has them.
    layouts: Option<Vec<StringLayout>>,
}

impl RemoteQuery {
    pub(super) fn new(profile: Profile, relation: Relation, columns: Vec<Column>, is_final: bool) -> Self {
        let schema = Arc::new(Schema::new(columns.iter().map(|column| column.field.clone()).collect::<Vec<_>>()));
        let layouts = Some(columns.iter().map(|column| column.strings).collect());
        Self { profile, select: Select::of_table(BaseTable::new(relation, columns, is_final)), schema, layouts }
    }

    pub(super) fn profile(&self) -> &Profile {
        &self.profile
    }

    pub(super) fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    /// The text that is sent.
    pub(super) fn sql(&self) -> String {
        self.select.to_string()
    }

    /// Filters the result, if `filter` has a faithful form and the query stays within the server's limits.
    pub(super) fn try_filter(&mut self, filter: &Expr) -> bool {
        let filter = unnormalize_col(filter.clone());
        self.try_condition(|scope| scope.condition(&filter))
    }

    fn try_condition(&mut self, render: impl FnOnce(&Scope) -> Option<Condition>) -> bool {
        let Ok(schema) = DFSchema::try_from(self.schema()) else { return false };
        let mut select = self.select.clone().open();
        let scope = Scope::new(Arc::new(schema), select.values.clone(), self.profile.settings().release());
        let Some(condition) = render(&scope) else { return false };
        select.filters.push(condition);
        select.guard(scope.used().map(|at| self.schema.field(at).name().as_str()));
        select.attach(scope.into_externals());
        let fits = select.fits(self.profile.size_limit());
        if fits {
            self.select = select;
        }
        fits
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
        self.select.order.iter().map_while(|key| Some((self.select.position(&key.value)?, key.options))).collect()
    }

    /// The most rows that the result can have.
    pub(super) fn row_limit(&self) -> Option<usize> {
        self.select.limit.into_iter().chain(self.select.is_one_group().then_some(1)).min()
    }

    /// The table that this query filters and projects row by row, if that is all that it does.
    pub(super) fn sole_table(&self) -> Option<&TableName> {
        match &self.select.base()?.relation {
            Relation::Table(name) if self.select.is_row_by_row() => Some(name),
            _ => None,
        }
    }

    fn fits(&self) -> bool {
        self.select.fits(self.profile.size_limit())
    }

    /// Keeps the rows of the [`sole_table`](Self::sole_table) that pass a condition in ClickHouse's SQL.
    pub(super) fn restrict(mut self, condition: String) -> Self {
        self.select.filters.push(Condition::Sql(format!("({condition})")));
        self
    }
}
