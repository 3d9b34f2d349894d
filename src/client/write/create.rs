//! Creates a table from an Arrow schema.

use arrow::datatypes::{Schema, SchemaRef};

use crate::Result;
use crate::client::catalog::replicas::{cluster_size, database_engine};
use crate::client::catalog::{Folding, TableFacts};
use crate::client::{Client, Query, TableName};
use crate::convert::headers_on;
use crate::error::bail;
use crate::protocol::release::Release;
use crate::sql::quote;
use crate::sql::tokens::{Lexer, trimmed};
use crate::types::Type;

/// A `CREATE TABLE`, from [`Client::create_table`].
///
/// A field's `clickhouse.type` metadata gives its type, if it still fits. The engine and the keys are ClickHouse's SQL,
/// and go into the statement as they are.
///
/// ```no_run
/// # async fn example(client: arrowhouse::Client, schema: arrowhouse::arrow::datatypes::SchemaRef) -> arrowhouse::Result<()> {
/// client.create_table("events", schema).order_by("site, time").partition_by("toYYYYMM(time)").execute().await?;
/// # Ok(())
/// # }
/// ```
#[derive(Clone, Debug)]
#[must_use = "the table is created only by execute"]
pub struct CreateTable {
    pub(crate) client: Client,
    pub(crate) table: TableName,
    pub(crate) schema: SchemaRef,
    pub(crate) layout: Layout,
    pub(crate) if_not_exists: bool,
    pub(crate) is_temporary: bool,
}

/// How a new table keeps its rows, in ClickHouse's SQL.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Layout {
    pub engine: Option<String>,
    pub order_by: Option<String>,
    pub partition_by: Option<String>,
    pub cluster: Option<String>,
}

impl Layout {
    pub(crate) fn on_cluster(&self) -> String {
        self.cluster.iter().map(|cluster| format!(" ON CLUSTER {}", quote::string(cluster))).collect()
    }

    /// The engine, made replicated where `table` would otherwise have its rows on just one of its replicas.
    pub(crate) async fn engine_for(&self, table: &TableName, query: impl Fn(String) -> Query) -> Result<String> {
        let engine = self.engine.as_deref().map_or("MergeTree", trimmed);
        let name = Lexer::new(engine).next().map_or(0, |name| name.span.start);
        let engine = &engine[name..];
        if !is_merge_tree(engine) || engine.starts_with("Replicated") || engine.starts_with("Shared") {
            return Ok(engine.into());
        }
        let has_replicas = match self.cluster.as_deref().filter(|_| self.engine.is_none()) {
            Some(cluster) => cluster_size(cluster, query).await.map(|[shards, servers]| servers > shards)?,
            None => database_engine(table, query).await? == "Replicated",
        };
        Ok(format!("{}{engine}", if has_replicas { "Replicated" } else { "" }))
    }
}

/// What an engine is apart from its arguments.
fn facts_of(engine: &str) -> TableFacts {
    let before_arguments = Lexer::new(engine).take_while(|it| !it.is_symbol("(")).last();
    let engine = before_arguments.as_ref().and_then(|it| it.name()).unwrap_or_default().to_owned();
    TableFacts { engine, ..TableFacts::named(TableName::bare("")) }
}

pub(crate) fn is_merge_tree(engine: &str) -> bool {
    facts_of(engine).is_merge_tree()
}

/// The clause for a MergeTree that was given no sorting key.
pub(crate) fn without_key(engine: &str) -> Result<&'static str> {
    let facts = facts_of(engine);
    if facts.folding() != Folding::None {
        bail!(Usage, "without an ORDER BY, a {} would fold all rows into one; give it a sorting key", facts.engine);
    }
    Ok(" ORDER BY tuple()")
}

impl Client {
    /// Begins creating a table for batches of `schema`.
    pub fn create_table(&self, table: impl Into<TableName>, schema: impl Into<SchemaRef>) -> CreateTable {
        let (client, table, schema) = (self.clone(), table.into(), schema.into());
        CreateTable { client, table, schema, layout: Layout::default(), if_not_exists: false, is_temporary: false }
    }
}

