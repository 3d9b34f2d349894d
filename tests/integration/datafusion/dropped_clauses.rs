//! Nothing is parsed and dropped.

use arrowhouse::arrow::array::RecordBatch;
use arrowhouse::arrow::util::display::array_value_to_string;
use arrowhouse::datafusion::error::Result;
use arrowhouse::datafusion::prelude::SessionContext;
use arrowhouse::datafusion::{parse_sql, run_sql, set_up};

use super::{assert_fails, rows, session, text_of, try_rows};
use crate::support::{Scratch, scratch};

pub(super) fn text(batches: &[RecordBatch]) -> String {
    let row = |batch: &RecordBatch, at| {
        batch.columns().iter().map(|column| array_value_to_string(column, at).unwrap()).collect::<Vec<_>>().join(",")
    };
    let rows = batches.iter().flat_map(|batch| (0..batch.num_rows()).map(move |at| row(batch, at)));
    rows.collect::<Vec<_>>().join(";")
}

async fn checked(ctx: &SessionContext, sql: &str) -> Result<String> {
    Ok(text(&run_sql(ctx, sql).await?.collect().await?))
}

async fn assert_refused(ctx: &SessionContext, sql: &str, says: &str) {
    let message = checked(ctx, sql).await.expect_err(sql).to_string();
    assert!(message.contains(says), "{sql}\n{message}");
}

async fn with_tables() -> (Scratch, SessionContext) {
    let db = scratch().await;
    for statement in [
        "CREATE TABLE t (n Int64, k Int64, s String, tags Array(String), m Map(String, UInt8)) ENGINE = MergeTree \
         ORDER BY n AS SELECT number, number % 2, ['a%', 'ab', 'a#', 'a\\\\'][number + 1], ['x'], map() FROM numbers(4)",
        "CREATE TABLE twins (id UInt8, ID UInt8) ENGINE = Memory AS SELECT 1, 2",
        "CREATE TABLE Twins (id UInt8) ENGINE = Memory AS SELECT 3",
        "CREATE VIEW seen AS SELECT n FROM t",
    ] {
        db.run(statement).await;
    }
    let ctx = session(&db).await;
    set_up(&ctx);
    db.client.add_functions(&ctx).await.unwrap();
    (db, ctx)
}

const CLAUSES: &[(&str, &str)] = &[
    ("SELECT quantileExact(k)(n) FROM t", "parameters"),
    ("SELECT n FROM t FINAL PREWHERE k = 1", "PREWHERE"),
    ("SELECT n FROM (SELECT n FROM t SETTINGS final = 1)", "SETTINGS"),
    ("SELECT n FROM t FORMAT CSV", "FORMAT"),
    ("SELECT n FROM t FOR UPDATE", "FOR UPDATE"),
    ("SELECT n FROM t FOR JSON AUTO", "FOR JSON"),
    ("SELECT n FROM t FETCH FIRST 1 ROWS ONLY", "FETCH"),
    ("SELECT n FROM t LIMIT 1 + 1 BY k", "LIMIT BY"),
    ("SELECT n FROM t ORDER BY n WITH FILL", "WITH FILL"),
    ("SELECT TOP 1 n FROM t", "TOP"),
    ("SELECT k FROM t GROUP BY ALL WITH CUBE", "WITH CUBE"),
    ("SELECT k FROM t GROUP BY k WITH TOTALS", "WITH TOTALS"),
    ("SELECT n FROM t START WITH n = 1 CONNECT BY n = k", "CONNECT BY"),
    ("SELECT * ILIKE 'n%' FROM t", "ILIKE"),
    ("SELECT n ISNULL FROM t", "ISNULL"),
    ("SELECT t.n FROM t GLOBAL JOIN t u ON t.n = u.n", "GLOBAL"),
    ("SELECT abs(DISTINCT n) FROM t", "DISTINCT"),
    ("SELECT abs(n) FILTER (WHERE k = 1) FROM t", "FILTER"),
    ("SELECT abs(n) OVER () FROM t", "OVER"),
    ("SELECT concat(s ORDER BY n) FROM t", "ORDER BY"),
    ("SELECT coalesce(n) IGNORE NULLS FROM t", "IGNORE NULLS"),
    ("SELECT array_agg(n LIMIT 1) FROM t", "LIMIT"),
    ("SELECT percentile_cont(n, 0.5 ORDER BY k) FROM t", "ORDER BY"),
    ("SELECT ARRAY(SELECT n FROM t)", "SELECT"),
    ("SELECT trim(s, 'a', 'b') FROM t", "trim"),
    ("SELECT s COLLATE de FROM t", "COLLATE"),
    ("SELECT CAST(s AS VARCHAR(1)) FROM t", "length"),
    ("SELECT CAST(n AS FLOAT(53)) FROM t", "FLOAT(53)"),
    ("WITH RECURSIVE r AS (SELECT 1 UNION ALL SELECT 2 LIMIT 1) SELECT * FROM r", "LIMIT"),
    ("SELECT 1 INTO x UNION ALL SELECT 2", "INTO"),
];

