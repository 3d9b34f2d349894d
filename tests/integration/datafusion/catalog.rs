//! The catalog, a table's own options, external tables and the table function.

use arrowhouse::Client;
use arrowhouse::datafusion::prelude::{SessionConfig, SessionContext};
use arrowhouse::datafusion::{TableOptions, set_up};
use arrowhouse::local_server::LocalServer;

use super::{assert_fails, explain, rows, try_rows};
use crate::support::{Scratch, http, scratch, server};

fn whole_plans() -> SessionContext {
    let ctx = SessionContext::new_with_config(SessionConfig::new().with_information_schema(true));
    set_up(&ctx);
    ctx
}

/// The table `versions`, whose two rows become one under FINAL.
async fn with_versions() -> Scratch {
    let db = scratch().await;
    db.run("CREATE TABLE versions (id UInt8, v UInt8) ENGINE = ReplacingMergeTree(v) ORDER BY id").await;
    for sql in
        ["SYSTEM STOP MERGES versions", "INSERT INTO versions VALUES (1, 1)", "INSERT INTO versions VALUES (1, 2)"]
    {
        db.run(sql).await;
    }
    db
}

#[tokio::test]
async fn databases_are_schemas() {
    // Its own server, since every table is listed. The cluster's two shards are both this server.
    let mut server = LocalServer::builder().user("reader", "", &[("readonly", "1")]).start().unwrap();
    let shard = format!("<shard><replica><host>127.0.0.1</host><port>{}</port></replica></shard>", server.port());
    let cluster = format!("<remote_servers><twice>{shard}{shard}</twice></remote_servers></clickhouse>");
    let config = server.folder().join("config.xml");
    std::fs::write(&config, std::fs::read_to_string(&config).unwrap().replace("</clickhouse>", &cluster)).unwrap();
    server.restart().unwrap();
    let run = |sql| http(&server, "default", sql).unwrap();
    run("CREATE DATABASE `Odd.d'b`");
    run("CREATE TABLE `Odd.d'b`.`page views` ENGINE = MergeTree ORDER BY n AS SELECT number AS n FROM numbers(3)");
    run("CREATE VIEW doubled AS SELECT n * 2 AS n FROM `Odd.d'b`.`page views`");
    run("CREATE VIEW parameterized AS SELECT {x:UInt8} AS x");
    run("CREATE TABLE spread (n UInt64) ENGINE = Distributed(twice, `Odd.d'b`, `page views`)");

    let client = Client::connect(format!("clickhouse://reader@127.0.0.1:{}", server.port())).await.unwrap();
    let (ctx, catalog) = (whole_plans(), client.catalog().await.unwrap());
    assert_eq!(catalog.database(), "default");
    ctx.register_catalog("ch", catalog);
    run("CREATE DATABASE late");
    run("CREATE TABLE late.t ENGINE = Memory AS SELECT 7 AS n");
    for (sql, answer) in [
        (r#"SELECT sum(n) FROM ch."Odd.d'b"."page views""#, "3"),
        ("SELECT sum(n) FROM ch.default.doubled WHERE n > 2", "4"),
        ("SELECT n, count(*) FROM ch.default.spread WHERE n > 0 GROUP BY n ORDER BY n", "1,2;2,2"),
        ("SELECT count(*) FROM ch.default.spread a JOIN ch.default.spread b USING (n)", "12"),
        ("SELECT count(*) FROM ch.default.spread WHERE n IN (SELECT n + 1 FROM ch.default.spread)", "4"),
        ("SELECT n FROM ch.late.t", "7"),
        ("SELECT dummy FROM ch.system.one", "0"),
        ("SHOW COLUMNS FROM ch.default.spread", "ch,default,spread,n,UInt64,NO"),
    ] {
        assert_eq!(rows(&ctx, sql).await, answer, "{sql}");
    }
    let shown = rows(&ctx, "SHOW TABLES").await;
    let listed: Vec<_> = shown.split(';').filter(|row| !row.contains("information_schema")).collect();
    assert_eq!(listed, ["ch,Odd.d'b,page views,BASE TABLE", "ch,default,doubled,VIEW", "ch,default,spread,BASE TABLE"]);
    assert_fails(&ctx, "SELECT * FROM ch.absent.t", "'ch.absent.t' not found").await;
    assert_fails(&ctx, "SELECT * FROM ch.default.parameterized", "parameterized view").await;
}

#[tokio::test]
async fn a_table_has_its_own_final_and_settings() {
    let (db, ctx) = (with_versions().await, whole_plans());
    db.run("CREATE VIEW seen AS SELECT * FROM versions").await;
    db.run("CREATE TABLE clock ENGINE = Memory AS SELECT CAST(0, 'DateTime') AS at").await;
    let options = TableOptions::default;
    for (name, table, options) in [
        ("plain", "versions", options()),
        ("merged", "versions", options().use_final(true)),
        ("by_setting", "seen", options().setting("final", 1)),
        ("tokyo", "clock", options().setting("session_timezone", "Asia/Tokyo")),
    ] {
        ctx.register_table(name, db.client.table_with(table, options).await.unwrap()).unwrap();
    }
    for (sql, answer) in [
        ("SELECT count(*) FROM merged WHERE v = 1", "0"),
        ("SELECT plain.v, merged.v FROM merged JOIN plain USING (id) ORDER BY 1", "1,2;2,2"),
        ("SELECT plain.v, by_setting.v FROM plain JOIN by_setting USING (id) ORDER BY 1", "1,2;2,2"),
        ("SELECT at FROM tokyo", "1970-01-01T09:00:00+09:00"),
    ] {
        assert_eq!(rows(&ctx, sql).await, answer, "{sql}");
    }
    let on_view = db.client.table_with("seen", options().use_final(true)).await;
    let on_query = db.client.query_table_with("SELECT 1", options().use_final(true)).await;
    for outcome in [on_view, on_query] {
        assert!(outcome.unwrap_err().to_string().contains("the setting final = 1"));
    }
}

#[tokio::test]
async fn an_external_table_is_a_url_with_options() {
    let (db, ctx) = (with_versions().await, whole_plans());
    db.run("CREATE TABLE `a/b c` ENGINE = Memory AS SELECT 5 AS v").await;
    let (url, place) = (db.url("reader", ""), format!("127.0.0.1:{}/{}", server().port(), db.database));
    for (rest, sum) in [
        (format!("'{url}/versions'"), "3"),
        (format!("'{url}/versions?FINAL=true&compression=lz4'"), "2"),
        (format!("'{url}/a%2Fb%20c/'"), "5"),
        (format!("'reader:p@ss/w:rd@{place}/versions' OPTIONS (final true)"), "2"),
        (format!("'tcp://{place}' OPTIONS (user 'reader', password 'p@ss/w:rd', 'table' 'a/b c')"), "5"),
        (format!("'tcp://{place}' OPTIONS (query 'SELECT v * 2 AS v FROM versions', 'setting.final' 1)"), "4"),
    ] {
        let create = format!("CREATE OR REPLACE EXTERNAL TABLE t STORED AS CLICKHOUSE LOCATION {rest}");
        rows(&ctx, &create).await;
        assert_eq!(rows(&ctx, "SELECT sum(v) FROM t").await, sum, "{rest}");
        let shown = [
            explain(&ctx, "VERBOSE SELECT * FROM t").await,
            try_rows(&ctx, &format!("EXPLAIN {create}")).await.unwrap_or_else(|error| error.to_string()),
            rows(&ctx, "SHOW CREATE TABLE t").await,
            format!("{:?}", ctx.table_provider("t").await.unwrap()),
        ];
        assert!(shown.iter().all(|text| !text.contains("p@ss") && !text.contains("p%40ss")), "{shown:?}");
    }
}

#[tokio::test]
async fn a_wrong_external_table_is_explained_without_its_password() {
    let (db, ctx) = (with_versions().await, whole_plans());
    let url = format!("clickhouse://reader:hunter2@127.0.0.1:{}/{}", server().port(), db.database);
    for (columns, rest, says) in [
        ("", "/versions'", "reader"),
        ("", "'", "names no table"),
        ("", "/versions' OPTIONS (colour 'hunter2')", "`colour` is unknown"),
        ("", "/versions?final=perhaps'", "`final`"),
        ("", "/versions' OPTIONS (insert_connections 0)", "from 1"),
        ("", "/versions' OPTIONS (query 'SELECT 1')", "not both"),
        ("", "/versions' OPTIONS ('table' 'other')", "twice"),
        ("(id INT)", "/versions'", "only its LOCATION"),
    ] {
        let sql = format!("CREATE EXTERNAL TABLE t {columns} STORED AS CLICKHOUSE LOCATION '{url}{rest}");
        let message = try_rows(&ctx, &sql).await.unwrap_err().to_string();
        assert!(message.contains(says) && !message.contains("hunter2"), "{sql}\n{message}");
    }
}

#[tokio::test]
async fn the_table_function_runs_clickhouses_sql() {
    let db = scratch().await;
    db.run(r#"CREATE TABLE docs (j JSON) ENGINE = Memory AS SELECT '{"a":{"b":42}}'"#).await;
    let client = Client::connect(db.url("odd", "pool_size=1")).await.unwrap();
    for ctx in [SessionContext::new(), whole_plans()] {
        ctx.register_udtf("clickhouse", client.table_function());
        let largest = |count| format!("(SELECT max(number) FROM clickhouse('SELECT number FROM numbers({count})'))");
        assert_eq!(rows(&ctx, &format!("SELECT {} AS a, {} AS b", largest(3), largest(5))).await, "2,4");
        let path = "SELECT b FROM clickhouse('SELECT j.a.b.:Int64 AS b ' || 'FROM docs;') WHERE b > 41";
        assert_eq!(rows(&ctx, path).await, "42");
        assert!(!explain(&ctx, path).await.contains("FilterExec"));
        for arguments in ["", "1", "NULL", "'SELECT 1', 'SELECT 2'"] {
            assert_fails(&ctx, &format!("SELECT * FROM clickhouse({arguments})"), "one string").await;
        }
        assert_fails(&ctx, "SELECT * FROM clickhouse('SELECT absent')", "absent").await;
        assert_fails(&ctx, "SELECT * FROM clickhouse('DROP TABLE docs')", "Syntax error").await;
    }
}
