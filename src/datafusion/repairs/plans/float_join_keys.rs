//! A join finds -0 equal to 0, but the keys that it hands to a Parquet scan are compared by their bits. So in a plan
//! with such a join on floats, no join hands any down.

use datafusion::common::Result;
use datafusion::common::tree_node::TreeNode;
use datafusion::physical_plan::joins::HashJoinExec;

use crate::datafusion::files::ParquetScan;

pub(super) fn joins_parquet_on_floats(join: &HashJoinExec) -> Result<bool> {
    let schema = join.right().schema();
    let has_float = join.on().iter().any(|(_, key)| key.data_type(&schema).is_ok_and(|key| key.is_floating()));
    Ok(has_float && join.right().exists(|step| Ok(ParquetScan::of(step).is_some()))?)
}

#[cfg(test)]
mod tests {
    #[tokio::test]
    async fn datafusion_loses_negative_zero() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("zeros.parquet").display().to_string();
        // The larger side is the one that is handed keys.
        let sql = format!(
            "SET datafusion.execution.parquet.pushdown_filters = true; \
             COPY (SELECT CAST('-0' AS DOUBLE) AS f FROM range(400)) TO '{file}'; \
             CREATE EXTERNAL TABLE zeros STORED AS PARQUET LOCATION '{file}'; \
             CREATE TABLE zero AS SELECT CAST(0 AS DOUBLE) AS g; \
             SELECT count(*) FROM zero JOIN zeros ON f = g"
        );
        super::super::plain::assert_wrong(&sql, "400").await;
    }
}
