//! Expressions have SQL's values after `set_up`, on the server and here.

use arrowhouse::arrow::datatypes::DataType;
use arrowhouse::datafusion::common::ScalarValue;
use arrowhouse::datafusion::prelude::{DataFrame, SessionContext, col, lit};
use arrowhouse::datafusion::{SqlSession, TableOptions, parse_sql, set_up};

use super::{assert_fails, explain, rows, session_at, try_rows};
use crate::support::{Scratch, on_each_release, scratch};

on_each_release!(
    literals,
    casts,
    times,
    integers,
    simplifications,
    patterns,
    percentiles,
    guarded_terms,
    decimals_at_their_limits,
    unsigned_elements
);

/// Pairs of a query and its result.
type Cases<'a> = &'a [(&'a str, &'a str)];

pub(super) async fn session(db: &Scratch, pushdown: bool) -> SessionContext {
    let ctx = session_at(&db.url("default", ""), TableOptions::default().pushdown(pushdown)).await;
    set_up(&ctx);
    ctx
}

/// An expression stands for its value in each row of `t`. A condition after `WHERE` stands for the ids that it keeps.
fn query(case: &str) -> String {
    match case.split_once(' ') {
        Some(("SELECT" | "WITH", _)) => case.to_owned(),
        Some(("WHERE", _)) => format!("SELECT id FROM t {case} ORDER BY id"),
        _ => format!("SELECT {case} AS x FROM t ORDER BY id"),
    }
}

pub(super) async fn check(db: &Scratch, cases: Cases<'_>) {
    let mut problems = Vec::new();
    for pushdown in [true, false] {
        let ctx = session(db, pushdown).await;
        for (index, (case, expected)) in cases.iter().enumerate() {
            let sql = query(case);
            rows(&ctx, &format!("PREPARE p{index} AS {sql}")).await;
            for sql in [&sql, &format!("EXECUTE p{index}")] {
                let got = try_rows(&ctx, sql).await.unwrap_or_else(|error| error.to_string());
                if got != *expected {
                    problems.push(format!("{case} ({sql:.7}, pushdown {pushdown}): {got:.300} is not {expected}"));
                }
            }
        }
    }
    assert!(problems.is_empty(), "{}", problems.join("\n"));
}

async fn count(frame: DataFrame) -> usize {
    frame.count().await.unwrap()
}

async fn create_prices(db: &Scratch) {
    db.run("CREATE TABLE t (id UInt8, price Decimal(12, 2), fine Decimal(38, 18), f Float64, n Int64, u UInt64) ENGINE = MergeTree ORDER BY id").await;
    db.run("INSERT INTO t VALUES (1, 8.21, '1.1', 8.21, -1, 18446744073709551615), (2, 14.25, '0.3', 1e300, 3000000000, 7)").await;
}

