//! An append with a token, which the target itself knows again.
//!
//! A table remembers tokens only for rows that are inserted. So each staged part is inserted as one block, under the
//! token, its partition and its number there. The same input gives the same parts, since they arrive in order and do
//! not merge.

use super::Publisher;
use crate::client::TOKEN_SETTING;
use crate::error::bail;
use crate::jobs::host::Host;
use crate::jobs::table::{ColumnFacts, TableFacts};
use crate::{Result, quote};

/// Under these, a part is read in order and written as one block.
const SETTINGS: [(&str, u64); 6] = [
    ("max_threads", 1),
    ("max_insert_threads", 1),
    ("min_insert_block_size_rows", 1 << 40),
    ("min_insert_block_size_bytes", 1 << 40),
    ("insert_allow_materialized_columns", 1),
    ("async_insert", 0),
];

/// Refuses a target that would take the rows again, itself or in a view.
pub(super) async fn check(host: &Host, target: &TableFacts) -> Result<()> {
    host.query(format!("INSERT INTO {} SELECT", target.name)).honouring_token().await.map(drop)
}

fn window_setting(target: &TableFacts) -> &'static str {
    if target.is_replicated() { "replicated_deduplication_window" } else { "non_replicated_deduplication_window" }
}

impl Publisher<'_> {
    pub(super) async fn append_with_token(&self, token: &str) -> Result<()> {
        let (host, target, staging) = (self.host(), &self.target.name, self.staging.table());
        check(host, &self.target).await?;
        let parts = host.parts(&staging).await?;
        let (window, _) = self.target.deduplication_window(host).await?;
        if parts.len() as u64 > window {
            bail!(
                Limit,
                "the load has {} blocks, and {target} knows only its last {window} again; raise its {}",
                parts.len(),
                window_setting(&self.target)
            );
        }
        if host.count(&staging, "1").await? != parts.iter().map(|part| part.rows).sum::<u64>() {
            bail!(Unsupported, "a row policy hides some of the staged rows, so they cannot be inserted under a token");
        }
        let columns = ColumnFacts::of(host, &staging).await?;
        let stored = columns.iter().filter(|column| column.is_stored());
        let columns = stored.map(|column| quote::identifier(&column.name)).collect::<Vec<_>>().join(", ");
        for partition in parts.chunk_by(|part, next| part.partition == next.partition) {
            for (number, part) in partition.iter().enumerate() {
                let name = quote::string(&part.name);
                let sql =
                    format!("INSERT INTO {target} ({columns}) SELECT {columns} FROM {staging} WHERE _part = {name}");
                let insert = host
                    .query_stored(sql)
                    .with_settings_for_repeats()
                    .setting(TOKEN_SETTING, format!("{token}:{}:{number}", part.partition));
                self.change(SETTINGS.iter().fold(insert, |insert, (name, value)| insert.setting(*name, value))).await?;
            }
        }
        Ok(())
    }
}
