//! Times and numbers keep their meaning on the way into a table, and beside its columns.

use std::collections::HashMap;
use std::fs;

use arrowhouse::Client;
use arrowhouse::datafusion::common::ScalarValue;
use arrowhouse::datafusion::error::Result;
use arrowhouse::datafusion::{SqlSession, TableOptions, parse_sql};

use super::text_of;
use crate::support::{Scratch, scratch};

const NOON: &str = "2024-03-09T12:00:00-05:00";

async fn run_with(db: &Scratch, pushdown: bool, sql: &str, parameters: HashMap<String, ScalarValue>) -> Result<String> {
    let client = Client::connect(&db.url("default", "")).await?;
    let session =
        SqlSession::open(Default::default(), Some(&client), TableOptions::default().pushdown(pushdown)).await?;
    Ok(text_of(&session.run(parse_sql(sql)?, parameters).await?.collect().await?))
}

/// Each case is a script and its result, or a part of its error after `!`. The table `target` starts empty.
async fn check(db: &Scratch, column_type: &str, cases: &[(&str, &str)]) {
    db.run(&format!("CREATE OR REPLACE TABLE target (v {column_type}) ENGINE = Memory")).await;
    let mut problems = Vec::new();
    for (sql, expected) in cases {
        let stored = if sql.contains("INSERT") { "; SELECT DISTINCT v FROM target ORDER BY v" } else { "" };
        for pushdown in [true, false] {
            db.run("TRUNCATE TABLE target").await;
            match (run_with(db, pushdown, &format!("{sql}{stored}"), HashMap::new()).await, expected.strip_prefix('!'))
            {
                (Ok(got), None) if got == *expected => {}
                (Err(error), Some(cause)) if error.to_string().contains(cause) => {}
                (got, _) => problems.push(format!("{sql} (pushdown {pushdown}): {got:?} is not {expected}")),
            }
        }
    }
    assert!(problems.is_empty(), "{}", problems.join("\n"));
}

async fn with_times() -> Scratch {
    let db = scratch().await;
    db.run("CREATE TABLE ny (t DateTime('America/New_York')) ENGINE = Memory").await;
    db.run("INSERT INTO ny VALUES ('2024-03-09 12:00:00'), ('2024-01-31 23:00:00')").await;
    db.run("CREATE TABLE texts (s String) ENGINE = Memory").await;
    db.run("INSERT INTO texts VALUES ('2024-03-09T17:00:00Z'), ('2024-03-09 12:00:00')").await;
    db
}

