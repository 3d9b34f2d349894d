//! Times a copy between two servers beside `INSERT … SELECT FROM remote(…)`, and prints a Markdown table.
//!
//! `cargo bench --bench copy --features local-server` runs it. `docs/performance.md` has the method.

#[path = "../speed/timing.rs"]
mod timing;
#[path = "../speed/workloads.rs"]
#[expect(dead_code, reason = "only the mixed rows are copied")]
mod workloads;

use arrowhouse::local_server::LocalServer;
use arrowhouse::{BoxError, Client};

use self::timing::{Stopwatch, median, spread};

type Result<T> = std::result::Result<T, BoxError>;

const ROWS: u64 = 10_000_000;
const ROUNDS: usize = 5;
const KEYS: [(&str, &str); 2] = [("none", "tuple()"), ("by month", "toYYYYMM(moment)")];

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    // `cargo test --all-targets` runs this too, unoptimised and without the flag.
    if !std::env::args().any(|argument| argument == "--bench") {
        eprintln!("run the benchmark with `cargo bench --bench copy --features local-server`");
        return Ok(());
    }
    let mixed = workloads::ALL.iter().find(|workload| workload.name == "mixed").ok_or("no mixed rows")?.columns;
    let servers = [LocalServer::start()?, LocalServer::start()?];
    let (source, target) = (Client::connect(servers[0].url()).await?, Client::connect(servers[1].url()).await?);
    let remote = format!("INSERT INTO t SELECT * FROM remote('127.0.0.1:{}', default.t)", servers[0].port());
    println!("| Partitions | `remote` | Copy ÷ `remote` | The client's CPU |\n| --- | ---: | ---: | ---: |");
    for (name, key) in KEYS {
        let rows = format!("WITH intHash64(number) AS noise SELECT {mixed} FROM numbers({ROWS})");
        source
            .query(format!("CREATE TABLE t ENGINE = MergeTree PARTITION BY {key} ORDER BY moment AS {rows}"))
            .execute()
            .await?;
        source.query("OPTIMIZE TABLE t FINAL").execute().await?;
        let mut rounds = Vec::new();
        for _ in 0..ROUNDS {
            let stopwatch = Stopwatch::start();
            assert_eq!(source.copy_table("t", &target).create(true).execute().await?.rows, ROWS);
            let ours = stopwatch.read();
            target.query("TRUNCATE TABLE t SYNC").execute().await?;
            let stopwatch = Stopwatch::start();
            target.query(&remote).execute().await?;
            rounds.push((ours, stopwatch.read()));
            target.query("DROP TABLE t SYNC").execute().await?;
        }
        println!(
            "| {name} | {:.2} s | {} | {:.2} s |",
            median(&rounds, |(_, theirs)| theirs.wall),
            spread(&rounds, |(ours, theirs)| ours.wall / theirs.wall),
            median(&rounds, |(ours, _)| ours.cpu)
        );
        source.query("DROP TABLE t SYNC").execute().await?;
    }
    Ok(())
}
