//! Generated queries over edge values give the same answer with pushdown as without.
//!
//! `ARROWHOUSE_QUERIES` sets their number, and `ARROWHOUSE_SEED` the seed of the first. Each later one has the next
//! seed. Even seeds run as the user `default`, and odd ones as `odd`.

mod generator;
mod grammar;
mod tables;

use std::sync::Arc;

use arrowhouse::Client;
use arrowhouse::arrow::array::AsArray;
use arrowhouse::arrow::datatypes::{DataType, Decimal128Type};
use arrowhouse::datafusion::datasource::MemTable;
use arrowhouse::datafusion::error::Result;
use arrowhouse::datafusion::physical_plan::{collect, displayable};
use arrowhouse::datafusion::prelude::{SessionConfig, SessionContext};
use arrowhouse::datafusion::{LocalStep, Pushdown, TableOptions, set_up};
use futures::{StreamExt, stream};

use crate::support::{Scratch, on_each_release, show};
use generator::Query;
use tables::{TABLES, create_tables};

on_each_release!(pushdown_keeps_the_answer);

const SAMPLE: u64 = 150;
/// Errors that lie in the query itself or in DataFusion, and that a plan escapes only by luck.
const EITHER_WAY: [&str; 7] = [
    // DataFusion lets a decimal outgrow its precision, in an array that is not valid.
    "a decimal has more than its",
    // A cast overflows in rows that another order of the joins never reads.
    "a value is out of range for",
    "Can't cast value",
    "is out of range Int",
    // DataFusion gives two operands different types, and fails once rows reach them.
    "Invalid comparison operation: Decimal",
    "The data type inlist should be same",
    // DataFusion cannot run some correlated subqueries, unless it happens to prove that no row needs them.
    "does not support logical expression ScalarSubquery",
];
async fn session(db: &Scratch, user: &str, pushdown: bool) -> SessionContext {
    let client = Client::connect(db.url(user, "")).await.unwrap();
    // DataFusion 55's top-k aggregation repeats NaN in a DISTINCT, and can panic.
    let config = SessionConfig::new().set_bool("datafusion.optimizer.enable_topk_aggregation", false);
    let ctx = SessionContext::new_with_config(config.with_target_partitions(2));
    set_up(&ctx);
    for (name, ..) in TABLES {
        let table = client.table_with(name, TableOptions::default().pushdown(pushdown)).await.unwrap();
        ctx.register_table(name, table).unwrap();
    }
    let copy = ctx.table("small").await.unwrap().collect().await.unwrap();
    ctx.register_table("in_memory", Arc::new(MemTable::try_new(copy[0].schema(), vec![copy]).unwrap())).unwrap();
    ctx
}

struct Answer {
    types: Vec<DataType>,
    rows: Vec<String>,
    plan: String,
    local_steps: Vec<LocalStep>,
}

/// On a task of its own, since DataFusion panics at some overflows.
async fn answer(ctx: &SessionContext, query: &Query) -> Result<Answer, String> {
    let (ctx, sql, is_ordered) = (ctx.clone(), query.sql.clone(), query.order_at.is_some());
    let task = tokio::spawn(async move {
        let physical = ctx.sql(&sql).await.map_err(|e| e.to_string())?.create_physical_plan().await;
        let physical = physical.map_err(|error| error.to_string())?;
        let plan = displayable(physical.as_ref()).indent(false).to_string();
        let local_steps = Pushdown::of(physical.as_ref()).local_steps;
        let types = physical.schema().fields().iter().map(|field| field.data_type().clone()).collect();
        let batches = collect(physical, ctx.task_ctx()).await.map_err(|error| format!("{error}\n{plan}"))?;
        // DataFusion misses an overflow into the 39th digit, and returns an array that is not valid.
        for column in batches.iter().flat_map(|batch| batch.columns()) {
            if let Some(decimals) = column.as_primitive_opt::<Decimal128Type>() {
                decimals.validate_decimal_precision(38).map_err(|error| error.to_string())?;
            }
        }
        let rows = batches.iter().flat_map(|batch| (0..batch.num_rows()).map(|row| show(&[batch.slice(row, 1)])));
        let mut rows: Vec<_> = rows.collect();
        if !is_ordered {
            rows.sort();
        }
        Ok(Answer { types, rows, plan, local_steps })
    });
    task.await.map_err(|panic| panic.to_string())?
}

