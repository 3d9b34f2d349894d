//! DataFusion can know that an expression is never NULL, and forget it once the plan is physical. It then refuses to
//! aggregate that column, though nothing is amiss. So the check is off.

use datafusion::config::ConfigOptions;

pub(super) fn allow(options: &mut ConfigOptions) {
    options.execution.skip_physical_aggregate_schema_check = true;
}

#[cfg(test)]
mod tests {
    #[tokio::test]
    async fn datafusion_disagrees_with_itself() {
        let sql =
            "SELECT sum(CASE WHEN (k > 1) IS TRUE OR x IS NULL THEN 1 END), max((k > 1) IS TRUE OR x IS NULL) FROM a";
        super::super::plain::assert_fails(sql).await;
    }
}
