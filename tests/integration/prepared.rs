//! Placeholders that take their values from Arrow.

use std::convert::Infallible;

use arrowhouse::arrow::array::RecordBatch;
use arrowhouse::arrow::compute::concat_batches;
use arrowhouse::{Client, ErrorKind, ReadOptions, Result, StringLayout};
use futures::stream;

use crate::support::{Scratch, on_each_release, shown};

on_each_release!(a_value_arrives_exactly, values_for_an_insert_are_one_insert, other_statements_run_for_each_row);

async fn values(db: &Scratch, sql: &str) -> RecordBatch {
    let batches = db.client.query(sql).read_options(ReadOptions::default().strings(StringLayout::Binary)).collect();
    let batches = batches.await.unwrap();
    concat_batches(&batches[0].schema(), &batches).unwrap()
}

async fn execute(client: &Client, sql: &str, values: &RecordBatch) -> Result<Option<u64>> {
    client.query(sql).prepare().execute(stream::iter([Ok::<_, Infallible>(values.clone())])).await
}

async fn a_value_arrives_exactly(db: Scratch) {
    let binary = ReadOptions::default().strings(StringLayout::Binary);
    for value in [
        "[-9223372036854775808, NULL][number + 1]",
        "toInt128(-5) * 18446744073709551615",
        "number = 0 ? true : false",
        // Older servers misread these as text.
        "[-0.0, nan][number + 1]",
        "arrayMap(n -> (cityHash64(n) % 1000003) / 1009, range(2000))",
        "number = 0 ? toFloat32(0.1) : NULL",
        "map('a', [(1 / 3, 'x')], '\\'', [])",
        "CAST((1 / 3, NULL), 'Tuple(`a}b` Float64, c Nullable(Int8))')",
        r"['\\N', '\'); DROP \t\n\0\xff{a:Int8}?'][number + 1]",
        r"['\\N', NULL, '\xff\'']",
        "toDecimal128('-12345678901234567890.123456789', 9)",
        "toDate32('1900-01-01')",
        // The clocks show these two alike.
        "toDateTime64(1730611800 + number * 3600, 6, 'America/New_York')",
        "[toDateTime64(-1.5, 3, 'Asia/Tokyo')]",
        "toUUID('61f0c404-5cb3-11e7-907b-a6006ad3dba0')",
        "toIPv6('::1')",
        "toFixedString('a', 3)",
        "toIntervalDay(number)",
    ] {
        let bound = values(&db, &format!("SELECT {value} AS v FROM numbers(2)")).await;
        let type_name = &bound.schema_ref().field(0).metadata()[arrowhouse::TYPE_METADATA_KEY];
        let declared = (!type_name.contains('}')).then(|| format!("SELECT {{v:{type_name}}} AS v"));
        for sql in declared.into_iter().chain(["SELECT ? AS v".into()]) {
            let prepared = db.client.query(&sql).read_options(binary.clone()).prepare();
            let schema = prepared.schema(&bound).await.unwrap_or_else(|error| panic!("{sql} {value}: {error}"));
            for (row, query) in prepared.bind(&bound).unwrap().into_iter().enumerate() {
                let found = query.collect().await.unwrap_or_else(|error| panic!("{sql} {value}: {error}")).remove(0);
                let wanted = bound.column(0).slice(row, 1);
                assert_eq!(found.column(0).data_type(), schema.field(0).data_type(), "{value}");
                assert_eq!(found.column(0), &wanted, "{sql} {value}");
            }
        }
    }
    let large = values(&db, "SELECT 300").await;
    assert_eq!(db.client.query("SELECT {n:UInt8}").prepare().bind(&large).unwrap_err().kind(), ErrorKind::Value);
    assert_eq!(db.client.query("SELECT ?, ?").prepare().bind(&large).unwrap_err().kind(), ErrorKind::Usage);
}

async fn values_for_an_insert_are_one_insert(db: Scratch) {
    db.run("CREATE TABLE t (n UInt8, s String DEFAULT 'none', m UInt8 MATERIALIZED 1) ENGINE = MergeTree ORDER BY n")
        .await;
    db.run("SYSTEM STOP MERGES t").await;
    let session = db.client.session().await.unwrap();
    let (fitting, large) = ("SELECT number + 1 AS a, 'X' AS b FROM numbers(2)", "SELECT 300 AS a, 'X' AS b");
    let (fitting, large) = (values(&db, fitting).await, values(&db, large).await);
    for (sql, stored) in [
        ("INSERT INTO t VALUES (?, ?);", "1X 2X"),
        ("insert into table `t` (n, s) settings async_insert = 0 format values (?, ?)", "1X 2X"),
        ("INSERT INTO t (n, s) VALUES", "1X 2X"),
        ("INSERT INTO t VALUES (?, concat(lower(?), '?'))", "1x? 2x?"),
        ("INSERT INTO t (s, n) VALUES ({b:String}, {a:UInt8})", "1X 2X"),
    ] {
        assert_eq!(execute(&session, sql, &large).await.unwrap_err().kind(), ErrorKind::Value, "{sql}");
        assert_eq!(execute(&session, sql, &fitting).await.unwrap(), Some(2), "{sql}");
        let rows = "SELECT arrayStringConcat(arraySort(groupArray(concat(toString(n), s))), ' '), uniq(_part) FROM t";
        assert_eq!(db.text(rows).await, format!("{stored}\t1"), "{sql}");
        db.run("TRUNCATE t").await;
    }
    let pairs = values(&db, "SELECT 1, 2").await;
    assert_eq!(execute(&session, "INSERT INTO t (n) VALUES (?), (?)", &pairs).await.unwrap(), Some(2));
    assert_eq!(shown(session.query("SELECT sum(n), any(s) FROM t")).await, "3\tnone");
}

async fn other_statements_run_for_each_row(db: Scratch) {
    db.run("CREATE TABLE t (n UInt64) ENGINE = MergeTree ORDER BY n").await;
    let counts = values(&db, "SELECT number + 2 FROM numbers(2)").await;
    let insert = "INSERT INTO t SELECT * FROM numbers(?)";
    assert_eq!(execute(&db.client, insert, &counts).await.unwrap(), Some(5));
    assert_eq!(execute(&db.client, "DELETE FROM t WHERE n = ? - 2", &counts).await.unwrap(), None);
    assert_eq!(db.text("SELECT * FROM t").await, "2");
    // The server's count would take in the view's rows.
    db.run("CREATE MATERIALIZED VIEW v ENGINE = Memory AS SELECT * FROM t").await;
    assert_eq!(execute(&db.client, insert, &counts).await.unwrap(), None);
}
