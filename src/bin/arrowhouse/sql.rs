//! `arrowhouse sql`

use std::fs;
use std::num::NonZeroUsize;
use std::sync::Arc;

use arrowhouse::BoxError;
use arrowhouse::datafusion::{ClickHouseSchema, TableOptions};
use clap::Args;
use datafusion::catalog::{CatalogProvider, MemoryCatalogProvider};
use datafusion::error::DataFusionError;
use datafusion::logical_expr::LogicalPlan;
use datafusion::prelude::{ParquetReadOptions, SessionConfig, SessionContext};
use futures::TryStreamExt;
use url::Url;

use crate::Result;
use crate::args::{NO_URL, Server, assignment};
use crate::output::Output;

const CATALOG: &str = "datafusion";
const SCHEMA: &str = "public";

#[derive(Args)]
#[command(after_help = "Examples:
  arrowhouse sql 'SELECT name, count(*) FROM events JOIN users USING (id) GROUP BY name' --table users=users.parquet
  arrowhouse sql 'EXPLAIN SELECT * FROM events WHERE id < 10'")]
pub struct Sql {
    /// One statement in DataFusion's SQL; a bare name is a --table, or else a table of the URL's database
    // A statement may begin with a `--` comment.
    #[arg(allow_hyphen_values = true)]
    sql: String,

    /// A Parquet file, or a folder of them, to query by this name (repeatable)
    #[arg(long = "table", value_name = "NAME=PATH", value_parser = assignment)]
    tables: Vec<(String, String)>,

    /// Fetch whole columns and leave all the work to DataFusion
    #[arg(long)]
    no_pushdown: bool,

    /// How many partitions DataFusion works on at once [default: the number of cores]
    #[arg(long, value_name = "N")]
    partitions: Option<NonZeroUsize>,

    #[command(flatten)]
    server: Server,

    #[command(flatten)]
    output: Output,
}

impl Sql {
    pub async fn run(self) -> Result {
        let context = self.context().await?;
        for (name, path) in &self.tables {
            register_parquet(&context, name, path).await.map_err(|error| format!("{path}: {error}"))?;
        }
        let plan = context.state().create_logical_plan(&self.sql).await.map_err(|error| self.planning_failed(error))?;
        if let LogicalPlan::Ddl(_) = plan {
            // DataFusion would report success for a table that is gone when the command ends.
            return Err("`sql` cannot create or drop anything on the server: use `arrowhouse query`".into());
        }
        let frame = context.execute_logical_plan(plan).await.map_err(cause)?;
        let batches = frame.execute_stream().await.map_err(cause)?;
        self.output.write(batches.schema(), batches.map_err(cause)).await
    }

    /// Without a URL there are only the local tables.
    async fn context(&self) -> Result<SessionContext> {
        let mut config =
            SessionConfig::new().with_default_catalog_and_schema(CATALOG, SCHEMA).with_information_schema(true);
        if let Some(partitions) = self.partitions {
            config = config.with_target_partitions(partitions.get());
        }
        let context = SessionContext::new_with_config(config);
        arrowhouse::datafusion::set_up(&context);
        if self.server.url().is_some() {
            let options = TableOptions::default().pushdown(!self.no_pushdown);
            let tables = ClickHouseSchema::new(self.server.connect().await?, options).await?;
            let catalog = MemoryCatalogProvider::new();
            catalog.register_schema(SCHEMA, Arc::new(tables))?;
            context.register_catalog(CATALOG, Arc::new(catalog));
        }
        Ok(context)
    }

    fn planning_failed(&self, error: DataFusionError) -> BoxError {
        let lacks_table = matches!(error.find_root(), DataFusionError::Plan(message) if message.starts_with("table '"));
        match self.server.url() {
            None if lacks_table => format!("{}, and {NO_URL}", cause(error)).into(),
            _ => cause(error),
        }
    }
}

async fn register_parquet(context: &SessionContext, name: &str, path: &str) -> Result {
    let path = fs::canonicalize(path)?;
    // As a URL, a path with `*` or `[` is not taken for a pattern. A file that is named may have any extension.
    let (url, options) = if path.is_dir() {
        (Url::from_directory_path(&path), ParquetReadOptions::default())
    } else {
        (Url::from_file_path(&path), ParquetReadOptions::default().file_extension(""))
    };
    context.register_parquet(name, url.map_err(|()| "the path has no URL")?, options).await.map_err(cause)?;
    if context.table_provider(name).await?.schema().fields().is_empty() {
        return Err("there is no Parquet data here".into());
    }
    Ok(())
}

/// The server's errors come without DataFusion's wrapping.
fn cause(error: DataFusionError) -> BoxError {
    match error.find_root() {
        DataFusionError::External(cause) => cause.to_string().into(),
        _ => error.strip_backtrace().into(),
    }
}
