//! A Parquet file's footer, and raw access to its columns.
//!
//! ```text
//! "PAR1"  row group…  footer  u32 length  "PAR1"
//! ```

use std::collections::BTreeSet;
use std::sync::Arc;

use bytes::Bytes;
use parquet::basic::{LogicalType, Type as Physical};
use parquet::column::reader::{ColumnReaderImpl, get_column_reader, get_typed_column_reader};
use parquet::data_type::DataType;
use parquet::errors::{ParquetError, Result as ParquetResult};
use parquet::file::metadata::{
    ColumnChunkMetaData, FileMetaData, ParquetMetaData, ParquetMetaDataReader, RowGroupMetaData,
};
use parquet::file::reader::{ChunkReader, Length};
use parquet::file::serialized_reader::SerializedPageReader;
use parquet::schema::types::SchemaDescPtr;

use super::depth;
use crate::error::bail;
use crate::store::read::{Object, damaged};
use crate::{Error, ErrorKind, Limits, Result};

/// Most footers lie within this much of the end.
const TAIL_BYTES: u64 = 64 << 10;

/// What a reader that believes the footer would get wrong.
#[derive(Clone, Debug, Default)]
#[cfg_attr(not(feature = "datafusion"), allow(dead_code, reason = "only DataFusion has such a reader"))]
pub(crate) struct Faults {
    /// Some writers leave the file's count of rows at 0, where readers would stop.
    pub lacks_count: bool,
    /// The columns that have, or hold one that has, [misleading bounds](has_misleading_bounds).
    pub misleading: BTreeSet<String>,
}

/// A float's least and greatest value leave NaN out, and early writers compared text and unsigned numbers as signed.
pub(crate) fn has_misleading_bounds(chunk: &ColumnChunkMetaData) -> bool {
    let column = chunk.column_descr();
    let is_float = matches!(chunk.column_type(), Physical::FLOAT | Physical::DOUBLE)
        || column.logical_type_ref() == Some(&LogicalType::Float16);
    let is_plain_number =
        matches!(chunk.column_type(), Physical::INT32 | Physical::INT64) && column.sort_order().is_signed();
    let is_early =
        chunk.statistics().is_some_and(|bounds| bounds.is_min_max_deprecated() && bounds.min_bytes_opt().is_some());
    is_float || (is_early && !is_plain_number && chunk.column_type() != Physical::BOOLEAN)
}

pub(crate) async fn read(object: &Object, limits: &Limits) -> Result<(Arc<ParquetMetaData>, Faults)> {
    let tail = object.range(object.size().saturating_sub(TAIL_BYTES)..object.size()).await?;
    let (rest, len) = match tail.split_last_chunk() {
        Some((rest, [a, b, c, d, b'P', b'A', b'R', b'1'])) => (rest, u32::from_le_bytes([*a, *b, *c, *d])),
        Some((_, [.., b'P', b'A', b'R', b'E'])) => bail!(Unsupported, "the file is encrypted"),
        _ => return Err(damaged("it does not end in a Parquet footer, so it may be cut short")),
    };
    let bytes = match rest.len().checked_sub(len as usize) {
        Some(start) => tail.slice(start..rest.len()),
        None => object.range((object.size() - 8).wrapping_sub(len.into())..object.size() - 8).await?,
    };
    depth::check(&bytes, limits)
        .map_err(|error| if error.kind() == ErrorKind::Limit { error } else { damaged(error) })?;
    let footer = ParquetMetaDataReader::decode_metadata(&bytes).map_err(failed)?;
    let chunks =
        footer.row_groups().iter().flat_map(RowGroupMetaData::columns).filter(|chunk| has_misleading_bounds(chunk));
    let misleading = chunks.filter_map(|chunk| chunk.column_path().parts().first().cloned()).collect();
    let (claimed, footer) = (footer.file_metadata().num_rows(), with_true_count(footer)?);
    let lacks_count = claimed != footer.file_metadata().num_rows();
    Ok((Arc::new(footer), Faults { lacks_count, misleading }))
}

fn with_true_count(footer: ParquetMetaData) -> Result<ParquetMetaData> {
    let (file, groups) = (footer.file_metadata(), footer.row_groups());
    let hides_rows =
        |group: &RowGroupMetaData| group.num_rows() <= 0 && group.columns().iter().any(|it| it.num_values() > 0);
    let rows = groups.iter().fold(0_i64, |sum, group| sum.saturating_add(group.num_rows()));
    if groups.iter().any(hides_rows) || ![0, rows].contains(&file.num_rows()) {
        return Err(damaged(format_args!(
            "it has {rows} of its {} rows, or a row group without a count",
            file.num_rows()
        )));
    }
    if rows == file.num_rows() {
        return Ok(footer);
    }
    Ok(amended(&footer, rows, file.schema_descr_ptr()))
}

/// The same footer with this count and these columns.
pub(super) fn amended(footer: &ParquetMetaData, rows: i64, columns: SchemaDescPtr) -> ParquetMetaData {
    let file = footer.file_metadata();
    let (writer, entries) = (file.created_by().map(Into::into), file.key_value_metadata().cloned());
    let file = FileMetaData::new(file.version(), rows, writer, entries, columns, file.column_orders().cloned());
    ParquetMetaData::new(file, footer.row_groups().to_vec())
}

pub(super) fn failed(error: ParquetError) -> Error {
    match error {
        ParquetError::External(cause) if cause.is::<Error>() => Error::wrap(ErrorKind::Storage, cause),
        ParquetError::NYI(_) => Error::wrap(ErrorKind::Unsupported, error),
        other => damaged(other),
    }
}

/// Calls `visit` with the values of one column of one row group, `rows` rows at a time.
pub(super) async fn scan<T: DataType>(
    object: &Object,
    group: &RowGroupMetaData,
    chunk: &ColumnChunkMetaData,
    rows: usize,
    mut visit: impl FnMut(&[T::T]),
) -> Result<()> {
    let (start, len) = chunk.byte_range();
    let part = Arc::new(Part { start, bytes: object.range(start..start.saturating_add(len)).await? });
    let pages = SerializedPageReader::new(part, chunk, group.num_rows() as usize, None).map_err(failed)?;
    let mut column: ColumnReaderImpl<T> =
        get_typed_column_reader(get_column_reader(chunk.column_descr_ptr(), Box::new(pages)));
    let (mut definitions, mut repetitions, mut values) = (Vec::new(), Vec::new(), Vec::new());
    while column.read_records(rows, Some(&mut definitions), Some(&mut repetitions), &mut values).map_err(failed)?.2 > 0
    {
        visit(&values);
        values.clear();
        definitions.clear();
        repetitions.clear();
    }
    Ok(())
}

/// The bytes of a file from `start` on.
struct Part {
    start: u64,
    bytes: Bytes,
}

impl Length for Part {
    fn len(&self) -> u64 {
        self.start + self.bytes.len() as u64
    }
}

impl ChunkReader for Part {
    type T = bytes::buf::Reader<Bytes>;

    fn get_read(&self, start: u64) -> ParquetResult<Self::T> {
        self.bytes.get_read(start.wrapping_sub(self.start))
    }

    fn get_bytes(&self, start: u64, len: usize) -> ParquetResult<Bytes> {
        self.bytes.get_bytes(start.wrapping_sub(self.start), len)
    }
}
