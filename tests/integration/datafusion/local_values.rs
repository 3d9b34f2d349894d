//! What leaves the machine when a local table meets one of the server's, and that each keeps its own rows.

use std::sync::Arc;

use arrowhouse::arrow::array::{ArrayRef, Int64Array, RecordBatch};
use arrowhouse::datafusion::logical_expr::scalar_subquery;
use arrowhouse::datafusion::prelude::{JoinType, SessionContext, col};
use arrowhouse::datafusion::{TableOptions, set_up};

use super::local_joins::{keep_locally, traffic};
use super::{explain, rows, session, session_at};
use crate::relay::Relay;
use crate::support::{Scratch, on_each_release, scratch, show};

on_each_release!(only_what_is_compared_travels, keys_and_their_bounds_stay_out_of_the_text);

const PEOPLE: &str = "VALUES \
    (70707, 'key-70707', 'note-zebra', 2.5e0, ['tag-a']), (70708, 'key-70708', 'note-apple', 0.5e0, ['tag-b']), \
    (70709, 'key-70709', 'note-zebra', 2.5e0, ['tag-a']), (70710, 'key-70710', NULL, NULL, NULL), \
    (-1, 'key-none', 'note-mango', 1e0, ['tag-c'])";
const NAMED: &str = "SELECT column1 AS id, column2 AS email, arrow_cast(column3, 'Utf8View') AS note, \
    column4 AS weight, column5 AS tags FROM people";

async fn hold(ctx: &SessionContext, name: &str, sql: &str) {
    let frame = ctx.sql(sql).await.unwrap().cache().await.unwrap();
    ctx.register_table(name, frame.into_view()).unwrap();
}

/// A server's table, behind a relay that records what is sent to it.
struct Watched {
    db: Scratch,
    relay: Relay,
}

impl Watched {
    async fn new(db: Scratch) -> Self {
        db.run(
            "CREATE TABLE t ENGINE = MergeTree ORDER BY id SETTINGS index_granularity = 100 AS SELECT toInt64(number) AS id, \
             concat('key-', toString(number)) AS email, upper(email) AS loud, id % 10 AS n, [n] AS list FROM numbers(100000)",
        )
        .await;
        Self { relay: Relay::start(db.server.port()).await, db }
    }

    async fn session(&self, options: TableOptions, is_set_up: bool) -> SessionContext {
        let url = self.relay.url(&self.db.database, "compression=none").replace("://", "://odd:pw@");
        let ctx = session_at(&url, options).await;
        if is_set_up {
            set_up(&ctx);
        }
        hold(&ctx, "people", PEOPLE).await;
        hold(&ctx, "l", NAMED).await;
        ctx
    }

    fn was_sent(&self, text: &str) -> bool {
        self.relay.requests().windows(text.len()).any(|window| window == text.as_bytes())
    }

    async fn assert_never_logged(&self, pattern: &str) {
        self.db.run("SYSTEM FLUSH LOGS").await;
        let own = "FROM system.query_log WHERE current_database = currentDatabase()";
        assert_eq!(self.db.text(&format!("SELECT count() > 0 {own} AND query LIKE '%GLOBAL IN%'")).await, "1");
        // Generated names are in hexadecimal, and can hold any digits.
        let text = "replaceRegexpAll(query, '[0-9a-f-]{32,}', '')";
        assert_eq!(self.db.text(&format!("SELECT query {own} AND match({text}, '{pattern}')")).await, "");
    }
}