async fn literals(db: Scratch) {
    create_prices(&db).await;
    let cases = [
        ("WHERE price = 8.21", "1"),
        ("WHERE 8.21 >= price", "1"),
        ("WHERE price IN (8.21, 1.5, 2.5, 3.5, 14.251)", "1"),
        ("WHERE price BETWEEN 8.21 AND 8.22 - 0.01", "1"),
        ("WHERE fine = 0.1 + 0.2", "2"),
        ("WHERE fine > 1e-30 AND fine < 1e300", "1;2"),
        ("WHERE fine IN (SELECT 1.1)", "1"),
        ("CASE price WHEN 8.21 THEN 0.1 ELSE price END", "0.10;14.25"),
        ("coalesce(nullif(price, 8.21), 0.125)", "0.125;14.250"),
        ("greatest(fine, 0.7)", "1.100000000000000000;0.700000000000000000"),
        ("price * 1.1", "9.031;15.675"),
        ("price * (1 + 0.5) - 0.01", "12.305;21.365"),
        ("price * CASE WHEN id = 1 THEN 0.9 ELSE 1 END", "7.389;14.250"),
        ("price % 0.05", "0.01;0.00"),
        ("CAST(price AS DECIMAL(30, 20)) % 2", "0.21000000000000000000;0.25000000000000000000"),
        ("lag(fine, 1, 0.7) OVER (ORDER BY id)", "0.700000000000000000;1.100000000000000000"),
        (
            "SELECT CAST(1.1 AS DECIMAL(38, 18)), 1.0 / 3, 0.1 + 0.2",
            "1.100000000000000000,0.3333333333333333,0.30000000000000004",
        ),
        (
            "SELECT CAST(x AS DECIMAL(38, 18)) FROM (VALUES (1.1), (2)) AS v (x)",
            "1.100000000000000000;2.000000000000000000",
        ),
        ("SELECT 8.21 AS x UNION SELECT price FROM t ORDER BY x", "8.21;14.25"),
        ("price / 3.0", "2.736666666666667;4.75"),
        ("100.0 * price / 7", "117.28571428571429;203.57142857142858"),
        ("n / 2.0", "-0.5;1500000000.0"),
        ("SELECT sum(x) / 7, avg(x) FROM (SELECT price * 0.5 AS x FROM t)", "1.6042857142857143,5.615"),
        ("SELECT sum(price + 0.5), sum(price + 1.5) FROM t, generate_series(1, 10)", "234.60,254.60"),
        ("WHERE price = f", "1"),
        ("WHERE price > CAST('-inf' AS DOUBLE)", "1;2"),
        ("SELECT id FROM t JOIN (VALUES (8.21)) AS v (x) ON price = x", "1"),
        ("WHERE price < f", "2"),
        ("coalesce(f, price)", "8.21;1e300"),
        ("WHERE u > n", "1"),
        ("SELECT sum(CAST(x AS DECIMAL(38, 18))) FROM (VALUES (1.1), (2.2)) AS v (x)", "3.300000000000000000"),
        ("WHERE fine * 12345 = (SELECT 13579.5)", "1"),
        ("WITH p AS (SELECT 12346.77 AS x) SELECT id FROM t, p WHERE fine + 12345.67 = x", "1"),
        ("WHERE (price, id) IN ((8.21, 1), (8.21, 2))", "1"),
        ("WHERE (id + 1) * 0.1 = 0.3", "2"),
    ];
    check(&db, &cases).await;
}

async fn casts(db: Scratch) {
    create_prices(&db).await;
    let cases = [
        ("WHERE CAST(price AS INT) = 14", "2"),
        ("WHERE CAST(price AS INT) <= 7 + 1", "1"),
        ("WHERE CAST(price AS INT) IN (8, 9, 10, 11, 12)", "1"),
        ("WHERE CAST(price AS DECIMAL(12, 1)) BETWEEN 8.2 AND 8.2", "1"),
        ("SELECT id FROM (SELECT id, CAST(price AS BIGINT) AS whole FROM t) WHERE whole = 8", "1"),
        ("SELECT a.id FROM t a JOIN t b ON CAST(a.price AS INT) = b.u + 1", "1"),
        ("SELECT b.id FROM t a RIGHT JOIN t b ON TRY_CAST(a.n AS BIGINT) = b.n ORDER BY 1", "1;2"),
        ("TRY_CAST(n AS INT) > -5", "true;NULL"),
        ("WHERE TRY_CAST(n AS INT) IS NOT DISTINCT FROM NULL", "2"),
    ];
    check(&db, &cases).await;
}

