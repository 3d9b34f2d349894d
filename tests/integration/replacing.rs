//! A replace removes the rows that its user has named, and no others.

use std::fs;

use arrowhouse::{Insert, Replace};

use crate::staged::OTHER_TABLES;
use crate::support::{LONG_TERM, Scratch, on_each_release, scratch_on, server_of};

on_each_release!(
    a_condition_replaces_just_its_rows,
    a_condition_on_the_partition_key_needs_no_mutation,
    a_condition_never_splits_the_rows_of_a_key,
    partitions_are_not_replaced_from_finer_folders_or_filters,
    a_partition_is_replaced_by_rows_that_fold_to_nothing,
    a_replaced_table_keeps_all_but_its_rows,
    the_last_version_of_a_row_stays_the_last,
    a_token_makes_an_append_safe_to_repeat,
    a_window_in_quotes_counts,
    each_file_has_its_own_token,
    a_copy_sees_versions_in_other_partitions
);

const DAYS: &str = "SELECT groupArray((toDayOfMonth(day), n)) FROM (SELECT * FROM t ORDER BY day, n)";

/// Loads the rows of a query, and returns how many it removed.
async fn load(db: &Scratch, insert: Insert, rows: &str) -> arrowhouse::Result<u64> {
    let outcome = insert.batches(db.client.query(rows).collect().await?).await;
    assert_eq!(db.text("SHOW TABLES LIKE '%staging%'").await, "");
    Ok(outcome?.removed_rows)
}

async fn days(db: &Scratch, partitions: &str) {
    db.run("DROP TABLE IF EXISTS t").await;
    db.run(&format!("CREATE TABLE t (day Date, n Nullable(UInt8)) ENGINE = MergeTree {partitions} ORDER BY day")).await;
    db.run("INSERT INTO t VALUES ('2026-01-01', 1), ('2026-01-02', 2), ('2026-01-02', 3), ('2026-02-03', NULL)").await;
}

async fn a_condition_replaces_just_its_rows(db: Scratch) {
    let second = "SELECT toDate('2026-01-02') AS day, toUInt8(9) AS n";
    for partitions in ["", "PARTITION BY toYYYYMM(day)", "PARTITION BY day"] {
        days(&db, partitions).await;
        let replacing = |condition| db.client.insert("t").replace_where(condition);
        for removed in [2, 1] {
            assert_eq!(load(&db, replacing("day = '2026-01-02' -- late"), second).await.unwrap(), removed);
            assert_eq!(db.text(DAYS).await, "[(1,1),(2,9),(3,NULL)]");
        }
        for (condition, cause) in
            [("n = 1", "1 of the new rows"), ("n = NULL", "1 of the new rows"), (" ", "empty"), ("typo", "typo")]
        {
            let refusal = load(&db, replacing(condition), second).await.unwrap_err();
            assert!(refusal.to_string().contains(cause) && !refusal.may_have_taken_effect(), "{refusal}");
        }
        assert_eq!(load(&db, replacing("n > 0"), &format!("{second} LIMIT 0")).await.unwrap(), 2);
        assert_eq!(db.text(DAYS).await, "[(3,NULL)]");
    }
    let zoned = db.client.insert("t").setting("session_timezone", "Asia/Tokyo").replace_where("day < today()");
    assert!(load(&db, zoned, second).await.unwrap_err().to_string().contains("session_timezone"));
}

async fn a_condition_on_the_partition_key_needs_no_mutation(db: Scratch) {
    days(&db, "PARTITION BY day").await;
    let insert = db.client.insert("t").replace_where("day < '2026-02-01'");
    assert_eq!(load(&db, insert, "SELECT toDate('2026-01-05') AS day").await.unwrap(), 3);
    assert_eq!(db.text(DAYS).await, "[(5,NULL),(3,NULL)]");
    assert_eq!(db.text("SELECT count() FROM system.mutations WHERE database = currentDatabase()").await, "0");
}

