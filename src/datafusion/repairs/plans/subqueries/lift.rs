//! Takes the correlation out of a subquery's plan.
//!
//! A correlated condition moves up until it is the condition of a join with the outer rows. A step that looks at
//! several rows at once lets only equalities pass, and then works on each of their keys. Where that is not enough, the
//! plan is joined with the distinct outer values, its *domain*, and those become the keys.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{Column, Result, TableReference, not_impl_datafusion_err, not_impl_err};
use datafusion::logical_expr::utils::{conjunction, split_conjunction_owned};
use datafusion::logical_expr::{
    Aggregate, BinaryExpr, Distinct, DistinctOn, Expr, Join, JoinType, Limit, LogicalPlan, Operator, SortExpr,
    SubqueryAlias, Union, Window, binary_expr, ident, lit,
};

use super::super::assumed_uniqueness::with_all_keys;
use super::outer::Outer;
use super::scope::{Scope, each_once};
use crate::datafusion::steps::{
    all_columns, constant_bounds, extend, filter, join, keeping_name, map_columns, named, number_rows, project, replace,
};

/// For an outer row, the subquery gives those rows of `plan` that pass `conditions`.
pub(super) struct Lifted {
    /// It has the subquery's columns, and further ones of unique names for the fields below.
    pub plan: LogicalPlan,
    pub conditions: Vec<Expr>,
    /// The order that a `LIMIT` above goes by.
    order: Vec<SortExpr>,
}

/// A column of the plan for each of some outer columns, with the same value.
type Copies = Vec<(Column, Expr)>;

impl Lifted {
    pub(super) fn new(plan: LogicalPlan, conditions: Vec<Expr>) -> Self {
        Self { plan, conditions, order: Vec::new() }
    }

    /// The columns that the steps above have to pass on.
    fn carried(&self) -> Vec<Expr> {
        let exprs = self.conditions.iter().chain(self.order.iter().map(|key| &key.expr));
        each_once(exprs.flat_map(Expr::column_refs).cloned()).into_iter().map(Expr::Column).collect()
    }

    pub(super) fn project(mut self, mut values: Vec<Expr>) -> Result<Self> {
        values.extend(self.carried());
        self.plan = project(self.plan, values)?;
        Ok(self)
    }

    pub(super) fn alias(mut self, alias: impl Into<TableReference>) -> Result<Self> {
        let alias = alias.into();
        for expr in self.conditions.iter_mut().chain(self.order.iter_mut().map(|key| &mut key.expr)) {
            *expr = map_columns(expr.clone(), |column| Ok(column.with_relation(alias.clone()).into()))?;
        }
        self.plan = LogicalPlan::SubqueryAlias(SubqueryAlias::try_new(Arc::new(self.plan), alias)?);
        Ok(self)
    }

    /// The columns by which the conditions choose rows, if they choose by equal values alone.
    fn keys(&self) -> Option<Vec<Expr>> {
        let inner = self.conditions.iter().filter(|condition| condition.any_column_refs());
        let keys = inner.map(|condition| equality(condition)?.0.try_as_col().cloned()).collect::<Option<Vec<_>>>()?;
        Some(each_once(keys).into_iter().map(Expr::Column).collect())
    }

    fn copy_of(&self, wanted: &Column) -> Option<(Column, Expr)> {
        self.conditions.iter().find_map(|condition| match equality(condition)? {
            (copy, _, Expr::OuterReferenceColumn(_, column)) if column == wanted => {
                Some((column.clone(), copy.clone()))
            }
            _ => None,
        })
    }
}

/// The side with the plan's columns, the operator, and the side without any.
pub(super) fn equality(condition: &Expr) -> Option<(&Expr, Operator, &Expr)> {
    let Expr::BinaryExpr(BinaryExpr { left, op: op @ (Operator::Eq | Operator::IsNotDistinctFrom), right }) = condition
    else {
        return None;
    };
    match (left.any_column_refs(), right.any_column_refs()) {
        (true, false) if !left.contains_outer() => Some((left, *op, right)),
        (false, true) if !right.contains_outer() => Some((right, *op, left)),
        _ => None,
    }
}

fn with_copies(expr: Expr, copies: &Copies) -> Result<Transformed<Expr>> {
    replace(expr, |part| {
        let Expr::OuterReferenceColumn(_, column) = part else { return None };
        copies.iter().find(|(original, _)| original == column).map(|(_, copy)| copy.clone())
    })
}

