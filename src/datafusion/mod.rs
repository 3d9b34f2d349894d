//! ClickHouse tables in DataFusion.
//!
//! [`Client::table`] and [`Client::query_table`] give a [`ClickHouseTable`], and [`Client::catalog`] gives a whole
//! server. Projections, filters and limits run on the server wherever it can give DataFusion's own answer, and after
//! [`set_up`] whole plans do. [`file_table`] opens files.
//!
//! This module also re-exports the `datafusion` crate's items, in the version that these tables are built for.
//!
//! ```no_run
//! use arrowhouse::Client;
//! use arrowhouse::datafusion::prelude::SessionContext;
//!
//! # async fn example() -> Result<(), Box<dyn std::error::Error>> {
//! let client = Client::connect("clickhouse://localhost").await?;
//! let ctx = SessionContext::new();
//! ctx.register_table("events", client.table("events").await?)?;
//! ctx.sql("SELECT name FROM events WHERE id = 77").await?.show().await?;
//! # Ok(())
//! # }
//! ```

#[cfg(feature = "ballista")]
pub mod ballista;
mod dialect;
mod explain;
mod files;
mod guards;
mod hooks;
mod memory;
mod options;
mod patched;
mod pushdown;
mod repairs;
mod scan;
mod session;
mod sql_session;
mod stack;
mod steps;
mod tables;
mod templates;
mod walk;
mod write;

use std::sync::Arc;

#[doc(no_inline)]
pub use ::datafusion::*;

pub use self::tables::databases::ClickHouseCatalog;
pub use self::tables::schema::ClickHouseSchema;
pub use self::tables::table::ClickHouseTable;
pub use dialect::{json_path, json_path_text, parse_sql, run_sql};
pub use explain::{LocalStep, Pushdown};
pub use files::{file_table, file_table_with, register_store};
pub use options::TableOptions;
pub use scan::ScanProgress;
pub use session::set_up;
pub use sql_session::SqlSession;

use self::pushdown::remote::Relation;
use self::tables::function::QueryFunction;
use crate::{Client, Error, Result, TableName};
use catalog::TableFunctionImpl;

impl Client {
    /// Opens a table or view for DataFusion. Its columns are read now, and its rows whenever a plan runs.
    pub async fn table(&self, name: impl Into<TableName>) -> Result<Arc<ClickHouseTable>> {
        self.table_with(name, TableOptions::default()).await
    }

    /// Like [`table`](Self::table), with options.
    pub async fn table_with(&self, name: impl Into<TableName>, options: TableOptions) -> Result<Arc<ClickHouseTable>> {
        ClickHouseTable::open(self, Relation::Table(name.into()), options).await
    }

    /// Opens the result of a `SELECT` in ClickHouse's own SQL as a read-only table. Each scan runs the query again.
    ///
    /// A column name that the result repeats gains a suffix: `x`, `x_2`, `x_3`.
    pub async fn query_table(&self, sql: impl AsRef<str>) -> Result<Arc<ClickHouseTable>> {
        self.query_table_with(sql, TableOptions::default()).await
    }

    /// Like [`query_table`](Self::query_table), with options.
    pub async fn query_table_with(&self, sql: impl AsRef<str>, options: TableOptions) -> Result<Arc<ClickHouseTable>> {
        ClickHouseTable::open(self, Relation::query(sql.as_ref()), options).await
    }

    /// The server's databases as a catalog.
    pub async fn catalog(&self) -> Result<Arc<ClickHouseCatalog>> {
        self.catalog_with(TableOptions::default()).await
    }

    /// Like [`catalog`](Self::catalog), with options for every table.
    pub async fn catalog_with(&self, options: TableOptions) -> Result<Arc<ClickHouseCatalog>> {
        ClickHouseCatalog::open(self, options).await
    }

    /// A table function that runs a `SELECT` in ClickHouse's own SQL, like [`query_table`](Self::query_table).
    ///
    /// Planning blocks its thread while it asks for the columns, on a connection of its own.
    ///
    /// ```no_run
    /// # async fn example(client: arrowhouse::Client) -> Result<(), Box<dyn std::error::Error>> {
    /// let ctx = arrowhouse::datafusion::prelude::SessionContext::new();
    /// ctx.register_udtf("clickhouse", client.table_function());
    /// ctx.sql("SELECT * FROM clickhouse('SELECT uniq(payload.user) AS users FROM events')").await?.show().await?;
    /// # Ok(())
    /// # }
    /// ```
    pub fn table_function(&self) -> Arc<dyn TableFunctionImpl> {
        self.table_function_with(TableOptions::default())
    }

    /// Like [`table_function`](Self::table_function), with options for every call.
    pub fn table_function_with(&self, options: TableOptions) -> Arc<dyn TableFunctionImpl> {
        Arc::new(QueryFunction { client: self.clone(), options })
    }
}

impl From<Error> for error::DataFusionError {
    fn from(error: Error) -> Self {
        Self::External(Box::new(error))
    }
}
