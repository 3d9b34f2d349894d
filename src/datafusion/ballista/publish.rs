//! The session's part of an insert: it checks the target, and moves the staged rows into it after the job.
//!
//! `MOVE PARTITION` takes the rows out of the staging table as it adds them to the target, so repeating it adds nothing.

use super::messages::{Insert, Server};
use crate::datafusion::remote::Profile;
use crate::error::{bail, error};
use crate::{Client, ErrorKind, Result, TableName, quote};

const STAGING_PREFIX: &str = "_arrowhouse_staging_";
const TRIES: usize = 3;

#[derive(Clone, Debug)]
pub(super) struct Publisher {
    /// On the one host that has the staging table.
    profile: Profile,
    pub message: Insert,
}

impl Publisher {
    /// Refuses a table for which moving parts would not be the same as inserting rows.
    pub(super) async fn prepare(profile: &Profile, table: &TableName) -> Result<Self> {
        Server::of(profile)?;
        let profile = profile.with_client(&one_host(profile.client()).await?);
        let sql = format!(
            "SELECT t.database, t.engine, d.engine, arrayStringConcat(t.dependencies_table, ', ') \
             FROM system.tables AS t JOIN system.databases AS d ON d.name = t.database \
             WHERE t.database = {} AND t.name = {}",
            table.database_sql(),
            quote::string(table.table())
        );
        let found = profile.query(sql).text_rows().await?.pop();
        let [database, engine, database_engine, views] =
            found.ok_or_else(|| error!(Usage, "there is no table {table}"))?;
        let obstacle =
            if !engine.ends_with("MergeTree") || engine.starts_with("Replicated") || engine.starts_with("Shared") {
                format!("its engine is {engine}, and not an unreplicated MergeTree")
            } else if !matches!(database_engine.as_str(), "Atomic" | "Ordinary") {
                format!("its database's engine is {database_engine}")
            } else if !views.is_empty() {
                format!("its materialized views ({views}) would miss the rows")
            } else if profile.has_deduplication_token() {
                "moved parts would bypass the insert_deduplication_token".into()
            } else {
                let staging = format!("{STAGING_PREFIX}{}", uuid::Uuid::new_v4().simple());
                let message = Insert { server: Server::of(&profile)?, database, table: table.table().into(), staging };
                return Ok(Self { profile, message });
            };
        bail!(Unsupported, "a cluster cannot insert into {table} exactly once: {obstacle}; insert without the cluster")
    }

    /// Publishes what a job has staged, if it succeeded, and drops the staging tables unless they hold the only copy.
    pub(super) async fn finish(&self, staged: Result<u64>) -> Result<u64> {
        let outcome = async { self.publish(staged?).await }.await;
        if !outcome.as_ref().is_err_and(|error| error.may_have_taken_effect()) {
            self.clean_up().await;
        }
        outcome
    }

    /// `reported` is the count that the job gave.
    async fn publish(&self, reported: u64) -> Result<u64> {
        let staged = self.staging_tables().await?.into_iter().find(|[name, _]| *name == self.message.staging);
        let rows = match staged.and_then(|[_, comment]| comment.parse().ok()) {
            Some(rows) => rows,
            // Ballista leaves out a task whose input is empty.
            None if reported == 0 => return Ok(0),
            None => bail!(Storage, "the staging table is gone; no rows were stored"),
        };
        for tries_left in (0..TRIES).rev() {
            match self.move_partitions().await {
                Ok(()) => break,
                Err(error) if tries_left > 0 && matches!(error.kind(), ErrorKind::Connection | ErrorKind::Timeout) => {}
                Err(error) => {
                    let staging = self.message.name(&self.message.staging);
                    return Err(
                        error.with_possible_effect(&format!("the rows that are not yet in the table are in {staging}"))
                    );
                }
            }
        }
        Ok(rows)
    }

    async fn move_partitions(&self) -> Result<()> {
        let Insert { database, table, staging, .. } = &self.message;
        let (from, to) = (self.message.name(staging), self.message.name(table));
        for [id] in self.profile.query(format!("SELECT DISTINCT _partition_id FROM {from}")).text_rows().await? {
            let sql = format!("ALTER TABLE {from} MOVE PARTITION ID {} TO TABLE {to}", quote::string(&id));
            self.profile.query(sql).execute().await?;
        }
        let (database, staging) = (quote::string(database), quote::string(staging));
        let left = format!(
            "SELECT toString(ifNull(total_rows, 0)) FROM system.tables WHERE database = {database} AND name = {staging}"
        );
        match &self.profile.query(left).text_rows().await?[..] {
            [[rows]] if rows == "0" => Ok(()),
            _ => bail!(Storage, "the staging table has rows that this user cannot see"),
        }
    }

    /// The name and the comment of the staging table and of each attempt's.
    async fn staging_tables(&self) -> Result<Vec<[String; 2]>> {
        let (database, prefix) = (quote::string(&self.message.database), quote::string(&self.message.staging));
        let sql = format!(
            "SELECT name, comment FROM system.tables WHERE database = {database} AND startsWith(name, {prefix})"
        );
        self.profile.query(sql).text_rows().await
    }

    pub(super) async fn clean_up(&self) {
        let drop_all = async {
            for [name, _] in self.staging_tables().await? {
                let query = self.profile.query(format!("DROP TABLE IF EXISTS {}", self.message.name(&name)));
                query.setting("max_table_size_to_drop", 0).execute().await?;
            }
            Result::<_>::Ok(())
        };
        if let Err(error) = drop_all.await {
            tracing::warn!("tables named {}… were left behind: {error}", self.message.staging);
        }
    }
}

/// A client for the first host that answers.
async fn one_host(client: &Client) -> Result<Client> {
    let (config, mut outcome) = (client.config(), Ok(client.clone()));
    for host in config.hosts().into_iter().filter(|_| config.hosts().len() > 1) {
        outcome = Client::with_config(config.clone().with_hosts_in_order(vec![host])).await;
        if outcome.is_ok() {
            break;
        }
    }
    outcome
}
