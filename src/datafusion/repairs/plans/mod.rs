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

use datafusion::config::ConfigOptions;
use datafusion::sql::sqlparser::ast::VisitMut;

pub(in crate::datafusion) use self::nested_values::plan_values;
#[cfg(feature = "ballista")]
pub(in crate::datafusion) use self::{float_extremes::Extreme, percentile_weights::Percentile};
use crate::datafusion::hooks::{Hooks, LastSteps, Planner, Rewrite, hook};
use crate::datafusion::walk::change_expressions;

pub(super) fn set_options(options: &mut ConfigOptions) {
    short_cuts::turn_off(options);
    inner_order::keep_sorts(options);
    nullable_inputs::allow(options);
    using_keys::keep_spans(options);
}

pub(super) fn install(hooks: &mut Hooks) {
    namesakes::install(hooks);
    hooks.relation_planners.insert(0, hook("using_keys", using_keys::plan_joins));
    let passes = &mut hooks.analyzer.rules;
    passes.insert(0, hook("using_keys", using_keys::merge_planned_keys));
    passes.push(hook("inner_order", inner_order::carry));
    passes.push(hook("assumed_uniqueness", assumed_uniqueness::keep_group_keys));
    passes.push(hook("counted_sets", counted_sets::number_duplicates));
    passes.push(hook("empty_scalars", empty_scalars::make_nullable));
    passes.push(hook("subqueries", subqueries::lower));
    passes.push(hook("unseen_order", inner_order::drop_unseen));
    mend_optimizers(hooks);
}

pub(super) fn mend_optimizers(hooks: &mut Hooks) {
    assumed_uniqueness::install(hooks);
    hooks.skip_if("eliminate_group_by_constant", cast_keys::names_clash);
    hooks.skip_if("single_distinct_aggregation_to_group_by", cast_keys::names_clash);
    hooks.skip_if("extract_leaf_expressions", leaf_projections::is_intricate);
    hooks.wrap("push_down_leaf_projections", leaf_projections::keeping_columns);
    null_safe_joins::install(hooks);
    hooks.add_before("eliminate_duplicated_expr", "drop_repeated_sort_keys", repeated_sort_keys::in_aggregates);
    hooks.wrap("push_down_filter", sinking_filters::hold_back);
    filters_by_name::install(hooks);
    hooks.keep_keys_if(float_join_keys::joins_parquet_on_floats);
    hooks.keep_keys_if(nested_join_keys::joins_on_nested_keys);
    hooks.wrap_physical("EnsureRequirements", pages::page_by_page);
}

/// Adds the repairs of steps that stay in DataFusion. Its optimizer would undo them, and the server needs none.
pub(in crate::datafusion) fn with_local_repairs(inner: Planner) -> Planner {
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
pub(in crate::datafusion) fn respell(node: &mut impl VisitMut) {
    nested_values::in_inserts(node);
    change_expressions(node, super::values::without_nulls);
    change_expressions(node, default_frames::spell_out);
    change_expressions(node, row_values::as_structs);
    let _ = node.visit(&mut using_keys::Parenthesize);
}
