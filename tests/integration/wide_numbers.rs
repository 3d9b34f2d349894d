//! The 512-bit numbers of 26.12.

use std::sync::Arc;

use arrowhouse::arrow::array::{
    ArrayRef, BooleanArray, Decimal128Array, Float64Array, Int64Array, RecordBatch, StringArray, UInt64Array,
};
use arrowhouse::arrow::datatypes::DataType;
use arrowhouse::{ErrorKind, ReadOptions};

use crate::support::{LATEST, NEWEST, Scratch, scratch_on, server_of, show, shown};

const LEAST: &str = "bitShiftLeft(toInt512(1), 511)";
const GREATEST: &str = "bitNot(toUInt512(0))";

async fn scratch() -> Scratch {
    scratch_on(server_of(LATEST)).await
}

/// The table `t`, with the ends of each range.
async fn filled() -> Scratch {
    let db = scratch().await;
    db.run(
        "CREATE TABLE t (id UInt8, i Int512, u Nullable(UInt512), d Decimal(100, 20), fine Decimal512(153), \
         list Array(Nullable(Decimal(77, 1))), map Map(Int512, UInt512)) ENGINE = MergeTree ORDER BY i",
    )
    .await;
    let (long, fine) = (format!("{}.5", "9".repeat(80)), format!("-0.{}", "9".repeat(153)));
    db.run(&format!(
        "INSERT INTO t VALUES (1, {LEAST}, {GREATEST}, '-{long}', '{fine}', [1.5, NULL], map(-1, 2)), \
         (2, bitNot({LEAST}), NULL, '{long}', 0, [], map()), (3, 9, 0, 1.5, 0.25, [0], map()), (4, 10, 7, 10, 0, [], map())"
    ))
    .await;
    db
}

async fn rows_of(db: &Scratch, table: &str) -> String {
    db.text(&format!("SELECT * FROM {table} ORDER BY id FORMAT TSVWithNamesAndTypes")).await
}

fn batch(values: ArrayRef) -> RecordBatch {
    RecordBatch::try_from_iter([("v", values)]).unwrap()
}

#[tokio::test]
async fn they_are_read_with_every_digit() {
    let db = filled().await;
    let sql = "SELECT i, ifNull(u, 0), d, fine FROM t ORDER BY id";
    let schema = db.client.query(sql).read_options(ReadOptions::default().widen_decimals(true)).schema().await.unwrap();
    let types: Vec<_> = schema.fields().iter().map(|field| field.data_type().clone()).collect();
    assert_eq!(types, [DataType::FixedSizeBinary(64), DataType::FixedSizeBinary(64), DataType::Utf8, DataType::Utf8]);
    assert_eq!(shown(db.client.query("SELECT toInt512(-2)")).await, format!("fe{}", "ff".repeat(63)));
    let portable = db.client.query(sql).read_options(ReadOptions::default().portable(true));
    assert_eq!(shown(portable).await, db.text(sql).await);
}

#[tokio::test]
async fn what_is_read_goes_back_unchanged() {
    let db = filled().await;
    db.run(
        "CREATE TABLE mixed (id UInt8, v Variant(Int512, Decimal(100, 20), String), listed Dynamic, \
         shared Dynamic(max_types = 0), j JSON(i Int512, d Decimal(100, 20))) ENGINE = Memory",
    )
    .await;
    db.run("INSERT INTO mixed (id, v, listed, shared) SELECT id, i, u, d FROM t").await;
    db.run("INSERT INTO mixed SELECT id + 4, d, d, i, format('{{\"i\":{},\"d\":\"{}\"}}', i, d) FROM t").await;
    for table in ["t", "mixed"] {
        let batches = db.client.query(format!("SELECT * FROM {table}")).collect().await.unwrap();
        db.run("DROP TABLE IF EXISTS back").await;
        db.client.create_table("back", batches[0].schema()).execute().await.unwrap();
        db.client.insert("back").batches(batches).await.unwrap();
        assert_eq!(rows_of(&db, "back").await, rows_of(&db, table).await);
    }

    let texts = |sql| db.client.query(sql).read_options(ReadOptions::default().portable(true)).collect();
    let batches = texts("SELECT id, shared FROM mixed WHERE id IN (5, 6) ORDER BY id").await.unwrap();
    assert_eq!(show(&batches), db.text("SELECT id + 4, i FROM t WHERE id < 3 ORDER BY id").await);
    db.run("TRUNCATE back").await;
    db.client.insert("back").batches(batches).await.unwrap();
    assert_eq!(db.text("SELECT DISTINCT dynamicType(shared) FROM back").await, "Int512");
}

