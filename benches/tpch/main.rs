//! Runs the 22 TPC-H queries through DataFusion with all tables in ClickHouse, beside the server's own time for them.
//!
//! `cargo bench --features datafusion,local-server --bench tpch` runs it. `TPCH_SCALE` and `TPCH_ROUNDS` change the
//! defaults of 1 and 7, and `ARROWHOUSE_RELEASE` the server. With 0 rounds it only checks the answers, which suits 24.8:
//! that cannot run all of the standard texts. With `TPCH_SHARDS=2` the tables are Distributed, and the server's own time
//! is that for `global.sql`. `TPCH_SQL=1` prints what is sent. `docs/performance.md` has the method.

#[cfg(all(feature = "ballista", feature = "cli"))]
mod cluster;
mod data;
mod queries;

use std::sync::Arc;
use std::time::Instant;

use arrowhouse::arrow::array::RecordBatch;
use arrowhouse::arrow::util::display::array_value_to_string;
use arrowhouse::datafusion::datasource::source::DataSourceExec;
use arrowhouse::datafusion::physical_plan::ExecutionPlan;
use arrowhouse::datafusion::prelude::SessionContext;
use arrowhouse::datafusion::{Pushdown, TableOptions, set_up};
use arrowhouse::local_server::LocalServer;
use arrowhouse::{BoxError, Client};

type Result<T> = std::result::Result<T, BoxError>;

#[tokio::main]
async fn main() -> Result<()> {
    // `cargo test --all-targets` runs this too, unoptimised and without the flag.
    if !std::env::args().any(|argument| argument == "--bench") {
        eprintln!("run the benchmark with `cargo bench --features datafusion,local-server --bench tpch`");
        return Ok(());
    }
    let scale = std::env::var("TPCH_SCALE").map_or(Ok(1.0), |scale| scale.parse())?;
    let rounds = std::env::var("TPCH_ROUNDS").map_or(Ok(7), |rounds| rounds.parse())?;
    let release = std::env::var("ARROWHOUSE_RELEASE");
    let shards = std::env::var("TPCH_SHARDS").map_or(Ok(1), |shards| shards.parse())?;
    let builder = release.into_iter().fold(LocalServer::builder(), |server, release| server.version(release));
    let (alone, several);
    let servers = if shards == 1 {
        alone = [builder.start()?];
        &alone
    } else {
        several = builder.cluster(shards, 1)?;
        several.nodes()
    };
    let nodes = futures::future::try_join_all(servers.iter().map(|server| Client::connect(server.url()))).await?;
    let (tables, in_memory) = data::load(&nodes, scale).await?;
    let client = nodes[0].clone();
    #[cfg(all(feature = "ballista", feature = "cli"))]
    if std::env::args().any(|argument| argument == "cluster") {
        return cluster::check(&servers[0].url(), &client, &tables, &in_memory).await;
    }
    let (pushed, fetched) = (session(&client, &tables, true).await?, session(&client, &tables, false).await?);

    println!("| Query | Server, ms | Our SQL | Pushdown | No pushdown | Wholly on the server |");
    println!("{}|", "| --- ".repeat(6));
    let (mut log_sums, mut whole, mut sql_logs) = ([0.0; 2], 0, 0.0);
    for number in 1..=22 {
        let sql = queries::sql(number);
        let expected = sorted_rows(&in_memory.sql(&sql).await?.collect().await?)?;
        let plan = pushed.sql(&sql).await?.create_physical_plan().await?;
        let (is_whole, our_sql) = (is_one_scan(&plan), Pushdown::of(plan.as_ref()).queries.remove(0));
        let check = |answer: &[RecordBatch]| {
            let rows = sorted_rows(answer)?;
            // Plain DataFusion multiplies a decimal by `100.00` in floats, which can change the last bit.
            if !is_alike(&rows, &expected, |number| number.abs() * 1e-15) {
                let first = rows.iter().zip(&expected).find(|(own, other)| own != other);
                return Err(format!("query {number} differs from DataFusion's own answer: {first:?}").into());
            }
            Result::Ok(())
        };
        let answer = if is_whole { "yes" } else { "no" };
        whole += usize::from(is_whole);
        if std::env::var_os("TPCH_SQL").is_some() {
            println!("{our_sql}");
        }
        let own_sql = if shards == 1 { &sql } else { queries::with_global_joins(number) };
        // Without the setting, an outer join's missing side would count as rows.
        let own_answer = async || client.query(own_sql).setting("join_use_nulls", 1).collect().await;
        // The server gives its quotients other scales than DataFusion.
        if shards > 1 && !is_alike(&sorted_rows(&own_answer().await?)?, &expected, |_| 0.011) {
            return Err(format!("query {number} of global.sql differs from DataFusion's own answer").into());
        }
        if rounds == 0 {
            check(&pushed.sql(&sql).await?.collect().await?)?;
            println!("| {number} | | | | | {answer} |");
            continue;
        }
        let (mut own, mut ratios, mut sql_ratios) = (Vec::new(), [Vec::new(), Vec::new()], Vec::new());
        for _ in 0..rounds {
            let start = Instant::now();
            own_answer().await?;
            let seconds = start.elapsed().as_secs_f64();
            own.push(seconds);
            if is_whole {
                let start = Instant::now();
                client.query(&our_sql).collect().await?;
                sql_ratios.push(start.elapsed().as_secs_f64() / seconds);
            }
            for (ratios, session) in ratios.iter_mut().zip([&pushed, &fetched]) {
                let start = Instant::now();
                let answer = session.sql(&sql).await?.collect().await?;
                ratios.push(start.elapsed().as_secs_f64() / seconds);
                check(&answer)?;
            }
        }
        let ours = is_whole.then(|| median(sql_ratios));
        sql_logs += ours.map_or(0.0, f64::ln);
        let ours = ours.map(|ratio| format!("{ratio:.2}×")).unwrap_or_default();
        let [with, without] = ratios.map(median);
        log_sums = [log_sums[0] + with.ln(), log_sums[1] + without.ln()];
        println!("| {number} | {:.0} | {ours} | {with:.2}× | {without:.2}× | {answer} |", median(own) * 1e3);
    }
    if rounds == 0 {
        println!("| All | | | | | {whole} of 22 |");
        return Ok(());
    }
    let [with, without] = log_sums.map(|sum| (sum / 22.0).exp());
    let ours = (sql_logs / whole as f64).exp();
    println!("| Geometric mean | | {ours:.2}× | {with:.2}× | {without:.2}× | {whole} of 22 |");
    Ok(())
}

