//! A cast has the name of its operand, so two of DataFusion's rules fail on `GROUP BY k, CAST(k AS DOUBLE)`. They only
//! save work, so such a step stays as it is.

use datafusion::common::Result;
use datafusion::logical_expr::LogicalPlan;

pub(super) fn names_clash(plan: &LogicalPlan) -> Result<bool> {
    let LogicalPlan::Aggregate(aggregate) = plan else { return Ok(false) };
    let names: Vec<_> = aggregate.group_expr.iter().map(|key| key.schema_name().to_string()).collect();
    Ok(names.iter().enumerate().any(|(at, name)| names[..at].contains(name)))
}

#[cfg(test)]
mod tests {
    #[tokio::test]
    async fn datafusion_takes_a_cast_for_its_operand() {
        let sql = "SELECT k AS c0, CAST(k AS DOUBLE) AS c1, count(*) FROM a GROUP BY CAST(k AS DOUBLE), k";
        super::super::plain::assert_fails(sql).await;
    }
}
