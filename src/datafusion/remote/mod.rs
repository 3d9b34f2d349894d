//! What is asked of the server: a query with the schema of its result.

mod describe;
mod profile;
mod sql;

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::datatypes::{Schema, SchemaRef};
use arrow::error::ArrowError;
use datafusion::logical_expr::Expr;
use futures::{Stream, StreamExt};

pub(super) use describe::{Column, database_and_tables, describe, is_unknown_table};
pub(super) use sql::{Relation, depends_on_neighbours};

use crate::error::bail;
use crate::{Client, Error, Result};
use sql::{Scope, Select};

/// A `SELECT` on one server. A table is the simplest one, and a scan narrows it.
#[derive(Clone, Debug)]
pub(super) struct RemoteQuery {
    client: Client,
    scope: Arc<Scope>,
    select: Select,
    /// For each column of the result, its position in `scope`.
    output: Vec<usize>,
    /// The positions of the columns whose types the filters rely on.
    filtered: BTreeSet<usize>,
    schema: SchemaRef,
}

impl RemoteQuery {
    pub(super) fn new(client: &Client, relation: Relation, columns: Vec<Column>) -> Self {
        let schema = Arc::new(Schema::new(columns.iter().map(|column| column.field.clone()).collect::<Vec<_>>()));
        let output = (0..columns.len()).collect();
        let scope = Scope::new(columns);
        let select = Select::new(&relation, &scope);
        Self { client: client.clone(), scope: Arc::new(scope), select, output, filtered: BTreeSet::new(), schema }
    }

    pub(super) fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    /// Adds `filter` if it has a faithful form and the query stays within the server's limits.
    pub(super) fn try_filter(&mut self, filter: &Expr) -> bool {
        let Some(condition) = self.scope.condition(filter) else { return false };
        let mut narrowed = self.clone();
        narrowed.select.filters.push(condition);
        narrowed.filtered.extend(filter.column_refs().iter().filter_map(|column| self.scope.position(&column.name)));
        let fits = profile::size_limit(&self.client).admits(&narrowed.sql());
        if fits {
            *self = narrowed;
        }
        fits
    }

    pub(super) fn project(mut self, indices: &[usize]) -> Result<Self, ArrowError> {
        self.schema = Arc::new(self.schema.project(indices)?);
        self.output = indices.iter().map(|index| self.output[*index]).collect();
        Ok(self)
    }

    pub(super) fn limit(mut self, limit: Option<usize>) -> Self {
        self.select.limit = limit;
        self
    }

    /// The text that is sent.
    pub(super) fn sql(&self) -> String {
        let mut select = self.select.clone();
        select.items = self.output.iter().enumerate().map(|(at, column)| self.scope.item(*column, at)).collect();
        select.filters.extend(self.scope.type_guard(&self.filtered));
        select.to_string()
    }

    pub(super) async fn run(self) -> Result<impl Stream<Item = Result<RecordBatch>> + Send + 'static> {
        let mut options = self.client.config().read_options().clone().for_sql();
        for (at, column) in self.output.iter().enumerate() {
            options = options.column_strings(self.scope.output_name(at), self.scope.column(*column).strings);
        }
        let query = profile::plain_query(&self.client, self.sql())?.read_options(options);
        let batches = query.stream().await.map_err(|error| self.unalias(error))?;
        self.check_unchanged(&batches.schema())?;
        Ok(batches.map(move |batch| under_schema(&batch.map_err(|error| self.unalias(error))?, &self.schema)))
    }

    fn unalias(&self, error: Error) -> Error {
        let fields = self.schema.fields().iter().enumerate();
        error.unalias(fields.map(|(at, field)| (self.scope.output_name(at), field.name().as_str())))
    }

    fn check_unchanged(&self, received: &Schema) -> Result<()> {
        for (planned, received) in self.schema.fields().iter().zip(received.fields()) {
            if planned.data_type() != received.data_type() || (received.is_nullable() && !planned.is_nullable()) {
                bail!(Value, "column `{}` changed its type after the table was opened; open it again", planned.name());
            }
        }
        Ok(())
    }
}

/// Gives the columns their names back, and drops the one that stands in for an empty projection.
fn under_schema(batch: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch> {
    let columns = batch.columns().iter().take(schema.fields().len()).cloned().collect();
    let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    Ok(RecordBatch::try_new_with_options(schema.clone(), columns, &options)?)
}
