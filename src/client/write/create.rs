//! Creates a table from an Arrow schema.

use arrow::datatypes::SchemaRef;

use crate::Result;
use crate::client::catalog::Folding;
use crate::client::catalog::replicas::{cluster_size, database_engine};
use crate::client::{Client, Query, TableName};
use crate::convert::headers_on;
use crate::error::bail;
use crate::limits::Depth;
use crate::sql::quote;
use crate::sql::tokens::{Lexer, tokens, trimmed};
use crate::types::Type;

/// A key that calls one of these expects NULL in its arguments.
const TAKING_NULL: [&str; 5] = ["ifNull", "coalesce", "assumeNotNull", "isNull", "isNotNull"];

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
    /// Whether the columns of its keys and its version hold no NULL, whatever their fields say.
    pub(crate) has_strict_keys: bool,
}

/// How a new table keeps its rows, in ClickHouse's SQL.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Layout {
    pub engine: Option<String>,
    pub order_by: Option<String>,
    pub partition_by: Option<String>,
    pub cluster: Option<String>,
    /// The last one for a column counts.
    pub column_types: Vec<(String, String)>,
}

impl Layout {
    /// The type that was given for a column.
    pub(crate) fn type_of(&self, column: &str) -> Result<Option<Type>> {
        let given = self.column_types.iter().rfind(|(name, _)| name == column);
        let parsed = given.map(|(_, ty)| Type::parse(ty, Depth::default())).transpose();
        parsed.map_err(|error| error.in_column(column).advise("<column_type> takes ClickHouse's types"))
    }

    /// Whether a key, or the engine's version or sign, reads a column. With `needs_value`, only where NULL would stay NULL.
    fn reads(&self, column: &str, needs_value: bool) -> bool {
        let has_version = |engine: &&String| ["Replacing", "Collapsing"].iter().any(|kind| engine.contains(kind));
        self.order_by.iter().chain(&self.partition_by).chain(self.engine.iter().filter(has_version)).any(|sql| {
            let (tokens, mut calls) = (tokens(sql), Vec::new());
            tokens.iter().enumerate().any(|(at, token)| {
                if token.is_symbol("(") {
                    calls.push(at > 0 && tokens[at - 1].is_any(&TAKING_NULL));
                } else if token.is_symbol(")") {
                    calls.pop();
                }
                let is_function = tokens.get(at + 1).is_some_and(|next| next.is_symbol("("));
                token.name() == Some(column) && !is_function && !(needs_value && calls.contains(&true))
            })
        })
    }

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
fn name_of(engine: &str) -> String {
    let before_arguments = Lexer::new(engine).take_while(|it| !it.is_symbol("(")).last();
    before_arguments.as_ref().and_then(|it| it.name()).unwrap_or_default().to_owned()
}

pub(crate) fn is_merge_tree(engine: &str) -> bool {
    name_of(engine).ends_with("MergeTree")
}

/// The clause for a MergeTree that was given no sorting key.
pub(crate) fn without_key(engine: &str) -> Result<&'static str> {
    let name = name_of(engine);
    if Folding::of(&name) != Folding::None {
        bail!(Usage, "without an ORDER BY, a {name} would fold all rows into one; give it a sorting key");
    }
    Ok(" ORDER BY tuple()")
}

impl Client {
    /// Begins creating a table for batches of `schema`.
    pub fn create_table(&self, table: impl Into<TableName>, schema: impl Into<SchemaRef>) -> CreateTable {
        let (client, table, schema) = (self.clone(), table.into(), schema.into());
        CreateTable {
            client,
            table,
            schema,
            layout: Layout::default(),
            if_not_exists: false,
            is_temporary: false,
            has_strict_keys: false,
        }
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
        let types = self.columns()?;
        let columns =
            Vec::from_iter(types.iter().map(|(name, ty)| format!("{} {ty}", quote::identifier(name)))).join(", ");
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
        let may_be_null = |(name, ty): &(String, Type)| {
            ty.contains(&Type::holds_null) && (!self.has_strict_keys || self.layout.reads(name, false))
        };
        if is_merge_tree && has_key && types.iter().any(may_be_null) {
            sql += " SETTINGS allow_nullable_key = 1";
        }
        Ok(sql)
    }

    fn columns(&self) -> Result<Vec<(String, Type)>> {
        if self.schema.fields().is_empty() {
            bail!(Usage, "a table needs at least one column");
        }
        if let Some((name, _)) = self.layout.column_types.iter().find(|(name, _)| self.schema.index_of(name).is_err()) {
            bail!(Usage, "the input has no column `{name}`"; "<column_type> names it");
        }
        let mut columns = Vec::new();
        for header in headers_on(&self.schema, self.client.server().release())? {
            let name = &header.name;
            let is_key = self.has_strict_keys && self.layout.reads(name, true);
            let own = || if is_key { header.ty.without_nulls() } else { header.ty.clone() };
            let ty = self.layout.type_of(name)?.unwrap_or_else(own);
            if ty.contains(&|ty| matches!(ty, Type::Nothing)) {
                bail!(Unsupported, "column `{name}` has Arrow's Null type, which no table can store; cast it first");
            }
            columns.push((name.clone(), ty));
        }
        Ok(columns)
    }

    /// Creates the table.
    pub async fn execute(mut self) -> Result<()> {
        self.sql()?;
        if !self.is_temporary {
            self.layout.engine = Some(self.layout.engine_for(&self.table, |sql| self.client.query(sql)).await?);
        }
        self.client.query(self.sql()?).define().await
    }
}

impl Query {
    /// Runs a statement that declares or alters columns, which may have any type.
    pub(crate) async fn define(self) -> Result<()> {
        self.allowing_any_type().execute().await.map(drop)
    }

    pub(crate) fn allowing_any_type(mut self) -> Self {
        self.request.needs.allows_any_type = true;
        self
    }
}
