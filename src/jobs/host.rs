//! One server of a client's.

use std::sync::Arc;

use super::shards::Shards;
use crate::Result;
use crate::client::{Client, Purpose, Query, Settings, TableName, number};
use crate::error::bail;
use crate::protocol::settings::Setting;
use crate::sql::quote;
use crate::sql::tokens::trimmed;

/// Beyond this, a statement that names each partition would pass the server's usual limits.
const LONG_STATEMENT_BYTES: usize = 64 << 10;
const DDL_MODE: &str = "distributed_ddl_output_mode";
const DDL_TIMEOUT: &str = "distributed_ddl_task_timeout";

/// A client that reaches only one server, as work with a staging table has to.
#[derive(Clone, Debug)]
pub(crate) struct Host {
    /// It is a session if the caller's client is.
    pub caller: Client,
    /// Never a session, so it outlives a failed insert.
    pub client: Client,
    settings: Arc<[Setting]>,
    /// Those of a Distributed target.
    pub(super) shards: Option<Arc<Shards>>,
    pub(super) has_replicated_database: bool,
}

/// An active part that has rows.
#[derive(Clone, Debug)]
pub(super) struct Part {
    pub name: String,
    pub partition: String,
    pub rows: u64,
    /// Without compression.
    pub bytes: u64,
    /// The server numbers the parts that a table gains. A merged part has the range of those that it was made of.
    pub first_block: i64,
    pub last_block: i64,
    /// The number of the last mutation that it went through.
    pub mutation: Option<i64>,
    pub checksum: String,
}

impl Host {
    /// A session's server, or else the one for this client's jobs.
    pub(crate) async fn of(client: &Client, settings: Vec<Setting>) -> Result<Self> {
        Ok(Self::on(client.on_server_for_job().await?, settings))
    }

    /// `caller` is bound to one server.
    pub(super) fn on(caller: Client, settings: Vec<Setting>) -> Self {
        let client = caller.without_session().for_purpose(Purpose::Job);
        Self { client, caller, settings: settings.into(), shards: None, has_replicated_database: false }
    }

    pub(crate) fn query(&self, sql: impl Into<String>) -> Query {
        let mut query = self.client.query(sql).exact();
        query.request.settings = self.settings.to_vec();
        query.request.settings.extend(self.waiting_for_others());
        match query.request.sql.len() {
            ..LONG_STATEMENT_BYTES => query,
            bytes => ["max_query_size", "max_ast_elements", "max_expanded_ast_elements"]
                .into_iter()
                .fold(query, |query, limit| query.setting(limit, 10 * bytes)),
        }
    }

    /// A statement has to fail if another server does. Every replica of a shard may be read next, so all are waited for.
    fn waiting_for_others(&self) -> Vec<Setting> {
        let mut all = match &self.shards {
            Some(_) => vec![(DDL_MODE, "throw"), ("alter_sync", "2")],
            None if self.has_replicated_database => vec![(DDL_MODE, "throw_only_active")],
            None => return Vec::new(),
        };
        all.extend((self.settings().get(DDL_TIMEOUT) == Some("0")).then_some((DDL_TIMEOUT, "180")));
        all.into_iter().map(|(name, value)| Setting::optional(name, value)).collect()
    }

    /// The server's clock, in seconds.
    pub(super) async fn now(&self) -> Result<u64> {
        Ok(self.query("SELECT toString(toUnixTimestamp(now()))").numbers::<1>().await?[0])
    }

    /// Reads rows as they are stored, also under the setting `final`.
    pub(super) fn query_stored(&self, sql: impl Into<String>) -> Query {
        self.query(sql).setting("final", 0)
    }

    pub(crate) fn settings(&self) -> Settings {
        self.caller.settings().with(&self.settings)
    }

    pub(super) fn token(&self) -> Option<String> {
        self.settings().token()
    }

    /// By partition, and then from the oldest to the newest. No row policy hides any of their rows.
    pub(super) async fn parts(&self, table: &TableName) -> Result<Vec<Part>> {
        let sql = format!(
            "SELECT name, partition_id, toString(rows), toString(data_uncompressed_bytes), \
             toString(min_block_number), toString(max_block_number), \
             toString(data_version), hash_of_all_files FROM {} \
             WHERE {} AND active AND rows > 0 AND NOT startsWith(partition_id, 'patch-') \
             ORDER BY partition_id, min_block_number",
            self.system("parts"),
            self.stored(table).is_in("table")
        );
        let part = |[name, partition, rows, bytes, first, last, version, checksum]: [String; 8]| {
            let mutation = (version != first).then(|| number(&version)).transpose()?;
            let (first_block, last_block) = (number(&first)?, number(&last)?);
            Ok(Part {
                name,
                partition,
                rows: number(&rows)?,
                bytes: number(&bytes)?,
                first_block,
                last_block,
                mutation,
                checksum,
            })
        };
        self.query(sql).text_rows().await?.into_iter().map(part).collect()
    }

    /// The IDs of the partitions that have rows.
    pub(super) async fn partitions(&self, table: &TableName) -> Result<Vec<String>> {
        let mut ids: Vec<_> = self.parts(table).await?.into_iter().map(|part| part.partition).collect();
        ids.dedup();
        Ok(ids)
    }

    pub(super) async fn stored_rows(&self, table: &TableName) -> Result<u64> {
        Ok(self.parts(table).await?.iter().map(|part| part.rows).sum())
    }

    /// Refuses a table of which this user sees only some rows, since no count or comparison would then hold.
    pub(super) async fn refuse_hidden_rows(&self, table: &TableName) -> Result<()> {
        // Inserts and merges change the count meanwhile.
        for _ in 0..3 {
            let before = self.stored_rows(table).await?;
            let count = self.query_stored(format!("SELECT toString(count()) FROM {table}"));
            let [visible] = count.preferring(&[("apply_deleted_mask", 0)]).numbers().await?;
            if visible >= before || visible >= self.stored_rows(table).await? {
                return Ok(());
            }
        }
        bail!(Unsupported, "a row policy hides rows of {table} from this user, so the job cannot check what it changes")
    }

    /// How many stored rows of `table` meet a condition.
    pub(super) async fn count(&self, table: &TableName, condition: &str) -> Result<u64> {
        let [count] =
            self.query_stored(format!("SELECT toString(count()) FROM {table} WHERE {condition}")).numbers().await?;
        Ok(count)
    }
}

pub(super) fn rows_in(parts: &[Part], partition: &str) -> u64 {
    parts.iter().filter(|part| part.partition == partition).map(|part| part.rows).sum()
}

/// A hash of the values in a list of expressions. It tells NULL from any other value, and takes every type.
pub(super) fn row_hash(list: &str) -> String {
    format!("cityHash64(formatRow('RowBinary', {list}))")
}

/// The condition for the rows of these partitions.
pub(super) fn in_partitions(ids: &[String]) -> String {
    match ids {
        [] => "0".into(),
        _ => format!("_partition_id IN ({})", quote::strings(ids)),
    }
}

/// `PARTITION ID '…'`
pub(super) fn partition(id: &str) -> String {
    format!("PARTITION ID {}", quote::string(id))
}

/// A user's condition as one term. It may end with a comment.
pub(super) fn bracketed(condition: &str) -> String {
    format!("({})", trimmed(condition))
}