#[tokio::test]
async fn other_numbers_fit_exactly_or_are_refused() {
    let db = scratch().await;
    let text = |text: &str| batch(Arc::new(StringArray::from(vec![text])));
    let float = |value: f64| batch(Arc::new(Float64Array::from(vec![value])));
    let integer = |value: i64| batch(Arc::new(Int64Array::from(vec![value])));
    let cents = |cents| batch(Arc::new(Decimal128Array::from(vec![cents]).with_precision_and_scale(9, 2).unwrap()));
    let read = async |value: &str| db.client.query(format!("SELECT {value} AS v")).collect().await.unwrap().remove(0);
    let (range, digits, invalid) = (Err("outside the range"), Err("would lose digits"), Err("is not a value"));
    let (power, nines) = (format!("{:.0}", 2_f64.powi(400)), "9".repeat(154));
    for (ty, values, expected) in [
        ("Int512", integer(i64::MIN), Ok("-9223372036854775808")),
        ("UInt512", batch(Arc::new(UInt64Array::from(vec![u64::MAX]))), Ok("18446744073709551615")),
        ("UInt512", batch(Arc::new(BooleanArray::from(vec![true]))), Ok("1")),
        ("UInt512", integer(-1), range),
        ("Int512", cents(-300), Ok("-3")),
        ("Int512", cents(301), digits),
        ("Int512", float(2_f64.powi(400)), Ok(&*power)),
        ("Int512", float(1e200), range),
        ("Int512", float(f64::NAN), invalid),
        ("UInt512", text(&nines), Ok(&*nines)),
        ("Int512", text(&nines), invalid),
        ("Decimal(153, 150)", integer(-999), Ok("-999")),
        ("Decimal(153, 150)", integer(1000), range),
        ("Decimal(153, 150)", float(0.1), Ok("0.1")),
        ("Decimal(80, 1)", cents(-150), Ok("-1.5")),
        ("Decimal(80, 1)", cents(151), digits),
        ("Decimal(80, 1)", text("-1.50"), Ok("-1.5")),
        ("Int512", read("toInt256(-5)").await, Ok("-5")),
        ("Int8", read("toInt512(-5)").await, Ok("-5")),
        ("Decimal(9, 1)", read("toDecimal512('2.5', 100)").await, Ok("2.5")),
        ("UInt512", read("toInt512(-5)").await, range),
        ("Int512", read(GREATEST).await, range),
        ("Int256", read("bitNot(toUInt256(0))").await, range),
    ] {
        db.run(&format!("CREATE OR REPLACE TABLE t (v {ty}) ENGINE = Memory")).await;
        let outcome = db.client.insert("t").batch(values).await;
        match (outcome, expected) {
            (Ok(_), Ok(stored)) => assert_eq!(db.text("SELECT v FROM t").await, stored, "{ty}"),
            (Err(error), Err(cause)) => assert!(error.to_string().contains(cause), "{ty}: {error}"),
            (outcome, _) => panic!("{ty}: {outcome:?} for {expected:?}"),
        }
    }
}

#[tokio::test]
async fn parameters_arrive_exactly_or_are_refused() {
    let db = filled().await;
    let greatest = db.text(&format!("SELECT {GREATEST}")).await;
    let query = |ty: &str, value: &str| db.client.query(format!("SELECT toString({{v:{ty}}})")).param("v", value);
    assert_eq!(shown(query("UInt512", &greatest)).await, greatest);
    for (ty, value) in [("Int512", &*greatest), ("UInt512", "-1"), ("Decimal512(1)", "0.25")] {
        assert_eq!(query(ty, value).execute().await.unwrap_err().kind(), ErrorKind::Value, "{ty}");
    }
    let values = db.client.query("SELECT i, u, d, list FROM t WHERE id = 1").collect().await.unwrap().remove(0);
    let prepared = db.client.query("SELECT id FROM t WHERE i = ? AND u = ? AND d = ? AND list[1] = (?)[1]").prepare();
    assert_eq!(shown(prepared.bind(&values).unwrap().remove(0)).await, "1");
}

#[tokio::test]
async fn an_older_release_gets_their_digits() {
    let (db, older) = (filled().await, scratch_on(server_of(NEWEST)).await);
    let sql = "SELECT id, i, u, d FROM t ORDER BY id";
    let batches = db.client.query(sql).collect().await.unwrap();
    older.client.create_table("t", batches[0].schema()).execute().await.unwrap();
    older.client.insert("t").batches(batches).await.unwrap();
    assert_eq!(older.text(sql).await, db.text(sql).await);
}

