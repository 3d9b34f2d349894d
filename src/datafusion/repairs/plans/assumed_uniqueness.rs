//! DataFusion drops keys of sorts and groups, `DISTINCT` and joins where it knows that a key is unique. But it takes the
//! cast of a key for that key, and holds on to its knowledge above `unnest`. And once a join has repeated a key, it takes
//! that for unique again among any groups. In such plans its knowledge is not used.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{Dependency, Result, get_required_group_by_exprs_indices, plan_err};
use datafusion::config::ConfigOptions;
use datafusion::logical_expr::utils::grouping_set_to_exprlist;
use datafusion::logical_expr::{Aggregate, Distinct, Expr, JoinType, LogicalPlan};

use super::repeated_sort_keys::drop_repeats;
use crate::datafusion::hooks::{Hooks, Rewritten};
use crate::datafusion::steps::{all_columns, named, project};

const KEY: &str = "__group_key";

pub(super) fn install(hooks: &mut Hooks) {
    hooks.wrap("eliminate_duplicated_expr", |rule, plan, config| match plan {
        LogicalPlan::Sort(mut sort)
            if sort.expr.iter().any(|key| passes_for_column(&key.expr, &sort.input)) || misleads(&sort.input)? =>
        {
            let is_changed = drop_repeats(&mut sort.expr);
            Ok(Transformed::new_transformed(LogicalPlan::Sort(sort), is_changed))
        }
        other => rule.rewrite(other, config),
    });
    hooks.skip_if("eliminate_join", misleads);
    hooks.skip_if("single_distinct_aggregation_to_group_by", |plan| {
        Ok(matches!(plan, LogicalPlan::Aggregate(step) if is_unsure(&step.input)?))
    });
    hooks.wrap("replace_distinct_aggregate", |rule, plan, config| match &plan {
        LogicalPlan::Distinct(Distinct::All(input)) if !input.schema().fields().is_empty() && is_unsure(input)? => {
            group_by_all(input, all_columns(input), Vec::new())
        }
        LogicalPlan::Distinct(Distinct::On(step)) if is_unsure(&step.input)? => rule
            .rewrite(plan, config)?
            .data
            .transform_down(|step| match step {
                LogicalPlan::Aggregate(step) => {
                    Ok(Transformed::new(with_all_keys(step)?, true, TreeNodeRecursion::Stop))
                }
                other => Ok(Transformed::no(other)),
            })
            .map(|replaced| Transformed::yes(replaced.data)),
        _ => rule.rewrite(plan, config),
    });
}

/// For groups that the planner did not make, and so has appended no key to.
pub(super) fn with_all_keys(step: Aggregate) -> Result<LogicalPlan> {
    match step.group_expr.len() > 1 && is_unsure(&step.input)? {
        true => Ok(group_by_all(&step.input, step.group_expr, step.aggr_expr)?.data),
        false => Ok(LogicalPlan::Aggregate(step)),
    }
}

pub(super) fn keep_group_keys(plan: LogicalPlan, _: &ConfigOptions) -> Result<LogicalPlan> {
    let kept = plan.transform_down_with_subqueries(|step| match &step {
        LogicalPlan::Aggregate(own @ Aggregate { input, group_expr, aggr_expr, .. })
            if has_keys(input) && (has_cast_key(own)? || misleads(input)?) =>
        {
            // The planner appends the columns that it takes to follow from the keys. They have no place in the text.
            let is_appended = |key: &&Expr| key.try_as_col().is_some() && !is_written(key);
            let keys = &group_expr[..group_expr.len() - group_expr.iter().rev().take_while(is_appended).count()];
            // A column without a table has lost its place either way.
            let is_unclear = group_expr[keys.len()..].iter().any(|key| key.qualified_name().0.is_none());
            if is_unclear && is_from_text(input)? && loses_a_key(input, group_expr) {
                return plan_err!(
                    "give the subquery in FROM an alias: without one, its keys cannot be told from those of this GROUP BY"
                );
            }
            if is_unclear || !keys.iter().any(is_written) || is_out_of_reach(&keys[0]) {
                return Ok(Transformed::no(step));
            }
            group_by_all(input, keys.to_vec(), aggr_expr.clone())
        }
        _ => Ok(Transformed::no(step)),
    });
    Ok(kept?.data)
}

/// Whether it names a column that has a place in the text.
fn is_written(expr: &Expr) -> bool {
    expr.column_refs().iter().any(|column| column.spans().first().is_some())
}

fn is_from_text(plan: &LogicalPlan) -> Result<bool> {
    plan.exists(|step| Ok(step.expressions().iter().any(is_written)))
}

