//! Lets the server do the first half of an aggregate that has to end in DataFusion.
//!
//! ```text
//! SELECT f(k), sum(x) FROM t GROUP BY 1    →    SELECT f(k), sum(s) FROM (SELECT k, sum(x) AS s FROM t GROUP BY k) GROUP BY 1
//! ```
//!
//! The steps in between treat each row by itself, so rows that agree in the columns which they read can go as one.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::common::{Column, DFSchema};
use datafusion::functions_aggregate::expr_fn::{count, sum};
use datafusion::functions_aggregate::{average, bool_and_or, count::count_udaf, min_max, sum::sum_udaf};
use datafusion::logical_expr::expr::AggregateFunction;
use datafusion::logical_expr::{
    Aggregate, AggregateUDF, Expr, ExprSchemable, Filter, Join, JoinType, LogicalPlan, Projection, SubqueryAlias,
    Union, cast, ident, lit, when,
};

use super::remote;
use super::split::in_terms_of;
use super::weights::Weights;
use crate::datafusion::steps::{all_columns, filter, with_names, without_dictionary};

const PARTIAL: &str = "__arrowhouse_partial_";

/// What the steps above need of a plan.
#[derive(Clone)]
struct Needs {
    keys: BTreeSet<Column>,
    partials: Vec<Expr>,
}

pub(super) fn beneath(Aggregate { input, group_expr, aggr_expr, schema, .. }: &Aggregate) -> Option<LogicalPlan> {
    let is_done = input.schema().fields().iter().any(|field| field.name().starts_with(PARTIAL));
    if is_done || aggr_expr.is_empty() || group_expr.iter().any(|key| matches!(key, Expr::GroupingSet(_))) {
        return None;
    }
    let weights = Weights { schema: input.schema(), withheld: withheld(input) };
    let mut phases = TwoPhases::default();
    let results = aggr_expr
        .iter()
        .zip(&schema.fields()[group_expr.len()..])
        .map(|(call, field)| phases.split(call, field.data_type(), &weights));
    let results = results.collect::<Option<Vec<_>>>()?;
    let keys = &columns_of(group_expr)? | &(&columns_of(&phases.second)? & &weights.withheld);
    let input = grouped(input, Needs { keys, partials: phases.first })?;
    let merged = LogicalPlan::Aggregate(Aggregate::try_new(Arc::new(input), group_expr.clone(), phases.second).ok()?);
    let values = all_columns(&merged).into_iter().take(group_expr.len()).chain(results).collect();
    with_names(schema, values, merged).ok()
}

/// The aggregate over its first half, which `gathered` may compute for any shares of the rows.
pub(super) fn in_halves(
    Aggregate { input, group_expr, aggr_expr, schema, .. }: &Aggregate,
    gathered: impl FnOnce(LogicalPlan) -> Option<LogicalPlan>,
) -> Option<LogicalPlan> {
    if aggr_expr.is_empty() || group_expr.iter().any(|key| matches!(key, Expr::GroupingSet(_))) {
        return None;
    }
    let (keys, calls) = schema.fields().split_at(group_expr.len());
    if keys.iter().any(|key| may_hold_floats(key.data_type())) {
        return None;
    }
    let weights = Weights { schema: input.schema(), withheld: BTreeSet::new() };
    let mut phases = TwoPhases::default();
    let results = aggr_expr.iter().zip(calls).map(|(call, field)| phases.split(call, field.data_type(), &weights));
    let results = results.collect::<Option<Vec<_>>>()?;
    let names = Vec::from_iter((0..keys.len()).map(|at| format!("__arrowhouse_key_{at}")));
    let named = group_expr.iter().zip(&names).map(|(key, name)| key.clone().unalias().alias(name)).collect();
    let partials =
        phases.first.into_iter().enumerate().map(|(at, call)| call.alias(format!("{PARTIAL}{at}"))).collect();
    let first = gathered(LogicalPlan::Aggregate(Aggregate::try_new(input.clone(), named, partials).ok()?))?;
    let second = Aggregate::try_new(Arc::new(first), names.iter().map(ident).collect(), phases.second).ok()?;
    let merged = LogicalPlan::Aggregate(second);
    let values = all_columns(&merged).into_iter().take(keys.len()).chain(results).collect();
    with_names(schema, values, merged).ok()
}

