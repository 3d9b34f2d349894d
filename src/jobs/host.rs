//! One server of a client's.

use std::str::FromStr;
use std::sync::Arc;

use crate::Result;
use crate::client::{Client, Purpose, Query, Settings, TableName};
use crate::error::{bail, error};
use crate::protocol::settings::Setting;
use crate::sql::quote;
use crate::sql::tokens::trimmed;

/// Beyond this, a statement that names each partition would pass the server's usual limits.
const LONG_STATEMENT_BYTES: usize = 64 << 10;

/// A client that reaches only one server, as work with a staging table has to.
#[derive(Clone, Debug)]
pub(crate) struct Host {
    /// It is a session if the caller's client is.
    pub caller: Client,
    /// Never a session, so it outlives a failed insert.
    pub client: Client,
    settings: Arc<[Setting]>,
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
    /// A session's host, or else the first that answers.
    pub(crate) async fn of(client: &Client, settings: Vec<Setting>) -> Result<Self> {
        let config = client.config();
        let hosts = client.own_hosts();
        let mut outcome = Ok(client.without_session());
        for host in hosts.into_iter().filter(|_| config.hosts().len() > 1) {
            outcome = Client::with_config(config.clone().with_hosts_in_order(vec![host])).await;
            if outcome.is_ok() {
                break;
            }
        }
        let pool = outcome?;
        let caller = if client.is_session() { client.clone() } else { pool.clone() };
        Ok(Self { client: pool.for_purpose(Purpose::Job), caller, settings: settings.into() })
    }

    pub(crate) fn query(&self, sql: impl Into<String>) -> Query {
        let mut query = self.client.query(sql).exact();
        query.request.settings = self.settings.to_vec();
        match query.request.sql.len() {
            ..LONG_STATEMENT_BYTES => query,
            bytes => ["max_query_size", "max_ast_elements", "max_expanded_ast_elements"]
                .into_iter()
                .fold(query, |query, limit| query.setting(limit, 10 * bytes)),
        }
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
             toString(data_version), hash_of_all_files FROM system.parts \
             WHERE {} AND active AND rows > 0 AND NOT startsWith(partition_id, 'patch-') \
             ORDER BY partition_id, min_block_number",
            table.is_in("table")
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

impl Query {
    /// A result of one row, whose numbers come as text. They are 0 if there is no row.
    pub(super) async fn numbers<const N: usize>(self) -> Result<[u64; N]> {
        let mut numbers = [0; N];
        for (value, text) in numbers.iter_mut().zip(self.text_rows::<N>().await?.into_iter().flatten()) {
            *value = number(&text)?;
        }
        Ok(numbers)
    }
}

pub(super) fn rows_in(parts: &[Part], partition: &str) -> u64 {
    parts.iter().filter(|part| part.partition == partition).map(|part| part.rows).sum()
}

/// A hash of the values in a list of expressions. It tells NULL from any other value, and takes every type.
pub(super) fn row_hash(list: &str) -> String {
    format!("cityHash64(formatRow('RowBinary', {list}))")
}

pub(super) fn number<T: FromStr>(text: &str) -> Result<T> {
    text.parse().map_err(|_| error!(Malformed, "the server gave `{text}` for a number"))
}

/// The condition for the rows of these partitions.
pub(super) fn in_partitions(ids: &[String]) -> String {
    match ids {
        [] => "0".into(),
        _ => format!("_partition_id IN ({})", ids.iter().map(|id| quote::string(id)).collect::<Vec<_>>().join(", ")),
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
