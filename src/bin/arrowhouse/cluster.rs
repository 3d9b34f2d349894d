//! `arrowhouse scheduler` and `arrowhouse executor`

use std::fs::Permissions;
use std::io::{self, IsTerminal};
use std::net::{IpAddr, SocketAddr, TcpListener};
use std::num::NonZeroUsize;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use arrowhouse::datafusion::ballista::ballista_executor::executor_process::ExecutorProcessConfig;
use arrowhouse::datafusion::ballista::ballista_scheduler::config::SchedulerConfig;
use arrowhouse::datafusion::ballista::{self, Secret, executor_config, run_executor, scheduler_config};
use clap::{Args, value_parser};
use tracing::Level;

use crate::{Result, args};

/// How often a scheduler looks for executors that have fallen silent.
const EXPIRY_SECONDS: u64 = 2;

#[derive(Args)]
pub struct SecretFile {
    /// The file with the cluster's secret, which the scheduler makes
    /// [default: ARROWHOUSE_SECRET_FILE, or ~/.config/arrowhouse/ballista.key]
    #[arg(long, value_name = "PATH")]
    secret_file: Option<PathBuf>,
}

impl SecretFile {
    pub fn secret(&self) -> Secret {
        self.secret_file.as_ref().map_or_else(Secret::default, Secret::at)
    }
}

#[derive(Args)]
struct Service {
    /// The address to listen on
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1")]
    bind: IpAddr,

    /// The name under which the other processes reach this one [default: the address of --bind]
    #[arg(long, value_name = "HOST")]
    external_host: Option<String>,

    #[command(flatten)]
    secret_file: SecretFile,

    /// How much to log on stderr: error, warn, info, debug or trace
    #[arg(long, value_name = "LEVEL", default_value = "warn")]
    log: Level,
}

impl Service {
    /// Starts logging, and returns the host to bind and the one to announce, as URLs spell them.
    fn start(&self) -> Result<(String, String)> {
        let logger = tracing_subscriber::fmt().with_max_level(self.log).with_writer(io::stderr);
        logger.with_ansi(io::stderr().is_terminal()).try_init()?;
        let bind = if self.bind.is_ipv6() { format!("[{}]", self.bind) } else { self.bind.to_string() };
        match &self.external_host {
            None if self.bind.is_unspecified() => Err(format!("--bind {} needs --external-host", self.bind).into()),
            named => Ok((bind.clone(), named.clone().unwrap_or(bind))),
        }
    }

    fn listen(&self, port: u16) -> Result<TcpListener> {
        let address = SocketAddr::new(self.bind, port);
        TcpListener::bind(address).map_err(|error| format!("cannot listen on {address}: {error}").into())
    }
}

#[derive(Args)]
#[command(after_help = "Examples:\n  arrowhouse scheduler --port 50050")]
pub struct Scheduler {
    /// The port; 0 takes a free one
    #[arg(long, default_value_t = 50050)]
    port: u16,

    /// After how many silent seconds, and at least 10, an executor's tasks go to others, and a job without executors fails
    #[arg(long, value_name = "SECONDS", default_value_t = 20, value_parser = value_parser!(u64).range(5..))]
    executor_timeout: u64,

    #[command(flatten)]
    service: Service,
}

impl Scheduler {
    pub async fn run(self) -> Result {
        let (bind_host, external_host) = self.service.start()?;
        let config = SchedulerConfig {
            bind_host,
            external_host,
            bind_port: self.port,
            executor_timeout_seconds: self.executor_timeout,
            no_executors_grace_period_seconds: self.executor_timeout,
            expire_dead_executor_interval_seconds: EXPIRY_SECONDS,
            ..scheduler_config()
        };
        let scheduler = ballista::Scheduler::bind(config, &self.service.secret_file.secret()).await?;
        println!("{}", scheduler.url());
        Ok(scheduler.serve().await?)
    }
}

#[derive(Args)]
#[command(
    after_help = "Examples:\n  arrowhouse executor --scheduler df://localhost:50050 --url clickhouse://user@db1,db2"
)]
pub struct Executor {
    /// The scheduler, as df://host:port
    #[arg(long, value_name = "URL")]
    scheduler: String,

    /// A ClickHouse server with its credentials, which are used for its hosts alone (repeatable).
    /// CLICKHOUSE_USER and CLICKHOUSE_PASSWORD fill in what the first leaves out
    #[arg(long = "url", value_name = "URL", env = "CLICKHOUSE_URL", hide_env_values = true)]
    urls: Vec<String>,

    /// How many partitions it works on at once [default: the number of cores]
    #[arg(long, value_name = "N")]
    cores: Option<NonZeroUsize>,

    /// The port from which others fetch its results [default: a free one]
    #[arg(long)]
    port: Option<u16>,

    /// The port on which the scheduler cancels its tasks [default: a free one]
    #[arg(long, value_name = "PORT")]
    grpc_port: Option<u16>,

    /// Where it makes its folder for intermediate results [default: the temporary folder]
    #[arg(long, value_name = "PATH")]
    work_dir: Option<PathBuf>,

    #[command(flatten)]
    service: Service,
}

impl Executor {
    pub async fn run(self) -> Result {
        let (bind_host, external_host) = self.service.start()?;
        let mut urls = self.urls.iter().filter(|url| !url.is_empty());
        let mut servers = Vec::from_iter(urls.next().map(|first| args::config(first)).transpose()?);
        for url in urls {
            servers.push(url.parse()?);
        }
        let place = self.work_dir.unwrap_or_else(std::env::temp_dir);
        let private = Permissions::from_mode(0o700);
        let folder = tempfile::Builder::new().prefix("arrowhouse-executor-").permissions(private).tempdir_in(&place);
        let folder = folder.map_err(|error| format!("{}: {error}", place.display()))?;
        // Ballista announces the ports that it is told, so free ones have to be found first.
        let free = [self.service.listen(self.port.unwrap_or(0))?, self.service.listen(self.grpc_port.unwrap_or(0))?];
        let [port, grpc_port] = free.map(|listener| listener.local_addr().map(|address| address.port()));
        let config = ExecutorProcessConfig {
            bind_host,
            external_host: Some(external_host),
            port: port?,
            grpc_port: grpc_port?,
            vcores: self.cores.map_or(0, NonZeroUsize::get),
            work_dir: Some(folder.path().to_string_lossy().into_owned()),
            ..executor_config(&self.scheduler, servers)?
        };
        Ok(run_executor(config, &self.service.secret_file.secret()).await?)
    }
}
