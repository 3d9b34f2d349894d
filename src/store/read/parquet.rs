//! Reads Parquet, one row group at a time.

use std::ops::Range;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, SchemaRef};
use bytes::Bytes;
use futures::future::BoxFuture;
use futures::{FutureExt, StreamExt, TryFutureExt, TryStreamExt, stream};
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use parquet::arrow::async_reader::AsyncFileReader;
use parquet::arrow::{ARROW_SCHEMA_META_KEY, ParquetRecordBatchStreamBuilder};
use parquet::errors::{ParquetError, Result as ParquetResult};
use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader};

use super::parquet_bytes::{intervals_as_bytes, intervals_with_months, strings_as_bytes, unmarked_footer};
use super::{Object, Reader, damaged};
use crate::store::reshape;
use crate::{Error, ErrorKind, Result};

const BATCH_ROWS: u64 = 65_536;
const BATCH_BYTES: u64 = 32 << 20;

/// `any_bytes` reads the strings of ClickHouse's own files as binary.
pub(super) async fn open(object: &Object, any_bytes: bool) -> Result<Reader> {
    let mut object = object.clone();
    let found = ArrowReaderMetadata::load_async(&mut object, ArrowReaderOptions::new()).await.map_err(failed)?;
    let (read, schema) = schemas(&found, any_bytes);
    let footer = unmarked_footer(&read, found.metadata()).map_err(failed)?;
    let options = ArrowReaderOptions::new().with_schema(read.clone());
    let metadata = ArrowReaderMetadata::try_new(footer, options).map_err(failed)?;
    let groups = found.metadata().row_groups();
    let row_bytes = groups.iter().map(|group| group.total_byte_size() / group.num_rows().max(1)).max().unwrap_or(0);
    let batch_rows = (BATCH_BYTES / row_bytes.unsigned_abs().max(1)).clamp(1, BATCH_ROWS);
    let promised = found.metadata().file_metadata().num_rows();
    let builder = ParquetRecordBatchStreamBuilder::new_with_metadata(object, metadata);
    let batches = builder.with_batch_size(batch_rows as usize).build().map_err(failed)?.map_err(failed).boxed();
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
    Ok(Reader::new(schema.clone(), counted.map(move |batch| reshape::batch(&batch?, &read, &schema))))
}

/// The schema that the `parquet` crate is asked for, and the one that the caller gets.
fn schemas(found: &ArrowReaderMetadata, any_bytes: bool) -> (SchemaRef, SchemaRef) {
    let (mut schema, file) = (reshape::schema(found.schema(), readable), found.metadata().file_metadata());
    if any_bytes && file.created_by().is_some_and(|writer| writer.starts_with("ClickHouse")) {
        schema = reshape::schema(&schema, strings_as_bytes);
    }
    // Arrow's writers say which parts of an interval they filled, and give those a sign.
    if file.key_value_metadata().into_iter().flatten().any(|entry| entry.key == ARROW_SCHEMA_META_KEY) {
        return (schema.clone(), schema);
    }
    (reshape::schema(&schema, intervals_as_bytes), reshape::schema(&schema, intervals_with_months))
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

fn failed(error: ParquetError) -> Error {
    match error {
        ParquetError::External(cause) if cause.is::<Error>() => Error::wrap(ErrorKind::Storage, cause),
        ParquetError::NYI(_) => Error::wrap(ErrorKind::Unsupported, error),
        other => damaged(other),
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
        let (size, reader) = (self.size(), ParquetMetaDataReader::new().with_prefetch_hint(Some(64 << 10)));
        reader.load_and_finish(self, size).map_ok(Arc::new).boxed()
    }
}
