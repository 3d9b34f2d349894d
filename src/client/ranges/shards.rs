//! Reading a Distributed table from its shards, under `shards=direct`.
//!
//! Whatever could make the shards' own tables give other rows than the Distributed table leaves the statement to the one
//! server. So does a shard that cannot be read from here. If that server cannot read it either, it says so.

use std::net::IpAddr;
use std::ops::Range;

use futures::future::try_join_all;

use super::begin::begin_on;
use super::plain::{applies_to_the_whole, combines_rows, has_only_built_in};
use super::snapshot::reads_by_parts;
use crate::client::catalog::{
    ColumnFacts, ColumnKind, Environment, Fact, ShardFacts, TableLookup, columns_of, tls_port,
};
use crate::client::config::{PLAIN_PORT, TLS_PORT};
use crate::client::pool::session::Step;
use crate::client::{Batches, Client, Purpose, Query, TableName};
use crate::error::bail;
use crate::sql::functions::functions;
use crate::sql::on_shard::{is_portable, reading};
use crate::sql::plain_scan::PlainScan;
use crate::sql::tokens::tokens;
use crate::tasks::lock;
use crate::{ErrorKind, Result, Stage};

/// Settings that make a Distributed table give other rows than its shards do, each with the value that does not.
const AGAINST_SHARDS: [(&str, &str); 4] = [
    ("optimize_skip_unused_shards", "0"),
    ("distributed_group_by_no_merge", "0"),
    ("fallback_to_stale_replicas_for_distributed_queries", "1"),
    ("asterisk_include_virtual_columns", "0"),
];

/// The shards of a Distributed table, and what each has to agree with.
#[derive(Debug)]
pub(crate) struct Distribution {
    /// As the statement names it.
    pub table: TableName,
    pub shards: Vec<ShardFacts>,
    columns: Vec<ColumnFacts>,
    environment: Environment,
}

impl Distribution {
    /// `None` unless the URL asks for direct reads, and `whole` may read `table` so. It asks only the URL's server.
    pub(crate) async fn of(table: &TableName, whole: &Query) -> Option<Self> {
        if !whole.client.config().reads_shards() {
            return None;
        }
        let found = Box::pin(Self::look_up(table, whole)).await;
        found.inspect_err(|error| tracing::debug!(%error, "not read from the shards")).ok()
    }

    async fn look_up(table: &TableName, whole: &Query) -> Result<Self> {
        let (request, settings) = (&whole.request, whole.settings());
        let is_against = |(name, neutral): &(&str, &str)| settings.differs_from(name, neutral);
        if applies_to_the_whole(&settings) || !reads_by_parts(&settings) || AGAINST_SHARDS.iter().any(is_against) {
            bail!(Unsupported, "a setting applies to the whole result");
        }
        let is_sent = |name: &str| request.external_tables.iter().any(|(sent, _)| sent == name);
        if request.stage != Stage::default()
            || request.secondary
            || is_sent(table.table())
            || !is_portable(&request.sql, is_sent)
            || !whole.temporary_tables().await?.is_empty()
        {
            bail!(Unsupported, "the statement depends on its server");
        }
        let ask = |sql| whole.beside_without_tables(sql);
        let built_in = has_only_built_in(functions(&tokens(&request.sql)));
        let lookup = TableLookup::named(table).only_if(&built_in).only_if(&table.has_no_row_policy());
        let Some(facts) = lookup.one(&[Fact::ENGINE, Fact::ENGINE_CLAUSE], ask).await? else {
            bail!(Unsupported, "the table has a row policy, or the statement a function of the user's own");
        };
        let shards = facts.shards(ask).await?;
        check_hosts(&shards, whole).await?;
        let columns = as_read(columns_of(table, ask).await?);
        if !columns.iter().all(|column| is_portable(&format!("SELECT {}", column.default), |_| false)) {
            bail!(Unsupported, "an ALIAS column depends on its server");
        }
        Ok(Self { table: table.clone(), shards, columns, environment: Environment::of(ask).await? })
    }

    /// A stream for each of the shards at these positions. If there are none, the caller has to ask the one server.
    ///
    /// `query` gives the statement on the Distributed table, with the id and the callback for one shard.
    pub(crate) async fn begin(
        &self,
        positions: Range<usize>,
        query: impl Fn(usize) -> Query,
    ) -> Result<Option<Vec<Batches>>> {
        let queries = Vec::from_iter(positions.map(|at| (at, query(at))));
        match Box::pin(self.try_begin(queries)).await {
            Err(error) if error.kind() == ErrorKind::Cancelled => Err(error),
            // If the failure is the statement's own, the one server meets it again.
            outcome => Ok(outcome.inspect_err(|error| tracing::info!(%error, "not read from the shards")).ok()),
        }
    }

    async fn try_begin(&self, queries: Vec<(usize, Query)>) -> Result<Vec<Batches>> {
        let mut checks = Vec::new();
        for (at, query) in queries {
            checks.push(self.on_shard(at, query));
        }
        let mut beginnings = Vec::new();
        for query in try_join_all(checks).await? {
            beginnings.push(begin_on(query.client.clone(), query));
        }
        let streams = try_join_all(beginnings).await?;
        if streams.iter().any(|batches| batches.schema() != streams[0].schema()) {
            bail!(Value, "the shards give different columns");
        }
        Ok(streams)
    }