fn runs_wholly_on_the_server(plan: &str) -> bool {
    let passes_rows_on = |name: &&str| ["Projection", "Cooperative"].contains(name);
    let operators = plan.lines().filter_map(|line| Some(line.trim().split_once("Exec")?.0));
    operators.filter(|name| !passes_rows_on(name)).eq(["DataSource"]) && plan.contains("ClickHouse")
}

enum Outcome {
    /// DataFusion itself rejects the query or fails in it.
    Unanswered,
    /// It fails in one of the ways of [`EITHER_WAY`].
    FailsInOnePlan,
    Same {
        wholly_pushed: bool,
    },
    Different(String),
}

/// DataFusion drops a sort by a constant, although a grouping set has made that NULL in some rows. So there the rows
/// are sorted by a second query, which knows nothing of the first.
async fn true_answer(oracle: &SessionContext, query: &Query, seed: u64) -> Result<Answer, String> {
    let has_sets = ["CUBE", "ROLLUP", "GROUPING SETS"].iter().any(|word| query.sql.contains(word));
    let Some((body, order)) = query.order_at.filter(|_| has_sets).map(|at| query.sql.split_at(at)) else {
        return answer(oracle, query).await;
    };
    let (types, name) = (answer(oracle, query).await?.types, format!("unsorted_{seed}"));
    let store = async { oracle.register_table(&name, oracle.sql(body).await?.cache().await?.into_view()) };
    store.await.map_err(|error| error.to_string())?;
    let sorted = answer(oracle, &Query { sql: format!("SELECT * FROM {name}{order}"), ..*query }).await;
    oracle.deregister_table(name).unwrap();
    Ok(Answer { types, ..sorted? })
}

/// Which sign the sum or product of two NaNs has differs between DataFusion's vectorised loops and their last rows.
async fn is_answer_row_by_row(oracle: &SessionContext, query: &Query, seed: u64, got: &Answer) -> bool {
    let mut state = oracle.state();
    *state.config_mut() = state.config().clone().with_batch_size(1);
    true_answer(&SessionContext::new_with_state(state), query, seed).await.is_ok_and(|other| other.rows == got.rows)
}

async fn compare(oracle: &SessionContext, pushing: &SessionContext, seed: u64) -> Outcome {
    let query = generator::query(seed);
    let want = match true_answer(oracle, &query, seed).await {
        Ok(want) => want,
        Err(error) => {
            println!("seed {seed} has no answer: {:.200}", error.lines().next().unwrap_or_default());
            return Outcome::Unanswered;
        }
    };
    let mut got = answer(pushing, &query).await;
    if let Ok(got) = &mut got
        && got.plan.contains("__grouping_id")
        && let Ok(sorted) = true_answer(pushing, &query, seed).await
    {
        got.rows = sorted.rows;
    }
    let difference = match got {
        Err(error) if EITHER_WAY.iter().any(|cause| error.contains(cause)) => {
            println!("seed {seed} fails in one plan: {:.200}", error.lines().next().unwrap_or_default());
            return Outcome::FailsInOnePlan;
        }
        Err(error) => error,
        Ok(got) if got.types != want.types => format!("want {:?}\ngot  {:?}\n{}", want.types, got.types, got.plan),
        Ok(got) if got.rows != want.rows && !is_answer_row_by_row(oracle, &query, seed, &got).await => {
            let same = want.rows.iter().zip(&got.rows).take_while(|(want, got)| want == got).count();
            let rest = |rows: &[String]| format!("{} rows: {:?}", rows.len(), &rows[same..rows.len().min(same + 5)]);
            format!("from row {same}\nwant {}\ngot  {}\n{}", rest(&want.rows), rest(&got.rows), got.plan)
        }
        Ok(got) if runs_wholly_on_the_server(&got.plan) => return Outcome::Same { wholly_pushed: true },
        Ok(got) => {
            let otherwise = if got.plan.contains("ClickHouse") { "it needs local rows" } else { "it needs no table" };
            let cause = got.local_steps.iter().find(|step| step.reason != "its input is local");
            let cause = cause.map_or_else(|| format!("{otherwise}, in {}", query.sql), LocalStep::to_string);
            println!("seed {seed} stays local: {cause}");
            return Outcome::Same { wholly_pushed: false };
        }
    };
    Outcome::Different(format!("ARROWHOUSE_SEED={seed} {}\n{difference}", query.sql))
}