async fn a_condition_never_splits_the_rows_of_a_key(db: Scratch) {
    let replace = async |engine: &str| {
        db.run("DROP TABLE IF EXISTS t").await;
        db.run(&format!("CREATE TABLE t (id UInt8, day UInt8, n UInt8) ENGINE = {engine} ORDER BY id")).await;
        db.run("INSERT INTO t VALUES (1, 1, 1), (2, 1, 1)").await;
        db.run("INSERT INTO t VALUES (1, 2, 2)").await;
        load(&db, db.client.insert("t").replace_where("day = 2"), "SELECT 3 AS id, 2 AS day, 3 AS n").await
    };
    assert_eq!(replace("ReplacingMergeTree").await.unwrap(), 1);
    assert_eq!(db.text("SELECT arraySort(groupArray(id)) FROM t FINAL").await, "[2,3]");
    assert!(replace("SummingMergeTree(n)").await.unwrap_err().to_string().contains("sorting key"));
    assert_eq!(db.text("SELECT sum(n) FROM t").await, "4");
}

async fn partitions_are_not_replaced_from_finer_folders_or_filters(db: Scratch) {
    let lake = tempfile::tempdir().unwrap();
    for folder in ["day=2026-01-02", "dt=2026-01-02"] {
        fs::create_dir(lake.path().join(folder)).unwrap();
        fs::write(lake.path().join(folder).join("a.csv"), "day,n\n2026-01-02,9\n").unwrap();
        let import = || db.client.insert("t").replace(Replace::Partitions).import(lake.path().join(folder));
        for partitions in ["", "PARTITION BY tuple()", "PARTITION BY toYYYYMM(day)"] {
            days(&db, partitions).await;
            assert!(import().await.unwrap_err().to_string().contains("replace_where"), "{folder} {partitions}");
            assert_eq!(db.text("SELECT count() FROM t").await, "4");
        }
        days(&db, "PARTITION BY toYYYYMMDD(day)").await;
        assert_eq!(import().await.unwrap().removed_rows, 2);
    }
    days(&db, "PARTITION BY toYYYYMM(day)").await;
    db.run("CREATE TABLE source AS t").await;
    db.run("INSERT INTO source VALUES ('2026-01-01', 7), ('2026-01-02', 8)").await;
    let (copy, second) = (db.client.copy_table("source", &db.client).target_table("t"), "day = '2026-01-02'");
    let refusal = copy.clone().filter(second).replace(Replace::Partitions).execute().await.unwrap_err();
    assert!(refusal.to_string().contains("1 other rows"), "{refusal}");
    assert_eq!(copy.clone().replace_where(second).execute().await.unwrap().removed_rows, 2);
    assert_eq!(db.text(DAYS).await, "[(1,1),(2,8),(3,NULL)]");
    assert_eq!(copy.filter("day < '2026-02-01'").replace(Replace::Partitions).execute().await.unwrap().removed_rows, 2);
    assert_eq!(db.text(DAYS).await, "[(1,7),(2,8),(3,NULL)]");
}

async fn a_partition_is_replaced_by_rows_that_fold_to_nothing(db: Scratch) {
    for engine in ["SummingMergeTree", "CollapsingMergeTree(n)"] {
        db.run("DROP TABLE IF EXISTS t").await;
        db.run(&format!("CREATE TABLE t (day UInt8, n Int8) ENGINE = {engine} PARTITION BY day ORDER BY day")).await;
        db.run("INSERT INTO t VALUES (1, 1), (2, 1)").await;
        let insert = db.client.insert("t").replace(Replace::Partitions);
        assert_eq!(load(&db, insert, "SELECT 1 AS day, arrayJoin([1, -1]) AS n").await.unwrap(), 1);
        assert_eq!(db.text("SELECT groupArray((day, n)) FROM t FINAL").await, "[(2,1)]");
    }
}

