//! Tables on which a short cut of some release gives wrong rows. The answer is right for every user and session.

use arrowhouse::datafusion::prelude::SessionContext;
use arrowhouse::datafusion::{TableOptions, set_up};

use super::{explain, rows, session_at};
use crate::support::{Scratch, on_each_release};

on_each_release!(
    patterns_apply_whole_to_a_key,
    a_backslash_passes_an_index_of_ngrams,
    projections_do_not_change_values,
    projections_forget_what_a_column_has_lost,
    altered_columns_keep_their_values,
    a_column_does_not_hide_a_part_of_another,
    aliases_have_their_declared_types,
    a_key_of_days_finds_every_time,
    a_large_table_keeps_its_key_of_days,
    a_split_scan_keeps_the_times_before_1970,
    a_sessions_zone_does_not_move_a_key,
    a_key_that_wraps_or_falls_finds_every_integer,
    a_key_of_dates_finds_every_integer,
    final_hides_replaced_rows_from_any_filter,
    a_descending_key_keeps_its_bounds,
    settings_do_not_change_a_join,
    a_limit_counts_the_rows_of_unnest,
    null_matches_null_in_coded_keys,
    a_filter_computes_with_the_key_of_a_join,
    long_numbers_in_json_keep_their_digits,
    random_functions_vary,
    functions_see_a_time_in_its_zone,
);

async fn run_all(db: &Scratch, statements: &[&str]) {
    for statement in statements {
        db.run(statement).await;
    }
}

async fn whole_plans(db: &Scratch, user: &str, options: &str) -> SessionContext {
    let ctx = session_at(&db.url(user, options), TableOptions::default()).await;
    set_up(&ctx);
    ctx
}

async fn with_functions(db: &Scratch) -> SessionContext {
    let ctx = whole_plans(db, "reader", "").await;
    db.client_of("reader").await.add_functions(&ctx).await.unwrap();
    ctx
}

async fn assert_in(ctx: &SessionContext, cases: &[(&str, &str)]) {
    for (sql, expected) in cases {
        assert_eq!(rows(ctx, sql).await, *expected, "{sql}\n{}", explain(ctx, sql).await);
    }
}

/// For a read-only user: with whole plans, with a table on its own, and without pushdown.
async fn assert_answers(db: &Scratch, cases: &[(&str, &str)]) {
    assert_in(&whole_plans(db, "reader", "").await, cases).await;
    for pushdown in [true, false] {
        assert_in(&session_at(&db.url("reader", ""), TableOptions::default().pushdown(pushdown)).await, cases).await;
    }
}

/// The rows that the server reads for a query with one scan.
async fn rows_read(ctx: &SessionContext, sql: &str) -> u64 {
    let plan = ctx.sql(sql).await.unwrap().create_physical_plan().await.unwrap();
    arrowhouse::datafusion::physical_plan::collect(plan.clone(), ctx.task_ctx()).await.unwrap();
    let scan = std::iter::successors(Some(&plan), |step| step.children().first().copied()).last().unwrap();
    scan.metrics().unwrap().sum_by_name("server_rows_read").unwrap().as_usize() as u64
}

async fn patterns_apply_whole_to_a_key(db: Scratch) {
    run_all(&db, &[
        "CREATE TABLE t (s Nullable(String)) ENGINE = MergeTree ORDER BY s SETTINGS allow_nullable_key = 1, index_granularity = 4",
        "INSERT INTO t SELECT if(number < 30, concat('log', toString(number)), NULL) FROM numbers(50)",
    ])
    .await;
    let cases = [
        ("SELECT count(*) FROM t WHERE s LIKE 'log%7'", "3"),
        ("SELECT count(*) FROM t WHERE s LIKE 'log_'", "10"),
        ("SELECT count(*) FROM t WHERE s NOT LIKE 'x%'", "30"),
        ("SELECT count(*) FROM t WHERE s !~ '^log[0-9]*7'", "27"),
        ("SELECT count(*) FROM t WHERE NOT starts_with(s, 'x')", "30"),
    ];
    assert_answers(&db, &cases).await;
}

