//! Running a query, and giving its batches the schema that was planned.

use std::pin::Pin;
use std::task::{Context, Poll};

use arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{DataType, FieldRef, Schema};
use futures::{Stream, StreamExt};

use super::RemoteQuery;
use crate::error::bail;
use crate::{Batches, Error, Query, Result, StringLayout, Summary};

impl RemoteQuery {
    /// The query with its settings, read options and external tables.
    pub(crate) fn request(&self) -> Result<Query> {
        let mut options = self.profile.client().config().read_options().clone().for_sql();
        for (at, field) in self.schema.fields().iter().enumerate() {
            let layout = self.layouts.as_ref().map_or_else(|| layout_of(field.data_type()), |layouts| layouts[at]);
            options = options.column_strings(self.select.output_name(at), layout);
        }
        let mut query = self.profile.query(self.sql())?.read_options(options);
        for external in self.select.externals() {
            query = query.external_table(&external.name, [external.batch.clone()]);
        }
        Ok(query)
    }

    /// Sends what [`request`](Self::request) gave.
    pub(crate) async fn run(self, request: Query) -> Result<Rows> {
        let batches = request.stream().await.map_err(|error| self.unalias(error))?;
        // A computed result needs no such check, as its SQL guards the type of each column that it reads.
        if self.layouts.is_some() {
            self.check_unchanged(&batches.schema())?;
        }
        Ok(Rows { query: self, batches })
    }

    fn unalias(&self, error: Error) -> Error {
        let fields = self.schema.fields().iter().enumerate();
        error.unalias(fields.map(|(at, field)| (self.select.output_name(at), field.name().as_str())))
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
        let columns = self.schema.fields().iter().zip(batch.columns()).map(conform).collect::<Result<_>>()?;
        let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
        Ok(RecordBatch::try_new_with_options(self.schema(), columns, &options)?)
    }
}

/// The result of a [`RemoteQuery`], under its schema.
pub(crate) struct Rows {
    query: RemoteQuery,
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
        let Self { query, batches } = self.get_mut();
        let convert = |batch: Result<RecordBatch>| query.under_schema(&batch.map_err(|error| query.unalias(error))?);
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
