//! Reading into Arrow, beside the floor and the peers.

use crate::run::{Job, Sample, against_best, cpu, interleaved, ratio, wall};
use crate::timing::median;
use crate::workloads::{ALL, Workload};
use crate::{Result, Stage, chart};

pub const CLIENTS: [&str; 3] = ["arrowhouse", "official", "clickhouse-arrow"];

const HEADER: &str = "\
| Workload | Drain | arrowhouse | Official | `clickhouse-arrow` | arrowhouse ÷ best peer |
| --- | ---: | ---: | ---: | ---: | ---: |";

/// The five workloads with a quarter of their rows, for work that is bound by a codec or a link.
pub fn smaller() -> impl Iterator<Item = Workload> {
    ALL.iter().map(|workload| Workload { rows: workload.rows / 4, ..*workload })
}

pub async fn standard(stage: &Stage) -> Result<()> {
    println!("{HEADER}");
    let mut groups = Vec::new();
    for workload in ALL {
        groups.push((
            workload.name,
            compare(stage, workload.name, &workload.prepare(&stage.client).await?, workload.rows)?,
        ));
        workload.remove(&stage.client).await?;
    }
    chart::draw(&groups)
}

/// The columns that have a layout of their own, many columns, and small blocks.
pub async fn shapes(stage: &Stage) -> Result<()> {
    let wide: Vec<_> = (0..100).map(|column| format!("(number + {column})::UInt32 AS c{column}")).collect();
    let dynamic =
        "multiIf(number % 3 = 0, number::Dynamic, number % 3 = 1, number::String::Dynamic, (number / 7)::Dynamic)";
    let json = "toJSONString((number, number::String, [number % 9])::Tuple(id UInt64, name String, tags Array(UInt8)))";
    let sparse = "if(number % 50 = 0, number, 0) AS n, if(number % 40 = 0, number::String, '') AS s";
    let all = "SELECT * FROM shape";
    println!("{HEADER}");
    for (name, engine, columns, stored, sql, rows) in [
        ("sparse", "MergeTree ORDER BY ()", sparse, 50_000_000, all, 50_000_000),
        (
            "replicated",
            "Memory",
            "hex(MD5(number::String)) AS s, range(10) AS a",
            2_000_000,
            "SELECT s, a FROM shape ARRAY JOIN a",
            20_000_000,
        ),
        ("dynamic", "Memory", &format!("{dynamic} AS d"), 20_000_000, all, 20_000_000),
        ("json", "Memory", &format!("{json}::JSON AS j"), 3_000_000, all, 3_000_000),
        ("100_columns", "Memory", &wide.join(", "), 2_000_000, all, 2_000_000),
        (
            "100_row_blocks",
            "Memory",
            "1",
            0,
            "SELECT number, number::String AS s FROM numbers(3000000) SETTINGS max_block_size = 100",
            3_000_000,
        ),
    ] {
        let create =
            format!("CREATE OR REPLACE TABLE shape ENGINE = {engine} AS SELECT {columns} FROM numbers({stored})");
        stage
            .client
            .query(create)
            .setting("min_insert_block_size_rows", if name == "sparse" { stored } else { 0 })
            .execute()
            .await?;
        compare(stage, name, sql, rows)?;
    }
    stage.client.query("DROP TABLE shape SYNC").execute().await.map(drop).map_err(Into::into)
}

/// Prints a row, and returns each client's wall time and CPU as multiples of the drain's.
fn compare(stage: &Stage, name: &str, sql: &str, rows: usize) -> Result<Vec<Option<[f64; 2]>>> {
    let job = |client| Job::new(stage, client, "read", "none", sql);
    let floor = Job { bytes: job("arrowhouse").run(rows)?.bytes, ..job("floor") };
    let mut all = interleaved(&[&CLIENTS.map(job)[..], &[floor]].concat(), rows);
    let drain = all.pop().ok_or("no drain")??;
    let ratios = |samples: &[Sample]| [wall, cpu].map(|figure| ratio(samples, &drain, figure));
    let cell = |outcome: &Result<Vec<Sample>>| match outcome {
        Ok(samples) => {
            let ([wall, cpu], peak) = (ratios(samples), median(samples, |sample| sample.peak_mib));
            format!("{wall:.2} / {cpu:.2} / {peak:.0} MiB")
        }
        Err(cause) => cause.to_string(),
    };
    let cells: Vec<_> = all.iter().map(cell).collect();
    let best = against_best(all[0].as_ref().map_err(ToString::to_string)?, &all[1..]);
    println!(
        "| `{name}` | {:.2} s / {:.2} s | {} | {best} |",
        median(&drain, wall),
        median(&drain, cpu),
        cells.join(" | ")
    );
    Ok(all.iter().map(|outcome| outcome.as_deref().ok().map(ratios)).collect())
}

pub async fn compressed(stage: &Stage) -> Result<()> {
    println!("| Workload | LZ4 | ZSTD |\n| --- | ---: | ---: |");
    for workload in smaller() {
        let (sql, mut cells) = (workload.prepare(&stage.client).await?, Vec::new());
        for codec in ["lz4", "zstd"] {
            let ours = Job::new(stage, "arrowhouse", "read", codec, &sql);
            let floor = Job { bytes: ours.run(workload.rows)?.bytes, client: "floor".into(), ..ours.clone() };
            let both = interleaved(&[ours, floor], workload.rows).into_iter().collect::<Result<Vec<_>>>()?;
            cells.push(format!("{:.2}", ratio(&both[0], &both[1], cpu)));
        }
        println!("| `{}` | {} |", workload.name, cells.join(" | "));
        workload.remove(&stage.client).await?;
    }
    Ok(())
}

pub async fn strings(stage: &Stage) -> Result<()> {
    println!("| Workload | arrowhouse ÷ best peer |\n| --- | ---: |");
    for workload in smaller().filter(|workload| workload.columns.contains("String") || workload.name == "urls") {
        let sql = workload.prepare(&stage.client).await?;
        let mut all = interleaved(&CLIENTS.map(|client| Job::new(stage, client, "read", "none", &sql)), workload.rows);
        println!("| `{}` | {} |", workload.name, against_best(&all.remove(0)?, &all));
        workload.remove(&stage.client).await?;
    }
    Ok(())
}