/// One share may give the key -0 where another gives 0.
fn may_hold_floats(data_type: &DataType) -> bool {
    let values = without_dictionary(data_type);
    values.is_floating() || values.is_nested()
}

/// The columns that the server would compute `plan` with numbers for.
fn withheld(plan: &LogicalPlan) -> BTreeSet<Column> {
    let Ok((query, _)) = remote(plan) else { return BTreeSet::new() };
    query.withheld().map(|at| Column::from(plan.schema().qualified_field(at))).collect()
}

/// The aggregates that add up.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Total {
    Count,
    Sum,
    Mean,
}

impl Total {
    pub(super) fn of(function: &Arc<AggregateUDF>) -> Option<Self> {
        let known = [(count_udaf(), Self::Count), (sum_udaf(), Self::Sum), (average::avg_udaf(), Self::Mean)];
        known.into_iter().find(|(known, _)| known == function).map(|(_, total)| total)
    }
}

pub(super) fn is_extreme(function: &Arc<AggregateUDF>) -> bool {
    [min_max::min_udaf(), min_max::max_udaf(), bool_and_or::bool_and_udaf(), bool_and_or::bool_or_udaf()]
        .contains(function)
}

/// In this form DataFusion sees that a count is never NULL, as the steps above expect.
pub(super) fn never_null(total: Expr) -> Option<Expr> {
    when(total.clone().is_not_null(), total).otherwise(lit(0_i64)).ok()
}

#[derive(Default)]
pub(super) struct TwoPhases {
    first: Vec<Expr>,
    second: Vec<Expr>,
}

impl TwoPhases {
    /// Adds a first half, and gives its column.
    pub(super) fn partial(&mut self, call: Expr) -> Expr {
        let known = self.first.iter().position(|known| *known == call);
        let at = known.unwrap_or(self.first.len());
        self.first.extend(known.is_none().then_some(call));
        ident(format!("{PARTIAL}{at}"))
    }

    /// Adds a second half, and gives its column.
    pub(super) fn merged(&mut self, call: Expr) -> Expr {
        let name = format!("__arrowhouse_merged_{}", self.second.len());
        self.second.push(call.alias(&name));
        ident(name)
    }

    fn add(&mut self, first: Expr, second: impl FnOnce(Expr) -> Expr) -> Expr {
        let partial = self.partial(first);
        self.merged(second(partial))
    }

    /// The call's result, over the second halves.
    fn split(&mut self, call: &Expr, to: &DataType, weights: &Weights) -> Option<Expr> {
        let call = call.clone().unalias_nested().data;
        let Expr::AggregateFunction(function @ AggregateFunction { func, params }) = &call else { return None };
        if weights.are_in(&call) {
            return weights.split(function, to, self);
        }
        Some(match Total::of(func) {
            _ if params.distinct => return None,
            Some(Total::Count) => never_null(self.add(call.clone(), sum))?,
            Some(Total::Sum) => cast(self.add(call.clone(), sum), to.clone()),
            // Grouped and ungrouped, DataFusion's least and greatest floats differ.
            _ if is_extreme(func) && !to.is_floating() => {
                cast(self.add(call.clone(), |partial| func.call(vec![partial])), to.clone())
            }
            Some(Total::Mean) if *to == DataType::Float64 && params.filter.is_none() => {
                let argument = params.args.first()?;
                self.add(sum(argument.clone()), sum) / cast(self.add(count(argument.clone()), sum), DataType::Float64)
            }
            _ => return None,
        })
    }
}

fn columns_of<'a>(exprs: impl IntoIterator<Item = &'a Expr>) -> Option<BTreeSet<Column>> {
    let mut columns = BTreeSet::new();
    for expr in exprs {
        columns.extend((!expr.is_volatile()).then(|| expr.column_refs())?.into_iter().cloned());
    }
    Some(columns)
}

impl Needs {
    /// The same of the step's input. `sources` are what each of its columns is computed from.
    fn beneath(&self, step: &DFSchema, sources: &[Expr]) -> Option<(Self, Vec<Expr>)> {
        let over_input = |expr| in_terms_of(expr, step, sources);
        let keys = self.keys.iter().map(|key| over_input(Expr::Column(key.clone()))).collect::<Option<Vec<_>>>()?;
        let partials = self.partials.iter().cloned().map(over_input).collect::<Option<_>>()?;
        Some((Self { keys: columns_of(&keys)?, partials }, keys))
    }

