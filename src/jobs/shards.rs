//! A Distributed table as the target of a job.
//!
//! The job stages on every server of the cluster, through a Distributed table of its own. It reads both tables through
//! their Distributed ones, and changes the tables beneath them with statements `ON CLUSTER`. The keeper queues those, so
//! each server runs them in one order, also if the client or the first server is killed.

use std::sync::Arc;

use super::host::Host;
use super::scratch::{PREFIX, lasting_name};
use super::table::{FACTS, altered};
use crate::client::catalog::replicas::{cluster_size, on_every_server};
use crate::client::catalog::{TableFacts, TableLookup};
use crate::client::net::identity::SERVER;
use crate::error::bail;
use crate::sql::quote;
use crate::sql::tokens::strings;
use crate::{Error, ErrorKind, Result, TableName};

/// Ends the name of the table that holds a shard's staged rows.
const PART: &str = "_part";

#[derive(Debug)]
pub(super) struct Shards {
    pub cluster: String,
    /// The Distributed table.
    front: TableFacts,
    /// The table that it reads on each shard.
    stored: TableName,
    servers: usize,
    /// Whether that table's database passes each statement on to all servers by itself.
    pub has_replicated_database: bool,
    pub has_one_zone: bool,
}

impl Host {
    /// The host and the facts with which a job changes `target`. Only a load under a token needs no more than inserts.
    pub(super) async fn reaching(mut self, target: TableFacts) -> Result<(Self, TableFacts)> {
        self.has_replicated_database = target.database_engine == "Replicated";
        if self.token().is_some() {
            return Ok((self, target));
        }
        let refusal = |error: Error| match error.kind() {
            ErrorKind::Server | ErrorKind::Unsupported => Error::new(ErrorKind::Unsupported, error)
                .context(format_args!("rows for {} cannot be staged on its shards", target.name))
                .advise("an append with a <deduplication_token> is staged on this server alone"),
            _ => error,
        };
        if target.engine == "Distributed" {
            let stored = self.reach_shards(&target).await.map_err(refusal)?;
            return Ok((self, stored));
        }
        // Such a database would hand the other shards an empty staging table.
        if self.has_replicated_database && size_of_database(&self, &target.name).await?[0] > 1 {
            bail!(Unsupported, "{} is in a database of several shards, so load its Distributed table", target.name);
        }
        Ok((self, target))
    }

    /// Returns the facts of the table beneath the Distributed table `front`.
    pub(super) async fn reach_shards(&mut self, front: &TableFacts) -> Result<TableFacts> {
        self.shards = Some(Arc::new(Shards::of(self, front).await?));
        let stored = TableFacts::of(self, &front.name).await?;
        self.drain_queue().await?;
        Ok(stored)
    }

    /// The Distributed table as an `ALTER` names it: on the cluster if every server has it, and else on this one.
    pub(super) async fn wherever_it_is(&self, front: &TableFacts) -> Result<String> {
        let Some(shards) = self.shards.as_ref().filter(|_| front.has_local_database()) else {
            return Ok(front.name.to_string());
        };
        let lookup = TableLookup::named(&front.name).on_every_server(&shards.cluster);
        let all = lookup.all(&FACTS, |sql| self.query(sql)).await?;
        let twins = all.iter().filter(|other| other.engine_clause == front.engine_clause).count();
        Ok(format!("{}{}", front.name, if twins == shards.servers { self.on_cluster() } else { String::new() }))
    }

    /// The table that holds the rows which are read through `table`.
    pub(super) fn stored(&self, table: &TableName) -> TableName {
        let name = table.table();
        match &self.shards {
            Some(shards) if *table == shards.front.name => shards.stored.clone(),
            Some(_) if name.starts_with(PREFIX) && !name.ends_with(PART) => {
                TableName::new(table.database().unwrap_or_default(), format!("{name}{PART}"))
            }
            _ => table.clone(),
        }
    }

    /// The clause with which any statement runs on all shards.
    pub(super) fn on_cluster(&self) -> String {
        self.shards.iter().map(|shards| format!(" ON CLUSTER {}", quote::string(&shards.cluster))).collect()
    }

