//! Takes a step that stays local apart, so that the server can do some of it.

use std::collections::BTreeSet;
use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, DFSchema, Result};
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::utils::{conjunction, split_conjunction};
use datafusion::logical_expr::{Expr, Filter, LogicalPlan, Projection, Sort, SortExpr, Union};

use super::{partial, remote};
use crate::datafusion::dialect::server_function;
use crate::datafusion::steps::{all_columns, map_columns};

pub(super) fn beneath(plan: LogicalPlan) -> Result<Transformed<LogicalPlan>> {
    match plan {
        LogicalPlan::Filter(filter) => split_filter(filter),
        LogicalPlan::Projection(projection) => split_projection(projection),
        LogicalPlan::Sort(sort) if let Some(input) = top_rows(&sort, &sort.input) => {
            Ok(Transformed::yes(LogicalPlan::Sort(Sort { input: Arc::new(input), ..sort })))
        }
        LogicalPlan::Aggregate(aggregate) if let Some(plan) = partial::beneath(&aggregate) => {
            Ok(Transformed::yes(plan))
        }
        other => Ok(Transformed::no(other)),
    }
}

/// `input` with only the rows that `sort` can keep, if the server can pick those beneath its local projections.
///
/// `SELECT f(x) … ORDER BY ts LIMIT 10` fetches ten rows, even if only DataFusion knows `f`.
fn top_rows(sort: &Sort, input: &Arc<LogicalPlan>) -> Option<LogicalPlan> {
    let sorted = LogicalPlan::Sort(Sort { input: input.clone(), expr: sort.expr.clone(), fetch: Some(sort.fetch?) });
    if remote(&sorted).is_ok() {
        return Some(sorted);
    }
    // `sources` are what each column of `input` is computed from.
    let beneath = |step: &Arc<LogicalPlan>, sources: &[Expr]| {
        let key = |key: &SortExpr| Some(key.with_expr(in_terms_of(key.expr.clone(), input.schema(), sources)?));
        top_rows(&Sort { expr: sort.expr.iter().map(key).collect::<Option<_>>()?, ..sort.clone() }, step)
    };
    let inner = match &**input {
        LogicalPlan::Projection(projection) => beneath(&projection.input, &projection.expr)?,
        LogicalPlan::SubqueryAlias(alias) => beneath(&alias.input, &all_columns(&alias.input))?,
        LogicalPlan::Union(union) => {
            let branch = |own: &Arc<LogicalPlan>| beneath(own, &all_columns(own)).map_or_else(|| own.clone(), Arc::new);
            let inputs: Vec<_> = union.inputs.iter().map(branch).collect();
            return (inputs != union.inputs)
                .then(|| LogicalPlan::Union(Union { inputs, schema: union.schema.clone() }));
        }
        _ => return None,
    };
    input.with_new_exprs(input.expressions(), vec![inner]).ok()
}

/// `expr` with each column of `step` replaced by what it is computed from.
pub(super) fn in_terms_of(expr: Expr, step: &DFSchema, sources: &[Expr]) -> Option<Expr> {
    map_columns(expr, |column| Ok(sources[step.index_of_column(&column)?].clone().unalias())).ok()
}

/// Moves the terms of a filter that the server can check into a filter of their own, beneath the others.
fn split_filter(filter: Filter) -> Result<Transformed<LogicalPlan>> {
    let over = |input: &Arc<LogicalPlan>, term: Expr| Filter::try_new(term, input.clone()).map(LogicalPlan::Filter);
    let terms = split_conjunction(&filter.predicate);
    if terms.len() > 1 && remote(&filter.input).is_ok() {
        let is_remote = |term: &Expr| over(&filter.input, term.clone()).is_ok_and(|plan| remote(&plan).is_ok());
        let (pushed, local): (Vec<_>, Vec<_>) = terms.into_iter().cloned().partition(is_remote);
        if let (Some(pushed), Some(local)) = (conjunction(pushed), conjunction(local)) {
            return Ok(Transformed::yes(over(&Arc::new(over(&filter.input, pushed)?), local)?));
        }
    }
    Ok(Transformed::no(LogicalPlan::Filter(filter)))
}

/// Moves the server's own functions beneath a projection that stays local, and so the fields of tuples, whose other
/// fields are then not fetched.
fn split_projection(projection: Projection) -> Result<Transformed<LogicalPlan>> {
    let (mut beneath, mut columns) = (Vec::new(), BTreeSet::new());
    let mut extract = |expr: Expr| {
        match &expr {
            Expr::ScalarFunction(call)
                if (call.name() == "get_field" && matches!(call.args[..], [Expr::Column(_), ..]))
                    || server_function(&expr).is_some() =>
            {
                let name = format!("__arrowhouse_field_{}", beneath.len());
                beneath.push(expr.alias(&name));
                return Ok(Transformed::new(Expr::Column(Column::from_name(name)), true, TreeNodeRecursion::Jump));
            }
            Expr::Column(column) => drop(columns.insert(column.clone())),
            _ => {}
        }
        Ok(Transformed::no(expr))
    };
    let mut above = Vec::new();
    for expr in &projection.expr {
        let name = NamePreserver::new_for_projection().save(expr);
        above.push(name.restore(expr.clone().transform_down(&mut extract)?.data));
    }
    if !beneath.is_empty() {
        beneath.extend(columns.into_iter().map(Expr::Column));
        let beneath = Projection::try_new(beneath, projection.input.clone()).map(LogicalPlan::Projection);
        if let Some(beneath) = beneath.ok().filter(|plan| remote(plan).is_ok()) {
            let above = Projection::try_new_with_schema(above, Arc::new(beneath), projection.schema)?;
            return Ok(Transformed::yes(LogicalPlan::Projection(above)));
        }
    }
    Ok(Transformed::no(LogicalPlan::Projection(projection)))
}
