//! Copying a table between servers.

use arrowhouse::{CopyTable, Replace};

use crate::staged::OTHER_TABLES;
use crate::support::{LONG_TERM, NEWEST, Scratch, scratch, scratch_on, server_of};

async fn assert_same(source: &Scratch, target: &Scratch, sql: &str) {
    assert_eq!(target.text(sql).await, source.text(sql).await, "{sql}");
}

#[tokio::test(flavor = "multi_thread")]
async fn values_and_states_arrive_unchanged_between_any_releases() {
    let columns = "k UInt8, n UInt64 CODEC(Delta, ZSTD), s LowCardinality(Nullable(String)) DEFAULT 'x', bytes String, \
        rare UInt32, luck UInt32 MATERIALIZED rand(), next ALIAS n + 1, at DateTime64(3, 'Asia/Tokyo'), \
        items Nested(a UInt8, b String), m Map(String, Array(UUID)), users AggregateFunction(uniq, UInt64), \
        sums Array(AggregateFunction(sum, UInt64)), middle AggregateFunction(quantileDeterministic, UInt64, UInt64), \
        INDEX by_n n TYPE minmax GRANULARITY 2";
    let rows = "SELECT number % 3, number, nullIf(toString(number % 5), '0'), unhex('ff00'), number = 7, number, [1], ['b'], \
        map('k', [generateUUIDv4()]), uniqState(number), [sumState(number)], quantileDeterministicState(number, number) \
        FROM numbers(300) GROUP BY number";
    let releases = [NEWEST, LONG_TERM[0], LONG_TERM[1]];
    for from in releases {
        let source = scratch_on(server_of(from)).await;
        source
            .run(&format!(
                "CREATE TABLE t ({columns}) ENGINE = MergeTree PARTITION BY k ORDER BY n COMMENT ' SETTINGS '"
            ))
            .await;
        source.run(&format!("INSERT INTO t {rows}")).await;
        for to in releases {
            let target = scratch_on(server_of(to)).await;
            let copy = source.client.copy_table("t", &target.client).create(true);
            let first = copy.clone().execute().await.unwrap_or_else(|error| panic!("{from} to {to}: {error}"));
            let again = copy.execute().await.unwrap_or_else(|error| panic!("{from} to {to}: {error}"));
            assert_eq!((first.rows, first.partitions, again.rows, again.skipped_partitions), (300, 3, 0, 3));
            for sql in [
                "SELECT * EXCEPT (users, sums, middle), luck, next FROM t ORDER BY n",
                "SELECT k, uniqMerge(users), sumMerge(sums[1]), quantileDeterministicMerge(middle) FROM t GROUP BY k ORDER BY k",
                "SELECT name, default_kind, compression_codec FROM system.columns WHERE database = currentDatabase()",
                "SELECT name, granularity FROM system.data_skipping_indices WHERE database = currentDatabase()",
                "SELECT name, engine, sorting_key, partition_key, comment FROM system.tables WHERE database = currentDatabase()",
            ] {
                assert_same(&source, &target, sql).await;
            }
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn json_and_dynamic_keep_their_types() {
    for (from, to) in [(NEWEST, LONG_TERM[0]), (LONG_TERM[0], NEWEST)] {
        let (source, target) = (scratch_on(server_of(from)).await, scratch_on(server_of(to)).await);
        let columns = "n UInt8, j JSON(max_dynamic_paths = 2, id UInt8), d Dynamic(max_types = 1)";
        source.run(&format!("CREATE TABLE t ({columns}) ENGINE = MergeTree ORDER BY n")).await;
        let rows = r#"(1, '{"id":1,"a":"2026-01-01","b":[{"c":1.0}],"e":true}', 1.5), (2, '{"z":"x","a":7}', 'text'), (3, '{}', [1])"#;
        source.run(&format!("INSERT INTO t VALUES {rows}")).await;
        source.client.copy_table("t", &target.client).create(true).execute().await.unwrap();
        assert_same(&source, &target, "SELECT j, JSONAllPathsWithTypes(j), d, dynamicType(d) FROM t ORDER BY n").await;
    }
}

async fn pair(target_table: &str) -> (Scratch, Scratch, CopyTable) {
    let (source, target) = (scratch().await, scratch().await);
    source.run("CREATE TABLE t (n UInt32) ENGINE = MergeTree PARTITION BY intDiv(n, 10) ORDER BY n").await;
    source.run("INSERT INTO t VALUES (1), (2), (11)").await;
    target.run(&format!("CREATE TABLE t {target_table}")).await;
    let copy = source.client.copy_table("t", &target.client);
    (source, target, copy)
}

async fn rows_after(copy: CopyTable, target: &Scratch) -> String {
    copy.execute().await.unwrap();
    assert_eq!(target.text(OTHER_TABLES).await, "0");
    target.text("SELECT arraySort(groupArray(n)) FROM t").await
}

#[tokio::test(flavor = "multi_thread")]
async fn other_rows_in_the_target_need_a_choice() {
    let (_, target, copy) = pair("(n UInt32) ENGINE = MergeTree PARTITION BY intDiv(n, 10) ORDER BY n").await;
    target.run("INSERT INTO t VALUES (12), (25)").await;
    let refusal = copy.clone().execute().await.unwrap_err().to_string();
    assert!(refusal.contains("partition 1 has 1 rows") && refusal.contains("the option replace"), "{refusal}");
    assert_eq!(rows_after(copy.clone().filter("n = 1 -- one"), &target).await, "[1,12,25]");
    assert_eq!(rows_after(copy.clone().replace(Replace::Partitions).skip_existing(true), &target).await, "[1,2,12,25]");
    assert_eq!(rows_after(copy.clone().replace(Replace::Partitions), &target).await, "[1,2,11,25]");
    assert_eq!(rows_after(copy.clone().append(true), &target).await, "[1,1,2,2,11,11,25]");
    assert_eq!(rows_after(copy.replace(Replace::Table), &target).await, "[1,2,11]");
}

#[tokio::test(flavor = "multi_thread")]
async fn the_target_may_have_other_partitions_types_and_engines() {
    for table in
        ["(n Int64) ENGINE = MergeTree PARTITION BY n % 2 ORDER BY n", "(n UInt32, more String) ENGINE = Memory"]
    {
        let (_, target, copy) = pair(table).await;
        assert_eq!(rows_after(copy, &target).await, "[1,2,11]");
    }
    let (source, target, copy) = pair("(n UInt8) ENGINE = MergeTree ORDER BY n").await;
    for _ in 0..2 {
        assert_eq!(rows_after(copy.clone().replace(Replace::Table), &target).await, "[1,2,11]");
    }
    source.run("INSERT INTO t VALUES (300)").await;
    let misfit = copy.replace(Replace::Table).execute().await.unwrap_err();
    assert!(misfit.to_string().contains("300") && !misfit.may_have_taken_effect(), "{misfit}");
    source.run("CREATE VIEW v AS SELECT * FROM t").await;
    let view = source.client.copy_table("v", &target.client).create(true).execute().await.unwrap_err();
    assert!(view.to_string().contains("is a View"), "{view}");
}