async fn times(db: Scratch) {
    db.run("CREATE TABLE t (id UInt8, ts DateTime('Europe/Berlin'), tokyo DateTime64(3, 'Asia/Tokyo'), day Date) ENGINE = MergeTree ORDER BY ts").await;
    // In Berlin: midnight, and both times 02:30 of the night when the clocks go back.
    db.run("INSERT INTO t VALUES (1, 1729980000, 1729980000.0, '2024-10-27'), (2, 1729989000, 1729989003.5, '2024-10-27'), (3, 1729992600, 0, '2024-10-28')").await;
    let cases = [
        ("WHERE ts = DATE '2024-10-27'", "1"),
        ("WHERE date_trunc('day', ts) = DATE '2024-10-27'", "1;2;3"),
        ("WHERE ts BETWEEN DATE '2024-10-26' + INTERVAL '1 day' AND DATE '9999-12-31'", "1;2;3"),
        ("WHERE ts IN (DATE '2024-10-27', DATE '2024-10-28')", "1"),
        ("WHERE ts >= day", "1;2"),
        ("WHERE ts IN (SELECT day FROM t)", "1"),
        ("WHERE ts = '2024-10-27 02:30:00'", "3"),
        ("WHERE ts = '2024-10-27T00:30:00Z'", "2"),
        ("WHERE ts = TIMESTAMP '2024-10-27 02:30:00+02:00'", "2"),
        ("WHERE ts = TIMESTAMPTZ '2024-10-27 01:30:00+01:00'", "2"),
        ("WHERE ts = to_timestamp(1729989000)", "2"),
        ("WHERE ts = from_unixtime(1729989000) + INTERVAL '1 hour'", "3"),
        ("WITH p AS (SELECT to_timestamp(1729989000) AS since) SELECT id FROM t, p WHERE ts > since", "3"),
        ("WHERE ts + (now() - ts) BETWEEN now() - INTERVAL '1 minute' AND now()", "1;2;3"),
        ("WHERE ts = tokyo", "1"),
        ("WHERE ts + INTERVAL '500 milliseconds' > DATE '2024-10-27'", "1;2;3"),
        ("WHERE ts >= TIMESTAMP '2024-10-27 00:00:00.5'", "2;3"),
        ("WHERE ts < '2024-10-27 00:00:00.5'", "1"),
        ("WHERE ts IN ('2024-10-27 00:00:00.5', '2024-10-27T00:30:00Z')", "2"),
        ("WHERE CAST(day AS TIMESTAMP) AT TIME ZONE 'Asia/Tokyo' = '2024-10-26T15:00:00Z'", "1;2"),
        ("WHERE extract(year FROM CAST(ts AS TIMESTAMP)) < 9999", "1;2;3"),
        (
            "least(ts, DATE '2024-10-27')",
            "2024-10-27T00:00:00+02:00;2024-10-27T00:00:00+02:00;2024-10-27T00:00:00+02:00",
        ),
        ("extract(epoch FROM ts - DATE '2024-10-27')", "0.0;9000.0;12600.0"),
        ("WHERE ts - tokyo > INTERVAL '2 days'", "3"),
        ("WHERE INTERVAL '1 day' = INTERVAL '24 hours'", "1;2;3"),
        ("extract(epoch FROM tokyo - ts)", "0.0;3.5;-1729992600.0"),
        ("extract(minute FROM ts - DATE '2024-10-27')", "0;30;30"),
        ("arrow_cast(day, 'Dictionary(Int32, Date32)') + INTERVAL '1 day'", "2024-10-28;2024-10-28;2024-10-29"),
        ("day + INTERVAL '90 minutes'", "2024-10-27T01:30:00;2024-10-27T01:30:00;2024-10-28T01:30:00"),
    ];
    check(&db, &cases).await;
}

async fn create_integers(db: &Scratch) {
    db.run("CREATE TABLE t (id UInt8, a UInt8, i Int8, w UInt32, u UInt64) ENGINE = MergeTree ORDER BY id").await;
    db.run("INSERT INTO t VALUES (1, 200, -128, 4294967295, 18446744073709551615), (2, 3, 127, 2, 10)").await;
}

async fn integers(db: Scratch) {
    create_integers(&db).await;
    let cases = [
        ("a * a", "40000;9"),
        ("a * a * a * a", "1600000000;81"),
        ("id - a", "-199;-1"),
        ("i + i", "-256;254"),
        ("-i", "128;-127"),
        ("abs(i)", "128;127"),
        ("w * w", "18446744065119617025;4"),
        ("(w + w + a) / 2", "4294967395;3"),
        ("u + a", "199;13"),
        ("a - u", "201;-7"),
        ("u - (u + a)", "-200;-3"),
        ("CASE WHEN id = 1 THEN a ELSE 100000 END * a", "40000;300000"),
        ("WHERE a - w < 0", "1"),
        ("left('abc', array_length([a, a, a]) % 2)", "a;a"),
        ("SELECT (n - 1) / 2 FROM (SELECT row_number() OVER (ORDER BY id) AS n FROM t)", "0;0"),
        ("SELECT sum(a * a), sum(id) - sum(a) FROM t", "40009,-200"),
        ("SELECT a * a, count(*) FROM t GROUP BY a * a HAVING a * a > 255 ORDER BY a * a", "40000,1"),
        ("SELECT x * x FROM (SELECT a AS x FROM t UNION ALL SELECT 70000) ORDER BY 1", "9;40000;4900000000"),
        ("SELECT id FROM (SELECT id, abs(i) AS m FROM t) o WHERE EXISTS (SELECT 1 FROM t WHERE t.i = o.m)", "2"),
    ];
    check(&db, &cases).await;
}

