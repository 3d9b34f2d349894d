//! A join hands the least and the greatest of its keys down the plan. That fails on a map, and loses an array that holds
//! NULL. So in a plan with a join on such keys, no join hands any down.

use datafusion::common::Result;
use datafusion::physical_plan::joins::HashJoinExec;

pub(super) fn joins_on_nested_keys(join: &HashJoinExec) -> Result<bool> {
    let schema = join.right().schema();
    Ok(join.on().iter().any(|(_, key)| key.data_type(&schema).is_ok_and(|key| key.is_nested())))
}

#[cfg(test)]
mod tests {
    #[tokio::test]
    async fn datafusion_has_no_least_map() {
        let sql = "CREATE TABLE maps AS SELECT map(['a'], [value]) AS m, value AS v FROM range(400); \
                   SELECT s.v FROM (SELECT m FROM maps LIMIT 2) AS few JOIN maps s ON few.m = s.m ORDER BY s.v DESC";
        super::super::plain::assert_fails(sql).await;
    }
}