fn named_with_copies(exprs: &[Expr], copies: &Copies) -> Result<Vec<Expr>> {
    exprs.iter().map(|expr| Ok(keeping_name(expr.clone(), |expr| with_copies(expr, copies))?.data)).collect()
}

impl Scope<'_> {
    pub(super) fn lift(&self, plan: &LogicalPlan) -> Result<Lifted> {
        if self.references_in(plan).is_empty() {
            return Ok(Lifted::new(plan.clone(), Vec::new()));
        }
        match plan {
            LogicalPlan::Filter(step) => self.filter(self.lift(&step.input)?, step.predicate.clone()),
            LogicalPlan::Projection(step) => {
                let (input, copies) = self.bind(self.lift(&step.input)?, self.references(&step.expr))?;
                input.project(named_with_copies(&step.expr, &copies)?)
            }
            LogicalPlan::SubqueryAlias(step) => self.lift(&step.input)?.alias(step.alias.clone()),
            LogicalPlan::Sort(step) => self.slice(self.sort(self.lift(&step.input)?, &step.expr)?, 0, step.fetch),
            LogicalPlan::Limit(step) => {
                let (skip, fetch) = bounds(step)?;
                self.slice(self.lift(&step.input)?, skip, fetch)
            }
            LogicalPlan::Aggregate(step) if step.group_expr.is_empty() => self.total(plan),
            LogicalPlan::Aggregate(step) => self.groups(&step.input, &step.group_expr, &step.aggr_expr),
            LogicalPlan::Distinct(Distinct::All(input)) => self.groups(input, &all_columns(input), &[]),
            LogicalPlan::Distinct(Distinct::On(step)) => self.distinct_on(step),
            LogicalPlan::Window(step) => self.window(step),
            LogicalPlan::Join(step) => self.join(step),
            LogicalPlan::Union(step) => self.union(plan, step),
            LogicalPlan::Unnest(step) => {
                let mut lifted = self.lift(&step.input)?;
                let unnest = plan.clone().map_children(|_| Ok(Transformed::yes(lifted.plan.clone())))?;
                lifted.plan = unnest.data.recompute_schema()?;
                Ok(lifted)
            }
            _ => not_impl_err!("a subquery cannot use a column of the outer query in {}", plan.display()),
        }
    }

    fn filter(&self, mut lifted: Lifted, predicate: Expr) -> Result<Lifted> {
        let terms = split_conjunction_owned(predicate).into_iter();
        let (plain, correlated): (Vec<_>, Vec<_>) = terms.partition(|term| self.references([term]).is_empty());
        let mut carried: Vec<(Expr, String)> = Vec::new();
        let mut carry = |value: &Expr| {
            if let Some((_, name)) = carried.iter().find(|(known, _)| known == value) {
                return ident(name);
            }
            let name = self.names.next("__inner");
            carried.push((value.clone(), name.clone()));
            ident(name)
        };
        for term in correlated {
            let condition = match equality(&term) {
                Some((inner, same, outer)) => binary_expr(carry(inner), same, outer.clone()),
                None => replace(term, |part| part.try_as_col().map(|_| carry(part)))?.data,
            };
            lifted.conditions.push(condition);
        }
        let carried = carried.into_iter().map(|(value, name)| value.alias(name)).collect();
        lifted.plan = extend(filter(lifted.plan, plain)?, carried)?;
        Ok(lifted)
    }

    /// Gives the plan copies of the outer columns `wanted`.
    fn bind(&self, lifted: Lifted, wanted: Vec<Column>) -> Result<(Lifted, Copies)> {
        match wanted.iter().map(|column| lifted.copy_of(column)).collect() {
            Some(copies) => Ok((lifted, copies)),
            None => self.join_domain(lifted, wanted),
        }
    }

    /// Also leaves the plan with equalities alone, and gives their keys.
    fn bind_by_keys(&self, lifted: Lifted, wanted: Vec<Column>) -> Result<(Lifted, Copies, Vec<Expr>)> {
        let (lifted, copies) = match lifted.keys() {
            Some(_) => self.bind(lifted, wanted)?,
            None => self.join_domain(lifted, wanted)?,
        };
        let keys = lifted.keys().unwrap_or_default();
        Ok((lifted, copies, keys))
    }

    fn join_domain(&self, lifted: Lifted, wanted: Vec<Column>) -> Result<(Lifted, Copies)> {
        let originals = each_once(wanted.into_iter().chain(self.references(&lifted.conditions)));
        let domain = self.with_domain_keys(self.domain(&originals)?, Vec::new(), &originals)?;
        let copies: Copies = originals.into_iter().zip(all_columns(&domain.plan)).collect();
        let on = lifted.conditions.into_iter().map(|condition| Ok(with_copies(condition, &copies)?.data));
        let plan = join(lifted.plan, domain.plan, JoinType::Inner, on.collect::<Result<_>>()?)?;
        Ok((Lifted { plan, conditions: domain.conditions, order: lifted.order }, copies))
    }

    /// `values` over a plan that has the outer columns `originals` themselves, and then copies of those.
    fn with_domain_keys(&self, plan: LogicalPlan, mut values: Vec<Expr>, originals: &[Column]) -> Result<Lifted> {
        let mut conditions = Vec::new();
        for column in originals {
            let name = self.names.next("__outer");
            values.push(Expr::Column(column.clone()).alias(&name));
            conditions.push(self.is_copy(ident(name), column)?);
        }
        Ok(Lifted::new(project(plan, values)?, conditions))
    }

    fn sort(&self, lifted: Lifted, keys: &[SortExpr]) -> Result<Lifted> {
        let (mut lifted, copies) = self.bind(lifted, self.references(keys.iter().map(|key| &key.expr)))?;
        let mut values = Vec::new();
        lifted.order.clear();
        for key in keys {
            let name = self.names.next("__order");
            values.push(with_copies(key.expr.clone().unalias(), &copies)?.data.alias(&name));
            lifted.order.push(key.with_expr(ident(name)));
        }
        lifted.plan = extend(lifted.plan, values)?;
        Ok(lifted)
    }

    fn slice(&self, lifted: Lifted, skip: usize, fetch: Option<usize>) -> Result<Lifted> {
        if skip == 0 && fetch.is_none() {
            return Ok(lifted);
        }
        let (lifted, _, keys) = self.bind_by_keys(lifted, Vec::new())?;
        self.slice_each(lifted, keys, skip, fetch)
    }

    fn slice_each(&self, mut lifted: Lifted, keys: Vec<Expr>, skip: usize, fetch: Option<usize>) -> Result<Lifted> {
        let name = self.names.next("__position");
        let numbered = number_rows(lifted.plan, keys, lifted.order.clone(), &name)?;
        let from = (skip > 0).then(|| ident(&name).gt(lit(skip as u64)));
        let to = fetch.map(|fetch| ident(&name).lt_eq(lit(skip.saturating_add(fetch) as u64)));
        lifted.plan = filter(numbered, from.into_iter().chain(to))?;
        Ok(lifted)
    }

    fn distinct_on(&self, step: &DistinctOn) -> Result<Lifted> {
        let sorted = self.sort(self.lift(&step.input)?, step.sort_expr.as_deref().unwrap_or_default())?;
        let wanted = self.references(step.on_expr.iter().chain(&step.select_expr));
        let (input, copies, keys) = self.bind_by_keys(sorted, wanted)?;
        let keys = [keys, named_with_copies(&step.on_expr, &copies)?].concat();
        self.slice_each(input, keys, 0, Some(1))?.project(named_with_copies(&step.select_expr, &copies)?)
    }

    /// The results come last. An outer row that no input row passes for has no group.
    pub(super) fn groups(&self, input: &LogicalPlan, groups: &[Expr], results: &[Expr]) -> Result<Lifted> {
        if matches!(groups, [Expr::GroupingSet(_), ..]) {
            return not_impl_err!("ROLLUP, CUBE and GROUPING SETS are not supported in a correlated subquery");
        }
        if results.iter().any(|result| result.contains_outer() && !result.any_column_refs()) {
            return not_impl_err!(
                "an aggregate in a subquery needs a column of that subquery, and not only outer ones"
            );
        }
        let wanted = self.references(groups.iter().chain(results));
        let (input, copies, keys) = self.bind_by_keys(self.lift(input)?, wanted)?;
        let groups = [named_with_copies(groups, &copies)?, keys].concat();
        let plan = Aggregate::try_new(Arc::new(input.plan), groups, named_with_copies(results, &copies)?)?;
        Ok(Lifted::new(with_all_keys(plan)?, input.conditions))
    }

    /// An aggregate without keys has a row for each row of the domain.
    fn total(&self, aggregate: &LogicalPlan) -> Result<Lifted> {
        let originals = self.references_in(aggregate);
        let mut domain = Outer::new(self.domain(&originals)?, self.names);
        let values = domain.single_row(aggregate)?.values.into_iter().zip(aggregate.schema().columns());
        self.with_domain_keys(domain.plan, values.map(|(value, name)| named(value, name)).collect(), &originals)
    }

    fn window(&self, step: &Window) -> Result<Lifted> {
        let (input, copies, keys) = self.bind_by_keys(self.lift(&step.input)?, self.references(&step.window_expr))?;
        let partitioned = |expr: Expr| {
            let Expr::WindowFunction(mut call) = with_copies(expr, &copies)?.data else {
                return not_impl_err!("this window function is not supported in a correlated subquery");
            };
            call.params.partition_by.splice(..0, keys.iter().cloned());
            Ok(Transformed::yes(Expr::WindowFunction(call)))
        };
        let calls = step.window_expr.iter().map(|call| Ok(keeping_name(call.clone(), partitioned)?.data));
        let window = Window::try_new(calls.collect::<Result<_>>()?, Arc::new(input.plan))?;
        Ok(Lifted::new(LogicalPlan::Window(window), input.conditions))
    }

    fn join(&self, step: &Join) -> Result<Lifted> {
        use JoinType::{Full, Inner, Left, LeftAnti, LeftMark, LeftSemi};
        let (left, right) = (self.lift(&step.left)?, self.lift(&step.right)?);
        let rejoin = |left, right, filter| {
            LogicalPlan::Join(Join { left: Arc::new(left), right: Arc::new(right), filter, ..step.clone() })
                .recompute_schema()
        };
        let keeps_left = match step.join_type {
            Inner => {
                let conditions = [left.conditions, right.conditions].concat();
                let lifted = Lifted::new(rejoin(left.plan, right.plan, None)?, conditions);
                return match &step.filter {
                    Some(condition) => self.filter(lifted, condition.clone()),
                    None => Ok(lifted),
                };
            }
            Full => return not_impl_err!("a FULL JOIN in a subquery cannot use a column of the outer query"),
            kind => matches!(kind, Left | LeftSemi | LeftAnti | LeftMark),
        };
        // What the other side asks of the outer row, it asks of the kept side's copy.
        let (kept, other) = if keeps_left { (left, right) } else { (right, left) };
        let on = conjunction(step.filter.iter().cloned().chain(other.conditions));
        let (kept, copies) = self.bind(kept, self.references(&on))?;
        let on = on.map(|on| with_copies(on, &copies)).transpose()?.map(|on| on.data);
        let plan = if keeps_left { rejoin(kept.plan, other.plan, on)? } else { rejoin(other.plan, kept.plan, on)? };
        Ok(Lifted::new(plan, kept.conditions))
    }

    fn union(&self, plan: &LogicalPlan, step: &Union) -> Result<Lifted> {
        let originals = self.references_in(plan);
        let keys: Vec<_> = originals.iter().map(|_| self.names.next("__outer")).collect();
        let mut branches = Vec::new();
        for branch in &step.inputs {
            let (lifted, copies) = self.join_domain(self.lift(branch)?, originals.clone())?;
            let values =
                all_columns(branch).into_iter().zip(step.schema.columns()).map(|(value, name)| named(value, name));
            let copies = copies.into_iter().zip(&keys).map(|((_, copy), key)| copy.alias(key));
            branches.push(Arc::new(project(lifted.plan, values.chain(copies).collect())?));
        }
        let conditions = keys.iter().zip(&originals).map(|(key, column)| self.is_copy(ident(key), column));
        let union = LogicalPlan::Union(Union::try_new_with_loose_types(branches)?);
        Ok(Lifted::new(union, conditions.collect::<Result<_>>()?))
    }
}

pub(super) fn bounds(limit: &Limit) -> Result<(usize, Option<usize>)> {
    constant_bounds(limit)?
        .ok_or_else(|| not_impl_datafusion_err!("LIMIT and OFFSET in a correlated subquery must be plain numbers"))
}
