//! DataFusion moves a sort, and the number of rows that it needs, beneath a `LIMIT` or `OFFSET`. That changes which
//! rows the page holds. So a page is planned on its own, and is a leaf while the sorts above it are placed.

use std::fmt;
use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{Result, Statistics};
use datafusion::config::ConfigOptions;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_optimizer::output_requirements::{OutputRequirementExec, OutputRequirements};
use datafusion::physical_plan::limit::GlobalLimitExec;
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties, StatisticsArgs, StatisticsContext,
};

use crate::datafusion::hooks::Plan;
use crate::datafusion::steps::replace;

pub(super) fn page_by_page(rule: &dyn PhysicalOptimizerRule, plan: Plan, config: &ConfigOptions) -> Result<Plan> {
    let sealed = seal(rule, plan, false, config)?.data;
    let open = |step: &Plan| step.downcast_ref().map(|SealedPage(page)| page.clone());
    Ok(replace(rule.optimize(sealed, config)?, open)?.data)
}

/// Plans and seals the topmost pages that something above wants sorted.
fn seal(
    rule: &dyn PhysicalOptimizerRule,
    plan: Plan,
    is_sorted_above: bool,
    config: &ConfigOptions,
) -> Result<Transformed<Plan>> {
    let is_sort = plan.is::<SortExec>();
    if is_sorted_above && (plan.is::<GlobalLimitExec>() || (is_sort && plan.fetch().is_some())) {
        let page = page_by_page(rule, OutputRequirements::new_add_mode().optimize(plan, config)?, config)?;
        let page = OutputRequirements::new_remove_mode().optimize(page, config)?;
        return Ok(Transformed::yes(Arc::new(SealedPage(page))));
    }
    let wants_order = plan.required_input_ordering().iter().any(Option::is_some);
    // The requirement of the whole plan only restates the sort beneath it.
    let sorts = is_sort || (wants_order && !plan.is::<OutputRequirementExec>());
    plan.map_children(|child| seal(rule, child, is_sorted_above || sorts, config))
}

#[derive(Debug)]
struct SealedPage(Plan);

impl DisplayAs for SealedPage {
    fn fmt_as(&self, format: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt_as(format, f)
    }
}

impl ExecutionPlan for SealedPage {
    fn name(&self) -> &str {
        "SealedPage"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.0.properties()
    }

    fn children(&self) -> Vec<&Plan> {
        Vec::new()
    }

    fn with_new_children(self: Arc<Self>, _: Vec<Plan>) -> Result<Plan> {
        Ok(self)
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn statistics_from_inputs(&self, _: &[Arc<Statistics>], arguments: &StatisticsArgs) -> Result<Arc<Statistics>> {
        StatisticsContext::new().compute(self.0.as_ref(), arguments)
    }

    fn execute(&self, partition: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        self.0.execute(partition, context)
    }
}

#[cfg(test)]
mod tests {
    #[tokio::test]
    async fn datafusion_cuts_a_page_that_it_sorts() {
        let sql = "SELECT x FROM (SELECT x, k FROM a ORDER BY x LIMIT 2 OFFSET 1) ORDER BY x, k";
        super::super::plain::assert_wrong(sql, "20;20").await;
    }
}
