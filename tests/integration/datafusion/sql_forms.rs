//! Everyday forms that DataFusion misreads get their meaning or a refusal, with pushdown and without.

use arrowhouse::datafusion::common::ScalarValue;
use arrowhouse::datafusion::error::Result;
use arrowhouse::datafusion::prelude::SessionContext;
use arrowhouse::datafusion::{Pushdown, run_sql, set_up};

use super::plans::session;
use super::text_of;
use crate::support::{Scratch, on_each_release};

on_each_release!(sort_keys_see_the_input, an_inner_order_lasts, types_keep_their_meaning);

/// One with pushdown, and one without.
async fn sessions(db: &Scratch) -> [SessionContext; 2] {
    db.run(
        "CREATE TABLE o (id Int64, g UInt8, qty Int64, disc Nullable(Int64), d Date) ENGINE = MergeTree ORDER BY id",
    )
    .await;
    db.run(
        "INSERT INTO o VALUES (1, 1, 100, NULL, '2024-01-01'), (2, 1, 300, 5, '2024-01-05'), \
         (3, 2, 0, NULL, '2024-01-20'), (4, 2, 200, 7, '2024-03-01')",
    )
    .await;
    let url = db.url("default", "");
    [session(&url, true).await, session(&url, false).await]
}

async fn answer(ctx: &SessionContext, sql: &str) -> Result<String> {
    Ok(text_of(&run_sql(ctx, sql).await?.collect().await?))
}

