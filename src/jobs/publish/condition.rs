//! Replaces the rows that meet a condition.
//!
//! One statement deletes them and then adds the staged parts. Rewriting their partitions instead would lose the rows
//! that others insert meanwhile.

use super::{Publisher, without};
use crate::Result;
use crate::client::catalog::{ColumnFacts, ColumnKind, Folding, TableFacts};
use crate::error::bail;
use crate::jobs::host::{Host, bracketed, in_partitions, partition};
use crate::sql::functions::reads_local_time;
use crate::sql::on_shard::tells_of_its_server;
use crate::sql::quote;
use crate::sql::tokens::tokens;

pub(super) async fn check(host: &Host, target: &TableFacts, condition: &str) -> Result<()> {
    let words = tokens(condition);
    if words.is_empty() {
        bail!(Usage, "the condition for the rows to replace is empty");
    }
    if host.shards.is_some() && tells_of_its_server(&tokens(&bracketed(condition))) {
        bail!(Unsupported, "each shard would read this condition in its own way; name the rows by their columns");
    }
    let probe = format!("SELECT 1 FROM {} WHERE {} LIMIT 0", target.name, matches(condition));
    host.query(probe).execute().await.map_err(|error| error.context("the condition for the rows to replace"))?;
    // A mutation knows neither, and would say so only after the load.
    let columns = ColumnFacts::of(host, &target.name).await?;
    if let Some(alias) = columns.iter().find(|column| column.kind == ColumnKind::Alias && column.is_read_by(condition))
    {
        bail!(Unsupported, "`{}` is an ALIAS column, so write its expression in the condition instead", alias.name);
    }
    let is_table =
        |name| name == target.name.table() && columns.iter().all(|column| !column.is_read_by(&quote::identifier(name)));
    if words.windows(2).any(|pair| pair[0].name().is_some_and(is_table) && pair[1].is_symbol(".")) {
        bail!(Unsupported, "name the columns in the condition without their table");
    }
    let has_no_zone = |it: &&ColumnFacts| it.type_name.contains("DateTime") && !it.type_name.contains('\'');
    let reads_times = columns.iter().filter(has_no_zone).any(|column| column.is_read_by(condition));
    let depends_on_zone = reads_times || reads_local_time(&tokens(&bracketed(condition)));
    if let Some(shards) = &host.shards {
        let reads_table =
            words.windows(2).any(|pair| pair[1].is("SELECT") || (pair[0].is("IN") && pair[1].name().is_some()));
        if reads_table || (depends_on_zone && !shards.has_one_zone) {
            bail!(Unsupported, "each shard would read this condition with its own tables and in its own time zone");
        }
    }
    let (settings, server_zone) = (host.settings(), host.client.server().timezone());
    if let Some(zone) = settings.own_zone().filter(|zone| *zone != server_zone && depends_on_zone) {
        bail!(
            Unsupported,
            "the server deletes rows in its own zone, {server_zone}, and not in the session_timezone {zone}; leave \
                 that setting out, and name the zone in the condition"
        );
    }
    Ok(())
}

/// 1 or 0, and never NULL.
pub(super) fn matches(condition: &str) -> String {
    format!("if({}, 1, 0)", bracketed(condition))
}

impl Publisher<'_> {
    pub(super) async fn replace_where(&self, condition: &str, staged: &[String]) -> Result<()> {
        let (host, target, term) = (self.host(), &self.target, bracketed(condition));
        self.refuse_hidden_rows().await?;
        self.refuse_rows_outside(condition).await?;
        let staged = &self.staging.fold(staged).await?[..];
        let columns = ColumnFacts::of(host, &target.name).await?;
        let sql = format!("SELECT DISTINCT _partition_id FROM {} WHERE {term}", target.name);
        let matching = host.query_stored(sql).texts().await?;
        if self.names_whole_partitions(condition, &columns) {
            return self.replace_partitions(staged, &without(matching, staged)).await;
        }
        if target.folding() != Folding::None && !target.is_on_keys(condition, &columns) {
            self.fold_split_keys(condition, &[&matching, staged].concat()).await?;
        }
        let removed_rows = host.count(&target.name, &term).await?;
        if removed_rows == 0 {
            return self.alter(&target.name, self.attaching_all(staged)).await;
        }
        let (mut commands, mut later) = (vec![format!("DELETE WHERE {term}")], self.attaching_all(staged));
        // A Replicated database takes no statement that has both.
        if target.has_local_database() {
            commands.append(&mut later);
        }
        let waiting = if host.shards.is_some() { 2 } else { 1 };
        let statement = self.alteration(&target.name, &commands).without_timeout().setting("mutations_sync", waiting);
        self.change(statement.setting("mutations_execute_nondeterministic_on_initiator", 1)).await?;
        self.alter(&target.name, later).await?;
        self.note_removed(removed_rows);
        Ok(())
    }

    async fn refuse_rows_outside(&self, condition: &str) -> Result<()> {
        let outside = self.host().count(&self.staging.table(), &format!("NOT {}", matches(condition))).await?;
        if outside > 0 {
            bail!(Value, "{outside} of the new rows do not meet the condition for the rows to replace");
        }
        Ok(())
    }

    /// Then each partition can change in one step, and nothing has to be rewritten.
    fn names_whole_partitions(&self, condition: &str, columns: &[ColumnFacts]) -> bool {
        let mut read = columns.iter().filter(|column| column.is_read_by(condition));
        let reads_virtual = tokens(condition).iter().any(|word| word.name().is_some_and(|name| name.starts_with('_')));
        !reads_virtual && read.all(|column| column.is_element_of(&self.target.partition_key))
    }

    /// Where only some rows of a sorting key match, deleting them would revive an older version or change a sum.
    async fn fold_split_keys(&self, condition: &str, partitions: &[String]) -> Result<()> {
        let (target, key, matches) = (&self.target.name, self.target.key_hash(), matches(condition));
        let (among, staging) = (in_partitions(partitions), self.staging.table());
        let sql = format!(
            "SELECT DISTINCT _partition_id FROM {target} WHERE {among} AND NOT {matches} AND {key} GLOBAL IN \
             (SELECT {key} FROM {target} WHERE {among} AND {matches} UNION ALL SELECT {key} FROM {staging})"
        );
        for [id] in self.host().query_stored(sql).text_rows().await? {
            if self.target.folding() != Folding::Replaces {
                bail!(
                    Usage,
                    "{target} combines rows that meet the condition with others that do not, so they cannot be \
                     replaced apart; use only the columns of its sorting key in the condition"
                );
            }
            self.merge(&id).await?;
        }
        // On shards, a merge that did nothing cannot fail, since a shard may lack the partition.
        let split =
            format!("SELECT 1 FROM {target} WHERE {among} GROUP BY {key} HAVING min({matches}) < max({matches})");
        if self.host().shards.is_some()
            && self.host().query_stored(format!("SELECT '' FROM ({split}) LIMIT 1")).text_value().await?.is_some()
        {
            bail!(Storage, "{target} still has versions of a row on both sides of the condition after a merge");
        }
        Ok(())
    }

    async fn merge(&self, id: &str) -> Result<()> {
        let host = self.host();
        let sql =
            format!("OPTIMIZE TABLE {}{} {} FINAL", host.stored(&self.target.name), host.on_cluster(), partition(id));
        let merge = host.query(sql).without_timeout().setting("optimize_skip_merged_partitions", 0);
        self.hold.change(merge.setting("optimize_throw_if_noop", u8::from(host.shards.is_none()))).await
    }
}