    /// The keys under their own names, and then the first halves.
    fn renamed(&self, keys: Vec<Expr>, input: LogicalPlan) -> Option<LogicalPlan> {
        let keys =
            keys.into_iter().zip(&self.keys).map(|(expr, key)| expr.alias_qualified(key.relation.clone(), &key.name));
        let partials = (0..self.partials.len()).map(|at| ident(format!("{PARTIAL}{at}")));
        Projection::try_new(keys.chain(partials).collect(), Arc::new(input)).ok().map(LogicalPlan::Projection)
    }
}

/// A plan with the columns that are needed, in which the server has grouped some table's rows.
fn grouped(plan: &Arc<LogicalPlan>, needs: Needs) -> Option<LogicalPlan> {
    if remote(plan).is_ok() {
        return on_server(plan, &needs).filter(|grouped| remote(grouped).is_ok());
    }
    let through = |input: &Arc<LogicalPlan>, sources: &[Expr]| {
        let (inner, keys) = needs.beneath(plan.schema(), sources)?;
        needs.renamed(keys, grouped(input, inner)?)
    };
    match &**plan {
        LogicalPlan::Projection(Projection { expr, input, .. }) => through(input, expr),
        LogicalPlan::SubqueryAlias(SubqueryAlias { input, .. }) => through(input, &all_columns(input)),
        LogicalPlan::Filter(Filter { predicate, input, .. }) => {
            let keys = &needs.keys | &columns_of([predicate])?;
            filter(grouped(input, Needs { keys, ..needs })?, [predicate.clone()]).ok()
        }
        LogicalPlan::Union(union) => {
            let branch = |input: &Arc<LogicalPlan>| through(input, &all_columns(input)).map(Arc::new);
            let inputs = union.inputs.iter().map(branch).collect::<Option<Vec<_>>>()?;
            Some(LogicalPlan::Union(Union { schema: inputs[0].schema().clone(), inputs }))
        }
        LogicalPlan::Join(join) => joined(join, &needs, true).or_else(|| joined(join, &needs, false)),
        _ => None,
    }
}

/// Groups one side, whose rows are never made up of NULLs.
fn joined(join: &Join, needs: &Needs, is_left: bool) -> Option<LogicalPlan> {
    use JoinType::{Inner, Left, LeftAnti, LeftSemi, Right, RightAnti, RightSemi};
    let (side, kinds) = if is_left {
        (&join.left, [Inner, Left, LeftSemi, LeftAnti])
    } else {
        (&join.right, [Inner, Right, RightSemi, RightAnti])
    };
    let is_own = |column: &Column| side.schema().has_column(column);
    if !kinds.contains(&join.join_type) || !columns_of(&needs.partials)?.iter().all(is_own) {
        return None;
    }
    let conditions = columns_of(join.on.iter().flat_map(|(left, right)| [left, right]).chain(&join.filter))?;
    let keys = (&needs.keys | &conditions).into_iter().filter(is_own).collect();
    let side = Arc::new(grouped(side, Needs { keys, ..needs.clone() })?);
    let Join { left, right, on, filter, join_type, join_constraint, null_equality, null_aware, .. } = join.clone();
    let (left, right) = if is_left { (side, right) } else { (left, side) };
    Join::try_new(left, right, on, filter, join_type, join_constraint, null_equality, null_aware)
        .ok()
        .map(LogicalPlan::Join)
}

fn on_server(plan: &Arc<LogicalPlan>, needs: &Needs) -> Option<LogicalPlan> {
    let keys: Vec<_> = needs.keys.iter().cloned().map(Expr::Column).collect();
    // Grouping merges -0 with 0, though not the numbers that stand for them. Without keys it gives a row even for none.
    let is_float = |key: &Column| Expr::Column(key.clone()).get_type(plan.schema()).is_ok_and(|ty| ty.is_floating());
    if needs.keys.difference(&withheld(plan)).any(is_float) {
        return None;
    }
    let keys = if keys.is_empty() { vec![lit(true).alias("__arrowhouse_all")] } else { keys };
    let partials =
        needs.partials.iter().enumerate().map(|(at, call)| call.clone().alias(format!("{PARTIAL}{at}"))).collect();
    Aggregate::try_new(plan.clone(), keys, partials).ok().map(LogicalPlan::Aggregate)
}
