//! Statements in ClickHouse's SQL.

use arrowhouse::{Query, ReadOptions};
use futures::TryStreamExt;
use pyo3::prelude::*;

use crate::capsule;
use crate::client::Client;
use crate::error::Result;
use crate::keywords::Keywords;
use crate::meter::Meter;
use crate::stream::Stream;
use crate::task::Task;
use crate::value::Value;

#[pyfunction]
pub fn query(py: Python<'_>, client: &Client, sql: String, meter: Meter, keywords: Keywords<'_>) -> Result<Task> {
    let (options, settings) = (read_options(client, &keywords)?, keywords.texts("settings")?);
    let parameters = Value::all(keywords.entries("params")?)?;
    let tables = keywords.entries("tables")?.into_iter().map(|(name, data)| Ok((name, capsule::import(&data)?)));
    let tables = tables.collect::<Result<Vec<_>>>()?;
    let (id, quota_key) = (keywords.take::<String>("query_id")?, keywords.take::<String>("quota_key")?);
    let (wants_events, connections) = (keywords.take("profile_events")? == Some(true), keywords.take("connections")?);
    keywords.refuse_rest("a query")?;
    let client = client.get()?;
    Task::spawn(py, async move {
        let query = client.await?.query(sql).read_options(options).on_progress(move |now| meter.set((*now).into()));
        let query = settings.into_iter().fold(query, |query, (name, value)| query.setting(name, value));
        let query = parameters.into_iter().fold(query, |query, (name, value)| query.param(name, value));
        let query = quota_key.into_iter().fold(id.into_iter().fold(query, Query::query_id), Query::quota_key);
        let query = connections.into_iter().fold(query, Query::connections);
        let mut query = if wants_events { query.profile_events() } else { query };
        for (name, source) in tables {
            query = query.external_table(name, source.never_empty().try_collect::<Vec<_>>().await?);
        }
        let batches = query.stream().await?;
        Ok(Stream::start(batches.schema(), batches, |batches| batches.summary().clone()))
    })
}

fn read_options(client: &Client, keywords: &Keywords<'_>) -> Result<ReadOptions> {
    let options =
        keywords.parse("strings")?.into_iter().fold(client.config.read_options().clone(), ReadOptions::strings);
    let options = keywords.apply(options, "plain_dictionaries", ReadOptions::plain_dictionaries)?;
    let options = keywords.apply(options, "widen_decimals", ReadOptions::widen_decimals)?;
    let options = keywords.parse("json")?.into_iter().fold(options, ReadOptions::json);
    let paths = keywords.take::<String>("json_paths")?;
    let options = paths.iter().try_fold(options, |options, paths| options.json_paths(paths))?;
    keywords.apply(options, "portable", ReadOptions::portable)
}
