//! `arrowhouse sql`

use std::num::NonZeroUsize;
use std::sync::Arc;

use arrowhouse::BoxError;
use arrowhouse::datafusion::{ScanProgress, TableOptions, file_table_with, parse_sql, register_store, set_up};
use clap::Args;
use datafusion::catalog::CatalogProvider;
use datafusion::common::DFSchema;
use datafusion::error::DataFusionError;
use datafusion::logical_expr::{CreateExternalTable, DdlStatement, LogicalPlan};
use datafusion::prelude::{DataFrame, SessionConfig, SessionContext};
use datafusion::sql::parser::Statement;
use futures::TryStreamExt;

use crate::args::{NO_URL, Server, SqlText, assignment};
use crate::bare_names::BareNames;
use crate::meter::Meter;
use crate::output::{Output, Wish};
use crate::reading::Reading;
use crate::{Result, interrupt};

const CATALOG: &str = "datafusion";
const SCHEMA: &str = "public";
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

    /// Fetch whole columns and leave all the work to DataFusion
    #[arg(long)]
    no_pushdown: bool,

    /// Never send rows or keys of local tables to a server
    #[arg(long)]
    no_send_local_rows: bool,

    /// How many partitions DataFusion works on at once [default: the number of cores]
    #[arg(long, value_name = "N")]
    partitions: Option<NonZeroUsize>,

    /// Run on the Ballista cluster whose scheduler is at df://host:port, by default with 16 partitions
    #[cfg(feature = "ballista")]
    #[arg(long, value_name = "URL")]
    cluster: Option<String>,

    /// How many connections an INSERT writes through
    #[arg(long, value_name = "N", default_value = "1")]
    insert_connections: NonZeroUsize,

    #[command(flatten)]
    server: Server,

    #[command(flatten)]
    output: Output,

    #[command(flatten)]
    reading: Reading,
}

impl Sql {
    pub async fn run(self) -> Result {
        let mut statements = parse_sql(&self.sql.read()?).map_err(cause)?;
        let last = statements.pop_back().ok_or("there is no statement")?;
        let wish = Wish { lines: matches!(last, Statement::Explain(_)), ..Wish::default() };
        let (destination, progress) = (self.output.destination(&wish)?, Arc::new(ScanProgress::default()));
        let context = self.context(progress.clone()).await?;
        let meter = Meter::start(&self.output.verbosity, move || progress.so_far().into());
        for (name, place) in &self.tables {
            self.register(&context, name, place).await?;
        }
        let work = async {
            for statement in statements {
                self.prepare(&context, statement, false).await?.collect().await.map_err(cause)?;
            }
            let batches = self.prepare(&context, last, true).await?.execute_stream().await.map_err(cause)?;
            destination.write(batches.schema(), batches.map_err(cause), meter).await
        };
        let outcome = interrupt::or_drop(work).await;
        #[cfg(feature = "ballista")]
        arrowhouse::datafusion::ballista::wait_for_jobs(&context).await;
        drop(context);
        arrowhouse::wait_for_clean_up().await;
        outcome
    }

    /// Without a URL there are only the tables that the command names itself.
    async fn context(&self, progress: Arc<ScanProgress>) -> Result<SessionContext> {
        let mut config = SessionConfig::new()
            .with_default_catalog_and_schema(CATALOG, SCHEMA)
            .with_information_schema(true)
            .with_extension(progress);
        if let Some(partitions) = self.partitions {
            config = config.with_target_partitions(partitions.get());
        }
        let context = SessionContext::new_with_config(config);
        set_up(&context);
        #[cfg(feature = "ballista")]
        if let Some(scheduler) = &self.cluster {
            arrowhouse::datafusion::ballista::run_on(&context, scheduler)?;
            let partitions = self.partitions.map_or(CLUSTER_PARTITIONS, NonZeroUsize::get);
            context.state_ref().write().config_mut().options_mut().execution.target_partitions = partitions;
        }
        if self.server.url().is_none() {
            return Ok(context);
        }
        let client = self.server.connect().await?;
        let options = TableOptions::default()
            .pushdown(!self.no_pushdown)
            .send_local_rows(!self.no_send_local_rows)
            .insert_connections(self.insert_connections);
        let catalog = client.catalog_with(options.clone()).await?;
        // The schema of bare names must not hide a database.
        let mut schema = SCHEMA.to_owned();
        while catalog.schema_names().contains(&schema) {
            schema.push('_');
        }
        let database = catalog.schema(catalog.database()).ok_or("the URL's database is missing")?;
        catalog.register_schema(&schema, Arc::new(BareNames::new(database)))?;
        context.state_ref().write().config_mut().options_mut().catalog.default_schema = schema;
        context.register_catalog(CATALOG, catalog);
        context.state_ref().write().config_mut().set_extension(Arc::new(client.clone()));
        context.register_udtf("clickhouse", client.table_function_with(options));
        Ok(context)
    }

