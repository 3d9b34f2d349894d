//! Creates a table from an Arrow schema, and streams ten million rows into it as one statement.
//!
//! ```text
//! cargo run --release --example bulk_load -- clickhouse://localhost readings
//! ```

use std::sync::Arc;

use arrowhouse::arrow::array::{ArrayRef, Float64Array, RecordBatch, UInt64Array};
use arrowhouse::arrow::error::ArrowError;
use arrowhouse::{BoxError, Client};
use futures::stream;

const BATCH_ROWS: u64 = 100_000;

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let [_, url, table] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("give a server's URL and the name of a new table".into());
    };
    let client = Client::connect(url).await?;
    client.create_table(table.as_str(), readings(0)?.schema()).order_by("id").execute().await?;
    // Each batch is made only when the one before it has been sent.
    let summary = client.insert(table.as_str()).stream(stream::iter((0..100).map(readings))).await?;
    println!("loaded {} rows", summary.rows);
    Ok(())
}

fn readings(batch: u64) -> Result<RecordBatch, ArrowError> {
    let ids = UInt64Array::from_iter_values(batch * BATCH_ROWS..(batch + 1) * BATCH_ROWS);
    let values: Float64Array = ids.unary(|id| (id as f64).sin());
    RecordBatch::try_from_iter([("id", Arc::new(ids) as ArrayRef), ("value", Arc::new(values))])
}