async fn check(sessions: &[SessionContext], answers: &[(&str, &str)], refusals: &[(&str, &str)]) {
    let mut wrong = Vec::new();
    for ctx in sessions {
        for (sql, expected) in answers {
            match answer(ctx, sql).await {
                Ok(rows) if rows == *expected => {}
                other => wrong.push(format!("{sql}: {other:?}")),
            }
        }
        for (sql, cause) in refusals {
            match answer(ctx, sql).await {
                Err(error) if error.to_string().contains(cause) => {}
                other => wrong.push(format!("{sql}: {other:?}")),
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

async fn sort_keys_see_the_input(db: Scratch) {
    let answers = [
        ("SELECT -x AS x FROM (VALUES (1), (2), (3)) t (x) ORDER BY x + 0 LIMIT 1", "-1"),
        ("SELECT -id AS id FROM o ORDER BY o.id LIMIT 1", "-1"),
        ("SELECT id AS qty FROM o ORDER BY -id LIMIT 1", "4"),
        ("SELECT -id AS id FROM o ORDER BY id LIMIT 1", "-4"),
        ("SELECT id, qty / 100 AS qty FROM o ORDER BY qty / 100 DESC", "2,3;4,2;1,1;3,0"),
        ("SELECT id, coalesce(disc, 0) AS disc FROM o ORDER BY disc IS NULL, id", "2,5;4,7;1,0;3,0"),
        ("SELECT g, sum(qty) AS qty FROM o GROUP BY g ORDER BY sum(qty)", "2,200;1,400"),
        ("SELECT g, sum(qty) AS qty FROM o GROUP BY g ORDER BY min(qty)", "2,200;1,400"),
        ("SELECT g, sum(qty) AS qty FROM o GROUP BY g ORDER BY -qty", "1,400;2,200"),
        ("SELECT id * 2 AS twice FROM o ORDER BY -twice", "8;6;4;2"),
        ("SELECT DISTINCT g + g FROM o ORDER BY g + g DESC", "4;2"),
    ];
    let refusals = [
        ("SELECT id AS qty FROM o ORDER BY -qty", "both a column and an alias"),
        ("SELECT DISTINCT -id AS id FROM o ORDER BY id + 0", "both a column and an alias"),
    ];
    check(&sessions(&db).await, &answers, &refusals).await;
}

async fn an_inner_order_lasts(db: Scratch) {
    let sessions = sessions(&db).await;
    let answers = [
        ("SELECT id FROM (SELECT * FROM o ORDER BY qty DESC) LIMIT 1", "2"),
        ("WITH s AS (SELECT id FROM o ORDER BY qty DESC) SELECT id + 1 FROM s WHERE id <> 4", "3;2;4"),
        ("SELECT id FROM (SELECT id FROM o ORDER BY -qty LIMIT 3) s WHERE id <> 2 LIMIT 1", "4"),
        ("SELECT string_agg(CAST(id AS VARCHAR), '') FROM (SELECT id FROM o ORDER BY qty)", "3142"),
        ("SELECT array_agg(id) FROM (SELECT * FROM o ORDER BY id DESC) GROUP BY g ORDER BY g", "[2, 1];[4, 3]"),
        (
            "SELECT id, row_number() OVER (), count(*) OVER () FROM (SELECT id FROM o ORDER BY qty)",
            "3,1,4;1,2,4;4,3,4;2,4,4",
        ),
        ("SELECT DISTINCT ON (g) id FROM (SELECT * FROM o ORDER BY qty DESC)", "2;4"),
        ("SELECT count(*) FROM (SELECT * FROM o ORDER BY qty) a JOIN o b ON a.g = b.g", "8"),
    ];
    check(&sessions, &answers, &[]).await;
    for (sql, _) in &answers[..3] {
        let plan = run_sql(&sessions[0], sql).await.unwrap().create_physical_plan().await.unwrap();
        let pushdown = Pushdown::of(plan.as_ref());
        assert!(pushdown.queries.len() == 1 && pushdown.local_steps.is_empty(), "{sql}\n{pushdown:?}");
    }
}

#[tokio::test]
async fn a_view_keeps_its_order_over_many_batches() {
    let ctx = SessionContext::new();
    set_up(&ctx);
    answer(&ctx, "CREATE VIEW v AS SELECT value AS x FROM generate_series(1, 50000) ORDER BY x DESC").await.unwrap();
    let all: Vec<_> = (1..=50000).rev().map(|x| (x + 1).to_string()).collect();
    let answers = [("SELECT * FROM v LIMIT 1", "50000"), ("SELECT x + 1 FROM v", &all.join(";"))];
    check(&[ctx], &answers, &[]).await;
}

async fn types_keep_their_meaning(db: Scratch) {
    let sessions = sessions(&db).await;
    let counts = |key: &str, offset: &str| {
        format!(
            "SELECT count(*) OVER (ORDER BY {key} RANGE BETWEEN {offset} PRECEDING AND CURRENT ROW) FROM o ORDER BY id"
        )
    };
    let grown = |next: &str| {
        format!("WITH RECURSIVE r (x) AS (SELECT 2 UNION ALL SELECT {next} FROM r WHERE x < 4) SELECT max(x) FROM r")
    };
    let answers = [
        (&*counts("d", "7"), "1;2;1;1"),
        (&counts("d", "INTERVAL 7 DAY"), "1;2;1;1"),
        (&grown("CAST(x * 1.5 AS BIGINT)"), "4"),
        ("SELECT lag(qty, 1, 0.5) OVER (ORDER BY id) FROM o ORDER BY id LIMIT 2", "0.5;100.0"),
        ("SELECT lag(g, 1, -1) OVER (ORDER BY id) FROM o ORDER BY id", "-1;1;1;2"),
        ("SELECT id FROM o WHERE d + 1 > CAST(19782 AS DATE) AND d - d = 0", "4"),
        ("SELECT n FROM (VALUES (1), (0), (2)) v (n) WHERE n <> 0 AND 6 / n > 3", "1"),
        ("WITH r AS (SELECT random() AS x) SELECT x < 1 FROM r", "true"),
        ("INSERT INTO o VALUES (9, 1, 1, 1, CAST(1 AS DATE))", "1"),
    ];
    let refusals = [
        (&*counts("CAST(d AS TIMESTAMP)", "7"), "needs a unit"),
        (&grown("x * 1.5"), "cast its first value"),
        ("SELECT date_bin('7', CAST(d AS TIMESTAMP)) FROM o", "needs a unit"),
        ("WITH r AS (SELECT random() AS x) SELECT a.x = b.x FROM r a, r b", "random values"),
        ("WITH r AS (SELECT uuid() AS x), s AS (SELECT * FROM r) SELECT 1 FROM s a, s b", "random values"),
        ("SELECT id FROM o WHERE d > 2024-03-01", "not a date"),
        ("SELECT id FROM o WHERE d IN (20240101, 20240105)", "not a date"),
        ("SELECT id FROM o WHERE d BETWEEN 20240101 AND 20240105", "not a date"),
        ("INSERT INTO o VALUES (9, 1, 1, 1, 2024-01-01)", "not a date"),
        ("INSERT INTO o SELECT 9, 1, 2, 3, 20240101", "not a date"),
        ("SELECT CAST(qty AS DECIMAL(9, 2)) ^ 2 FROM o", "power"),
        ("SELECT qty FROM o UNION ALL SELECT '10'", "numbers and text"),
        ("SELECT to_char(d, 'YYYY-MM') FROM o", "has no %"),
    ];
    for sql in ["SELECT id FROM o WHERE d >= $1", "INSERT INTO o VALUES (9, 1, 1, 1, $1)"] {
        let frame = run_sql(&sessions[0], sql).await.unwrap();
        let bound = frame.with_param_values(vec![ScalarValue::from(20_240_101_i64)]).unwrap();
        assert!(bound.collect().await.unwrap_err().to_string().contains("not a date"), "{sql}");
    }
    let (insert, reads) = answers.split_last().unwrap();
    check(&sessions, reads, &refusals).await;
    check(&sessions, &[*insert], &[]).await;
}
