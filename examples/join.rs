//! Loads record batches into ClickHouse, and joins that table with a local Parquet file in DataFusion.
//!
//! ```text
//! cargo run --example join --features datafusion,local-server
//! ```
//!
//! It works in a scratch database on the server at `CLICKHOUSE_URL`, or else on a local server that it starts.

use std::env;
use std::fs::File;
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

use arrowhouse::arrow::array::{ArrayRef, RecordBatch, StringArray, UInt32Array, UInt64Array};
use arrowhouse::arrow::error::ArrowError;
use arrowhouse::datafusion::Pushdown;
use arrowhouse::datafusion::parquet::arrow::ArrowWriter;
use arrowhouse::datafusion::prelude::{ParquetReadOptions, SessionContext};
use arrowhouse::local_server::LocalServer;
use arrowhouse::{BoxError, Client, TableName};
use futures::stream;
use uuid::Uuid;

const BATCHES: u64 = 10;
const BATCH_ROWS: u64 = 100_000;
const PRODUCTS: [&str; 3] = ["coffee", "tea", "cocoa"];

const JOIN: &str = "\
SELECT name, count(*) AS orders, sum(quantity) AS cups
FROM orders JOIN products USING (product)
WHERE id >= 900000 AND quantity > 1
GROUP BY name ORDER BY name";

#[tokio::main]
async fn main() -> ExitCode {
    let outcome = match env::var("CLICKHOUSE_URL") {
        Ok(url) if !url.is_empty() => in_scratch_database(&url).await,
        _ => on_local_server().await,
    };
    // Printing comes last, so that a closed pipe cannot keep the database from being dropped.
    match outcome {
        Ok(report) => {
            println!("{report}");
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

async fn on_local_server() -> Result<String, BoxError> {
    let server = LocalServer::start()?;
    eprintln!("Started ClickHouse at {}", server.url());
    in_scratch_database(&server.url()).await
}

async fn in_scratch_database(url: &str) -> Result<String, BoxError> {
    let client = Client::connect(url).await?;
    let database = format!("arrowhouse_example_{}", Uuid::new_v4().simple());
    client.query(format!("CREATE DATABASE {database}")).execute().await?;
    let outcome = load_and_join(&client, TableName::new(&database, "orders")).await;
    let dropped = client.query(format!("DROP DATABASE {database} SYNC")).execute().await;
    let report = outcome?;
    dropped?;
    Ok(report)
}

async fn load_and_join(client: &Client, table: TableName) -> Result<String, BoxError> {
    let columns = "id UInt64, product UInt32, quantity UInt32";
    client.query(format!("CREATE TABLE {table} ({columns}) ENGINE = MergeTree ORDER BY id")).execute().await?;
    let summary = client.insert(table.clone()).stream(stream::iter((0..BATCHES).map(orders))).await?;

    let folder = tempfile::tempdir()?;
    let file = folder.path().join("products.parquet");
    write_products(&file)?;

    let context = SessionContext::new();
    context.register_table("orders", client.table(table).await?)?;
    context.register_parquet("products", file.to_string_lossy(), ParquetReadOptions::default()).await?;

    let result = context.sql(JOIN).await?;
    let plan = result.clone().create_physical_plan().await?;
    let rows = result.to_string().await?;

    let pushed = Pushdown::of(plan.as_ref()).queries.join("\n");
    Ok(format!("Inserted {} orders\n\n{JOIN}\n\n{rows}\n\nSent to ClickHouse:\n{pushed}", summary.rows))
}

fn orders(batch: u64) -> Result<RecordBatch, ArrowError> {
    let ids = batch * BATCH_ROWS..(batch + 1) * BATCH_ROWS;
    let products = ids.clone().map(|id| (id % 7) as u32 % PRODUCTS.len() as u32);
    let quantities = ids.clone().map(|id| (id % 4) as u32 + 1);
    RecordBatch::try_from_iter([
        ("id", Arc::new(UInt64Array::from_iter_values(ids)) as ArrayRef),
        ("product", Arc::new(UInt32Array::from_iter_values(products))),
        ("quantity", Arc::new(UInt32Array::from_iter_values(quantities))),
    ])
}

fn write_products(path: &Path) -> Result<(), BoxError> {
    let batch = RecordBatch::try_from_iter([
        ("product", Arc::new(UInt32Array::from_iter_values(0..PRODUCTS.len() as u32)) as ArrayRef),
        ("name", Arc::new(StringArray::from_iter_values(PRODUCTS))),
    ])?;
    let mut writer = ArrowWriter::try_new(File::create(path)?, batch.schema(), None)?;
    writer.write(&batch)?;
    writer.close()?;
    Ok(())
}
