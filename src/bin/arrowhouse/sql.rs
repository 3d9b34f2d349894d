//! `arrowhouse sql`

use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::sync::Arc;

use arrowhouse::BoxError;
use arrowhouse::datafusion::{ScanProgress, SqlSession, TableOptions, parse_sql};
use arrowhouse::store::FileOptions;
use clap::Args;
use datafusion::arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::error::DataFusionError;
use datafusion::prelude::SessionConfig;
use datafusion::sql::parser::Statement;
use futures::TryStreamExt;

use crate::args::{NO_URL, Server, SqlText, assignment};
use crate::flags::Flags;
use crate::meter::Meter;
use crate::output::{Output, Preference};
use crate::{Result, interrupt};

#[cfg(feature = "ballista")]
const CLUSTER_PARTITIONS: usize = 16;

#[derive(Args)]
#[command(
    after_help = "Statements are separated by semicolons. A bare name is a --table, or else a table of the URL's database.

Examples:
  arrowhouse sql 'SELECT name, count(*) FROM events JOIN users USING (id) GROUP BY name' --table users=users.parquet
  arrowhouse sql 'EXPLAIN SELECT * FROM events WHERE id < 10'
  arrowhouse sql \"SELECT * FROM clickhouse('SELECT uniq(name) FROM logs.events')\""
)]
pub struct Sql {
    #[command(flatten)]
    sql: SqlText,

    /// A file, folder or pattern, local or in a store, or clickhouse://host/database/table (repeatable)
    #[arg(long = "table", value_name = "NAME=PATH|URL", value_parser = assignment)]
    tables: Vec<(String, String)>,

    /// The text of a $NAME placeholder. A name that is given several times is a list, as for IN ($NAME)
    #[arg(long = "param", value_name = "NAME=VALUE", value_parser = assignment)]
    params: Vec<(String, String)>,

    /// Fetch whole columns and leave all the work to DataFusion
    #[arg(long)]
    no_pushdown: bool,

    /// Send whole rows of local tables to a server, and not only what a join or filter compares
    #[arg(long, conflicts_with = "no_send_local_rows")]
    send_local_rows: bool,

    /// Never send rows or keys of local tables to a server
    #[arg(long)]
    no_send_local_rows: bool,

    /// How many partitions DataFusion works on at once [default: the number of cores]
    #[arg(long, value_name = "N")]
    partitions: Option<NonZeroUsize>,

    /// Memory for local work, such as 2GiB, beyond which it spills or fails [default: half of what the process can get]
    #[arg(long, value_name = "SIZE", value_parser = arrowhouse::parse_size)]
    memory_limit: Option<u64>,

    /// Run on the Ballista cluster whose scheduler is at df://host:port, by default with 16 partitions
    #[cfg(feature = "ballista")]
    #[arg(long, value_name = "URL")]
    cluster: Option<String>,

    #[cfg(feature = "ballista")]
    #[command(flatten)]
    secret_file: crate::cluster::SecretFile,

    /// How many connections an INSERT writes through
    #[arg(long, value_name = "N", default_value = "1")]
    insert_connections: NonZeroUsize,

    #[command(flatten)]
    server: Server,

    #[command(flatten)]
    output: Output,

    #[command(flatten, next_help_heading = "Reading text")]
    reading: Flags<FileOptions>,
}

impl Sql {
    pub async fn run(self) -> Result {
        let statements = parse_sql(&self.sql.read()?).map_err(cause)?;
        let last = statements.back().ok_or("there is no statement")?;
        let preference = Preference { lines: matches!(last, Statement::Explain(_)), ..Preference::default() };
        let (destination, progress) = (self.output.destination(&preference)?, Arc::new(ScanProgress::default()));
        let reading = self.reading.apply(FileOptions::default())?;
        let session = self.session(progress.clone()).await?;
        let meter = Meter::start(&self.output.verbosity, move || progress.so_far().into());
        for (name, place) in &self.tables {
            let added = session.add_location(name, place, reading.clone()).await;
            added.map_err(|error| format!("--table {name}: {}", cause(error)))?;
        }
        let work = async {
            let frame =
                session.run(statements, self.parameters()).await.map_err(|error| self.planning_failed(error))?;
            let batches = session.stream(frame).await.map_err(cause)?;
            destination.write(batches.schema(), batches.map_err(cause), meter).await
        };
        let outcome = interrupt::or_drop(work).await;
        #[cfg(feature = "ballista")]
        arrowhouse::datafusion::ballista::wait_for_jobs(session.context()).await;
        drop(session);
        arrowhouse::wait_for_clean_up().await;
        outcome
    }

    fn parameters(&self) -> HashMap<String, ScalarValue> {
        let mut lists = HashMap::<_, Vec<_>>::new();
        for (name, text) in &self.params {
            lists.entry(name.clone()).or_default().push(ScalarValue::from(text.as_str()));
        }
        let value = |mut texts: Vec<ScalarValue>| match texts.len() {
            1 => texts.remove(0),
            _ => ScalarValue::List(ScalarValue::new_list_nullable(&texts, &DataType::Utf8)),
        };
        lists.into_iter().map(|(name, texts)| (name, value(texts))).collect()
    }

    async fn session(&self, progress: Arc<ScanProgress>) -> Result<SqlSession> {
        let mut config = SessionConfig::new().with_extension(progress);
        if let Some(partitions) = self.partitions {
            config = config.with_target_partitions(partitions.get());
        }
        let client = if self.server.url().is_some() { Some(self.server.connect().await?) } else { None };
        let mut options =
            TableOptions::default().pushdown(!self.no_pushdown).insert_connections(self.insert_connections);
        if self.send_local_rows || self.no_send_local_rows {
            options = options.send_local_rows(self.send_local_rows);
        }
        let session = SqlSession::open(config, client.as_ref(), options).await.map_err(cause)?;
        let memory_limit = self.memory_limit.map(|bytes| usize::try_from(bytes).unwrap_or(usize::MAX));
        let session = memory_limit.into_iter().try_fold(session, SqlSession::with_memory_limit).map_err(cause)?;
        #[cfg(feature = "ballista")]
        if let Some(scheduler) = &self.cluster {
            arrowhouse::datafusion::ballista::run_on_with(session.context(), scheduler, &self.secret_file.secret())?;
            let partitions = self.partitions.map_or(CLUSTER_PARTITIONS, NonZeroUsize::get);
            session.context().state_ref().write().config_mut().options_mut().execution.target_partitions = partitions;
        }
        Ok(session)
    }

    fn planning_failed(&self, error: DataFusionError) -> BoxError {
        let needs_server =
            |message: &str| ["table '", "table function 'clickhouse'"].iter().any(|start| message.starts_with(start));
        let lacks_table = matches!(error.find_root(), DataFusionError::Plan(message) if needs_server(message));
        match self.server.url() {
            None if lacks_table => format!("{}, and {NO_URL}", cause(error)).into(),
            _ => cause(error),
        }
    }
}

/// The server's errors come without DataFusion's wrapping.
fn cause(error: DataFusionError) -> BoxError {
    match error.find_root() {
        DataFusionError::External(cause) => crate::worded(&**cause).into(),
        _ => error.strip_backtrace().into(),
    }
}
