//! Decides which partitions are copied, before any is.

use super::CopyTable;
use super::columns::Columns;
use crate::error::bail;
use crate::jobs::host::{Host, bracketed, number};
use crate::jobs::table::{ColumnFacts, Folding, TableFacts};
use crate::{Query, Result, quote};

/// A table on its server, with the rows of it that the copy is about.
pub(super) struct End {
    pub host: Host,
    pub table: TableFacts,
    filter: Option<String>,
    /// Whether its rows are read as `FINAL` sees them. Else a filter could match an old version of a row, and not the last.
    pub reads_final: bool,
}

/// The rows of one partition, or all of them.
#[derive(Clone, Debug)]
pub(super) struct Piece {
    pub partition: Option<String>,
    pub rows: u64,
}

impl End {
    pub(super) async fn new(host: Host, table: TableFacts, filter: Option<&str>) -> Result<Self> {
        // A row that cancels another has the same values, so a filter takes both or neither.
        let reads_final =
            match filter.filter(|_| table.folding() != Folding::None && !table.engine.contains("Collapsing")) {
                Some(filter) => !table.is_on_keys(filter, &ColumnFacts::of(&host, &table.name).await?),
                None => false,
            };
        Ok(Self { host, table, filter: filter.map(str::to_owned), reads_final })
    }

    /// `SELECT list FROM t WHERE … rest`
    pub(super) fn select(&self, list: &str, piece: &Piece, is_final: bool, rest: &str) -> Query {
        let partition = piece.partition.iter().map(|id| format!("_partition_id = {}", quote::string(id)));
        let terms: Vec<_> = partition.chain(self.filter.as_deref().map(bracketed)).collect();
        let condition = if terms.is_empty() { String::new() } else { format!(" WHERE {}", terms.join(" AND ")) };
        let modifier = if is_final { " FINAL" } else { "" };
        let query = self.host.query(format!("SELECT {list} FROM {}{modifier}{condition}{rest}", self.table.name));
        // The engine itself never folds the rows of two partitions.
        if is_final { query.preferring(&[("do_not_merge_across_partitions_select_final", 1)]) } else { query }
    }

    /// The rows that a copy of the piece would read.
    pub(super) async fn count(&self, piece: &Piece) -> Result<u64> {
        Ok(self.select("toString(count())", piece, self.reads_final, "").numbers::<1>().await?[0])
    }

    /// The pieces that have rows, in the order of their IDs.
    pub(super) async fn pieces(&self) -> Result<Vec<Piece>> {
        let all = Piece { partition: None, rows: 0 };
        if !self.table.has_partitions() {
            return Ok(vec![Piece { rows: self.count(&all).await?, ..all }]);
        }
        let each = " GROUP BY _partition_id ORDER BY _partition_id";
        let counts = self.select("_partition_id, toString(count())", &all, self.reads_final, each).text_rows().await?;
        counts.into_iter().map(|[id, rows]| Ok(Piece { partition: Some(id), rows: number(&rows)? })).collect()
    }

    /// The count of a piece's rows and the sum of `hash` over them, whichever merges have run.
    async fn digest(&self, piece: &Piece, hash: &str) -> Result<[u64; 2]> {
        let is_final = self.table.folding() != Folding::None;
        self.select(&format!("toString(count()), toString(sum({hash}))"), piece, is_final, "").numbers().await
    }
}

impl Piece {
    /// Whether it is still to be copied, given how many of its rows the target has. It fails if they are other rows.
    pub(super) async fn is_missing(
        &self,
        found: u64,
        [source, target]: [&End; 2],
        copy: &CopyTable,
        columns: &Columns,
    ) -> Result<bool> {
        if found == self.rows && copy.skips_existing {
            return Ok(false);
        }
        if found == 0 || (copy.replaces() && !copy.skips_existing) {
            return Ok(true);
        }
        let folds = [source, target].iter().any(|end| end.table.folding() != Folding::None);
        let row = format!("cityHash64(formatRow('RowBinary', {}))", columns.selected());
        let hash = if copy.skips_existing { "0" } else { &row };
        if (folds || found == self.rows) && source.digest(self, hash).await? == target.digest(self, hash).await? {
            return Ok(false);
        }
        if copy.replaces() {
            return Ok(true);
        }
        let place = self.partition.as_ref().map_or("the target".into(), |id| format!("the target's partition {id}"));
        bail!(
            Usage,
            "{place} has {found} rows that are not the source's {}; choose the option replace, or the option append",
            self.rows
        )
    }
}

/// Whether each row has the same partition in both tables. A key such as `toDate(time)` depends on the server's zone.
pub(super) fn have_same_partitions([source, target]: [&End; 2], columns: &Columns) -> bool {
    source.table.has_partitions()
        && source.table.partition_key == target.table.partition_key
        && source.host.client.server().timezone() == target.host.client.server().timezone()
        && columns.are_alike
}
