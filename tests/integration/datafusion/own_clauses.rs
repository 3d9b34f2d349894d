//! ClickHouse's own clauses and names give what the server gives for the same text.

use std::collections::HashMap;

use arrowhouse::arrow::datatypes::DataType;
use arrowhouse::datafusion::common::ScalarValue;
use arrowhouse::datafusion::error::Result;
use arrowhouse::datafusion::{SqlSession, TableOptions, parse_sql};

use super::text_of;
use crate::support::{Scratch, on_each_release, scratch};

on_each_release!(clauses, array_joins, functions, names);

pub(super) async fn open(db: &Scratch) -> SqlSession {
    SqlSession::open(Default::default(), Some(&db.client), TableOptions::default()).await.unwrap()
}

pub(super) async fn answer(session: &SqlSession, sql: &str) -> Result<String> {
    Ok(text_of(&session.run(parse_sql(sql)?, HashMap::new()).await?.collect().await?))
}

async fn with_events(db: &Scratch) -> SqlSession {
    db.run(
        "CREATE TABLE events (id UInt32, kind UInt8, day Date, name LowCardinality(String), maybe Nullable(Int32), \
         level Enum8('low' = 1, 'high' = 2), tags Array(String), sizes Array(Int32), m Map(String, UInt8)) \
         ENGINE = MergeTree ORDER BY (day, intHash32(id)) SAMPLE BY intHash32(id) AS SELECT number, number % 3, \
         toDate('2024-01-30') + number % 4, concat('n', toString(number % 2)), if(number % 5 = 0, NULL, number % 2), \
         number % 2 + 1, arraySlice(['a', 'b', 'c'], 1, number % 4), arraySlice([5, -7, 9], 1, number % 4), \
         map('k', number % 2) FROM numbers(40)",
    )
    .await;
    open(db).await
}

