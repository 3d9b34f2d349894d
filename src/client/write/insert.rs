//! Bulk inserts.

use std::path::PathBuf;
use std::pin::pin;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{Schema, SchemaRef};
use futures::{Stream, StreamExt, stream};

use super::columns::{BatchChanges, TableColumns, is_list_of_structs};
use super::create::Layout;
use super::defaults::{DefaultsForNulls, is_flag};
use super::rejects::Rejects;
use super::rows::{self, Conversions, InsertSummary, Rows};
use super::sieve::Sieve;
use super::tally::Tally;
use super::trial::Trial;
use crate::client::catalog::{ColumnFacts, columns_of};
use crate::client::exchange::cancel::unless_cancelled;
use crate::client::exchange::request::{Extent, Request, request_options};
use crate::client::settings::inserts::FOREGROUND_SETTING;
use crate::client::{Client, Purpose, Query, Settings, TOKEN_SETTING, TableName};
use crate::convert::CAST_KEY;
use crate::convert::parse::SKIP_ADVICE;
use crate::error::bail;
use crate::error::code::{MISSING_TABLE, NO_SUCH_COLUMN};
use crate::misfits::{is_marked, take_marked};
use crate::protocol::revision::Gate;
use crate::protocol::settings::Setting;
use crate::sql::quote;
use crate::{Error, Replace, Result};

/// The options of an insert that ask for a staging table.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Staged {
    pub is_atomic: bool,
    pub replace: Option<Replace>,
    pub condition: Option<String>,
}

/// The options of an insert that are about more than one statement.
#[derive(Clone, Debug, Default)]
pub(crate) struct LoadOptions {
    pub creates: bool,
    pub layout: Layout,
    /// It outranks the concurrency of the files themselves.
    pub files_at_once: Option<usize>,
    pub adds_columns: bool,
    pub rejects: Option<PathBuf>,
    pub max_rejects: Option<u64>,
}

/// An `INSERT`, from [`Client::insert`].
///
/// Columns match by name, and the server fills in the others. A value that does not fit is an error that names its
/// column and row, and its batch is not sent. An insert that fails or is dropped is not committed, although the server
/// may have stored the early blocks of a large one: see [`Error::may_have_taken_effect`](crate::Error).
///
/// ```no_run
/// # async fn example(client: arrowhouse::Client, batch: arrowhouse::arrow::array::RecordBatch) -> arrowhouse::Result<()> {
/// let summary = client.insert("logs.events").deduplication_token("2026-01-01/7").batch(batch).await?;
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
#[must_use = "an insert runs only through batch, batches or stream"]
pub struct Insert {
    pub(crate) client: Client,
    pub(crate) table: TableName,
    pub(crate) request: Request,
    pub(crate) conversions: Conversions,
    pub(crate) cast_columns: Vec<String>,
    pub(crate) skips_unknown: bool,
    pub(crate) load: LoadOptions,
    pub(crate) staged: Staged,
    /// Where the rows of a staged insert are counted.
    pub(crate) tally: Option<Tally>,
    /// Where the rows go that do not fit, once the load has begun.
    pub(crate) rejects: Option<Rejects>,
}

impl Client {
    /// Begins an insert.
    pub fn insert(&self, table: impl Into<TableName>) -> Insert {
        let (request, conversions, skips_unknown, load, staged) = Default::default();
        let (client, table) = (self.clone(), table.into());
        Insert {
            client,
            table,
            request,
            conversions,
            cast_columns: Vec::new(),
            skips_unknown,
            load,
            staged,
            tally: None,
            rejects: None,
        }
    }
}

impl Insert {
    request_options!();

    /// Makes the insert safe to repeat with the same token and the same batches. It is refused unless the table and
    /// its views deduplicate. Replicated tables do, and a plain MergeTree does with `non_replicated_deduplication_window`.
    pub fn deduplication_token(self, token: impl Into<String>) -> Self {
        self.setting(TOKEN_SETTING, token.into())
    }

    /// Drops the fractions of a second that a column cannot hold, instead of refusing them.
    pub fn truncate_time(mut self, truncate: bool) -> Self {
        self.conversions.truncate_time = truncate;
        self
    }

    /// Stores a column's default for a NULL that the column cannot hold, instead of refusing it. Inside a list, map or
    /// struct, such a NULL becomes its type's default.
    pub fn null_as_default(mut self, use_default: bool) -> Self {
        self.conversions.null_as_default = use_default;
        self
    }

    /// Leaves out the input's columns that the table lacks or computes itself, instead of refusing them.
    pub fn skip_unknown_columns(mut self, skip: bool) -> Self {
        self.skips_unknown = skip;
        self
    }

