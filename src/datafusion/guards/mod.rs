//! Guards the local steps that DataFusion lets run without yielding, or keep and make rows without counting them.

mod copies;
mod growing;
mod repeats;
mod row_bytes;
mod slices;
mod stop;

use std::fmt;
use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_plan::aggregates::AggregateExec;
use datafusion::physical_plan::coop::CooperativeExec;
use datafusion::physical_plan::joins::{CrossJoinExec, HashJoinExec, NestedLoopJoinExec, SortMergeJoinExec};
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::unnest::UnnestExec;
use datafusion::physical_plan::windows::{BoundedWindowAggExec, WindowAggExec};
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties, replace_children_if_necessary,
};
use tokio_util::sync::CancellationToken;

pub(super) use self::growing::{guard_functions, unguarded};
use self::repeats::Repeats;
use super::hooks::Plan;
use super::memory;

/// It comes after the other rules, which would not see through its steps.
pub(super) fn guard_steps(plan: Plan, _: &ConfigOptions) -> Result<Plan> {
    Ok(plan.transform_up(|step| guarded(with_repeats_counted(step)?))?.data)
}

/// A step whose rows end in an error once `stop` is cancelled.
#[cfg(feature = "ballista")]
pub(super) fn stoppable(input: Plan, stop: CancellationToken) -> Plan {
    Arc::new(GuardExec { input, guard: Guard::Stop(stop) })
}

fn with_repeats_counted(step: Plan) -> Result<Plan> {
    let Some(repeats) = Repeats::of(&step) else { return Ok(step) };
    let guards = [Guard::Kept(repeats.clone()), Guard::Streamed(repeats)];
    let inputs = step.children().into_iter().cloned().zip(guards);
    let inputs = inputs.map(|(input, guard)| Arc::new(GuardExec { input, guard }) as Plan).collect();
    replace_children_if_necessary(step, inputs)
}

fn guarded(step: Plan) -> Result<Transformed<Plan>> {
    if step.is::<CrossJoinExec>() || step.is::<SortMergeJoinExec>() {
        return Ok(Transformed::yes(Arc::new(CooperativeExec::new(step))));
    }
    let constant_bytes = step.downcast_ref::<ProjectionExec>().map_or(0, copies::constant_bytes);
    let unnested = step.downcast_ref::<UnnestExec>().map_or(&[][..], UnnestExec::list_column_indices);
    let guard = match &step {
        _ if constant_bytes > 0 => Guard::Constants(constant_bytes),
        _ if !unnested.is_empty() => Guard::Unnest(unnested.iter().map(|list| list.index_in_input_schema).collect()),
        // These may find no row for a long time, so it would not help to yield between their results.
        join if join.is::<NestedLoopJoinExec>() || join.is::<HashJoinExec>() => Guard::Slice,
        window if window.is::<WindowAggExec>() => Guard::Reserve,
        window if window.is::<BoundedWindowAggExec>() => Guard::Watch,
        grouping if grouping.downcast_ref().is_some_and(collects_values) => Guard::Watch,
        _ => return Ok(Transformed::no(step)),
    };
    let mut inputs: Vec<_> = step.children().into_iter().cloned().collect();
    if let Some(streamed) = inputs.last_mut() {
        *streamed = Arc::new(GuardExec { input: streamed.clone(), guard });
    }
    replace_children_if_necessary(step, inputs).map(Transformed::yes)
}

/// Such a function counts the values that it keeps, but not the buffers that they hold on to.
fn collects_values(grouping: &AggregateExec) -> bool {
    let mut states = grouping.aggr_expr().iter().flat_map(|call| call.state_fields().unwrap_or_default());
    states.any(|state| state.data_type().is_nested())
}

#[derive(Clone, Debug)]
enum Guard {
    /// For a step that may work long on one batch.
    Slice,
    /// For a step that keeps all rows.
    Reserve,
    /// For a step that may keep more than it counts.
    Watch,
    /// For a step that gives each row constants of so many bytes.
    Constants(usize),
    /// For a step that unnests these columns.
    Unnest(Vec<usize>),
    /// For the two inputs of a join that copies these columns.
    Kept(Arc<Repeats>),
    Streamed(Arc<Repeats>),
    /// For a leaf of a task that can be cancelled.
    #[cfg_attr(not(feature = "ballista"), expect(dead_code))]
    Stop(CancellationToken),
}

#[derive(Debug)]
struct GuardExec {
    input: Plan,
    guard: Guard,
}

impl DisplayAs for GuardExec {
    fn fmt_as(&self, format: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match format {
            DisplayFormatType::TreeRender => write!(f, "guard={:?}", self.guard),
            _ => write!(f, "GuardExec: {:?}", self.guard),
        }
    }
}

impl ExecutionPlan for GuardExec {
    fn name(&self) -> &str {
        "GuardExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.input.properties()
    }

    fn maintains_input_order(&self) -> Vec<bool> {
        vec![true]
    }

    fn children(&self) -> Vec<&Plan> {
        vec![&self.input]
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, mut children: Vec<Plan>) -> Result<Plan> {
        Ok(Arc::new(Self { input: children.swap_remove(0), guard: self.guard.clone() }))
    }

    fn execute(&self, partition: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let input = self.input.execute(partition, context.clone())?;
        let batch_rows = context.session_config().batch_size();
        Ok(match &self.guard {
            Guard::Slice => slices::sliced(input),
            Guard::Reserve => memory::reserved(input, "a window function", context.memory_pool()),
            Guard::Watch => memory::watched(input, "an aggregate or a window function keeps too many rows"),
            Guard::Constants(bytes) => copies::before_constants(input, *bytes),
            Guard::Unnest(lists) => copies::before_unnest(input, lists.clone(), batch_rows),
            Guard::Kept(repeats) => repeats.clone().noted(input, partition),
            Guard::Streamed(repeats) => repeats.clone().checked(input, partition, batch_rows),
            Guard::Stop(token) => stop::until(input, token.clone()),
        })
    }
}
