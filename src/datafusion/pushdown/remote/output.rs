//! Running a query, and giving its batches the schema that was planned.

use std::pin::Pin;
use std::task::{Context, Poll};

use arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{DataType, FieldRef, Schema, SchemaRef};
use futures::{Stream, StreamExt};

use super::sql::External;
use super::sql::tree::Servers;
use super::{Profile, RemoteQuery, StandIns};
use crate::error::{bail, code};
use crate::{Batches, Error, Query, ReadOptions, Result, StringLayout, Summary};

/// A query in its final form: plain data, apart from the client in its profile.
#[derive(Clone, Debug)]
pub(crate) struct Task {
    pub profile: Profile,
    pub sql: String,
    pub externals: Vec<External>,
    pub schema: SchemaRef,
    /// For each field, its name in `sql` and how its strings are read.
    pub outputs: Vec<(String, StringLayout)>,
    pub stand_ins: StandIns,
    pub read_options: ReadOptions,
    /// Whether the columns must arrive just as `schema` has them. The SQL of a computed result guards their types itself.
    pub is_verbatim: bool,
}

impl RemoteQuery {
    pub(crate) fn task(&self) -> Task {
        let output = |(at, field): (usize, &FieldRef)| {
            let layout = self.layouts.as_ref().map_or_else(|| layout_of(field.data_type()), |layouts| layouts[at]);
            (self.select.output_name(at), layout)
        };
        Task {
            profile: self.profile.clone(),
            sql: self.sql(),
            externals: self.select.externals().to_vec(),
            schema: self.schema(),
            outputs: self.schema.fields().iter().enumerate().map(output).collect(),
            stand_ins: self.stand_ins.clone(),
            read_options: self.profile.client().config().read_options().clone(),
            is_verbatim: self.layouts.is_some(),
        }
    }

    pub(crate) fn has_shards(&self) -> bool {
        self.profile.abilities().has_shards
    }

    /// The task to run in the place of one that failed so, in which the shards only filter.
    ///
    /// A server rewrites a query for its shards, and at times then fails to recognise its own expressions.
    pub(crate) fn task_after(&self, error: &Error) -> Option<Task> {
        error.code().filter(|code| code::LOST_EXPRESSION.contains(code))?;
        let sql = self.select.text(Servers { gathers: true, ..self.profile.abilities().servers() });
        Some(Task { sql, ..self.task() })
    }
}

impl Task {
    /// A statement with this task's settings and external tables.
    pub(crate) fn request(&self, sql: String) -> Query {
        let attach = |query: Query, external: &External| query.external_table(&external.name, [external.batch.clone()]);
        self.externals.iter().fold(self.profile.query(sql), attach)
    }

    pub(crate) fn query(&self) -> Query {
        let mut options = self.read_options.clone().for_sql();
        if !self.is_verbatim {
            // The server gives a union or a rounded decimal the precision of its first operand, whatever it holds.
            options = options.widen_decimals(true);
        }
        for (name, layout) in &self.outputs {
            options = options.column_strings(name, *layout);
        }
        self.request(self.sql.clone()).read_options(options)
    }

    /// Sends its [`query`](Self::query).
    pub(crate) async fn begin(&self, query: Query) -> Result<Batches> {
        query.stream().await.map_err(|error| self.unalias(error))
    }

    /// The reply to its query, or to a narrower one.
    pub(crate) fn rows(self, batches: Batches) -> Result<Rows> {
        if self.is_verbatim {
            self.check_unchanged(&batches.schema())?;
        }
        Ok(Rows { task: self, batches })
    }

    fn unalias(&self, error: Error) -> Error {
        let mut outputs = self.outputs.iter().zip(self.schema.fields());
        error
            .map_column(|column| outputs.find(|((alias, _), _)| alias == column).map(|(_, field)| field.name().clone()))
    }

    fn check_unchanged(&self, received: &Schema) -> Result<()> {
        for (planned, received) in self.schema.fields().iter().zip(received.fields()) {
            if planned.data_type() != received.data_type() || (received.is_nullable() && !planned.is_nullable()) {
                bail!(Value, "column `{}` changed its type after the table was opened; open it again", planned.name());
            }
        }
        Ok(())
    }

    /// Gives the columns their names and layouts, and drops the one that stands in for an empty projection.
    fn under_schema(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        let columns = self.stand_ins.restore(batch.columns())?;
        let columns = self.schema.fields().iter().zip(&columns).map(conform).collect::<Result<_>>()?;
        let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
        Ok(RecordBatch::try_new_with_options(self.schema.clone(), columns, &options)?)
    }
}

/// The result of a [`Task`], under its schema.
pub(crate) struct Rows {
    task: Task,
    batches: Batches,
}

impl Rows {
    pub(crate) fn summary(&self) -> &Summary {
        self.batches.summary()
    }
}

impl Stream for Rows {
    type Item = Result<RecordBatch>;

    fn poll_next(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let Self { task, batches } = self.get_mut();
        let convert = |batch: Result<RecordBatch>| task.under_schema(&batch.map_err(|error| task.unalias(error))?);
        batches.poll_next_unpin(context).map(|batch| batch.map(convert))
    }
}

/// A computed column can differ in its dictionary, string layout, zone label, precision and inner names.
fn conform((field, column): (&FieldRef, &ArrayRef)) -> Result<ArrayRef> {
    if column.data_type() == field.data_type() {
        return Ok(column.clone());
    }
    let options = CastOptions { safe: false, ..CastOptions::default() };
    cast_with_options(column, field.data_type(), &options).map_err(|error| Error::from(error).in_column(field.name()))
}

fn layout_of(data_type: &DataType) -> StringLayout {
    match data_type {
        DataType::Utf8 => StringLayout::Utf8,
        DataType::LargeUtf8 => StringLayout::Large,
        other if holds_bytes(other) => StringLayout::Binary,
        _ => StringLayout::View,
    }
}

fn holds_bytes(data_type: &DataType) -> bool {
    match data_type {
        DataType::Dictionary(_, values) => holds_bytes(values),
        DataType::List(child) | DataType::Map(child, _) => holds_bytes(child.data_type()),
        DataType::Struct(fields) => fields.iter().any(|field| holds_bytes(field.data_type())),
        other => other.is_binary(),
    }
}
