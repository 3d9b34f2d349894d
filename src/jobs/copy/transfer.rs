//! Carries rows from the source to a table of the target's server.

use std::sync::atomic::{AtomicU64, Ordering};

use futures::{StreamExt, TryStreamExt, stream};

use super::columns::Columns;
use super::plan::{End, Piece};
use super::{CopyProgress, CopyTable};
use crate::client::WAITING_FOR_SHARDS;
use crate::error::bail;
use crate::{Query, Result, TableName};

/// Rows are stored as they come, so that they can be counted.
const WRITE_SETTINGS: [(&str, u64); 7] = [
    (WAITING_FOR_SHARDS[0], 1),
    (WAITING_FOR_SHARDS[1], 1),
    ("insert_allow_materialized_columns", 1),
    ("optimize_on_insert", 0),
    ("async_insert", 0),
    ("max_partitions_per_insert_block", 0),
    ("max_insert_threads", 1),
];
/// The number of a part's first block, and a row's place in the part.
const ARRIVAL: &str = "toInt64(splitByChar('_', _part)[2]), _part_offset";

const SORT_MEMORY_BYTES: u64 = 1 << 30;

pub(super) struct Transfer<'a> {
    pub copy: &'a CopyTable,
    pub source: End,
    pub target: End,
    pub columns: Columns,
    /// Whether the source can be sorted by the target's sorting key.
    pub has_key_columns: bool,
    pub rows_read: AtomicU64,
    pub total_rows: AtomicU64,
}

impl Transfer<'_> {
    pub(super) fn ends(&self) -> [&End; 2] {
        [&self.source, &self.target]
    }

    /// Copies all `pieces`, and returns their rows.
    pub(super) async fn all(&self, pieces: &[Piece], table: &TableName) -> Result<u64> {
        let each = pieces.iter().map(|piece| Box::pin(self.one(piece, table))).collect();
        self.side_by_side(&Vec::from_iter(pieces), each).await
    }

    /// Sums the rows that the work on each piece gives.
    pub(super) async fn side_by_side(
        &self,
        pieces: &[&Piece],
        each: Vec<impl Future<Output = Result<u64>>>,
    ) -> Result<u64> {
        self.total_rows.store(pieces.iter().map(|piece| piece.rows).sum(), Ordering::Relaxed);
        // Both ends may be one server, where a piece takes two places.
        let room = self.ends().map(|end| end.host.client.most_at_once().saturating_sub(1) / 2);
        let pieces_meet =
            !super::plan::have_same_partitions(self.ends(), &self.columns) || !self.target.table.views.is_empty();
        let wanted = if pieces_meet && self.keeps_order() { 1 } else { self.copy.concurrency };
        let at_once = wanted.min(room[0]).min(room[1]).max(1);
        Ok(stream::iter(each).buffer_unordered(at_once).try_collect::<Vec<_>>().await?.into_iter().sum())
    }

    pub(super) async fn one(&self, piece: &Piece, table: &TableName) -> Result<u64> {
        let blocks = self.select(piece).blocks().await.map_err(|error| error.context("the source"))?;
        let blocks =
            blocks.map_err(|error| error.context("the source")).inspect_ok(|block| self.report(block.rows as u64));
        let insert = self.target.host.query(self.columns.insert_into(table)).allowing_any_type();
        let rows = insert.preferring(&WRITE_SETTINGS).take_blocks(blocks).await?;
        // A table that is written to, or that merges rows, has a count from before and one from after.
        if rows != piece.rows {
            let now = self.source.count(piece).await?;
            if !(piece.rows.min(now)..=piece.rows.max(now)).contains(&rows) {
                bail!(Malformed, "the source gave {rows} rows, but counts {now}");
            }
        }
        Ok(rows)
    }

    fn keeps_order(&self) -> bool {
        self.target.table.order_matters()
    }

    fn select(&self, piece: &Piece) -> Query {
        let (source, key) = (&self.source, &self.target.table.sorting_key);
        let select =
            |rest: &str| source.select(&self.columns.selected(), piece, source.reads_final, rest).counted_as_query();
        if !self.keeps_order() {
            return select("");
        }
        // Only the rows of one key meet in the target. Before 26.11, it may mix them up in a block that it has to sort.
        if self.has_key_columns && source.table.is_merge_tree() && !source.reads_final {
            let sorted = select(&format!(" ORDER BY {key}, {ARRIVAL}"));
            return sorted.preferring(&[("max_bytes_before_external_sort", SORT_MEMORY_BYTES)]);
        }
        // One thread reads the parts from the oldest to the newest.
        select("").preferring(&[("max_threads", 1), ("max_streams_to_max_threads_ratio", 1)])
    }

    fn report(&self, more: u64) {
        let rows = self.rows_read.fetch_add(more, Ordering::Relaxed) + more;
        let progress = CopyProgress { rows, total_rows: self.total_rows.load(Ordering::Relaxed) };
        self.copy.on_progress.iter().for_each(|callback| callback(progress));
    }
}
