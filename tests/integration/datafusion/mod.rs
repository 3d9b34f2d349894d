//! ClickHouse tables in DataFusion.

mod catalog;
mod copy;
mod differential;
mod dropped_clauses;
mod edge_values;
mod expression_cases;
mod expressions;
mod external_files;
mod files;
mod filters;
mod indexes;
mod insert;
mod last_digits;
mod local_joins;
mod local_values;
mod mapping;
mod own_clauses;
mod own_rules;
mod plans;
mod production;
mod pushdown;
mod scans;
mod server_faults;
mod server_writes;
mod shards;
mod shrunk_inputs;
mod snapshots;
mod sql_forms;
mod sql_functions;
mod sql_plans;
mod sql_session;
mod sql_values;
mod stored_values;
mod tables;
mod whole_questions;

use std::sync::Arc;

use arrowhouse::Client;
use arrowhouse::arrow::array::RecordBatch;
use arrowhouse::arrow::util::display::{ArrayFormatter, FormatOptions};
use arrowhouse::datafusion::error::Result;
use arrowhouse::datafusion::prelude::{SessionConfig, SessionContext};
use arrowhouse::datafusion::{ClickHouseSchema, TableOptions};

use crate::support::Scratch;

/// A session whose bare names are the tables of the URL's database.
async fn session_at(url: &str, options: TableOptions) -> SessionContext {
    let schema = ClickHouseSchema::new(Client::connect(url).await.unwrap(), options).await.unwrap();
    let ctx = SessionContext::new_with_config(SessionConfig::new().with_information_schema(true));
    ctx.catalog("datafusion").unwrap().register_schema("public", Arc::new(schema)).unwrap();
    ctx
}

async fn session(db: &Scratch) -> SessionContext {
    session_at(&db.url("default", ""), TableOptions::default()).await
}

/// The result, with commas between cells and semicolons between rows.
async fn try_rows(ctx: &SessionContext, sql: &str) -> Result<String> {
    Ok(text_of(&ctx.sql(sql).await?.collect().await?))
}

fn text_of(batches: &[RecordBatch]) -> String {
    let options = FormatOptions::new().with_null("NULL");
    let mut rows = Vec::new();
    for batch in batches {
        let columns: Vec<_> =
            batch.columns().iter().map(|column| ArrayFormatter::try_new(column, &options).unwrap()).collect();
        for row in 0..batch.num_rows() {
            rows.push(columns.iter().map(|column| column.value(row).to_string()).collect::<Vec<_>>().join(","));
        }
    }
    rows.join(";")
}

pub async fn rows(ctx: &SessionContext, sql: &str) -> String {
    try_rows(ctx, sql).await.unwrap_or_else(|error| panic!("{sql:.500}\n{error}"))
}

async fn assert_fails(ctx: &SessionContext, sql: &str, says: &str) {
    let message = try_rows(ctx, sql).await.expect_err(sql).to_string();
    assert!(message.contains(says), "{sql}\n{message}");
}

async fn explain(ctx: &SessionContext, sql: &str) -> String {
    rows(ctx, &format!("EXPLAIN {sql}")).await
}
