//! Times a Distributed table of three shards through one node and directly, with each node's link capped.
//!
//! `cargo bench --bench shards --features local-server` runs it.

#[path = "connections/relay.rs"]
mod relay;
#[path = "speed/timing.rs"]
#[expect(dead_code, reason = "the link is the limit, so CPU is not compared")]
mod timing;

use arrowhouse::local_server::LocalServer;
use arrowhouse::{BoxError, Client};
use futures::TryStreamExt;

use self::timing::{Stopwatch, median, spread};

type Result<T> = std::result::Result<T, BoxError>;

/// 200 Mbit/s. A scan has one connection to each node, so the cap on a connection is that on the node's link.
const BYTES_PER_SECOND: f64 = 25e6;
const SHARDS: usize = 3;
const ROWS_OF_A_SHARD: usize = 3_000_000;
const ROUNDS: usize = 3;

/// Starts a server, and returns it with the port of its capped link.
fn node(config: &str) -> Result<(LocalServer, u16)> {
    let server = LocalServer::builder().config(config).start()?;
    let port = relay::relay(server.port(), BYTES_PER_SECOND)?;
    Ok((server, port))
}

#[tokio::main]
async fn main() -> Result<()> {
    // `cargo test --all-targets` runs this too, unoptimised and without the flag.
    if !std::env::args().any(|argument| argument == "--bench") {
        eprintln!("run the benchmark with `cargo bench --bench shards --features local-server`");
        return Ok(());
    }
    let shards = (0..SHARDS).map(|_| node("")).collect::<Result<Vec<_>>>()?;
    let mut layout = String::new();
    for (server, port) in &shards {
        let select = format!("SELECT number AS id, rand64() AS noise FROM numbers({ROWS_OF_A_SHARD})");
        let create = format!("CREATE TABLE part ENGINE = MergeTree ORDER BY id AS {select}");
        Client::connect(server.url()).await?.query(create).execute().await?;
        layout += &format!("<shard><replica><host>127.0.0.1</host><port>{port}</port></replica></shard>");
    }
    // The cluster has to name the shards' links, so a node that starts after them has the Distributed table.
    let (_front, port) = node(&format!("<remote_servers><capped>{layout}</capped></remote_servers>"))?;
    let through = Client::connect(format!("127.0.0.1:{port}")).await?;
    let direct = Client::connect(format!("127.0.0.1:{port}?shards=direct")).await?;
    let create = "CREATE TABLE whole (id UInt64, noise UInt64) ENGINE = Distributed(capped, default, part)";
    through.query(create).execute().await?;

    let seconds = async |client: &Client| {
        let clock = Stopwatch::start();
        let batches = client.query("SELECT * FROM whole").stream().await?;
        assert_eq!(batches.try_fold(0, async |sum, batch| Ok(sum + batch.num_rows())).await?, SHARDS * ROWS_OF_A_SHARD);
        Result::Ok(clock.read().wall)
    };
    let mut rounds = Vec::new();
    for _ in 0..ROUNDS {
        rounds.push([seconds(&through).await?, seconds(&direct).await?]);
    }
    let [one, all] = [0, 1].map(|at| median(&rounds, |round| round[at]));
    println!("| Through one node | From {SHARDS} shards | Times as fast |\n| ---: | ---: | ---: |");
    println!("| {one:.2} s | {all:.2} s | {} |", spread(&rounds, |[one, all]| one / all));
    Ok(())
}
