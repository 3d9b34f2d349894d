//! Functions whose last digits may differ between the engines, and ordered lists. They run on the server all the same.

use arrowhouse::datafusion::prelude::SessionContext;

use super::sql_values::{check, session};
use super::{assert_fails, explain, rows};
use crate::support::{Scratch, on_each_release};

on_each_release!(real_functions, statistics_of_pairs, ordered_lists);

/// Each runs wholly on the server, and gives DataFusion's own rows to 12 digits.
async fn assert_close(db: &Scratch, queries: impl IntoIterator<Item = String>) {
    let (pushing, local) = (session(db, true).await, session(db, false).await);
    let cells = async |ctx: &SessionContext, sql: &str| {
        Vec::from_iter(rows(ctx, sql).await.split([',', ';']).map(String::from))
    };
    let is_close = |got: &String, want: &String| match (got.parse::<f64>(), want.parse::<f64>()) {
        (Ok(got), Ok(want)) if want.is_finite() => (got - want).abs() <= want.abs().max(1e-3) * 1e-12,
        _ => got == want,
    };
    let mut wrong = Vec::new();
    for sql in queries {
        let (got, want) = (cells(&pushing, &sql).await, cells(&local, &sql).await);
        if got.len() != want.len() || !got.iter().zip(&want).all(|(got, want)| is_close(got, want)) {
            wrong.push(format!("{sql}\n  got  {got:?}\n  want {want:?}"));
        }
        let plan = explain(&pushing, &sql).await;
        wrong.extend(plan.lines().find(|line| line.contains("stays local")).map(|line| format!("{sql}\n{line}")));
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

async fn real_functions(db: Scratch) {
    db.run(
        "CREATE TABLE t ENGINE = MergeTree ORDER BY id AS SELECT number AS id, [1000, 8, 27, 1, 0, -0., 0.5, -2.5, 1e-9, \
         1.0000001, 700, 1e300, inf, -inf, nan, -nan, NULL][number + 1]::Nullable(Float64) AS x FROM numbers(17)",
    )
    .await;
    let unary =
        "ln log2 log10 exp cbrt sin cos tan asin acos atan degrees radians".split(' ').map(|name| format!("{name}(x)"));
    let calls = unary.chain(
        [
            "power(x, 2)",
            "power(x, 0.5)",
            "power(1.5, x)",
            "power(-0.5, x)",
            "power(-3, x)",
            "power(x, 701)",
            "atan2(x, id)",
        ]
        .map(String::from),
    );
    // The comparison shows the sign of a NaN.
    assert_close(&db, calls.map(|call| format!("SELECT {call} AS y, {call} > 0.25 AS z FROM t ORDER BY id"))).await;
    let exact = [
        ("SELECT log(x), log10(x), log(10, x), power(x, 2) FROM t WHERE id = 0", "3.0,3.0,3.0,1000000.0"),
        (
            "SELECT log2(x) AS a, log(2, x) AS b, power(2, x), power(10, x) FROM t WHERE id = 1",
            "3.0,3.0,256.0,100000000.0",
        ),
        ("SELECT ln(x), exp(x - 1) FROM t WHERE id = 3", "0.0,1.0"),
    ];
    check(&db, &exact).await;
    assert_fails(&session(&db, true).await, "SELECT power(x, -1) FROM t", "negative power").await;
}

async fn statistics_of_pairs(db: Scratch) {
    db.run("CREATE TABLE t (id UInt8, k UInt8, y Nullable(Float64), x Nullable(Int64)) ENGINE = MergeTree ORDER BY id")
        .await;
    db.run(
        "INSERT INTO t VALUES (1, 1, 1.5, 1), (2, 1, 2.25, 2), (3, 1, 7, 4), (4, 1, NULL, 9), (5, 1, 9, NULL), (6, 2, 3, 5), \
         (7, 3, 1, 7), (8, 3, 2, 7), (9, 4, 0.1, 1), (10, 4, 0.1, 2), (11, 4, 0.1, 3), (12, 5, NULL, NULL)",
    )
    .await;
    let names = "corr covar_pop covar_samp regr_count regr_avgx regr_avgy regr_sxx regr_syy regr_sxy regr_slope regr_intercept regr_r2";
    let queries = names.split(' ').flat_map(|name| {
        [
            format!("SELECT {name}(y, x) AS a, {name}(y, x) FILTER (WHERE id > 1) AS b FROM t GROUP BY k ORDER BY k"),
            format!("SELECT {name}(y, x) FROM t WHERE id > 20"),
        ]
    });
    assert_close(&db, queries).await;
    check(&db, &[("SELECT round(corr(x + 1700000000, x), 6) FROM t WHERE k = 4 GROUP BY k", "1.0")]).await;
}

async fn ordered_lists(db: Scratch) {
    db.run("CREATE TABLE t (id UInt8, k UInt8, s Nullable(String), name String) ENGINE = MergeTree ORDER BY name")
        .await;
    db.run("INSERT INTO t VALUES (1, 1, 'b', 'z'), (2, 1, NULL, 'y'), (3, 1, 'a', 'x'), (4, 2, NULL, 'w'), (5, 3, '', 'v')").await;
    let cases = [
        ("SELECT string_agg(s, '-' ORDER BY id DESC) FROM t GROUP BY k ORDER BY k", "a-b;NULL;"),
        ("SELECT string_agg(name, '' ORDER BY s DESC NULLS LAST, id) FILTER (WHERE id > 1) FROM t", "xvyw"),
        ("SELECT string_agg(name, '' ORDER BY id) FROM t WHERE id > 9", "NULL"),
        ("SELECT array_agg(s ORDER BY name DESC) FROM t GROUP BY k ORDER BY k", "[b, NULL, a];[NULL];[]"),
        ("SELECT array_agg(id ORDER BY s NULLS FIRST, id) FROM t GROUP BY k ORDER BY k", "[2, 3, 1];[4];[5]"),
    ];
    check(&db, &cases).await;
    assert_close(&db, cases.map(|(sql, _)| sql.to_owned())).await;
}
