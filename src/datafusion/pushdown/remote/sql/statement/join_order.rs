//! Orders inner joins. The server keeps the right side of each in memory, and older releases run them as written.
//!
//! Of the pairs that share a key, the one with the smallest result is joined first, with its smaller side on the right.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use datafusion::common::{Column, NullEquality};
use datafusion::logical_expr::utils::{conjunction, split_conjunction};
use datafusion::logical_expr::{Expr, Join, JoinConstraint, JoinType, LogicalPlan, Projection};

use super::super::reason::{OrLocal, Rendered};
use super::cardinality::{Size, selectivity};
use super::{Select, Translator};

/// The search takes the cube of this.
const MAX_INPUTS: usize = 24;

/// The inputs of adjacent inner joins, and all their conditions.
#[derive(Default)]
struct Graph {
    inputs: Vec<LogicalPlan>,
    keys: Vec<(Expr, Expr)>,
    filters: Vec<Expr>,
}

/// Some of the inputs, joined.
struct Part {
    plan: LogicalPlan,
    size: Size,
}

impl Graph {
    fn add(&mut self, plan: &LogicalPlan) {
        let only_picks = |projection: &Projection| projection.expr.iter().all(|expr| matches!(expr, Expr::Column(_)));
        match plan {
            LogicalPlan::Join(join) if is_plain(join) => {
                self.add(&join.left);
                self.add(&join.right);
                self.keys.extend(join.on.iter().cloned());
                self.filters.extend(join.filter.iter().flat_map(split_conjunction).cloned());
            }
            LogicalPlan::Projection(projection)
                if only_picks(projection)
                    && matches!(&*projection.input, LogicalPlan::Join(join) if is_plain(join)) =>
            {
                self.add(&projection.input);
            }
            input => self.inputs.push(input.clone()),
        }
    }

    /// For each pair of parts that keys join, how many values those keys have together.
    fn values_between(&self, parts: &[Part], counts: &HashMap<Expr, f64>) -> HashMap<(usize, usize), f64> {
        let owner = |key: &Expr| parts.iter().position(|part| covers(&part.plan, key));
        let mut values = HashMap::new();
        for (left, right) in &self.keys {
            if let Some((own, other)) = owner(left).zip(owner(right)) {
                *values.entry((own.min(other), own.max(other))).or_insert(1.0) *= counts[left];
            }
        }
        values
    }

    /// The keys that join two parts, each with the first part's side first.
    fn keys_between<'a>(&'a self, first: &'a Part, second: &'a Part) -> impl Iterator<Item = (&'a Expr, &'a Expr)> {
        let both_ways = self.keys.iter().flat_map(|(left, right)| [(left, right), (right, left)]);
        both_ways.filter(|(own, other)| covers(&first.plan, own) && covers(&second.plan, other))
    }
}

fn is_plain(join: &Join) -> bool {
    join.join_type == JoinType::Inner && join.null_equality == NullEquality::NullEqualsNothing && !join.null_aware
}

fn covers(plan: &LogicalPlan, expr: &Expr) -> bool {
    expr.any_column_refs() && expr.column_refs().iter().all(|column| plan.schema().has_column(column))
}

/// How many values each key may have: no more than the smallest table that has it, or a key equal to it.
fn distinct_values(graph: &Graph, parts: &[Part]) -> Option<HashMap<Expr, f64>> {
    let own =
        |key: &Expr| Some((key.clone(), parts.iter().find(|part| covers(&part.plan, key))?.size.unfiltered.max(1.0)));
    let mut counts: HashMap<_, _> =
        graph.keys.iter().flat_map(|(left, right)| [left, right]).map(own).collect::<Option<_>>()?;
    for (left, right) in graph.keys.iter().cycle().take(graph.keys.len().pow(2)) {
        let least = counts[left].min(counts[right]);
        counts.extend([(left.clone(), least), (right.clone(), least)]);
    }
    Some(counts)
}

