//! Faults in what an expression computes.
//!
//! [`analysis`] runs the repairs of types, before DataFusion's coercion. [`simplification`] runs those that keep its
//! simplifier from a wrong rewrite. [`origin`], [`scope`] and [`wrapper`] are their tools. Each other file is one fault.

mod analysis;
mod origin;
mod scope;
mod simplification;
mod wrapper;

mod any_of_array;
mod computed_members;
mod correlations;
mod decimal_literals;
mod decimal_overflow;
mod decimals_beside_floats;
mod dictionaries;
mod dollar_signs;
mod durations;
mod fine_intervals;
mod fine_times;
mod float_zeros;
mod guarded_branches;
mod identities;
mod in_lists;
mod instants;
mod integers_beside_floats;
mod intervals;
mod literal_columns;
mod literal_on_left;
mod long_literals;
mod lossy_casts;
mod lost_offsets;
mod mistaken_types;
mod mixed_times;
mod named_parameters;
mod narrow_integers;
mod null_arrays;
mod null_defaults;
mod null_elements;
mod nulls_in_sorted_arrays;
mod numbers_as_text;
mod parameter_types;
mod pattern_shortcuts;
mod quoted_decimals;
mod quotients;
mod rounded_literals;
mod rounded_types;
mod row_comparisons;
mod shifted_groups;
mod short_times;
mod similar_to;
mod span_parameters;
mod spelt_identifiers;
mod stored_floats;
mod text_defaults;
mod time_formats;
mod times_in_arrays;
mod unix_seconds;
mod unsigned_counts;
mod unsigned_elements;
mod wall_casts;
mod wall_times;
mod whole_decimals;
mod whole_logarithms;
mod year_ranges;

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::execution::{FunctionRegistry, SessionState};
use datafusion::logical_expr::Statement::Prepare;
use datafusion::logical_expr::{DdlStatement, LogicalPlan, ScalarUDF};
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast;

pub(crate) use self::decimal_overflow::CHECKED;
pub(crate) use self::long_literals::keep_digits;
pub(crate) use self::lossy_casts::KEPT;
pub(crate) use self::mistaken_types::{has_fraction, refuse_day_number, refuse_other_paths};
pub(crate) use self::narrow_integers::SIGNED;
pub(super) use self::null_elements::without_nulls;
pub(super) use self::simplification::shield_simplifier;
pub(crate) use self::span_parameters::type_spans;
use crate::datafusion::hooks::{Hooks, hook};
use crate::datafusion::walk::{Queries, change_expressions};

/// The name of the analyzer's pass that repairs types.
pub(super) const PASS: &str = "sql_types";

pub(super) fn register_functions(state: &mut SessionState) {
    let patched = [text_defaults::coalesce()].into_iter().chain(null_defaults::functions());
    for function in functions().chain(patched).chain(unsigned_elements::searches()) {
        // It cannot fail.
        let _ = state.register_udf(function);
    }
    any_of_array::tell_calls_apart(state);
}

pub(super) fn install(hooks: &mut Hooks) {
    hooks.expr_planners.insert(0, Arc::new(unsigned_elements::Positions));
    hooks.expr_planners.push(Arc::new(correlations::AroundTheMean));
    hooks.expr_planners.push(hook("early_types", analysis::give_early_types));
    hooks.analyzer.rules.insert(0, hook(PASS, analysis::give_types));
    shield_simplifier(hooks);
}

/// The functions that the repairs can leave in a plan.
pub(crate) fn functions() -> impl Iterator<Item = Arc<ScalarUDF>> {
    let wrappers = [
        &CHECKED,
        &KEPT,
        &SIGNED,
        &decimal_literals::WRITTEN,
        &similar_to::AS_REGEX,
        &intervals::LENGTH,
        &stored_floats::SHORTEST,
        &stored_floats::SINGLE,
        &lost_offsets::WITHOUT_OFFSET,
        &wall_casts::OWN_DAY,
        &short_times::WITH_SECONDS,
        &dollar_signs::ESCAPED,
        &any_of_array::QUANTIFIED,
        &numbers_as_text::PLAIN,
        &numbers_as_text::IN_ORDER,
    ];
    wrappers.into_iter().map(|wrapper| wrapper.function())
}

/// Plans a statement, with the repairs that no hook of a session reaches.
pub(crate) async fn statement_to_plan(state: &SessionState, mut statement: Statement) -> Result<LogicalPlan> {
    change_expressions(&mut Queries(&mut statement), long_literals::mark);
    named_parameters::hide(&mut statement);
    let declares_types = matches!(&statement, Statement::Statement(inner)
        if matches!(&**inner, ast::Statement::Prepare { data_types, .. } if !data_types.is_empty()));
    match state.statement_to_plan(statement).await? {
        // DataFusion coerces a view's types without the session's analyzer.
        view @ LogicalPlan::Ddl(DdlStatement::CreateView(_)) => analysis::give_types(view, state.config_options()),
        LogicalPlan::Statement(Prepare(prepare)) => {
            Ok(LogicalPlan::Statement(Prepare(parameter_types::repair(prepare, declares_types)?)))
        }
        other => Ok(other),
    }
}

/// The first cell of DataFusion's own answer, or its error.
#[cfg(test)]
async fn unrepaired(sql: &str) -> String {
    use arrow::util::display::{ArrayFormatter, FormatOptions};

    let context = datafusion::prelude::SessionContext::new();
    match async { context.sql(sql).await?.collect().await }.await {
        Ok(batches) => {
            let batch = batches.iter().find(|batch| batch.num_rows() > 0).unwrap();
            let options = FormatOptions::new().with_null("NULL");
            ArrayFormatter::try_new(batch.column(0), &options).unwrap().value(0).to_string()
        }
        Err(error) => error.to_string(),
    }
}
