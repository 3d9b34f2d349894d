//! Which dynamic filters have reached the right scan, or the right place beneath a sort.
//!
//! DataFusion passes a filter down a plan by the names of its columns. Where two columns share a name, as `a.id` and
//! `b.id` do above a join, it takes the first. A scan that obeyed such a filter would lose rows.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::common::Result;
use datafusion::config::ConfigOptions;
use datafusion::datasource::source::DataSourceExec;
use datafusion::physical_expr::expressions::DynamicFilterPhysicalExpr;
use datafusion::physical_expr::utils::collect_columns;
use datafusion::physical_expr::{PhysicalExpr, conjunction, split_conjunction};
use datafusion::physical_plan::execution_plan::replace_children_if_necessary;
use datafusion::physical_plan::filter::{FilterExec, FilterExecBuilder};
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::union::UnionExec;

use super::source::ClickHouseSource;
use crate::datafusion::hooks::Plan;

/// Whether `filter` comes from the operator right above. Any operator between gives it new children.
pub(super) fn came_directly(filter: &Arc<dyn PhysicalExpr>) -> bool {
    let children = filter.children().into_iter().cloned().collect();
    filter.clone().with_new_children(children).is_ok_and(|passed_on| *passed_on != **filter)
}

/// For each filter that is on its way down, by its id, the columns that it may have been given by mistake.
type SuspectColumns = HashMap<u64, HashSet<String>>;

/// Lets scans use the filters that passed other operators, if their names were unambiguous all the way.
pub(super) fn check_routing(plan: Plan, _: &ConfigOptions) -> Result<Plan> {
    check(plan, SuspectColumns::new())
}

fn check(plan: Plan, mut suspects: SuspectColumns) -> Result<Plan> {
    if let Some(scan) = plan.downcast_ref::<DataSourceExec>()
        && let Some(source) = scan.data_source().downcast_ref::<ClickHouseSource>()
    {
        let source = source.trusting(|filter| is_trusted(filter, &suspects));
        return Ok(Arc::new(scan.clone().with_data_source(Arc::new(source))));
    }
    let plan = without_unsafe_terms(plan, &suspects)?;
    let ambiguous = ambiguous_inputs(&plan);
    for columns in suspects.values_mut() {
        if let Some(projection) = plan.downcast_ref::<ProjectionExec>() {
            let outputs = projection.expr().iter().filter(|output| columns.contains(&output.alias));
            *columns = outputs.flat_map(|output| names(&output.expr)).collect();
        }
        columns.extend(ambiguous.iter().cloned());
    }
    // An operator's own filter names its input by position. The next operator down goes by name.
    let repeated_inputs: HashSet<_> = plan.children().into_iter().flat_map(|child| repeated(&[child])).collect();
    let own = plan.dynamic_expressions_produced().into_iter().filter_map(|filter| filter.expression_id());
    suspects.extend(own.map(|id| (id, repeated_inputs.clone())));
    let children =
        plan.children().into_iter().map(|child| check(child.clone(), suspects.clone())).collect::<Result<_>>()?;
    replace_children_if_necessary(plan, children)
}

fn is_trusted(filter: &Arc<dyn PhysicalExpr>, suspects: &SuspectColumns) -> bool {
    let columns = filter.expression_id().and_then(|id| suspects.get(&id));
    columns.is_some_and(|columns| filter.children().into_iter().flat_map(names).all(|name| !columns.contains(&name)))
}

/// DataFusion obeys a dynamic filter itself beneath a sort. On floats that loses -0, and on a dictionary of integers it
/// makes the join fail.
fn without_unsafe_terms(plan: Plan, suspects: &SuspectColumns) -> Result<Plan> {
    let Some(filter) = plan.downcast_ref::<FilterExec>() else { return Ok(plan) };
    let is_plain = |key: &Arc<dyn PhysicalExpr>| {
        key.data_type(&filter.input().schema())
            .is_ok_and(|ty| !ty.is_floating() && !matches!(ty, DataType::Dictionary(..)))
    };
    let (safe, dropped): (Vec<_>, Vec<_>) =
        split_conjunction(filter.predicate()).into_iter().cloned().partition(|term| {
            !term.is::<DynamicFilterPhysicalExpr>()
                || (is_trusted(term, suspects) && term.children().into_iter().all(is_plain))
        });
    if dropped.is_empty() {
        return Ok(plan);
    }
    Ok(Arc::new(FilterExecBuilder::from(filter).with_predicate(conjunction(safe)).build()?))
}

fn names(expr: &Arc<dyn PhysicalExpr>) -> Vec<String> {
    collect_columns(expr).iter().map(|column| column.name().to_owned()).collect()
}

/// The names under which `plan` could hand a filter to another column than was meant.
fn ambiguous_inputs(plan: &Plan) -> HashSet<String> {
    let children = plan.children();
    if !plan.is::<UnionExec>() {
        return repeated(&children);
    }
    let mut ambiguous = HashSet::new();
    for child in children {
        let (own, union) = (child.schema(), plan.schema());
        let moved = own.fields().iter().zip(union.fields()).filter(|(own, union)| own.name() != union.name());
        ambiguous.extend(moved.map(|(own, _)| own.name().clone()).chain(repeated(&[child])));
    }
    ambiguous
}

fn repeated(plans: &[&Plan]) -> HashSet<String> {
    let mut seen = HashSet::new();
    let fields = plans.iter().flat_map(|plan| plan.schema().fields().to_vec());
    fields.map(|field| field.name().clone()).filter(|name| !seen.insert(name.clone())).collect()
}
