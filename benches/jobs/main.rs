//! Times whole jobs of the command beside the server doing them alone, and prints Markdown tables.
//!
//! `cargo bench --bench jobs --features cli-lite,local-server` runs it. `docs/performance.md` has the method.

mod chart;
mod files;
mod overlap;
#[path = "../speed/timing.rs"]
#[expect(dead_code, reason = "the command's CPU is not this process's")]
mod timing;
#[path = "../speed/workloads.rs"]
mod workloads;

use arrowhouse::local_server::LocalServer;
use arrowhouse::{BoxError, Client};

use self::workloads::Workload;

type Result<T> = std::result::Result<T, BoxError>;

const SECTIONS: [&str; 3] = ["files", "memory", "overlap"];

/// The stored workloads, with this fraction of their rows.
fn workloads(one_in: usize) -> impl Iterator<Item = Workload> {
    workloads::ALL.iter().filter(|it| it.stored).map(move |it| Workload { rows: it.rows / one_in, ..*it })
}

#[tokio::main]
async fn main() -> Result<()> {
    let arguments: Vec<_> = std::env::args().collect();
    let is_given = |name: &str| arguments.iter().any(|argument| argument == name);
    // `cargo test --all-targets` runs this too, unoptimised and without the flag.
    if !is_given("--bench") {
        eprintln!("run the benchmark with `cargo bench --bench jobs --features cli-lite,local-server`");
        return Ok(());
    }
    let server = LocalServer::start()?;
    let client = Client::connect(server.url()).await?;
    for section in SECTIONS.into_iter().filter(|name| is_given(name) || !SECTIONS.into_iter().any(is_given)) {
        println!("\n## {section}\n");
        match section {
            "files" => files::times(&server, &client).await?,
            "memory" => files::memory(&server, &client).await?,
            _ => overlap::measure(&server, &client).await?,
        }
    }
    Ok(())
}
