//! Inserting batches from memory into a table that only counts them.

use arrowhouse::arrow::array::AsArray;
use arrowhouse::arrow::datatypes::UInt64Type;

use crate::reads::{CLIENTS, smaller};
use crate::run::{Job, against_best, interleaved, seconds};
use crate::{Result, Stage};

pub async fn measure(stage: &Stage) -> Result<()> {
    println!("| Workload | Codec | arrowhouse | Official | `clickhouse-arrow` | arrowhouse ÷ best peer |");
    println!("| --- | --- | ---: | ---: | ---: | ---: |");
    let execute = async |sql: &str| stage.client.query(sql).execute().await;
    for workload in smaller() {
        let sql = workload.prepare(&stage.client).await?;
        execute(&format!("CREATE TABLE sink ENGINE = Null AS {sql} LIMIT 0")).await?;
        execute("CREATE MATERIALIZED VIEW tally ENGINE = Memory AS SELECT count() AS rows FROM sink").await?;
        for codec in ["none", "lz4"] {
            let jobs = CLIENTS.map(|client| Job::new(stage, client, "insert", codec, &sql));
            let before = stored(stage).await?;
            let mut all = interleaved(&jobs, workload.rows);
            if stored(stage).await? - before < (all.iter().flatten().flatten().count() * workload.rows) as u64 {
                return Err(format!("rows of {} were lost on their way in", workload.name).into());
            }
            let cells: Vec<_> = all.iter().map(seconds).collect();
            println!(
                "| `{}` | {codec} | {} | {} |",
                workload.name,
                cells.join(" | "),
                against_best(&all.remove(0)?, &all)
            );
        }
        execute("DROP TABLE tally, sink SYNC").await?;
        workload.remove(&stage.client).await?;
    }
    Ok(())
}

async fn stored(stage: &Stage) -> Result<u64> {
    let batches = stage.client.query("SELECT sum(rows) FROM tally").collect().await?;
    Ok(batches[0].column(0).as_primitive::<UInt64Type>().value(0))
}
