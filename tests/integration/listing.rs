//! Listings, and schemas without rows.

use arrowhouse::{Sizes, TableKind};

use crate::support::{Scratch, on_each_release};

on_each_release!(tables_and_columns_are_listed, a_schema_is_that_of_the_result);

async fn tables_and_columns_are_listed(db: Scratch) {
    db.run(r"CREATE TABLE `a\\b` (`x y` Int8 COMMENT 'c', n Nullable(String) DEFAULT 'd', m UInt8 MATERIALIZED 1) ENGINE = MergeTree ORDER BY `x y`").await;
    db.run("CREATE TABLE events ENGINE = MergeTree ORDER BY n % 2 AS SELECT number AS n FROM numbers(10)").await;
    db.run("DELETE FROM events WHERE n = 0").await;
    db.run("CREATE VIEW v AS SELECT 1").await;
    let session = db.client.session().await.unwrap();
    let own = || session.listing().databases_like(&db.database);

    let tables = own().sizes(Sizes::Counted).tables().await.unwrap();
    let seen: Vec<_> = tables.iter().map(|it| (it.name.table(), it.kind, it.rows, it.primary_key.join("|"))).collect();
    let table = TableKind::Table;
    let expected = [(r"a\b", table, Some(0), "x y"), ("events", table, Some(9), ""), ("v", TableKind::View, None, "")];
    assert_eq!(seen, expected.map(|(name, kind, rows, key)| (name, kind, rows, key.to_owned())));

    let tables = own().tables_like(r"_\%").columns_like("_").tables().await.unwrap();
    let columns = tables.iter().flat_map(|it| &it.columns);
    let seen: Vec<_> =
        columns.map(|it| (&*it.name, it.position, it.is_nullable, it.is_computed, &*it.default)).collect();
    assert_eq!(seen, [("n", 2, true, false, "'d'"), ("m", 3, false, true, "1")]);

    assert!(!session.listing().databases().await.unwrap().contains(&"system".into()));
    assert_eq!(session.listing().databases_like("sys%").databases().await.unwrap(), ["system"]);
    session.query("CREATE TEMPORARY TABLE scrap (a Int8)").execute().await.unwrap();
    let temporary = session.listing().databases_like("").columns_like("%").tables().await.unwrap();
    assert_eq!((temporary.len(), temporary[0].kind, temporary[0].columns.len()), (1, TableKind::Temporary, 1));
}

async fn a_schema_is_that_of_the_result(db: Scratch) {
    db.run("CREATE TABLE t (a Tuple(x Int8, y Array(String)), e Enum('a' = 1), d DateTime) ENGINE = Memory").await;
    for sql in [
        "SELECT *, e, 1, 1 FROM t -- end",
        "WITH 2 AS n SELECT n, {p:Nullable(Date)} AS p FORMAT CSV;;",
        "(SELECT d FROM t) UNION ALL SELECT NULL",
        "SELECT d FROM t SETTINGS session_timezone = 'Asia/Tokyo'",
        "SHOW TABLES",
        "DESCRIBE t",
    ] {
        let query = db.client.query(sql).param("p", "2020-01-01");
        assert_eq!(query.schema().await.unwrap(), query.stream().await.unwrap().schema(), "{sql}");
    }
    let all = db.client.query("SELECT * FROM t").stream().await.unwrap().schema();
    assert_eq!(db.client.table_schema("t").await.unwrap(), all);
    assert_eq!(db.client.query("SELECT throwIf(number = 0) FROM numbers(1)").schema().await.unwrap().fields().len(), 1);
    assert!(db.client.query("DROP TABLE t").schema().await.unwrap().fields().is_empty());
    assert_eq!(db.text("EXISTS t").await, "1");
}
