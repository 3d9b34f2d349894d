//! Statements in DataFusion's SQL.

use std::collections::HashMap;
use std::sync::Arc;

use arrowhouse::arrow::datatypes::{DataType, TimeUnit};
use arrowhouse::datafusion::common::ScalarValue;
use arrowhouse::datafusion::prelude::SessionConfig;
use arrowhouse::datafusion::{ScanProgress, SqlSession, TableOptions, parse_sql};
use arrowhouse::store::FileOptions;
use arrowhouse::{Config, Summary};
use futures::FutureExt;
use futures::future::BoxFuture;
use pyo3::prelude::*;
use pyo3::types::PyString;

use crate::capsule;
use crate::client::Client;
use crate::error::{Failure, Result, usage};
use crate::keywords::Keywords;
use crate::meter::Meter;
use crate::stream::{Source, Stream};
use crate::task::Task;
use crate::value::Value;

type Connecting = BoxFuture<'static, Result<arrowhouse::Client>>;

enum Table {
    Location(String),
    Frame(Source),
    Remote { client: Connecting, name: String, is_final: bool },
}

impl Table {
    /// A path or a URL, a client with a table's name and `final`, or else a stream.
    fn of(table: &Bound<'_, PyAny>) -> Result<Self> {
        Ok(match table.extract::<(PyRef<'_, Client>, String, bool)>() {
            Ok((client, name, is_final)) => Self::Remote { client: client.get()?.boxed(), name, is_final },
            Err(_) if table.is_instance_of::<PyString>() => Self::Location(table.extract()?),
            Err(_) => Self::Frame(capsule::import(table)?),
        })
    }

    async fn add(self, alias: &str, session: &SqlSession, options: &TableOptions, files: &FileOptions) -> Result<()> {
        match self {
            Self::Location(location) => session.add_location(alias, &location, files.clone()).await?,
            Self::Frame(source) => {
                let held = source.collect().await?;
                session.add_batches(alias, &held.schema, &held.batches)?;
            }
            Self::Remote { client, name, is_final } => {
                let table = client.await?.table_with(name, options.clone().use_final(is_final)).await?;
                session.context().register_table(alias, table)?;
            }
        }
        Ok(())
    }
}

/// Runs statements over a client's tables and those of the keyword `tables`.
#[pyfunction]
pub fn sql(py: Python<'_>, client: &Client, text: String, meter: Meter, keywords: Keywords<'_>) -> Result<Task> {
    run(py, Some(client.get()?.boxed()), text, meter, keywords)
}

/// As [`sql`], over the keyword `tables` alone, which spares listing a server's databases.
#[pyfunction]
pub fn scan(py: Python<'_>, text: String, meter: Meter, keywords: Keywords<'_>) -> Result<Task> {
    run(py, None, text, meter, keywords)
}

fn run(py: Python<'_>, client: Option<Connecting>, text: String, meter: Meter, keywords: Keywords<'_>) -> Result<Task> {
    let options = keywords.apply(TableOptions::default(), "pushdown", TableOptions::pushdown)?;
    let options = keywords.apply(options, "send_local_rows", TableOptions::send_local_rows)?;
    let options = keywords.texts("settings")?.into_iter().fold(options, |all, (name, value)| all.setting(name, value));
    let memory_limit = keywords.take::<usize>("memory_limit")?;
    let parameters =
        Value::all(keywords.entries("params")?)?.into_iter().map(|(name, value)| Ok((name, scalar(value)?)));
    let parameters = parameters.collect::<Result<HashMap<_, _>>>()?;
    let tables = keywords.entries("tables")?.into_iter().map(|(name, table)| Ok((name, Table::of(&table)?)));
    let tables = tables.collect::<Result<Vec<_>>>()?;
    let files = keywords.options::<FileOptions>()?.apply(FileOptions::default())?;
    keywords.refuse_rest("sql")?;
    let progress = Arc::new(ScanProgress::default());
    let (shown, written) = (progress.clone(), text.clone());
    meter.follow(move || shown.so_far().into());
    let work = async move {
        let statements = parse_sql(&text)?;
        let client = futures::future::OptionFuture::from(client).await.transpose()?;
        let config = SessionConfig::new().with_extension(progress.clone());
        let session = SqlSession::open(config, client.as_ref(), options.clone()).await?;
        let session = memory_limit.into_iter().try_fold(session, SqlSession::with_memory_limit)?;
        for (alias, table) in tables {
            table.add(&alias, &session, &options, &files).await?;
        }
        let frame = session.run(statements, parameters).await?;
        let batches = session.stream(frame).await?;
        Ok(Stream::start(batches.schema(), batches, move |_| {
            let mut summary = Summary::default();
            summary.progress = progress.so_far();
            summary
        }))
    };
    Task::spawn(py, work.map(move |outcome| outcome.map_err(|failure| without_secrets(failure, &written))))
}

