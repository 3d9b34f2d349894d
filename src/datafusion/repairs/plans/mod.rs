//! Faults in which rows a plan gives, and in their order.

mod assumed_order;
mod assumed_uniqueness;
mod cast_keys;
mod counted_sets;
mod default_frames;
mod empty_batches;
mod empty_scalars;
mod filters_by_name;
mod float_extremes;
mod float_join_keys;
mod grouping_set_keys;
mod guarded_divisions;
mod hooks;
mod inner_order;
mod leaf_projections;
mod namesakes;
mod nested_join_keys;
mod nested_values;
mod null_safe_joins;
mod nullable_inputs;
mod offsets;
mod padded_constants;
mod pages;
mod percentile_weights;
#[cfg(test)]
mod plain;
mod repeated_sort_keys;
mod row_values;
mod short_cuts;
mod sinking_filters;
mod subqueries;
mod using_keys;

use std::sync::Arc;

use datafusion::execution::context::QueryPlanner;
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::sql::parser::{CopyToSource, Statement};
use datafusion::sql::sqlparser::ast::VisitMut;

#[cfg(feature = "ballista")]
pub(in crate::datafusion) use self::float_extremes::Extreme;
use self::hooks::{LastSteps, Pass, PhysicalRules, Rewrite, Rules};
pub(in crate::datafusion) use self::nested_values::ValuesPlanner;
#[cfg(feature = "ballista")]
pub(in crate::datafusion) use self::percentile_weights::Percentile;

const FIRST_PASS: &str = "using_keys";

pub(super) fn install(mut state: SessionState) -> SessionState {
    short_cuts::turn_off(state.config_mut().options_mut());
    inner_order::keep_sorts(state.config_mut().options_mut());
    nullable_inputs::allow(state.config_mut().options_mut());
    using_keys::keep_spans(state.config_mut().options_mut());
    // A session that moves to a cluster is set up a second time.
    if state.analyzer().rules.iter().any(|rule| rule.name() == FIRST_PASS) {
        return state;
    }
    state = namesakes::install(state);
    // It cannot fail.
    let _ = state.register_relation_planner(Arc::new(using_keys::UsingPlanner));

    let mut passes = state.analyzer().rules.clone();
    passes.insert(0, Arc::new(Pass(FIRST_PASS, using_keys::merge_planned_keys)));
    passes.push(Arc::new(Pass("inner_order", inner_order::carry)));
    passes.push(Arc::new(Pass("assumed_uniqueness", assumed_uniqueness::keep_group_keys)));
    passes.push(Arc::new(Pass("counted_sets", counted_sets::number_duplicates)));
    passes.push(Arc::new(Pass("empty_scalars", empty_scalars::make_nullable)));
    passes.push(Arc::new(Pass("subqueries", subqueries::lower)));
    passes.push(Arc::new(Pass("unseen_order", inner_order::drop_unseen)));
    with_optimizer_repairs(state).with_analyzer_rules(passes).build()
}

#[cfg(feature = "ballista")]
pub(super) fn on_scheduler(state: SessionState) -> SessionState {
    let planner = with_local_repairs(state.query_planner().clone());
    with_optimizer_repairs(state).with_query_planner(planner).build()
}

fn with_optimizer_repairs(state: SessionState) -> SessionStateBuilder {
    let mut rules = Rules(state.optimizers().to_vec());
    assumed_uniqueness::install(&mut rules);
    cast_keys::install(&mut rules);
    leaf_projections::install(&mut rules);
    null_safe_joins::install(&mut rules);
    repeated_sort_keys::install(&mut rules);
    sinking_filters::install(&mut rules);

    let mut physical_rules = PhysicalRules(state.physical_optimizers().to_vec());
    filters_by_name::install(&mut physical_rules);
    float_join_keys::install(&mut physical_rules);
    nested_join_keys::install(&mut physical_rules);
    pages::install(&mut physical_rules);

    SessionStateBuilder::new_from_existing(state)
        .with_optimizer_rules(rules.0)
        .with_physical_optimizer_rules(physical_rules.0)
}

/// Adds the repairs of steps that stay in DataFusion. Its optimizer would undo them, and the server needs none.
pub(in crate::datafusion) fn with_local_repairs(
    inner: Arc<dyn QueryPlanner + Send + Sync>,
) -> Arc<dyn QueryPlanner + Send + Sync> {
    let repairs: Vec<Rewrite> = vec![
        assumed_order::hide_order,
        grouping_set_keys::hide_constants,
        padded_constants::hide_constants,
        float_extremes::order_totally,
        percentile_weights::keep_digits,
        offsets::push_down,
        guarded_divisions::divide_last,
        empty_batches::skip,
    ];
    Arc::new(LastSteps { repairs, inner })
}

/// Respells what DataFusion's planner would get wrong before any of its hooks is asked.
pub(in crate::datafusion) fn respell(statement: &mut Statement) {
    match statement {
        Statement::Statement(statement) => respell_part(statement),
        Statement::Explain(explain) => respell(&mut explain.statement),
        Statement::CopyTo(copy) => {
            if let CopyToSource::Query(query) = &mut copy.source {
                respell_part(query);
            }
        }
        Statement::CreateExternalTable(_) | Statement::Reset(_) => {}
    }
}

fn respell_part(part: &mut impl VisitMut) {
    let _ = part.visit(&mut nested_values::InInserts);
    let _ = part.visit(&mut super::values::WithoutNulls);
    let _ = part.visit(&mut default_frames::SpeltOut);
    let _ = part.visit(&mut row_values::AsStructs);
    let _ = part.visit(&mut using_keys::Parenthesize);
}
