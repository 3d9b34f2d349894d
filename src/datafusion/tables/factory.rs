//! `CREATE EXTERNAL TABLE … STORED AS CLICKHOUSE`.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider, TableProviderFactory};
use datafusion::common::plan_err;
use datafusion::logical_expr::CreateExternalTable;

use crate::client::{Url, decode};
use crate::datafusion::pushdown::remote::Relation;
use crate::datafusion::{ClickHouseTable, TableOptions};
use crate::error::{bail, error};
use crate::options::flag;
use crate::{Client, Config, Result, TableName};

const SHAPE: &str = "clickhouse://user:password@host:9000/database/table";
const TABLE_OPTIONS: [&str; 6] = ["send_local_rows", "table", "query", "final", "pushdown", "insert_connections"];

/// The statement's text holds the password, so the table does not keep it as its definition.
#[derive(Debug)]
pub(crate) struct TableFactory;

#[async_trait]
impl TableProviderFactory for TableFactory {
    async fn create(
        &self,
        _state: &dyn Session,
        statement: &CreateExternalTable,
    ) -> datafusion::common::Result<Arc<dyn TableProvider>> {
        let [url] = &statement.locations[..] else {
            return plan_err!("a ClickHouse table has one LOCATION; separate several hosts by commas in its URL");
        };
        let describes_rows = !statement.schema.fields().is_empty()
            || !statement.table_partition_cols.is_empty()
            || !statement.order_exprs.is_empty()
            || !statement.constraints.is_empty()
            || statement.unbounded;
        if describes_rows {
            return plan_err!("the server describes a ClickHouse table, so give only its LOCATION and OPTIONS");
        }
        let mut location = Location::parse(url)?;
        for (name, value) in &statement.options {
            // DataFusion puts this in front of a name without a dot.
            location = location.with_option(name.strip_prefix("format.").unwrap_or(name), value)?;
        }
        Ok(location.open().await?)
    }
}

struct Location {
    config: Config,
    table: Option<String>,
    query: Option<String>,
    options: TableOptions,
}

impl Location {
    /// Takes the table and its options out of a URL, and leaves the rest to [`Config`].
    fn parse(url: &str) -> Result<Self> {
        let mut url = Url::split(url);
        let table = url.path.split_once('/').map(|(database, table)| {
            url.path = database;
            decode(table)
        });
        let is_own = |(name, _): &mut (&str, &str)| TABLE_OPTIONS.iter().any(|own| own.eq_ignore_ascii_case(name));
        let own: Vec<_> = url.options.extract_if(.., is_own).collect();
        let location =
            Self { config: url.config()?, table: table.transpose()?, query: None, options: TableOptions::default() };
        own.into_iter().try_fold(location, |location, (name, value)| {
            location.with_option(&name.to_ascii_lowercase(), &decode(value)?)
        })
    }

    fn with_option(mut self, name: &str, value: &str) -> Result<Self> {
        let flag = || flag(value.trim()).map_err(|error| error.context(format_args!("the option `{name}`")));
        match name {
            "table" if self.table.is_some() => bail!(Usage, "the table is named twice"),
            "table" => self.table = Some(value.into()),
            "query" => self.query = Some(value.into()),
            "final" => self.options.use_final = flag()?,
            "send_local_rows" => self.options.sends_local_rows = Some(flag()?),
            "pushdown" => self.options.pushdown = flag()?,
            "insert_connections" => {
                let wrong = |_| error!(Usage, "the option `{name}`: write a whole number from 1");
                self.options.insert_connections = value.trim().parse().map_err(wrong)?;
            }
            _ => self.config = self.config.with_option(name, value)?,
        }
        Ok(self)
    }

    async fn open(self) -> Result<Arc<ClickHouseTable>> {
        let (relation, config) = match (self.table, self.query, self.config.database()) {
            // Without a database of their own, the clients of tables in two databases can share a query.
            (Some(table), None, Some(database)) => {
                (Relation::Table(TableName::new(database, table)), self.config.with_database(""))
            }
            (Some(table), None, None) => (Relation::Table(TableName::bare(table)), self.config),
            (None, Some(sql), _) => (Relation::query(&sql), self.config),
            (None, None, _) => bail!(Usage, "the URL names no table; write {SHAPE}"),
            (Some(_), Some(_), _) => bail!(Usage, "name a table or give a query, but not both"),
        };
        ClickHouseTable::open(&Client::with_config(config).await?, relation, self.options).await
    }
}