async fn a_replaced_table_keeps_all_but_its_rows(db: Scratch) {
    let columns = "n UInt32 COMMENT 'why', day Date DEFAULT today(), INDEX i n TYPE minmax, CONSTRAINT c CHECK n < 99";
    let rest = "PARTITION BY n ORDER BY n TTL day + 9 SETTINGS non_replicated_deduplication_window = 5 COMMENT 'kept'";
    db.run(&format!("CREATE TABLE t ({columns}) ENGINE = MergeTree {rest}")).await;
    db.run("INSERT INTO t (n) VALUES (1), (2)").await;
    let (definition, id) =
        (db.text("SHOW CREATE t").await, "SELECT uuid FROM system.tables WHERE database = currentDatabase()");
    let (insert, first_id) = (db.client.insert("t").replace(Replace::Table), db.text(id).await);
    assert_eq!(load(&db, insert.clone(), "SELECT arrayJoin([3, 4]) AS n").await.unwrap(), 2);
    assert_ne!(db.text(id).await, first_id, "it was not exchanged in one step");
    db.run("ALTER TABLE t DETACH PARTITION 3").await;
    assert_eq!(load(&db, insert, "SELECT 5 AS n").await.unwrap(), 1);
    db.run("ALTER TABLE t ATTACH PARTITION 3").await;
    assert_eq!(db.text("SELECT arraySort(groupArray(n)) FROM t").await, "[3,5]");
    assert_eq!((db.text("SHOW CREATE t").await, db.text(OTHER_TABLES).await), (definition, "0".into()));
}

async fn the_last_version_of_a_row_stays_the_last(db: Scratch) {
    let latest = async |table: &str| db.text(&format!("SELECT count(), countIf(v = 2) FROM {table} FINAL")).await;
    db.run("CREATE TABLE t (id UInt32, v UInt8) ENGINE = ReplacingMergeTree ORDER BY id").await;
    db.run("SYSTEM STOP MERGES t").await;
    let folder = tempfile::tempdir().unwrap();
    for (version, rows) in [(1, 100_000), (2, 10)] {
        let lines: String = (0..rows).map(|id| format!("{},{version}\n", id * (100_000 / rows))).collect();
        fs::write(folder.path().join(format!("{version}.csv")), format!("id,v\n{lines}")).unwrap();
    }
    db.client.insert("t").import(folder.path()).await.unwrap();
    assert_eq!(latest("t").await, "100000\t10");
    db.run("CREATE TABLE other_key (id UInt32, v UInt8) ENGINE = ReplacingMergeTree ORDER BY (id % 7, id)").await;
    let copy = |to: &str| db.client.copy_table("t", &db.client).target_table(to).create(true);
    for table in ["same_key", "other_key"] {
        copy(table).execute().await.unwrap();
        assert_eq!(latest(table).await, "100000\t10", "{table}");
        db.run(&format!("OPTIMIZE TABLE {table} FINAL")).await;
        assert_eq!(copy(table).execute().await.unwrap().skipped_partitions, 1);
    }
    copy("filtered").filter("v = 1").execute().await.unwrap();
    assert_eq!(latest("filtered").await, "99990\t0");
}

async fn a_token_makes_an_append_safe_to_repeat(db: Scratch) {
    let table = "(n UInt64) ENGINE = MergeTree PARTITION BY n % 2 ORDER BY n";
    db.run(&format!("CREATE TABLE t {table}")).await;
    let append = |token| {
        load(&db, db.client.insert("t").atomic(true).deduplication_token(token), "SELECT number AS n FROM numbers(4)")
    };
    assert!(append("a").await.unwrap_err().to_string().contains("non_replicated_deduplication_window"));
    db.run("ALTER TABLE t MODIFY SETTING non_replicated_deduplication_window = 1").await;
    assert!(append("a").await.unwrap_err().to_string().contains("2 blocks"));
    db.run("ALTER TABLE t MODIFY SETTING non_replicated_deduplication_window = 9").await;
    for (token, rows) in [("a", "4"), ("a", "4"), ("b", "8")] {
        append(token).await.unwrap();
        assert_eq!(db.text("SELECT count() FROM t").await, rows);
    }
    db.run(&format!("CREATE TABLE seen {table}")).await;
    db.run("CREATE MATERIALIZED VIEW feeds TO seen AS SELECT n FROM t").await;
    assert!(append("c").await.unwrap_err().to_string().contains("seen"));
    db.run("ALTER TABLE seen MODIFY SETTING non_replicated_deduplication_window = 9").await;
    for _ in 0..2 {
        append("c").await.unwrap();
        assert_eq!(db.text("SELECT (SELECT count() FROM t), count() FROM seen").await, "12\t4");
    }
}

