//! Moves staged rows into their target.
//!
//! A job changes its target with one statement where it can, which the server finishes even if the client is killed.
//! A replace has the same effect however often it runs, and so has an append with a token. Only an append without one
//! has to find out what an earlier try has done.

mod append;
mod condition;
mod exchange;
mod mark;
mod partitions;
mod quorum;
mod scope;
mod shards;
mod tokens;
mod witness;

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

pub(super) use self::exchange::exchange;
pub(crate) use self::mark::Input;
pub(super) use self::mark::is_mark;
#[cfg(feature = "store")]
pub(crate) use self::scope::FolderKey;
pub(crate) use self::scope::Scope;
use super::host::Host;
use super::load::Change;
use super::lock::Hold;
use super::staging::Staging;
use super::table::altered;
use crate::Replace;
use crate::client::catalog::TableFacts;
use crate::client::{cancelled, commit, unless_cancelled};
use crate::error::{bail, error};
use crate::{CancelHandle, Error, Query, Result, TableName};

/// A shard may have no staged rows in a partition that is replaced.
const ON_SHARDS: [(&str, u64); 3] = [
    ("allow_replace_partition_from_empty_source", 1),
    ("max_partition_size_to_drop", 0),
    ("max_parts_to_move", u32::MAX as u64),
];

/// Why staged rows cannot be published to `target`. Under a token they are inserted, and so reach its views.
pub(super) fn obstacle(host: &Host, target: &TableFacts) -> Option<String> {
    match host.token() {
        Some(_) if target.engine == "Distributed" || target.is_merge_tree() => None,
        _ => (target.obstacle_to_staging())
            .or_else(|| target.obstacle_of_views())
            .or_else(|| quorum::obstacle(host, target)),
    }
}

/// Refuses a change before any row is staged for it.
pub(super) async fn check(host: &Host, target: &TableFacts, change: &Change) -> Result<()> {
    match change {
        Change::Append if host.token().is_some() => tokens::check(host, target, &[]).await,
        Change::Replace(Replace::Partitions) if !target.has_partition_key() => bail!(
            Usage,
            "{} has no partition key, so replacing partitions would remove all of its rows",
            target.name;
            "name the rows to replace with <replace_where>, or replace the table"
        ),
        Change::ReplaceWhere(condition) => condition::check(host, target, condition).await,
        _ => Ok(()),
    }
}

/// A job that holds its target.
pub(super) struct Publisher<'a> {
    staging: &'a Staging,
    hold: &'a Hold,
    /// As it is now that it is held.
    target: TableFacts,
    cancel: Option<&'a CancelHandle>,
    /// Whether a statement that changes the target has been sent.
    has_begun: AtomicBool,
    removed_rows: AtomicU64,
}

impl Staging {
    /// Publishes the `input`, if staging it succeeded, and cleans up. Returns how many rows were removed.
    pub(crate) async fn finish(&self, input: Result<Input>, cancel: Option<&CancelHandle>) -> Result<u64> {
        let mut own_hold = None;
        let ready = async {
            let input = input?;
            let hold = match &self.hold {
                Some(hold) => hold,
                None => own_hold.insert(unless_cancelled(cancel, Hold::take(self.host(), &self.target)).await?),
            };
            Ok((input, Publisher::new(self, hold, cancel).await?))
        };
        let (input, publisher) = match ready.await {
            Ok(ready) => ready,
            Err(error) => {
                self.scratch.discard().await;
                return Err(Error::without_stored_rows(error));
            }
        };
        let outcome = Box::pin(publisher.publish(&input)).await;
        publisher.conclude(outcome).await.map(|()| publisher.removed_rows())
    }
}

impl<'a> Publisher<'a> {
    pub(super) async fn new(staging: &'a Staging, hold: &'a Hold, cancel: Option<&'a CancelHandle>) -> Result<Self> {
        let target = TableFacts::of(staging.host(), &staging.target.name).await?;
        if let Some(obstacle) = obstacle(staging.host(), &target) {
            bail!(Unsupported, "{} has changed during the job: {obstacle}", target.name);
        }
        let structure =
            |it: &TableFacts| [it.layout().0, &it.engine, &it.partition_key, &it.sorting_key].map(str::to_owned);
        if structure(&target) != structure(&staging.target) {
            return Err(altered(&target.name));
        }
        target.catch_up(staging.host()).await?;
        let publisher = Self { staging, hold, target, cancel, has_begun: false.into(), removed_rows: 0.into() };
        publisher.replicas_needed().await?;
        Ok(publisher)
    }

