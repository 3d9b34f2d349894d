//! Computed values: the server gives DataFusion's own answer, for the ordinary user and the odd one.

use arrowhouse::datafusion::common::ScalarValue;
use arrowhouse::datafusion::error::Result;
use arrowhouse::datafusion::logical_expr::{Volatility, create_udf};
use arrowhouse::datafusion::prelude::{DataFrame, SessionContext, col, lit};
use arrowhouse::datafusion::{TableOptions, set_up};

use super::expression_cases::{self as cases, Cases};
use super::{explain, rows, session_at};
use crate::support::{Scratch, scratch};

async fn session(db: &Scratch, user: &str, pushdown: bool) -> SessionContext {
    let ctx = session_at(&db.url(user, ""), TableOptions::default().pushdown(pushdown)).await;
    set_up(&ctx);
    ctx
}

/// The column `x`, in the order of the column `id`. Floats compare by their bits.
async fn values(frame: DataFrame) -> Result<Vec<(ScalarValue, ScalarValue)>> {
    let mut values = Vec::new();
    for batch in frame.collect().await? {
        let cell = |column, row| ScalarValue::try_from_array(batch.column(column), row).unwrap();
        values.extend((0..batch.num_rows()).map(|row| (cell(0, row), cell(1, row))));
    }
    values.sort_by(|left, right| left.0.partial_cmp(&right.0).unwrap());
    Ok(values)
}

/// Whether DataFusion only renames the columns that arrive.
async fn is_pushed(ctx: &SessionContext, sql: &str) -> bool {
    let plan = explain(ctx, sql).await;
    let mut projections = plan.lines().filter_map(|line| line.split_once("ProjectionExec: expr="));
    projections.all(|(_, list)| list.trim() == "[c0@0 as id, c1@1 as x]")
}

/// The first column is the sorting key and the scalars have skip indexes, in tiny granules, so that a wrong use of an
/// index loses rows.
async fn create_table(db: &Scratch, cases: &Cases) {
    let (mut columns, mut values) = (String::new(), String::new());
    for (name, ty, array) in cases.columns {
        columns += &format!(", {name} {ty}");
        if !["Array", "Map", "Tuple"].iter().any(|nested| ty.starts_with(nested)) {
            columns += &format!(", INDEX range_of_{name} {name} TYPE minmax GRANULARITY 1");
        }
        values += &format!(", {array}[cityHash64(number, '{name}') % length({array}) + 1]");
    }
    db.run(&format!(
        "CREATE TABLE t (id UInt8{columns}) ENGINE = MergeTree ORDER BY {} \
         SETTINGS index_granularity = 4, allow_nullable_key = 1 AS SELECT number{values} FROM numbers(160) \
         SETTINGS allow_suspicious_low_cardinality_types = 1",
        cases.columns[0].0
    ))
    .await;
}

/// Compares the values of `sql`, and then the rows that filters on them keep.
async fn compare(oracle: &SessionContext, pushing: &[SessionContext], sql: &str) -> Result<Option<String>> {
    let expected = values(oracle.sql(sql).await?).await.map_err(|error| error.context("without pushdown"))?;
    for ctx in pushing {
        let got = values(ctx.sql(sql).await?).await?;
        if got != expected {
            return Ok(Some(format!("(got, expected) = {:?}", got.iter().zip(&expected).find(|(a, b)| a != b))));
        }
    }
    let pivot = expected.iter().map(|(_, x)| x).find(|x| !x.is_null() && !x.data_type().is_nested());
    for filter in pivot.into_iter().flat_map(|x| [col("x").lt(lit(x.clone())), col("x").gt_eq(lit(x.clone()))]) {
        let kept = async |ctx: &SessionContext| values(ctx.sql(sql).await?.filter(filter.clone())?).await;
        // DataFusion fails to plan a few of these filters, such as one on a negated key.
        let Ok(expected) = kept(oracle).await else { continue };
        if expected != kept(&pushing[0]).await? {
            return Ok(Some(format!("{filter} keeps other rows")));
        }
    }
    Ok(None)
}