async fn simplifications(db: Scratch) {
    db.run("CREATE TABLE t (id UInt8, x Nullable(Int64), n Int64, price Decimal(9, 2), f Float64, a Array(Int64)) ENGINE = MergeTree ORDER BY id").await;
    db.run("INSERT INTO t VALUES (1, NULL, 0, 1.25, -0.0, []), (2, 2, 6, 2, 2, [])").await;
    let cases = [
        ("count(*) OVER (PARTITION BY f * 0)", "2;2"),
        ("n IN (-1, -2, -3, CASE id WHEN 2 THEN 6 ELSE 1 END)", "false;true"),
        ("n NOT IN (-1, CASE id WHEN 2 THEN 6 ELSE 1 END)", "true;false"),
        ("array_has([x, 5], 6)", "false;false"),
        ("rank() OVER (ORDER BY f * 0)", "1;1"),
        ("WHERE x NOT IN (1, 2, 3, 4) OR x NOT IN (5, 6, 7, 8)", "2"),
        ("x IN (1, 2) AND x IN (3, 4)", "NULL;false"),
        ("WHERE NOT ((x = 1 OR x = 2) AND (x = 3 OR x = 4))", "2"),
        ("x IN (2, 3) AND x NOT IN (4, NULL)", "NULL;NULL"),
        ("WHERE n IN (x + 4, 9) AND n IN (6, 7)", "2"),
        ("WHERE n >= 6 AND 3 + 3 < n", ""),
        ("WHERE n = 6 AND n = 6.0", "2"),
        ("price % 1", "0.25;0.00"),
        ("price * 0", "0.00;0.00"),
        ("x ^ x", "NULL;0"),
        ("n & -n", "0;2"),
        ("-(n | 1)", "-1;-7"),
        ("WHERE CASE WHEN n <> 0 THEN 12 / n > 1 ELSE false END", "2"),
        ("WHERE f IN (0.0, 5.0, 6.0, 7.0, 8.0)", "1"),
        ("WHERE f NOT IN (n, 5.0, 6.0, 7.0, 8.0)", "2"),
        ("CASE f WHEN 0 THEN 'zero' ELSE 'other' END", "zero;other"),
        ("nullif(f, 0)", "NULL;2.0"),
        ("n = ANY([6, NULL])", "NULL;true"),
        ("(x, n) = (x, n)", "NULL;true"),
        ("(x, id) < (2, 3)", "NULL;true"),
        ("(price, n) NOT IN ((1.25, NULL), (1.1, 6))", "NULL;true"),
        ("array_has_any([nullif(id, id)], [nullif(id, id)])", "true;true"),
        ("array_has_all([id], [id, nullif(id, id)])", "false;false"),
        ("SELECT array_has_all(o.a, t.a) FROM t LEFT JOIN t o ON o.id = t.x ORDER BY t.id", "NULL;true"),
    ];
    check(&db, &cases).await;
}

async fn patterns(db: Scratch) {
    db.run("CREATE TABLE t (id UInt8, s Nullable(String)) ENGINE = MergeTree ORDER BY id").await;
    db.run(r"INSERT INTO t VALUES (1, 'red'), (2, 're\nd'), (3, 'r.d'), (4, 'a\\b%'), (5, NULL)").await;
    let cases = [
        ("WHERE s SIMILAR TO 'r%d'", "1;2;3"),
        ("WHERE s SIMILAR TO 'r_d'", "1;3"),
        ("WHERE s SIMILAR TO 'r.d'", "3"),
        ("WHERE s SIMILAR TO 're|ed'", ""),
        ("WHERE s NOT SIMILAR TO '(r|x)[a-e_]+'", "2;3;4"),
        ("WHERE s SIMILAR TO '[[:alpha:]]{3}'", "1"),
        ("WHERE s SIMILAR TO '%#%' ESCAPE '#'", "4"),
        ("WHERE 'rod' SIMILAR TO replace(s, 'e', '_')", "1"),
        ("WHERE arrow_cast(s, 'Dictionary(Int32, Utf8)') LIKE replace(s, 'a', '') || ''", "1;2;3"),
        ("s ~ '.*'", "true;true;true;true;NULL"),
        (r"WHERE s ~ 'a\\b'", "4"),
    ];
    check(&db, &cases).await;
    assert_fails(&session(&db, true).await, "SELECT s SIMILAR TO 'a)|(b' FROM t", "without its `(`").await;
}

