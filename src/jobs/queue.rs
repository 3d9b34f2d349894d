//! The rows that a Distributed table has accepted and not yet sent to its shards.
//!
//! No read sees them. So a copy would miss them, and they would arrive after the replace that was to remove them.

use super::host::Host;
use crate::Result;
use crate::client::catalog::TableFacts;
use crate::client::catalog::replicas::on_every_server;
use crate::error::bail;
use crate::error::code::ACCESS_DENIED;
use crate::sql::quote;

impl Host {
    /// Returns once the shards have what was queued for `table`, which may be of any engine.
    pub(super) async fn deliver_queued(&self, table: &TableFacts) -> Result<()> {
        let Some(cluster) = self.shards.as_ref().map(|shards| shards.cluster.clone()).or(table.cluster()) else {
            return Ok(());
        };
        let name = &table.name;
        let own = format!("SELECT data_files, is_blocked FROM system.distribution_queue WHERE {}", name.is_in("table"));
        for (queues, servers) in [
            (format!("({own})"), String::new()),
            (on_every_server(&cluster, &own), format!(" ON CLUSTER {}", quote::string(&cluster))),
        ] {
            let counts = "toString(count()), toString(countIf(is_blocked))";
            let flush = format!("SYSTEM FLUSH DISTRIBUTED{servers} {name}");
            match self.query(format!("SELECT {counts} FROM {queues} WHERE data_files > 0")).numbers().await {
                Ok([0, _]) => {}
                Ok([_, 0]) => {
                    let flushed = self.query(flush).without_timeout().execute().await;
                    flushed.map_err(|error| error.context(format_args!("{name} has rows queued for its shards")))?;
                }
                Ok(_) => bail!(Usage, "{name} has rows queued for its shards, and its sends are stopped; start them"),
                // A copy can do without a replica that is down, and a user without these grants.
                Err(error) if error.code() == Some(ACCESS_DENIED) || (self.shards.is_none() && !servers.is_empty()) => {
                    tracing::warn!("{name} may have rows queued unseen: {error}");
                }
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }
}
