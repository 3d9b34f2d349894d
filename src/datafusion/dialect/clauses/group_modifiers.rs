//! `GROUP BY a, b WITH ROLLUP` is `GROUP BY ROLLUP (a, b)`, and likewise `WITH CUBE`. As on the server, a key that is
//! rolled up is then its type's default, unless it can be NULL. A mark in `HAVING` shows the plan where.

use arrow::datatypes::DataType;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{Column, Result, ScalarValue};
use datafusion::logical_expr::utils::{grouping_set_to_exprlist, split_conjunction};
use datafusion::logical_expr::{Aggregate, Expr, ExprSchemable, LogicalPlan, lit, when};
use datafusion::sql::sqlparser::ast::{self, GroupByExpr, GroupByWithModifier, Select, SelectItem, Value};

use super::marks::Mark;
use crate::datafusion::ClickHouseTable;
use crate::datafusion::steps::{all_columns, filter, has_step, named, project};
use crate::datafusion::tables::origin::stored_type;
use crate::datafusion::templates::and;
use crate::types::{Type, Zone};
use crate::value::binary::write_default;
use crate::value::scalar::write_text;

pub(super) const MARK: Mark = Mark("WITH ROLLUP or WITH CUBE");

pub(super) fn mend(select: &mut Select) {
    let GroupByExpr::Expressions(keys, modifiers) = &select.group_by else { return };
    let grouping = match &modifiers[..] {
        [GroupByWithModifier::Rollup] => ast::Expr::Rollup,
        [GroupByWithModifier::Cube] => ast::Expr::Cube,
        _ => return,
    };
    let sets = keys.iter().map(|key| Some(vec![without_position(key, &select.projection)?.clone()]));
    if let Some(sets) = sets.collect() {
        select.group_by = GroupByExpr::Expressions(vec![grouping(sets)], Vec::new());
        select.having = Some(and(MARK.call(), select.having.take()));
    }
}

/// Inside `ROLLUP`, a number is no position.
fn without_position<'a>(key: &'a ast::Expr, items: &'a [SelectItem]) -> Option<&'a ast::Expr> {
    let ast::Expr::Value(literal) = key else { return Some(key) };
    let Value::Number(position, _) = &literal.value else { return Some(key) };
    let mut values = items.iter().map_while(|item| match item {
        SelectItem::UnnamedExpr(expr) | SelectItem::ExprWithAlias { expr, .. } => Some(expr),
        _ => None,
    });
    values.nth(position.parse::<usize>().ok()?.checked_sub(1)?)
}

pub(super) fn plan(step: LogicalPlan) -> Result<Transformed<LogicalPlan>> {
    if let LogicalPlan::Filter(having) = &step
        && let LogicalPlan::Aggregate(groups) = &*having.input
        && let [mark, terms @ ..] = &split_conjunction(&having.predicate)[..]
        && MARK.arguments(mark).is_some()
    {
        return filter(with_defaults(groups)?, terms.iter().copied().cloned()).map(Transformed::yes);
    }
    Ok(Transformed::no(step))
}

fn with_defaults(groups: &Aggregate) -> Result<LogicalPlan> {
    let (rows, plan) = (&*groups.input, LogicalPlan::Aggregate(groups.clone()));
    if has_step(rows, asks_for_nulls)? {
        return Ok(plan);
    }
    let mut values = all_columns(&plan);
    for (value, key) in values.iter_mut().zip(grouping_set_to_exprlist(&groups.group_expr)?) {
        if let Some(column) = value.try_as_col().cloned()
            && !may_be_null(key, rows)?
        {
            let default = default_of(&key.get_type(rows.schema())?, key.try_as_col(), rows)?;
            *value = named(when(value.clone().is_null(), lit(default)).otherwise(value.clone())?, column);
        }
    }
    // `grouping()` is computed from it below, and it is gone by then.
    values.retain(|value| value.try_as_col().is_none_or(|column| column.name != Aggregate::INTERNAL_GROUPING_ID));
    project(plan, values)
}

fn asks_for_nulls(step: &LogicalPlan) -> bool {
    let LogicalPlan::TableScan(scan) = step else { return false };
    let is_on = |table: &ClickHouseTable| table.profile().settings().flag("group_by_use_nulls") == Some(true);
    ClickHouseTable::behind(&scan.source).is_some_and(is_on)
}

/// DataFusion takes almost any function to give NULL, and the server only one that has such an argument.
fn may_be_null(key: &Expr, rows: &LogicalPlan) -> Result<bool> {
    let may_pad = has_step(rows, |step| matches!(step, LogicalPlan::Join(_) | LogicalPlan::Aggregate(_)))?;
    key.exists(|part| match part {
        // An element of ARRAY JOIN is nullable in the plan, whatever its array holds.
        Expr::Column(column) if !may_pad && stored_type(rows, column).is_some_and(|ty| !ty.holds_null()) => Ok(false),
        Expr::Column(_) | Expr::Literal(..) | Expr::TryCast(_) => part.nullable(rows.schema()),
        Expr::Case(case) => Ok(case.else_expr.is_none()),
        Expr::ScalarFunction(call) => Ok(call.name().starts_with("null") || call.name().ends_with("null")),
        _ => Ok(false),
    })
}

fn default_of(data_type: &DataType, column: Option<&Column>, rows: &LogicalPlan) -> Result<ScalarValue> {
    let plain = if let DataType::Dictionary(_, values) = data_type { values } else { data_type };
    let stored = column.and_then(|column| stored_type(rows, column)).filter(|ty| *ty.base() != Type::String);
    let Some(ty) = stored.filter(|_| plain.is_string() || plain.is_binary()) else {
        return ScalarValue::new_default(plain);
    };
    let (mut bytes, mut text) = (Vec::new(), Vec::new());
    write_default(ty.base(), &mut bytes);
    if plain.is_string() {
        write_text(ty.base(), &bytes, &Zone::utc(), &mut text)?;
    }
    ScalarValue::Binary(Some(if plain.is_string() { text } else { bytes })).cast_to(plain)
}
