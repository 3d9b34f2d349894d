//! What is asked of the server: a query with the schema of its result.

mod describe;
mod estimate;
mod facts;
mod listing;
mod output;
mod plan;
mod profile;
mod split;
mod sql;
mod stand_ins;

use std::sync::Arc;

use arrow::compute::SortOptions;
use arrow::datatypes::{FieldRef, Schema, SchemaRef};
use arrow::error::ArrowError;
use datafusion::common::{DFSchema, DFSchemaRef};
use datafusion::logical_expr::Expr;
use datafusion::logical_expr::expr_rewriter::unnormalize_cols;

pub(super) use describe::describe;
pub(super) use facts::learn_facts;
pub(super) use listing::{Listing, Tables, is_unknown_table, is_view};
pub(super) use output::Task;
pub(super) use plan::SentRows;
pub(super) use profile::Profile;
pub(super) use sql::External;
pub(super) use sql::statement::Column;
pub(super) use sql::{JsonPath, OrLocal, Oracle, Reason, Relation, Rendered, ServerFunction, depends_on_neighbours};
pub(super) use stand_ins::StandIns;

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
    stand_ins: StandIns,
}

impl RemoteQuery {
    pub(super) fn new(profile: Profile, relation: Relation, columns: Vec<Column>, is_final: bool) -> Self {
        let schema = Arc::new(Schema::new(columns.iter().map(|column| column.field.clone()).collect::<Vec<_>>()));
        let layouts = Some(columns.iter().map(|column| column.strings).collect());
        let select = Select::of_table(BaseTable::new(relation, columns, is_final, profile.circumstances()));
        Self { profile, select, schema, layouts, guessed_rows: None, stand_ins: StandIns::default() }
    }

    /// For a query that is a whole table.
    pub(super) fn with_final(&self) -> Option<Self> {
        Some(Self { select: Select::of_table(self.table()?.1.with_final()), ..self.clone() })
    }

    pub(super) async fn is_view(&self) -> crate::Result<bool> {
        match self.table() {
            Some((name, _)) => is_view(&self.profile, name).await,
            None => Ok(false),
        }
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
        match self.filtered_schema() {
            Ok(schema) => self.select.filter_by(&unnormalize_cols(filters.to_vec()), &schema, abilities),
            Err(reason) => vec![Err(reason); filters.len()],
        }
    }

    /// The same for a filter whose constants are local values, which stay out of the query's text.
    pub(super) fn filter_by_local_keys(&mut self, filter: &Expr) -> Rendered<()> {
        self.select.filter_by_local_keys(filter, &self.filtered_schema()?, self.profile.abilities())
    }

    /// The columns as filters name them. A stand-in has a name that no filter has, since the server lacks its values.
    fn filtered_schema(&self) -> Rendered<DFSchemaRef> {
        let field = |(at, field): (usize, &FieldRef)| match self.stand_ins.0.contains_key(&at) {
            true => Arc::new(field.as_ref().clone().with_name(format!("__arrowhouse_stand_in_{at}"))),
            false => field.clone(),
        };
        let fields: Vec<_> = self.schema.fields().iter().enumerate().map(field).collect();
        DFSchema::try_from(Schema::new(fields)).ok().map(Arc::new).or_types()
    }

    /// The positions of the columns that the server gives as numbers.
    pub(super) fn withheld(&self) -> impl Iterator<Item = usize> {
        self.stand_ins.0.keys().copied()
    }

    /// Whether its table is known to answer by itself, and not to pass a query on to other servers.
    pub(super) fn answers_alone(&self) -> bool {
        let facts = self.table().and_then(|(_, table)| table.facts());
        facts.is_some_and(|facts| facts.is_merge_tree() || facts.engine == "Memory" || facts.engine.ends_with("Log"))
    }

    /// Whether this filter alone could be sent.
    pub(super) fn check_filter(&self, filter: &Expr) -> Rendered<()> {
        self.clone().filter_by(std::slice::from_ref(filter)).remove(0)
    }

    pub(super) fn project(mut self, indices: &[usize]) -> Result<Self, ArrowError> {
        self.schema = Arc::new(self.schema.project(indices)?);
        self.layouts = self.layouts.map(|layouts| indices.iter().map(|at| layouts[*at]).collect());
        self.stand_ins = self.stand_ins.project(indices);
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
