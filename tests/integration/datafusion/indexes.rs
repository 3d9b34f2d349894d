//! Pushed filters let the server skip rows, and skip none that belong to the answer.

use arrowhouse::datafusion::common::ScalarValue;
use arrowhouse::datafusion::physical_plan::{ExecutionPlan, collect};
use arrowhouse::datafusion::prelude::{DataFrame, SessionContext, col, lit};
use arrowhouse::datafusion::{TableOptions, set_up};

use super::{explain, rows, session_at};
use crate::support::{Scratch, on_each_release, show};

on_each_release!(
    ordinary_questions_read_few_rows,
    a_bound_on_a_float_keeps_nan,
    a_filter_that_is_always_null_passes_a_set_index,
    float_literals_keep_every_bit,
    ranges_keep_the_rows_around_a_change_of_clocks
);

async fn session(db: &Scratch, user: &str, pushdown: bool) -> SessionContext {
    let ctx = session_at(&db.url(user, ""), TableOptions::default().pushdown(pushdown)).await;
    set_up(&ctx);
    ctx
}

fn rows_read(plan: &dyn ExecutionPlan) -> usize {
    let own =
        plan.metrics().and_then(|metrics| metrics.sum_by_name("server_rows_read")).map_or(0, |rows| rows.as_usize());
    own + plan.children().into_iter().map(|child| rows_read(child.as_ref())).sum::<usize>()
}

async fn ordinary_questions_read_few_rows(db: Scratch) {
    let indexes = "ny TYPE minmax; t3 TYPE minmax; lat TYPE minmax; msg TYPE ngrambf_v1(4, 1024, 2, 0); \
        tags TYPE bloom_filter; codes TYPE bloom_filter; mapValues(attrs) TYPE bloom_filter";
    let indexes = indexes.split("; ").enumerate().map(|(at, index)| format!("INDEX i{at} {index} GRANULARITY 1, "));
    db.run(&format!(
        "CREATE TABLE t (id UInt32, ts DateTime, ny DateTime('America/New_York'), t3 DateTime64(3), svc String, \
         lat Float64, msg String, tags Array(String), attrs Map(String, String), codes Array(UInt16), {} \
         PROJECTION a (SELECT svc, count(), sum(id), avg(lat) GROUP BY svc), \
         PROJECTION b (SELECT toStartOfDay(ts), count() GROUP BY toStartOfDay(ts))) \
         ENGINE = MergeTree PARTITION BY toYear(ts) ORDER BY ts SETTINGS index_granularity = 256 \
         AS WITH toDateTime('2025-06-01') + number * 900 AS t, number = 25000 AS rare \
         SELECT number, t, t, t, toString(number % 3), if(rare, 9999, 1), if(rare, 'disk timeout', 'fine'), \
         [if(rare, 'rare', 'a')], map('pod', if(rare, 'z', 'p')), [if(rare, 404, 200)] FROM numbers(50000)",
        indexes.collect::<String>()
    ))
    .await;
    let (oracle, ctx) = (session(&db, "default", false).await, session(&db, "default", true).await);
    let filters = [
        "CAST(ts AS DATE) = '2026-02-03'",
        "CAST(ny AS DATE) = '2026-03-08'",
        "date_trunc('week', ny) = '2026-02-02T00:00:00-05:00'",
        "date_trunc('hour', t3) IN ('2026-02-03', '2026-03-03', '2026-04-03', '2026-05-03')",
        "extract(month FROM ts) = 2 AND extract(year FROM ts) = 2026",
        "extract(epoch FROM t3) BETWEEN 1770000000 AND 1770003600",
        "ts + INTERVAL '1 hour' < '2025-06-02'",
        "ts >= (SELECT max(ts) - INTERVAL '1 day' FROM t)",
        "lat BETWEEN 5000 AND 10000",
        "lat > 5000",
        "lat <= 0.5",
        "contains(msg, 'timeout')",
        "array_has(tags, 'rare')",
        "array_has(codes, 404)",
        "array_has_any(codes, [404, 500])",
        "attrs['pod'] = 'z'",
    ];
    let others = [
        "SELECT count(*), min(ts), max(ts) FROM t",
        "SELECT svc, count(*), sum(id), avg(lat) FROM t GROUP BY 1 ORDER BY 1",
        "SELECT date_trunc('day', ts), count(*) FROM t GROUP BY 1 ORDER BY 1",
        "SELECT id, tanh(lat) FROM t ORDER BY ts DESC LIMIT 3",
    ];
    let mut failures = Vec::new();
    for sql in filters
        .map(|filter| format!("SELECT count(*), max(id) FROM t WHERE {filter}"))
        .into_iter()
        .chain(others.map(String::from))
    {
        let plan = ctx.sql(&sql).await.unwrap().create_physical_plan().await.unwrap();
        assert_eq!(
            show(&collect(plan.clone(), ctx.task_ctx()).await.unwrap()),
            show(&oracle.sql(&sql).await.unwrap().collect().await.unwrap()),
            "{sql}"
        );
        failures.extend(
            Some(rows_read(plan.as_ref())).filter(|rows| *rows > 5000).map(|rows| format!("{sql} read {rows} rows")),
        );
    }
    assert_eq!(failures, [""; 0]);
}

