//! SQL over one server and some further tables.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use datafusion::catalog::CatalogProvider;
use datafusion::common::{DFSchema, Result, ScalarValue, plan_datafusion_err};
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::execution::{SendableRecordBatchStream, SessionStateBuilder};
use datafusion::logical_expr::{CreateExternalTable, DdlStatement, LogicalPlan, Statement as PlanStatement};
use datafusion::prelude::{DataFrame, SessionConfig, SessionContext};
use datafusion::sql::parser::Statement;

use super::dialect::{plan_checked, spread_lists};
use super::files::{is_read_only, memory_table, use_our_readers};
use super::guards::{guard_functions, guard_steps};
use super::hooks::{builder_of, hook};
use super::tables::bare_names::BareNames;
use super::tables::ddl;
use super::{TableOptions, file_table_with, memory, register_store, set_up, stack};
use crate::Client;
use crate::error::error;
use crate::store::FileOptions;

const CATALOG: &str = "datafusion";
const SCHEMA: &str = "public";
const PARSER_OPTIONS: [&str; 2] = ["datafusion.sql_parser.dialect", "datafusion.sql_parser.recursion_limit"];

/// A DataFusion session as the command's `sql` verb has it, for a few statements.
///
/// A bare name is a table that was added, or else one of the client's database. The server's other databases, its
/// functions and the table function `clickhouse` are there too. Its queries have a
/// [memory limit](Self::with_memory_limit), beyond which they spill to the temporary folder or fail.
///
/// ```no_run
/// use arrowhouse::datafusion::{SqlSession, TableOptions, parse_sql};
///
/// # async fn example(client: arrowhouse::Client) -> Result<(), arrowhouse::BoxError> {
/// let session = SqlSession::open(Default::default(), Some(&client), TableOptions::default()).await?;
/// session.add_location("users", "users.parquet", Default::default()).await?;
/// let statements = parse_sql("SELECT count(*) FROM events JOIN users USING (id)")?;
/// session.run(statements, Default::default()).await?.show().await?;
/// # Ok(())
/// # }
/// ```
pub struct SqlSession {
    context: SessionContext,
    client: Option<Client>,
    options: TableOptions,
}

impl SqlSession {
    /// Without a client there are only the tables that are added.
    pub async fn open(config: SessionConfig, client: Option<&Client>, options: TableOptions) -> Result<Self> {
        let config = config.with_default_catalog_and_schema(CATALOG, SCHEMA).with_information_schema(true);
        let context = SessionContext::new_with_config(config);
        set_up(&context);
        use_our_readers(&context);
        rebuild(&context, |state| state.with_physical_optimizer_rule(hook("Guards", guard_steps)));
        guard_functions(&context);
        limit_memory(&context, None)?;
        if let Some(client) = client {
            let catalog = client.catalog_with(options.clone()).await?;
            // The schema of bare names must not hide a database.
            let mut schema = SCHEMA.to_owned();
            while catalog.schema_names().contains(&schema) {
                schema.push('_');
            }
            let database = catalog.schema(catalog.database());
            let database = database.ok_or_else(|| plan_datafusion_err!("the URL's database is missing"))?;
            catalog.register_schema(&schema, Arc::new(BareNames::new(database)))?;
            context.state_ref().write().config_mut().options_mut().catalog.default_schema = schema;
            context.register_catalog(CATALOG, catalog);
            context.register_udtf("clickhouse", client.table_function_with(options.clone()));
        }
        Ok(Self { context, client: client.cloned(), options })
    }

    /// Limits the memory of local work. All open sessions with the same limit share it.
    ///
    /// The default is half of what the machine, the process's cgroup and its rlimits leave.
    pub fn with_memory_limit(self, bytes: usize) -> Result<Self> {
        if bytes == 0 {
            return Err(error!(Usage, "a memory limit has to be above zero").into());
        }
        limit_memory(&self.context, Some(bytes))?;
        Ok(self)
    }

    /// DataFusion's own session.
    pub fn context(&self) -> &SessionContext {
        &self.context
    }