    async fn register(&self, context: &SessionContext, name: &str, place: &str) -> Result {
        let scheme = place.split_once("://").map(|(scheme, _)| scheme.to_ascii_lowercase()).unwrap_or_default();
        if scheme != "tcp" && !scheme.starts_with("clickhouse") {
            let table = file_table_with(&context.state(), place, self.reading.options()).await;
            context.register_table(name, table.map_err(cause)?)?;
            return Ok(());
        }
        let mut table = CreateExternalTable::builder(name, place, "CLICKHOUSE", DFSchema::empty().into()).build();
        self.pass_options(&mut table);
        let plan = LogicalPlan::Ddl(DdlStatement::CreateExternalTable(table.into()));
        context.execute_logical_plan(plan).await.map_err(|error| format!("--table {name}: {}", cause(error)))?;
        Ok(())
    }

    fn pass_options(&self, table: &mut CreateExternalTable) {
        if self.no_pushdown {
            table.options.insert("format.pushdown".into(), "false".into());
        }
        if self.no_send_local_rows {
            table.options.insert("format.send_local_rows".into(), "false".into());
        }
        if self.insert_connections.get() > 1 {
            table.options.insert("format.insert_connections".into(), self.insert_connections.to_string());
        }
    }

    /// Refuses a statement whose effect or result would be lost without a word.
    async fn prepare(&self, context: &SessionContext, statement: Statement, is_last: bool) -> Result<DataFrame> {
        let mut plan = context.state().statement_to_plan(statement.clone()).await;
        // Listing the server's functions costs a round trip, which most statements can do without.
        if let (Err(_), Some(client)) = (&plan, context.copied_config().get_extension::<arrowhouse::Client>())
            && client.add_functions(context).await.is_ok()
        {
            plan = context.state().statement_to_plan(statement).await;
        }
        let mut plan = plan.map_err(|error| self.planning_failed(error))?;
        match &mut plan {
            LogicalPlan::Ddl(DdlStatement::CreateExternalTable(_) | DdlStatement::CreateView(_)) if is_last => {
                return Err("such a table or view lasts only for this command: follow it with `;` and a statement \
                    that uses it, or create it on the server with `arrowhouse query`"
                    .into());
            }
            LogicalPlan::Ddl(DdlStatement::CreateExternalTable(table)) if is_on_server(table) => {
                self.pass_options(table)
            }
            LogicalPlan::Ddl(DdlStatement::CreateExternalTable(table)) => {
                table.locations.iter().try_for_each(|place| register_store(&context.state(), place)).map_err(cause)?;
            }
            LogicalPlan::Copy(copy) => register_store(&context.state(), &copy.output_url).map_err(cause)?,
            LogicalPlan::Ddl(DdlStatement::CreateView(_)) => {}
            LogicalPlan::Ddl(_) => {
                return Err("`sql` cannot create or drop anything on the server: use `arrowhouse query`".into());
            }
            LogicalPlan::Dml(_) | LogicalPlan::Statement(_) => {}
            _ if !is_last => return Err("only the last statement can be a query, since one result is written".into()),
            _ => {}
        }
        context.execute_logical_plan(plan).await.map_err(cause)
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

fn is_on_server(table: &CreateExternalTable) -> bool {
    table.file_type.eq_ignore_ascii_case("CLICKHOUSE")
}

/// The server's errors come without DataFusion's wrapping.
fn cause(error: DataFusionError) -> BoxError {
    match error.find_root() {
        DataFusionError::External(cause) => cause.to_string().into(),
        _ => error.strip_backtrace().into(),
    }
}
