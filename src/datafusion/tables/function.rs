//! The table function that runs ClickHouse's own SQL.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{panic, thread};

use datafusion::catalog::{TableFunctionArgs, TableFunctionImpl, TableProvider};
use datafusion::common::{Result, plan_err};
use datafusion::datasource::{ViewTable, provider_as_source};
use datafusion::logical_expr::{Expr, LogicalPlanBuilder};
use tokio::runtime::Builder;

use crate::datafusion::pushdown::remote::{Description, Profile, Relation};
use crate::datafusion::{ClickHouseTable, TableOptions};
use crate::{Client, Error, ErrorKind};

#[derive(Debug)]
pub(crate) struct QueryFunction {
    pub client: Client,
    pub options: TableOptions,
}

impl TableFunctionImpl for QueryFunction {
    fn call_with_args(&self, args: TableFunctionArgs) -> Result<Arc<dyn TableProvider>> {
        let text = match args.exprs() {
            [Expr::Literal(value, _)] => value.try_as_str().flatten(),
            _ => None,
        };
        let Some(sql) = text else {
            return plan_err!("this table function takes one string, a SELECT in ClickHouse's SQL");
        };
        self.open(sql)
    }
}

impl QueryFunction {
    pub(super) fn open(&self, sql: &str) -> Result<Arc<dyn TableProvider>> {
        let relation = Relation::query(sql);
        let description = ask_blocking(&self.client, self.options.settings.clone(), async |profile| {
            Description::of(&profile, &relation).await
        })?;
        let table = ClickHouseTable::described(&self.client, relation, description, self.options.clone())?;
        // DataFusion takes scans with one name and schema for the same scan, and names those of a function all alike.
        // It replaces a view by its plan, in which the scan has a name of its own.
        static CALLS: AtomicUsize = AtomicUsize::new(0);
        let name = format!("clickhouse_call_{}", CALLS.fetch_add(1, Ordering::Relaxed));
        let plan = LogicalPlanBuilder::scan(name, provider_as_source(table), None)?.build()?;
        Ok(Arc::new(ViewTable::new(plan, None)))
    }
}

/// DataFusion plans functions synchronously, which stalls the runtime that drives the client's sockets.
/// So this asks from another thread, with a runtime and a connection of its own.
pub(crate) fn ask_blocking<T: Send>(
    client: &Client,
    settings: Vec<(String, String)>,
    ask: impl AsyncFnOnce(Profile) -> crate::Result<T> + Send,
) -> crate::Result<T> {
    let asking = || {
        let runtime = Builder::new_current_thread()
            .enable_all()
            .build()
            .map_err(|error| Error::wrap(ErrorKind::Connection, error))?;
        runtime
            .block_on(async { ask(Profile::new(&Client::with_config(client.config().clone()).await?, settings)).await })
    };
    thread::scope(|scope| scope.spawn(asking).join().unwrap_or_else(|cause| panic::resume_unwind(cause)))
}
