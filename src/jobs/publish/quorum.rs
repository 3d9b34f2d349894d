//! `insert_quorum`, which the server applies to inserts and not to parts that a table is handed.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use super::Publisher;
use crate::Result;
use crate::client::catalog::TableFacts;
use crate::error::bail;
use crate::jobs::host::{Host, Part};

const POLL: Duration = Duration::from_millis(100);
const USUAL_TIMEOUT_MILLIS: f64 = 600_000.0;

/// The setting's value, if it asks for more than this replica.
fn quorum(host: &Host, target: &TableFacts) -> Option<String> {
    let value = host.settings().get("insert_quorum").map(str::to_owned);
    value.filter(|value| target.is_replicated() && (value == "auto" || value.parse().is_ok_and(|count: u64| count > 1)))
}

/// Such a table gives sequential reads only the parts up to its last insert, and fails them once that is replaced.
pub(super) fn obstacle(host: &Host, target: &TableFacts) -> Option<String> {
    let is_sequential = quorum(host, target).is_some() && host.settings().flag("insert_quorum_parallel") == Some(false);
    is_sequential.then(|| "under insert_quorum_parallel = 0, sequential reads would not see them".into())
}

impl Publisher<'_> {
    /// How many replicas have to have the rows. It fails if too few are up.
    ///
    /// On shards it is `None`, since each statement waits for all replicas there.
    pub(super) async fn replicas_needed(&self) -> Result<Option<u64>> {
        let (host, target) = (self.host(), &self.target.name);
        let Some(quorum) = quorum(host, &self.target).filter(|_| host.shards.is_none() && host.token().is_none())
        else {
            return Ok(None);
        };
        let counts = "toString(active_replicas), toString(total_replicas)";
        let counts = host.query(format!("SELECT {counts} FROM system.replicas WHERE {}", target.is_in("table")));
        let [active, total] = counts.numbers().await?;
        let needed = quorum.parse().unwrap_or(total / 2 + 1);
        if active < needed {
            bail!(Storage, "insert_quorum asks for {needed} replicas of {target}, and {active} are up");
        }
        self.replicas_with(&[]).await.map_err(|error| error.context("insert_quorum cannot be checked"))?;
        Ok(Some(needed))
    }

    /// Waits until enough replicas have all that this one has of `partitions`.
    pub(in crate::jobs) async fn wait_for_quorum(&self, partitions: &[String]) -> Result<()> {
        let Some(needed) = self.replicas_needed().await? else { return Ok(()) };
        let mut parts = self.host().parts(&self.target.name).await?;
        parts.retain(|part| partitions.contains(&part.partition));
        let millis = self.host().settings().limit("insert_quorum_timeout").unwrap_or(USUAL_TIMEOUT_MILLIS);
        let started = Instant::now();
        while !parts.is_empty() && self.replicas_with(&parts).await? < needed {
            self.begin_change()?;
            if started.elapsed().as_secs_f64() * 1000.0 > millis {
                bail!(Timeout, "timed out: fewer than {needed} replicas have the rows (insert_quorum_timeout)");
            }
            tokio::time::sleep(POLL).await;
        }
        Ok(())
    }

    /// By the keeper's list of each replica's parts, which may have been merged there.
    async fn replicas_with(&self, parts: &[Part]) -> Result<u64> {
        let folders = "zookeeper_path || '/replicas/' || arrayJoin(mapKeys(replica_is_active)) || '/parts'";
        let folders = format!("SELECT {folders} FROM system.replicas WHERE {}", self.target.name.is_in("table"));
        let listing = self.host().query(format!("SELECT path, name FROM system.zookeeper WHERE path IN ({folders})"));
        let mut replicas = BTreeMap::<_, Vec<_>>::new();
        for [replica, name] in listing.text_rows().await? {
            replicas.entry(replica).or_default().push(name);
        }
        let has_all = |names: &&Vec<String>| parts.iter().all(|part| names.iter().any(|name| covers(name, part)));
        Ok(replicas.values().filter(has_all).count() as u64)
    }
}

/// A part's name is `partition_first_last_level`.
fn covers(name: &str, part: &Part) -> bool {
    let Some(rest) = name.strip_prefix(&part.partition).and_then(|rest| rest.strip_prefix('_')) else { return false };
    let mut blocks = rest.split('_').map_while(|number| number.parse().ok());
    blocks.next().zip(blocks.next()).is_some_and(|(first, last)| (first..=last).contains(&part.last_block))
}