    /// Allows conversions that can lose something: dropping digits or the time of day, parsing text, and printing
    /// anything as text or JSON. A value outside its column's range is still refused.
    pub fn cast(mut self, cast: bool) -> Self {
        self.conversions.cast = cast;
        self
    }

    /// As [`cast`](Self::cast), for this column alone. Each call adds one.
    pub fn cast_column(mut self, column: impl Into<String>) -> Self {
        self.cast_columns.push(column.into());
        self
    }

    /// Gives a column of the table that it [creates](Self::create) a ClickHouse type instead of an inferred one.
    pub fn column_type(mut self, column: impl Into<String>, type_name: impl Into<String>) -> Self {
        self.load.layout.column_types.push((column.into(), type_name.into()));
        self
    }

    #[cfg(feature = "store")]
    pub(super) fn casts(&self, column: &str) -> bool {
        self.conversions.cast || self.cast_columns.iter().any(|name| name == column)
    }

    /// Marks the columns of a batch that are cast by name.
    pub(crate) fn marking_casts(&self) -> impl Fn(RecordBatch) -> Result<RecordBatch> + use<> {
        let names = self.cast_columns.clone();
        move |batch| {
            if names.is_empty() {
                return Ok(batch);
            }
            let mut fields = batch.schema_ref().fields().to_vec();
            for field in fields.iter_mut().filter(|field| names.contains(field.name())) {
                Arc::make_mut(field).metadata_mut().insert(CAST_KEY.into(), String::new());
            }
            Ok(RecordBatch::try_new(Schema::new(fields).into(), batch.columns().to_vec())?)
        }
    }

    /// Says that its input is in memory, and so can be looked through before the first rows are sent.
    #[doc(hidden)]
    pub fn of_short_input(mut self) -> Self {
        if self.request.extent == Extent::Unknown {
            self.request.extent = Extent::Short;
        }
        self
    }

    /// Says that it is not the whole load, so that no table takes it for the repeat of another part.
    pub(crate) fn among_others(mut self) -> Self {
        self.request.extent = Extent::Part;
        self
    }

    /// The settings that it runs under.
    pub(crate) fn settings(&self) -> Settings {
        self.client.settings().with(&self.request.settings)
    }

    /// Whether `error` says only that the table is missing, and this insert would create it.
    pub(crate) fn creates_after(&self, error: &Error) -> bool {
        self.load.creates && error.code().is_some_and(|code| MISSING_TABLE.contains(&code))
    }

    /// The columns of its table.
    pub(crate) async fn described(&self) -> Result<Vec<ColumnFacts>> {
        columns_of(&self.table, |sql| self.client.for_purpose(Purpose::InsertLookup).query(sql)).await
    }

    /// Takes all text for a Variant or Dynamic column as JSON.
    #[cfg(feature = "datafusion")]
    pub(crate) fn text_is_json(mut self) -> Self {
        self.conversions.text_is_json = true;
        self
    }

    /// Replaces any token by one that no other insert has. Returns whether the server knows tokens.
    pub(crate) fn with_fresh_token(mut self) -> (Self, bool) {
        self.request.settings.retain(|setting| setting.name != TOKEN_SETTING);
        self.request.settings.push(Setting::optional(FOREGROUND_SETTING, 1));
        self.request.needs.has_own_token = true;
        match self.client.server().revision.has(Gate::DeduplicationToken) {
            true => (self.deduplication_token(uuid::Uuid::new_v4()), true),
            false => (self, false),
        }
    }

    /// A statement with its table and its options, to ask what becomes of a token.
    pub(crate) fn as_query(&self) -> Query {
        let mut request = self.request.clone();
        if request.sql.is_empty() {
            request.sql = format!("INSERT INTO {} VALUES", self.table);
        }
        Query { client: self.client.clone(), request, read_options: None }
    }

    /// One of several statements that do this insert together. Each needs a token and an id of its own.
    #[cfg(feature = "store")]
    pub(crate) fn part(&self, name: &str) -> Self {
        let mut part = Self { client: self.client.for_purpose(Purpose::Part), ..self.clone() };
        part.request.query_id = part.request.query_id.map(|id| format!("{id}:{name}"));
        part.rejects = part.rejects.map(|rejects| rejects.of_input(name));
        if let Some(token) = self.settings().token() {
            part = part.deduplication_token(super::deduplication::part_token(&token, name));
        }
        part
    }