impl Translator<'_> {
    pub(super) fn inner_joins(&mut self, plan: &LogicalPlan, join: &Join) -> Rendered<Select> {
        let is_open = is_plain(join) && !self.ordered.iter().any(|known| std::ptr::eq(&**known, plan));
        let Some(ordered) = is_open.then(|| self.reordered(plan)).flatten() else { return self.join(join) };
        let positions = plan
            .schema()
            .columns()
            .iter()
            .map(|column| ordered.schema().maybe_index_of_column(column))
            .collect::<Option<Vec<_>>>();
        Ok(self.select(&ordered)?.pick(&positions.or_types()?))
    }

    fn reordered(&mut self, plan: &LogicalPlan) -> Option<LogicalPlan> {
        let mut graph = Graph::default();
        graph.add(plan);
        let part = |plan: &LogicalPlan| Some(Part { size: self.size(plan)?, plan: plan.clone() });
        let mut parts = graph.inputs.iter().map(part).collect::<Option<Vec<_>>>()?;
        let columns: Vec<_> = parts.iter().flat_map(|part| part.plan.schema().columns()).collect();
        // A projection may have dropped a column whose name another input has too.
        if !(2..=MAX_INPUTS).contains(&parts.len()) || columns.iter().collect::<HashSet<_>>().len() < columns.len() {
            return None;
        }
        let counts = distinct_values(&graph, &parts)?;
        while parts.len() > 1 {
            let shared = graph.values_between(&parts, &counts);
            let joined = |first: usize, second: usize| {
                let values = shared.get(&(first, second)).copied();
                let (first, second) = (parts[first].size, parts[second].size);
                let most = first.unfiltered.min(second.unfiltered).max(1.0);
                (values.is_none(), first.rows * second.rows / values.unwrap_or(1.0).min(most))
            };
            let pairs = (1..parts.len()).flat_map(|second| (0..second).map(move |first| (first, second)));
            let ranked = pairs.map(|(first, second)| (joined(first, second), first, second));
            let ((_, rows), first, second) =
                ranked.min_by(|(own, ..), (other, ..)| own.0.cmp(&other.0).then(own.1.total_cmp(&other.1)))?;
            let mut sides = [parts.remove(second), parts.remove(first)];
            sides.sort_by(|own, other| other.size.rows.total_cmp(&own.size.rows));
            let part = graph.join(sides, rows, &plan.schema().columns())?;
            if let LogicalPlan::Projection(over_join) = &part.plan {
                self.ordered.push(over_join.input.clone());
            }
            parts.push(part);
        }
        parts.pop().map(|part| part.plan).filter(|_| graph.keys.is_empty() && graph.filters.is_empty())
    }
}

impl Graph {
    /// Joins two parts by the conditions that they can answer, and keeps only the columns that are still needed.
    fn join(&mut self, [left, right]: [Part; 2], rows: f64, output: &[Column]) -> Option<Part> {
        let on: Vec<_> = self.keys_between(&left, &right).map(|(own, other)| (own.clone(), other.clone())).collect();
        self.keys.retain(|(own, other)| {
            !on.iter().any(|(left, right)| [(left, right), (right, left)].contains(&(own, other)))
        });
        let both = left.plan.schema().join(right.plan.schema()).ok()?;
        let is_ready = |filter: &mut Expr| filter.column_refs().iter().all(|column| both.has_column(column));
        let filter = conjunction(self.filters.extract_if(.., is_ready));
        let size = Size { rows, unfiltered: left.size.unfiltered.max(right.size.unfiltered) }
            .times(filter.as_ref().map_or(1.0, selectivity));
        let (inner, nulls) = (JoinType::Inner, NullEquality::NullEqualsNothing);
        let join =
            Join::try_new(left.plan.into(), right.plan.into(), on, filter, inner, JoinConstraint::On, nulls, false)
                .ok()?;
        let conditions = self.keys.iter().flat_map(|(left, right)| [left, right]).chain(&self.filters);
        let needed: HashSet<_> = conditions.flat_map(Expr::column_refs).chain(output).collect();
        let kept = both.columns().into_iter().filter(|column| needed.contains(column)).map(Expr::Column).collect();
        let plan = LogicalPlan::Projection(Projection::try_new(kept, Arc::new(LogicalPlan::Join(join))).ok()?);
        Some(Part { plan, size })
    }
}