async fn a_bound_on_a_float_keeps_nan(db: Scratch) {
    db.run(
        "CREATE TABLE t (id UInt32, x Nullable(Float64), INDEX i x TYPE minmax GRANULARITY 1, \
         PROJECTION p (SELECT id % 2, sum(x) GROUP BY id % 2)) ENGINE = MergeTree ORDER BY id \
         SETTINGS index_granularity = 4 AS SELECT number, if(number = 9, 9999, 1) FROM numbers(20)",
    )
    .await;
    let ctx = session(&db, "odd", true).await;
    let [above, below] = ["x > 5000", "x < 0"].map(|bound| format!("SELECT id FROM t WHERE {bound} ORDER BY id"));
    assert!(explain(&ctx, &above).await.contains("isNaN(sum("));
    assert_eq!([rows(&ctx, &above).await, rows(&ctx, &below).await], ["9", ""]);
    db.run("INSERT INTO t VALUES (20, 1), (21, nan), (22, -nan), (23, NULL)").await;
    assert_eq!([rows(&ctx, &above).await, rows(&ctx, &below).await], ["9;21", "22"]);
}

async fn a_filter_that_is_always_null_passes_a_set_index(db: Scratch) {
    db.run(
        "CREATE TABLE t (id UInt8, words Array(String), INDEX i id TYPE set(3)) ENGINE = MergeTree ORDER BY () \
         AS SELECT 1, ['a']",
    )
    .await;
    let ctx = session(&db, "default", true).await;
    for filter in ["array_has(words, CAST(NULL AS VARCHAR))", "(SELECT max(id) FROM t WHERE id > 5) > 1"] {
        assert_eq!(rows(&ctx, &format!("SELECT count(*) FROM t WHERE {filter}")).await, "0", "{filter}");
    }
}

async fn float_literals_keep_every_bit(db: Scratch) {
    db.run(
        "CREATE TABLE t ENGINE = MergeTree ORDER BY x AS SELECT number AS id, \
         if(id % 2, reinterpretAsFloat64(cityHash64(id)), cityHash64(id) / 1e17) AS x, toFloat32(1 / id) AS y FROM numbers(200)",
    )
    .await;
    let table = session(&db, "odd", true).await.table("t").await.unwrap();
    let batches = table.clone().collect().await.unwrap();
    for (at, name) in [(1, "x"), (2, "y")] {
        let values = batches.iter().flat_map(|batch| {
            (0..batch.num_rows()).map(move |row| lit(ScalarValue::try_from_array(batch.column(at), row).unwrap()))
        });
        let found = table.clone().filter(col(name).in_list(values.collect(), false)).unwrap();
        assert_eq!(found.count().await.unwrap(), 200, "{name}");
    }
}

async fn ids(frame: DataFrame) -> String {
    show(&frame.select_columns(&["id"]).unwrap().sort_by(vec![col("id")]).unwrap().collect().await.unwrap())
}

/// St John's went back over midnight until 2011, Havana repeats midnight, and Apia left out a day.
async fn ranges_keep_the_rows_around_a_change_of_clocks(db: Scratch) {
    let (oracle, ctx) = (session(&db, "default", false).await, session(&db, "odd", true).await);
    for (zone, change) in
        [("America/St_Johns", 1_289_097_060), ("America/Havana", 1_730_610_000), ("Pacific/Apia", 1_325_239_200)]
    {
        db.run(&format!(
            "CREATE OR REPLACE TABLE t ENGINE = MergeTree ORDER BY ts SETTINGS index_granularity = 2 AS SELECT number AS id, \
             toDateTime({change} + (number - 20) * abs(number - 20) * 299, '{zone}') AS ts FROM numbers(41)"
        ))
        .await;
        for function in ["CAST(ts AS DATE)", "date_trunc('day', ts)", "date_trunc('hour', ts)"] {
            let frame =
                async |ctx: &SessionContext| ctx.sql(&format!("SELECT id, {function} AS x FROM t")).await.unwrap();
            let (local, pushed) = (frame(&oracle).await, frame(&ctx).await);
            let near =
                local.clone().filter(col("id").between(lit(18), lit(24))).unwrap().select_columns(&["x"]).unwrap();
            for batch in near.distinct().unwrap().collect().await.unwrap() {
                for x in
                    (0..batch.num_rows()).map(|row| lit(ScalarValue::try_from_array(batch.column(0), row).unwrap()))
                {
                    for filter in
                        [col("x").eq(x.clone()), col("x").lt(x.clone()), col("x").gt(x.clone()), col("x").not_eq(x)]
                    {
                        let kept = async |frame: &DataFrame| ids(frame.clone().filter(filter.clone()).unwrap()).await;
                        assert_eq!(kept(&pushed).await, kept(&local).await, "{zone}: {function}: {filter}");
                    }
                }
            }
        }
        for (month, day) in [(11, 6), (11, 7), (11, 3), (12, 29), (12, 30), (12, 31)] {
            let parts = format!("extract(day FROM ts) = {day} AND extract(month FROM ts) = {month}");
            let sql = format!(
                "SELECT id FROM t WHERE {parts} AND extract(year FROM ts) = extract(year FROM from_unixtime({change})) ORDER BY id"
            );
            assert_eq!(rows(&ctx, &sql).await, rows(&oracle, &sql).await, "{zone}: {sql}");
        }
    }
}
