//! The contenders, each at its best settings. The clock runs from the statement to the last row.

use std::hint::black_box;
use std::time::Duration;

use clickhouse_arrow::CompressionMethod;
use clickhouse_ext_arrow::{ArrowClientExt, ArrowQueryExt};
use futures::TryStreamExt;

use crate::run::Job;
use crate::timing::{Cost, Stopwatch};
use crate::{Result, drain, frames};

/// Asking for LZ4 gets it from a long-term release only under `enable_http_compression`.
pub const OFFICIAL_GRANTED_LZ4: &str = "official-granted-lz4";

/// The cost, the rows, and the bytes of the reply where they are known.
type Outcome = Result<(Cost, usize, u64)>;

pub async fn run(job: &Job) -> Outcome {
    match (job.client.as_str(), job.codec.as_str()) {
        ("arrowhouse", _) => ours(job).await,
        ("official" | OFFICIAL_GRANTED_LZ4, _) => official(job).await,
        ("clickhouse-arrow", _) => clickhouse_arrow(job).await,
        (_, "none") => Ok((drain::drain(job.port, &job.sql, job.bytes)?, 0, job.bytes)),
        (_, codec) => Ok((frames::unpack_reply(job.port, &job.sql, codec, job.bytes)?, 0, job.bytes)),
    }
}

async fn ours(job: &Job) -> Outcome {
    let tls = if job.ca_file.is_empty() { String::new() } else { format!("&ca_file={}", job.ca_file) };
    let client = arrowhouse::Client::connect(format!("127.0.0.1:{}?compression={}{tls}", job.port, job.codec)).await?;
    if job.work == "insert" {
        let batches = client.query(&job.sql).collect().await?;
        let stopwatch = Stopwatch::start();
        let rows = client.insert("sink").setting("async_insert", 0).batches(batches.iter().cloned()).await?.rows;
        return Ok((stopwatch.read(), rows as usize, 0));
    }
    let stopwatch = Stopwatch::start();
    let (mut batches, mut rows) = (client.query(&job.sql).stream().await?, 0);
    while let Some(batch) = batches.try_next().await? {
        rows += black_box(batch).num_rows();
        if job.work == "read-slowly" {
            tokio::time::sleep(Duration::from_millis(3)).await;
        }
    }
    Ok((stopwatch.read(), rows, batches.summary().bytes.received))
}

async fn official(job: &Job) -> Outcome {
    let scheme = if job.ca_file.is_empty() { "http" } else { "https" };
    let client = clickhouse::Client::default()
        .with_url(format!("{scheme}://127.0.0.1:{}", job.http_port))
        .with_compression(if job.codec == "lz4" { clickhouse::Compression::Lz4 } else { clickhouse::Compression::None })
        .with_setting("output_format_arrow_compression_method", "none")
        .with_setting("async_insert", "0");
    let client =
        if job.client == OFFICIAL_GRANTED_LZ4 { client.with_setting("enable_http_compression", "1") } else { client };
    if job.work == "insert" {
        let plain = client.clone().with_compression(clickhouse::Compression::None);
        let batches = plain.query(&job.sql).fetch_arrow()?.collect().await?;
        let stopwatch = Stopwatch::start();
        let mut insert = client.insert_arrow("sink")?;
        for batch in &batches {
            insert.write(batch).await?;
        }
        insert.end().await?;
        return Ok((stopwatch.read(), batches.iter().map(|batch| batch.num_rows()).sum(), 0));
    }
    // The other clients have connected before their clocks start, too.
    client.query("SELECT 1").execute().await?;
    let stopwatch = Stopwatch::start();
    let (mut cursor, mut rows) = (client.query(&job.sql).fetch_arrow()?, 0);
    while let Some(batch) = cursor.next().await? {
        rows += black_box(batch).num_rows();
    }
    Ok((stopwatch.read(), rows, 0))
}

async fn clickhouse_arrow(job: &Job) -> Outcome {
    let connect = |compression| {
        clickhouse_arrow::ClientBuilder::new()
            .with_endpoint(format!("127.0.0.1:{}", job.port))
            .with_username("default")
            .with_compression(compression)
            .with_setting("network_compression_method", "LZ4")
            .with_setting("async_insert", "0")
            .build_arrow()
    };
    let client = connect(if job.codec == "lz4" { CompressionMethod::LZ4 } else { CompressionMethod::None }).await?;
    if job.work == "insert" {
        let plain = connect(CompressionMethod::None).await?;
        let batches: Vec<_> = plain.query(job.sql.as_str(), None).await?.try_collect().await?;
        let stopwatch = Stopwatch::start();
        let replies = client.insert_many("INSERT INTO sink FORMAT Native", batches.clone(), None).await?;
        replies.try_collect::<()>().await?;
        return Ok((stopwatch.read(), batches.iter().map(|batch| batch.num_rows()).sum(), 0));
    }
    let stopwatch = Stopwatch::start();
    let (mut batches, mut rows) = (client.query(job.sql.as_str(), None).await?, 0);
    while let Some(batch) = batches.try_next().await? {
        rows += black_box(batch).num_rows();
    }
    Ok((stopwatch.read(), rows, 0))
}
