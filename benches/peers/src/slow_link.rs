//! Each codec through a relay that passes 1 Gbit/s.

use crate::reads::smaller;
use crate::relay::relay;
use crate::run::{Job, interleaved, ratio, wall};
use crate::timing::median;
use crate::{Result, Stage};

const BYTES_PER_SECOND: f64 = 125e6;

pub async fn measure(stage: &Stage) -> Result<()> {
    let port = relay(stage.server.port(), BYTES_PER_SECOND)?;
    println!("| Workload | None | LZ4 | ZSTD | LZ4 ÷ best |\n| --- | ---: | ---: | ---: | ---: |");
    for workload in smaller() {
        let sql = workload.prepare(&stage.client).await?;
        let jobs =
            ["none", "lz4", "zstd"].map(|codec| Job { port, ..Job::new(stage, "arrowhouse", "read", codec, &sql) });
        let all = interleaved(&jobs, workload.rows).into_iter().collect::<Result<Vec<_>>>()?;
        let cells: Vec<_> = all.iter().map(|samples| format!("{:.2} s", median(samples, wall))).collect();
        let behind = all.iter().map(|other| ratio(&all[1], other, wall)).fold(1.0, f64::max);
        println!("| `{}` | {} | {behind:.2} |", workload.name, cells.join(" | "));
        workload.remove(&stage.client).await?;
    }
    Ok(())
}
