//! Times arrowhouse beside the socket's limit and the other clients, and prints Markdown tables.
//!
//! `docs/performance.md` has the command and the method. Arguments choose among the sections.

mod chart;
mod clients;
#[path = "../../speed/drain.rs"]
mod drain;
mod frames;
mod inserts;
mod latency;
mod reads;
#[path = "../../connections/relay.rs"]
mod relay;
mod run;
mod scaling;
mod slow_link;
#[path = "../../speed/timing.rs"]
mod timing;
mod usual;
#[path = "../../speed/workloads.rs"]
mod workloads;

use arrowhouse::local_server::LocalServer;
use arrowhouse::{BoxError, Client};

type Result<T> = std::result::Result<T, BoxError>;

const SECTIONS: [&str; 10] =
    ["reads", "shapes", "compressed", "usual", "inserts", "old-strings", "latency", "memory", "growth", "slow-link"];
/// The last release that sends a length before each string.
const OLD_SERVER: &str = "26.7.3";

/// A server, and a client that prepares its tables.
pub struct Stage {
    server: LocalServer,
    client: Client,
}

impl Stage {
    async fn new(server: LocalServer) -> Result<Self> {
        Ok(Self { client: Client::connect(server.url()).await?, server })
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    if let Some(job) = run::Job::from_arguments(&arguments) {
        return job.run_here().await;
    }
    if let Some(unknown) = arguments.iter().find(|name| !SECTIONS.contains(&name.as_str())) {
        return Err(format!("`{unknown}` is not one of {}", SECTIONS.join(", ")).into());
    }
    let stage = Stage::new(LocalServer::start()?).await?;
    let ((major, minor, _), cores) = (stage.client.server().version(), std::thread::available_parallelism()?);
    println!("ClickHouse {major}.{minor} on loopback, {cores} cores, {} rounds.", run::rounds());
    for section in SECTIONS.into_iter().filter(|name| arguments.is_empty() || arguments.iter().any(|it| it == name)) {
        println!("\n## {section}\n");
        match section {
            "reads" => reads::standard(&stage).await?,
            "shapes" => reads::shapes(&stage).await?,
            "compressed" => reads::compressed(&stage).await?,
            "usual" => usual::measure().await?,
            "inserts" => inserts::measure(&stage).await?,
            "old-strings" => {
                reads::strings(&Stage::new(LocalServer::builder().version(OLD_SERVER).start()?).await?).await?
            }
            "latency" => latency::measure(&stage).await?,
            "memory" => scaling::memory(&stage).await?,
            "growth" => scaling::growth(&stage).await?,
            _ => slow_link::measure(&stage).await?,
        }
    }
    Ok(())
}