const TABLES: &[(&str, &str)] = &[
    ("t SAMPLE 10 ROWS", "SAMPLE"),
    ("t TABLESAMPLE (10 PERCENT)", "SAMPLE"),
    ("(SELECT 1) u TABLESAMPLE (1 ROWS)", "SAMPLE"),
    ("t PARTITION (p)", "PARTITION"),
    ("t WITH (NOLOCK)", "hint"),
    ("t u (a INT, b INT, c INT, d INT, e INT)", "type"),
    ("generate_series(1, 2) WITH ORDINALITY", "ORDINALITY"),
    ("generate_series(1, 2, SETTINGS a = 1)", "SETTINGS"),
    ("t ANY LEFT JOIN t u USING (k)", "ANY"),
    ("t all INNER JOIN t u USING (k)", "ALL"),
    ("(SELECT 1) PASTE JOIN t", "PASTE"),
    ("(SELECT n FROM t) FINAL", "FINAL"),
    ("generate_series(1, 2) FINAL", "FINAL"),
];

#[test]
fn a_dropped_clause_is_refused_wherever_it_stands() {
    let tables = TABLES.iter().map(|(table, says)| (format!("SELECT 1 FROM {table}"), *says));
    for (query, says) in CLAUSES.iter().map(|(query, says)| (query.to_string(), *says)).chain(tables) {
        for sql in [
            query.clone(),
            format!("SELECT ({query})"),
            format!("WITH c AS ({query}) SELECT 1"),
            format!("INSERT INTO t SELECT * FROM ({query})"),
            format!("EXPLAIN COPY ({query}) TO 'a.csv'"),
            format!("CREATE VIEW v AS {query}"),
        ] {
            let message = parse_sql(&sql).expect_err(&sql).to_string();
            assert!(message.contains(says) && !message.contains("Expected"), "{sql}\n{message}");
        }
    }
}

#[test]
fn so_is_one_of_a_statement() {
    for (sql, says) in [
        ("SELECT 1_000", "1_000"),
        ("FROM t", "FROM without SELECT"),
        ("CREATE TABLE t (a INT, b INT MATERIALIZED a)", "MATERIALIZED"),
        ("CREATE EXTERNAL TABLE t (a TEXT COLLATE de) STORED AS CSV LOCATION 'a.csv'", "COLLATE"),
        ("CREATE OR ALTER VIEW v AS SELECT 1", "OR ALTER"),
        ("CREATE DATABASE d LOCATION 'x'", "option"),
        ("COPY t TO 'a.csv' OPTIONS (delimiter ';', delimiter ',')", "twice"),
        ("DELETE FROM t LIMIT 1", "LIMIT"),
        ("DESCRIBE EXTENDED t", "EXTENDED"),
        ("OPTIMIZE TABLE t FINAL", "OPTIMIZE TABLE"),
    ] {
        let message = parse_sql(sql).expect_err(sql).to_string();
        assert!(message.contains(says), "{sql}\n{message}");
    }
}