    /// Adds a file, a folder, a pattern, or a table such as `clickhouse://host/database/table`.
    pub async fn add_location(&self, name: &str, location: &str, options: FileOptions) -> Result<()> {
        let scheme = location.split_once("://").map(|(scheme, _)| scheme.to_ascii_lowercase()).unwrap_or_default();
        if !matches!(&*scheme, "tcp" | "arrowhouse") && !scheme.starts_with("clickhouse") {
            let table = file_table_with(&self.context.state(), location, options).await?;
            return self.context.register_table(name, table).map(drop);
        }
        let mut table = CreateExternalTable::builder(name, location, "CLICKHOUSE", DFSchema::empty().into()).build();
        self.pass_options(&mut table);
        let plan = LogicalPlan::Ddl(DdlStatement::CreateExternalTable(table.into()));
        self.context.execute_logical_plan(plan).await.map(drop)
    }

    /// Adds batches. Columns get the types that a ClickHouse table's would, so a UUID is text.
    pub fn add_batches(&self, name: &str, schema: &Schema, batches: &[RecordBatch]) -> Result<()> {
        self.context.register_table(name, memory_table(schema, batches)?).map(drop)
    }

    /// Runs all statements but the last, and plans that one. Only the last can be a query.
    ///
    /// An `INSERT` or a `COPY` has run when this returns, whether or not its count is read.
    /// `parameters` are the values of its `$name` placeholders. In the list of an `IN`, a list stands for its elements.
    pub async fn run(
        &self,
        statements: impl IntoIterator<Item = Statement>,
        parameters: HashMap<String, ScalarValue>,
    ) -> Result<DataFrame> {
        stack::with_room(self.run_all(statements.into_iter().collect(), parameters)).await
    }

    /// Starts the query of a frame from [`run`](Self::run).
    ///
    /// Unlike the frame's own methods, it has room on the stack for the largest statement, and it fails before a
    /// reader that keeps the batches runs the process out of memory.
    pub async fn stream(&self, frame: DataFrame) -> Result<SendableRecordBatchStream> {
        let batches = stack::with_room(frame.execute_stream()).await?;
        Ok(memory::watched(batches, "read the result in batches, or export it"))
    }

    async fn run_all(
        &self,
        mut statements: Vec<Statement>,
        mut parameters: HashMap<String, ScalarValue>,
    ) -> Result<DataFrame> {
        let mut last = statements.pop().ok_or_else(|| error!(Usage, "there is no statement"))?;
        for statement in statements {
            self.prepare(statement, false).await?.collect().await?;
        }
        spread_lists(&mut last, &mut parameters)?;
        super::repairs::values::type_spans(&mut last, &parameters);
        let frame = self.prepare(last, true).await?;
        let frame = if parameters.is_empty() { frame } else { frame.with_param_values(parameters)? };
        if !writes(frame.logical_plan()) {
            return Ok(frame);
        }
        // This session may run its plans on a cluster, which the count need not visit.
        SessionContext::new().read_batches(frame.collect().await?)
    }

    /// Refuses a statement whose effect or result would be lost without a word.
    async fn prepare(&self, statement: Statement, is_last: bool) -> Result<DataFrame> {
        let refuse = |cause: &str| Err(error!(Usage, "{cause}").into());
        let mut plan = self.plan(&statement).await?;
        if let Some(outcome) = ddl::run_on_server(&self.context, &statement, &plan).await? {
            return Ok(outcome);
        }
        match &mut plan {
            LogicalPlan::Ddl(DdlStatement::CreateExternalTable(_) | DdlStatement::CreateView(_)) if is_last => {
                return refuse(
                    "such a table or view lasts only for these statements: follow it with `;` and one that uses it, \
                     or create it on the server with `arrowhouse query` or a client's `query`",
                );
            }
            LogicalPlan::Ddl(DdlStatement::CreateExternalTable(table)) if is_on_server(table) => {
                self.pass_options(table)
            }
            LogicalPlan::Ddl(DdlStatement::CreateExternalTable(table)) => {
                if let Statement::CreateExternalTable(written) = &statement {
                    super::files::keep_lengths(&written.columns, table)?;
                }
            }
            LogicalPlan::Dml(change) if is_read_only(&change.target) => {
                return refuse("a table of files is read-only: write files with COPY or an export");
            }
            LogicalPlan::Copy(copy) => register_store(&self.context.state(), &copy.output_url)?,
            LogicalPlan::Statement(PlanStatement::SetVariable(set)) if PARSER_OPTIONS.contains(&&*set.variable) => {
                return refuse("the parser's options cannot be set, since all statements have been parsed by then");
            }
            LogicalPlan::Ddl(DdlStatement::CreateView(_)) | LogicalPlan::Dml(_) | LogicalPlan::Statement(_) => {}
            LogicalPlan::Ddl(_) => {
                return refuse(
                    "`sql` creates and drops only the tables of a server: for this, use `arrowhouse query` or a client's `query`",
                );
            }
            _ if !is_last => return refuse("only the last statement can be a query, since there is one result"),
            _ => {}
        }
        ddl::refuse_on_server(&self.context.state(), &plan)?;
        self.context.execute_logical_plan(plan).await
    }

