//! Generated queries have two witnesses: the same session without pushdown, and DuckDB.
//!
//! `ARROWHOUSE_QUERIES` sets their number, and `ARROWHOUSE_SEED` the seed of the first. Each later one has the next
//! seed. `ARROWHOUSE_SEEDS` lists seeds instead. Even seeds run as the user `default`, and odd ones as `odd`.
//! A quarter go through `SessionContext::sql`, and the rest through `run_sql`.

mod answer;
mod duckdb;
mod generator;
mod rows;
mod tables;

use std::collections::BTreeMap;
use std::time::Duration;

use arrowhouse::datafusion::LocalStep;
use arrowhouse::datafusion::prelude::SessionContext;
use futures::{StreamExt, stream};

use super::shards::on_shards_of_each_release;
use crate::nodes::Nodes;
use crate::support::{Scratch, on_each_release};
use answer::{Answer, Parser, session};
use duckdb::DuckDb;
use generator::Query;
use rows::Rows;
use tables::{create_tables, spread_tables};

on_each_release!(both_witnesses_agree);
on_shards_of_each_release!(both_witnesses_agree_on_shards);

const PATIENCE: Duration = Duration::from_secs(120);
const SAMPLE: u64 = 200;
const SAMPLE_ON_SHARDS: u64 = 60;
/// Errors that lie in the query's values, and that a plan escapes only if it never computes the row.
const OVERFLOWS: [&str; 4] =
    ["a decimal has more than its 38", "a value is out of range for", "Can't cast value", "is out of range Int"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Outcome {
    BothAgree,
    /// Both plans agree, and DuckDB lacks one of the query's types or fails in it.
    OnlyPlansAgree,
    /// We fail, and DuckDB answers.
    Refused,
    /// We fail, and DuckDB gives no answer either.
    Unanswered,
    Different,
}

struct Verdict {
    outcome: Outcome,
    is_wholly_pushed: bool,
}

struct Witnesses {
    unpushed: SessionContext,
    duckdb: DuckDb,
}

fn first_line(error: &str) -> String {
    format!("{:.400}", error.split("\n  ").next().unwrap_or_default().replace('\n', " "))
}

fn difference(want: &[String], got: &[String]) -> Option<String> {
    let same = want.iter().zip(got).take_while(|(want, got)| want == got).count();
    let rest = |rows: &[String]| format!("{} rows: {:?}", rows.len(), &rows[same..rows.len().min(same + 5)]);
    (want != got).then(|| format!("from row {same}\nwant {}\ngot  {}", rest(want), rest(got)))
}

/// The last digits of a sum of floats depend on the order of its rows.
fn differs_only_in_float_sums(query: &Query, want: &Answer, got: &Answer) -> bool {
    let [want_lines, got_lines] = Rows::of(&want.batches).lines(&Rows::of(&got.batches), query.is_ordered);
    let has_sum = ["sum(", "avg("].iter().any(|call| query.sql.contains(call));
    has_sum && want.types.iter().any(|ty| ty.is_floating()) && want_lines == got_lines
}

impl Witnesses {
    async fn of(db: &Scratch) -> Self {
        Self { unpushed: session(db, "default", false).await, duckdb: DuckDb::with_tables_of(db).await }
    }

    async fn judge(&self, tested: &SessionContext, seed: u64) -> Verdict {
        let verdict = tokio::time::timeout(PATIENCE, self.compare(tested, seed)).await;
        verdict.unwrap_or_else(|_| panic!("seed {seed} never ends: {}", generator::query(seed).sql))
    }

    async fn compare(&self, tested: &SessionContext, seed: u64) -> Verdict {
        let query = generator::query(seed);
        // DataFusion's own parser has none of ClickHouse's clauses.
        let parser = if seed % 8 < 2 && !query.sql.contains("LIMIT 2 BY") { Parser::DataFusions } else { Parser::Ours };
        let report = |outcome, cause: &str| {
            println!("seed {seed} {outcome:?}: {cause}\n    {}", query.sql);
            Verdict { outcome, is_wholly_pushed: false }
        };
        let theirs = query.for_duckdb.as_ref().map(|query| self.duckdb.answer(query));
        let theirs = theirs.and_then(|rows| {
            rows.inspect_err(|error| println!("seed {seed} fails in DuckDB: {}", first_line(error))).ok()
        });
        let failure = if theirs.is_some() { Outcome::Refused } else { Outcome::Unanswered };
        let (unpushed, got) =
            tokio::join!(Answer::of(&self.unpushed, &query, parser), Answer::of(tested, &query, parser));

        for (plan, answer) in [("unpushed", &unpushed), ("pushed", &got)] {
            if let (Ok(answer), Some(theirs)) = (answer, &theirs)
                && let Some(difference) = self.difference_from_duckdb(&query, theirs, answer)
            {
                let their_sql = &query.for_duckdb.as_ref().unwrap().sql;
                return report(
                    Outcome::Different,
                    &format!("{plan} from DuckDB, {difference}\n{}    {their_sql}", answer.plan),
                );
            }
        }
        let (unpushed, got) = match (unpushed, got) {
            (Ok(unpushed), Ok(got)) => (unpushed, got),
            (Err(error), _) => return report(failure, &first_line(&error)),
            // Further on, an error quotes the query, which has these words too.
            (_, Err(error)) if OVERFLOWS.iter().any(|cause| first_line(&error).contains(cause)) => {
                return report(failure, &first_line(&error));
            }
            (_, Err(error)) => return report(Outcome::Different, &format!("only pushdown fails, {error}")),
        };
        if got.types != unpushed.types {
            return report(Outcome::Different, &format!("want {:?}, got {:?}", unpushed.types, got.types));
        }
        if let Some(difference) = difference(&unpushed.lines, &got.lines)
            && !differs_only_in_float_sums(&query, &unpushed, &got)
            && !self.is_answer_row_by_row(&query, parser, &got).await
        {
            return report(Outcome::Different, &format!("pushed from unpushed, {difference}\n{}", got.plan));
        }
        let is_wholly_pushed = got.ran_wholly_on_the_server();
        if !is_wholly_pushed {
            let cause = got.local_steps.iter().find(|step| step.reason != "its input is local");
            println!("seed {seed} stays local: {}", cause.map_or("it needs local rows".into(), LocalStep::to_string));
        }
        let outcome = if theirs.is_some() { Outcome::BothAgree } else { Outcome::OnlyPlansAgree };
        Verdict { outcome, is_wholly_pushed }
    }

    fn difference_from_duckdb(&self, query: &Query, theirs: &Rows, answer: &Answer) -> Option<String> {
        let ours = Rows::of(&answer.batches);
        let compare = |theirs: &Rows| {
            let [want, got] = theirs.lines(&ours, query.is_ordered);
            difference(&want, &got)
        };
        let found = compare(theirs)?;
        let unoptimized = self.duckdb.unoptimized_answer(query.for_duckdb.as_ref()?);
        (!unoptimized.is_ok_and(|theirs| compare(&theirs).is_none())).then_some(found)
    }

    /// Which sign the sum or product of two NaNs has differs between DataFusion's vectorised loops and their last rows.
    async fn is_answer_row_by_row(&self, query: &Query, parser: Parser, got: &Answer) -> bool {
        let mut state = self.unpushed.state();
        *state.config_mut() = state.config().clone().with_batch_size(1);
        let answer = Answer::of(&SessionContext::new_with_state(state), query, parser).await;
        answer.is_ok_and(|other| other.lines == got.lines)
    }
}

fn seeds(default_count: u64) -> Vec<u64> {
    crate::support::seeds("ARROWHOUSE_QUERIES", default_count)
}

#[cfg(all(feature = "ballista", feature = "cli"))]
#[tokio::test(flavor = "multi_thread")]
async fn a_cluster_keeps_the_answer() {
    let db = crate::support::scratch().await;
    create_tables(&db).await;
    let cluster = crate::ballista::Cluster::start(&[&db.url("default", ""), &db.url("default", "")]);
    let witnesses = Witnesses::of(&db).await;
    let sessions = [session(&db, "default", true).await, session(&db, "default", false).await];
    // As Ballista has it.
    witnesses.unpushed.sql("SET datafusion.sql_parser.map_string_types_to_utf8view = false").await.unwrap();
    sessions.iter().for_each(|ctx| cluster.run_for(ctx));
    // Tables this small would otherwise never be shuffled for a join.
    for option in ["hash_join_single_partition_threshold", "hash_join_single_partition_threshold_rows"] {
        sessions[1].sql(&format!("SET datafusion.optimizer.{option} = 0")).await.unwrap();
    }
    // Neither a table in memory nor a recursive query can travel.
    let can_travel =
        |seed: &u64| !["in_memory", "RECURSIVE"].iter().any(|word| generator::query(*seed).sql.contains(word));
    let mut outcomes = Vec::new();
    for seed in seeds(25).into_iter().filter(can_travel) {
        outcomes.push(witnesses.judge(&sessions[seed as usize % 2], seed).await.outcome);
    }
    assert!(outcomes.contains(&Outcome::BothAgree) && !outcomes.contains(&Outcome::Different), "{outcomes:?}");
}

async fn both_witnesses_agree(db: Scratch) {
    create_tables(&db).await;
    judge_all(&db, seeds(SAMPLE)).await;
}

async fn both_witnesses_agree_on_shards(nodes: Nodes) {
    spread_tables(&nodes).await;
    judge_all(&nodes, seeds(SAMPLE_ON_SHARDS)).await;
}

async fn judge_all(db: &Scratch, seeds: Vec<u64>) {
    let witnesses = Witnesses::of(db).await;
    let sessions = [session(db, "default", true).await, session(db, "odd", true).await];

    let verdicts = seeds.iter().map(|seed| witnesses.judge(&sessions[*seed as usize % 2], *seed));
    let verdicts: Vec<_> = stream::iter(verdicts).buffer_unordered(2).collect().await;
    let mut outcomes = BTreeMap::new();
    verdicts.iter().for_each(|verdict| *outcomes.entry(verdict.outcome).or_insert(0) += 1);
    let count = |outcome| outcomes.get(&outcome).copied().unwrap_or(0);
    let pushed = verdicts.iter().filter(|verdict| verdict.is_wholly_pushed).count();
    println!("of {} queries: {outcomes:?}, and {pushed} ran wholly on the server", seeds.len());

    assert_eq!(count(Outcome::Different), 0, "the differences are printed above");
    if seeds.len() as u64 >= SAMPLE {
        assert!(count(Outcome::Refused) * 50 <= seeds.len(), "more than 2% were refused");
        assert!(count(Outcome::BothAgree) * 3 > seeds.len() * 2, "DuckDB judged too few of the queries");
        assert!(pushed * 3 > seeds.len(), "too few of the queries were pushed to show anything");
    }
}
