//! What a dynamic filter says about the rows that are still wanted, as logical filters.
//!
//! The operator that made the filter checks every row again, so any part of it may be left out.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::datatypes::{DataType, Schema};
use datafusion::common::tree_node::TreeNode;
use datafusion::common::{Result, ScalarValue};
use datafusion::functions::core::expr_fn::r#struct;
use datafusion::logical_expr::utils::conjunction;
use datafusion::logical_expr::{self as logical, Expr, Operator, binary_expr, cast, ident, lit, try_cast};
use datafusion::physical_expr::expressions::{
    BinaryExpr, CaseExpr, CastExpr, Column, DynamicFilterPhysicalExpr, InListExpr, IsNullExpr, Literal, TryCastExpr,
};
use datafusion::physical_expr::{PhysicalExpr, ScalarFunctionExpr};

use crate::datafusion::pushdown::remote::RemoteQuery;

type Physical = Arc<dyn PhysicalExpr>;

/// DataFusion 55 fails a join on a map, or on a dictionary of integers, if anything listens to its filter.
pub(super) fn is_usable(filter: &Physical, schema: &Schema) -> bool {
    let breaks_join =
        |key: &Physical| matches!(key.data_type(schema), Ok(DataType::Dictionary(_, values)) if values.is_integer());
    let is_nested = |key: &&Physical| key.data_type(schema).is_ok_and(|data_type| data_type.is_nested());
    filter.is::<DynamicFilterPhysicalExpr>()
        && !filter.children().iter().any(is_nested)
        && !matches!(filter.children()[..], [key] if breaks_join(key))
}

/// Adds what `filter` knows by now. Waiting for it to be complete could be waiting for this very scan.
pub(super) fn narrow(query: &mut RemoteQuery, filter: &DynamicFilterPhysicalExpr) -> Result<()> {
    let has_list = |term: &Expr| term.exists(|expr| Ok(matches!(expr, Expr::InList(_)))).unwrap_or(false);
    let (lists, bounds): (Vec<_>, Vec<_>) =
        implied(&filter.current()?, &query.schema()).into_iter().partition(has_list);
    // The least and the greatest key add nothing to a list of all.
    for terms in [lists, bounds] {
        if terms.iter().filter(|term| query.filter_by_local_keys(term).is_ok()).count() > 0 {
            break;
        }
    }
    Ok(())
}

/// Filters that every row passes which passes `filter`.
fn implied(filter: &Physical, schema: &Schema) -> Vec<Expr> {
    if let Some(binary) = filter.downcast_ref::<BinaryExpr>() {
        let sides = || (implied(binary.left(), schema), implied(binary.right(), schema));
        match binary.op() {
            Operator::And => {
                let (left, right) = sides();
                left.into_iter().chain(right).collect()
            }
            Operator::Or => {
                let (left, right) = sides();
                let Some(right) = conjunction(right) else { return Vec::new() };
                left.into_iter().map(|term| term.or(right.clone())).collect()
            }
            _ => Vec::from_iter(bound(binary, schema)),
        }
    } else if let Some(case) = filter.downcast_ref::<CaseExpr>() {
        // A partitioned join has a branch for each partition.
        let branches = case.when_then_expr().iter().map(|(_, then)| then).chain(case.else_expr());
        let possible = branches.filter(|branch| !is_false(branch));
        possible.map(|branch| implied(branch, schema)).reduce(either).unwrap_or_default()
    } else if let Some(list) = filter.downcast_ref::<InListExpr>() {
        Vec::from_iter(membership(list, schema))
    } else if let Some(test) = filter.downcast_ref::<IsNullExpr>() {
        Vec::from_iter(key(test.arg(), schema).map(Expr::is_null))
    } else {
        Vec::from_iter(is_false(filter).then(|| lit(false)))
    }
}

fn is_false(expr: &Physical) -> bool {
    literal(expr) == Some(&false.into())
}

fn literal(expr: &Physical) -> Option<&ScalarValue> {
    expr.downcast_ref::<Literal>().map(Literal::value)
}

