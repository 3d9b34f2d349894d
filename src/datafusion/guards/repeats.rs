//! A join copies a value once for each of its matches. It asks for room before it sees a batch of its streamed side.
//!
//! The matches are counted only where a batch of nothing but the widest rows would not fit.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex};

use arrow::array::{Array, ArrayRef, RecordBatch};
use datafusion::common::hash_utils::{RandomState, create_hashes};
use datafusion::common::{JoinSide, JoinType, NullEquality, Result};
use datafusion::execution::SendableRecordBatchStream;
use datafusion::physical_expr::PhysicalExprRef;
use datafusion::physical_plan::ExecutionPlanProperties;
use datafusion::physical_plan::joins::utils::JoinFilter;
use datafusion::physical_plan::joins::{CrossJoinExec, HashJoinExec, NestedLoopJoinExec};

use super::row_bytes::{of_columns, varies};
use crate::datafusion::hooks::Plan;
use crate::datafusion::memory;
use crate::tasks::lock;

/// A batch of smaller rows is too small to matter.
const WIDE_ROW_BYTES: usize = 1024;
const MAKER: &str = "a join that repeats a large value";

/// What the guards of a join's two inputs share.
pub(super) struct Repeats {
    kept_side: Side,
    streamed_side: Side,
    matches_nulls: bool,
    /// For each partition of the side that the join keeps.
    kept: Vec<Mutex<Kept>>,
}

struct Side {
    keys: Vec<PhysicalExprRef>,
    /// The columns of varying size that each match gets a copy of.
    copied: Vec<usize>,
}

#[derive(Default)]
struct Kept {
    /// The keys of each batch, and its rows.
    keys: Vec<(Vec<ArrayRef>, usize)>,
    /// The hashes of those keys in order, once they are needed.
    hashes: Option<Vec<u64>>,
    /// By the hash of their key.
    wide_rows: HashMap<u64, WideRows>,
    widest: usize,
}

#[derive(Clone, Copy, Default)]
struct WideRows {
    bytes: usize,
    widest: usize,
}

/// The batch that the join is filling.
#[derive(Default)]
struct Output {
    rows: usize,
    bytes: usize,
}

impl Repeats {
    /// Nothing unless it is a join that copies values of varying size.
    pub(super) fn of(step: &Plan) -> Option<Arc<Self>> {
        let hashed = step.downcast_ref::<HashJoinExec>();
        let [kept_copied, streamed_copied] = match (hashed, step.downcast_ref::<NestedLoopJoinExec>()) {
            (Some(join), _) => copied_columns(step, *join.join_type(), join.filter()),
            (_, Some(join)) => copied_columns(step, *join.join_type(), join.filter()),
            // It hands on the streamed columns as they are.
            _ => [varying_columns(step.downcast_ref::<CrossJoinExec>()?.left()), Vec::new()],
        };
        if kept_copied.is_empty() && streamed_copied.is_empty() {
            return None;
        }
        let (kept_keys, streamed_keys) = hashed.iter().flat_map(|join| join.on()).cloned().unzip();
        let partitions = step.children()[0].output_partitioning().partition_count();
        Some(Arc::new(Self {
            kept_side: Side { keys: kept_keys, copied: kept_copied },
            streamed_side: Side { keys: streamed_keys, copied: streamed_copied },
            matches_nulls: hashed.is_some_and(|join| join.null_equality() == NullEquality::NullEqualsNull),
            kept: (0..partitions.max(1)).map(|_| Mutex::default()).collect(),
        }))
    }

    /// Takes note of the side that the join keeps.
    pub(super) fn noted(
        self: Arc<Self>,
        input: SendableRecordBatchStream,
        partition: usize,
    ) -> SendableRecordBatchStream {
        // A recursive query runs its join again.
        *lock(self.kept_for(partition)) = Kept::default();
        memory::checked(input, move |batch| self.note(batch, &mut lock(self.kept_for(partition))))
    }

