//! Loads and copies that meet a fault at one of their statements, and are then run again.
//!
//! `ARROWHOUSE_RUNS` sets the number of runs, and `ARROWHOUSE_SEED` the seed of the first. Each later one has the next
//! seed. `ARROWHOUSE_SEEDS` lists seeds instead. A seed draws its release, and runs in the test of that release.

mod case;
mod ctrl_c;
mod job;
mod model;
mod site;
mod trap;
mod trial;

use std::collections::BTreeMap;
use std::time::Duration;

use arrowhouse::local_server::LocalServer;

use self::case::{Case, Fault, Meddling, Nodes, Verb};
use self::model::{Engine, Mode};
use self::trial::Verdict;
use crate::support::{LONG_TERM, NEWEST, seeds};

const SAMPLE: u64 = 36;
const SAMPLE_ON_SHARDS: u64 = 8;
const DEADLINE: Duration = Duration::from_secs(180);
const POLL: Duration = Duration::from_millis(5);
/// A restart loads the tables that are dropped but not yet removed.
const SHORT_DROP_DELAY: &str =
    "<database_atomic_delay_before_drop_table_sec>20</database_atomic_delay_before_drop_table_sec>";

/// The error says what is wrong. It is no panic, so that the other seeds still run.
type Checked<T = ()> = Result<T, String>;

macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err(format!($($message)+));
        }
    };
}
use ensure;

async fn no_row_is_lost_doubled_or_stale(release: &str, nodes: Nodes) {
    let (sample, shards, replicas) = match nodes {
        Nodes::One => (SAMPLE, 1, 1),
        Nodes::PlainShards => (SAMPLE_ON_SHARDS, 2, 1),
        Nodes::ReplicatedShards => (SAMPLE_ON_SHARDS, 2, 2),
    };
    let cases = seeds("ARROWHOUSE_RUNS", sample).into_iter().map(|seed| Case::draw(seed, nodes));
    // Servers of its own, since they get killed.
    let mut cluster =
        LocalServer::builder().version(release).config(SHORT_DROP_DELAY).cluster(shards, replicas).unwrap();
    let mut verdicts = BTreeMap::<_, usize>::new();
    let mut wrong = Vec::new();
    for case in cases.filter(|case| case.release == release) {
        match trial::run(cluster.nodes_mut(), &case).await {
            Ok(verdict) => {
                println!("seed {}: {verdict:?}", case.seed);
                *verdicts.entry(verdict).or_default() += 1;
            }
            Err(error) => {
                println!("seed {} is wrong: {error}\n{case:?}\n", case.seed);
                wrong.push(case.seed);
            }
        }
    }
    println!("{release}: {verdicts:?}");
    assert!(wrong.is_empty(), "these seeds are wrong: {wrong:?}");
}

#[tokio::test(flavor = "multi_thread")]
async fn seeded_faults_on_the_newest() {
    no_row_is_lost_doubled_or_stale(NEWEST, Nodes::One).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn seeded_faults_on_25_8() {
    no_row_is_lost_doubled_or_stale(LONG_TERM[0], Nodes::One).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn seeded_faults_on_24_8() {
    no_row_is_lost_doubled_or_stale(LONG_TERM[1], Nodes::One).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn seeded_faults_on_plain_shards() {
    for release in LONG_TERM {
        no_row_is_lost_doubled_or_stale(release, Nodes::PlainShards).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn seeded_faults_on_replicated_shards() {
    for release in LONG_TERM {
        no_row_is_lost_doubled_or_stale(release, Nodes::ReplicatedShards).await;
    }
}

/// With the view, a copy would use plain inserts, which know nothing of the rows that are there.
#[tokio::test(flavor = "multi_thread")]
async fn a_new_view_does_not_double_an_appending_copy() {
    let is_wanted = |case: &Case| {
        (case.verb, &case.mode, &case.fault) == (Verb::Copy, &Mode::Append, &Fault::KillClient)
            && (case.release, case.table.engine, case.has_view) == (NEWEST, Engine::Plain, false)
    };
    let mut case = (0..).map(|seed| Case::draw(seed, Nodes::One)).find(is_wanted).unwrap();
    case.meddling = Some(Meddling::AddView);
    case.depth = 0.99;
    assert_eq!(trial::run(&mut [LocalServer::start().unwrap()], &case).await, Ok(Verdict::RightAfterRepeat));
}
