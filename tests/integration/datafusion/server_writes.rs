//! `INSERT … SELECT`, `CREATE TABLE` and `DROP TABLE` act on the server.

use arrowhouse::datafusion::SqlSession;

use super::own_clauses::{answer, open};
use crate::support::{Scratch, on_each_release, scratch};

on_each_release!(inserts_within_the_server, inserts_that_travel, creates_and_drops);

const COLUMNS: &str = "id UInt32, at DateTime('Asia/Tokyo'), u UUID, name LowCardinality(String), maybe Nullable(Int8)";

async fn with_source(db: &Scratch) -> SqlSession {
    let rows = "SELECT number, number * 3600, reinterpretAsUUID(number), toString(number % 2), nullIf(number, 3) FROM numbers(9)";
    db.run(&format!("CREATE TABLE source ({COLUMNS}) ENGINE = MergeTree ORDER BY id AS {rows}")).await;
    open(db).await
}

/// Returns whether it ran as one statement on the server.
async fn insert(session: &SqlSession, sql: &str, count: &str) -> bool {
    let plan = answer(session, &format!("EXPLAIN {sql}")).await.unwrap();
    assert_eq!(answer(session, sql).await.unwrap(), count, "{sql}");
    plan.matches("ClickHouse sql=").count() == 1
}

async fn inserts_within_the_server(db: Scratch) {
    let session = with_source(&db).await;
    db.run("CREATE TABLE copy AS source").await;
    assert!(insert(&session, "INSERT INTO copy SELECT * FROM source WHERE id < 5", "5").await);
    assert_eq!(
        db.text("SELECT * FROM copy ORDER BY id").await,
        db.text("SELECT * FROM source WHERE id < 5 ORDER BY id").await
    );
    assert!(insert(&session, "INSERT INTO copy SELECT * FROM copy", "5").await);

    db.run("CREATE TABLE sums (name String, total Int64, note String DEFAULT 'none') ENGINE = MergeTree ORDER BY name")
        .await;
    assert!(
        insert(&session, "INSERT INTO sums (total, name) SELECT sum(maybe), name FROM source GROUP BY name", "2").await
    );
    assert_eq!(db.text("SELECT * FROM sums ORDER BY name").await, "0\t20\tnone\n1\t13\tnone");

    db.run("CREATE TABLE narrow (n Int8) ENGINE = MergeTree ORDER BY n").await;
    for value in ["maybe", "id * 100"] {
        assert!(answer(&session, &format!("INSERT INTO narrow SELECT {value} FROM source")).await.is_err(), "{value}");
    }
    assert_eq!(db.text("SELECT count() FROM narrow").await, "0");
}

async fn inserts_that_travel(db: Scratch) {
    let session = with_source(&db).await;
    db.run("CREATE TABLE fed (id UInt32) ENGINE = MergeTree ORDER BY id").await;
    db.run("CREATE MATERIALIZED VIEW twice ENGINE = Memory AS SELECT id FROM fed").await;
    assert!(!insert(&session, "INSERT INTO fed SELECT id FROM source", "9").await);

    db.run("CREATE TABLE days (day Date) ENGINE = Memory").await;
    let early = answer(&session, "INSERT INTO days SELECT CAST(at AS DATE) - INTERVAL '1' YEAR FROM source").await;
    assert!(early.unwrap_err().to_string().contains("outside the range"));

    let engine = "MergeTree ORDER BY n SETTINGS non_replicated_deduplication_window = 9";
    db.run(&format!("CREATE TABLE once (n UInt8) ENGINE = {engine}")).await;
    db.run("CREATE VIEW alike AS SELECT materialize(toUInt8(1)) AS n FROM numbers(6)").await;
    let blocks = "max_block_size = 2, min_insert_block_size_rows = 2, min_insert_block_size_bytes = 1";
    insert(&session, &format!("INSERT INTO once SELECT n FROM alike SETTINGS {blocks}"), "6").await;
    assert_eq!(db.text("SELECT count() FROM once").await, "6");
}

#[tokio::test]
async fn a_dynamic_value_keeps_its_type_within_the_server() {
    let db = scratch().await;
    db.run("CREATE TABLE a (v Dynamic) ENGINE = Memory AS SELECT toDateTime(0, 'Asia/Tokyo')").await;
    db.run("CREATE TABLE b AS a").await;
    assert!(insert(&open(&db).await, "INSERT INTO b SELECT * FROM a", "1").await);
    assert_eq!(db.text("SELECT dynamicType(v) LIKE 'DateTime%Tokyo%' FROM b").await, "1");
}

async fn creates_and_drops(db: Scratch) {
    let session = with_source(&db).await;
    let described = |table| {
        format!("SELECT name, type FROM system.columns WHERE database = currentDatabase() AND table = '{table}'")
    };
    assert_eq!(answer(&session, "CREATE TABLE Copy AS SELECT * FROM source s WHERE id > 1").await.unwrap(), "7");
    assert_eq!(db.text(&described("Copy")).await, db.text(&described("source")).await);
    assert_eq!(
        db.text("SELECT * FROM Copy ORDER BY id").await,
        db.text("SELECT * FROM source WHERE id > 1 ORDER BY id").await
    );

    let sql = "CREATE TABLE mixed AS SELECT x * 2.5 AS y, u FROM (VALUES (1), (20)) AS v (x) LEFT JOIN source ON id = x; \
        SELECT y, u IS NULL FROM mixed ORDER BY y";
    assert_eq!(answer(&session, sql).await.unwrap(), "2.5,false;50.0,true");

    assert!(answer(&session, "CREATE TABLE Copy AS SELECT 1 AS n").await.unwrap_err().to_string().contains("exists"));
    answer(&session, "CREATE TABLE IF NOT EXISTS Copy AS SELECT 1 AS n").await.unwrap();
    assert!(answer(&session, "CREATE TABLE broken AS SELECT 6 / (id - 3) AS n FROM source").await.is_err());
    assert!(answer(&session, "DROP TABLE copy").await.is_err());
    assert_eq!(db.text("SELECT count() FROM Copy").await, "7");
    answer(&session, "DROP TABLE Copy; DROP TABLE IF EXISTS Copy; DROP TABLE mixed").await.unwrap();
    assert_eq!(db.text("SHOW TABLES").await, "source");
}