async fn a_backslash_passes_an_index_of_ngrams(db: Scratch) {
    db.run(
        "CREATE TABLE t (id Int8, s String, INDEX i s TYPE ngrambf_v1(2, 256, 2, 0)) ENGINE = MergeTree ORDER BY id",
    )
    .await;
    db.run(r"INSERT INTO t VALUES (1, 'at \\\\host\\dir')").await;
    let cases =
        [(r"SELECT id FROM t WHERE contains(s, 'at \\')", "1"), (r"SELECT id FROM t WHERE s LIKE '%t \\\\h%'", "1")];
    assert_answers(&db, &cases).await;
}

async fn projections_do_not_change_values(db: Scratch) {
    run_all(&db, &[
        "CREATE TABLE counted (k Int8, v Nullable(Int8), PROJECTION p (SELECT k, count(v) GROUP BY k)) \
         ENGINE = MergeTree ORDER BY ()",
        "INSERT INTO counted VALUES (1, NULL), (1, 4)",
        "CREATE TABLE sorted (id UInt32, k UInt32, PROJECTION p (SELECT * ORDER BY k)) ENGINE = MergeTree ORDER BY id \
         SETTINGS index_granularity = 4",
        "INSERT INTO sorted SELECT number, number % 50 FROM numbers(100)",
        "ALTER TABLE sorted ADD COLUMN added UInt32 DEFAULT id + 1",
    ])
    .await;
    let cases = [
        ("SELECT k, count(*) FROM counted GROUP BY k", "1,2"),
        ("SELECT k, count(v) FROM counted GROUP BY k", "1,1"),
        ("SELECT added FROM sorted WHERE k = 7 ORDER BY 1", "8;58"),
        ("SELECT count(*) FROM sorted WHERE k = 7 AND added > 0", "2"),
        ("SELECT max(a.added) FROM sorted a JOIN sorted b ON a.k = b.k WHERE b.id = 7 AND b.k = 7", "58"),
    ];
    assert_answers(&db, &cases).await;
    if db.release() >= (25, 8) {
        db.run("ALTER TABLE sorted MODIFY SETTING lightweight_mutation_projection_mode = 'rebuild'").await;
        db.run("DELETE FROM sorted WHERE id < 50").await;
        assert_answers(&db, &[("SELECT id FROM sorted WHERE k = 7", "57")]).await;
    }
}

async fn projections_forget_what_a_column_has_lost(db: Scratch) {
    for (projection, changes) in [
        ("SELECT k, sum(v) GROUP BY k", &["CLEAR COLUMN v"][..]),
        ("SELECT id, k, v ORDER BY k", &["CLEAR COLUMN v"]),
        ("SELECT * ORDER BY k", &["DROP COLUMN v", "ADD COLUMN v Int64"]),
    ] {
        db.run(&format!(
            "CREATE OR REPLACE TABLE t (id Int64, k Int64, v Int64, PROJECTION p ({projection})) ENGINE = MergeTree \
             ORDER BY id SETTINGS index_granularity = 16 AS SELECT number, number % 100, 1 FROM numbers(10000)"
        ))
        .await;
        for change in changes {
            db.run(&format!("ALTER TABLE t {change} SETTINGS mutations_sync = 2")).await;
        }
        let cases = [
            ("SELECT k, sum(v) FROM t WHERE k = 1 GROUP BY k", "1,0"),
            ("SELECT k, sum(v) FROM t GROUP BY k ORDER BY k LIMIT 1", "0,0"),
            ("SELECT v FROM t ORDER BY k LIMIT 1", "0"),
            ("SELECT max(s) FROM (SELECT sum(v) OVER (ORDER BY k) AS s FROM t)", "0"),
        ];
        assert_answers(&db, &cases).await;
    }
}