async fn only_what_is_compared_travels(db: Scratch) {
    let watched = Watched::new(db).await;
    let ctx = watched.session(TableOptions::default(), true).await;
    let join = "FROM t JOIN l USING (id)";
    // With the most rows that the server may send.
    let cases = [
        (
            format!("SELECT note, sum(n) {join} GROUP BY note ORDER BY note"),
            "note-apple\t8\nnote-zebra\t16\nNULL\t0",
            3,
        ),
        (
            format!("SELECT note, count(*) {join} GROUP BY note ORDER BY note DESC NULLS LAST LIMIT 1"),
            "note-zebra\t2",
            1,
        ),
        (
            format!("SELECT min(note), max(weight), count(note), count(DISTINCT note) {join}"),
            "note-apple\t2.5\t3\t2",
            1,
        ),
        (
            format!("SELECT initcap(note) AS k, sum(n) {join} GROUP BY k ORDER BY k"),
            "Note-Apple\t8\nNote-Zebra\t16\nNULL\t0",
            3,
        ),
        (format!("SELECT n, l.email, tags {join} ORDER BY n LIMIT 2"), "0\tkey-70710\tNULL\n7\tkey-70707\t[tag-a]", 2),
        (format!("SELECT sum(n * weight), max(note || 'x') {join}"), "44.0\tnote-zebrax", 4),
        (format!("SELECT max(note) {join} HAVING max(note) > max(t.email)"), "note-zebra", 1),
        (
            format!("SELECT n, rank() OVER (PARTITION BY note ORDER BY n) AS r {join} ORDER BY r DESC LIMIT 1"),
            "9\t2",
            1,
        ),
        (
            "SELECT note, count(*) FROM t LEFT JOIN l USING (id) GROUP BY note ORDER BY note".into(),
            "note-apple\t1\nnote-zebra\t2\nNULL\t99997",
            3,
        ),
        ("SELECT count(*) FROM t LEFT JOIN l USING (id) WHERE note IS NULL".into(), "99997", 1),
        ("SELECT note FROM l WHERE NOT EXISTS (SELECT 1 FROM t WHERE t.id = l.id)".into(), "note-mango", 1),
        ("SELECT sum(n) FROM t JOIN l ON loud = upper(l.email)".into(), "24", 1),
        ("SELECT count(*) FROM t WHERE id > (SELECT max(id) FROM l)".into(), "29289", 1),
        ("SELECT (SELECT max(note) FROM l), n FROM t WHERE id = 3".into(), "note-zebra\t3", 1),
        (
            format!("SELECT note {join} WHERE n = 8 UNION ALL SELECT email FROM t WHERE id = 3 ORDER BY 1"),
            "key-3\nnote-apple",
            2,
        ),
    ];
    for (sql, expected, most_received) in cases {
        let (answer, [received, ..]) = traffic(&ctx, &sql).await;
        assert_eq!(answer, expected, "{sql}");
        assert!(received <= most_received, "{received} rows for {sql}\n{}", explain(&ctx, &sql).await);
        assert!(!["note-", "key-", "tag-"].iter().any(|text| watched.was_sent(text)), "{sql}");
    }
    assert!(watched.was_sent("KEY-70707"));

    let (answer, [_, read, _]) = traffic(&ctx, &format!("SELECT note, sum(n) {join} WHERE n = 8 GROUP BY note")).await;
    assert!(answer == "note-apple\t8" && read < 1000, "{answer} from {read} rows");
    assert_eq!(rows(&ctx, "SELECT max(note) FROM t JOIN l USING (email)").await, "note-zebra");
    assert!(watched.was_sent("key-70707") && !watched.was_sent("note-"));
    watched.assert_never_logged("(?i)707|key-|note-").await;
}

async fn keys_and_their_bounds_stay_out_of_the_text(db: Scratch) {
    let watched = Watched::new(db).await;
    for is_set_up in [false, true] {
        let ctx = watched.session(TableOptions::default(), is_set_up).await;
        // Without `set_up`, a join gives only the least and the greatest of so many keys.
        for count in [3, 400] {
            let keys = format!("SELECT value + 70700 AS id, 'key-' || (value + 70700) AS email FROM range({count})");
            keep_locally(&ctx, "own", &keys).await;
            let (answer, [received, read, _]) = traffic(&ctx, "SELECT count(list) FROM own JOIN t USING (id)").await;
            assert!(answer == count.to_string() && received <= count && read < 2000, "{answer}: {received} of {read}");
            let (answer, [received, ..]) = traffic(&ctx, "SELECT count(list) FROM own JOIN t USING (email)").await;
            assert!(answer == count.to_string() && received < 500, "{answer}: {received}");
        }
        let top = "SELECT id FROM (SELECT id FROM own UNION ALL SELECT id FROM t) ORDER BY id DESC LIMIT 1";
        assert_eq!(rows(&ctx, top).await, "99999");
        assert_eq!(rows(&ctx, "SELECT count(*) FROM t WHERE id < (SELECT min(id) FROM own)").await, "70700");
    }
    watched.assert_never_logged("7070|7109|key-").await;
}

#[tokio::test]
async fn sums_that_local_values_weigh_or_choose_begin_on_the_server() {
    let watched = Watched::new(scratch().await).await;
    let ctx = watched.session(TableOptions::default(), true).await;
    let rates = "(0, 'note-a', 0.5e0, 2, 1.25), (1, 'note-b', 1.5e0, -3, 0.10), (2, 'note-a', NULL, NULL, NULL)";
    let columns = "n, note, rate, CAST(times AS INT) AS times, CAST(price AS DECIMAL(9, 2)) AS price";
    hold(&ctx, "r", &format!("SELECT {columns} FROM (VALUES {rates}) v(n, note, rate, times, price)")).await;
    // Each of the three rows meets ten of the server's, whose ids add up to 450, 460 and 470.
    for (call, expected) in [
        ("sum(id * rate)", "915.0"),
        ("sum(times * id)", "-480"),
        ("sum(CAST(id AS DECIMAL(9, 1)) * price)", "608.500"),
        ("sum(times), sum(price), avg(rate), count(*)", "-10\t13.50\t1.0\t30"),
        ("avg(id * rate), count(id * times)", "45.75\t20"),
        ("sum(CASE WHEN note = 'note-a' THEN id ELSE 1 END)", "930"),
        ("sum(CASE note WHEN 'note-b' THEN CAST(id AS DOUBLE) END)", "460.0"),
        ("count(*) FILTER (WHERE note = 'note-b'), sum(id) FILTER (WHERE note = 'note-c')", "10\tNULL"),
        ("max(upper(note)), count(*) FILTER (WHERE times > 5)", "NOTE-B\t0"),
    ] {
        let sql = format!("SELECT {call} FROM t JOIN r USING (n) WHERE id < 100");
        let (answer, [received, ..]) = traffic(&ctx, &sql).await;
        assert_eq!(answer, expected, "{sql}");
        assert!(received <= 3, "{received} rows for {}", explain(&ctx, &sql).await);
    }
    assert!(!watched.was_sent("note-"));
}

