//! Pushed SQL over Distributed tables.

use std::sync::OnceLock;

use arrowhouse::local_server::{LocalCluster, LocalServer};

use super::plans::session;
use super::{explain, rows, try_rows};
use crate::nodes::Nodes;
use crate::support::{LONG_TERM, NEWEST, http, numbers, with_users};

/// Two shards, of which the second has another time zone than the first.
pub fn two_zones(release: &str) -> &'static LocalCluster {
    static CLUSTERS: [OnceLock<LocalCluster>; 3] = [const { OnceLock::new() }; 3];
    let position = [NEWEST].iter().chain(&LONG_TERM).position(|known| *known == release).expect("a tested release");
    let elsewhere = with_users(release).timezone("Europe/Berlin");
    CLUSTERS[position].get_or_init(|| LocalCluster::start(&[vec![with_users(release)], vec![elsewhere]]).unwrap())
}

/// Makes a test for each release out of an async function that takes the `Nodes` of [`two_zones`].
macro_rules! on_shards_of_each_release {
    ($($test:ident),+ $(,)?) => {$(
        mod $test {
            $crate::datafusion::shards::on_shards_of_each_release!(@ $test, newest, $crate::support::NEWEST);
            $crate::datafusion::shards::on_shards_of_each_release!(@ $test, on_25_8, "25.8");
            $crate::datafusion::shards::on_shards_of_each_release!(@ $test, on_24_8, "24.8");
        }
    )+};
    (@ $test:ident, $name:ident, $release:expr) => {
        #[tokio::test(flavor = "multi_thread")]
        async fn $name() {
            super::$test($crate::nodes::Nodes::of($crate::datafusion::shards::two_zones($release)).await).await;
        }
    };
}
pub(crate) use on_shards_of_each_release;

on_shards_of_each_release!(
    subqueries_windows_and_joins_see_every_shard,
    a_time_reaches_the_shards_unchanged,
    a_sparse_column_reaches_the_shards_unchanged,
    a_join_with_a_small_table_is_summed_on_the_shards,
    expressions_that_the_server_loses_on_its_shards_are_computed,
);

/// Creates `t` with these rows, spread by `n`, and over it the view `seen` and the Merge table `merged`.
async fn with_fronts(nodes: &Nodes, columns: &str, rows: &str) {
    nodes.spread("t", &format!("({columns}) ENGINE = MergeTree ORDER BY n"), "n").await;
    nodes.run(&format!("INSERT INTO t SELECT {rows}")).await;
    nodes.run("CREATE VIEW seen AS SELECT * FROM t").await;
    nodes.run(&format!("CREATE TABLE merged AS t ENGINE = Merge({}, '^t$')", nodes.database)).await;
}

