//! Inserts of frames, and loads of files.

use std::path::PathBuf;

use arrowhouse::arrow::datatypes::SchemaRef;
use arrowhouse::store::{FileOptions, Files};
use arrowhouse::{CancelHandle, CreateTable, Insert, Replace, frames};
use futures::{StreamExt, TryStreamExt, stream};
use pyo3::prelude::*;

use crate::capsule;
use crate::client::Client;
use crate::error::{Failure, Result, usage};
use crate::keywords::Keywords;
use crate::meter::{Meter, Reading};
use crate::summary::InsertSummary;
use crate::task::Task;

/// The table, and how rows go into it.
struct Target {
    table: String,
    settings: Vec<(String, String)>,
    switches: Vec<(Method<Insert, bool>, bool)>,
    replace: Option<Replace>,
    condition: Option<String>,
    token: Option<String>,
    query_id: Option<String>,
    creates: bool,
    clauses: Vec<(Method<CreateTable, String>, String)>,
    cancel: CancelHandle,
}

type Method<B, T> = fn(B, T) -> B;

const SWITCHES: [(&str, Method<Insert, bool>); 5] = [
    ("atomic", Insert::atomic),
    ("truncate_time", Insert::truncate_time),
    ("null_as_default", Insert::null_as_default),
    ("skip_unknown_columns", Insert::skip_unknown_columns),
    ("cast", Insert::cast),
];

const CLAUSES: [(&str, Method<CreateTable, String>); 3] =
    [("engine", CreateTable::engine), ("order_by", CreateTable::order_by), ("partition_by", CreateTable::partition_by)];

impl Target {
    fn new(table: String, keywords: &Keywords<'_>) -> Result<Self> {
        let (mut switches, mut clauses) = (Vec::new(), Vec::new());
        for (name, method) in SWITCHES {
            switches.extend(keywords.take(name)?.map(|value| (method, value)));
        }
        for (name, method) in CLAUSES {
            clauses.extend(keywords.take(name)?.map(|value| (method, value)));
        }
        let creates = keywords.take("create")? == Some(true);
        if !creates && !clauses.is_empty() {
            return Err(usage("engine, order_by and partition_by describe a new table, so they need create=True"));
        }
        Ok(Self {
            table,
            settings: keywords.texts("settings")?,
            switches,
            replace: keywords.parse("replace")?,
            condition: keywords.take("replace_where")?,
            token: keywords.take("deduplication_token")?,
            query_id: keywords.take("query_id")?,
            creates,
            clauses,
            cancel: CancelHandle::default(),
        })
    }

    fn insert(&self, client: &arrowhouse::Client) -> Insert {
        let insert = client.insert(&self.table).cancel_with(&self.cancel);
        let insert = self.settings.iter().fold(insert, |insert, (name, value)| insert.setting(name, value));
        let insert = self.switches.iter().fold(insert, |insert, (method, value)| method(insert, *value));
        let insert = self.condition.iter().fold(insert, Insert::replace_where);
        let insert = self.token.iter().fold(insert, Insert::deduplication_token);
        self.replace.into_iter().fold(self.query_id.iter().fold(insert, Insert::query_id), Insert::replace)
    }

    async fn create(&self, client: &arrowhouse::Client, schema: SchemaRef) -> Result<()> {
        let table = client.create_table(&self.table, schema).if_not_exists();
        Ok(self.clauses.iter().fold(table, |table, (method, sql)| method(table, sql.clone())).execute().await?)
    }
}

#[pyfunction]
pub fn insert(
    client: &Client,
    table: String,
    data: Bound<'_, PyAny>,
    meter: Meter,
    keywords: Keywords<'_>,
) -> Result<Task> {
    let (target, total_rows) = (Target::new(table, &keywords)?, keywords.take("total_rows")?.unwrap_or(0));
    keywords.refuse_rest("an insert of a frame")?;
    let (client, mut batches) = (client.get()?, capsule::import(&data)?.never_empty());
    Task::spawn_tidy(data.py(), Some(target.cancel.clone()), async move {
        let client = client.await?;
        let first = if target.creates { batches.try_next().await? } else { None };
        if let Some(first) = &first {
            target.create(&client, frames::table_schema(first)?).await?;
        }
        let batches = stream::iter(first.map(Ok)).chain(batches);
        let blocks = batches.map_ok(|batch| stream::iter(frames::blocks(batch).map(Ok::<_, Failure>))).try_flatten();
        let mut reading = Reading { total_rows, ..Reading::default() };
        let counted = blocks.inspect_ok(move |block| {
            reading.rows += block.num_rows() as u64;
            meter.set(reading);
        });
        let summary = target.insert(&client).stream(counted.boxed()).await?;
        Ok(InsertSummary {
            rows: summary.rows,
            removed_rows: summary.removed_rows,
            queued: summary.queued,
            files: Vec::new(),
        })
    })
}

#[pyfunction]
pub fn load(
    py: Python<'_>,
    client: &Client,
    table: String,
    paths: Vec<PathBuf>,
    meter: Meter,
    keywords: Keywords<'_>,
) -> Result<Task> {
    let (target, jobs) = (Target::new(table, &keywords)?, keywords.take("jobs")?);
    let options = file_options(&keywords)?.limits(*client.config.limits());
    keywords.refuse_rest("a load of files")?;
    let client = client.get()?;
    Task::spawn_tidy(py, Some(target.cancel.clone()), async move {
        let client = client.await?;
        let insert = target.insert(&client);
        let options = match target.creates {
            true => options.for_insert_if_exists(&insert).await?,
            false => options.for_insert(&insert).await?,
        };
        let files = jobs.into_iter().fold(Files::open_as(paths, options).await?, Files::concurrency);
        if target.creates {
            target.create(&client, files.schema()).await?;
        }
        let shown = files.clone();
        meter.follow(move || Reading { bytes: shown.bytes_read(), total_bytes: shown.bytes(), ..Reading::default() });
        let summary = insert.files(&files).await?;
        Ok(InsertSummary {
            rows: summary.rows,
            removed_rows: summary.removed_rows,
            queued: false,
            files: summary.files,
        })
    })
}

pub fn file_options(keywords: &Keywords<'_>) -> Result<FileOptions> {
    let options = keywords.parse("input_format")?.into_iter().fold(FileOptions::default(), FileOptions::input_format);
    let options = keywords.apply(options, "delimiter", FileOptions::delimiter)?;
    let options = keywords.apply(options, "header", FileOptions::header)?;
    let options = keywords.apply(options, "skip_rows", FileOptions::skip_rows)?;
    let options = keywords.apply::<_, String>(options, "encoding", FileOptions::encoding)?;
    let options = keywords.apply::<_, String>(options, "date_format", FileOptions::date_format)?;
    let options = keywords.apply(options, "decimal_comma", FileOptions::decimal_comma)?;
    let options = keywords.apply(options, "literal_backslashes", FileOptions::literal_backslashes)?;
    Ok(keywords.texts("column_types")?.into_iter().fold(options, |options, (name, ty)| options.column_type(name, ty)))
}