#[tokio::test]
async fn whole_rows_travel_only_if_allowed_and_nothing_if_forbidden() {
    let watched = Watched::new(scratch().await).await;
    let sql = "SELECT max(note || loud) FROM t JOIN l USING (email)";
    for send in [false, true] {
        let ctx = watched.session(TableOptions::default().send_local_rows(send), true).await;
        let (answer, [received, ..]) = traffic(&ctx, sql).await;
        assert_eq!((answer.as_str(), received), ("note-zebraKEY-70709", if send { 1 } else { 100_000 }));
        assert_eq!([watched.was_sent("key-70707"), watched.was_sent("note-apple")], [send; 2]);
    }
}

#[tokio::test]
async fn a_local_subquery_stays_out_of_the_queries_to_shards() {
    let watched = Watched::new(scratch().await).await;
    let Scratch { server, database, .. } = &watched.db;
    let shards = format!("remote('127.0.0.1:{}', '{database}', 't')", server.port());
    watched.db.run(&format!("CREATE TABLE spread AS {shards}")).await;
    let ctx = watched.session(TableOptions::default(), true).await;
    assert_eq!(rows(&ctx, "SELECT count(*) FROM spread WHERE email > (SELECT max(email) FROM l)").await, "0");
    assert!(!watched.was_sent("key-none"));
}

fn frame(ctx: &SessionContext, values: &[i64]) -> arrowhouse::datafusion::prelude::DataFrame {
    let column = Arc::new(Int64Array::from(values.to_vec())) as ArrayRef;
    ctx.read_batch(RecordBatch::try_from_iter([("v", column)]).unwrap()).unwrap()
}

/// What two subqueries give that differ only in the frame that they read.
async fn look_alikes(ctx: &SessionContext) -> String {
    let subquery = |value| scalar_subquery(Arc::new(frame(ctx, &[value]).into_unoptimized_plan()));
    let both = ctx.read_empty().unwrap().select([subquery(1).alias("a"), subquery(2).alias("b")]).unwrap();
    show(&both.collect().await.unwrap())
}

#[tokio::test]
async fn datafusion_still_takes_tables_of_one_name_for_the_same() {
    assert_eq!(look_alikes(&SessionContext::new()).await, "1\t1");
}

#[tokio::test]
async fn tables_of_one_name_keep_their_own_rows() {
    let db = scratch().await;
    db.run("CREATE TABLE t ENGINE = MergeTree ORDER BY id AS SELECT toInt64(number) AS id FROM numbers(10)").await;
    let ctx = session(&db).await;
    set_up(&ctx);
    assert_eq!(look_alikes(&ctx).await, "1\t2");

    let table = ctx.table("t").await.unwrap();
    let joined = |values| table.clone().join(frame(&ctx, values), JoinType::Inner, &["id"], &["v"], None).unwrap();
    let both = joined(&[1, 2]).union(joined(&[7, 8])).unwrap().select_columns(&["id"]).unwrap();
    assert_eq!(show(&both.sort_by(vec![col("id")]).unwrap().collect().await.unwrap()), "1\n2\n7\n8");

    let series = |last| format!("(SELECT max(value) FROM generate_series(1, {last}))");
    let (three, five) = (series(3), series(5));
    assert_eq!(rows(&ctx, &format!("SELECT {three} AS a, {five} AS b")).await, "3,5");
    assert_eq!(rows(&ctx, &format!("SELECT count(*) FROM t WHERE id > {three} AND id <= {five}")).await, "2");
    assert_eq!(rows(&ctx, &format!("SELECT sum(id + {three}) AS a, sum({five} + id) AS b FROM t")).await, "75,95");
    let union =
        "SELECT value FROM range(2) WHERE value > 0 UNION SELECT value FROM range(4) WHERE value > 2 ORDER BY 1";
    assert_eq!(rows(&ctx, union).await, "1;3");
}