/// A column under casts. Anything more could fail on rows that a local filter would have removed first.
fn key(expr: &Physical, schema: &Schema) -> Option<Expr> {
    if let Some(to) = expr.downcast_ref::<CastExpr>() {
        Some(cast(key(to.expr(), schema)?, to.cast_type().clone()))
    } else if let Some(to) = expr.downcast_ref::<TryCastExpr>() {
        Some(try_cast(key(to.expr(), schema)?, to.cast_type().clone()))
    } else {
        Some(ident(schema.fields().get(expr.downcast_ref::<Column>()?.index())?.name()))
    }
}

/// Joins, sorts and comparisons disagree about NaN and -0, so a bound on floats could lose a row.
fn is_float(expr: &Physical, schema: &Schema) -> bool {
    match expr.data_type(schema) {
        Ok(DataType::Dictionary(_, values)) => values.is_floating(),
        other => other.map_or(true, |data_type| data_type.is_floating()),
    }
}

fn bound(binary: &BinaryExpr, schema: &Schema) -> Option<Expr> {
    // A strict bound is from a sort or an aggregate. Its value may be a local one, and no join compares it.
    let orders = matches!(binary.op(), Operator::LtEq | Operator::GtEq);
    let limit = literal(binary.right()).filter(|limit| orders && !limit.is_null())?;
    let key = key(binary.left(), schema).filter(|_| !is_float(binary.left(), schema))?;
    Some(binary_expr(key, *binary.op(), lit(limit.clone())))
}

/// NULL is left out of the list, since a join that matches it adds `OR key IS NULL`.
fn membership(list: &InListExpr, schema: &Schema) -> Option<Expr> {
    let members = list.list().iter().map(literal).collect::<Option<Vec<_>>>().filter(|_| !list.negated())?;
    let Some(tuple) = list.expr().downcast_ref::<ScalarFunctionExpr>().filter(|call| call.name() == "struct") else {
        return Some(among(key(list.expr(), schema)?, members.into_iter().cloned()));
    };
    let usable = |(at, part)| Some((at, key(part, schema).filter(|_| !is_float(part, schema))?));
    let (fields, mut keys): (Vec<usize>, Vec<Expr>) = tuple.args().iter().enumerate().filter_map(usable).unzip();
    let rows = members.into_iter().map(|member| if let ScalarValue::Struct(row) = member { Some(row) } else { None });
    let mut rows = rows.collect::<Option<Vec<_>>>()?;
    rows.retain(|row| row.columns().iter().all(|field| field.logical_null_count() == 0));
    if keys.len() == tuple.args().len() {
        return Some(among(r#struct(keys), rows.into_iter().map(|row| ScalarValue::Struct(row.clone()))));
    }
    let values = rows.iter().map(|row| ScalarValue::try_from_array(row.column(*fields.first()?), 0).ok());
    Some(among(keys.drain(..).next()?, values.collect::<Option<Vec<_>>>()?.into_iter()))
}

fn among(key: Expr, members: impl Iterator<Item = ScalarValue>) -> Expr {
    let mut seen = HashSet::new();
    let list: Vec<_> = members.filter(|member| !member.is_null() && seen.insert(member.clone())).map(lit).collect();
    if list.is_empty() { lit(false) } else { key.in_list(list, false) }
}

/// Filters that hold if either set does: those that both have, widened to cover both.
fn either(left: Vec<Expr>, right: Vec<Expr>) -> Vec<Expr> {
    if left.contains(&lit(false)) {
        return right;
    }
    if right.contains(&lit(false)) {
        return left;
    }
    left.into_iter().filter_map(|mut term| right.iter().any(|other| widen(&mut term, other)).then_some(term)).collect()
}

fn widen(term: &mut Expr, other: &Expr) -> bool {
    match (term, other) {
        (Expr::InList(list), Expr::InList(more)) if list.expr == more.expr => list.list.extend_from_slice(&more.list),
        (Expr::BinaryExpr(logical::BinaryExpr { left, op, right }), Expr::BinaryExpr(other))
            if (&*left, *op) == (&other.left, other.op) =>
        {
            let limits = right.as_literal().zip(other.right.as_literal());
            let Some(order) = limits.and_then(|(own, other)| own.partial_cmp(other)) else { return false };
            if order.is_lt() == (*op == Operator::LtEq) {
                right.clone_from(&other.right);
            }
        }
        _ => return false,
    }
    true
}
