//! An append without a token. Its staging table stays after a failure, with a mark that a repeat finds.
//!
//! The repeat has staged the rows anew. It asks the target which partitions it has, drops those from its own table,
//! marks that, and goes on as a first try would. So a partition that a marked table lacks has been published.

use std::collections::BTreeMap;

use super::Publisher;
use super::mark::{self, Before, Input, Mark};
use super::partitions::attaching;
use super::witness::{Earlier, Verdict};
use crate::client::catalog::replicas::cluster_of_replicas;
use crate::client::catalog::{Fact, Folding, TableLookup};
use crate::error::bail;
use crate::jobs::host::{Part, partition, rows_in};
use crate::jobs::scratch::{PREFIX, Scratch};
use crate::sql::quote;
use crate::{Result, TableName};

impl Scratch {
    /// The staging table of a try that was cut off, if `target` may have some of the input from one.
    pub(in crate::jobs) async fn interrupted_try(
        &self,
        target: &TableName,
        input: &Input,
    ) -> Result<Option<TableName>> {
        Ok(self.earlier_tries(target, input).await?.first().map(|(name, _)| self.table(name)))
    }

    /// While this job holds the target, any other that has marked its table has failed.
    pub(super) async fn earlier_tries(&self, target: &TableName, input: &Input) -> Result<Vec<(String, Mark)>> {
        let tables = self.tables_named(PREFIX).await?.into_iter();
        Ok(tables.filter_map(|[name, comment]| Some((name, Mark::parse(&comment, target, input)?))).collect())
    }
}

