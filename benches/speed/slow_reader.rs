//! The memory that a long result takes when its reader cannot keep up.

use std::time::Duration;

use arrowhouse::Client;
use futures::TryStreamExt;

use crate::Result;

const ROWS: usize = 1_000_000_000;
const ROWS_PER_PAUSE: usize = 10_000_000;
const PAUSE: Duration = Duration::from_millis(100);
const MOST_MIB: f64 = 64.0;

/// Returns a table.
pub async fn measure(client: &Client) -> Result<String> {
    if !cfg!(target_os = "linux") {
        return Ok("Measured only on Linux.".to_owned());
    }
    let (mut batches, mut rows) = (client.query(format!("SELECT * FROM numbers({ROWS})")).stream().await?, 0);
    while let Some(batch) = batches.try_next().await? {
        rows += batch.num_rows();
        if rows % ROWS_PER_PAUSE < batch.num_rows() {
            // The runtime stays free, so anything that read ahead would show.
            tokio::time::sleep(PAUSE).await;
        }
    }
    assert_eq!(rows, ROWS);
    let (gigabytes, peak) = (batches.summary().bytes.received as f64 / 1e9, peak_mib()?);
    assert!(peak < MOST_MIB, "a slow reader took {peak:.1} MiB");
    Ok(format!(
        "| Rows | Reply | Peak memory |\n| ---: | ---: | ---: |\n| {rows} | {gigabytes:.2} GB | {peak:.1} MiB |"
    ))
}

/// `getrusage` would report the peak of Cargo, which this process inherits.
fn peak_mib() -> Result<f64> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
    Ok(peak.ok_or("the process's status has no VmHWM")?.trim().parse::<f64>()? / 1024.0)
}