async fn a_window_in_quotes_counts(db: Scratch) {
    let window = "non_replicated_deduplication_window = '5'";
    db.run(&format!("CREATE TABLE t (n UInt8) ENGINE = MergeTree ORDER BY n SETTINGS {window}")).await;
    for _ in 0..2 {
        load(&db, db.client.insert("t").atomic(true).deduplication_token("a"), "SELECT 1 AS n").await.unwrap();
    }
    assert_eq!(db.text("SELECT count() FROM t").await, "1");
}

async fn each_file_has_its_own_token(db: Scratch) {
    let window = "SETTINGS non_replicated_deduplication_window = 99";
    db.run(&format!("CREATE TABLE t (n UInt8) ENGINE = MergeTree PARTITION BY n % 2 ORDER BY n {window}")).await;
    let folder = tempfile::tempdir().unwrap();
    for (file, rows, is_atomic) in [("c", "5\n6", false), ("b", "3\n4", true), ("a", "1", true), ("d", "7", false)] {
        fs::write(folder.path().join(format!("{file}.csv")), format!("n\n{rows}\n")).unwrap();
        db.client.insert("t").atomic(is_atomic).deduplication_token("x").import(folder.path()).await.unwrap();
    }
    assert_eq!(db.text("SELECT arraySort(groupArray(n)) FROM t").await, "[1,3,4,5,6,7]");
}

#[tokio::test(flavor = "multi_thread")]
async fn rows_that_a_policy_hides_are_never_passed_over() {
    let db = scratch_on(server_of(LONG_TERM[0])).await;
    days(&db, "PARTITION BY day").await;
    db.run("CREATE TABLE source ENGINE = MergeTree PARTITION BY day ORDER BY day AS SELECT * FROM t").await;
    db.run("DELETE FROM t WHERE n = 3").await;
    let replace =
        || load(&db, db.client.insert("t").replace_where("n = 1"), "SELECT toDate('2026-01-01') AS day, 1 AS n");
    assert_eq!(replace().await.unwrap(), 1);
    db.run("CREATE ROW POLICY only_one ON t USING n = 1 TO ALL").await;
    let copy = db.client.copy_table("source", &db.client).target_table("t").execute().await;
    for refusal in [replace().await.unwrap_err(), copy.unwrap_err()] {
        assert!(refusal.to_string().contains("row policy") && !refusal.may_have_taken_effect(), "{refusal}");
    }
}

async fn a_copy_sees_versions_in_other_partitions(db: Scratch) {
    db.run("CREATE TABLE t (p UInt8, id UInt8, v UInt8) ENGINE = ReplacingMergeTree(v) PARTITION BY p ORDER BY id")
        .await;
    db.run("INSERT INTO t VALUES (1, 1, 1), (1, 2, 1), (2, 2, 2)").await;
    let copy = db.client.copy_table("t", &db.client).target_table("u").create(true).filter("v = 1");
    for _ in 0..2 {
        copy.clone().execute().await.unwrap();
        assert_eq!(db.text("SELECT groupArray(id) FROM u").await, "[1]");
    }
    db.run("INSERT INTO u VALUES (1, 9, 9)").await;
    copy.replace(Replace::Table).skip_existing(true).execute().await.unwrap();
    assert_eq!(db.text("SELECT groupArray(id) FROM u").await, "[1]");
}
