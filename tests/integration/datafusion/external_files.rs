//! `CREATE EXTERNAL TABLE` over files.

use std::fs;
use std::sync::Arc;

use arrowhouse::Client;
use arrowhouse::arrow::array::{ArrayRef, Float64Array, Int32Array, RecordBatch};
use arrowhouse::datafusion::error::Result;
use arrowhouse::datafusion::parquet::arrow::ArrowWriter;
use arrowhouse::datafusion::prelude::SessionContext;
use arrowhouse::datafusion::{SqlSession, TableOptions, parse_sql, set_up};
use tempfile::TempDir;

use super::rows;
use crate::support::{scratch_on, server_of, show};

fn folder(files: &[(&str, &[u8])]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, bytes) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }
    folder
}

/// With the columns `id`, counted from 1, and `x`.
fn parquet(x: &[f64]) -> Vec<u8> {
    let id: ArrayRef = Arc::new(Int32Array::from_iter_values(1..=x.len() as i32));
    let batch = RecordBatch::try_from_iter([("id", id), ("x", Arc::new(Float64Array::from(x.to_vec())))]).unwrap();
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), None).unwrap();
    writer.write(&batch).unwrap();
    writer.into_inner().unwrap()
}

async fn run(client: Option<&Client>, script: &str) -> Result<String> {
    let session = SqlSession::open(Default::default(), client, TableOptions::default()).await?;
    let batches = session.run(parse_sql(script)?, Default::default()).await?.collect().await?;
    Ok(show(&batches).replace('\t', ",").replace('\n', ";"))
}

async fn outcome(files: &[(&str, &[u8])], clauses: &str, query: &str) -> Result<String> {
    let folder = folder(files);
    run(None, &format!("CREATE EXTERNAL TABLE t {clauses} LOCATION '{}'; {query}", folder.path().display())).await
}

async fn answer(files: &[(&str, &[u8])], clauses: &str, query: &str) -> String {
    outcome(files, clauses, query).await.unwrap_or_else(|error| panic!("{clauses}: {error}"))
}

#[tokio::test]
async fn files_are_found_and_read_by_our_rules() {
    let (one, nan) = (parquet(&[1.0]), parquet(&[2.0, f64::NAN]));
    let files: [(_, &[u8]); 3] = [("a.parquet", &one), ("more/b.parquet", &nan), ("_old.parquet", &nan)];
    assert_eq!(answer(&files, "STORED AS PARQUET", "SELECT count(*) FROM t").await, "3");
    assert_eq!(answer(&files, "STORED AS PARQUET", "SELECT id FROM t WHERE x > 9").await, "2");

    let files: [(_, &[u8]); 3] =
        [("a.csv", b"zip,s\n01067,\"\"\n"), ("b.csv", b"s,zip\n,10115\n"), ("README", b"x\ny\n")];
    assert_eq!(
        answer(&files, "STORED AS CSV", "SELECT zip, s IS NULL FROM t ORDER BY 1").await,
        "01067,false;10115,true"
    );
    assert_eq!(answer(&[("000000_0", b"{\"n\":7}\n")], "STORED AS JSON", "SELECT n FROM t").await, "7");
    let escaped: [(_, &[u8]); 1] = [("a.tsv", b"n\ts\n1\ta\\\\b\n")];
    assert_eq!(answer(&escaped, "STORED AS CSV", "SELECT s FROM t").await, r"a\b");
    assert_eq!(answer(&[("a.csv", b"")], "(n INT) STORED AS CSV", "SELECT count(n) FROM t").await, "0");
}

#[tokio::test]
async fn a_table_with_a_column_list_can_be_replaced() {
    let folder = folder(&[("a.csv", b"n\n01\n")]);
    let create = |ty| {
        format!("CREATE OR REPLACE EXTERNAL TABLE t (n {ty}) STORED AS CSV LOCATION '{}'", folder.path().display())
    };
    assert_eq!(run(None, &format!("{}; {}; SELECT n FROM t", create("INT"), create("TEXT"))).await.unwrap(), "01");
}