#[tokio::test]
async fn inserts_keep_digits_and_instants() {
    let db = scratch().await;
    db.run("CREATE TABLE t (id UInt8, x Decimal(38, 18), wide UInt128, ts DateTime('Asia/Tokyo')) ENGINE = Memory")
        .await;
    let session = SqlSession::open(Default::default(), Some(&db.client), TableOptions::default()).await.unwrap();
    for sql in [
        "INSERT INTO t VALUES (1, 1.1, 18446744073709551617, to_timestamp(60))",
        "INSERT INTO t SELECT 2, -0.123456789012345678, 1, DATE '1970-01-02'",
        "INSERT INTO t SELECT 3, 0.1 + 0.2, 2, to_timestamp(0) UNION ALL SELECT 4, 2.2, 3, to_timestamp(1)",
        "INSERT INTO t SELECT id + id, x * 1.1, wide + 18446744073709551617, ts FROM t WHERE id = 4",
    ] {
        session.run(parse_sql(sql).unwrap(), Default::default()).await.unwrap().collect().await.unwrap();
    }
    let stored = db
        .text("SELECT concatWithSeparator(' ', toString(x), toString(wide), toString(toUInt32(ts))) FROM t ORDER BY id")
        .await;
    let expected = [
        "1.1 18446744073709551617 60",
        "-0.123456789012345678 1 54000",
        "0.3 2 0",
        "2.2 3 1",
        "2.42 18446744073709551620 1",
    ];
    assert_eq!(stored.lines().collect::<Vec<_>>(), expected);

    let kept = async |sql: &str| count(session.run(parse_sql(sql).unwrap(), Default::default()).await.unwrap()).await;
    assert_eq!(kept("SELECT 1 FROM t WHERE wide = 18446744073709551617").await, 1);
    assert_eq!(kept("SELECT 1 FROM t WHERE wide = 18446744073709551616").await, 0);
    assert_eq!(kept("SELECT 1 FROM t WHERE x = -0.123456789012345678 AND -id = -2").await, 1);
    assert_eq!(kept("SELECT 1 FROM t WHERE (id = ANY(array_append([1], nullif(id, id)))) IS NULL").await, 4);
    assert_eq!(kept("SELECT 1 FROM t WHERE x = ANY([1.1, 2.2])").await, 2);
    assert_eq!(kept("PREPARE guessed AS SELECT 1 FROM t WHERE id = $1; EXECUTE guessed(2.5)").await, 0);
    let declared = "PREPARE declared(DECIMAL(38, 18)) AS SELECT 1 FROM t WHERE x = $1; EXECUTE declared(1.1)";
    assert_eq!(kept(declared).await, 1);
    assert_eq!(kept("CREATE VIEW v AS SELECT 1 FROM t WHERE x * 1.1 = 1.21; SELECT * FROM v").await, 1);
    // DataFusion's own `sql` shows its digits only within FROM. Elsewhere it has rounded such a literal.
    for (condition, ids) in [("wide = 18446744073709551617", "1"), ("x = 1.100000000000000001", "")] {
        let sql = format!("SELECT * FROM (SELECT id FROM t WHERE {condition})");
        assert_eq!(rows(session.context(), &sql).await, ids, "{condition}");
    }
    assert_fails(session.context(), "SELECT 1 FROM t WHERE wide = 18446744073709551617", "more than 15 digits").await;
}

