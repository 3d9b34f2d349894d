//! Keeps a replace of partitions from removing rows that the user has not named.

use super::Publisher;
use super::condition::matches;
use crate::Result;
use crate::client::catalog::{ColumnFacts, ColumnKind};
use crate::error::bail;
use crate::jobs::host::in_partitions;
use crate::sql::quote;

/// The rows that an input stands for.
#[derive(Clone, Debug)]
pub(crate) enum Scope {
    /// All of each partition that it has rows for.
    All,
    /// Those that meet a copy's filter.
    Filter(String),
    /// Those that have the values of its folders, as in `day=2026-01-01/`.
    #[cfg_attr(not(feature = "store"), expect(dead_code, reason = "only files have folders"))]
    Folders(Vec<FolderKey>),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct FolderKey {
    pub name: String,
    pub is_date: bool,
}

impl FolderKey {
    /// Its values for a row of the table. A key that is no column may still name a span of time.
    fn expressions(&self, columns: &[ColumnFacts]) -> Vec<String> {
        let named = columns.iter().find(|column| column.name == self.name);
        let named = named.or_else(|| columns.iter().find(|column| column.name.eq_ignore_ascii_case(&self.name)));
        if let Some(column) = named.filter(|column| column.kind != ColumnKind::Ephemeral) {
            return vec![quote::identifier(&column.name)];
        }
        let pattern = match self.name.to_ascii_lowercase().as_str() {
            "hour" => "%F %H",
            "day" | "date" | "dt" => "%F",
            "month" => "%Y-%m",
            _ if self.is_date => "%F",
            _ => return Vec::new(),
        };
        let times = columns.iter().filter(|column| column.is_in_partition_key && column.type_name.contains("Date"));
        times.map(|column| format!("formatDateTime({}, '{pattern}')", quote::identifier(&column.name))).collect()
    }
}

impl Publisher<'_> {
    pub(in crate::jobs) async fn refuse_rows_beyond_scope(&self, partitions: &[String]) -> Result<()> {
        let (host, target) = (self.host(), &self.target.name);
        let (is_named, finer) = match &self.staging.scope {
            Scope::All => return Ok(()),
            Scope::Filter(condition) => (matches(condition), "the filter is".to_owned()),
            Scope::Folders(keys) => {
                let columns = ColumnFacts::of(host, target).await?;
                let values: Vec<_> = keys.iter().flat_map(|key| key.expressions(&columns)).collect();
                if values.is_empty() {
                    return Ok(());
                }
                let folder = format!("formatRow('RowBinary', {})", values.join(", "));
                let names: Vec<_> = keys.iter().map(|key| key.name.as_str()).collect();
                let is_named = format!("({folder} GLOBAL IN (SELECT {folder} FROM {}))", self.staging.table());
                (is_named, format!("the folders by {} are", names.join(", ")))
            }
        };
        host.refuse_hidden_rows(target).await?;
        let others = host.count(target, &format!("{} AND NOT {is_named}", in_partitions(partitions))).await?;
        if others > 0 {
            bail!(
                Usage,
                "{finer} finer than the partition key of {target}, {}, so replacing its partitions would remove \
                 {others} other rows",
                self.target.partition_key;
                "name the rows to replace with <replace_where>"
            );
        }
        Ok(())
    }
}