fn number(variable: &str, default: u64) -> u64 {
    std::env::var(variable).map_or(default, |text| text.parse().unwrap())
}

#[cfg(all(feature = "ballista", feature = "cli"))]
#[tokio::test(flavor = "multi_thread")]
async fn a_cluster_keeps_the_answer() {
    let db = crate::support::scratch().await;
    create_tables(&db).await;
    let cluster = crate::cluster::Cluster::start(&[&db.url("default", ""), &db.url("default", "")]);
    let oracle = session(&db, "default", false).await;
    let sessions = [session(&db, "default", true).await, session(&db, "default", false).await];
    // As Ballista has it.
    oracle.sql("SET datafusion.sql_parser.map_string_types_to_utf8view = false").await.unwrap();
    sessions.iter().for_each(|ctx| arrowhouse::datafusion::ballista::run_on(ctx, &cluster.url).unwrap());
    // Tables this small would otherwise never be shuffled for a join.
    for option in ["hash_join_single_partition_threshold", "hash_join_single_partition_threshold_rows"] {
        sessions[1].sql(&format!("SET datafusion.optimizer.{option} = 0")).await.unwrap();
    }
    let seeds = (number("ARROWHOUSE_SEED", 0)..).filter(|seed| !generator::query(*seed).sql.contains("in_memory"));
    let (mut compared, mut differences) = (0, Vec::new());
    for seed in seeds.take(number("ARROWHOUSE_QUERIES", 20) as usize) {
        let outcome = compare(&oracle, &sessions[seed as usize % 2], seed);
        let outcome = tokio::time::timeout(std::time::Duration::from_secs(30), outcome).await;
        match outcome.unwrap_or_else(|_| Outcome::Different(format!("ARROWHOUSE_SEED={seed} never ends"))) {
            Outcome::Same { .. } => compared += 1,
            Outcome::Different(report) => differences.push(report),
            Outcome::Unanswered | Outcome::FailsInOnePlan => {}
        }
    }
    assert!(compared > 0 && differences.is_empty(), "{compared} agree\n\n{}", differences.join("\n\n"));
}

async fn pushdown_keeps_the_answer(db: Scratch) {
    let (first, count) = (number("ARROWHOUSE_SEED", 0), number("ARROWHOUSE_QUERIES", SAMPLE));
    create_tables(&db).await;
    let oracle = session(&db, "default", false).await;
    let pushing = [session(&db, "default", true).await, session(&db, "odd", true).await];

    let comparisons = (first..).map(|seed| compare(&oracle, &pushing[seed as usize % 2], seed));
    let mut outcomes = stream::iter(comparisons).buffered(3);
    let (mut compared, mut unanswered, mut failures, mut pushed, mut differences) = (0, 0, 0, 0, 0);
    while compared < count {
        match outcomes.next().await.unwrap() {
            Outcome::Unanswered => {
                unanswered += 1;
                assert!(unanswered < 20 + compared, "DataFusion answers too few of the queries");
                continue;
            }
            Outcome::FailsInOnePlan => {
                failures += 1;
                assert!(failures < 4 + compared / 1000, "too many queries fail with pushdown alone");
                continue;
            }
            Outcome::Same { wholly_pushed } => pushed += u64::from(wholly_pushed),
            Outcome::Different(report) => {
                differences += 1;
                println!("{report}\n");
            }
        }
        compared += 1;
        if compared == count || compared % 50 == 0 {
            println!(
                "compared {compared} queries: {differences} differ, and {pushed} ran wholly on the server; \
                 skipped {unanswered} that DataFusion cannot answer and {failures} that fail in only one plan"
            );
        }
    }
    assert_eq!(differences, 0, "the differences are printed above");
    assert!(count < SAMPLE || pushed * 3 > count, "too few of the queries were pushed to show anything");
}
