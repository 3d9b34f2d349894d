//! What ten times the input does to memory and to time.

use crate::run::{Job, cpu, ratio, rounds, wall};
use crate::workloads::ALL;
use crate::{Result, Stage};

pub async fn memory(stage: &Stage) -> Result<()> {
    println!("| Workload | Peak | Ten times the rows | A slow reader |\n| --- | ---: | ---: | ---: |");
    for workload in ALL {
        let sql = workload.prepare(&stage.client).await?;
        let tenfold = [format!("({sql})").as_str(); 10].join(" UNION ALL ");
        let peak = |work, sql: &str, times| {
            let sample = Job::new(stage, "arrowhouse", work, "none", sql).run(workload.rows * times);
            sample.map(|sample| format!("{:.0} MiB", sample.peak_mib))
        };
        let cells = [peak("read", &sql, 1)?, peak("read", &tenfold, 10)?, peak("read-slowly", &sql, 1)?];
        println!("| `{}` | {} |", workload.name, cells.join(" | "));
        workload.remove(&stage.client).await?;
    }
    Ok(())
}

/// The query of a table that is `times` as large in one way, and its rows.
type Growing = fn(usize) -> (String, usize);

const GROWING: [(&str, Growing); 3] = [
    ("Rows: 3 to 30 million", |times| {
        (format!("SELECT number, number::String FROM numbers({})", 3_000_000 * times), 3_000_000 * times)
    }),
    ("Columns: 200 to 2,000", |times| {
        let columns: Vec<_> =
            (0..200 * times).map(|column| format!("(number + {column})::UInt32 AS c{column}")).collect();
        (format!("SELECT {} FROM numbers(80000) SETTINGS max_block_size = 1000", columns.join(", ")), 80_000)
    }),
    ("Dictionary: 50,000 to 500,000 strings in each of 20 blocks", |times| {
        let (block, label) = (50_000 * times, "toLowCardinality(number::String)");
        (format!("SELECT {label} FROM numbers({}) SETTINGS max_block_size = {block}", 20 * block), 20 * block)
    }),
];

pub async fn growth(stage: &Stage) -> Result<()> {
    println!("| Ten times the | Wall time | CPU |\n| --- | ---: | ---: |");
    for (name, growing) in GROWING {
        let mut sizes = Vec::new();
        for times in [1, 10] {
            let (select, rows) = growing(times);
            let create = stage.client.query(format!("CREATE TABLE grown_{times} ENGINE = Memory AS {select}"));
            create.setting("min_insert_block_size_rows", 0).setting("min_insert_block_size_bytes", 0).execute().await?;
            sizes.push((
                Job::new(stage, "arrowhouse", "read", "none", &format!("SELECT * FROM grown_{times}")),
                rows,
                Vec::new(),
            ));
        }
        for _ in 0..rounds() {
            for (job, rows, samples) in &mut sizes {
                samples.push(job.run(*rows)?);
            }
        }
        let [wall, cpu] = [wall, cpu].map(|figure| ratio(&sizes[1].2, &sizes[0].2, figure));
        println!("| {name} | {wall:.1}× | {cpu:.1}× |");
        stage.client.query("DROP TABLE grown_1, grown_10 SYNC").execute().await?;
    }
    Ok(())
}