impl CreateTable {
    /// Sets the engine with its arguments. The default is `MergeTree`.
    ///
    /// [`execute`](Self::execute) makes an engine of that family replicated in a Replicated database.
    pub fn engine(mut self, engine: impl Into<String>) -> Self {
        self.layout.engine = Some(engine.into());
        self
    }

    /// Sets the sorting key: one expression, or several with commas between them. By default there is none.
    pub fn order_by(mut self, key: impl Into<String>) -> Self {
        self.layout.order_by = Some(key.into());
        self
    }

    /// Sets the partitioning key.
    pub fn partition_by(mut self, key: impl Into<String>) -> Self {
        self.layout.partition_by = Some(key.into());
        self
    }

    /// Creates it on every server of a cluster. Where those have replicas, the default engine is `ReplicatedMergeTree`.
    pub fn on_cluster(mut self, cluster: impl Into<String>) -> Self {
        self.layout.cluster = Some(cluster.into());
        self
    }

    /// Leaves an existing table as it is, instead of failing.
    pub fn if_not_exists(mut self) -> Self {
        self.if_not_exists = true;
        self
    }

    /// Makes it a table that only this [`Session`](crate::Session) has. Its default engine is `Memory`.
    pub fn temporary(mut self) -> Self {
        self.is_temporary = true;
        self
    }

    /// The statement.
    pub fn sql(&self) -> Result<String> {
        let guard = if self.if_not_exists { "IF NOT EXISTS " } else { "" };
        if self.is_temporary && (!self.client.is_session() || self.table.database().is_some()) {
            bail!(Usage, "a temporary table needs a session, and has no database");
        }
        let (kind, engine) = if self.is_temporary { ("TEMPORARY TABLE", "Memory") } else { ("TABLE", "MergeTree") };
        let engine = self.layout.engine.as_deref().map_or(engine, trimmed);
        let columns = columns(&self.schema, self.client.server().release())?;
        let mut sql =
            format!("CREATE {kind} {guard}{}{} ({columns}) ENGINE = {engine}", self.table, self.layout.on_cluster());
        let is_merge_tree = is_merge_tree(engine);
        if let Some(key) = &self.layout.partition_by {
            sql += &format!(" PARTITION BY ({})", trimmed(key));
        }
        match &self.layout.order_by {
            Some(key) => sql += &format!(" ORDER BY ({})", trimmed(key)),
            None if is_merge_tree => sql += without_key(engine)?,
            None => {}
        }
        // Most Arrow fields are nullable only because that is Arrow's default.
        let has_key = self.layout.order_by.is_some() || self.layout.partition_by.is_some();
        if is_merge_tree && has_key && self.schema.fields().iter().any(|field| field.is_nullable()) {
            sql += " SETTINGS allow_nullable_key = 1";
        }
        Ok(sql)
    }

    /// Creates the table.
    pub async fn execute(mut self) -> Result<()> {
        self.sql()?;
        if !self.is_temporary {
            self.layout.engine = Some(self.layout.engine_for(&self.table, |sql| self.client.query(sql)).await?);
        }
        self.client.query(self.sql()?).allowing_any_type().execute().await.map(drop)
    }
}

impl Query {
    pub(crate) fn allowing_any_type(mut self) -> Self {
        self.request.allows_any_type = true;
        self
    }
}

fn columns(schema: &Schema, release: Release) -> Result<String> {
    if schema.fields().is_empty() {
        bail!(Usage, "a table needs at least one column");
    }
    let mut columns = Vec::new();
    for header in headers_on(schema, release)? {
        if header.ty.contains(&|ty| matches!(ty, Type::Nothing)) {
            bail!(
                Unsupported,
                "column `{}` has Arrow's Null type, which no table can store; cast it first",
                header.name
            );
        }
        columns.push(format!("{} {}", quote::identifier(&header.name), header.ty));
    }
    Ok(columns.join(", "))
}
