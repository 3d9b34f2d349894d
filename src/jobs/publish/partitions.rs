//! Replaces whole partitions.

use super::{Publisher, without};
use crate::jobs::host::{in_partitions, partition};
use crate::protocol::release::Feature;
use crate::{Result, TableName};

impl Publisher<'_> {
    /// Puts the `staged` partitions in the place of the target's, and drops `others`.
    pub(in crate::jobs) async fn replace_partitions(&self, staged: &[String], others: &[String]) -> Result<()> {
        let target = &self.target.name;
        let removed_rows = self.host().count(target, &in_partitions(&[staged, others].concat())).await?;
        // A Replicated database drops a partition on one shard only, and replaces it on all.
        let drops = match self.host().shards {
            Some(_) => self.replacing(others),
            None => others.iter().map(|id| format!("DROP {}", partition(id))).collect(),
        };
        self.alter(target, self.replacing(staged).into_iter().chain(drops).collect()).await?;
        if removed_rows > 0 && !self.target.shares_parts() {
            self.remove_replaced_parts(target).await?;
        }
        self.note_removed(removed_rows);
        Ok(())
    }

    /// Drops the target's partitions that are not among `kept`.
    pub(in crate::jobs) async fn drop_all_but(&self, kept: &[String]) -> Result<()> {
        self.replace_partitions(&[], &self.partitions_beside(kept).await?).await
    }

    pub(super) async fn partitions_beside(&self, kept: &[String]) -> Result<Vec<String>> {
        Ok(without(self.host().partitions(&self.target.name).await?, kept))
    }

    /// Adds one staged partition to the target.
    pub(in crate::jobs) async fn attach_partition(&self, id: &str) -> Result<()> {
        self.alter(&self.target.name, attaching(&[id.to_owned()], &self.staging.table())).await
    }

    pub(super) fn replacing(&self, ids: &[String]) -> Vec<String> {
        let staging = self.host().stored(&self.staging.table());
        ids.iter().map(|id| format!("REPLACE {} FROM {staging}", partition(id))).collect()
    }

    /// The commands that add all `staged` partitions, in one step where the release can.
    pub(super) fn attaching_all(&self, staged: &[String]) -> Vec<String> {
        let (host, staging) = (self.host(), self.staging.table());
        // Another shard may be of an older release.
        match !staged.is_empty()
            && host.shards.is_none()
            && host.settings().release().has(Feature::AttachingAllPartitions)
        {
            true => vec![format!("ATTACH PARTITION ALL FROM {staging}")],
            false => attaching(staged, &host.stored(&staging)),
        }
    }

    /// Replaced parts stay on the disk for a while, and a crash meanwhile brings them back. Dropping a partition
    /// removes them, even one that does not exist.
    async fn remove_replaced_parts(&self, table: &TableName) -> Result<()> {
        match self.alter(table, vec![format!("DROP {}", partition("none"))]).await {
            Err(error) if error.code().is_some() => Ok(()),
            outcome => outcome,
        }
    }
}

pub(super) fn attaching(ids: &[String], from: &TableName) -> Vec<String> {
    ids.iter().map(|id| format!("ATTACH {} FROM {from}", partition(id))).collect()
}