#[tokio::test]
async fn times_in_files() {
    let folder = tempfile::tempdir().unwrap();
    let table = |name: &str, text: &str, clauses: &str| {
        let path = folder.path().join(name);
        fs::write(&path, text).unwrap();
        format!("CREATE EXTERNAL TABLE x {clauses} LOCATION '{}'", path.display())
    };
    let mut scripts = Vec::new();
    for (at, time) in [NOON, "2024-03-09T17:00:00Z", "2024-03-09 12:00:00"].into_iter().enumerate() {
        for columns in ["", "(k INT, t TIMESTAMP)"] {
            let csv = table(&format!("{at}.csv"), &format!("k,t\n1,{time}\n"), &format!("{columns} STORED AS CSV"));
            let object = format!(r#"{{"k":1,"t":"{time}"}}"#);
            for create in [csv, table(&format!("{at}.jsonl"), &object, &format!("{columns} STORED AS JSON"))] {
                scripts.push((format!("{create}; INSERT INTO target SELECT t FROM x"), NOON));
                scripts.push((format!("{create}; SELECT ny.t FROM ny JOIN x ON ny.t = x.t"), NOON));
            }
        }
    }
    for (columns, expected) in [("(s VARCHAR(3))", "!3 characters"), ("(s VARCHAR(4))", "äbcd")] {
        let create = table("s.csv", "k,s\n1,äbcd\n", &format!("{columns} STORED AS CSV"));
        scripts.push((format!("{create}; SELECT s FROM x"), expected));
    }
    let cases: Vec<_> = scripts.iter().map(|(sql, expected)| (sql.as_str(), *expected)).collect();
    check(&with_times().await, "DateTime('America/New_York')", &cases).await;
}

#[tokio::test]
async fn instants_and_wall_times_in_one_column() {
    let cases = [
        ("INSERT INTO target SELECT s::timestamptz FROM texts", NOON),
        ("INSERT INTO target SELECT to_timestamp(s) FROM texts", NOON),
        ("INSERT INTO target SELECT coalesce(TRY_CAST(s AS TIMESTAMP), now()) FROM texts", NOON),
        ("INSERT INTO target SELECT TIMESTAMP '2024-03-09 12:00:00' UNION ALL SELECT to_timestamp(1710003600)", NOON),
        ("INSERT INTO target SELECT to_timestamp(1710003600) UNION ALL SELECT TIMESTAMP '2024-03-09 12:00:00'", NOON),
        (
            "INSERT INTO target SELECT * FROM (VALUES (to_timestamp(1710003600)), (TIMESTAMP '2024-03-09 12:00:00'))",
            NOON,
        ),
        (
            "INSERT INTO target SELECT CASE WHEN s > '' THEN TIMESTAMP '2024-03-09 12:00:00' ELSE now() END FROM texts",
            NOON,
        ),
        ("SELECT count(*) FROM ny JOIN texts ON t = s::timestamptz", "2"),
        ("SELECT count(*) FROM ny JOIN (SELECT to_timestamp(s) AS u FROM texts) ON t = u", "2"),
        ("SELECT count(*) FROM ny JOIN (SELECT to_timestamp(s) AS t FROM texts) AS x USING (t)", "2"),
        ("SELECT t FROM ny WHERE t IN (SELECT s::timestamptz FROM texts WHERE s LIKE '%Z')", NOON),
        ("SELECT t::timestamp FROM ny ORDER BY 1", "2024-01-31T23:00:00;2024-03-09T12:00:00"),
        (
            "SELECT t::timestamp::date, count(*) FROM ny GROUP BY t::timestamp::date ORDER BY 1",
            "2024-01-31,1;2024-03-09,1",
        ),
        ("SELECT count(*) FROM ny WHERE t::timestamp::date = t::date AND t::timestamp = t", "2"),
        ("SELECT coalesce(CASE WHEN false THEN t END, '2024-03-09 12:00:00') FROM ny LIMIT 1", NOON),
        (
            "SELECT coalesce(nullif(t::date, DATE '2024-01-31'), '2000-01-01') FROM ny ORDER BY t",
            "2000-01-01;2024-03-09",
        ),
        ("SELECT CAST('2024-01-31 23:00:00-05:00' AS DATE)", "2024-01-31"),
        ("SELECT replace(s, 'Z', '-11:00')::date FROM texts", "2024-03-09;2024-03-09"),
    ];
    check(&with_times().await, "DateTime('America/New_York')", &cases).await;
}

#[tokio::test]
async fn numbers_are_seconds() {
    let cases = [
        ("INSERT INTO target VALUES (1704110400)", "2024-01-01T12:00:00Z"),
        ("INSERT INTO target VALUES (1704110400.123)", "2024-01-01T12:00:00.123Z"),
        ("INSERT INTO target SELECT 1704110400.123::double", "2024-01-01T12:00:00.123Z"),
        ("INSERT INTO target SELECT to_unixtime(t) FROM ny", "2024-02-01T04:00:00Z;2024-03-09T17:00:00Z"),
        ("INSERT INTO target VALUES (1704110400123)", "!range"),
        ("SELECT 1704110400::timestamp(3), 1.5::timestamp", "2024-01-01T12:00:00,1970-01-01T00:00:01.500"),
        ("SELECT arrow_cast(length(s), 'Timestamp(ms)') FROM texts ORDER BY 1 LIMIT 1", "1970-01-01T00:00:00.019"),
    ];
    check(&with_times().await, "DateTime64(3, 'UTC')", &cases).await;
}

#[tokio::test]
async fn floats_keep_their_digits() {
    let db = scratch().await;
    db.run("CREATE TABLE n (qty Int32, f Float64) ENGINE = Memory").await;
    db.run("INSERT INTO n VALUES (3, 1234567.89)").await;
    let cases = [
        ("INSERT INTO target SELECT f FROM n", "1234567.8900000000"),
        ("INSERT INTO target SELECT f * 1e-300 FROM n", "0.0000000000"),
        ("INSERT INTO target SELECT f * 1e300 FROM n", "!Cannot cast"),
    ];
    check(&db, "Decimal(18, 10)", &cases).await;
    check(&db, "Decimal(10, 2)", &[("INSERT INTO target VALUES (1.005::double), (-1.005::double)", "-1.01;1.01")])
        .await;
    let cases = [("INSERT INTO target VALUES (1e39)", "!out of range"), ("INSERT INTO target VALUES (0.1)", "0.1")];
    check(&db, "Float32", &cases).await;
    let cases = [
        ("INSERT INTO target VALUES (19.99 * 100), (9007199254740993.0)", "1999;9007199254740993"),
        ("INSERT INTO target SELECT 19.99 * 100", "1999"),
        (
            "SELECT floor(0.29 * 100), ceil(0.07 * 100), ceil(9.5), trunc(0.29 * 100), round(1.005, 2)",
            "29.0,7.0,10.0,29.0,1.01",
        ),
        ("SELECT round(qty * 1.005, 2), arrow_typeof(round(qty * 1.005, 2)) FROM n", "3.02,Float64"),
        ("SELECT round(CASE WHEN qty = 0 THEN 1.5 ELSE 1.005 END * qty, 2) FROM n", "3.02"),
        ("SELECT round(qty * 1.005, 2), count(*) FROM n GROUP BY 1", "3.02,1"),
        ("SELECT CAST(round(1.105, 2) AS DECIMAL(38, 18)), floor(1e300) > 0", "1.110000000000000000,true"),
    ];
    check(&db, "Int64", &cases).await;
}

#[tokio::test]
async fn named_parameters_in_values() {
    let db = scratch().await;
    db.run("CREATE TABLE r (k Int32, v String) ENGINE = Memory").await;
    let parameters = HashMap::from([("k".into(), 7_i64.into()), ("v".into(), "it's".into())]);
    run_with(&db, true, "INSERT INTO r (k, v) VALUES ($k, $v)", parameters).await.unwrap();
    assert_eq!(run_with(&db, true, "SELECT * FROM r", HashMap::new()).await.unwrap(), "7,it's");
}