    /// The statement for one shard, if its table gives just that shard's share of the rows.
    async fn on_shard(&self, at: usize, mut query: Query) -> Result<Query> {
        let Some(ShardFacts { replicas, table: Some(own) }) = self.shards.get(at) else {
            bail!(Unsupported, "shard {} has no database of its own", at + 1);
        };
        // It never waits for room, since the other shards hold their connections meanwhile.
        let client = query.client.on_replicas(replicas).await?.for_purpose(Purpose::KeyRange);
        let ask = |sql| Query { client: client.clone(), ..query.beside_without_tables(sql) };
        let facts = TableLookup::named(own).only_if(&own.has_no_row_policy()).one(&[Fact::ENGINE], ask).await?;
        if !facts.is_some_and(|facts| facts.holds_rows()) {
            bail!(Unsupported, "on shard {}, {own} is missing, reads other tables or has a row policy", at + 1);
        }
        if as_read(columns_of(own, ask).await?) != self.columns {
            bail!(Unsupported, "on shard {}, {own} has other columns than {}", at + 1, self.table);
        }
        if Environment::of(ask).await? != self.environment {
            bail!(Unsupported, "shard {} has another release, time zone or profile", at + 1);
        }
        query.request.sql = reading(&query.request.sql, &self.table, own);
        Ok(Query { client, ..query })
    }
}

impl Query {
    /// The shards that a caller's own statement can be read from, if it is a plain scan.
    pub(super) async fn distribution(&self) -> Option<Distribution> {
        let table = PlainScan::new(&self.request.sql)?.table;
        let distribution = Distribution::of(&table, self).await?;
        // This also fails for a user who may read the shards' tables, but not the Distributed one.
        let plan = self.beside(format!("EXPLAIN PLAN optimize = 0 {}", self.request.sql)).text_rows().await.ok()?;
        (!combines_rows(&plan)).then_some(distribution)
    }
}

impl Client {
    /// A client for one shard, with this one's login and with what its session has `SET`.
    async fn on_replicas(&self, replicas: &[(String, u16)]) -> Result<Self> {
        let known = lock(self.shard_clients()).iter().find(|client| client.config().hosts() == replicas).cloned();
        let client = match known {
            Some(client) => client,
            None => {
                let client = Self::with_config(self.config().for_shard(replicas)).await?;
                lock(self.shard_clients()).push(client.clone());
                client
            }
        };
        let mut steps = self.set_up();
        steps.retain(|step| Step::is_set(&step.sql));
        if steps.is_empty() {
            return Ok(client);
        }
        let session = client.as_session().await?;
        session.repeat(&steps).await?;
        Ok(session)
    }
}

/// Passes if there is something to gain, and the names mean to this client what they mean to the server.
async fn check_hosts(shards: &[ShardFacts], whole: &Query) -> Result<()> {
    let config = whole.client.config();
    let own = config.hosts();
    let named = Vec::from_iter(shards.iter().flat_map(|shard| &shard.replicas));
    if shards.len() < 2 {
        bail!(Unsupported, "the cluster has fewer than two shards");
    }
    if named.iter().any(|(host, _)| is_loopback(host)) && !own.iter().all(|(host, _)| is_loopback(host)) {
        bail!(Unsupported, "a shard is on the server's own loopback");
    }
    if config.is_secure() {
        return Ok(());
    }
    // The server does not say which shards it reaches over TLS, so their ports have to tell.
    let is_plain = |port: u16| port == PLAIN_PORT || own.iter().any(|(_, own)| *own == port);
    let unknown = Vec::from_iter(named.iter().map(|(_, port)| *port).filter(|port| !is_plain(*port)));
    let secure = if unknown.is_empty() { None } else { tls_port(|sql| whole.beside_without_tables(sql)).await };
    if unknown.iter().any(|port| *port == TLS_PORT || Some(*port) == secure) {
        bail!(Unsupported, "the cluster uses TLS, and the URL does not");
    }
    Ok(())
}

fn is_loopback(host: &str) -> bool {
    let is_own = |address: IpAddr| address.to_canonical().is_loopback() || address.is_unspecified();
    host.eq_ignore_ascii_case("localhost") || host.trim_matches(['[', ']']).parse().is_ok_and(is_own)
}

/// The columns without the defaults that only an insert uses.
fn as_read(mut columns: Vec<ColumnFacts>) -> Vec<ColumnFacts> {
    for column in columns.iter_mut().filter(|column| column.kind != ColumnKind::Alias) {
        column.default.clear();
        if column.kind == ColumnKind::Default {
            column.kind = ColumnKind::Plain;
        }
    }
    columns
}

#[cfg(test)]
mod tests {
    use crate::Config;

    #[test]
    fn a_shard_gets_the_login_and_its_tls_but_not_the_option() {
        let config: Config = "ann:pw@db:9440/logs?shards=direct".parse().unwrap();
        let shard = config.for_shard(&[("a".into(), 9000)]);
        assert!(shard == "clickhouses://ann:pw@a:9000".parse().unwrap());
    }
}
