//! Moves staged rows into their target.

use std::sync::atomic::Ordering;
use std::time::Duration;

use super::lock::ID_IN_USE;
use super::{Content, Replace, Staging};
use crate::client::cancel::cancelled;
use crate::{CancelHandle, ErrorKind, Result, quote};

/// How often a step is tried on a broken connection.
const TRIES: usize = 3;
const PAUSE: Duration = Duration::from_millis(50);

impl Staging {
    /// Publishes what was `staged`, if that succeeded, and drops the staging table unless a repeat needs it.
    pub(crate) async fn finish(
        &self,
        staged: Result<Content>,
        replace: Option<Replace>,
        cancel: Option<&CancelHandle>,
    ) -> Result<u64> {
        let begun = async {
            let content = staged?;
            check(cancel)?;
            Ok((self.begin(content, replace).await?, content.rows))
        };
        let (name, rows) = match begun.await {
            Ok(begun) => begun,
            Err(error) => {
                self.discard().await;
                return Err(crate::Error::without_effect(error, "no rows were stored"));
            }
        };
        self.publish(&name, replace, cancel).await.map_err(|error| {
            let table = self.target.beside(&name);
            error.with_possible_effect(&format!(
                "publishing has begun, so {table} stays until the same load is run again"
            ))
        })?;
        Ok(rows)
    }

    /// Returns the table to publish from, which from now on outlasts a failure.
    async fn begin(&self, content: Content, replace: Option<Replace>) -> Result<String> {
        if replace.is_none() {
            if let Some(earlier) = self.interrupted(content).await? {
                self.discard().await;
                return Ok(earlier);
            }
            if self.target.is_replicated() {
                self.stop_merges().await?;
            }
        }
        let mark = quote::string(&self.mark(content, replace));
        self.host.query(format!("ALTER TABLE {} MODIFY COMMENT {mark}", self.table())).execute().await?;
        self.is_settled.store(true, Ordering::Relaxed);
        Ok(self.name.clone())
    }

    /// Keeps the staged parts as they are. A replicated table knows a part that it already has by its checksum.
    pub(crate) async fn stop_merges(&self) -> Result<()> {
        let (table, most_parts) = (self.table(), u32::MAX);
        let settings = format!(
            "max_bytes_to_merge_at_max_space_in_pool = 0, parts_to_delay_insert = {most_parts}, \
             parts_to_throw_insert = {most_parts}"
        );
        self.host.query(format!("ALTER TABLE {table} MODIFY SETTING {settings}")).allowing_any_type().execute().await?;
        let merges = format!("SELECT result_part_name FROM system.merges WHERE {}", table.is_in("table"));
        while !self.host.query(&merges).text_rows::<1>().await?.is_empty() {
            tokio::time::sleep(PAUSE).await;
        }
        Ok(())
    }

    async fn publish(&self, name: &str, replace: Option<Replace>, cancel: Option<&CancelHandle>) -> Result<()> {
        let staged = self.host.partitions(&self.target.beside(name)).await?;
        let partitions: Vec<_> = staged.into_iter().map(|(id, _)| id).collect();
        // A table that is gone has no partitions either.
        self.host.query(format!("SELECT 1 FROM {} LIMIT 0", self.target.beside(name))).execute().await?;
        for id in &partitions {
            check(cancel)?;
            self.publish_partition(name, id, replace.is_some()).await?;
        }
        self.complete(replace, &partitions).await?;
        self.drop_own().await?;
        if name == self.name { Ok(()) } else { self.drop_table(name).await }
    }

    /// The steps after `partitions` are published.
    pub(crate) async fn complete(&self, replace: Option<Replace>, partitions: &[String]) -> Result<()> {
        let target = &self.target.name;
        if replace == Some(Replace::Table) {
            self.target.catch_up(&self.host).await?;
            for (id, _) in self.host.partitions(target).await?.iter().filter(|(id, _)| !partitions.contains(id)) {
                self.step(&self.name, id, format!("ALTER TABLE {target} DROP PARTITION ID {}", quote::string(id)))
                    .await?;
            }
        }
        let outdated = match replace {
            Some(replace) => self.outdated_by(replace, partitions).await?,
            None => Vec::new(),
        };
        self.clear_leftovers(|name| outdated.iter().any(|it| it == name)).await;
        Ok(())
    }

    /// A move takes the rows out of the staging table as it adds them, but needs two tables of the same kind.
    pub(crate) async fn publish_partition(&self, name: &str, id: &str, replaces: bool) -> Result<()> {
        let (from, to, partition) =
            (self.target.beside(name), &self.target.name, format!("PARTITION ID {}", quote::string(id)));
        if replaces {
            self.step(name, id, format!("ALTER TABLE {to} REPLACE {partition} FROM {from}")).await
        } else if self.target.is_replicated() {
            self.merge_twins(name, id).await?;
            self.step(name, id, format!("ALTER TABLE {to} ATTACH {partition} FROM {from}")).await?;
            self.step(name, id, format!("ALTER TABLE {from} DROP {partition}")).await
        } else {
            self.step(name, id, format!("ALTER TABLE {from} MOVE {partition} TO TABLE {to}")).await
        }
    }

    /// A replicated table knows only the first of several identical parts, so a repeat would add the others again.
    async fn merge_twins(&self, name: &str, id: &str) -> Result<()> {
        let (table, partition) = (self.target.beside(name), quote::string(id));
        let twins = format!(
            "SELECT any(name) FROM system.parts WHERE {} AND active AND rows > 0 AND partition_id = {partition} \
             GROUP BY hash_of_all_files HAVING count() > 1",
            table.is_in("table")
        );
        if self.host.query(twins).text_rows::<1>().await?.is_empty() {
            return Ok(());
        }
        let merge =
            format!("OPTIMIZE TABLE {table} PARTITION ID {partition} FINAL SETTINGS optimize_throw_if_noop = 1");
        self.step(name, id, merge).await
    }

    /// Its query id makes a step wait for an earlier try that the server is still running.
    async fn step(&self, name: &str, partition: &str, sql: String) -> Result<()> {
        let query = self.host.query(sql).query_id(format!("{name}:{partition}")).allowing_any_type();
        let (query, mut tries) =
            (query.setting("max_partition_size_to_drop", 0).setting("replace_running_query", 0), 1);
        loop {
            match query.clone().execute().await {
                Err(error) if error.code() == Some(ID_IN_USE) => tokio::time::sleep(PAUSE).await,
                Err(error) if tries < TRIES && matches!(error.kind(), ErrorKind::Connection | ErrorKind::Timeout) => {
                    tries += 1
                }
                outcome => return outcome.map(drop),
            }
        }
    }
}

fn check(cancel: Option<&CancelHandle>) -> Result<()> {
    if cancel.is_some_and(CancelHandle::is_cancelled) { Err(cancelled()) } else { Ok(()) }
}
