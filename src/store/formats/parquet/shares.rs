//! Decodes a large file on several cores, each with a share of its columns. Unlike a share of the row groups, that
//! keeps the order without holding rows back.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use arrow::error::ArrowError;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, future, stream};
use parquet::arrow::async_reader::ParquetRecordBatchStream;
use parquet::file::metadata::{ParquetMetaData, RowGroupMetaData};
use tokio::runtime::{Handle, RuntimeFlavor};

use super::footer::failed;
use crate::Result;
use crate::convert::size;
use crate::store::read::{Object, damaged};
use crate::tasks::ahead::ahead;
use crate::tasks::workers::cores;

type Batches = BoxStream<'static, Result<RecordBatch>>;

/// Decoding a value takes about as long as unpacking this many bytes.
const VALUE_WORK: f64 = 4.0;
const WORTH_TASKS: u64 = 4 << 20;
/// The next row group is fetched during the present one, if none is larger than this.
const FETCHED_AHEAD_BYTES: u64 = 32 << 20;

/// The batches of `columns`, which have `schema`. `open` gives those of some of them.
pub(super) fn read(
    footer: &ParquetMetaData,
    columns: &[usize],
    schema: SchemaRef,
    open: impl Fn(&[usize]) -> Result<ParquetRecordBatchStream<Object>>,
) -> Result<Batches> {
    let work = work_of(footer, columns);
    let has_threads = Handle::try_current().is_ok_and(|runtime| runtime.runtime_flavor() == RuntimeFlavor::MultiThread);
    if !has_threads || work.iter().sum::<f64>() < WORTH_TASKS as f64 {
        return Ok(open(columns)?.map_err(failed).boxed());
    }
    let shares = shares(columns, &work).iter().map(|share| open(share)).collect::<Result<Vec<_>>>()?;
    let chunks = |group: &RowGroupMetaData| group.columns().iter().map(|it| it.compressed_size() as f64).sum::<f64>();
    let fetches_ahead = footer.row_groups().iter().all(|group| chunks(group) <= FETCHED_AHEAD_BYTES as f64);
    let start = async move {
        let shares = shares.into_iter().map(|share| ahead(decoded(share, fetches_ahead), size::of_batch).boxed());
        stream::try_unfold(shares.collect(), move |shares| side_by_side(shares, Arc::clone(&schema)))
    };
    Ok(stream::once(start).flatten().boxed())
}

/// What each column takes to decode. The sizes are only claims, which floats can add without an overflow.
fn work_of(footer: &ParquetMetaData, columns: &[usize]) -> Vec<f64> {
    let schema = footer.file_metadata().schema_descr();
    let mut work = vec![0.0; schema.root_schema().get_fields().len()];
    for (leaf, chunk) in footer.row_groups().iter().flat_map(|group| group.columns().iter().enumerate()) {
        let (bytes, values) = (chunk.uncompressed_size().unsigned_abs(), chunk.num_values().unsigned_abs());
        work[schema.get_column_root_idx(leaf)] += bytes as f64 + values as f64 * VALUE_WORK;
    }
    columns.iter().map(|column| work[*column]).collect()
}

/// Runs of neighbours with about the same work.
fn shares(columns: &[usize], work: &[f64]) -> Vec<Vec<usize>> {
    let (mut shares, mut before, total) = (vec![Vec::new(); cores()], 0.0, work.iter().sum::<f64>());
    for (column, own) in columns.iter().zip(work) {
        let share = ((before + own / 2.0) / total * cores() as f64) as usize;
        shares[share.min(cores() - 1)].push(*column);
        before += own;
    }
    shares.retain(|share| !share.is_empty());
    shares
}

fn decoded(share: ParquetRecordBatchStream<Object>, fetches_ahead: bool) -> Batches {
    if !fetches_ahead {
        return share.map_err(failed).boxed();
    }
    let groups = stream::try_unfold(share, |mut share| async move {
        Ok(share.next_row_group().await.map_err(failed)?.map(|group| (group, share)))
    });
    let batches = |group| stream::iter(group).map_err(|error: ArrowError| failed(error.into()));
    ahead(groups, |_| usize::MAX).map_ok(batches).try_flatten().boxed()
}

async fn side_by_side(mut shares: Vec<Batches>, schema: SchemaRef) -> Result<Option<(RecordBatch, Vec<Batches>)>> {
    let parts = future::try_join_all(shares.iter_mut().map(TryStreamExt::try_next)).await?;
    let rows = |part: &Option<RecordBatch>| part.as_ref().map(RecordBatch::num_rows);
    if parts.iter().any(|part| rows(part) != rows(&parts[0])) {
        return Err(damaged("its columns differ in length"));
    }
    let columns: Vec<_> = parts.iter().flatten().flat_map(|part| part.columns().iter().cloned()).collect();
    Ok(if columns.is_empty() { None } else { Some((RecordBatch::try_new(schema, columns)?, shares)) })
}