#[tokio::test]
async fn datafusions_own_parser_is_checked_as_far_as_it_shows_a_statement() {
    let (_db, ctx) = with_tables().await;
    rows(&ctx, "SET datafusion.sql_parser.dialect = 'generic'").await;
    for (table, says) in TABLES {
        assert_fails(&ctx, &format!("SELECT 1 FROM {table}"), says).await;
    }
    for (query, says) in CLAUSES {
        assert_fails(&ctx, &format!("SELECT 1 FROM ({query})"), says).await;
    }
    assert_fails(&ctx, "SELECT quantileExact(0.9)(n) FROM t", "parameters").await;
    assert_eq!(checked(&ctx, "SELECT quantileExact(n) FROM t").await.unwrap(), "2");
}

#[tokio::test]
async fn after_set_up_it_takes_no_clause_that_would_be_dropped() {
    let (_db, ctx) = with_tables().await;
    let mut wrong = Vec::new();
    for (sql, says) in [
        ("SELECT n FROM t PREWHERE k = 1", "PREWHERE"),
        ("SELECT n FROM t SETTINGS final = 1", "SETTINGS"),
        ("SELECT n FROM t WHERE k = 1 FORMAT CSV", "FORMAT"),
        ("SELECT n FROM t LIMIT 1 BY k", "BY"),
        ("SELECT k FROM t GROUP BY k WITH ROLLUP", "WITH"),
        ("SELECT k FROM t GROUP BY k WITH TOTALS", "WITH"),
        ("SELECT sum(0.9)(n) FROM t", "("),
        ("SELECT * ILIKE 'n%' FROM t", "Expected"),
        ("SELECT 1 FROM t ARRAY JOIN twins", "ARRAY"),
        ("SELECT n ISNULL FROM t", "IS NULL"),
        ("SELECT CAST(s AS VARCHAR(1)) FROM t", "length"),
        ("SELECT CAST(n AS FLOAT(53)) FROM t", "FLOAT(53)"),
        ("SELECT n FROM t WHERE (k = 1) IS DISTINCT FROM true AND n > 1", "parentheses"),
        ("SELECT -n AS n FROM t ORDER BY n + 0", "rename the alias"),
        ("SELECT CAST(n AS INT) AS d, max(-n) AS n FROM t GROUP BY 1 ORDER BY n", "rename the alias"),
        ("SELECT TRY_CAST(n AS INT) AS d, max(-n) AS n FROM t GROUP BY 1 ORDER BY 2", "rename the alias"),
        ("SELECT n + 1 ^ k FROM t", "run_sql"),
        ("SELECT -n ^ k FROM t", "run_sql"),
        ("WITH r AS (SELECT random() AS x) SELECT a.x = b.x FROM r a, r b", "a second use of r"),
        ("WITH r AS (SELECT * FROM t WHERE rand64() % 2 = 0) SELECT n FROM r WHERE n IN (SELECT n FROM r)", "random"),
        ("WITH RECURSIVE r AS (SELECT 1 AS x UNION ALL SELECT x * 2.5 FROM r WHERE x < 9) SELECT * FROM r", "cast"),
    ] {
        let outcome = try_rows(&ctx, sql).await.map_err(|error| error.to_string());
        if !outcome.as_ref().is_err_and(|error| error.contains(says)) {
            wrong.push(format!("{sql}: {outcome:?}"));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[tokio::test]
async fn both_parsers_give_one_answer() {
    let (db, ctx) = with_tables().await;
    db.run(
        "CREATE TABLE u (n Int64, holed Array(Nullable(Int64)), none Nullable(Int64), doc String, \
         ts DateTime('Asia/Tokyo')) ENGINE = Memory AS SELECT 3, [4, NULL], NULL, '{\"a\":{\"b\":1}}', '2024-03-01 08:00:00'",
    )
    .await;
    let mut wrong = Vec::new();
    for (sql, answer) in [
        ("SELECT n ^ 1, n = 1 ^ 2 FROM u", "2,true"),
        ("SELECT n * 100 >> 4 & 15, n | 4 & 6, 1 | n << 1 | 8 FROM u", "2,6,14"),
        ("SELECT n FROM u WHERE '1' = doc->'a'->>'b'", "3"),
        ("SELECT n = ANY(holed), n + 1 = ANY(holed), array_has(holed, n) AS has FROM u", "NULL,true,false"),
        ("SELECT n = ANY([none, 1]), n = ANY([none, n]), array_has([none, 1], n) AS has FROM u", "NULL,true,false"),
        ("SELECT n > ANY(holed), n < ANY(holed), n > ANY([4, 5]), 4 <> ANY(holed) FROM u", "NULL,true,false,NULL"),
        ("SELECT 3 = ANY(array_agg(none)) FROM u", "NULL"),
        (
            "SELECT ts::timestamp AS a, TRY_CAST(ts AS TIMESTAMP(0)) AS b FROM u",
            "2024-03-01T08:00:00,2024-03-01T08:00:00",
        ),
        ("SELECT n FROM u WHERE ts::timestamp = '2024-03-01 08:00:00'", "3"),
        ("SELECT CAST(n AS INT) AS d, max(-n) AS m FROM t GROUP BY 1 ORDER BY d LIMIT 1", "0,0"),
        ("SELECT -n AS n FROM t ORDER BY n LIMIT 1", "-3"),
        ("WITH r AS (SELECT random() AS x), s AS (SELECT n FROM u) SELECT a.n FROM r, s a, s b WHERE x < 1", "3"),
    ] {
        let ours = async { run_sql(&ctx, sql).await?.collect().await }.await.map(|batches| text_of(&batches));
        let outcomes = [try_rows(&ctx, sql).await, ours];
        if !outcomes.iter().all(|outcome| outcome.as_ref().is_ok_and(|rows| rows == answer)) {
            wrong.push(format!("{sql}: {outcomes:?}"));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[tokio::test]
async fn what_a_function_or_table_would_ignore_is_refused() {
    let (_db, ctx) = with_tables().await;
    for (sql, says) in [
        ("SELECT corr(DISTINCT n, k) FROM t", "DISTINCT"),
        ("SELECT count(DISTINCT *) FROM t", "DISTINCT"),
        ("SELECT count(t.*) FROM t", "t.*"),
        ("SELECT lag(DISTINCT n) OVER (ORDER BY n) FROM t", "DISTINCT"),
        ("SELECT sum(n) RESPECT NULLS OVER () FROM t", "RESPECT NULLS"),
        ("SELECT length(tags) FROM t", "cardinality"),
        ("SELECT n FROM t WHERE n IN (SELECT length(tags) FROM t)", "cardinality"),
        ("SELECT reverse(tags) FROM t", "reverse"),
        ("SELECT concat(tags, tags) FROM t", "concat"),
        ("SELECT n FROM t WHERE s LIKE s ESCAPE '#'", "ESCAPE"),
        ("WITH c AS (SELECT n FROM t) SELECT n FROM c FINAL", "FINAL"),
        ("SELECT n FROM seen FINAL", "FINAL"),
    ] {
        assert_fails(&ctx, sql, says).await;
        assert_refused(&ctx, sql, says).await;
    }
    assert_refused(&ctx, "SELECT length(m) FROM t", "cardinality").await;
    assert_refused(&ctx, "SELECT toString(DISTINCT n) FROM t", "DISTINCT").await;
    assert_refused(&ctx, "SELECT * REPLACE (1 AS absent) FROM t", "absent").await;
    assert_refused(&ctx, "COPY t TO 'a.csv' STORED AS ORC", "ORC").await;
}

#[tokio::test]
async fn ordinary_forms_get_their_answers() {
    let (_db, ctx) = with_tables().await;
    for (sql, answer) in [
        ("SELECT sum(n) OVER (w ORDER BY n) FROM t WINDOW w AS (PARTITION BY k) ORDER BY n", "0;1;2;4"),
        ("SELECT sum(n) OVER v FROM t WINDOW w AS (PARTITION BY k), v AS (w ORDER BY n DESC) ORDER BY n", "2;4;2;3"),
        ("SELECT n FROM t WHERE k IS DISTINCT FROM 1 AND n > 0 OR n = 1 ORDER BY n", "1;2"),
        ("SELECT n FROM t WHERE n > 0 AND NOT k IS DISTINCT FROM 1 AND n > 1 OR n = 0 ORDER BY n", "0;3"),
        ("SELECT false IS NOT DISTINCT FROM true AND false", "false"),
        ("SELECT n FROM t WHERE s LIKE 'a#%' ESCAPE '#'", "0"),
        ("SELECT n FROM t WHERE s ILIKE 'A##' ESCAPE '#'", "2"),
        ("SELECT n FROM t WHERE s LIKE '_\\' ESCAPE '#'", "3"),
        ("SELECT length(CAST(tags AS VARCHAR)), array_to_string(tags, '') FROM t LIMIT 1", "3,x"),
        ("SELECT count(*) FROM t AS final JOIN t AS paste ON final.n = paste.n", "4"),
        ("SELECT N AS \"N\" FROM T ORDER BY N DESC LIMIT 1", "3"),
    ] {
        assert_eq!(checked(&ctx, sql).await.expect(sql), answer, "{sql}");
    }
}

#[tokio::test]
async fn a_name_that_letter_case_leaves_ambiguous_is_refused() {
    let (_db, ctx) = with_tables().await;
    for sql in ["SELECT ID FROM twins", "SELECT 1 FROM twins a WHERE a.ID = 1", "SELECT \"id\" FROM Twins"] {
        assert_fails(&ctx, sql, "double quotes").await;
    }
    for sql in ["SELECT Id FROM twins", "SELECT 1 FROM TWINS", "INSERT INTO twins (iD) VALUES (1)"] {
        assert_refused(&ctx, sql, "double quotes").await;
    }
    assert_eq!(rows(&ctx, r#"SELECT "id", twins."ID" FROM twins"#).await, "1,2");
    assert_eq!(rows(&ctx, "SELECT * FROM twins").await, "1,2");
    assert_eq!(checked(&ctx, r#"SELECT id, "ID" FROM twins WHERE twins.id = 1"#).await.unwrap(), "1,2");
    assert_eq!(checked(&ctx, r#"SELECT ID FROM "Twins""#).await.unwrap(), "3");
}

#[tokio::test]
async fn ddl_that_would_not_reach_the_server_is_refused() {
    let (db, ctx) = with_tables().await;
    let catalog = db.client.catalog().await.unwrap();
    let database = format!("ch.{}", catalog.database());
    ctx.register_catalog("ch", catalog);
    for sql in [
        format!("CREATE VIEW {database}.made AS SELECT 1 AS n"),
        format!("SELECT 1 AS n INTO {database}.selected"),
        format!("DROP SCHEMA IF EXISTS {database} CASCADE"),
        "CREATE SCHEMA IF NOT EXISTS ch.absent".to_owned(),
    ] {
        assert_fails(&ctx, &sql, "would not reach the server").await;
        assert_refused(&ctx, &sql, "would not reach the server").await;
    }
    for sql in ["CREATE TABLE made AS SELECT 1 AS n".to_owned(), format!("CREATE TABLE {database}.made (n INT)")] {
        assert_fails(&ctx, &sql, "would not reach the server").await;
    }
    assert_refused(&ctx, &format!("CREATE OR REPLACE TABLE {database}.t AS SELECT 1 AS n"), "OR REPLACE").await;
    assert_refused(&ctx, &format!("DROP VIEW IF EXISTS {database}.seen"), "would not reach the server").await;
    assert_eq!(rows(&ctx, "SELECT count(*) FROM t").await, "4");
}
