//! A statement's options.

use std::collections::BTreeMap;

use adbc_core::constants::{
    ADBC_INGEST_OPTION_MODE as MODE, ADBC_INGEST_OPTION_MODE_CREATE as CREATE, ADBC_INGEST_OPTION_TARGET_CATALOG,
    ADBC_INGEST_OPTION_TARGET_DB_SCHEMA, ADBC_INGEST_OPTION_TARGET_TABLE, ADBC_INGEST_OPTION_TEMPORARY,
    ADBC_STATEMENT_OPTION_INCREMENTAL as INCREMENTAL,
};
use adbc_core::options::IngestMode as Mode;
use arrowhouse::{Client, Config, IngestMode, Insert, OptionInfo, OptionKind, Options, Query};

use crate::error::{Result, bail, error};
use crate::options::{PREFIX, flag, unknown};

pub(super) const TABLE: &str = ADBC_INGEST_OPTION_TARGET_TABLE;
pub(super) const SCHEMA: &str = ADBC_INGEST_OPTION_TARGET_DB_SCHEMA;
pub(super) const CATALOG: &str = ADBC_INGEST_OPTION_TARGET_CATALOG;
pub(super) const TEMPORARY: &str = ADBC_INGEST_OPTION_TEMPORARY;
pub(super) const BY_NAME: &str = "adbc.statement.bind_by_name";
pub(super) const CAST: &str = "arrowhouse.cast";
const QUERY_ID: &str = "arrowhouse.query_id";
const PARTITIONS: &str = "arrowhouse.partitions";
const SETTING: &str = "arrowhouse.setting.";

const FLAGS: [&str; 3] = [TEMPORARY, BY_NAME, INCREMENTAL];
const TEXTS: [&str; 5] = [TABLE, SCHEMA, CATALOG, MODE, PARTITIONS];
/// The options of an insert that an ingest lacks: its mode says whether it creates, it loads no files, and it has no way
/// to report rejected rows.
const NOT_OF_INGEST: [&str; 4] = ["create", "jobs", "rejects", "max_rejects"];
/// The options of the URL that one statement can change.
const OF_URL: [&str; 7] =
    ["strings", "plain_dictionaries", "widen_decimals", "json", "json_paths", "portable", "connections"];

#[derive(Clone, Default)]
pub(super) struct Choices(BTreeMap<String, String>);

impl Choices {
    pub(super) fn set(&mut self, key: &str, value: Option<&str>, client: &Client) -> Result<()> {
        let is_known = FLAGS.contains(&key) || TEXTS.contains(&key) || of_insert(key).is_some();
        if !is_known && !key.starts_with(SETTING) && of_url(key).is_none() {
            return Err(unknown(key));
        }
        let mut changed = self.clone();
        match value {
            Some(value) if is_flag(key) && flag(key, value)? && key == INCREMENTAL => {
                bail!(NotImplemented, "all partitions are known at once, so `{key}` stays off")
            }
            Some(value) => changed.0.insert(key.into(), value.into()),
            None => changed.0.remove(key),
        };
        changed.mode().and(changed.partitions()).and(changed.config(client.config()))?;
        drop(changed.insert(client.insert(""))?);
        *self = changed;
        Ok(())
    }

    pub(super) fn get(&self, key: &str) -> Option<&str> {
        let default = match key {
            MODE => Some(CREATE),
            PARTITIONS => Some("8"),
            _ => is_flag(key).then_some("false"),
        };
        self.0.get(key).map(String::as_str).or(default)
    }

    pub(super) fn is_on(&self, key: &str) -> bool {
        self.get(key) == Some("true")
    }

    pub(super) fn forget_table(&mut self) {
        self.0.remove(TABLE);
    }

    pub(super) fn mode(&self) -> Result<IngestMode> {
        Ok(match self.get(MODE).unwrap_or_default().parse()? {
            Mode::Create => IngestMode::Create,
            Mode::Append => IngestMode::Append,
            Mode::CreateAppend => IngestMode::CreateAppend,
            Mode::Replace => IngestMode::Replace,
        })
    }

    pub(super) fn partitions(&self) -> Result<usize> {
        let count = self.get(PARTITIONS).and_then(|count| count.parse().ok()).filter(|count| *count > 0);
        count.ok_or_else(|| error!(InvalidArguments, "the option `{PARTITIONS}` is a whole number from 1"))
    }

    fn config(&self, config: &Config) -> Result<Config> {
        let mut options = self.0.iter().filter_map(|(key, value)| Some((of_url(key)?, value)));
        Ok(options.try_fold(config.clone(), |config, (name, value)| config.with_option(name, value))?)
    }

    fn settings(&self) -> impl Iterator<Item = (&str, &String)> {
        self.0.iter().filter_map(|(key, value)| Some((key.strip_prefix(SETTING)?, value)))
    }

    pub(super) fn query(&self, query: Query, config: &Config) -> Result<Query> {
        let config = self.config(config)?;
        let query = query.read_options(config.read_options().clone()).connections(config.connections());
        let query = self.settings().fold(query, |query, (name, value)| query.setting(name, value));
        Ok(self.get(QUERY_ID).into_iter().fold(query, Query::query_id))
    }

    pub(super) fn insert(&self, insert: Insert) -> Result<Insert> {
        let insert = self.settings().fold(insert, |insert, (name, value)| insert.setting(name, value));
        let mut options = self.0.iter().filter_map(|(key, value)| Some((of_insert(key)?.name, value)));
        Ok(options.try_fold(insert, |insert, (name, value)| insert.with_option(name, value))?)
    }
}

fn of_insert(key: &str) -> Option<&'static OptionInfo> {
    let name = key.strip_prefix(PREFIX).filter(|name| !NOT_OF_INGEST.contains(name))?;
    Insert::OPTIONS.iter().find(|option| option.name == name)
}

fn is_flag(key: &str) -> bool {
    FLAGS.contains(&key) || of_insert(key).is_some_and(|option| option.kind == OptionKind::Flag)
}

fn of_url(key: &str) -> Option<&str> {
    key.strip_prefix(PREFIX).filter(|name| OF_URL.contains(name))
}
