//! What is asked of the server: a query with the schema of its result.

mod describe;
mod estimate;
mod facts;
mod output;
mod plan;
mod profile;
mod shards;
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

pub(crate) use self::describe::{Description, describe};
pub(crate) use self::facts::learn_facts;
pub(crate) use self::output::Task;
pub(crate) use self::plan::SentRows;
pub(crate) use self::profile::Profile;
pub(crate) use self::sql::External;
pub(crate) use self::sql::statement::Column;
pub(crate) use self::sql::{
    CallTypes, JsonPath, OrLocal, Reason, Relation, Rendered, ServerFunction, ServerLambda, WITH_LAMBDA,
    depends_on_neighbours,
};
pub(crate) use self::stand_ins::StandIns;

use self::facts::Listing;
use self::sql::statement::{BaseTable, Select};
use crate::types::Type;
use crate::{StringLayout, TableName};

/// A `SELECT` on one server. A table is the simplest one, and a scan narrows it.
#[derive(Clone, Debug)]
pub(crate) struct RemoteQuery {
    profile: Profile,
    select: Select,
    schema: SchemaRef,
    /// How each column's strings are read, if these are a table's own columns and so arrive just as `schema` has them.
    layouts: Option<Vec<StringLayout>>,
    /// For the result of a plan.
    guessed_rows: Option<u64>,
    /// For a table, what the server said when it was opened.
    listing: Option<Arc<Listing>>,
    stand_ins: StandIns,
}

impl RemoteQuery {
    fn new(profile: Profile, relation: Relation, columns: Vec<Column>, is_final: bool) -> Self {
        let schema = Arc::new(Schema::new(columns.iter().map(|column| column.field.clone()).collect::<Vec<_>>()));
        let layouts = Some(columns.iter().map(|column| column.strings).collect());
        let select = Select::of_table(BaseTable::new(relation, columns, is_final, profile.fault_conditions()));
        Self { profile, select, schema, layouts, guessed_rows: None, listing: None, stand_ins: StandIns::default() }
    }

    pub(crate) fn of_table(profile: Profile, relation: Relation, description: Description, is_final: bool) -> Self {
        let Description { columns, listing, shards } = description;
        Self { listing, ..Self::new(profile.over(shards), relation, columns, is_final) }
    }

    /// For a query that is a whole table.
    pub(crate) fn with_final(&self) -> Option<Self> {
        Some(Self { select: Select::of_table(self.table()?.1.with_final()), ..self.clone() })
    }

    /// What it reads, and whether with `FINAL`, if it has no subquery in that place.
    pub(crate) fn relation(&self) -> Option<(&Relation, bool)> {
        self.select.base().map(|base| (&base.relation, base.is_final))
    }

    pub(crate) fn profile(&self) -> &Profile {
        &self.profile
    }

    pub(crate) fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    /// The ClickHouse type of a column, if this gives a table's own columns.
    pub(crate) fn stored_type(&self, column: &str) -> Option<&Type> {
        self.select.base().filter(|_| self.layouts.is_some())?.type_of(column)
    }

    /// The type of each column on the server, without Nullable and LowCardinality.
    pub(crate) fn server_types(&self) -> impl Iterator<Item = &Type> {
        self.select.types()
    }

    /// The text that is sent.
    pub(crate) fn sql(&self) -> String {
        self.select.text(self.profile.abilities().servers())
    }

    /// The same, laid out for reading.
    pub(crate) fn readable_sql(&self) -> String {
        self.select.readable(self.profile.abilities().servers())
    }

    /// Filters the result by each of `filters` that has a faithful form, and keeps the query within the server's limits.
    pub(crate) fn filter_by(&mut self, filters: &[Expr]) -> Vec<Rendered<()>> {
        let abilities = self.profile.abilities();
        match self.filtered_schema() {
            Ok(schema) => self.select.filter_by(&unnormalize_cols(filters.to_vec()), &schema, abilities),
            Err(reason) => vec![Err(reason); filters.len()],
        }
    }

    /// The same for a filter whose constants are local values, which stay out of the query's text.
    pub(crate) fn filter_by_local_keys(&mut self, filter: &Expr) -> Rendered<()> {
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
    pub(crate) fn withheld(&self) -> impl Iterator<Item = usize> {
        self.stand_ins.0.keys().copied()
    }

    /// Whether its table is known to answer by itself, and not to pass a query on to other servers.
    pub(crate) fn answers_alone(&self) -> bool {
        let facts = self.table().and_then(|(_, table)| table.facts());
        facts.is_some_and(|facts| facts.table.holds_rows())
    }

    /// Whether this filter alone could be sent.
    pub(crate) fn check_filter(&self, filter: &Expr) -> Rendered<()> {
        self.clone().filter_by(std::slice::from_ref(filter)).remove(0)
    }

    pub(crate) fn project(mut self, indices: &[usize]) -> Result<Self, ArrowError> {
        self.schema = Arc::new(self.schema.project(indices)?);
        self.layouts = self.layouts.map(|layouts| indices.iter().map(|at| layouts[*at]).collect());
        self.stand_ins = self.stand_ins.project(indices);
        self.select = self.select.pick(indices);
        Ok(self)
    }

    pub(crate) fn limit(mut self, limit: Option<usize>) -> Self {
        self.select.slice(0, limit);
        self
    }

    /// The columns of the result that its rows are sorted by.
    pub(crate) fn ordering(&self) -> Vec<(usize, SortOptions)> {
        self.select.ordering()
    }

    /// The table that it reads, if it has no subquery in that place.
    fn table(&self) -> Option<(&TableName, &Arc<BaseTable>)> {
        let base = self.select.base()?;
        if let Relation::Table(name) = &base.relation { Some((name, base)) } else { None }
    }
}
