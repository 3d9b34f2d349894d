//! Two ways in which DataFusion 55 stops early under a `LIMIT`, and then gives other rows.

use datafusion::config::ConfigOptions;

pub(super) fn turn_off(options: &mut ConfigOptions) {
    // It repeats NaN, misplaces NULL, and can panic.
    options.optimizer.enable_topk_aggregation = false;
    // It cuts off rows that a window has to look ahead to.
    options.optimizer.enable_window_limits = false;
}

#[cfg(test)]
mod tests {
    #[tokio::test]
    async fn datafusion_panics_at_the_top_nans() {
        let sql =
            "SELECT DISTINCT CAST(v AS DOUBLE) AS f FROM (VALUES ('NaN'), ('NaN'), ('1')) t(v) ORDER BY f DESC LIMIT 2";
        super::super::plain::assert_fails(sql).await;
    }
}