    /// Listing the server's functions costs a round trip, which most statements can do without. DataFusion has no
    /// kind of error for an unknown function, so any failure is a reason to try.
    async fn plan(&self, statement: &Statement) -> Result<LogicalPlan> {
        let mut state = self.context.state();
        if matches!(statement, Statement::CreateExternalTable(_)) {
            // DataFusion would look the new name up for nothing, which needs a grant on the server.
            state.config_mut().options_mut().catalog.default_catalog.clear();
        }
        let plan = plan_checked(state, statement).await;
        if let (Err(_), Some(client)) = (&plan, &self.client)
            && client.add_functions(&self.context).await.is_ok()
        {
            return plan_checked(self.context.state(), statement).await;
        }
        plan
    }

    fn pass_options(&self, table: &mut CreateExternalTable) {
        let TableOptions { pushdown, sends_local_rows, insert_connections, .. } = self.options;
        if !pushdown {
            table.options.insert("format.pushdown".into(), "false".into());
        }
        match sends_local_rows {
            Some(false) => drop(table.options.insert("format.send_local_rows".into(), "false".into())),
            // What the statement says about its own server outranks a general permission.
            Some(true) if !table.locations.iter().any(|url| url.to_ascii_lowercase().contains("send_local_rows=")) => {
                table.options.entry("format.send_local_rows".into()).or_insert_with(|| "true".into());
            }
            _ => {}
        }
        if insert_connections.get() > 1 {
            table.options.insert("format.insert_connections".into(), insert_connections.to_string());
        }
    }
}

impl std::fmt::Debug for SqlSession {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("SqlSession").field("client", &self.client).finish_non_exhaustive()
    }
}

fn rebuild(context: &SessionContext, change: impl FnOnce(SessionStateBuilder) -> SessionStateBuilder) {
    let builder = builder_of(context.state());
    *context.state_ref().write() = change(builder).build();
}

fn limit_memory(context: &SessionContext, bytes: Option<usize>) -> Result<()> {
    let pool = memory::shared_pool(bytes);
    let mut config = context.copied_config();
    // Each partition of a sort sets this aside for its merge, which must not use up a small limit.
    let share = pool.bytes / (8 * config.target_partitions());
    let set_aside = &mut config.options_mut().execution.sort_spill_reservation_bytes;
    *set_aside = share.min(*set_aside);
    // A merge reads each spilled file on a thread of its own, whose stack counts against an rlimit.
    let files_at_once = (4 * share / stack::NEW_BYTES).max(2);
    context.runtime_env().disk_manager.set_max_spill_merge_fan_in(files_at_once);
    *context.state_ref().write().config_mut() = config;
    let runtime = RuntimeEnvBuilder::from_runtime_env(&context.runtime_env()).with_memory_pool(pool).build_arc()?;
    rebuild(context, |state| state.with_runtime_env(runtime));
    Ok(())
}

fn writes(plan: &LogicalPlan) -> bool {
    match plan {
        LogicalPlan::Analyze(analyze) => writes(&analyze.input),
        _ => matches!(plan, LogicalPlan::Dml(_) | LogicalPlan::Copy(_)),
    }
}

fn is_on_server(table: &CreateExternalTable) -> bool {
    table.file_type.eq_ignore_ascii_case("CLICKHOUSE")
}
