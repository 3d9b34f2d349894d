//! A reader that works on each batch for as long as receiving and decompressing it takes.

use std::time::{Duration, Instant};

use arrowhouse::Client;
use arrowhouse::local_server::LocalServer;
use futures::TryStreamExt;

use crate::timing::{median, spread};
use crate::{Result, workloads};

const ROUNDS: usize = 5;

pub async fn measure(server: &LocalServer, client: &Client) -> Result<()> {
    println!("| Workload | Receiving alone | Total ÷ the larger part |\n| --- | ---: | ---: |");
    let compressed = Client::connect(format!("{}?compression=lz4", server.url())).await?;
    for workload in workloads(4) {
        let (sql, mut rounds) = (workload.prepare(client).await?, Vec::new());
        for _ in 0..ROUNDS {
            let (alone, _, batches) = read(&compressed, &sql, Duration::ZERO).await?;
            let (total, work, _) = read(&compressed, &sql, alone / batches).await?;
            rounds.push((alone.as_secs_f64(), total.div_duration_f64(alone.max(work))));
        }
        let alone = median(&rounds, |(alone, _)| *alone);
        println!("| `{}` | {alone:.2} s | {} |", workload.name, spread(&rounds, |(_, ratio)| *ratio));
        workload.remove(client).await?;
    }
    Ok(())
}

/// The total time, the part of it that was work, and the number of batches.
async fn read(client: &Client, sql: &str, per_batch: Duration) -> Result<(Duration, Duration, u32)> {
    let (started, mut work, mut count) = (Instant::now(), Duration::ZERO, 0);
    let mut batches = client.query(sql).stream().await?;
    while batches.try_next().await?.is_some() {
        let began = Instant::now();
        // It blocks the thread as computing would, but leaves the core to the server, which is usually elsewhere.
        std::thread::sleep(per_batch);
        (work, count) = (work + began.elapsed(), count + 1);
    }
    Ok((started.elapsed(), work, count))
}