#[tokio::test]
async fn frames_parameters_and_views_are_repaired_too() {
    let db = scratch().await;
    create_prices(&db).await;
    db.run("CREATE VIEW night AS SELECT toDateTime('2024-10-27 00:00:00', 'Europe/Berlin') AS ts").await;
    let ctx = session(&db, true).await;
    assert_eq!(count(ctx.table("t").await.unwrap().filter(col("price").eq(lit(8.21))).unwrap()).await, 1);
    assert_eq!(count(ctx.table("t").await.unwrap().filter((col("id") - col("u")).lt(lit(0))).unwrap()).await, 1);

    let with = async |sql, value| count(ctx.sql(sql).await.unwrap().with_param_values(vec![value]).unwrap()).await;
    assert_eq!(with("SELECT 1 FROM t WHERE price = $1", ScalarValue::from(8.21)).await, 1);
    let instant = ScalarValue::TimestampSecond(Some(1_729_980_000), Some("Asia/Tokyo".into()));
    assert_eq!(with("SELECT 1 FROM night WHERE ts = $1", instant).await, 1);
    assert_eq!(with("SELECT 1 FROM night WHERE ts = $1", ScalarValue::Date32(Some(20_023))).await, 1);

    let view = ctx.sql("SELECT id * id AS square, price * 1.5 AS gross FROM t").await.unwrap();
    let types: Vec<_> = view.schema().fields().iter().map(|field| field.data_type().clone()).collect();
    assert_eq!(types, [DataType::UInt16, DataType::Decimal128(15, 3)]);
    ctx.sql("CREATE SCHEMA here").await.unwrap();
    ctx.sql("CREATE VIEW here.v AS SELECT price FROM t, night WHERE price = 8.21 AND ts = DATE '2024-10-27'")
        .await
        .unwrap();
    assert_eq!(rows(&ctx, "SELECT * FROM here.v").await, "8.21");
}

#[tokio::test]
async fn a_cast_holds_over_parquet() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("prices.parquet");
    let ctx = SessionContext::new();
    set_up(&ctx);
    let prices = "SELECT CAST('14.25' AS DECIMAL(9, 2)) AS price, from_unixtime(0) AS ts";
    rows(&ctx, &format!("COPY ({prices}) TO '{}'", file.display())).await;
    rows(&ctx, "SET datafusion.execution.parquet.pushdown_filters = true").await;
    ctx.register_parquet("t", file.to_str().unwrap(), Default::default()).await.unwrap();
    assert_eq!(rows(&ctx, "SELECT price FROM t WHERE CAST(price AS INT) = 14").await, "14.25");
    assert_eq!(rows(&ctx, "SELECT price FROM t WHERE ts <> '1970-01-01 00:00:00.5'").await, "14.25");
}

#[tokio::test]
async fn a_decimal_past_38_digits_is_an_error() {
    let db = scratch().await;
    db.run("CREATE TABLE t (x Decimal(38, 0)) ENGINE = Memory AS SELECT repeat('9', 38) FROM numbers(4)").await;
    for pushdown in [true, false] {
        for sql in ["SELECT x + 1 FROM t", "SELECT sum(x) FROM t", "SELECT sum(x) OVER () FROM t"] {
            assert!(try_rows(&session(&db, pushdown).await, sql).await.is_err(), "{sql}, pushdown {pushdown}");
        }
    }
}

#[tokio::test]
async fn a_window_of_wide_decimals_does_not_wrap() {
    let db = scratch().await;
    db.run("CREATE TABLE t (id UInt8, x Decimal(38, 0)) ENGINE = Memory").await;
    db.run("INSERT INTO t SELECT number, concat(if(number < 2, '', '-'), repeat('9', 38)) FROM numbers(4)").await;
    let cases = [("sum(x) OVER ()", "0;0;0;0"), ("avg(x) OVER () = 0 AND sum(id) OVER () = 6", "true;true;true;true")];
    check(&db, &cases).await;
    assert_fails(&session(&db, false).await, "SELECT sum(x) OVER (ORDER BY id) FROM t", "Decimal128").await;
}

async fn percentiles(db: Scratch) {
    db.run("CREATE TABLE t (id UInt8, g UInt8, v Nullable(Float64)) ENGINE = Memory").await;
    db.run("INSERT INTO t VALUES (1, 1, 0), (2, 1, 1024), (3, 1, NULL)").await;
    let call = "percentile_cont(0.0009765625) WITHIN GROUP";
    let cases = [
        (format!("SELECT {call} (ORDER BY v), {call} (ORDER BY v DESC) FROM t"), "1.0,1023.0"),
        (format!("SELECT {call} (ORDER BY v) FROM t GROUP BY id = 3 ORDER BY 1"), "1.0;NULL"),
        ("SELECT percentile_cont(DISTINCT v, 0.0009765625), count(*) FROM t".to_owned(), "1.0,3"),
        ("percentile_cont(v, 0.0009765625) OVER (ORDER BY id ROWS 1 PRECEDING)".to_owned(), "0.0;1.0;1024.0"),
    ];
    check(&db, &cases.each_ref().map(|(sql, answer)| (sql.as_str(), *answer))).await;
}