async fn session(client: &Client, tables: &[&str], pushdown: bool) -> Result<SessionContext> {
    let session = SessionContext::new();
    set_up(&session);
    for name in tables {
        session.register_table(*name, client.table_with(*name, TableOptions::default().pushdown(pushdown)).await?)?;
    }
    Ok(session)
}

/// Whether all that is left for DataFusion is to name the columns of one scan.
fn is_one_scan(plan: &Arc<dyn ExecutionPlan>) -> bool {
    match plan.children()[..] {
        [] => plan.is::<DataSourceExec>(),
        [child] => matches!(plan.name(), "ProjectionExec" | "CooperativeExec") && is_one_scan(child),
        _ => false,
    }
}

/// Sorted, since rows that tie may come in any order.
fn sorted_rows(batches: &[RecordBatch]) -> Result<Vec<Vec<String>>> {
    let mut rows = Vec::new();
    for batch in batches {
        for row in 0..batch.num_rows() {
            let cells = batch.columns().iter().map(|column| array_value_to_string(column, row));
            rows.push(cells.collect::<std::result::Result<Vec<_>, _>>()?);
        }
    }
    rows.sort();
    Ok(rows)
}

fn is_alike(rows: &[Vec<String>], others: &[Vec<String>], tolerance: fn(f64) -> f64) -> bool {
    let is_near = |(own, other): (&String, &String)| match (own.parse::<f64>(), other.parse::<f64>()) {
        (Ok(own), Ok(other)) => (own - other).abs() <= tolerance(other),
        _ => own == other,
    };
    rows.len() == others.len() && rows.iter().flatten().zip(others.iter().flatten()).all(is_near)
}

fn median(mut figures: Vec<f64>) -> f64 {
    figures.sort_by(f64::total_cmp);
    figures[figures.len() / 2]
}
