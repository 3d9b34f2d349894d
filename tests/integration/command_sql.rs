//! The `sql` verb of the `arrowhouse` binary.

use std::fs;
use std::path::Path;

use crate::command::{Outcome, arrowhouse, offline};
use crate::support::{Scratch, scratch};

async fn with_events() -> Scratch {
    let db = scratch().await;
    let rows = "SELECT number AS id, concat('user-', toString(number)) AS name FROM numbers(100)";
    db.run(&format!("CREATE TABLE events ENGINE = MergeTree ORDER BY id AS {rows}")).await;
    db
}

async fn write_parquet(db: &Scratch, path: &Path, sql: &str) {
    fs::write(path, db.bytes(&format!("{sql} FORMAT Parquet")).await).unwrap();
}

fn table(name: &str, path: &Path) -> String {
    format!("--table={name}={}", path.display())
}

#[tokio::test]
async fn a_server_table_joins_a_parquet_file_of_any_name() {
    let (db, folder) = (with_events().await, tempfile::tempdir().unwrap());
    let file = folder.path().join("wanted [1] 100%.PQ");
    write_parquet(&db, &file, "SELECT toUInt64(arrayJoin([5, 77, 1000])) AS id").await;
    let sql = "SELECT name FROM events JOIN wanted USING (id) ORDER BY id";
    let mut command = arrowhouse(&db, &["sql", sql, &table("wanted", &file), "--format=csv", "--partitions=3"]);
    assert_eq!(command.text(), "name\nuser-5\nuser-77\n");
}

#[tokio::test]
async fn a_local_table_needs_no_server_and_hides_a_remote_one() {
    let (db, folder) = (with_events().await, tempfile::tempdir().unwrap());
    write_parquet(&db, &folder.path().join("a.parquet"), "SELECT 1 AS id").await;
    write_parquet(&db, &folder.path().join("b.parquet"), "SELECT 2 AS id").await;
    let args = ["sql", "SELECT sum(id) AS n FROM events", "--format=csv", &table("events", folder.path())];
    assert_eq!(offline(&args).text(), "n\n3\n");
    assert_eq!(arrowhouse(&db, &args).text(), "n\n3\n");
}

#[tokio::test]
async fn no_pushdown_changes_the_sql_that_is_sent_and_not_the_answer() {
    let db = with_events().await;
    for (options, pushed) in [(&[][..], true), (&["--no-pushdown"], false)] {
        let run = |sql| arrowhouse(&db, &["sql", sql, "--format=csv"]).args(options).text();
        assert_eq!(run("SELECT name FROM events WHERE id = 77"), "name\nuser-77\n");
        let plan = run("EXPLAIN SELECT name FROM events WHERE id = 77");
        assert_eq!(plan.split_once("sql=SELECT").unwrap().1.contains("WHERE"), pushed, "{plan}");
    }
}

#[tokio::test]
async fn insert_select_loads_a_parquet_file() {
    let (db, folder) = (with_events().await, tempfile::tempdir().unwrap());
    let file = folder.path().join("new.parquet");
    write_parquet(&db, &file, "SELECT 500 AS id, 'new' AS name").await;
    let args = ["sql", "INSERT INTO events SELECT * FROM new", "--format=csv", &table("new", &file)];
    assert_eq!(arrowhouse(&db, &args).text(), "count\n1\n");
    assert_eq!(db.text("SELECT name FROM events WHERE id = 500").await, "new");
}

#[tokio::test]
async fn every_kind_of_file_is_a_table_with_the_servers_types() {
    let (db, folder) = (scratch().await, tempfile::tempdir().unwrap());
    let rows =
        "SELECT number AS n, toUUID('61f0c404-5cb3-11e7-907b-a6006ad3dba0') AS u, toIPv4(number) AS ip FROM numbers(3)";
    for name in ["a.native", "a.native.zst", "a.arrow", "a.arrows", "a.parquet", "a.csv", "a.jsonl"] {
        let file = folder.path().join(name);
        arrowhouse(&db, &["query", rows, "--output"]).arg(&file).text();
        let sql = "SELECT n, u, (SELECT count(*) FROM t) AS c FROM t WHERE ip = '0.0.0.2'";
        let found = offline(&["sql", sql, "--format=csv", &table("t", &file)]).text();
        assert_eq!(found, "n,u,c\n2,61f0c404-5cb3-11e7-907b-a6006ad3dba0,3\n", "{name}");
    }
    let create = format!("CREATE EXTERNAL TABLE t STORED AS NATIVE LOCATION '{}/a.nat*'", folder.path().display());
    assert_eq!(offline(&["sql", &format!("{create}; SELECT sum(n) AS n FROM t"), "--format=csv"]).text(), "n\n6\n");
}

#[tokio::test]
async fn a_csv_file_loads_whatever_its_name() {
    let (db, folder) = (with_events().await, tempfile::tempdir().unwrap());
    let file = folder.path().join("it's.CSV");
    fs::write(&file, "id,name\n500,new\n").unwrap();
    arrowhouse(&db, &["insert", "events"]).arg(&file).text();
    assert_eq!(db.text("SELECT name FROM events WHERE id = 500").await, "new");
}