impl Publisher<'_> {
    pub(super) async fn append(&self, input: &Input) -> Result<()> {
        let (host, scratch, staging) = (self.host(), &self.staging.scratch, self.staging.table());
        let tries = scratch.earlier_tries(&self.target.name, input).await?;
        if tries.is_empty() && self.target.is_replicated() && self.target.has_local_database() {
            self.refuse_try_on_another_replica(input).await?;
        }
        self.settle_parts().await?;
        let mut staged = host.partitions(&staging).await?;
        let mut published = BTreeMap::new();
        let latest = tries.iter().max_by_key(|(_, mark)| mark.attempt);
        if let Some((name, mark)) = latest {
            published = self.published_by(name, mark, input, &staged).await?;
            self.drop_staged(published.keys()).await?;
            staged.retain(|id| !published.contains_key(id));
        }
        let mut mark = self.mark(&staged, latest.map_or(0, |(_, mark)| mark.attempt + 1)).await?;
        mark.partitions.extend(published);
        self.take_over(&mark, input, tries).await?;
        match self.hand_over(&staged, mark.moves).await {
            Err(error) if error.code().is_none() && self.has_all(&staged, &mark).await.unwrap_or(false) => {}
            outcome => outcome?,
        }
        if mark.moves { Ok(()) } else { self.drop_staged(staged.iter()).await }
    }

    /// Only that replica has the parts which tell what was published.
    async fn refuse_try_on_another_replica(&self, input: &Input) -> Result<()> {
        let (host, target) = (self.host(), &self.target.name);
        let Ok(Some(cluster)) = cluster_of_replicas(|sql| host.query(sql)).await else { return Ok(()) };
        let lookup =
            TableLookup::starting_with(target.database().unwrap_or_default(), PREFIX).on_every_server(&cluster);
        let asking = |sql| host.query(format!("{sql} SETTINGS skip_unavailable_shards = 1"));
        let tables = lookup.all(&[Fact::COMMENT], asking).await.unwrap_or_default();
        match tables.iter().find(|table| Mark::parse(&table.comment, target, input).is_some()) {
            Some(table) => bail!(
                Storage,
                "an earlier try was cut off while it published these rows, so run this one on the replica that has {}",
                table.name
            ),
            None => Ok(()),
        }
    }

    /// Marks the staging table, which from now on is all that a repeat needs of the earlier `tries`.
    pub(super) async fn take_over(&self, mark: &Mark, input: &Input, tries: Vec<(String, Mark)>) -> Result<()> {
        let (scratch, comment) = (&self.staging.scratch, quote::string(&mark.comment(&self.target.name, input)));
        self.alteration(&self.staging.table(), &[format!("MODIFY COMMENT {comment}")]).execute().await?;
        scratch.keep();
        for (name, _) in tries {
            scratch.drop_table(&name).await?;
        }
        Ok(())
    }

    async fn hand_over(&self, staged: &[String], moves: bool) -> Result<()> {
        if !moves || staged.is_empty() {
            return self.alter(&self.target.name, self.attaching_all(staged)).await;
        }
        let moves: Vec<_> =
            staged.iter().map(|id| format!("MOVE {} TO TABLE {}", partition(id), self.target.name)).collect();
        let statement = self.alteration(&self.staging.table(), &moves);
        self.change(statement.preferring(&[("max_parts_to_move", u32::MAX.into())])).await
    }

    /// Whether a statement whose answer was lost has done its work.
    async fn has_all(&self, staged: &[String], mark: &Mark) -> Result<bool> {
        self.hold.wait_for_changes().await?;
        let own = Earlier::new(self, &self.staging.scratch.name, mark).await?;
        for id in staged {
            if !matches!(own.verdict(id).await?, Verdict::Published) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// A replace of the whole table leaves them nothing to remember.
    pub(super) async fn forget_interrupted_appends(&self) -> Result<()> {
        let scratch = &self.staging.scratch;
        for [name, comment] in scratch.tables_named(PREFIX).await? {
            if comment.starts_with(&mark::start_for(&self.target.name)) {
                scratch.drop_table(&name).await?;
            }
        }
        Ok(())
    }

    /// Leaves the staged parts in the form in which the target will get them.
    async fn settle_parts(&self) -> Result<()> {
        if self.staging.merges() {
            self.staging.stop_merges().await?;
        }
        if !self.target.shares_parts() || !self.staging.deduplicates {
            return Ok(());
        }
        // A replicated table knows only the first of several identical parts, so a repeat would add the others again.
        let staging = self.staging.table();
        for parts in self.host().parts(&staging).await?.chunk_by(|part, next| part.partition == next.partition) {
            let is_twin = |(at, part): (usize, &Part)| parts[..at].iter().any(|other| other.checksum == part.checksum);
            if parts.iter().enumerate().any(is_twin) {
                let merge =
                    self.host().query(format!("OPTIMIZE TABLE {staging} {} FINAL", partition(&parts[0].partition)));
                merge.setting("optimize_throw_if_noop", 1).execute().await?;
            }
        }
        Ok(())
    }

    /// The `staged` partitions that the target has from an earlier try, with what its mark says of them.
    async fn published_by(
        &self,
        name: &str,
        mark: &Mark,
        input: &Input,
        staged: &[String],
    ) -> Result<BTreeMap<String, Before>> {
        self.refuse_hidden_rows().await?;
        let earlier = Earlier::new(self, name, mark).await?;
        if matches!(input, Input::Rows(..)) && !mark.partitions.keys().eq(staged) && mark.table_uuid == self.target.uuid
        {
            bail!(
                Storage,
                "an earlier try was cut off while it published these rows, and had them in other partitions, so this \
                 one cannot tell which are stored; remove them from {}, and drop {}",
                self.target.name,
                earlier.table
            );
        }
        let own = self.host().parts(&self.staging.table()).await?;
        let mut published = BTreeMap::new();
        for (id, before @ (_, _, rows)) in mark.partitions.iter().filter(|(id, _)| staged.contains(id)) {
            match earlier.verdict(id).await? {
                Verdict::Missing => continue,
                Verdict::Published => {}
                Verdict::KnownIfPublished => {
                    self.alter(&self.target.name, attaching(std::slice::from_ref(id), &earlier.table)).await?;
                }
                Verdict::Unknown => return Err(earlier.doubt(id)),
            }
            if matches!(input, Input::Source(_)) && rows_in(&own, id) > *rows {
                bail!(
                    Storage,
                    "an earlier copy was cut off after it added {rows} rows to the partition {id}, and the source now \
                     has more there; drop {} to add all of the rows again",
                    earlier.table;
                    "or choose <replace_where>"
                );
            }
            published.insert(id.clone(), *before);
        }
        Ok(published)
    }

    async fn drop_staged(&self, ids: impl Iterator<Item = &String>) -> Result<()> {
        let drops: Vec<_> = ids.map(|id| format!("DROP {}", partition(id))).collect();
        if !drops.is_empty() {
            self.alteration(&self.staging.table(), &drops).setting("max_partition_size_to_drop", 0).execute().await?;
        }
        Ok(())
    }

    pub(super) async fn mark(&self, staged: &[String], attempt: u32) -> Result<Mark> {
        let parts = self.host().parts(&self.target.name).await?;
        let time = self.host().now().await?;
        let own = self.host().parts(&self.staging.table()).await?;
        let mut partitions: BTreeMap<_, _> = staged.iter().map(|id| (id.clone(), (-1, 0, rows_in(&own, id)))).collect();
        for part in &parts {
            if let Some((last_block, rows, _)) = partitions.get_mut(&part.partition) {
                (*last_block, *rows) = (part.last_block, *rows + part.rows);
            }
        }
        // Once rows are combined, the target cannot show whether it got them. The staging table can, if they left it.
        let combines = matches!(self.target.folding(), Folding::Aggregates | Folding::Cancels);
        let moves = combines && !self.target.shares_parts();
        Ok(Mark { attempt, table_uuid: self.target.uuid.clone(), time, moves, blocks: blocks(&parts), partitions })
    }
}

/// A replicated table numbers each partition's blocks from 0, so this grows with each block that it gains.
pub(super) fn blocks(parts: &[Part]) -> i64 {
    let partitions = parts.chunk_by(|part, next| part.partition == next.partition);
    partitions.filter_map(<[Part]>::last).map(|part| part.last_block + 1).sum()
}
