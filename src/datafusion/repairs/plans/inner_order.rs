//! DataFusion drops the `ORDER BY` of a subquery, a query of `WITH` or a view. Here it lasts through projections,
//! filters, limits and windows: its keys travel as further columns, up to the step that depends on the order.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{Result, internal_err, plan_err};
use datafusion::config::ConfigOptions;
use datafusion::logical_expr::{
    Aggregate, Distinct, DistinctOn, Expr, Filter, Limit, LogicalPlan, Projection, Sort, SortExpr, SubqueryAlias,
    Window, WindowFrameUnits,
};

use crate::datafusion::hooks::Rewritten;
use crate::datafusion::steps::{all_columns, project, unaliased};

const ORDERED_AGGREGATES: [&str; 5] = ["array_agg", "string_agg", "first_value", "last_value", "nth_value"];
const ORDERED_WINDOWS: [&str; 4] = ["row_number", "lag", "lead", "ntile"];
/// These take no `ORDER BY`. Combinators and parameters may follow each name.
const ORDERED_ON_SERVER: [&str; 5] = ["grouparray", "groupconcat", "group_concat", "deltasum", "any"];
const UNORDERED_KINDS: [&str; 7] = ["sorted", "intersect", "sample", "insertat", "timestamp", "heavy", "_value"];

pub(super) fn keep_sorts(options: &mut ConfigOptions) {
    options.sql_parser.enable_subquery_sort_elimination = false;
}

pub(super) fn carry(plan: LogicalPlan, _: &ConfigOptions) -> Result<LogicalPlan> {
    Ok(sorted_last(plan)?.data.transform_down_with_subqueries(hand_order_to)?.data)
}

/// Removes the sorts whose order no step sees.
pub(super) fn drop_unseen(plan: LogicalPlan, _: &ConfigOptions) -> Result<LogicalPlan> {
    let dropped = plan.transform_up_with_subqueries(|step| match step {
        LogicalPlan::Join(_)
        | LogicalPlan::Union(_)
        | LogicalPlan::Aggregate(_)
        | LogicalPlan::Sort(_)
        | LogicalPlan::Distinct(_) => step.map_children(unsorted),
        _ => Ok(Transformed::no(step)),
    });
    Ok(dropped?.data)
}

fn unsorted(plan: LogicalPlan) -> Rewritten {
    match plan {
        LogicalPlan::Sort(Sort { input, fetch: None, .. }) => Ok(Transformed::yes(Arc::unwrap_or_clone(input))),
        _ if steps_to_sort(&plan).is_some_and(|steps| !has_limit(&steps)) => plan.map_children(unsorted),
        _ => Ok(Transformed::no(plan)),
    }
}

/// The steps above the sort that gives `plan` its order, if one does.
fn steps_to_sort(mut plan: &LogicalPlan) -> Option<Vec<&LogicalPlan>> {
    let mut steps = Vec::new();
    loop {
        let input = match plan {
            LogicalPlan::Sort(_) => return Some(steps),
            LogicalPlan::Projection(Projection { input, .. })
            | LogicalPlan::Filter(Filter { input, .. })
            | LogicalPlan::SubqueryAlias(SubqueryAlias { input, .. })
            | LogicalPlan::Limit(Limit { input, .. })
            | LogicalPlan::Window(Window { input, .. }) => input,
            _ => return None,
        };
        steps.push(plan);
        plan = input;
    }
}

fn has_limit(steps: &[&LogicalPlan]) -> bool {
    steps.iter().any(|step| matches!(step, LogicalPlan::Limit(_)))
}

/// Whether DataFusion may spread the step's rows over partitions.
fn may_shuffle(step: &LogicalPlan) -> bool {
    match step {
        LogicalPlan::Projection(projection) => {
            projection.expr.iter().any(|expr| !matches!(unaliased(expr), Expr::Column(_)))
        }
        _ => matches!(step, LogicalPlan::Filter(_) | LogicalPlan::Window(_)),
    }
}

fn sorted_last(plan: LogicalPlan) -> Rewritten {
    if !steps_to_sort(&plan).is_some_and(|steps| steps.into_iter().any(may_shuffle)) {
        return Ok(Transformed::no(plan));
    }
    Ok(Transformed::yes(project(Keyed::of(&plan)?.sorted(None), all_columns(&plan))?))
}

fn hand_order_to(step: LogicalPlan) -> Rewritten {
    if matches!(step, LogicalPlan::Limit(_) | LogicalPlan::Copy(_) | LogicalPlan::Analyze(_)) {
        return step.map_children(sorted_last);
    }
    let Some(steps) = step.inputs().first().and_then(|input| steps_to_sort(input)) else {
        return Ok(Transformed::no(step));
    };
    if let LogicalPlan::Aggregate(aggregate) = &step
        && !has_limit(&steps)
    {
        aggregate.aggr_expr.iter().try_for_each(refuse_on_server)?;
    }
    let ordered = match &step {
        LogicalPlan::Window(window) if window.window_expr.iter().any(needs_order) => {
            project(Keyed::of(&step)?.plan, all_columns(&step))?
        }
        LogicalPlan::Aggregate(aggregate) if aggregate.aggr_expr.iter().any(needs_order) => {
            let input = Keyed::of(&aggregate.input)?;
            let calls = aggregate.aggr_expr.iter().map(|call| input.ordered(call)).collect();
            LogicalPlan::Aggregate(Aggregate::try_new(input.plan.into(), aggregate.group_expr.clone(), calls)?)
        }
        LogicalPlan::Distinct(Distinct::On(distinct)) if distinct.sort_expr.is_none() => {
            let input = Keyed::of(&distinct.input)?;
            let keys = distinct.on_expr.iter().map(|key| key.clone().sort(true, false)).chain(input.keys()).collect();
            let ordered = DistinctOn { sort_expr: Some(keys), input: input.plan.into(), ..distinct.clone() };
            LogicalPlan::Distinct(Distinct::On(ordered))
        }
        _ => return Ok(Transformed::no(step)),
    };
    Ok(Transformed::yes(ordered))
}