#[tokio::test]
async fn a_column_list_picks_names_and_types() {
    let files: [(_, &[u8]); 1] = [("day=01/a.csv", b"ID,Net Price,at\n007,1.10,2025-03-04 05:06:07\n")];
    for (clauses, expected) in [
        (r#"("Net Price" VARCHAR, id INT NOT NULL)"#, "1.10,7"),
        ("(id VARCHAR, price DECIMAL(5, 3), at TIMESTAMP)", "007,1.100,2025-03-04T05:06:07"),
        (
            "(a INT, b DOUBLE, c TEXT, day INT) PARTITIONED BY (day) OPTIONS (has_header true)",
            "7,1.1,2025-03-04 05:06:07,1",
        ),
        ("PARTITIONED BY (day INT)", "007,1.1,2025-03-04T05:06:07,1"),
        ("PARTITIONED BY (day)", "007,1.1,2025-03-04T05:06:07,01"),
    ] {
        assert_eq!(answer(&files, &format!("{clauses} STORED AS CSV"), "SELECT * FROM t").await, expected, "{clauses}");
    }
    let clauses = "(n BIGINT, day DATE) STORED AS CSV OPTIONS ('format.has_header' 'false', delimiter '|', date_format '%d/%m/%Y')";
    assert_eq!(answer(&[("a.csv", b"1|02/03/2025\n")], clauses, "SELECT n, day FROM t").await, "1,2025-03-02");
    let clauses = "(x DOUBLE, id BIGINT) STORED AS PARQUET";
    let query = "SELECT x, arrow_typeof(id) FROM t";
    assert_eq!(answer(&[("a.parquet", &parquet(&[1.5]))], clauses, query).await, "1.5,Int64");
}

#[tokio::test]
async fn an_option_says_what_a_backslash_is() {
    let files: [(_, &[u8]); 1] = [("a.tsv", b"n\tpath\n1\tD:\\tools\n")];
    let query = "SELECT length(path) FROM t";
    let error = outcome(&files, "STORED AS TSV", query).await.unwrap_err();
    assert!(error.to_string().contains("literal_backslashes"), "{error}");
    assert_eq!(answer(&files, "STORED AS TSV OPTIONS (literal_backslashes true)", query).await, "8");
    assert_eq!(answer(&files, "STORED AS TSV OPTIONS (literal_backslashes false)", query).await, "7");
}

#[tokio::test]
async fn what_is_not_honoured_is_refused_by_name() {
    let files: [(_, &[u8]); 1] = [("a.csv", b"a,b\n1.5,\n")];
    for (clauses, cause) in [
        ("(a INT)", "would lose digits"),
        ("(b INT NOT NULL)", "NOT NULL"),
        ("(x DOUBLE, y INT)", "no column `x`"),
        ("(b DOUBLE, y INT) OPTIONS (has_header true)", "no column `y`"),
        ("(a DOUBLE PRIMARY KEY)", "PRIMARY KEY"),
        ("(a DOUBLE DEFAULT 1)", "DEFAULT"),
        ("(a DOUBLE) WITH ORDER (a)", "WITH ORDER"),
        ("PARTITIONED BY (a)", "PARTITIONED BY"),
        ("OPTIONS (compression gzip)", "format.compression"),
        ("OPTIONS (quote '~')", "format.quote"),
        ("OPTIONS (null_regex 'x')", "format.null_regex"),
        ("OPTIONS ('aws.secret_access_key' 'hunter2')", "aws.secret_access_key"),
    ] {
        let error = outcome(&files, &format!("{clauses} STORED AS CSV"), "SELECT * FROM t").await.expect_err(clauses);
        assert!(error.to_string().contains(cause) && !error.to_string().contains("hunter2"), "{clauses}: {error}");
    }
    let floats = parquet(&[1.5]);
    let mixed: [(_, &[u8]); 2] = [("a.parquet", &floats), ("b.csv", b"x\n1\n")];
    for (files, clauses, query, cause) in [
        (&mixed[..], "STORED AS PARQUET", "SELECT 1", "b.csv is not stored as parquet"),
        (&mixed[..1], "(x INT) STORED AS PARQUET", "SELECT 1", "cannot hold"),
        (&mixed[..1], "STORED AS PARQUET", "INSERT INTO t VALUES (2, 2.5)", "read-only"),
        (&mixed[1..], "STORED AS CSV", "INSERT INTO t VALUES (2)", "read-only"),
    ] {
        let error = outcome(files, clauses, query).await.expect_err(clauses);
        assert!(error.to_string().contains(cause), "{clauses}: {error}");
    }
}

/// Once the plain session finds the row, `repairs/parquet_bounds.rs` can go.
#[tokio::test]
async fn set_up_keeps_bounds_from_hiding_nan_in_any_parquet_table() {
    let folder = folder(&[("a.parquet", &parquet(&[1.0, f64::NAN]))]);
    for (is_set_up, expected) in [(false, ""), (true, "2")] {
        let ctx = SessionContext::new();
        if is_set_up {
            set_up(&ctx);
        }
        ctx.register_parquet("t", folder.path().to_str().unwrap(), Default::default()).await.unwrap();
        assert_eq!(rows(&ctx, "SELECT id FROM t WHERE x > 9").await, expected);
    }
}

#[tokio::test]
async fn functions_and_local_tables_need_no_grant() {
    let (db, folder) = (scratch_on(server_of("25.8")).await, folder(&[("a.csv", b"n\n5\n")]));
    let user = format!("{}_few", db.database);
    db.run("CREATE TABLE granted (n UInt8) ENGINE = Memory").await;
    db.run(&format!("CREATE USER {user}")).await;
    db.run(&format!("GRANT SELECT ON granted TO {user}")).await;
    let client = Client::connect(db.url(&user, "")).await.unwrap();
    let script = format!(
        "CREATE EXTERNAL TABLE e STORED AS CSV LOCATION '{}'; WITH c AS (SELECT n FROM e) \
         SELECT * FROM c, clickhouse('SELECT 6 AS m'), generate_series(7, 7) AS g(a), range(8, 9) AS r(b)",
        folder.path().display()
    );
    assert_eq!(run(Some(&client), &script).await.unwrap(), "5,6,7,8");
    let denied = run(Some(&client), "SELECT * FROM other").await.unwrap_err();
    assert!(denied.to_string().contains("Not enough privileges"), "{denied}");
}

#[cfg(feature = "cli")]
#[tokio::test]
async fn a_table_may_have_more_files_than_can_be_open() {
    use crate::command::Outcome;
    let (db, folder) = (crate::support::scratch().await, folder(&[]));
    let bytes = parquet(&[1.0]);
    (0..600).for_each(|n| fs::write(folder.path().join(format!("{n}.parquet")), &bytes).unwrap());
    let limited = |args: &[&str]| {
        let mut shell = std::process::Command::new("sh");
        shell.args(["-c", r#"ulimit -n 128 && exec "$@""#, "sh", env!("CARGO_BIN_EXE_arrowhouse")]).args(args);
        shell.current_dir(folder.path()).env("CLICKHOUSE_URL", db.url("default", "")).text()
    };
    assert_eq!(limited(&["sql", "SELECT sum(id) FROM f", "--table=f=.", "--format=raw"]), "600\n");
    assert_eq!(limited(&["convert", ".", "--format=raw"]).lines().count(), 600);
    limited(&["insert", "t", ".", "--create", "--engine=Memory"]);
    assert_eq!(db.text("SELECT count() FROM t").await, "600");
    let copy = "COPY (SELECT value, value AS k FROM range(600)) TO 'out/' STORED AS CSV PARTITIONED BY (k)";
    assert_eq!(limited(&["sql", copy, "--format=raw"]), "600\n");
}