    /// The join has read all that it keeps before it asks for one of these batches.
    pub(super) fn checked(
        self: Arc<Self>,
        input: SendableRecordBatchStream,
        partition: usize,
        batch_rows: usize,
    ) -> SendableRecordBatchStream {
        let mut output = Output::default();
        memory::checked(input, move |batch| {
            let bytes = self.streamed_side.row_bytes(batch);
            let widest = lock(self.kept_for(partition)).widest + bytes.iter().max().unwrap_or(&0);
            if memory::check_room(widest.saturating_mul(batch_rows), MAKER).is_ok() {
                return Ok(());
            }
            let hashes = self.hashes(&self.streamed_side.keys_of(batch)?, batch.num_rows())?;
            let mut kept = lock(self.kept_for(partition));
            self.sort_hashes(&mut kept)?;
            let mut largest = 0;
            for (hash, own_bytes) in hashes.into_iter().zip(bytes).filter_map(|(hash, bytes)| Some((hash?, bytes))) {
                let rows = kept.matches(hash).min(batch_rows);
                let wide = kept.wide_rows.get(&hash).copied().unwrap_or_default();
                output.rows += rows;
                output.bytes += rows * own_bytes + wide.bytes.min(rows * wide.widest);
                largest = largest.max(output.bytes);
                if output.rows >= batch_rows {
                    output = Output::default();
                }
            }
            // Without keys, it pairs one kept row with the whole batch.
            if self.kept_side.keys.is_empty() {
                largest = largest.max(kept.widest * batch.num_rows());
            }
            memory::check_room(largest, MAKER)
        })
    }

    /// All partitions share what is kept, or each has its own.
    fn kept_for(&self, partition: usize) -> &Mutex<Kept> {
        self.kept.get(partition).unwrap_or(&self.kept[0])
    }

    fn note(&self, batch: &RecordBatch, kept: &mut Kept) -> Result<()> {
        let keys = self.kept_side.keys_of(batch)?;
        let bytes = self.kept_side.row_bytes(batch);
        if bytes.iter().any(|bytes| *bytes >= WIDE_ROW_BYTES) {
            for (hash, bytes) in self.hashes(&keys, batch.num_rows())?.into_iter().zip(bytes) {
                let Some(hash) = hash.filter(|_| bytes >= WIDE_ROW_BYTES) else { continue };
                let wide = kept.wide_rows.entry(hash).or_default();
                wide.bytes += bytes;
                wide.widest = wide.widest.max(bytes);
                kept.widest = kept.widest.max(bytes);
            }
        }
        kept.keys.push((keys, batch.num_rows()));
        Ok(())
    }

    fn sort_hashes(&self, kept: &mut Kept) -> Result<()> {
        if kept.hashes.is_none() {
            let mut hashes = Vec::with_capacity(kept.keys.iter().map(|(_, rows)| rows).sum());
            for (keys, rows) in kept.keys.drain(..) {
                hashes.extend(self.hashes(&keys, rows)?.into_iter().flatten());
            }
            hashes.sort_unstable();
            kept.hashes = Some(hashes);
        }
        Ok(())
    }

    /// Nothing for a row that cannot match.
    fn hashes(&self, keys: &[ArrayRef], rows: usize) -> Result<Vec<Option<u64>>> {
        let mut hashes = vec![0; rows];
        create_hashes(keys, &RandomState::with_seed(0), &mut hashes)?;
        let can_match = |row: usize| self.matches_nulls || keys.iter().all(|key| key.is_valid(row));
        Ok(hashes.into_iter().enumerate().map(|(row, hash)| can_match(row).then_some(hash)).collect())
    }
}

impl fmt::Debug for Repeats {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries([&self.kept_side.copied, &self.streamed_side.copied]).finish()
    }
}

impl Side {
    fn keys_of(&self, batch: &RecordBatch) -> Result<Vec<ArrayRef>> {
        self.keys.iter().map(|key| key.evaluate(batch)?.into_array(batch.num_rows())).collect()
    }

    fn row_bytes(&self, batch: &RecordBatch) -> Vec<usize> {
        of_columns(self.copied.iter().map(|at| batch.column(*at)), batch.num_rows())
    }
}

impl Kept {
    fn matches(&self, wanted: u64) -> usize {
        let hashes = self.hashes.as_deref().unwrap_or_default();
        hashes.partition_point(|hash| *hash <= wanted) - hashes.partition_point(|hash| *hash < wanted)
    }
}

/// A join that gives the rows of one side copies only what its condition compares.
fn copied_columns(join: &Plan, kind: JoinType, filter: Option<&JoinFilter>) -> [Vec<usize>; 2] {
    let gives_pairs = kind == JoinType::Inner || kind.is_outer();
    let compared = filter.map_or(&[][..], JoinFilter::column_indices);
    [(0, JoinSide::Left), (1, JoinSide::Right)].map(|(input, side)| {
        let mut columns = varying_columns(join.children()[input]);
        columns.retain(|at| gives_pairs || compared.iter().any(|column| column.side == side && column.index == *at));
        columns
    })
}

fn varying_columns(input: &Plan) -> Vec<usize> {
    let schema = input.schema();
    (0..schema.fields().len()).filter(|at| varies(schema.field(*at).data_type())).collect()
}
