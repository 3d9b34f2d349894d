//! Times the client beside the least that any client must do, and prints Markdown tables.
//!
//! `cargo bench --bench speed --features local-server` runs it. `docs/performance.md` has the method.

#[cfg(feature = "datafusion")]
mod datafusion_scan;
mod drain;
mod end_to_end;
mod in_memory;
mod slow_reader;
mod timing;
mod workloads;

use arrowhouse::local_server::LocalServer;
use arrowhouse::{BoxError, Client};

type Result<T> = std::result::Result<T, BoxError>;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    // `cargo test --all-targets` runs this too, unoptimised and without the flag.
    if !std::env::args().any(|argument| argument == "--bench") {
        eprintln!("run the benchmark with `cargo bench --bench speed --features local-server`");
        return Ok(());
    }
    let server = LocalServer::start()?;
    let url = format!("{}?compression=none", server.url());
    let client = Client::connect(&url).await?;
    // First, while the process's peak memory is still this measurement's own.
    eprintln!("measuring a slow reader");
    let slow_reader = slow_reader::measure(&client).await?;

    let (mut end_to_end, mut in_memory) = (end_to_end::HEADER.to_owned(), in_memory::HEADER.to_owned());
    #[cfg(feature = "datafusion")]
    let mut scans = datafusion_scan::HEADER.to_owned();
    for workload in workloads::ALL {
        eprintln!("measuring {}", workload.name);
        let sql = workload.prepare(&client).await?;
        end_to_end += &end_to_end::measure(&url, server.port(), workload, &sql).await?;
        in_memory += &in_memory::measure(&client, workload, &sql).await?;
        #[cfg(feature = "datafusion")]
        scans.push_str(&datafusion_scan::measure(&url, workload, &sql).await?);
        workload.remove(&client).await?;
    }
    let json = &workloads::JSON_PATHS;
    eprintln!("measuring {}", json.name);
    let sql = json.prepare(&client).await?;
    end_to_end += &end_to_end::measure(&format!("{url}&json=struct"), server.port(), json, &sql).await?;
    json.remove(&client).await?;

    let (major, minor, _) = client.server().version();
    let cores = std::thread::available_parallelism()?;
    println!("ClickHouse {major}.{minor} on loopback, {cores} cores, {}.\n", std::env::consts::ARCH);
    println!("### End to end\n\n{end_to_end}\n### From memory\n\n{in_memory}\n### A slow reader\n\n{slow_reader}");
    #[cfg(feature = "datafusion")]
    println!("\n### A DataFusion scan\n\n{scans}");
    Ok(())
}
