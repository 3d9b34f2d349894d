//! An append with a token, which the target itself knows again.
//!
//! A table remembers tokens only for rows that are inserted, so the staged rows are. A file that makes one block gets the
//! token that a plain insert would give it. A larger one goes a part at a time, with the part's number in its token. The
//! same file gives the same parts, since files arrive in turn and their parts do not merge.

use std::collections::{HashMap, HashSet};

use super::{Input, Publisher};
use crate::Result;
use crate::client::catalog::{ColumnFacts, TableFacts};
use crate::client::{TOKEN_SETTING, number, part_token};
use crate::error::bail;
use crate::jobs::host::{Host, Part};
use crate::sql::quote;

/// The most that a server usually joins into one block.
const BLOCK_ROWS: u64 = 1 << 20;
const BLOCK_BYTES: u64 = 256 << 20;
/// Under these, parts are read in order and written as one block.
const SETTINGS: [(&str, u64); 8] = [
    ("max_block_size", 2 * BLOCK_ROWS),
    ("max_partitions_per_insert_block", 0),
    ("max_threads", 1),
    ("max_insert_threads", 1),
    ("min_insert_block_size_rows", 1 << 40),
    ("min_insert_block_size_bytes", 1 << 40),
    ("insert_allow_materialized_columns", 1),
    ("async_insert", 0),
];

/// Refuses a target that would take the rows again, itself or in a view. Without `given` columns, the rows have all.
pub(super) async fn check(host: &Host, target: &TableFacts, given: &[String]) -> Result<()> {
    let list = if given.is_empty() { String::new() } else { format!(" ({})", quote::identifiers(given)) };
    host.query(format!("INSERT INTO {}{list} SELECT", target.name)).honouring_token().await.map(drop)
}

impl Publisher<'_> {
    pub(super) async fn append_with_token(&self, token: &str, input: &Input) -> Result<()> {
        let (host, target, staging) = (self.host(), &self.target.name, self.staging.table());
        check(host, &self.target, if let Input::Rows(.., given) = input { given } else { &[] }).await?;
        let mut parts = host.parts(&staging).await?;
        self.refuse_beyond_window(parts.len()).await?;
        host.refuse_hidden_rows(&staging).await?;
        parts.sort_by_key(|part| part.first_block);
        let blocks = match input {
            Input::Rows(_, files, _) if !files.is_empty() => blocks_of_files(token, files, &parts)?,
            _ => blocks(token, &parts),
        };
        let columns = ColumnFacts::of(host, &staging).await?;
        let columns = quote::identifiers(columns.iter().filter(|column| column.is_stored()).map(|column| &column.name));
        for (token, parts) in blocks {
            let names = quote::strings(parts.iter().map(|part| &part.name));
            // The sort joins them before the insert, which from 26.11 counts the blocks that it is given.
            let rows = format!("SELECT {columns} FROM {staging} WHERE _part IN ({names}) ORDER BY _part, _part_offset");
            let sql = format!("INSERT INTO {target} ({columns}) {rows}");
            let insert = host.query_stored(sql).with_settings_for_repeats().setting(TOKEN_SETTING, token);
            self.change(SETTINGS.iter().fold(insert, |insert, (name, value)| insert.setting(*name, value))).await?;
        }
        Ok(())
    }

    async fn refuse_beyond_window(&self, blocks: usize) -> Result<()> {
        let table = match self.target.passes_rows_to() {
            Some(stored) => TableFacts::find(self.host(), &stored).await?,
            None => Some(self.target.clone()),
        };
        let Some(table) = table.filter(TableFacts::is_merge_tree) else { return Ok(()) };
        let (name, setting) = (&table.name, table.deduplication_window_setting());
        let [window] = table.settings([setting], |sql| self.host().query(sql)).await?;
        if blocks > number::<usize>(&window)? {
            bail!(
                Limit,
                "the load has {blocks} blocks, and {name} knows only its last {window} again; raise its {setting}"
            );
        }
        Ok(())
    }
}

/// `parts` are in the order of their arrival.
fn blocks_of_files<'a>(
    token: &str,
    files: &[(String, u64)],
    mut parts: &'a [Part],
) -> Result<Vec<(String, &'a [Part])>> {
    let mut all = Vec::new();
    for (file, rows) in files.iter().filter(|(_, rows)| *rows > 0) {
        let mut sum = 0;
        let last = parts.iter().position(|part| {
            sum += part.rows;
            sum == *rows
        });
        let Some(last) = last else { bail!(Storage, "the staging table does not have the {rows} rows of {file}") };
        let (own, rest) = parts.split_at(last + 1);
        all.extend(blocks(&part_token(token, file), own));
        parts = rest;
    }
    Ok(all)
}

/// The token and the parts of each insert for one file or stream.
fn blocks<'a>(token: &str, parts: &'a [Part]) -> Vec<(String, &'a [Part])> {
    let total = |size: fn(&Part) -> u64| parts.iter().map(size).sum::<u64>();
    let partitions: HashSet<_> = parts.iter().map(|part| &part.partition).collect();
    let is_small = total(|part| part.rows) <= BLOCK_ROWS && total(|part| part.bytes) <= BLOCK_BYTES;
    if !parts.is_empty() && is_small && partitions.len() == parts.len() {
        return vec![(token.to_owned(), parts)];
    }
    let mut counts = HashMap::new();
    let block = |part: &'a Part| {
        let number = counts.entry(&part.partition).and_modify(|number| *number += 1).or_insert(0);
        (format!("{token}:{}:{number}", part.partition), std::slice::from_ref(part))
    };
    parts.iter().map(block).collect()
}
