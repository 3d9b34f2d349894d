//! What DataFusion answers without any repair.

use arrow::util::display::{ArrayFormatter, FormatOptions};
use datafusion::common::Result;
use datafusion::prelude::{SessionConfig, SessionContext};

const TABLES: [&str; 2] = [
    "CREATE TABLE a (k BIGINT, x BIGINT) AS VALUES (1, 10), (2, 20), (2, 20), (NULL, 30)",
    "CREATE TABLE b (k BIGINT, y BIGINT) AS VALUES (2, 5), (3, 6), (NULL, 7)",
];

/// The last result, with commas between cells and semicolons between rows.
async fn answer(statements: &str) -> Result<String> {
    let context = SessionContext::new_with_config(SessionConfig::new().with_target_partitions(1));
    let mut batches = Vec::new();
    for statement in TABLES.into_iter().chain(statements.split(';')) {
        batches = context.sql(statement).await?.collect().await?;
    }
    let options = FormatOptions::new().with_null("NULL");
    let mut rows = Vec::new();
    for batch in batches {
        let columns = batch.columns().iter().map(|column| ArrayFormatter::try_new(column, &options));
        let columns = columns.collect::<Result<Vec<_>, _>>()?;
        for row in 0..batch.num_rows() {
            rows.push(columns.iter().map(|column| column.value(row).to_string()).collect::<Vec<_>>().join(","));
        }
    }
    Ok(rows.join(";"))
}

/// Fails once DataFusion gives the `right` answer by itself.
pub(super) async fn assert_wrong(sql: &str, right: &str) {
    assert_ne!(answer(sql).await.unwrap(), right, "DataFusion has fixed this: delete the repair");
}

/// Fails once DataFusion neither refuses the query nor panics in it.
pub(super) async fn assert_fails(sql: &'static str) {
    let outcome = tokio::spawn(answer(sql)).await;
    assert!(!matches!(outcome, Ok(Ok(_))), "DataFusion has fixed this: delete the repair");
}