    pub(crate) async fn send(mut self, batches: impl Stream<Item = Result<RecordBatch>>) -> Result<InsertSummary> {
        let mut rest = pin!(batches.fuse());
        let cancel = self.request.cancel.clone();
        let prepared = unless_cancelled(cancel.as_ref(), async {
            let first = rest.next().await.transpose()?;
            let mut schema = first.as_ref().map(RecordBatch::schema);
            let mut sieve = None;
            if let (Some(rejects), Some(first)) = (self.rejects.clone(), &first) {
                let schema = schema.insert(take_marked(first.clone()).0.schema()).clone();
                let trial = self.trial(&Box::pin(self.described()).await?, schema)?;
                sieve = Some(Sieve { trial, rejects, rows_seen: 0 });
            }
            if let (Some(tally), Some(schema)) = (&self.tally, &schema) {
                tally.begin_statement(schema);
            }
            let changes = self.prepare(schema).await?;
            if !self.request.needs.has_own_token {
                self.request = self.as_query().honouring_token().await?.request;
            }
            Ok((first, sieve, changes))
        });
        let (first, mut sieve, changes) = prepared.await.map_err(Error::without_stored_rows)?;
        let tally = self.tally.take();
        let batches = stream::iter(first.map(Ok)).chain(rest).map(move |batch| {
            let batch = sieve.iter_mut().try_fold(batch?, |batch, sieve| sieve.good_rows(batch))?;
            tally.iter().try_for_each(|tally| tally.add(&batch))?;
            changes.apply(batch).map(Rows::Arrow)
        });
        rows::send(&self.client, &self.request, self.conversions, batches).await.map_err(|error| match error.code() {
            Some(NO_SUCH_COLUMN) => error.advise(SKIP_ADVICE),
            _ => error,
        })
    }

    /// Writes the statement. Without a batch it names no columns, and only shows that the table takes inserts.
    async fn prepare(&mut self, schema: Option<SchemaRef>) -> Result<BatchChanges> {
        let Some(schema) = schema else {
            self.request.sql = format!("INSERT INTO {} VALUES", self.table);
            return Ok(BatchChanges::default());
        };
        let needs_table = self.may_change_columns(&schema) || self.may_take_defaults(&schema);
        let described = if needs_table { self.described().await? } else { Vec::new() };
        let (changes, schema) = self.changes(&described, schema)?;
        let names = schema.fields().iter().filter(|field| !is_flag(field)).map(|field| field.name());
        let source = changes.defaults.as_ref().map_or("VALUES", DefaultsForNulls::select);
        self.request.sql = format!("INSERT INTO {} ({}) {source}", self.table, quote::identifiers(names));
        changes.defaults.iter().for_each(|defaults| defaults.prepare(&mut self.request));
        Ok(changes)
    }

    fn may_change_columns(&self, schema: &Schema) -> bool {
        self.skips_unknown || schema.fields().iter().any(is_list_of_structs)
    }

    fn may_take_defaults(&self, schema: &Schema) -> bool {
        self.conversions.null_as_default || schema.fields().iter().any(|field| is_flag(field))
    }

    /// What is done to batches of `schema`, and the columns that they then give the table.
    fn changes(&self, described: &[ColumnFacts], mut schema: SchemaRef) -> Result<(BatchChanges, SchemaRef)> {
        if schema.fields().is_empty() {
            bail!(Usage, "a batch without columns cannot be inserted");
        }
        if schema.fields().iter().any(|field| is_marked(field)) {
            bail!(Usage, "the input was opened for an insert that keeps rejected rows"; "give this one <rejects> too");
        }
        let mut changes = BatchChanges::default();
        let may_change_columns = self.may_change_columns(&schema);
        if may_change_columns || self.may_take_defaults(&schema) {
            let columns = TableColumns { described: described.to_vec(), skips_unknown: self.skips_unknown };
            schema = columns.fit(&RecordBatch::new_empty(schema))?.schema();
            let (for_nulls, limits) = (self.conversions.null_as_default, self.client.config().limits());
            changes.defaults = DefaultsForNulls::new(described, &schema, for_nulls, limits)?;
            changes.columns = may_change_columns.then_some(columns);
        }
        Ok((changes, schema))
    }

    pub(super) fn trial(&self, described: &[ColumnFacts], schema: SchemaRef) -> Result<Trial> {
        let (encoder, limits) = (self.conversions.encoder(&self.settings()), self.client.config().limits());
        let (changes, schema) = self.changes(described, schema)?;
        Trial::new(changes, &schema, described, encoder, limits)
    }
}

impl std::fmt::Debug for Insert {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Insert").field("table", &self.table).finish_non_exhaustive()
    }
}