fn without_secrets(mut failure: Failure, sql: &str) -> Failure {
    if let Failure::Own(facts) = &mut failure {
        facts.message = Config::hide_secrets_of_sql(&facts.message, sql);
    }
    failure
}

/// Nanoseconds span only 1677 to 2262, so they are the unit only where it takes them.
fn ticks(nanoseconds: i128) -> Result<(i64, TimeUnit)> {
    let (ticks, unit) = match nanoseconds % 1000 {
        0 => (nanoseconds / 1000, TimeUnit::Microsecond),
        _ => (nanoseconds, TimeUnit::Nanosecond),
    };
    Ok((i64::try_from(ticks).map_err(|_| usage("a time lies outside the range of Arrow's timestamps"))?, unit))
}

fn scalar(value: Value) -> Result<ScalarValue> {
    match value {
        Value::Null => Ok(ScalarValue::Null),
        Value::Bool(flag) => Ok(flag.into()),
        Value::Integer(number) => match (i64::try_from(number), u64::try_from(number)) {
            (Ok(signed), _) => Ok(signed.into()),
            (_, Ok(unsigned)) => Ok(unsigned.into()),
            _ => scalar(Value::Digits(number.to_string())),
        },
        Value::Float(number) => Ok(number.into()),
        Value::Digits(digits) => {
            let precision = digits.bytes().filter(u8::is_ascii_digit).count().min(76) as u8;
            let scale = digits.split_once('.').map_or(0, |(_, fraction)| fraction.len().min(77)) as i8;
            let decimal = if precision <= 38 { DataType::Decimal128 } else { DataType::Decimal256 };
            Ok(ScalarValue::try_from_string(digits, &decimal(precision, scale))?)
        }
        Value::Text(text) => Ok(text.into()),
        Value::Bytes(bytes) => Ok(ScalarValue::Binary(Some(bytes))),
        Value::Date(days) => Ok(ScalarValue::Date32(Some(days))),
        Value::Time { nanoseconds, is_instant } => {
            let (ticks, unit) = ticks(nanoseconds)?;
            Ok(ScalarValue::from(ticks).cast_to(&DataType::Timestamp(unit, is_instant.then(|| "UTC".into())))?)
        }
        Value::Span { nanoseconds, .. } => {
            let (ticks, unit) = ticks(nanoseconds)?;
            Ok(ScalarValue::from(ticks).cast_to(&DataType::Duration(unit))?)
        }
        Value::List(items) | Value::Tuple(items) => {
            let items = items.into_iter().map(scalar).collect::<Result<Vec<_>>>()?;
            let data_type = items.iter().find(|item| !item.is_null()).map_or(DataType::Null, ScalarValue::data_type);
            if items.iter().any(|item| !item.is_null() && item.data_type() != data_type) {
                return Err(usage("the items of a list parameter need one type"));
            }
            let items = items.iter().map(|item| item.cast_to(&data_type)).collect::<Result<Vec<_>, _>>()?;
            Ok(ScalarValue::List(ScalarValue::new_list_nullable(&items, &data_type)))
        }
        Value::Map(_) => Err(usage("a parameter of `sql` cannot be a mapping")),
    }
}
