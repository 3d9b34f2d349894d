//! Reads Parquet, one row group at a time.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, SchemaRef, TimeUnit};
use bytes::Bytes;
use futures::future::BoxFuture;
use futures::{FutureExt, StreamExt, TryFutureExt, TryStreamExt, stream};
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use parquet::arrow::async_reader::AsyncFileReader;
use parquet::arrow::{ARROW_SCHEMA_META_KEY, ParquetRecordBatchStreamBuilder, ProjectionMask};
use parquet::errors::{ParquetError, Result as ParquetResult};
use parquet::file::metadata::ParquetMetaData;

use super::batch_size::{batch_rows, repeats_values};
use super::footer::{self, failed};
use super::marks::{intervals_as_bytes, intervals_with_months, strings_as_bytes, unmarked_footer, with_variants};
use super::{shares, times};
use crate::convert::{reshape, size};
use crate::store::read::{Object, Reader, damaged};
use crate::{Limits, Result};

/// What changes the types of a file's columns.
#[derive(Clone, Copy)]
pub(crate) struct Choices<'a> {
    /// Whether the strings of ClickHouse's own files are binary.
    pub any_bytes: bool,
    /// The paths of the INT96 columns that are not in nanoseconds.
    pub in_microseconds: &'a BTreeSet<String>,
}

pub(crate) fn schema(footer: &Arc<ParquetMetaData>, choices: Choices<'_>) -> Result<SchemaRef> {
    schemas(footer, choices).map(|(_, schema)| schema)
}

pub(crate) async fn open(
    object: &Object,
    found: &Arc<ParquetMetaData>,
    choices: Choices<'_>,
    wanted: impl Fn(&str) -> bool,
    limits: Limits,
) -> Result<Reader> {
    let (read, schema) = schemas(found, choices)?;
    let footer = unmarked_footer(&read, found).map_err(failed)?;
    let read = reshape::leaves(&read, |leaf, field| match field.data_type() {
        DataType::Utf8 | DataType::LargeUtf8 if repeats_values(found, leaf) => field.with_data_type(DataType::Utf8View),
        DataType::Binary | DataType::LargeBinary if repeats_values(found, leaf) => {
            field.with_data_type(DataType::BinaryView)
        }
        _ => field,
    });
    let metadata =
        ArrowReaderMetadata::try_new(footer, ArrowReaderOptions::new().with_schema(read.clone())).map_err(failed)?;
    let (batch_rows, promised) = (batch_rows(object, found, &limits).await?, found.file_metadata().num_rows());
    let columns: Vec<_> = (0..schema.fields().len()).filter(|at| wanted(schema.field(*at).name())).collect();
    let (read, schema) = (read.project(&columns)?, Arc::new(schema.project(&columns)?));
    let batches = shares::read(found, &columns, Arc::new(read.clone()), |share| {
        let builder = ParquetRecordBatchStreamBuilder::new_with_metadata(object.clone(), metadata.clone());
        let mask = ProjectionMask::roots(builder.parquet_schema(), share.iter().copied());
        builder.with_projection(mask).with_batch_size(batch_rows).build().map_err(failed)
    })?;
    // A damaged page can end its column early without an error.
    let counted = stream::try_unfold((batches, 0), move |(mut batches, rows)| async move {
        match batches.try_next().await? {
            Some(batch) => {
                let rows = rows + batch.num_rows() as i64;
                Ok(Some((batch, (batches, rows))))
            }
            None if rows == promised => Ok(None),
            None => Err(damaged(format_args!("it has {rows} of its {promised} rows"))),
        }
    });
    Ok(Reader::new(
        schema.clone(),
        size::bounded(counted, limits).map(move |batch| reshape::batch(&batch?, &read, &schema)),
    ))
}

/// The schema that the `parquet` crate is asked for, and the one that the caller gets.
fn schemas(footer: &Arc<ParquetMetaData>, choices: Choices<'_>) -> Result<(SchemaRef, SchemaRef)> {
    let (found, file) = (
        ArrowReaderMetadata::try_new(footer.clone(), ArrowReaderOptions::new()).map_err(failed)?,
        footer.file_metadata(),
    );
    let is_far = |leaf: usize| {
        file.schema_descr()
            .columns()
            .get(leaf)
            .is_some_and(|column| choices.in_microseconds.contains(&column.path().string()))
    };
    let mut schema =
        reshape::leaves(&reshape::schema(found.schema(), readable), |leaf, field| match field.data_type().clone() {
            DataType::Timestamp(TimeUnit::Nanosecond, zone) if is_far(leaf) => {
                field.with_data_type(DataType::Timestamp(TimeUnit::Microsecond, zone))
            }
            _ => field,
        });
    if choices.any_bytes && file.created_by().is_some_and(|writer| writer.starts_with("ClickHouse")) {
        schema = reshape::schema(&schema, strings_as_bytes);
    }
    let schema = with_variants(&schema, file);
    let given =
        reshape::schema(&schema, |field| times::as_durations(reshape::variant_as_dynamic(field, choices.any_bytes)));
    // Arrow's writers say which parts of an interval they filled, and give those a sign.
    if file.key_value_metadata().into_iter().flatten().any(|entry| entry.key == ARROW_SCHEMA_META_KEY) {
        return Ok((schema, given));
    }
    Ok((reshape::schema(&schema, intervals_as_bytes), reshape::schema(&given, intervals_with_months)))
}

/// The reader misreads dictionaries of other values than strings, and overflows narrow keys.
fn readable(field: Field) -> Field {
    match field.data_type() {
        DataType::Dictionary(_, values)
            if matches!(**values, DataType::Utf8 | DataType::Binary | DataType::LargeUtf8) =>
        {
            let wide = DataType::Dictionary(Box::new(DataType::Int32), values.clone());
            field.with_data_type(wide)
        }
        _ => reshape::unpacked(field),
    }
}

impl AsyncFileReader for Object {
    fn get_bytes(&mut self, range: Range<u64>) -> BoxFuture<'_, ParquetResult<Bytes>> {
        self.range(range).map_err(|error| ParquetError::External(error.into())).boxed()
    }

    fn get_byte_ranges(&mut self, ranges: Vec<Range<u64>>) -> BoxFuture<'_, ParquetResult<Vec<Bytes>>> {
        async move {
            let chunks = object_store::coalesce_ranges(&ranges, |range| self.range(range), 64 << 10).await;
            chunks.map_err(|error| ParquetError::External(error.into()))
        }
        .boxed()
    }

    fn get_metadata<'a>(
        &'a mut self,
        _: Option<&'a ArrowReaderOptions>,
    ) -> BoxFuture<'a, ParquetResult<Arc<ParquetMetaData>>> {
        async {
            footer::read(self, &Limits::default())
                .await
                .map(|(footer, _)| footer)
                .map_err(|error| ParquetError::External(error.into()))
        }
        .boxed()
    }
}
