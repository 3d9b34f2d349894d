//! Streams a query into Parquet files of about 256 MB, in constant memory.
//!
//! ```text
//! cargo run --example to_parquet --features store -- clickhouse://localhost 'SELECT * FROM events' s3://lake/events.parquet
//! ```

use arrowhouse::store::Export;
use arrowhouse::{BoxError, Client};

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let [_, url, sql, location] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("give a server's URL, a query, and a path or URL that ends in .parquet".into());
    };
    let client = Client::connect(url).await?;
    let summary = Export::to(location).file_bytes(256_000_000).query(client.query(sql)).await?;
    println!("wrote {} rows to {}", summary.rows, summary.files.join(", "));
    Ok(())
}