    async fn publish(&self, input: &Input) -> Result<()> {
        self.staging.catch_up().await?;
        let staged = self.host().partitions(&self.staging.table()).await?;
        // A table that is gone has no partitions either.
        self.host().query(format!("SELECT 1 FROM {} LIMIT 0", self.staging.table())).execute().await?;
        let published = match (&self.staging.change, self.host().token()) {
            (Change::Append, Some(token)) => self.append_with_token(&token, input).await,
            (Change::Append, None) if self.host().shards.is_some() => self.append_to_shards(input, &staged).await,
            (Change::Append, None) => self.append(input).await,
            (Change::Replace(Replace::Partitions), _) => {
                self.refuse_rows_beyond_scope(&staged).await?;
                let left = self.staging.fold(&staged).await?;
                self.replace_partitions(&left, &without(staged.clone(), &left)).await
            }
            (Change::Replace(Replace::Table), _) => self.replace_table(&staged).await,
            (Change::ReplaceWhere(condition), _) => self.replace_where(condition, &staged).await,
        };
        published?;
        self.wait_for_quorum(&staged).await
    }

    /// Cleans up after the work whose `outcome` this is, and says in an error what a user can do.
    pub(super) async fn conclude<T>(&self, outcome: Result<T>) -> Result<T> {
        let scratch = &self.staging.scratch;
        let error = match outcome.and_then(|value| self.confirm().map(|()| value)) {
            Ok(value) => {
                self.refuse_new_views().await?;
                scratch.clear_leftovers(Some(self.hold)).await;
                scratch.discard().await;
                return Ok(value);
            }
            Err(error) => error,
        };
        let has_begun = self.has_begun.load(Ordering::Relaxed);
        if !scratch.is_kept() {
            // A statement whose answer was lost may still read the staging table.
            if !has_begun || self.hold.wait_for_changes().await.is_ok() {
                scratch.discard().await;
            }
        }
        Err(match has_begun {
            false => error.without_stored_rows(),
            true => error
                .without_effect("publishing has begun")
                .with_possible_effect("once the cause is gone, run the same job again to finish it"),
        })
    }

    /// The last point at which a job that is run again stores each row once.
    fn confirm(&self) -> Result<()> {
        self.hold.check()?;
        commit(self.cancel)
    }

    /// Nothing keeps a view from being created between the last look and the change.
    async fn refuse_new_views(&self) -> Result<()> {
        let now = TableFacts::find(self.host(), &self.target.name).await.ok().flatten();
        let Some(now) = now.filter(|now| obstacle(self.host(), now).is_some()) else { return Ok(()) };
        self.staging.scratch.discard().await;
        let error = error!(
            Unsupported,
            "the materialized views {} were created meanwhile, and may lack the rows",
            now.view_names()
        );
        Err(error.with_possible_effect(&format!("{} itself has them all", now.name)))
    }

    pub(super) fn removed_rows(&self) -> u64 {
        self.removed_rows.load(Ordering::Relaxed)
    }

    fn note_removed(&self, rows: u64) {
        self.removed_rows.fetch_add(rows, Ordering::Relaxed);
    }

    async fn refuse_hidden_rows(&self) -> Result<()> {
        self.host().refuse_hidden_rows(&self.target.name).await?;
        self.host().refuse_hidden_rows(&self.staging.table()).await
    }

    fn host(&self) -> &Host {
        self.staging.host()
    }

    fn begin_change(&self) -> Result<()> {
        if self.cancel.is_some_and(CancelHandle::is_cancelled) {
            return Err(cancelled());
        }
        self.has_begun.store(true, Ordering::Relaxed);
        Ok(())
    }

    /// Runs a statement that changes the target.
    async fn change(&self, statement: Query) -> Result<()> {
        self.begin_change()?;
        self.hold.change(statement).await
    }

    /// Changes the target with as few `ALTER`s of `table` as the server allows.
    async fn alter(&self, table: &TableName, commands: Vec<String>) -> Result<()> {
        for statement in self.alterations(table, &commands) {
            self.change(statement).await?;
        }
        Ok(())
    }

    /// A Replicated database of several shards fails at the second command on partitions in one statement.
    fn alterations(&self, table: &TableName, commands: &[String]) -> Vec<Query> {
        let is_one_each = self.host().shards.as_ref().is_some_and(|shards| shards.has_replicated_database);
        commands.chunks(if is_one_each { 1 } else { usize::MAX }).map(|some| self.alteration(table, some)).collect()
    }

    fn alteration(&self, table: &TableName, commands: &[String]) -> Query {
        let host = self.host();
        let sql = format!("ALTER TABLE {} {}", host.everywhere(&host.stored(table)), commands.join(", "));
        let statement = host.query(sql).allowing_any_type();
        match host.shards {
            Some(_) => statement.preferring(&ON_SHARDS),
            None => statement,
        }
    }
}

fn without(mut ids: Vec<String>, others: &[String]) -> Vec<String> {
    let others: HashSet<_> = others.iter().collect();
    ids.retain(|id| !others.contains(id));
    ids
}