/// Rows are compared in order only under a final `ORDER BY`.
async fn assert_as_on_the_server(db: &Scratch, session: &SqlSession, statements: &[&str]) {
    let mut wrong = Vec::new();
    for sql in statements {
        let rows = |text: String| {
            let text = text.replace(".0,", ",").replace(".0;", ";");
            let mut rows: Vec<_> = text.split(';').map(|row| row.replace(['\'', ' '], "")).collect();
            if !sql.contains("ORDER BY") {
                rows.sort();
            }
            rows
        };
        let theirs = db.text(sql).await.replace('\t', ",").replace('\n', ";").replace("\\N", "NULL");
        let ours = answer(session, sql).await.unwrap_or_else(|error| error.to_string());
        if rows(format!("{ours};")) != rows(format!("{theirs};")) {
            wrong.push(format!("{sql}\n  ours   {ours:.600}\n  theirs {theirs:.600}"));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

async fn clauses(db: Scratch) {
    let session = with_events(&db).await;
    db.run("CREATE TABLE versions (k UInt8, v UInt8) ENGINE = ReplacingMergeTree(v) ORDER BY k").await;
    for statement in
        ["SYSTEM STOP MERGES versions", "INSERT INTO versions VALUES (1, 10)", "INSERT INTO versions VALUES (1, 20)"]
    {
        db.run(statement).await;
    }
    let statements = [
        "SELECT count(*) FROM events PREWHERE kind = 1 OR id = 0 WHERE id < 20 OR id = 31",
        "SELECT count(*) FROM events PREWHERE has(tags, 'b')",
        "SELECT count(*), sum(id) FROM events SAMPLE 0.5",
        "SELECT sum(e.id) FROM events AS e SAMPLE 1/4 OFFSET 1/2 WHERE e.kind < 2",
        "SELECT (SELECT sum(id) FROM events SAMPLE 0.3) AS a, (SELECT sum(id) FROM events) AS b",
        "SELECT sum(v) FROM versions SETTINGS final = 1, max_threads = 1",
        "SELECT sum(v) FROM versions",
        "SELECT kind, name, count(*) FROM events GROUP BY kind, name WITH ROLLUP",
        "SELECT day, maybe, level, sum(id) AS total FROM events GROUP BY 1, 2, level WITH CUBE HAVING total > 100",
        "SELECT toStartOfMonth(day) AS month, count(*) FROM events GROUP BY month WITH ROLLUP ORDER BY month",
        "SELECT kind, count(*) FROM events GROUP BY kind WITH ROLLUP SETTINGS group_by_use_nulls = 1",
        "SELECT kind, grouping(kind), count(*) FROM events GROUP BY kind WITH ROLLUP",
        "SELECT id FROM events ORDER BY id LIMIT 2 BY kind",
        "SELECT id, kind % 2 AS odd FROM events ORDER BY id DESC LIMIT 1, 2 BY odd, name LIMIT 5",
        "SELECT id FROM events ORDER BY day, id LIMIT 1 OFFSET 2 BY maybe LIMIT 2 OFFSET 1",
        "SELECT kind, day, sum(id) AS s FROM events GROUP BY kind, day ORDER BY s DESC LIMIT 1 BY kind",
        "SELECT DISTINCT kind, name FROM events ORDER BY kind, name LIMIT 1 BY kind",
        "SELECT count(*) FROM (SELECT id FROM events LIMIT 3 BY kind)",
    ];
    assert_as_on_the_server(&db, &session, &statements).await;
}

async fn array_joins(db: Scratch) {
    let session = with_events(&db).await;
    let statements = [
        "SELECT sum(n) FROM events ARRAY JOIN [1, 2] AS n",
        "SELECT tags, count(*) FROM events ARRAY JOIN tags GROUP BY tags",
        "SELECT id, tag, tags FROM events e ARRAY JOIN e.tags AS tag WHERE id < 4 AND tag <> 'b'",
        "SELECT id, tag, size FROM events ARRAY JOIN tags AS tag, sizes AS size WHERE id < 4",
        "SELECT id, tag, size FROM events ARRAY JOIN tags AS tag ARRAY JOIN sizes AS size WHERE id < 4",
        "SELECT size, count(*) FROM events ARRAY JOIN sizes AS size GROUP BY size WITH ROLLUP",
        "SELECT tag, count(*) FROM events LEFT ARRAY JOIN tags AS tag GROUP BY tag WITH CUBE",
        "SELECT id, tag FROM events LEFT ARRAY JOIN tags AS tag WHERE id < 3",
        "SELECT * FROM (SELECT id, sizes FROM events WHERE id < 3) AS few ARRAY JOIN sizes AS size",
        "SELECT count(*) FROM events a ARRAY JOIN sizes AS size INNER JOIN events b ON b.id = size",
        "SELECT id, tag FROM events ARRAY JOIN tags AS tag ORDER BY id, tag LIMIT 1 BY tag",
    ];
    assert_as_on_the_server(&db, &session, &statements).await;
}

async fn functions(db: Scratch) {
    let session = with_events(&db).await;
    let statements = [
        "SELECT quantileExact(0.99)(id), quantileExact(0.1)(id), quantilesExact(0.25, 0.5)(id) FROM events",
        "SELECT kind, quantileExactIf(0.9)(id, id < 20), uniqUpTo(2)(day) FROM events GROUP BY kind",
        "SELECT sequenceMatch('(?1)(?2)')(id, kind = 1, kind = 2), windowFunnel(5)(id, kind = 2, kind = 0) FROM events",
        "SELECT sum(arraySum(arrayMap(x -> x * 2, [id, kind]))) FROM events",
        "SELECT id, arrayFilter(t -> t <> 'a', tags), arrayCount(s -> s > kind, sizes) FROM events WHERE id < 8",
        "SELECT arrayMap((t, s) -> concat(t, CAST(s + id AS VARCHAR)), tags, sizes) FROM events WHERE id < 4",
        "SELECT count(*) FROM events WHERE arrayExists(s -> arrayExists(u -> u > s + 10, sizes), sizes)",
        "SELECT count(*) FROM events WHERE mapExists((k, v) -> k = 'k' AND v = 1, m)",
        "SELECT arraySort(s -> 0 - s, sizes) FROM events WHERE id = 3",
        "SELECT count(*) FROM events WHERE has(tags, 'b')",
        "SELECT count(*) FROM events WHERE NOT has(tags, 'b')",
        "SELECT count(*) FROM events WHERE kind",
        "SELECT mapValues(m), mapKeys(m) FROM events WHERE id < 2",
        "SELECT sum(CASE WHEN has(tags, 'c') THEN id ELSE 0 END) FROM events GROUP BY kind HAVING max(has(tags, 'c'))",
    ];
    assert_as_on_the_server(&db, &session, &statements).await;
}

async fn names(db: Scratch) {
    db.run(
        "CREATE TABLE Logs (ServiceName String, Value Int32, id UInt8, ID UInt8, Span Tuple(TraceId UInt8), \
         Events Nested(Name String)) \
         ENGINE = Memory AS SELECT ['api', 'web'][number % 2 + 1], number, 1, 2, tuple(7), ['e'] FROM numbers(4)",
    )
    .await;
    db.run("CREATE TABLE owners (servicename String, Team String) ENGINE = Memory AS SELECT 'api', 'core'").await;
    let session = open(&db).await;
    let statements = [
        "SELECT ServiceName, id, ID, Span.TraceId FROM Logs",
        "SELECT Logs.Value FROM Logs WHERE Logs.ServiceName = 'api'",
        "SELECT ServiceName, max(Value) AS Value FROM Logs GROUP BY ServiceName ORDER BY Value DESC",
        "SELECT Value % 2 AS Value, count(*) FROM Logs GROUP BY Value HAVING Value = 1",
        "SELECT ServiceName, sum(Value) AS Value FROM Logs GROUP BY ServiceName HAVING Value > 3",
        "SELECT Events.Name, Logs.Events.Name AS again FROM Logs",
        "SELECT 0 - Value AS Value FROM Logs ORDER BY Value",
        "SELECT Total FROM (SELECT sum(Value) AS Total FROM Logs) AS Sums WHERE Sums.Total > 0",
        "SELECT L.Value, Team FROM Logs L JOIN owners ON L.ServiceName = owners.servicename",
        "SELECT count(*) FROM Logs a JOIN Logs b USING (ServiceName)",
        "WITH Busy AS (SELECT Value FROM Logs) SELECT Busy.* FROM Busy",
        &format!("SELECT sum(Value) FROM {}.Logs", db.database),
    ];
    assert_as_on_the_server(&db, &session, &statements).await;

    for (sql, rows) in [
        ("SELECT SERVICENAME, value FROM logs WHERE VALUE = 3", "web,3"),
        ("SELECT servicename FROM logs WHERE value = 1 UNION ALL SELECT ServiceName FROM OWNERS ORDER BY 1", "api;web"),
        ("SELECT ServiceName, ID FROM clickhouse('SELECT * FROM Logs WHERE Value = 0')", "api,2"),
        ("SELECT ID FROM clickhouse('SELECT id, ID FROM Logs LIMIT 1')", "2"),
        ("INSERT INTO Owners (ServiceName, team) SELECT ServiceName, 'x' FROM Logs WHERE Value = 1", "1"),
    ] {
        assert_eq!(answer(&session, sql).await.unwrap_or_else(|error| error.to_string()), rows, "{sql}");
    }
    let frame = session.run(parse_sql("SELECT value, 1 AS One FROM Logs").unwrap(), HashMap::new()).await.unwrap();
    assert_eq!(frame.schema().field_names(), ["Logs.Value", "one"]);
}

#[tokio::test]
async fn they_run_on_the_server() {
    let db = scratch().await;
    let session = with_events(&db).await;
    for sql in [
        "SELECT id FROM events ORDER BY id LIMIT 2 BY kind",
        "SELECT kind, count(*) FROM events SAMPLE 0.5 PREWHERE id > 3 GROUP BY kind WITH ROLLUP",
        "SELECT tag, count(*) FROM events ARRAY JOIN tags AS tag GROUP BY tag",
    ] {
        let plan = answer(&session, &format!("EXPLAIN {sql}")).await.unwrap();
        assert!(plan.contains("ClickHouse sql=") && !plan.contains("stays local"), "{plan}");
    }
}

#[tokio::test]
async fn a_form_that_would_differ_from_the_servers_is_refused() {
    let db = scratch().await;
    let session = with_events(&db).await;
    for (sql, says) in [
        ("SELECT 1 FROM events a RIGHT JOIN events b ON a.id = b.id PREWHERE a.id = 1", "PREWHERE"),
        ("SELECT id FROM events UNION ALL SELECT 1 LIMIT 1 BY id", "LIMIT BY"),
        ("SELECT DISTINCT ON (kind) kind FROM events ORDER BY kind LIMIT 1 BY kind", "LIMIT BY"),
        ("SELECT id FROM events PREWHERE id = 1 SETTINGS final = 1", "PREWHERE"),
        ("SELECT id FROM events SETTINGS session_timezone = 'Asia/Tokyo'", "session_timezone"),
        ("SELECT groupArrayIf(3)(id, kind = 1) FROM (SELECT * FROM events ORDER BY id DESC)", "ORDER BY"),
        ("INSERT INTO events (id) SELECT toDateTime64(day, 3) FROM events", "to_unixtime"),
        ("SELECT id FROM events SETTINGS limit = 1", "limit"),
        ("SELECT id FROM events SETTINGS no_such_thing = 1", "no_such_thing"),
        ("SELECT * FROM clickhouse('SELECT 1') SETTINGS final = 1", "SETTINGS"),
        ("SELECT 1 AS n SETTINGS final = 1", "SETTINGS"),
        ("WITH c AS (SELECT id FROM events) SELECT * FROM c SAMPLE 0.1", "SAMPLE"),
        ("SELECT sum(2)(id) FROM events", "parameters"),
        ("SELECT 1 FROM events ARRAY JOIN id", "takes arrays"),
        ("SELECT 1 FROM events ARRAY JOIN tags AS id", "rename the alias"),
        ("SELECT 1 FROM events ARRAY JOIN [1]", "needs an alias"),
        ("SELECT arraySum([id, maybe]) FROM events", "NULL"),
    ] {
        let outcome = answer(&session, sql).await.map_err(|error| error.to_string());
        assert!(
            outcome.as_ref().is_err_and(|error| error.to_lowercase().contains(&says.to_lowercase())),
            "{sql}\n{outcome:?}"
        );
    }
}

#[tokio::test]
async fn a_list_parameter_fills_in() {
    let db = scratch().await;
    let session = with_events(&db).await;
    let many: Vec<_> = (30..5000).map(Some).collect();
    for (test, ids, count) in [
        ("id IN ($ids)", &[Some(1), Some(2), Some(-1)][..], "2"),
        ("id IN ($ids, 7)", &many, "11"),
        ("id NOT IN ($ids)", &[Some(1), None], "0"),
        ("maybe NOT IN ($ids)", &[], "40"),
        ("id IN ($ids) AND array_has($ids, id)", &[Some(3)], "1"),
    ] {
        let ids: Vec<_> = ids.iter().map(|id| ScalarValue::Int64(*id)).collect();
        let ids = ScalarValue::List(ScalarValue::new_list_nullable(&ids, &DataType::Int64));
        let statements = parse_sql(&format!("SELECT count(*) FROM events WHERE {test}")).unwrap();
        let frame = session.run(statements, [("ids".to_owned(), ids)].into()).await.unwrap();
        assert_eq!(text_of(&frame.collect().await.unwrap()), count, "{test}");
    }
}
