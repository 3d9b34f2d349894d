//! `SELECT *` through DataFusion, beside the plain client.

use std::hint::black_box;

use arrowhouse::Client;
use arrowhouse::datafusion::prelude::SessionContext;
use arrowhouse::datafusion::set_up;
use futures::TryStreamExt;

use crate::Result;
use crate::end_to_end::{ROUNDS, read};
use crate::timing::{Cost, Stopwatch, spread};
use crate::workloads::Workload;

pub const HEADER: &str = "\
| Workload | Wall time ÷ client | CPU ÷ client |
| --- | ---: | ---: |
";

/// Returns a row of the table.
pub async fn measure(url: &str, workload: &Workload, sql: &str) -> Result<String> {
    let mut rounds = Vec::new();
    for _ in 0..ROUNDS {
        rounds.push((scan(url, workload, sql).await?, read(url, workload, sql).await?.0));
    }
    let (wall, cpu) = (spread(&rounds, |(a, b)| a.wall / b.wall), spread(&rounds, |(a, b)| a.cpu / b.cpu));
    Ok(format!("| `{}` | {wall} | {cpu} |\n", workload.name))
}

async fn scan(url: &str, workload: &Workload, sql: &str) -> Result<Cost> {
    let (client, context) = (Client::connect(url).await?, SessionContext::new());
    set_up(&context);
    let table = if workload.stored { client.table(workload.name).await? } else { client.query_table(sql).await? };
    context.register_table("t", table)?;
    let stopwatch = Stopwatch::start();
    let (mut batches, mut rows) = (context.sql("SELECT * FROM t").await?.execute_stream().await?, 0);
    while let Some(batch) = batches.try_next().await? {
        rows += black_box(batch).num_rows();
    }
    assert_eq!(rows, workload.rows);
    Ok(stopwatch.read())
}
