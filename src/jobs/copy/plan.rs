//! Decides which partitions are copied, before any is.

use super::CopyTable;
use super::columns::Columns;
use crate::client::catalog::{ColumnFacts, Folding, TableFacts};
use crate::client::number;
use crate::error::bail;
use crate::jobs::host::{Host, bracketed, row_hash};
use crate::sql::quote;
use crate::{Query, Result};

/// A table on its server, with the rows of it that the copy is about.
pub(super) struct End {
    pub host: Host,
    pub table: TableFacts,
    /// The table that has its rows, which is another for a Distributed table.
    pub storing: TableFacts,
    filter: Option<String>,
    /// Whether its rows are read as `FINAL` sees them. Else a filter could match an old version of a row, and not the last.
    pub reads_final: bool,
    /// Whether its rows can be read a partition at a time. The versions of a row may be in several.
    has_pieces: bool,
}

/// The rows of one partition, or all of them.
#[derive(Clone, Debug)]
pub(super) struct Piece {
    pub partition: Option<String>,
    pub rows: u64,
}

impl End {
    pub(super) async fn new(host: Host, table: TableFacts, filter: Option<&str>) -> Result<Self> {
        let storing = table.storing(&host).await?;
        // A row that cancels another has the same values, so a filter takes both or neither.
        let may_revive = storing.folding() != Folding::None && !storing.engine.contains("Collapsing");
        let (mut reads_final, mut has_pieces) = (false, table.is_merge_tree() && host.shards.is_none());
        if let Some(filter) = filter.filter(|_| may_revive) {
            let columns = ColumnFacts::of(&host, &table.name).await?;
            let mut in_partition_key = columns.iter().filter(|column| column.is_in_partition_key);
            reads_final = !storing.is_on_keys(filter, &columns);
            has_pieces &= !reads_final || in_partition_key.all(|column| column.is_element_of(&table.sorting_key));
        }
        Ok(Self { host, table, storing, filter: filter.map(str::to_owned), reads_final, has_pieces })
    }

    /// `SELECT list FROM t WHERE … rest`
    pub(super) fn select(&self, list: &str, piece: &Piece, is_final: bool, rest: &str) -> Query {
        let partition = piece.partition.iter().map(|id| format!("_partition_id = {}", quote::string(id)));
        let mut terms: Vec<_> = partition.chain(self.filter.as_deref().map(bracketed)).collect();
        // The server may remember this condition from a read without FINAL, and skip the last version of a row.
        if is_final && self.filter.is_some() && !self.host.settings().avoid_cached_conditions() {
            terms.push("identity(1)".into());
        }
        let condition = if terms.is_empty() { String::new() } else { format!(" WHERE {}", terms.join(" AND ")) };
        let modifier = if is_final { " FINAL" } else { "" };
        self.host.query(format!("SELECT {list} FROM {}{modifier}{condition}{rest}", self.table.name))
    }

    /// The rows that a copy of the piece would read.
    pub(super) async fn count(&self, piece: &Piece) -> Result<u64> {
        Ok(self.select("toString(count())", piece, self.reads_final, "").numbers::<1>().await?[0])
    }

    /// The pieces that have rows, in the order of their IDs.
    pub(super) async fn pieces(&self) -> Result<Vec<Piece>> {
        let all = Piece { partition: None, rows: 0 };
        if !self.has_pieces {
            return Ok(vec![Piece { rows: self.count(&all).await?, ..all }]);
        }
        let each = " GROUP BY _partition_id ORDER BY _partition_id";
        let counts = self.select("_partition_id, toString(count())", &all, self.reads_final, each).text_rows().await?;
        counts.into_iter().map(|[id, rows]| Ok(Piece { partition: Some(id), rows: number(&rows)? })).collect()
    }

    /// The count of a piece's rows, and the sum of `hash` over them.
    async fn digest(&self, piece: &Piece, hash: &str, is_final: bool) -> Result<[u64; 2]> {
        let query = self.select(&format!("toString(count()), toString(sum({hash}))"), piece, is_final, "");
        let is_one_partition = piece.partition.is_some().into();
        query.preferring(&[("do_not_merge_across_partitions_select_final", is_one_partition)]).numbers().await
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
        // Under FINAL, it does not matter which merges have run.
        let folds = [source, target].iter().all(|end| end.storing.folding() != Folding::None);
        let row = row_hash(&columns.selected());
        let hash = if copy.skips_existing { "0" } else { &row };
        if (folds || found == self.rows)
            && source.digest(self, hash, folds || source.reads_final).await? == target.digest(self, hash, folds).await?
        {
            return Ok(false);
        }
        if copy.replaces() {
            return Ok(true);
        }
        let place = self.partition.as_ref().map_or("the target".into(), |id| format!("the target's partition {id}"));
        bail!(
            Usage,
            "{place} has {found} rows that are not the source's {}",
            self.rows;
            "choose <replace>, or <append=true>"
        )
    }
}

/// Whether each row has the same partition in both tables. A key such as `toDate(time)` depends on the server's zone.
pub(super) fn have_same_partitions([source, target]: [&End; 2], columns: &Columns) -> bool {
    source.has_pieces
        && target.has_pieces
        && source.table.partition_key == target.table.partition_key
        && source.host.client.server().timezone() == target.host.client.server().timezone()
        && columns.are_alike
}