#[cfg(feature = "store")]
#[tokio::test(flavor = "multi_thread")]
async fn files_and_copies_keep_them() {
    use arrowhouse::store::Files;

    let (db, folder) = (filled().await, tempfile::tempdir().unwrap());
    for extension in ["parquet", "arrow", "native", "csv", "tsv", "jsonl"] {
        let file = folder.path().join(format!("t.{extension}"));
        db.client.query("SELECT * FROM t ORDER BY id").export(&file).await.unwrap();
        db.run("DROP TABLE IF EXISTS back").await;
        if ["csv", "tsv", "jsonl"].contains(&extension) {
            db.run("CREATE TABLE back AS t").await;
        } else {
            db.client.create_table("back", Files::open([&file]).await.unwrap().schema()).execute().await.unwrap();
        }
        db.client.insert("back").import(&file).await.unwrap_or_else(|error| panic!("{extension}: {error}"));
        assert_eq!(rows_of(&db, "back").await, rows_of(&db, "t").await, "{extension}");
    }
    let lines = std::fs::read_to_string(folder.path().join("t.jsonl")).unwrap();
    assert_eq!(lines.lines().nth(2), Some(r#"{"id":3,"i":9,"u":0,"d":1.5,"fine":0.25,"list":[0],"map":{}}"#));

    let target = scratch().await;
    db.client.copy_table("t", &target.client).create(true).execute().await.unwrap();
    assert_eq!(rows_of(&target, "t").await, rows_of(&db, "t").await);
}

#[cfg(feature = "datafusion")]
#[tokio::test(flavor = "multi_thread")]
async fn datafusion_compares_their_values() {
    use arrowhouse::datafusion::prelude::SessionContext;
    use arrowhouse::datafusion::{TableOptions, run_sql, set_up};

    let db = filled().await;
    let greatest = db.text(&format!("SELECT {GREATEST}")).await;
    for pushdown in [true, false] {
        let ctx = SessionContext::new();
        set_up(&ctx);
        let table = db.client.table_with("t", TableOptions::default().pushdown(pushdown)).await.unwrap();
        ctx.register_table("t", table).unwrap();
        let answer = async |sql: &str| match async { run_sql(&ctx, sql).await?.collect().await }.await {
            Ok(batches) => Ok(show(&batches)),
            Err(error) => Err(error.to_string()),
        };
        let mut wrong = Vec::new();
        for sql in [
            "SELECT i, d, fine FROM t ORDER BY i DESC",
            "SELECT id FROM (SELECT id, d AS x FROM t) ORDER BY x LIMIT 3",
            "SELECT min(i), max(i), min(u), max(u), max(d), count(DISTINCT fine) FROM t WHERE id > 1",
            "SELECT id % 2 AS k, max(d) AS m FROM t GROUP BY k HAVING max(d) > 1 ORDER BY m",
            "SELECT id FROM t WHERE i > 9 ORDER BY id",
            "SELECT id FROM t WHERE i <= '9' ORDER BY id",
            "SELECT id FROM t WHERE d BETWEEN 1.25 AND 10 ORDER BY id",
            "SELECT id FROM t WHERE d = '1.50' OR i IN (10, 11) ORDER BY id",
            "SELECT id FROM t WHERE d = 10",
            "SELECT id FROM t WHERE u < i ORDER BY id",
            &format!("SELECT id FROM t WHERE u = '{greatest}'"),
            "SELECT a.id, b.id FROM t a JOIN t b ON a.i = b.i ORDER BY a.id, b.id",
            "SELECT id FROM t WHERE i IN (SELECT id + 6 FROM t) ORDER BY id",
            "SELECT id FROM t WHERE i = (SELECT max(i) FROM t)",
            "SELECT id, rank() OVER (ORDER BY i) FROM t ORDER BY id",
            "SELECT CASE WHEN id = 3 THEN d ELSE d END FROM t ORDER BY id",
        ] {
            let (found, expected) = (answer(sql).await, db.text(sql).await);
            if found.as_ref() != Ok(&expected) {
                wrong.push(format!("{sql}\n{found:?}\n{expected:?}"));
            }
        }
        assert!(wrong.is_empty(), "{}", wrong.join("\n\n"));
        let just_below = "SELECT id FROM t WHERE d > 1.49999999999999999999 AND id > 2 ORDER BY id";
        assert_eq!(answer(just_below).await.unwrap(), "3\n4");
        assert_eq!(answer("SELECT id FROM t WHERE id > 2 ORDER BY CAST(i AS TEXT)").await.unwrap(), "4\n3");
        assert!(answer("SELECT greatest(i, d) FROM t").await.unwrap_err().contains("512-bit"));
        for sql in ["SELECT sum(i) FROM t", "SELECT avg(d) FROM t", "SELECT i + 1 FROM t"] {
            assert!(answer(sql).await.is_err(), "{sql}");
        }

        db.run("CREATE OR REPLACE TABLE back AS t").await;
        ctx.register_table("back", db.client.table("back").await.unwrap()).unwrap();
        answer("INSERT INTO back SELECT * FROM t").await.unwrap();
        assert_eq!(rows_of(&db, "back").await, rows_of(&db, "t").await);
    }
}