/// `$t` stands for each table of [`with_fronts`], and `frame` has the local numbers 1 and 2.
async fn assert_answers(nodes: &Nodes, cases: &[(&str, &str)]) {
    let mut failures = Vec::new();
    for user in ["default", "odd"] {
        let ctx = session(&nodes.url(user, ""), true).await;
        ctx.register_batch("frame", numbers(1..3)).unwrap();
        for (table, (sql, want)) in ["t", "seen", "merged"].iter().flat_map(|t| cases.iter().map(move |it| (t, it))) {
            let sql = sql.replace("$t", table);
            let got = try_rows(&ctx, &sql).await;
            if got.as_deref().ok() != Some(want) {
                failures.push(format!("{user}: {sql}\nwant {want}\ngot  {got:?}\n{}", explain(&ctx, &sql).await));
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
}

async fn subqueries_windows_and_joins_see_every_shard(nodes: Nodes) {
    let events = "number, intDiv(number, 10), number % 3 = 0 FROM numbers(100)";
    with_fronts(&nodes, "n Int64, kind Int64, paid Bool", events).await;
    // The kind 9 is missing, and 20 has no events.
    nodes.spread("kinds", "(n Int64) ENGINE = MergeTree ORDER BY n", "n").await;
    nodes.run("INSERT INTO kinds SELECT if(number = 9, 20, number) FROM numbers(10)").await;
    // It is empty on the second shard.
    nodes.everywhere("CREATE TABLE wanted (n Int64) ENGINE = MergeTree ORDER BY n").await;
    nodes.run("INSERT INTO wanted VALUES (1), (2), (3)").await;
    let cases = [
        ("SELECT count(*) FROM $t LEFT JOIN kinds k ON k.n = kind WHERE kind IN (SELECT n FROM wanted)", "30"),
        ("SELECT count(*) FROM $t WHERE kind < (SELECT max(n) FROM wanted)", "30"),
        ("SELECT count(*) FROM $t JOIN wanted w ON w.n = kind", "30"),
        ("SELECT max(place) FROM (SELECT row_number() OVER () AS place FROM $t)", "100"),
        (
            "SELECT sum(few.n) FROM (SELECT * FROM $t ORDER BY kind, n DESC LIMIT 3) few JOIN kinds k ON k.n = kind",
            "24",
        ),
        ("SELECT count(*) FROM kinds WHERE EXISTS (SELECT 1 FROM $t WHERE n = 99)", "10"),
        ("SELECT n FROM $t ORDER BY n OFFSET 97", "97;98;99"),
        ("SELECT count(*) FILTER (WHERE paid), count(*) FILTER (WHERE NOT paid) FROM $t", "34,66"),
        ("SELECT count(*), count(k.n) FROM $t LEFT JOIN kinds k ON k.n = kind", "100,90"),
        ("SELECT count(*), count(kind) FROM $t RIGHT JOIN kinds k ON k.n = kind", "91,90"),
        ("SELECT count(*), count(kind), count(k.n) FROM $t FULL JOIN kinds k ON k.n = kind", "101,100,91"),
        ("SELECT count(*) FROM $t WHERE EXISTS (SELECT 1 FROM kinds k WHERE k.n = kind AND k.n * 10 < $t.n)", "81"),
        ("SELECT n FROM kinds k WHERE NOT EXISTS (SELECT 1 FROM $t WHERE kind = k.n)", "20"),
        ("SELECT count(*), count(f.n), sum(f.n) FROM $t LEFT JOIN frame f ON f.n = kind", "100,20,30"),
    ];
    assert_answers(&nodes, &cases).await;
}

/// In Berlin, the hour from 00:00 UTC of that day has the same wall-clock times as the next.
async fn a_time_reaches_the_shards_unchanged(nodes: Nodes) {
    assert_eq!(nodes.everywhere("SELECT timezone()").await, ["UTC", "Europe/Berlin"]);
    let columns = "n Int64, coarse DateTime('Europe/Berlin'), fine DateTime64(3, 'Europe/Berlin'), bare DateTime";
    let minutes = "number, toDateTime('2024-10-26 23:00:00', 'UTC') + 60 * number AS at, at, at FROM numbers(180)";
    with_fronts(&nodes, columns, minutes).await;
    let cases = [
        ("SELECT count(*) FROM $t WHERE coarse >= '2024-10-27T01:30:00Z'", "30"),
        ("SELECT count(*) FROM $t WHERE fine >= '2024-10-27T01:30:00Z'", "30"),
        ("SELECT count(*) FROM $t WHERE bare >= '2024-10-27T01:30:00Z'", "30"),
        ("SELECT sum(n) FROM $t WHERE fine IN ('2024-10-27T01:30:00Z', '2024-10-27T01:31:00Z')", "301"),
        ("SELECT count(*) FROM $t WHERE fine >= (SELECT max(fine) FROM t WHERE n <= 150)", "30"),
    ];
    assert_answers(&nodes, &cases).await;
}

async fn a_sparse_column_reaches_the_shards_unchanged(nodes: Nodes) {
    nodes.spread("t", "(n Int64, kind Int64) ENGINE = MergeTree ORDER BY n", "n").await;
    nodes.run("INSERT INTO t SELECT number, intDiv(number, 10) FROM numbers(100)").await;
    nodes.run("CREATE TABLE kinds (n Int64, side Int64) ENGINE = MergeTree ORDER BY n").await;
    nodes.run("SYSTEM STOP MERGES kinds").await;
    // The second part has only zeros, and one thread reads it after the first.
    nodes.run("INSERT INTO kinds VALUES (1, 1), (3, 1), (5, 1)").await;
    nodes.run("INSERT INTO kinds VALUES (0, 0), (2, 0), (4, 0)").await;
    let ctx = session(&nodes.url("default", "setting.max_threads=1"), true).await;
    let joined = "SELECT side, count(*) FROM t JOIN kinds k ON k.n = kind GROUP BY side ORDER BY side";
    assert_eq!(rows(&ctx, joined).await, "0,30;1,30");
    assert_eq!(rows(&ctx, "SELECT count(*) FROM t WHERE kind IN (SELECT side FROM kinds)").await, "20");
}

async fn expressions_that_the_server_loses_on_its_shards_are_computed(nodes: Nodes) {
    let columns = "n Int64, share Nullable(Float64) ALIAS n % 2 / 4, word String ALIAS concat('a', toString(n % 2))";
    nodes.spread("t", &format!("({columns}) ENGINE = MergeTree ORDER BY n"), "n").await;
    nodes.run("INSERT INTO t SELECT number FROM numbers(10)").await;
    nodes.run("CREATE VIEW seen AS SELECT n, share, word FROM t").await;
    nodes.run(&format!("CREATE TABLE merged AS t ENGINE = Merge({}, '^t$')", nodes.database)).await;
    let cases = [
        ("SELECT greatest(share, 0.1) AS most, count(*) FROM $t GROUP BY most ORDER BY most", "0.1,5;0.25,5"),
        ("SELECT sum(a) FROM (SELECT ascii(right(word, n % 2 + 1)) AS a FROM $t UNION ALL SELECT n FROM t)", "770"),
        ("SELECT sum(n) FROM t a WHERE n = 0 OR EXISTS (SELECT 1 FROM $t b WHERE b.n = a.n * 2 AND b.n > a.n)", "10"),
        ("SELECT first_value(share ORDER BY n DESC) FILTER (WHERE n IS NOT NULL) FROM $t", "0.25"),
        ("SELECT count(*) FROM (SELECT 0.5 FROM t a, $t b WHERE b.n NOT IN (1, NULL) EXCEPT SELECT n FROM t)", "0"),
        ("SELECT count(*) FROM (SELECT 0.5 FROM t a, $t b WHERE b.n > 1 EXCEPT SELECT n FROM t)", "1"),
    ];
    assert_answers(&nodes, &cases).await;
}

async fn a_join_with_a_small_table_is_summed_on_the_shards(nodes: Nodes) {
    nodes.spread("sales", "(n Int64, kind Int64) ENGINE = MergeTree ORDER BY n", "n").await;
    nodes.run("INSERT INTO sales SELECT number, intDiv(number, 1000) FROM numbers(10000)").await;
    nodes.spread("kinds", "(n Int64, side Int64) ENGINE = MergeTree ORDER BY n", "n").await;
    nodes.run("INSERT INTO kinds SELECT number, number % 2 FROM numbers(10)").await;
    for (user, tables) in [("default", "sales s JOIN kinds k"), ("odd", "kinds k JOIN sales s")] {
        let sql = format!("SELECT side, sum(s.n) FROM {tables} ON k.n = kind GROUP BY side ORDER BY side");
        assert_eq!(rows(&session(&nodes.url(user, ""), true).await, &sql).await, "0,22497500;1,27497500");
    }
    let second = &nodes.0[1];
    let sent = format!(
        "SELECT groupArray(result_rows) FROM system.query_log WHERE type = 'QueryFinish' AND query_kind = 'Select' \
         AND has(tables, '{}.sales_part') AND read_rows >= 5000",
        nodes.database
    );
    second.run("SYSTEM FLUSH LOGS").await;
    second.wait_for(&sent, "[2,2]").await;
}

/// The older release gives NULL for the greatest value of a Nullable key.
#[tokio::test(flavor = "multi_thread")]
async fn the_oldest_shard_decides_which_short_cuts_are_safe() {
    let shards = [NEWEST, LONG_TERM[0]].map(|release| vec![LocalServer::builder().version(release)]);
    let cluster = LocalCluster::start(&shards).unwrap();
    for (node, values) in cluster.nodes().iter().zip(["(0), (98)", "(1), (99), (NULL)"]) {
        for sql in [
            "CREATE TABLE part (n Nullable(Int64)) ENGINE = MergeTree ORDER BY n SETTINGS allow_nullable_key = 1",
            "CREATE TABLE t AS part ENGINE = Distributed(main, default, part)",
            "CREATE VIEW seen AS SELECT n FROM t",
            "CREATE TABLE merged AS part ENGINE = Merge(default, '^t$')",
            &format!("INSERT INTO part VALUES {values}"),
        ] {
            http(node, "default", sql).unwrap();
        }
    }
    let ctx = session(&cluster.nodes()[0].url(), true).await;
    for table in ["t", "seen", "merged"] {
        assert_eq!(rows(&ctx, &format!("SELECT max(n) FROM {table}")).await, "99", "{table}");
    }
}
