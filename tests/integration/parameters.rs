//! Dates and times as parameters, the names of parameters, and the clauses that only `clickhouse-client` acts on.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrowhouse::arrow::array::{ArrayRef, ListBuilder, RecordBatch, StringBuilder};
use arrowhouse::{ErrorKind, Parameter};

use crate::support::{Scratch, on_each_release, scratch, shown};

on_each_release!(
    a_time_that_would_change_is_refused,
    a_far_float_is_exact_or_refused,
    a_time_arrives_as_it_is_meant,
    a_parameter_may_have_the_name_of_any_setting,
    views_and_inline_data_keep_their_text,
    clauses_for_local_files_are_refused,
);

async fn a_time_that_would_change_is_refused(db: Scratch) {
    let cases: Vec<(&str, Parameter)> = vec![
        ("Date", "2025-02-29".into()),
        ("Date", "1969-12-31".into()),
        ("Date", "2025-03-04 05:06:07".into()),
        ("Date", "03/04/2025".into()),
        ("Date32", 20_251_301.into()),
        ("date", "2025-04-31".into()),
        ("Nullable(Date)", Parameter::typed("2200-01-01")),
        ("DateTime", "2025-03-04 25:00:00".into()),
        ("DateTime", "2025-03-04 05:06:07.5".into()),
        ("DateTime", "2107-01-01 00:00:00".into()),
        ("DateTime", "20250304".into()),
        ("DateTime", (-1).into()),
        ("DateTime", 1_741_064_767_000_i64.into()),
        ("TIMESTAMP", "2025-02-30 00:00:00".into()),
        ("DateTime('Europe/Berlin')", "2025-03-30 02:30:00".into()),
        ("DateTime64", "2025-03-04T05:06:07.1234Z".into()),
        ("DateTime64(6)", 1_741_064_767_000_i64.into()),
        ("DateTime64(9, 'UTC')", "2262-04-11 23:47:16.9".into()),
        ("Time", "10:61:00".into()),
        ("Array(Date)", ["2025-01-01", "2025-02-30"].into()),
        ("Array(Date)", [None::<&str>].into()),
        ("Array(Nullable(Date))", Parameter::typed("[NULL, '2025-02-30']")),
        ("Tuple(date Date, n UInt8)", Parameter::typed("('2025-02-30', 1)")),
        ("Map(Date, UInt8)", BTreeMap::from([("2025-00-01", 1)]).into()),
        ("Map(String, Array(DateTime))", Parameter::typed("{'k': [4294967296]}")),
        ("Array(UInt8)", Parameter::typed("[1, 256]")),
    ];
    for (ty, value) in cases {
        let error = db.client.query(format!("SELECT {{v:{ty}}}")).param("v", value).execute().await.expect_err(ty);
        assert_eq!(error.kind(), ErrorKind::Value, "{ty}: {error}");
    }
}

async fn a_time_arrives_as_it_is_meant(db: Scratch) {
    let mut cases: Vec<(&str, Parameter, &str)> = vec![
        ("Date", "2024-02-29".into(), "2024-02-29"),
        ("Date32", 19_600_304.into(), "1960-03-04"),
        ("DateTime('Asia/Tokyo')", "2025-03-04".into(), "2025-03-04 00:00:00"),
        ("DateTime('Asia/Tokyo')", "2025-03-04T05:06".into(), "2025-03-04 05:06:00"),
        ("DateTime('Asia/Tokyo')", "2025-03-04T05:06:07.000Z".into(), "2025-03-04 14:06:07"),
        ("DateTime('Europe/Berlin')", "2025-10-26T02:30:00+01:00".into(), "2025-10-26 02:30:00"),
        ("DateTime('UTC')", 0.into(), "1970-01-01 00:00:00"),
        ("Nullable(DateTime('UTC'))", Parameter::typed("1741064767"), "2025-03-04 05:06:07"),
        ("DateTime64(3, 'UTC')", 1_741_064_767_089_i64.into(), "2025-03-04 05:06:07.089"),
        ("DateTime64(3, 'UTC')", 1_741_064_767.5.into(), "2025-03-04 05:06:07.500"),
        ("DateTime64(3, 'UTC')", "1960-03-04T05:06:07.25-02:30".into(), "1960-03-04 07:36:07.250"),
        ("DateTime64(3, 'UTC')", "2290-03-04T05:06:07Z".into(), "2290-03-04 05:06:07.000"),
        (
            "Array(Nullable(DateTime64(3, 'UTC')))",
            Parameter::typed("[1741064767, NULL, '2025-03-04', '2025-03-04T05:06:07+01:00']"),
            "['2025-03-04 05:06:07.000',NULL,'2025-03-04 00:00:00.000','2025-03-04 04:06:07.000']",
        ),
        (
            "Map(String, Tuple(Bool, DateTime('UTC')))",
            Parameter::typed(r"{'a\'b': (true, '2025-03-04T05:06:07Z')}"),
            r"{'a\'b':(true,'2025-03-04 05:06:07')}",
        ),
    ];
    if db.release() >= (25, 8) {
        cases.push(("Time", "10:30".into(), "10:30:00"));
        cases.push(("Time64(3)", 3600.5.into(), "01:00:00.500"));
    }
    for (ty, value, expected) in cases {
        let query = db.client.query(format!("SELECT toString({{v:{ty}}})")).param("v", value);
        assert_eq!(shown(query).await, expected, "{ty}");
    }
    let both = "SELECT toString({v:DateTime('UTC')}), toString({v:Date})";
    assert_eq!(shown(db.client.query(both).param("v", "2025-03-04")).await, "2025-03-04 00:00:00\t2025-03-04");
    let late = db.client.query("SELECT {v:String}, {v:Date}").param("v", "2200-01-01").execute().await;
    assert_eq!(late.unwrap_err().kind(), ErrorKind::Value);
}