#[tokio::test]
async fn an_offset_is_not_lost_on_the_way_to_a_zone() {
    let db = scratch().await;
    db.run("CREATE TABLE t (id UInt8, wall String, instant String, ts DateTime('Asia/Tokyo')) ENGINE = Memory").await;
    db.run("INSERT INTO t VALUES (1, '2024-03-10 02:00:00', '2024-03-09T17:00:00Z', '2024-03-10 02:00:00')").await;
    let ctx = session(&db, true).await;
    for test in [
        "max(to_timestamp(TEXT)) = max(ts)",
        "min(CAST(TEXT AS TIMESTAMP)) AT TIME ZONE 'Asia/Tokyo' = min(ts)",
        "first_value(to_timestamp(TEXT)) OVER () = ts",
        "date_trunc('hour', to_timestamp(TEXT)) = ts",
        "extract(epoch FROM max(ts) - max(to_timestamp(TEXT))) = 0",
    ] {
        assert_eq!(rows(&ctx, &query_of(test, "wall")).await, "true", "{test}");
        assert_fails(&ctx, &query_of(test, "instant"), "AT TIME ZONE").await;
    }
    for test in ["to_timestamp(TEXT) = ts", "max(to_timestamp(TEXT) AT TIME ZONE 'Asia/Tokyo') = max(ts)"] {
        assert_eq!(rows(&ctx, &query_of(test, "instant")).await, "true", "{test}");
    }

    fn query_of(test: &str, column: &str) -> String {
        format!("SELECT {} FROM t", test.replace("TEXT", column))
    }
}