fn loses_a_key(input: &LogicalPlan, keys: &[Expr]) -> bool {
    let names: Vec<_> = keys.iter().map(|key| key.schema_name().to_string()).collect();
    get_required_group_by_exprs_indices(input.schema(), &names).is_some_and(|kept| kept.len() < names.len())
}

/// Whether DataFusion knows nothing of these groups as it is.
fn is_out_of_reach(first_key: &Expr) -> bool {
    matches!(first_key, Expr::GroupingSet(_)) || first_key.qualified_name().1.starts_with(KEY)
}

/// DataFusion knows nothing of keys under new names.
fn group_by_all(input: &Arc<LogicalPlan>, keys: Vec<Expr>, results: Vec<Expr>) -> Rewritten {
    let names = Aggregate::try_new(input.clone(), keys.clone(), results.clone())?.schema.columns();
    let mut renamed: Vec<Expr> = Vec::new();
    for (at, key) in keys.iter().enumerate().filter(|(at, key)| !keys[..*at].contains(key)) {
        renamed.push(key.clone().unalias().alias(format!("{KEY}_{at}")));
    }
    let groups = LogicalPlan::Aggregate(Aggregate::try_new(input.clone(), renamed, results)?);
    let values = all_columns(&groups).into_iter().zip(names).map(|(value, name)| named(value, name)).collect();
    project(groups, values).map(Transformed::yes)
}

fn has_keys(plan: &LogicalPlan) -> bool {
    !plan.schema().functional_dependencies().is_empty()
}

fn misleads(plan: &LogicalPlan) -> Result<bool> {
    plan.exists(|step| {
        Ok(match step {
            LogicalPlan::Unnest(_) => has_keys(step),
            LogicalPlan::Aggregate(step) => has_cast_key(step)? || overrates_a_key(step)?,
            _ => false,
        })
    })
}

/// Whether new groups of these rows could be misjudged.
fn is_unsure(plan: &LogicalPlan) -> Result<bool> {
    let is_repeated = plan.schema().functional_dependencies().iter().any(|known| known.mode == Dependency::Multi);
    Ok(is_repeated || may_gain_keys(plan)? || (has_keys(plan) && misleads(plan)?))
}

/// A full join has no keys, until a filter lets the optimizer make it another kind.
fn may_gain_keys(plan: &LogicalPlan) -> Result<bool> {
    plan.exists(|step| {
        Ok(matches!(step, LogicalPlan::Join(join)
            if join.join_type == JoinType::Full && (has_keys(&join.left) || has_keys(&join.right))))
    })
}

/// Whether DataFusion takes a part of the keys for unique, though the others do not follow from it.
fn overrates_a_key(Aggregate { input, group_expr, .. }: &Aggregate) -> Result<bool> {
    let place = |key: &Expr| input.schema().maybe_index_of_column(key.try_as_col()?);
    let places: Vec<_> = group_expr.iter().map(place).collect();
    let is_overrated = input.schema().functional_dependencies().iter().any(|known| {
        let follows = |place: &Option<usize>| place.is_some_and(|at| known.target_indices.contains(&at));
        known.mode == Dependency::Multi
            && known.source_indices.iter().all(|at| places.contains(&Some(*at)))
            && !places.iter().all(follows)
    });
    Ok(is_overrated || (places.len() > 1 && may_gain_keys(input)?))
}

fn has_cast_key(step: &Aggregate) -> Result<bool> {
    Ok(grouping_set_to_exprlist(&step.group_expr)?.iter().any(|key| passes_for_column(key, &step.input)))
}

/// A cast has the name of its operand, and DataFusion goes by names.
fn passes_for_column(key: &Expr, input: &LogicalPlan) -> bool {
    has_keys(input)
        && key.clone().unalias().try_as_col().is_none()
        && input.schema().field_names().contains(&key.schema_name().to_string())
}

#[cfg(test)]
mod tests {
    #[tokio::test]
    async fn datafusion_takes_a_cast_of_a_key_for_unique() {
        let sql = "SELECT x FROM (SELECT k, max(x) AS x FROM a GROUP BY k) ORDER BY CAST(k AS BOOLEAN), x DESC";
        super::super::plain::assert_wrong(sql, "20;10;30").await;
    }

    #[tokio::test]
    async fn datafusion_takes_a_repeated_key_for_unique() {
        let sql = "SELECT count(*) FROM (SELECT DISTINCT x FROM \
                   (SELECT x, y FROM (SELECT x FROM a GROUP BY x) u CROSS JOIN b GROUP BY x, y) v)";
        super::super::plain::assert_wrong(sql, "3").await;
    }
}