#[tokio::test]
async fn a_bound_list_of_texts_loses_no_digits() {
    let db = scratch().await;
    let bound = |text| {
        let mut lists = ListBuilder::new(StringBuilder::new());
        lists.append_value([Some(text)]);
        let values = RecordBatch::try_from_iter([("v", Arc::new(lists.finish()) as ArrayRef)]).unwrap();
        db.client.query("SELECT toString({v:Array(DateTime('UTC'))})").prepare().bind(&values).unwrap().remove(0)
    };
    assert_eq!(shown(bound("2025-03-04T05:06:07+01:00")).await, "['2025-03-04 04:06:07']");
    assert_eq!(bound("2025-03-04 05:06:07.5").execute().await.unwrap_err().kind(), ErrorKind::Value);
}

async fn a_parameter_may_have_the_name_of_any_setting(db: Scratch) {
    let names = db.text("SELECT name FROM system.settings").await;
    let placeholders: Vec<_> = names.lines().map(|name| format!("{{{name}:UInt8}}")).collect();
    let query = db.client.query(format!("SELECT arraySum([{}])", placeholders.join(",")));
    let query = names.lines().fold(query, |query, name| query.param(name, 1));
    assert_eq!(shown(query).await, placeholders.len().to_string());

    let page =
        "SELECT number + {limit_:UInt8}, '{limit:UInt8}' FROM numbers(9) LIMIT { limit : UInt8 } OFFSET {offset:UInt8}";
    let page = db.client_of("reader").await.query(page).param("limit", 1).param("limit_", 10).param("offset", 3);
    assert_eq!(shown(page.param("max_threads", "unused")).await, "13\t{limit:UInt8}");
}

async fn views_and_inline_data_keep_their_text(db: Scratch) {
    db.run("CREATE TABLE t (s String) ENGINE = Memory").await;
    for sql in [
        "CREATE VIEW v AS SELECT {limit:UInt8} AS n",
        "INSERT INTO t FORMAT TSV\n{limit:String}",
        "INSERT INTO t VALUES ({limit:String})",
    ] {
        db.client.query(sql).param("limit", 7).execute().await.unwrap();
    }
    assert_eq!(db.text("SELECT n FROM v(limit = 3)").await, "3");
    assert_eq!(db.text("SELECT s FROM t ORDER BY s").await, "7\n{limit:String}");
}

async fn clauses_for_local_files_are_refused(db: Scratch) {
    db.run("CREATE TABLE outfile (s String) ENGINE = Memory").await;
    for (sql, advice) in [
        ("SELECT 1 into /* here */ outfile 'a.csv' FORMAT CSV", "--output"),
        ("SHOW TABLES INTO OUTFILE 'a.csv'", "--output"),
        ("INSERT INTO outfile FROM INFILE 'a.csv' SELECT 'x'", "`insert`"),
    ] {
        let error = db.client.query(sql).execute().await.unwrap_err();
        assert!(error.kind() == ErrorKind::Usage && error.to_string().contains(advice), "{sql}: {error}");
    }
    db.client.query("INSERT INTO outfile FORMAT TSV\nFROM INFILE 'a' INTO OUTFILE 'b'").execute().await.unwrap();
    assert_eq!(shown(db.client.query("SELECT s FROM outfile")).await, "FROM INFILE 'a' INTO OUTFILE 'b'");
}

#[cfg(feature = "cli-lite")]
#[tokio::test]
async fn the_command_says_what_it_leaves_out() {
    let db = scratch().await;
    for (clauses, note) in [
        ("WITH TOTALS", "the totals are not written"),
        ("SETTINGS extremes = 1", "the extremes are not written"),
        ("SETTINGS format_csv_delimiter = ';'", "format_csv_delimiter reaches the server"),
    ] {
        let sql = format!("SELECT number AS n, count() AS c FROM numbers(1) GROUP BY n {clauses}");
        let output = crate::command::arrowhouse(&db, &["query", &sql, "--format=csv"]).output().unwrap();
        assert_eq!(output.stdout, b"n,c\n0,1\n");
        assert!(String::from_utf8_lossy(&output.stderr).contains(note), "{output:?}");
    }
}

async fn a_far_float_is_exact_or_refused(db: Scratch) {
    for float in [f64::MAX, 1.2345678901234567e200, -3e-310, 1e67] {
        let same =
            db.client.query(format!("SELECT throwIf(reinterpretAsUInt64({{x:Float64}}) != {})", float.to_bits()));
        match same.param("x", float).execute().await {
            Ok(_) => {}
            Err(error) if db.release() < (26, 11) && float != 1e67 => assert!(error.to_string().contains("misreads")),
            Err(error) => panic!("{float:e}: {error}"),
        }
    }
}