    /// `table`, as a `CREATE`, an `ALTER` or a `DROP` names it.
    pub(super) fn everywhere(&self, table: &TableName) -> String {
        match &self.shards {
            Some(shards) if !shards.has_replicated_database => format!("{table}{}", self.on_cluster()),
            _ => table.to_string(),
        }
    }

    /// A table of the database `system`, with the rows of one replica of each shard.
    pub(super) fn system(&self, table: &str) -> String {
        match &self.shards {
            Some(shards) => format!("cluster({}, system.{table})", quote::string(&shards.cluster)),
            None => format!("system.{table}"),
        }
    }

    /// Waits until every server has run the statements that were queued before.
    pub(super) async fn drain_queue(&self) -> Result<()> {
        let Some(shards) = &self.shards else { return Ok(()) };
        let nothing = TableName::new(shards.stored.database().unwrap_or_default(), lasting_name());
        self.query(format!("DROP TABLE IF EXISTS {}", self.everywhere(&nothing))).execute().await.map(drop)
    }
}

impl Shards {
    async fn of(host: &Host, front: &TableFacts) -> Result<Self> {
        let (Some(cluster), Some(stored)) = (front.cluster(), front.passes_rows_to()) else {
            bail!(Unsupported, "the server does not show its definition");
        };
        if strings(&front.engine_clause)[1].is_empty() {
            bail!(Unsupported, "each of them has a database of its own");
        }
        let each = on_every_server(&cluster, &format!("SELECT {SERVER} AS server, serverTimezone() AS zone"));
        let servers = host.query(format!("SELECT server, zone FROM {each}")).text_rows().await?;
        let own = host.client.bound_server().map(|server| &*server.name);
        if !servers.iter().any(|[server, _]| Some(server.as_str()) == own) {
            bail!(Unsupported, "this server is not in the cluster {cluster}, so connect to one that is");
        }
        let has_replicated_database = TableFacts::of(host, &stored).await?.database_engine == "Replicated";
        if has_replicated_database && size_of_database(host, &stored).await?[1] != servers.len() as u64 {
            bail!(Unsupported, "the database of {stored} is on other servers than the cluster {cluster}");
        }
        let has_one_zone = servers.iter().all(|[_, zone]| *zone == servers[0][1]);
        Ok(Self {
            cluster,
            front: front.clone(),
            stored,
            servers: servers.len(),
            has_replicated_database,
            has_one_zone,
        })
    }

    pub(super) fn is_front(&self, table: &TableName) -> bool {
        self.front.name == *table
    }

    /// The facts of the stored table, under the name of the Distributed one and with the views of both.
    pub(super) async fn facts(&self, host: &Host, front: TableFacts) -> Result<TableFacts> {
        if front.layout() != self.front.layout() {
            return Err(altered(&front.name));
        }
        let lookup = TableLookup::named(&self.stored).on_every_server(&self.cluster);
        let all = lookup.all(&FACTS, |sql| host.query(sql)).await?;
        if all.len() != self.servers || all.iter().any(|other| other.layout() != all[0].layout()) {
            bail!(Unsupported, "{} does not have one definition on all servers, macros aside", self.stored);
        }
        let views = all.iter().flat_map(|table| &table.views).chain(&front.views);
        let mut views: Vec<_> = views.cloned().collect();
        views.dedup();
        let uuid = all.iter().map(|table| table.uuid.clone()).min().unwrap_or_default();
        Ok(TableFacts { name: front.name, views, uuid, ..all[0].clone() })
    }

    /// The columns and the engine of a Distributed table that spreads rows over `part` as the target does.
    pub(super) fn front_of(&self, part: &TableName) -> String {
        let names = [&self.cluster, part.database().unwrap_or_default(), part.table()].map(quote::string);
        let key = self.front.engine_parts().arguments.get(3).map(|key| format!(", {key}")).unwrap_or_default();
        format!("({}) ENGINE = Distributed({}{key})", self.front.layout().0, names.join(", "))
    }
}

async fn size_of_database(host: &Host, table: &TableName) -> Result<[u64; 2]> {
    cluster_size(table.database().unwrap_or_default(), |sql| host.query(sql)).await
}
