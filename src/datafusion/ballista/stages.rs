//! Merges partitions wherever Ballista 55 would cut a plan into tasks that fail or give a wrong answer.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{JoinType, Result};
use datafusion::config::ConfigOptions;
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::joins::{HashJoinExec, NestedLoopJoinExec, PartitionMode};
use datafusion::physical_plan::limit::GlobalLimitExec;
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::sorts::sort_preserving_merge::SortPreservingMergeExec;
use datafusion::physical_plan::union::UnionExec;
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties, replace_children_if_necessary};

use crate::datafusion::hooks::Plan;

pub(super) fn safe_stages(plan: Plan, _: &ConfigOptions) -> Result<Plan> {
    let changed = plan.transform_up(|node| match node.children()[..] {
        _ if node.is::<UnionExec>() => node.map_children(merged_if_it_sorts),
        [build, probe] if needs_every_probe_row(node.as_ref()) => {
            let children = vec![build.clone(), in_one_task(probe.clone())];
            replace_children_if_necessary(node, children).map(Transformed::yes)
        }
        _ => Ok(Transformed::no(node)),
    });
    Ok(changed?.data)
}

/// A task's plan keeps a union's other branches with no partitions, and a sort of none panics. A branch that ends in a
/// merge gets a stage of its own instead.
fn merged_if_it_sorts(branch: Plan) -> Result<Transformed<Plan>> {
    if !branch.exists(|node| Ok(node.is::<SortExec>()))? {
        return Ok(Transformed::no(branch));
    }
    Ok(Transformed::yes(match branch.output_ordering().cloned() {
        Some(ordering) => Arc::new(SortPreservingMergeExec::new(ordering, branch)),
        None => Arc::new(CoalescePartitionsExec::new(branch)),
    }))
}

/// Such a join emits a build row by whether any probe row matched it. Each task would do that for its own share.
fn needs_every_probe_row(node: &dyn ExecutionPlan) -> bool {
    use JoinType::{Full, Left, LeftAnti, LeftMark, LeftSemi};
    let emits_build_rows =
        |join: &NestedLoopJoinExec| matches!(join.join_type(), Left | Full | LeftSemi | LeftAnti | LeftMark);
    let is_not_in = |join: &HashJoinExec| join.null_aware && *join.partition_mode() == PartitionMode::CollectLeft;
    node.downcast_ref().is_some_and(emits_build_rows) || node.downcast_ref().is_some_and(is_not_in)
}

/// The limit cuts nothing. It needs one partition, which keeps Ballista from optimizing the merge away.
fn in_one_task(plan: Plan) -> Plan {
    Arc::new(GlobalLimitExec::new(Arc::new(CoalescePartitionsExec::new(plan)), 0, None))
}
