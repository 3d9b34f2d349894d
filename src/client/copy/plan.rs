//! Decides which partitions are copied, before any is.

use super::CopyTable;
use super::columns::Columns;
use crate::client::staging::{Host, TableFacts};
use crate::error::bail;
use crate::{Result, quote};

/// A table on its server.
pub(super) struct End {
    pub host: Host,
    pub table: TableFacts,
}

/// The rows of one partition, or all of them.
#[derive(Clone, Debug)]
pub(super) struct Piece {
    pub partition: Option<String>,
    pub rows: u64,
}

impl Piece {
    /// `t WHERE …`
    pub(super) fn of(&self, end: &End, copy: &CopyTable) -> String {
        let partition = self.partition.iter().map(|id| format!("_partition_id = {}", quote::string(id)));
        // The filter may end with a comment.
        let terms: Vec<_> = partition.chain(copy.filter.iter().map(|filter| format!("({filter}\n)"))).collect();
        let condition = if terms.is_empty() { String::new() } else { format!(" WHERE {}", terms.join(" AND ")) };
        format!("{}{condition}", end.table.name)
    }

    pub(super) async fn count(&self, end: &End, copy: &CopyTable) -> Result<u64> {
        let counts = end.host.counts(format!("SELECT '', toString(count()) FROM {}", self.of(end, copy))).await?;
        Ok(counts.first().map_or(0, |(_, rows)| *rows))
    }

    async fn checksum(&self, end: &End, copy: &CopyTable, columns: &Columns) -> Result<Vec<[String; 1]>> {
        let row = format!("cityHash64(formatRow('RowBinary', {}))", columns.selected());
        end.host.query(format!("SELECT toString(sum({row})) FROM {}", self.of(end, copy))).text_rows().await
    }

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
        if found == 0 || copy.replace.is_some() {
            return Ok(true);
        }
        if found == self.rows
            && self.checksum(source, copy, columns).await? == self.checksum(target, copy, columns).await?
        {
            return Ok(false);
        }
        let place = self.partition.as_ref().map_or("the target".into(), |id| format!("the target's partition {id}"));
        bail!(
            Usage,
            "{place} has {found} rows that are not the source's {}; choose the option replace, or the option append; \
             no rows were copied",
            self.rows
        )
    }
}

/// The pieces that have rows.
pub(super) async fn pieces(end: &End, copy: &CopyTable) -> Result<Vec<Piece>> {
    let all = Piece { partition: None, rows: 0 };
    if !end.table.has_partitions() {
        return Ok(vec![Piece { rows: all.count(end, copy).await?, ..all }]);
    }
    let sql = format!("SELECT _partition_id, toString(count()) FROM {} GROUP BY _partition_id", all.of(end, copy));
    Ok(end.host.counts(sql).await?.into_iter().map(|(id, rows)| Piece { partition: Some(id), rows }).collect())
}

/// Whether each row has the same partition in both tables. A key such as `toDate(time)` depends on the server's zone.
pub(super) fn have_same_partitions([source, target]: [&End; 2], columns: &Columns) -> bool {
    source.table.has_partitions()
        && source.table.partition_key == target.table.partition_key
        && source.host.client.server().timezone() == target.host.client.server().timezone()
        && columns.are_alike
}
