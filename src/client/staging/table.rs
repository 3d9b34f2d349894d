//! One server of a client's, and what it says about a table.

use std::sync::Arc;

use crate::client::clauses;
use crate::client::{Client, Query, Settings, TableName};
use crate::error::{bail, error};
use crate::protocol::settings::Setting;
use crate::{Result, quote};

/// A client that reaches only one server, as work with a staging table has to.
#[derive(Clone, Debug)]
pub(crate) struct Host {
    /// It is a session if the caller's client is.
    pub caller: Client,
    /// Never a session, so it outlives a failed insert.
    pub client: Client,
    settings: Arc<[Setting]>,
}

impl Host {
    /// The first host that answers.
    pub(crate) async fn of(client: &Client, settings: Vec<Setting>) -> Result<Self> {
        let (config, mut outcome) = (client.config(), Ok(client.clone()));
        for host in config.hosts().into_iter().filter(|_| config.hosts().len() > 1) {
            if client.pinned.is_some() {
                bail!(Unsupported, "a staging table lies on one server, so use a Session whose URL has only one host");
            }
            outcome = Client::with_config(config.clone().with_hosts_in_order(vec![host])).await;
            if outcome.is_ok() {
                break;
            }
        }
        let caller = outcome?;
        Ok(Self {
            client: Client { pinned: None, ..caller.for_insert().queueing() },
            caller,
            settings: settings.into(),
        })
    }

    pub(crate) fn query(&self, sql: impl Into<String>) -> Query {
        let mut query = self.client.query(sql).exact();
        query.request.settings = self.settings.to_vec();
        query
    }

    pub(crate) fn settings(&self) -> Settings {
        let mut settings = self.caller.settings();
        settings.extend(self.settings.iter().cloned());
        settings
    }

    /// The ID and the rows of each partition that has some. No row policy hides any of these.
    pub(crate) async fn partitions(&self, table: &TableName) -> Result<Vec<(String, u64)>> {
        let parts = format!("system.parts WHERE {} AND active AND rows > 0", table.is_in("table"));
        self.counts(format!("SELECT partition_id, toString(sum(rows)) FROM {parts} GROUP BY partition_id")).await
    }

    /// A result of a name and a number, sorted.
    pub(crate) async fn counts(&self, sql: String) -> Result<Vec<(String, u64)>> {
        let count = |[name, rows]: [String; 2]| {
            Ok((name, rows.parse().map_err(|_| error!(Malformed, "`{rows}` is no count"))?))
        };
        let mut counts = self.query(sql).text_rows().await?.into_iter().map(count).collect::<Result<Vec<_>>>()?;
        counts.sort();
        Ok(counts)
    }
}

#[derive(Clone, Debug)]
pub(crate) struct TableFacts {
    /// With its database.
    pub name: TableName,
    pub engine: String,
    pub partition_key: String,
    /// Its `CREATE` statement.
    pub definition: String,
    /// The engine with its arguments, keys and settings.
    engine_clause: String,
    database_engine: String,
    views: String,
}

impl TableFacts {
    pub(crate) async fn of(host: &Host, table: &TableName) -> Result<Self> {
        let sql = format!(
            "SELECT t.database, t.engine, t.partition_key, t.create_table_query, t.engine_full, d.engine, \
             arrayStringConcat(t.dependencies_table, ', ') \
             FROM system.tables AS t JOIN system.databases AS d ON d.name = t.database \
             WHERE t.database = {} AND t.name = {}",
            table.database_sql(),
            quote::string(table.table())
        );
        let found = host.caller.for_insert().queueing().query(sql).text_rows().await?.pop();
        let [database, engine, partition_key, definition, engine_clause, database_engine, views] =
            found.ok_or_else(|| error!(Usage, "there is no table {table}"))?;
        let name = TableName::new(database, table.table());
        Ok(Self { name, engine, partition_key, definition, engine_clause, database_engine, views })
    }

    pub(crate) fn beside(&self, table: &str) -> TableName {
        TableName::new(self.name.database().unwrap_or_default(), table)
    }

    pub(crate) fn has_partitions(&self) -> bool {
        self.engine.ends_with("MergeTree")
    }

    pub(crate) fn is_replicated(&self) -> bool {
        self.engine.starts_with("Replicated")
    }

    /// Why handing it parts would not be the same as inserting rows.
    pub(crate) fn obstacle_to_staging(&self) -> Option<String> {
        if !self.has_partitions() || self.engine.starts_with("Shared") {
            Some(format!("its engine is {}, and not a plain or replicated MergeTree", self.engine))
        } else if !matches!(self.database_engine.as_str(), "Atomic" | "Ordinary" | "Overlay") {
            Some(format!("its database's engine is {}", self.database_engine))
        } else {
            (!self.views.is_empty()).then(|| format!("its materialized views ({}) would miss the rows", self.views))
        }
    }

    /// `ReplicatedSummingMergeTree('/path', '{replica}', n) ORDER BY k` → `SummingMergeTree(n) ORDER BY k`
    pub(crate) fn unreplicated_engine(&self) -> Option<String> {
        let (name, arguments, rest) = clauses::call(self.engine_clause.strip_prefix("Replicated")?)?;
        let own: Vec<_> = clauses::split(arguments, ", ").into_iter().skip(2).collect();
        Some(format!("{name}({}){rest}", own.join(", ")))
    }

    /// Waits until this replica has the parts that the others have.
    pub(crate) async fn catch_up(&self, host: &Host) -> Result<()> {
        if self.is_replicated() {
            host.query(format!("SYSTEM SYNC REPLICA {} LIGHTWEIGHT", self.name)).execute().await?;
        }
        Ok(())
    }
}
