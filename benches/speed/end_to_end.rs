//! A query into Arrow batches, beside a client that only drains the same reply.

use std::hint::black_box;

use arrowhouse::{ByteCounts, Client};
use futures::TryStreamExt;

use crate::Result;
use crate::drain::drain;
use crate::timing::{Cost, Stopwatch, median, spread};
use crate::workloads::Workload;

pub const ROUNDS: usize = 7;

pub const HEADER: &str = "\
| Workload | Reply | Drain | Wall time ÷ drain | CPU ÷ drain | Read in place |
| --- | ---: | ---: | ---: | ---: | ---: |
";

/// Returns a row of the table.
pub async fn measure(url: &str, port: u16, workload: &Workload, sql: &str) -> Result<String> {
    let (_warm_up, bytes) = read(url, workload, sql).await?;
    let mut rounds = Vec::new();
    for _ in 0..ROUNDS {
        let (ours, _) = read(url, workload, sql).await?;
        rounds.push((ours, drain(port, sql, bytes.received)?));
    }
    let gigabytes = bytes.received as f64 / 1e9;
    Ok(format!(
        "| `{}` | {gigabytes:.2} GB | {:.1} GB/s | {} | {} | {:.1}% |\n",
        workload.name,
        median(&rounds, |(_, drain)| gigabytes / drain.wall),
        spread(&rounds, |(ours, drain)| ours.wall / drain.wall),
        spread(&rounds, |(ours, drain)| ours.cpu / drain.cpu),
        100.0 * bytes.in_place as f64 / bytes.received as f64,
    ))
}

pub async fn read(url: &str, workload: &Workload, sql: &str) -> Result<(Cost, ByteCounts)> {
    // The drain's connection is new too. The kernel sizes a socket's buffers by what it has carried.
    let client = Client::connect(url).await?;
    let stopwatch = Stopwatch::start();
    let (mut batches, mut rows) = (client.query(sql).stream().await?, 0);
    while let Some(batch) = batches.try_next().await? {
        rows += black_box(batch).num_rows();
    }
    assert_eq!(rows, workload.rows);
    Ok((stopwatch.read(), batches.summary().bytes))
}
