//! Our own answer to a generated query.

use std::sync::Arc;

use arrowhouse::Client;
use arrowhouse::arrow::array::{AsArray, RecordBatch};
use arrowhouse::arrow::datatypes::{DataType, Decimal128Type};
use arrowhouse::datafusion::datasource::MemTable;
use arrowhouse::datafusion::physical_plan::{collect, displayable};
use arrowhouse::datafusion::prelude::{SessionConfig, SessionContext};
use arrowhouse::datafusion::{LocalStep, Pushdown, TableOptions, run_sql, set_up};

use super::generator::Query;
use super::tables::TABLES;
use crate::support::{Scratch, show};

pub async fn session(db: &Scratch, user: &str, pushdown: bool) -> SessionContext {
    let client = Client::connect(db.url(user, "")).await.unwrap();
    let ctx = SessionContext::new_with_config(SessionConfig::new().with_target_partitions(2));
    set_up(&ctx);
    for name in TABLES.map(|table| table.name) {
        let table = client.table_with(name, TableOptions::default().pushdown(pushdown)).await.unwrap();
        ctx.register_table(name, table).unwrap();
    }
    let copy = ctx.table("small").await.unwrap().collect().await.unwrap();
    ctx.register_table("in_memory", Arc::new(MemTable::try_new(copy[0].schema(), vec![copy]).unwrap())).unwrap();
    ctx
}

/// Who reads the text.
#[derive(Clone, Copy)]
pub enum Parser {
    Ours,
    DataFusions,
}

pub struct Answer {
    pub types: Vec<DataType>,
    pub batches: Vec<RecordBatch>,
    /// The rows as Arrow displays them, sorted unless the query orders them.
    pub lines: Vec<String>,
    pub plan: String,
    pub local_steps: Vec<LocalStep>,
}

impl Answer {
    /// On a task of its own, so that a panic is reported with its seed.
    pub async fn of(ctx: &SessionContext, query: &Query, parser: Parser) -> Result<Self, String> {
        let task = tokio::spawn(Self::run(ctx.clone(), query.sql.clone(), parser));
        let mut answer = task.await.map_err(|panic| panic.to_string())??;
        if !query.is_ordered {
            answer.lines.sort();
        }
        Ok(answer)
    }

    async fn run(ctx: SessionContext, sql: String, parser: Parser) -> Result<Self, String> {
        let frame = match parser {
            Parser::Ours => run_sql(&ctx, &sql).await,
            Parser::DataFusions => ctx.sql(&sql).await,
        };
        let frame = frame.map_err(|error| error.to_string())?;
        let physical = frame.create_physical_plan().await.map_err(|error| error.to_string())?;
        let plan = displayable(physical.as_ref()).indent(false).to_string();
        let local_steps = Pushdown::of(physical.as_ref()).local_steps;
        let types = physical.schema().fields().iter().map(|field| field.data_type().clone()).collect();
        let batches = collect(physical, ctx.task_ctx()).await.map_err(|error| format!("{error}\n{plan}"))?;
        // DataFusion misses an overflow into the 39th digit, and returns an array that is not valid.
        for column in batches.iter().flat_map(|batch| batch.columns()) {
            if let Some(decimals) = column.as_primitive_opt::<Decimal128Type>() {
                decimals.validate_decimal_precision(38).map_err(|error| error.to_string())?;
            }
        }
        let lines = batches.iter().flat_map(|batch| (0..batch.num_rows()).map(|row| show(&[batch.slice(row, 1)])));
        Ok(Self { types, lines: lines.collect(), batches, plan, local_steps })
    }

    pub fn ran_wholly_on_the_server(&self) -> bool {
        let passes_rows_on = |name: &&str| ["Projection", "Cooperative"].contains(name);
        let operators = self.plan.lines().filter_map(|line| Some(line.trim().split_once("Exec")?.0));
        operators.filter(|name| !passes_rows_on(name)).eq(["DataSource"]) && self.plan.contains("ClickHouse")
    }
}