#[tokio::test]
async fn failures_name_their_cause() {
    let db = with_events().await;
    db.run("CREATE VIEW failing AS SELECT throwIf(number = 3) AS n FROM numbers(6)").await;
    arrowhouse(&db, &["sql", "SELECT * FROM absent"]).fails_with("absent");
    arrowhouse(&db, &["sql", "SELECT colour FROM events"]).fails_with("colour");
    arrowhouse(&db, &["sql", "SELECT * FROM failing"]).fails_with("ClickHouse error 395");
    arrowhouse(&db, &["sql", "CREATE SCHEMA other"]).fails_with("arrowhouse query");
    offline(&["sql", "SELECT * FROM events"]).fails_with("CLICKHOUSE_URL");
}

#[test]
fn a_path_without_parquet_data_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let (text, empty) = (folder.path().join("text.parquet"), folder.path().join("empty.parquet"));
    let refuses = |path: &Path| {
        offline(&["sql", "SELECT count(*) FROM t", &table("t", path)]).fails_with(path.to_str().unwrap());
    };
    refuses(folder.path());
    refuses(&text);
    for (path, contents) in [(&text, "id,name\n1,ada\n"), (&empty, "")] {
        fs::write(path, contents).unwrap();
        refuses(path);
    }
}

#[tokio::test]
async fn names_reach_other_databases_and_servers() {
    let (db, other) = (with_events().await, with_events().await);
    other.run("INSERT INTO events VALUES (100, 'extra')").await;
    let (here, url) = (&db.database, format!("{}/events", other.url("reader", "")));
    let external = format!("CREATE EXTERNAL TABLE t STORED AS CLICKHOUSE LOCATION '{url}'");
    for (sql, count) in [
        (format!("SELECT count(*) AS n FROM {here}.events"), 100),
        (format!("SELECT count(*) AS n FROM {}.events", other.database), 101),
        (format!("SELECT count(*) AS n FROM events LEFT ANTI JOIN {here}.events AS e USING (id)"), 1),
        ("SELECT n FROM clickhouse('SELECT uniqExact(name) AS n FROM events')".into(), 100),
        (format!("{external}; CREATE VIEW v AS SELECT * FROM t WHERE name <> ';'; SELECT count(*) AS n FROM v;"), 101),
        (format!("INSERT INTO {here}.events SELECT * FROM events; SELECT count(*) AS n FROM {here}.events"), 201),
    ] {
        let args = ["sql", &sql, "--format=csv", "--insert-connections=2", &format!("--table=events={url}")];
        assert_eq!(arrowhouse(&db, &args).text(), format!("n\n{count}\n"), "{sql}");
    }
    assert!(arrowhouse(&db, &["sql", "SHOW TABLES", "--format=csv"]).text().contains(&format!("{here},events,")));
    let explain = format!("{external}; EXPLAIN SELECT name FROM t WHERE id = 77");
    assert!(offline(&["sql", &explain, "--format=csv"]).text().contains("WHERE"));
    assert!(!offline(&["sql", &explain, "--format=csv", "--no-pushdown"]).text().contains("WHERE"));
}

#[tokio::test]
async fn no_statement_is_run_in_vain_and_no_password_is_shown() {
    let db = with_events().await;
    let url = db.url("default", "").replace("default:@", "reader:hunter2@");
    let create = "CREATE EXTERNAL TABLE t STORED AS CLICKHOUSE";
    for (sql, says) in [
        ("SELECT 1; SELECT 2".into(), "only the last"),
        ("INSERT INTO events VALUES (1, 'x'); SELEC 2".into(), "SELEC"),
        ("DROP VIEW events; SELECT 1".into(), "arrowhouse query"),
        (" ; ".into(), "no statement"),
        (format!("{create} LOCATION '{url}/events'"), "follow it"),
        (format!("{create} '{url}/events'; SELECT 'a@b'"), "reader:***@"),
        (format!("{create} LOCATION 'x' OPTIONS (user password 'hunter2'); SELECT 1"), "'***'"),
    ] {
        arrowhouse(&db, &["sql", &sql]).fails_with(says);
    }
    offline(&["sql", "SELECT 1", &format!("--table=t={url}")]).fails_with("--table t: the URL names no table");
    offline(&["sql", "SELECT * FROM clickhouse('SELECT 1')"]).fails_with("CLICKHOUSE_URL");
    assert_eq!(db.text("SELECT count() FROM events").await, "100");
}

#[tokio::test]
async fn a_parameter_is_text_and_a_repeated_one_a_list() {
    let db = with_events().await;
    let sql = "SELECT id FROM events WHERE id IN ($ids) OR name = $name ORDER BY id";
    let args = ["sql", sql, "--param=ids=7", "--param=ids=9", "--param=name=user-1' OR '1", "--format=csv"];
    assert_eq!(arrowhouse(&db, &args).text(), "id\n7\n9\n");
    let args = ["sql", sql, "--param=ids=7", "--param=name=user-12", "--format=csv"];
    assert_eq!(arrowhouse(&db, &args).text(), "id\n7\n12\n");
}
