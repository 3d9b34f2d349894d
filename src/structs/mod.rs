//! Rows as structs, by way of `serde_arrow`.
//!
//! Its own conversions cut decimals and times short, and pass over fields that they do not know. So it only ever moves
//! a value between Rust and the Arrow type that is its own, and all that is written as text goes through our printers
//! and parsers.

mod exact;

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, RecordBatch, make_array};
use arrow::datatypes::{DataType, Field, FieldRef};
use futures::{Stream, StreamExt, TryStreamExt, stream};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_arrow::schema::{SchemaLike, TracingOptions};

use self::exact::Exact;
use crate::convert::declared_type;
use crate::convert::print::{Style, text_array};
use crate::error::error;
use crate::types::Type;
use crate::{Error, Insert, InsertSummary, Query, Result};

const BATCH_ROWS: usize = 1 << 16;

impl Query {
    /// Runs the query, and gives each row as a `T`. Fields match columns by name, and a tuple takes them in order.
    ///
    /// Dates, times, decimals, UUIDs, addresses and JSON come as text, which `chrono`, `uuid` and their like read. A
    /// value that its field cannot hold is an error.
    ///
    /// ```no_run
    /// # async fn example(client: arrowhouse::Client) -> arrowhouse::Result<()> {
    /// #[derive(serde::Deserialize, serde::Serialize)]
    /// struct Event {
    ///     id: uuid::Uuid,
    ///     time: chrono::DateTime<chrono::Utc>,
    ///     tags: Vec<String>,
    /// }
    ///
    /// let events: Vec<Event> = client.query("SELECT id, time, tags FROM events").collect_rows().await?;
    /// client.insert("events_copy").rows(&events).await?;
    /// # Ok(())
    /// # }
    /// ```
    pub async fn collect_rows<T: DeserializeOwned>(self) -> Result<Vec<T>> {
        self.stream_rows().await?.try_collect().await
    }

    /// Like [`collect_rows`](Self::collect_rows), holding one block at a time.
    pub async fn stream_rows<T: DeserializeOwned>(self) -> Result<impl Stream<Item = Result<T>> + Unpin + use<T>> {
        let options = self.read_options.as_ref().unwrap_or(self.client.config().read_options()).clone();
        let (batches, mut seen) = (self.read_options(options.plain_dictionaries(true)).stream().await?, 0);
        let rows = batches.map(move |batch| {
            let rows = rows_of(&batch?, seen)?;
            seen += rows.len();
            Ok::<_, Error>(stream::iter(rows).map(Ok))
        });
        Ok(rows.try_flatten())
    }
}

impl Insert {
    /// Inserts structs as one statement. Fields match columns by name, and the server fills in the others.
    ///
    /// A field that is written as text, as a date, a decimal or a UUID is, is parsed as its column's type. A value that
    /// does not fit exactly is an error.
    pub async fn rows<T: Serialize>(mut self, rows: &[T]) -> Result<InsertSummary> {
        if rows.is_empty() {
            return self.batches([]).await;
        }
        let refused = |cause| error!(Value, "the rows have no form in Arrow: {cause}");
        let options = TracingOptions::new().map_as_struct(false).allow_null_fields(true);
        let fields = Vec::<FieldRef>::from_samples(rows, options.enums_without_data_as_strings(true));
        let fields = fields.map_err(|cause| refused(cause).without_stored_rows())?;
        let (fields, mut batches) = (fields.iter().map(with_key_types).collect::<Vec<_>>(), Vec::new());
        for rows in rows.chunks(BATCH_ROWS) {
            let batch = serde_arrow::to_record_batch(&fields, &rows);
            batches.push(batch.map_err(|cause| refused(cause).without_stored_rows())?);
        }
        self.conversions.parses_text = true;
        self.batches(batches).await
    }
}

/// Maps that are all empty show no type for their keys, and Arrow needs one.
fn with_key_types(field: &FieldRef) -> FieldRef {
    let data_type = match field.data_type() {
        DataType::LargeList(item) => DataType::LargeList(with_key_types(item)),
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(with_key_types).collect()),
        DataType::Map(entries, sorted) => match entries.data_type() {
            DataType::Struct(pair) if pair[0].data_type().is_null() => {
                let pair = vec![Field::new(pair[0].name(), DataType::Utf8, false).into(), pair[1].clone()];
                DataType::Map(Field::new_struct(entries.name(), pair, false).into(), *sorted)
            }
            _ => DataType::Map(with_key_types(entries), *sorted),
        },
        _ => return field.clone(),
    };
    Arc::new(Field::clone(field).with_data_type(data_type))
}

fn rows_of<T: DeserializeOwned>(batch: &RecordBatch, first_row: usize) -> Result<Vec<T>> {
    let columns = batch.schema_ref().fields().iter().zip(batch.columns());
    let columns = columns.map(|(field, array)| readable(field, array).map_err(|error| error.in_column(field.name())));
    let (fields, arrays): (Vec<_>, Vec<_>) = columns.collect::<Result<_>>()?;
    let rows = serde_arrow::Deserializer::from_arrow(&fields, &arrays);
    let rows = rows.map_err(|cause| error!(Unsupported, "the result has no form in Rust: {cause}"))?;
    let read = |(row, at)| T::deserialize(Exact(row)).map_err(|cause| error!(Value, "row {at}: {cause}").at_row(at));
    rows.iter().zip(first_row..).map(read).collect()
}

/// The array with text in the place of every value that is no plain number, string or bytes.
fn readable(field: &Field, array: &ArrayRef) -> Result<(FieldRef, ArrayRef)> {
    let is_packed =
        |ty: Type| matches!(ty.base(), Type::Uuid | Type::Ipv4 | Type::Ipv6 | Type::Int { bytes: 16.., .. });
    let array = match array.data_type() {
        DataType::List(item) => with_children(array, [item], |mut own| DataType::List(own.remove(0)))?,
        DataType::FixedSizeList(item, len) => {
            with_children(array, [item], |mut own| DataType::FixedSizeList(own.remove(0), *len))?
        }
        DataType::Map(entries, sorted) => {
            with_children(array, [entries], |mut own| DataType::Map(own.remove(0), *sorted))?
        }
        DataType::Struct(fields) => with_children(array, fields, |own| DataType::Struct(own.into()))?,
        other
            if other.is_temporal()
                || matches!(other, DataType::Decimal256(..) | DataType::Union(..))
                || declared_type(field).is_some_and(is_packed) =>
        {
            text_array(field, array, Style::PORTABLE_CELL, true)?
        }
        _ => array.clone(),
    };
    let is_nullable = field.is_nullable() || array.null_count() > 0;
    Ok((Arc::new(Field::new(field.name(), array.data_type().clone(), is_nullable)), array))
}

fn with_children<'a>(
    array: &ArrayRef,
    fields: impl IntoIterator<Item = &'a FieldRef>,
    data_type: impl FnOnce(Vec<FieldRef>) -> DataType,
) -> Result<ArrayRef> {
    let data = array.to_data();
    let children = fields.into_iter().zip(data.child_data());
    let children = children.map(|(field, child)| readable(field, &make_array(child.clone())));
    let (fields, children): (Vec<_>, Vec<_>) = children.collect::<Result<_>>()?;
    let children = children.iter().map(|child| child.to_data()).collect();
    Ok(make_array(data.into_builder().data_type(data_type(fields)).child_data(children).build()?))
}