async fn agree(cases: Cases) {
    let db = scratch().await;
    create_table(&db, &cases).await;
    let oracle = session(&db, "default", false).await;
    let pushing = [session(&db, "default", true).await, session(&db, "odd", true).await];
    let queries =
        |list: &'static str| list.split_terminator(';').map(|x| format!("SELECT id, {} AS x FROM t", x.trim()));
    let mut problems = Vec::new();
    for (list, pushed) in [(cases.pushed, true), (cases.local, false)] {
        for sql in queries(list) {
            match compare(&oracle, &pushing, &sql).await.unwrap_or_else(|error| Some(error.to_string())) {
                Some(problem) => problems.push(format!("{sql}: {problem:.400}")),
                None if is_pushed(&pushing[0], &sql).await != pushed => {
                    problems.push(format!("{sql}: pushed is not {pushed}"))
                }
                None => {}
            }
        }
    }
    for sql in queries(cases.failing) {
        for ctx in pushing.iter().chain([&oracle]) {
            if values(ctx.sql(&sql).await.unwrap()).await.is_ok() {
                problems.push(format!("{sql}: no error"));
            }
        }
    }
    assert!(problems.is_empty(), "{}", problems.join("\n"));
}

#[tokio::test]
async fn integers() {
    agree(cases::INTEGERS).await;
}

#[tokio::test]
async fn floats() {
    agree(cases::FLOATS).await;
}

#[tokio::test]
async fn decimals() {
    agree(cases::DECIMALS).await;
}

#[tokio::test]
async fn texts() {
    agree(cases::TEXTS).await;
}

#[tokio::test]
async fn dates_and_timestamps() {
    agree(cases::TIMES).await;
}

#[tokio::test]
async fn zones() {
    agree(cases::ZONES).await;
}

#[tokio::test]
async fn nested_values() {
    agree(cases::NESTED).await;
}

#[tokio::test]
async fn every_character_changes_case_alike() {
    let db = scratch().await;
    let letters: String = ('\0'..'\u{20000}')
        .filter(|c| c.is_alphabetic())
        .filter(|c| c.is_lowercase() || !c.to_lowercase().eq([*c]))
        .collect();
    db.run(&format!("CREATE VIEW t AS SELECT 0 AS id, materialize('{letters}') AS s")).await;
    let (oracle, pushing) = (session(&db, "default", false).await, [session(&db, "default", true).await]);
    for sql in ["SELECT id, upper(s) AS x FROM t", "SELECT id, lower(s) AS x FROM t"] {
        assert!(is_pushed(&pushing[0], sql).await);
        assert!(rows(&oracle, sql).await == rows(&pushing[0], sql).await, "{sql}");
    }
}

#[tokio::test]
async fn a_function_that_takes_a_built_in_name_stays_local() {
    use arrowhouse::arrow::datatypes::DataType::Utf8View;
    let db = scratch().await;
    db.run("CREATE VIEW t AS SELECT 'quiet' AS s").await;
    let ctx = session(&db, "default", true).await;
    let unchanged = std::sync::Arc::new(|args: &[_]| Ok(Clone::clone(&args[0])));
    ctx.register_udf(create_udf("upper", vec![Utf8View], Utf8View, Volatility::Immutable, unchanged));
    assert_eq!(rows(&ctx, "SELECT upper(s) FROM t WHERE upper(s) = 'quiet'").await, "quiet");
}

#[tokio::test]
async fn one_field_of_a_tuple_is_read_alone() {
    let db = scratch().await;
    db.run("CREATE TABLE t (p Tuple(n UInt8, wide String)) ENGINE = MergeTree ORDER BY () SETTINGS min_bytes_for_wide_part = 0 \
            AS SELECT (7, repeat('x', 1000)) FROM numbers(1000)").await;
    let ctx = session_at(&db.url("default", "setting.max_bytes_to_read=100000"), TableOptions::default()).await;
    set_up(&ctx);
    assert_eq!(rows(&ctx, "SELECT p['n'] FROM t").await, ["7"; 1000].join(";"));
    super::assert_fails(&ctx, "SELECT p FROM t", "max bytes").await;
}