async fn altered_columns_keep_their_values(db: Scratch) {
    run_all(
        &db,
        &[
            "CREATE TABLE t (id Int8, n Int64) ENGINE = MergeTree ORDER BY id SETTINGS min_bytes_for_wide_part = 0",
            "INSERT INTO t VALUES (1, 10), (2, 20)",
            "ALTER TABLE t MODIFY COLUMN n Nullable(Int64)",
            "ALTER TABLE t ADD COLUMN a Array(Int8) DEFAULT [1, 2], ADD COLUMN m Map(String, Int8) DEFAULT map('k', 1)",
            "CREATE TABLE grown (p Tuple(x Nullable(Int32), y String), a Array(Int8)) ENGINE = MergeTree ORDER BY ()",
            "INSERT INTO grown VALUES ((5, 'a'), [1, 2])",
            "ALTER TABLE grown ADD COLUMN j UInt16 DEFAULT 7",
        ],
    )
    .await;
    let cases = [
        ("SELECT count(n) FROM t", "2"),
        ("SELECT count(*) FROM t WHERE n IS NULL", "0"),
        ("SELECT id FROM t WHERE n IS NOT NULL ORDER BY id", "1;2"),
        ("SELECT cardinality(a), cardinality(m) FROM t WHERE id = 1", "2,1"),
        ("SELECT p['x'], p['y'], cardinality(a), j FROM grown", "5,a,2,7"),
    ];
    assert_answers(&db, &cases).await;
}

async fn null_matches_null_in_coded_keys(db: Scratch) {
    db.run("CREATE TABLE t (k LowCardinality(Nullable(String))) ENGINE = MergeTree ORDER BY ()").await;
    db.run("INSERT INTO t VALUES (NULL), (''), (NULL)").await;
    let cases = [
        ("SELECT count(*) FROM t AS a JOIN t AS b ON a.k IS NOT DISTINCT FROM b.k", "5"),
        ("SELECT count(*) FROM (SELECT k FROM t INTERSECT SELECT k FROM t)", "2"),
        ("SELECT count(*) FROM (SELECT k FROM t EXCEPT SELECT k FROM t)", "0"),
    ];
    assert_in(&whole_plans(&db, "reader", "").await, &cases).await;
}

async fn a_filter_computes_with_the_key_of_a_join(db: Scratch) {
    db.run("CREATE TABLE t (e Enum8('z' = 1, 'a' = 2), name String, i Int32, k Int32) ENGINE = MergeTree ORDER BY ()")
        .await;
    db.run("INSERT INTO t VALUES ('z', 'z', 1, 1), ('a', 'x', 2, 5)").await;
    let cases = [
        ("SELECT b.k FROM t a JOIN t b ON (a.e IS NOT DISTINCT FROM b.name) AND a.e = b.e", "1"),
        ("SELECT b.k FROM t a JOIN t b ON a.i = b.i AND (a.i + 1 IS NOT DISTINCT FROM b.k + 1)", "1"),
        ("SELECT b.k FROM t a LEFT JOIN t b ON a.i = b.i WHERE abs(a.i) + 3 = abs(b.k) AND abs(b.k) > 0", "5"),
    ];
    assert_in(&whole_plans(&db, "reader", "").await, &cases).await;
}

async fn a_limit_counts_the_rows_of_unnest(db: Scratch) {
    db.run("CREATE TABLE t (id UInt8, a Array(Int8)) ENGINE = MergeTree ORDER BY ()").await;
    db.run("INSERT INTO t SELECT number, if(number % 2, [1], []) FROM numbers(20)").await;
    assert_answers(&db, &[("SELECT id, unnest(a) FROM t ORDER BY id LIMIT 3", "1,1;3,1;5,1")]).await;
}

