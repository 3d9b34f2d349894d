//! Times one table over one and over four connections, through a relay that limits each, and prints a Markdown table.
//!
//! `cargo bench --bench connections --features local-server` runs it. `docs/performance.md` has the method.

mod relay;
#[path = "../speed/timing.rs"]
#[expect(dead_code, reason = "the link is the limit, so CPU is not compared")]
mod timing;
#[path = "../speed/workloads.rs"]
#[expect(dead_code, reason = "these rows need a table with a key")]
mod workloads;

use arrowhouse::local_server::LocalServer;
use arrowhouse::{BoxError, Client};
use futures::TryStreamExt;

use self::timing::{Stopwatch, median, spread};

type Result<T> = std::result::Result<T, BoxError>;

/// 200 Mbit/s.
const BYTES_PER_SECOND: f64 = 25e6;
const ROUNDS: usize = 3;

#[tokio::main]
async fn main() -> Result<()> {
    // `cargo test --all-targets` runs this too, unoptimised and without the flag.
    if !std::env::args().any(|argument| argument == "--bench") {
        eprintln!("run the benchmark with `cargo bench --bench connections --features local-server`");
        return Ok(());
    }
    let server = LocalServer::start()?;
    let direct = Client::connect(server.url()).await?;
    let relayed = Client::connect(format!("127.0.0.1:{}", relay::relay(server.port(), BYTES_PER_SECOND)?)).await?;
    println!("| Workload | One connection | Four | Times as fast |\n| --- | ---: | ---: | ---: |");
    for workload in workloads::ALL.iter().filter(|workload| workload.stored) {
        let (name, columns, rows) = (workload.name, workload.columns, workload.rows / 12);
        let select = format!("WITH intHash64(number) AS noise SELECT number AS id, {columns} FROM numbers({rows})");
        direct.query(format!("CREATE TABLE {name} ENGINE = MergeTree ORDER BY id AS {select}")).execute().await?;
        let seconds = async |connections| {
            let (clock, query) = (Stopwatch::start(), relayed.query(format!("SELECT * EXCEPT id FROM {name}")));
            let batches = query.connections(connections).stream().await?;
            assert_eq!(batches.try_fold(0, async |sum, batch| Ok(sum + batch.num_rows())).await?, rows);
            Result::Ok(clock.read().wall)
        };
        let mut rounds = Vec::new();
        for _ in 0..ROUNDS {
            rounds.push([seconds(1).await?, seconds(4).await?]);
        }
        let [one, four] = [0, 1].map(|at| median(&rounds, |round| round[at]));
        println!("| `{name}` | {one:.2} s | {four:.2} s | {} |", spread(&rounds, |[one, four]| one / four));
        workload.remove(&direct).await?;
    }
    Ok(())
}
