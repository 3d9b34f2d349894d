//! Exports and imports, by the command and by `curl` with the server's own format.

use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Instant;

use arrowhouse::Client;
use arrowhouse::arrow::array::AsArray;
use arrowhouse::arrow::datatypes::UInt64Type;
use arrowhouse::local_server::LocalServer;

use crate::timing::median;
use crate::workloads::Workload;
use crate::{Result, chart, workloads};

const ROUNDS: usize = 3;
/// Each has its name, its extension and the server's name for it.
const FORMATS: [[&str; 3]; 3] =
    [["Parquet", "parquet", "Parquet"], ["CSV", "csv", "CSVWithNames"], ["JSON Lines", "jsonl", "JSONEachRow"]];

/// Seconds and MiB.
struct Run {
    wall: f64,
    peak: f64,
}

fn run(command: &mut Command) -> Result<Run> {
    let started = Instant::now();
    let id = command.stderr(Stdio::null()).spawn()?.id() as libc::pid_t;
    // SAFETY: zeros are a `rusage`, and the call only writes to it and to `status`.
    let (mut status, mut usage) = (0, unsafe { std::mem::zeroed::<libc::rusage>() });
    if unsafe { libc::wait4(id, &mut status, 0, &mut usage) } != id || status != 0 {
        return Err(format!("{command:?} failed").into());
    }
    Ok(Run { wall: started.elapsed().as_secs_f64(), peak: usage.ru_maxrss as f64 / 1024.0 })
}

/// A workload's table, and a table `sink` that only counts its rows.
struct Stage<'a> {
    server: &'a LocalServer,
    client: &'a Client,
    workload: Workload,
    sql: String,
}

impl<'a> Stage<'a> {
    async fn new(server: &'a LocalServer, client: &'a Client, workload: Workload) -> Result<Self> {
        let sql = workload.prepare(client).await?;
        client.query(format!("CREATE TABLE sink AS {} ENGINE = Null", workload.name)).execute().await?;
        client
            .query("CREATE MATERIALIZED VIEW tally ENGINE = Memory AS SELECT count() AS rows FROM sink")
            .execute()
            .await?;
        Ok(Self { server, client, workload, sql })
    }

    fn file(&self, whose: &str, extension: &str) -> PathBuf {
        self.server.folder().join(format!("{whose}.{extension}"))
    }

    fn ours(&self, arguments: &[&str], file: PathBuf) -> Result<Run> {
        run(Command::new(env!("CARGO_BIN_EXE_arrowhouse"))
            .args(arguments)
            .arg(file)
            .args(["--url", &self.server.url()]))
    }

    fn theirs(&self, sql: &str, direction: &str, file: PathBuf) -> Result<Run> {
        let query = sql.replace(' ', "+");
        let url = format!("http://127.0.0.1:{}/?async_insert=0&query={query}", self.server.http_port());
        run(Command::new("curl")
            .args(["--fail", "--silent", "--noproxy", "*"])
            .args(if direction == "--upload-file" { ["--request", "POST"] } else { ["--request", "GET"] })
            .args([&url, direction])
            .arg(file))
    }

    /// Fails unless the whole workload was loaded so many times.
    async fn end(self, loads: usize) -> Result<()> {
        let batches = self.client.query("SELECT sum(rows) FROM tally").collect().await?;
        if batches[0].column(0).as_primitive::<UInt64Type>().value(0) != (loads * self.workload.rows) as u64 {
            return Err(format!("rows of {} were lost", self.workload.name).into());
        }
        self.client.query("DROP TABLE tally, sink SYNC").execute().await?;
        self.workload.remove(self.client).await
    }
}

fn ratio(ours: impl Fn() -> Result<Run>, theirs: impl Fn() -> Result<Run>) -> Result<f64> {
    let rounds = (0..ROUNDS).map(|_| Ok(ours()?.wall / theirs()?.wall)).collect::<Result<Vec<_>>>()?;
    Ok(median(&rounds, |ratio| *ratio))
}

pub async fn times(server: &LocalServer, client: &Client) -> Result<()> {
    let job = |verb| FORMATS.map(|[name, ..]| (format!("{verb} {name}"), Vec::new()));
    let (mut jobs, mut sizes) = ([job("Export to"), job("Import of")].concat(), Vec::new());
    for workload in workloads(4) {
        let stage = Stage::new(server, client, workload).await?;
        for (at, [_, extension, format]) in FORMATS.into_iter().enumerate() {
            let (ours, theirs) = (|| stage.file("ours", extension), || stage.file("theirs", extension));
            jobs[at].1.push(ratio(
                || stage.ours(&["query", &stage.sql, "--output"], ours()),
                || stage.theirs(&format!("{} FORMAT {format}", stage.sql), "--output", theirs()),
            )?);
            jobs[FORMATS.len() + at].1.push(ratio(
                || stage.ours(&["insert", "sink"], theirs()),
                || stage.theirs(&format!("INSERT INTO sink FORMAT {format}"), "--upload-file", theirs()),
            )?);
            sizes.extend((at == 0).then_some(ours().metadata()?.len() as f64 / theirs().metadata()?.len() as f64));
            [ours(), theirs()].into_iter().try_for_each(std::fs::remove_file)?;
        }
        stage.end(2 * ROUNDS * FORMATS.len()).await?;
    }
    print_header("Time ÷ the server's");
    for (name, ratios) in jobs.iter().chain([&("Size of the Parquet file".to_owned(), sizes)]) {
        print_row(name, ratios.iter().map(|ratio| format!("{ratio:.2}")));
    }
    let logarithms: Vec<_> = jobs.iter().flat_map(|(_, ratios)| ratios).map(|ratio| ratio.ln()).collect();
    println!("\nThe geometric mean is {:.2}.", (logarithms.iter().sum::<f64>() / logarithms.len() as f64).exp());
    chart::draw(&workloads(1).map(|workload| workload.name).collect::<Vec<_>>(), &jobs)
}

/// The highest peak among the formats, for some rows and for ten times as many.
pub async fn memory(server: &LocalServer, client: &Client) -> Result<()> {
    print_header("Peak MiB");
    for (one_in, rows) in [(10, "a tenth of the rows"), (1, "all rows")] {
        let mut peaks = [Vec::new(), Vec::new()];
        for workload in workloads(one_in) {
            let (stage, mut export, mut import) = (Stage::new(server, client, workload).await?, 0_f64, 0_f64);
            for [_, extension, _] in FORMATS {
                let file = || stage.file("ours", extension);
                export = export.max(stage.ours(&["query", &stage.sql, "--output"], file())?.peak);
                import = import.max(stage.ours(&["insert", "sink"], file())?.peak);
                std::fs::remove_file(file())?;
            }
            peaks.iter_mut().zip([export, import]).for_each(|(peaks, peak)| peaks.push(format!("{peak:.0}")));
            stage.end(FORMATS.len()).await?;
        }
        for (job, peaks) in ["Export", "Import"].into_iter().zip(peaks) {
            print_row(&format!("{job}, {rows}"), peaks.into_iter());
        }
    }
    Ok(())
}

fn print_header(name: &str) {
    print_row(name, workloads(1).map(|workload| format!("`{}`", workload.name)));
    print_row("---", workloads(1).map(|_| "---:".to_owned()));
}

fn print_row(name: &str, cells: impl Iterator<Item = String>) {
    println!("| {name} | {} |", cells.collect::<Vec<_>>().join(" | "));
}