fn is_ordered_on_server(name: &str) -> bool {
    let rest = ORDERED_ON_SERVER.iter().find_map(|family| name.strip_prefix(family));
    rest.is_some_and(|rest| !UNORDERED_KINDS.iter().any(|kind| rest.starts_with(kind)))
}

fn refuse_on_server(call: &Expr) -> Result<()> {
    match unaliased(call) {
        Expr::AggregateFunction(call) if is_ordered_on_server(call.func.name()) => {
            plan_err!("{} would not see the ORDER BY of its subquery: write array_agg or first_value", call.func.name())
        }
        _ => Ok(()),
    }
}

/// Whether the call depends on the order of its rows, and names none.
fn needs_order(call: &Expr) -> bool {
    match unaliased(call) {
        Expr::AggregateFunction(call) => {
            call.params.order_by.is_empty() && !call.params.distinct && ORDERED_AGGREGATES.contains(&call.func.name())
        }
        Expr::WindowFunction(call) => {
            let (name, frame) = (call.fun.name(), &call.params.window_frame);
            let is_whole = frame.start_bound.is_unbounded() && frame.end_bound.is_unbounded();
            let minds_order = !is_whole || ORDERED_AGGREGATES.contains(&name) || ORDERED_WINDOWS.contains(&name);
            call.params.order_by.is_empty() && frame.units == WindowFrameUnits::Rows && minds_order
        }
        _ => false,
    }
}

/// The rows of a sorted plan in any order, with the keys of its sort as their last columns.
struct Keyed {
    plan: LogicalPlan,
    order: Vec<SortExpr>,
}

impl Keyed {
    fn of(plan: &LogicalPlan) -> Result<Self> {
        let LogicalPlan::Sort(sort) = plan else { return Self::through_steps(plan) };
        let keys = sort.expr.iter().enumerate();
        let keys = keys.map(|(at, key)| unaliased(&key.expr).clone().alias(format!("__order_{at}")));
        let plan = project(sort.input.as_ref().clone(), all_columns(&sort.input).into_iter().chain(keys).collect())?;
        let mut keyed = Self { plan, order: sort.expr.clone() };
        if sort.fetch.is_some() {
            keyed.plan = keyed.sorted(sort.fetch);
        }
        Ok(keyed)
    }

    fn through_steps(plan: &LogicalPlan) -> Result<Self> {
        let steps = steps_to_sort(plan).unwrap_or_default();
        let Some(sort) = steps.last().and_then(|step| step.inputs().pop()) else {
            return internal_err!("the plan has no sort to keep");
        };
        steps.into_iter().rev().try_fold(Self::of(sort)?, Self::then)
    }

    fn then(self, step: &LogicalPlan) -> Result<Self> {
        let keys = self.keys().into_iter().map(|key| key.expr);
        let plan = match step {
            LogicalPlan::Projection(projection) => {
                project(self.plan, projection.expr.iter().cloned().chain(keys).collect())?
            }
            LogicalPlan::Limit(limit) => LogicalPlan::Limit(Limit { input: self.sorted(None).into(), ..limit.clone() }),
            LogicalPlan::Window(window) => {
                // The calls of one step have to share their order.
                let (ordered, others): (Vec<_>, Vec<_>) = window.window_expr.iter().partition(|call| needs_order(call));
                let mut plan = self.plan.clone();
                for calls in [others, ordered].into_iter().filter(|calls| !calls.is_empty()) {
                    let calls = calls.into_iter().map(|call| self.ordered(call)).collect();
                    plan = LogicalPlan::Window(Window::try_new(calls, plan.into())?);
                }
                project(plan, all_columns(step).into_iter().chain(keys).collect())?
            }
            _ => step.with_new_exprs(step.expressions(), vec![self.plan])?,
        };
        Ok(Self { plan, order: self.order })
    }

    fn keys(&self) -> Vec<SortExpr> {
        let mut columns = all_columns(&self.plan);
        let keys = columns.split_off(columns.len() - self.order.len());
        self.order.iter().zip(keys).map(|(order, key)| order.with_expr(key)).collect()
    }

    fn sorted(&self, fetch: Option<usize>) -> LogicalPlan {
        LogicalPlan::Sort(Sort { expr: self.keys(), input: self.plan.clone().into(), fetch })
    }

    fn ordered(&self, call: &Expr) -> Expr {
        let mut ordered = unaliased(call).clone();
        match &mut ordered {
            Expr::AggregateFunction(function) if needs_order(call) => function.params.order_by = self.keys(),
            Expr::WindowFunction(function) if needs_order(call) => function.params.order_by = self.keys(),
            _ => return call.clone(),
        }
        let (table, name) = call.qualified_name();
        ordered.alias_qualified(table, name)
    }
}

#[cfg(test)]
mod tests {
    #[tokio::test]
    async fn datafusion_drops_the_order_of_a_subquery() {
        let sql = "SELECT * FROM (SELECT * FROM (VALUES (1), (2)) AS v (x) ORDER BY x DESC) LIMIT 1";
        super::super::plain::assert_wrong(sql, "2").await;
    }
}
