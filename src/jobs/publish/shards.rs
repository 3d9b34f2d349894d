//! An append without a token, to all shards with one statement.
//!
//! That statement can be run again. Plain parts move, and so leave the staging table. Replicated ones are attached, and
//! their table knows them again. So a repeat takes the parts of the marked try in the place of its own, and publishes
//! those. It keeps its own only for a partition that has been emptied since.

use super::Publisher;
use super::mark::{Input, Mark};
use super::partitions::attaching;
use super::witness::Earlier;
use crate::Result;
use crate::client::catalog::Folding;
use crate::error::bail;
use crate::jobs::host::{partition, rows_in};

impl Publisher<'_> {
    pub(super) async fn append_to_shards(&self, input: &Input, staged: &[String]) -> Result<()> {
        let (host, staging) = (self.host(), self.staging.table());
        let tries = self.staging.scratch.earlier_tries(&self.target.name, input).await?;
        let latest = tries.iter().filter(|(_, mark)| mark.table_uuid == self.target.uuid);
        let mut mark = self.mark(staged, 0).await?;
        if let Some((name, earlier)) = latest.max_by_key(|(_, mark)| mark.attempt) {
            let inherited = self.inherit(name, earlier, input, staged).await?;
            mark = Mark { attempt: earlier.attempt + 1, time: earlier.time, blocks: earlier.blocks, ..mark };
            mark.partitions
                .extend(inherited.into_iter().filter_map(|id| Some((id.clone(), *earlier.partitions.get(&id)?))));
        }
        self.take_over(&mark, input, tries).await?;
        let (left, target) = (host.partitions(&staging).await?, host.stored(&self.target.name));
        if self.target.shares_parts() {
            return self.alter(&self.target.name, attaching(&left, &host.stored(&staging))).await;
        }
        // A part that has moved stays on the disk until its partition is dropped, and a crash would bring it back.
        let moves = left.iter().map(|id| format!("MOVE {0} TO TABLE {target}, DROP {0}", partition(id)));
        self.alter(&staging, moves.collect()).await
    }

    /// Puts what an earlier try has left in the place of the staged rows. Returns the partitions for which it has.
    async fn inherit(&self, name: &str, mark: &Mark, input: &Input, staged: &[String]) -> Result<Vec<String>> {
        let (host, target, staging) = (self.host(), &self.target.name, self.staging.table());
        let earlier = Earlier::new(self, name, mark).await?;
        let (own_parts, target_parts) = (host.parts(&staging).await?, host.parts(target).await?);
        let doubt = format!("an earlier try was cut off while it published these rows to {target}");
        let way_out = format!("remove them from it, and drop {} on all servers", earlier.table);
        if self.target.shares_parts() && !earlier.is_within_window().await? {
            bail!(Storage, "{doubt}, too long ago for this one to tell whether they are stored; {way_out}");
        }
        let has_same_partitions = mark.partitions.keys().eq(staged);
        let mut inherited = Vec::new();
        for (id, (_, rows_before, rows)) in &mark.partitions {
            if matches!(input, Input::Source(_)) && rows_in(&own_parts, id) > *rows {
                bail!(Storage, "{doubt}, and the source now has more in the partition {id}; {way_out}");
            }
            let is_emptied = staged.contains(id) && rows_in(&target_parts, id) == 0;
            if is_emptied && self.target.folding() == Folding::Cancels && *rows_before > 0 {
                bail!(Storage, "{doubt}, and this one cannot tell whether they emptied the partition {id}; {way_out}");
            }
            inherited.extend((!is_emptied).then(|| id.clone()));
        }
        // A default such as `now()` can put the same input into other partitions.
        if matches!(input, Input::Rows(..)) && !has_same_partitions {
            bail!(
                Storage,
                "{doubt}, and had them in other partitions, so this one cannot tell which are stored; {way_out}"
            );
        }
        let replaces = inherited.iter().map(|id| format!("REPLACE {} FROM {}", partition(id), earlier.table));
        for statement in self.alterations(&staging, &Vec::from_iter(replaces)) {
            statement.execute().await?;
        }
        Ok(inherited)
    }
}