async fn a_column_does_not_hide_a_part_of_another(db: Scratch) {
    db.run("CREATE TABLE t (x Nullable(Int8), `x.null` UInt8, a Array(Int8), `a.size0` UInt64) ENGINE = Memory").await;
    db.run("INSERT INTO t VALUES (5, 1, [1, 2], 9)").await;
    assert_answers(&db, &[(r#"SELECT x IS NULL, cardinality(a), "a.size0" FROM t"#, "false,2,9")]).await;
}

async fn aliases_have_their_declared_types(db: Scratch) {
    db.run(
        "CREATE TABLE t (n UInt8, p Decimal(9, 1), ts DateTime('UTC'), many Bool ALIAS n > 1, \
         total Decimal(18, 1) ALIAS p * n, tokyo DateTime('Asia/Tokyo') ALIAS ts, flags Array(Bool) ALIAS [n > 1]) \
         ENGINE = MergeTree ORDER BY n",
    )
    .await;
    db.run("INSERT INTO t VALUES (3, 0.5, 0)").await;
    let cases = [
        ("SELECT many, total, tokyo, flags FROM t", "true,1.5,1970-01-01T09:00:00+09:00,[true]"),
        ("SELECT many, sum(total) FROM t WHERE many AND extract(hour FROM tokyo) = 9 GROUP BY many", "true,1.5"),
    ];
    assert_answers(&db, &cases).await;
}

const FAR_TIMES: &str =
    "(1, '1931-05-06 07:00:00'), (2, '1969-12-31 21:00:00'), (3, '2024-05-06 07:00:00'), (4, '2250-01-01 00:00:00')";

async fn a_key_of_days_finds_every_time(db: Scratch) {
    for key in ["PARTITION BY toDate(at) ORDER BY id", "ORDER BY toDate(at)", "ORDER BY toStartOfHour(at)"] {
        let columns = "id Int8, at DateTime64(3, 'America/Chicago')";
        db.run(&format!(
            "CREATE OR REPLACE TABLE t ({columns}) ENGINE = MergeTree {key} SETTINGS index_granularity = 1"
        ))
        .await;
        db.run(&format!("INSERT INTO t VALUES {FAR_TIMES}")).await;
        let cases = [
            ("SELECT id FROM t WHERE at < '2000-01-01T00:00:00Z' ORDER BY id", "1;2"),
            ("SELECT id FROM t WHERE at >= '1970-01-01T00:00:00Z' ORDER BY id", "2;3;4"),
            ("SELECT id FROM t WHERE at >= '2020-01-01T00:00:00Z' ORDER BY id", "3;4"),
            ("SELECT id FROM t WHERE at < '1950-01-01T00:00:00Z' OR id = 3 ORDER BY id", "1;3"),
            ("SELECT id FROM t WHERE extract(year FROM at) = 2024", "3"),
        ];
        assert_answers(&db, &cases).await;
        let equal = "SELECT id FROM t WHERE at IN ('2250-01-01T06:00:00Z', '1970-01-01T03:00:00Z') ORDER BY id";
        assert_in(&whole_plans(&db, "odd", "").await, &[(equal, "2;4")]).await;
    }
}

async fn a_large_table_keeps_its_key_of_days(db: Scratch) {
    run_all(&db, &[
        "CREATE TABLE t (id Int32, at DateTime64(3, 'UTC')) ENGINE = MergeTree PARTITION BY toYear(at) ORDER BY toDate(at)",
        "INSERT INTO t SELECT number + 10, toDateTime('2025-01-01', 'UTC') + number * 100 FROM numbers(200000)",
    ])
    .await;
    let ctx = whole_plans(&db, "reader", "").await;
    let (early, late) = ("at < '2025-01-01T00:03:00Z'", "at >= '2025-08-20T11:30:00Z'");
    for filter in [early, late, "CAST(at AS DATE) = '2025-03-04'"] {
        let read = rows_read(&ctx, &format!("SELECT sum(id) FROM t WHERE {filter}")).await;
        assert!(read < 20_000, "{filter}: {read}");
    }
    db.run(&format!("INSERT INTO t VALUES {FAR_TIMES}")).await;
    let ids = |filter| format!("SELECT id FROM t WHERE {filter} ORDER BY id");
    assert_in(&ctx, &[(&ids(early), "1;2;3;10;11"), (&ids(late), "4;200008;200009")]).await;
}

async fn a_split_scan_keeps_the_times_before_1970(db: Scratch) {
    let ctx = session_at(&db.url("reader", ""), TableOptions::default()).await;
    ctx.sql("SET datafusion.execution.target_partitions = 2").await.unwrap();
    for ty in ["DateTime64(3, 'UTC')", "Date32"] {
        let keys = "PARTITION BY toStartOfYear(at) ORDER BY at";
        db.run(&format!("CREATE OR REPLACE TABLE t (id UInt64, at {ty}) ENGINE = MergeTree {keys}")).await;
        db.run(
            "INSERT INTO t SELECT number, toDateTime64('1966-01-01', 3, 'UTC') + number * 1000 FROM numbers(400000)",
        )
        .await;
        let sql = "SELECT count(*), max(id) FROM t";
        assert!(explain(&ctx, sql).await.contains("key_ranges=2"));
        assert_eq!(rows(&ctx, sql).await, "400000,399999");
        assert!(rows_read(&ctx, sql).await < 600_000);
    }
}

async fn a_sessions_zone_does_not_move_a_key(db: Scratch) {
    db.run("CREATE TABLE t (id Int8, at DateTime) ENGINE = MergeTree PARTITION BY toStartOfDay(at) ORDER BY id").await;
    db.run("INSERT INTO t VALUES (1, '2025-06-01 22:00:00'), (2, '2025-06-09 01:00:00')").await;
    let cases = [
        ("SELECT id FROM t WHERE at = '2025-06-01T22:00:00Z'", "1"),
        ("SELECT id FROM t WHERE at >= '2025-06-01T22:00:00Z' ORDER BY id", "1;2"),
        ("SELECT id FROM t WHERE at <= '2025-06-09T01:00:00Z' ORDER BY id", "1;2"),
    ];
    assert_in(&whole_plans(&db, "odd", "").await, &cases).await;
}

async fn a_key_that_wraps_or_falls_finds_every_integer(db: Scratch) {
    for key in ["toUInt8(n)", "intDiv(n, -10)"] {
        db.run(&format!("CREATE OR REPLACE TABLE t (n Int32) ENGINE = MergeTree PARTITION BY {key} ORDER BY ()")).await;
        db.run("INSERT INTO t VALUES (-50), (7), (120), (260)").await;
        let cases =
            [("SELECT n FROM t WHERE n < 100 ORDER BY n", "-50;7"), ("SELECT sum(n) FROM t WHERE n > 99", "380")];
        assert_answers(&db, &cases).await;
    }
}

async fn a_key_of_dates_finds_every_integer(db: Scratch) {
    for keys in ["PARTITION BY toDate(n) ORDER BY n", "ORDER BY toDate(n) SETTINGS index_granularity = 1"] {
        db.run(&format!("CREATE OR REPLACE TABLE t (n UInt32) ENGINE = MergeTree {keys}")).await;
        db.run("INSERT INTO t VALUES (5), (30000), (70000), (1700000000), (1710000000), (4000000000)").await;
        let cases = [
            ("SELECT count(*) FROM t WHERE n > 200", "5"),
            ("SELECT count(*) FROM t WHERE n < 1705000000", "4"),
            ("SELECT count(*) FROM t WHERE n BETWEEN 30000 AND 1705000000", "3"),
            ("SELECT count(*) FROM t WHERE n > 1705000000", "2"),
        ];
        assert_answers(&db, &cases).await;
    }
    db.run(
        "CREATE TABLE seconds (n UInt32) ENGINE = MergeTree PARTITION BY toYYYYMM(toDate(n)) ORDER BY n \
         AS SELECT if(number < 9, 30000, 1700000000 + number * 100) FROM numbers(100000)",
    )
    .await;
    let ctx = whole_plans(&db, "reader", "").await;
    assert!(rows_read(&ctx, "SELECT sum(n) FROM seconds WHERE n < 1700100000").await < 30_000);
    let split = db.client.query("SELECT n FROM seconds").connections(4).collect().await.unwrap();
    assert_eq!(split.iter().map(|batch| batch.num_rows()).sum::<usize>(), 100_000);
}

async fn final_hides_replaced_rows_from_any_filter(db: Scratch) {
    run_all(&db, &[
        "CREATE TABLE t (id Int8, day Date, n Int8, same Date ALIAS day, INDEX i n TYPE minmax) \
         ENGINE = ReplacingMergeTree(day) PARTITION BY toYYYYMM(day) ORDER BY id",
        "CREATE TABLE daily (id Int8, at DateTime('UTC')) ENGINE = ReplacingMergeTree(at) PARTITION BY toYYYYMM(at) \
         ORDER BY (toDate(at), id)",
        "CREATE VIEW latest AS SELECT id, day, day AS since FROM t FINAL",
        "SYSTEM STOP MERGES t",
        "SYSTEM STOP MERGES daily",
        "CREATE TABLE states (id Int8, state String) ENGINE = ReplacingMergeTree ORDER BY id",
        "SYSTEM STOP MERGES states",
        "INSERT INTO states VALUES (1, 'open'), (2, 'open')",
        "INSERT INTO states VALUES (1, 'closed')",
        "INSERT INTO t VALUES (1, '2025-03-01', 1), (2, '2025-03-02', 1)",
        "INSERT INTO t VALUES (1, '2025-04-01', 2)",
        "INSERT INTO daily VALUES (1, '2025-03-01 01:00:00'), (2, '2025-03-01 02:00:00')",
        "INSERT INTO daily VALUES (1, '2025-03-01 09:00:00')",
    ])
    .await;
    let cases = [
        ("SELECT id FROM t FINAL WHERE day < '2025-04-01'", "2"),
        ("SELECT id FROM t FINAL WHERE same < '2025-04-01'", "2"),
        ("SELECT id FROM t FINAL WHERE day < '2025-04-01' LIMIT 5", "2"),
        ("SELECT id FROM t FINAL WHERE day IN (SELECT day FROM t WHERE n = 1)", "2"),
        ("SELECT id FROM t FINAL WHERE n = 1", "2"),
        // The server remembers which granules fail the first one's condition.
        ("SELECT count(*) FROM states WHERE state = 'open'", "2"),
        ("SELECT id FROM states FINAL WHERE state = 'open'", "2"),
        ("SELECT id FROM daily FINAL WHERE at < '2025-03-01T05:00:00Z'", "2"),
        ("SELECT id FROM latest WHERE day < '2025-04-01'", "2"),
        ("SELECT id FROM latest WHERE since < '2025-04-01'", "2"),
    ];
    for (user, options) in [("reader", ""), ("two_at_once", ""), ("default", "setting.use_skip_indexes_if_final=1")] {
        assert_in(&whole_plans(&db, user, options).await, &cases).await;
    }
    let always = session_at(&db.url("default", "setting.final=1"), TableOptions::default()).await;
    assert_in(&always, &[("SELECT id FROM t WHERE day < '2025-04-01'", "2")]).await;
}

async fn a_descending_key_keeps_its_bounds(db: Scratch) {
    // 24.8 has only ascending keys.
    let (order, setting) =
        if db.release() >= (25, 8) { ("DESC", "SETTINGS allow_experimental_reverse_key = 1") } else { ("", "") };
    db.run(&format!("CREATE TABLE first (n Int8) ENGINE = MergeTree ORDER BY n {order} {setting}")).await;
    db.run(&format!("CREATE TABLE later (k Int8, n Int8) ENGINE = MergeTree ORDER BY (k, n {order}) {setting}")).await;
    db.run("INSERT INTO first VALUES (3), (8)").await;
    db.run("INSERT INTO later VALUES (1, 5), (1, 4), (2, 7), (2, 7)").await;
    let cases =
        [("SELECT min(n), max(n) FROM first", "3,8"), ("SELECT count(*) FROM later WHERE k = 2 AND n = 7", "2")];
    assert_answers(&db, &cases).await;
}

async fn settings_do_not_change_a_join(db: Scratch) {
    db.run("CREATE TABLE t ENGINE = MergeTree ORDER BY id AS SELECT number AS id, number % 2 AS k FROM numbers(6)")
        .await;
    let cases = [
        ("SELECT count(*) FROM t a LEFT JOIN t b ON a.k = b.k AND b.id < a.id", "8"),
        ("SELECT count(*) FROM t a JOIN t b ON a.k = b.k", "18"),
    ];
    let mut settings = vec!["join_algorithm=full_sorting_merge,hash", "join_algorithm=partial_merge,hash"];
    settings.extend((db.release() >= (25, 8)).then_some("query_plan_convert_join_to_in=1"));
    for setting in settings {
        assert_in(&whole_plans(&db, "default", &format!("setting.{setting}")).await, &cases).await;
    }
}

async fn long_numbers_in_json_keep_their_digits(db: Scratch) {
    let document = r#"{"s": "a \\" 12345678901234567890123", "n": -98765432109876543210987, "o": {"e": [1e999, 2]}}"#;
    db.run(&format!("CREATE TABLE t ENGINE = Memory AS SELECT '{document}' AS doc")).await;
    let cases = [
        ("SELECT doc->>'s' FROM t", r#"a " 12345678901234567890123"#),
        ("SELECT doc->'n', doc->>'n' FROM t", "-98765432109876543210987,-98765432109876543210987"),
        ("SELECT doc->'o', doc->'o'->'e'->>1, doc->'none' FROM t", r#"{"e":[1e999,2]},2,NULL"#),
    ];
    assert_in(&whole_plans(&db, "reader", "").await, &cases).await;
}

async fn random_functions_vary(db: Scratch) {
    db.run("CREATE TABLE t ENGINE = MergeTree ORDER BY id AS SELECT number AS id FROM numbers(1000)").await;
    let cases = [
        ("SELECT count(*) FROM (SELECT id % 2 AS a, rand64() % 3 AS b FROM t GROUP BY a, b)", "6"),
        ("SELECT count(*) FROM (SELECT rand64() AS a, rand64() AS b FROM t) WHERE a = b", "0"),
        ("SELECT count(*) FROM t WHERE generateUUIDv4() = generateUUIDv4()", "0"),
        ("SELECT count(DISTINCT r), max(r) FROM (SELECT rand64() % 4 AS r FROM t) WHERE r < 2", "2,1"),
        ("SELECT count(DISTINCT randomPrintableASCII(20)) FROM t", "1000"),
        ("SELECT count(*) > 0 FROM (SELECT id FROM t ORDER BY rand64() LIMIT 20) WHERE id >= 20", "true"),
    ];
    assert_in(&with_functions(&db).await, &cases).await;
}

async fn functions_see_a_time_in_its_zone(db: Scratch) {
    db.run("CREATE TABLE t (at DateTime('Asia/Tokyo'), fine DateTime64(3, 'Asia/Tokyo')) ENGINE = Memory").await;
    db.run("INSERT INTO t VALUES ('2025-02-03 04:05:06', '2025-02-03 04:05:06')").await;
    let cases = [
        ("SELECT formatDateTime(date_trunc('day', fine), '%F %H') FROM t", "2025-02-03 00"),
        ("SELECT toHour(at + INTERVAL '1 hour'), toHour(at), toHour(to_local_time(at)) FROM t", "5,4,4"),
        ("SELECT toHour(at AT TIME ZONE 'Europe/Paris') FROM t", "20"),
        ("SELECT toDayOfMonth(last) FROM (SELECT max(date_trunc('hour', at)) AS last FROM t)", "3"),
        ("SELECT toStartOfDay(date_trunc('hour', fine)) FROM t", "2025-02-03T00:00:00+09:00"),
    ];
    assert_in(&with_functions(&db).await, &cases).await;
}
