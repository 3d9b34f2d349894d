//! Each measurement is a process of its own, so that its CPU, its memory and its allocator's state are its own.

use std::io::Read;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use crate::timing::{Cost, median};
use crate::{Result, Stage, clients};

/// A client that takes longer is taken to hang.
const PATIENCE: Duration = Duration::from_secs(30);

pub fn rounds() -> usize {
    env::var("ROUNDS").ok().and_then(|rounds| rounds.parse().ok()).unwrap_or(5)
}

#[derive(Clone)]
pub struct Job {
    /// `arrowhouse`, `official`, `clickhouse-arrow` or `floor`.
    pub client: String,
    /// `read`, `read-slowly`, or `insert` for copying the result into the table `sink`.
    pub work: String,
    pub codec: String,
    pub sql: String,
    pub port: u16,
    pub http_port: u16,
    /// The certificate to trust if the ports speak TLS, and else empty.
    pub ca_file: String,
    /// The size of the reply, which only the floor needs.
    pub bytes: u64,
}

#[derive(Clone, Copy)]
pub struct Sample {
    pub cost: Cost,
    pub rows: usize,
    pub bytes: u64,
    pub peak_mib: f64,
}

impl Job {
    pub fn new(stage: &Stage, client: &str, work: &str, codec: &str, sql: &str) -> Self {
        let [client, work, codec, sql] = [client, work, codec, sql].map(str::to_owned);
        let (port, http_port) = (stage.server.port(), stage.server.http_port());
        Self { client, work, codec, sql, port, http_port, ca_file: String::new(), bytes: 0 }
    }

    pub fn from_arguments(arguments: &[String]) -> Option<Self> {
        let [client, work, codec, sql, ca_file, port, http_port, bytes] =
            <[String; 8]>::try_from(arguments.to_vec()).ok()?;
        let (port, http_port, bytes) = (port.parse().ok()?, http_port.parse().ok()?, bytes.parse().ok()?);
        Some(Self { client, work, codec, sql, port, http_port, ca_file, bytes })
    }

    pub async fn run_here(&self) -> Result<()> {
        let (Cost { wall, cpu }, rows, bytes) = clients::run(self).await?;
        let status = fs::read_to_string("/proc/self/status")?;
        let peak =
            status.split_once("VmHWM:").and_then(|(_, rest)| rest.split_whitespace().next()).ok_or("no VmHWM")?;
        println!("{wall} {cpu} {rows} {bytes} {peak}");
        Ok(())
    }

    /// Fails unless the client got or sent `rows` rows. The floor counts bytes instead.
    pub fn run(&self, rows: usize) -> Result<Sample> {
        let mut command = Command::new(env::current_exe()?);
        command.args([&self.client, &self.work, &self.codec, &self.sql, &self.ca_file]);
        // The official client takes its roots from there.
        command.envs((!self.ca_file.is_empty()).then_some(("SSL_CERT_FILE", &self.ca_file)));
        command.args([self.port.into(), self.http_port.into(), self.bytes].map(|number: u64| number.to_string()));
        let (mut child, started) = (command.stdout(Stdio::piped()).spawn()?, Instant::now());
        while child.try_wait()?.is_none() {
            if started.elapsed() > PATIENCE {
                child.kill().and_then(|()| child.wait())?;
                return Err("hangs".into());
            }
            thread::sleep(Duration::from_millis(20));
        }
        let mut report = String::new();
        child.stdout.take().ok_or("no stdout")?.read_to_string(&mut report)?;
        let figures: Vec<f64> = report.split_whitespace().flat_map(str::parse).collect();
        let [wall, cpu, counted, bytes, peak] = figures[..] else { return Err("fails".into()) };
        let sample =
            Sample { cost: Cost { wall, cpu }, rows: counted as usize, bytes: bytes as u64, peak_mib: peak / 1024.0 };
        if sample.rows != rows && self.client != "floor" {
            return Err("loses rows".into());
        }
        Ok(sample)
    }
}

/// Runs the jobs in turn for each round. One that fails is not run again, and gives the reason.
pub fn interleaved(jobs: &[Job], rows: usize) -> Vec<Result<Vec<Sample>>> {
    let mut all: Vec<Result<Vec<Sample>>> = jobs.iter().map(|_| Ok(Vec::new())).collect();
    for _ in 0..rounds() {
        for (job, outcome) in jobs.iter().zip(&mut all) {
            if let Ok(samples) = outcome
                && let Err(error) = job.run(rows).map(|sample| samples.push(sample))
            {
                *outcome = Err(error);
            }
        }
    }
    all
}

/// The median over the rounds of one job's figure divided by another's.
pub fn ratio(ours: &[Sample], theirs: &[Sample], figure: fn(&Sample) -> f64) -> f64 {
    median(&ours.iter().zip(theirs).collect::<Vec<_>>(), |(ours, theirs)| figure(ours) / figure(theirs))
}

pub fn wall(sample: &Sample) -> f64 {
    sample.cost.wall
}

pub fn cpu(sample: &Sample) -> f64 {
    sample.cost.cpu
}

/// Our wall time and CPU, each divided by that of the peer which is best at it.
pub fn against_best(ours: &[Sample], peers: &[Result<Vec<Sample>>]) -> String {
    let worst = |figure| peers.iter().flatten().map(|peer| ratio(ours, peer, figure)).reduce(f64::max);
    worst(wall).zip(worst(cpu)).map_or("–".into(), |(wall, cpu)| format!("{wall:.2} / {cpu:.2}"))
}

/// The median wall time and CPU, or why there are none.
pub fn seconds(outcome: &Result<Vec<Sample>>) -> String {
    match outcome {
        Ok(samples) => format!("{:.2} s / {:.2} s", median(samples, wall), median(samples, cpu)),
        Err(cause) => cause.to_string(),
    }
}