#[tokio::test]
async fn repaired_forms_run_on_the_server() {
    let db = scratch().await;
    db.run("CREATE TABLE t (id UInt8, price Decimal(12, 2), u UInt64, f Float64, ts DateTime('Europe/Berlin'), day Date, s String) ENGINE = MergeTree ORDER BY id").await;
    let ctx = session(&db, true).await;
    for condition in [
        "price = 8.21",
        "CAST(price AS INT) = 14",
        "100.0 * price / 7 > f",
        "id - u < 0",
        "ts >= DATE '2024-10-27'",
        "ts > now() - INTERVAL '1 hour'",
        "ts >= day",
        "ts + INTERVAL '0.5 seconds' > day + INTERVAL '3 hours'",
        "now() - ts < INTERVAL '2 days'",
        "f IN (0.0, 1.0, 2.0, 3.0, 4.0)",
        "extract(epoch FROM now() - ts) > 0.5",
        "s SIMILAR TO 'r%(a|b)_'",
    ] {
        let plan = explain(&ctx, &format!("SELECT count(*) FROM t WHERE {condition}")).await;
        assert!(!plan.contains("stays local") && !plan.contains("FilterExec"), "{plan}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn an_insert_leaves_the_values_that_it_reads_their_own_types() {
    let db = scratch().await;
    db.run("CREATE TABLE t (n Int64, s String) ENGINE = Memory").await;
    let ctx = session(&db, true).await;
    rows(&ctx, "INSERT INTO t SELECT x * 2, y FROM (VALUES (1.5, 'a')) AS v (x, y)").await;
    rows(&ctx, "INSERT INTO t SELECT y, x FROM (VALUES ('007', 5)) AS v (x, y)").await;
    let named = "INSERT INTO t WITH v (x) AS (VALUES ('008')) SELECT 6, x FROM v UNION ALL VALUES (7, '009')";
    arrowhouse::datafusion::run_sql(&ctx, named).await.unwrap().collect().await.unwrap();
    assert_eq!(db.text("SELECT * FROM t ORDER BY n").await, "3\ta\n5\t007\n6\t008\n7\t009");
}

#[tokio::test(flavor = "multi_thread")]
async fn types_hold_from_planning_to_the_result() {
    let db = scratch().await;
    create_prices(&db).await;
    let cases = [
        ("SELECT r >= price FROM (SELECT id, round(price, 1) AS r, price FROM t) ORDER BY id", "false;true"),
        ("coalesce(cardinality([id, id, id]), -1) / 2", "1;1"),
        ("n & cardinality([id])", "1;0"),
    ];
    check(&db, &cases).await;
    let regrouped = "SELECT count(*) FROM (SELECT n, unnest(ids) AS e FROM \
                     (SELECT n, [min(id), 9] AS ids FROM t GROUP BY n)) GROUP BY n, e";
    let ctx = session(&db, false).await;
    let searched = arrowhouse::datafusion::run_sql(&ctx, "SELECT 1 FROM t WHERE NOT array_has([1, NULL], id)").await;
    assert_eq!(count(searched.unwrap()).await, 1);
    assert_fails(&ctx, regrouped, "alias").await;
    assert_eq!(rows(&ctx, &regrouped.replace(")) GROUP", ")) AS s GROUP")).await, "1;1;1;1");
}

async fn guarded_terms(db: Scratch) {
    db.run("CREATE TABLE t (id Int64, q Int64, n Nullable(Int32), d Decimal(9, 2), s String) ENGINE = MergeTree ORDER BY id").await;
    db.run("INSERT INTO t VALUES (1, 0, 0, 0, 'x'), (2, 100, 100, 100, '5'), (3, 600, NULL, 600, '7')").await;
    let cases = [
        ("WHERE q <> 0 AND 600 / q > 2", "2"),
        ("WHERE 600 / q > 2 AND q <> 0", "2"),
        ("WHERE id > 1 AND 601 % n = 1", "2"),
        ("WHERE d <> 0 AND 600 / d > 2 AND 600 / d < 9", "2"),
        ("WHERE q = 0 OR 600 / q > 2", "1;2"),
        ("WHERE s <> 'x' AND CAST(s AS INT) > 5", "3"),
        ("q <> 0 AND 600 / q > 2", "false;true;false"),
        ("n <> 0 AND 600 / q > 0", "false;true;NULL"),
        ("n = 0 OR 600 / q > 9", "true;false;NULL"),
        ("SELECT id FROM (SELECT id, 600 / q AS r FROM t WHERE q <> 0) WHERE r > 2", "2"),
        ("SELECT count(b.id) FROM t a LEFT JOIN t b ON a.id = b.id AND a.q <> 0 AND b.q / a.q > 0", "2"),
    ];
    check(&db, &cases).await;
}

async fn decimals_at_their_limits(db: Scratch) {
    db.run("CREATE TABLE t (id UInt8, p Decimal(3, 1), fine Decimal(20, 10), large Decimal(18, 4), wide Decimal(38, 2)) ENGINE = MergeTree ORDER BY id").await;
    db.run("INSERT INTO t VALUES (1, 99.5, '1.1', '99999999999999.9999', 1), (2, -99.5, 2, 0, 2)").await;
    let cases = [
        ("ceil(p)", "100.0;-99.0"),
        ("floor(p)", "99.0;-100.0"),
        ("round(p)", "100;-100"),
        ("WHERE floor(p) = -100", "2"),
        ("CASE WHEN id = 2 THEN fine ELSE large END", "99999999999999.9999000000;2.0000000000"),
        ("SELECT fine FROM t WHERE id > 5 UNION ALL SELECT large FROM t WHERE id = 1", "99999999999999.9999000000"),
        ("(SELECT sum(wide) FROM t b WHERE b.id < t.id)", "NULL;1.00"),
    ];
    check(&db, &cases).await;
}

async fn unsigned_elements(db: Scratch) {
    db.run("CREATE TABLE t (id UInt64, ids Array(UInt64), small Array(Int32), n Int32, words Array(String)) ENGINE = MergeTree ORDER BY id").await;
    db.run("INSERT INTO t VALUES (1, [7, 18446744073709551615], [-1, 2], -1, ['a', 'b']), (2, [3], [2], 3, [])").await;
    let cases = [
        ("array_has(ids, 7)", "true;false"),
        ("array_has(ids, n)", "false;true"),
        ("list_contains(small, id)", "false;true"),
        ("array_has(small, cardinality(small))", "true;false"),
        ("array_position(ids, 3)", "NULL;1"),
        ("WHERE 7 = ANY(ids)", "1"),
        ("ids[cardinality(ids)]", "18446744073709551615;3"),
        ("small[id % 2 + 1]", "2;2"),
        ("SELECT min(id) FILTER (WHERE array_max(words) > 'a') FROM t WHERE n > 9", "NULL"),
    ];
    check(&db, &cases).await;
    let plan = explain(&session(&db, true).await, "SELECT id FROM t WHERE array_has(ids, 7)").await;
    assert!(plan.contains("has(_t.`ids`, toUInt64(7))"), "{plan}");
}
