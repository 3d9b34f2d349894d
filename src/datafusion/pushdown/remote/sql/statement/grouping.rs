//! GROUP BY, also with several sets of keys.

use arrow::datatypes::DataType;
use datafusion::logical_expr::utils::{enumerate_grouping_sets, grouping_set_to_exprlist};
use datafusion::logical_expr::{Aggregate, Expr, GroupingSet};

use super::super::compute::keys;
use super::super::function::aggregate::Rows;
use super::super::reason::{OrLocal, Rendered};
use super::super::tree::{Comparison, Node, Sql, call, cast, to};
use super::super::value::Value;
use super::Translator;
use super::select::{Clause, Select};
use crate::datafusion::steps::unaliased;
use crate::protocol::release::Feature;
use crate::types::Type;

/// The server groups once for each set.
const MAX_SETS: usize = 64;

impl Translator<'_> {
    pub(super) fn aggregate(&mut self, aggregate: &Aggregate) -> Rendered<Select> {
        let rows = self.select(&aggregate.input)?.at(Clause::Rows);
        if !(rows.runs_on_shards() && self.abilities()?.aggregates_with_nulls) {
            return self.group(rows, aggregate);
        }
        // Under that setting a shard adds a second `OrNull` to an aggregate with `If`, and its column is then not found.
        let groups = self.group(rows.clone(), aggregate)?;
        let is_renamed = groups.values.iter().any(|value| value.sql.contains(&mut has_if_combinator));
        if is_renamed { self.group(rows.wrap(), aggregate) } else { Ok(groups) }
    }

    fn group(&mut self, mut select: Select, aggregate: &Aggregate) -> Rendered<Select> {
        let Aggregate { input, group_expr, aggr_expr, schema, .. } = aggregate;
        let mut types = schema.fields().iter().map(|field| field.data_type());
        let exprs = grouping_set_to_exprlist(group_expr).ok().or_types()?;
        let mut values = self.over(&mut select, input.schema(), exprs.iter().copied(), |scope, expr| {
            keys::group(scope.expression(expr)?, types.next().or_types()?).map_err(|reason| reason.in_expression(expr))
        })?;
        select.order.clear();
        let (rows, group_by, same_in_group) = match &group_expr[..] {
            [] => (Rows::All, Vec::new(), Vec::new()),
            [Expr::GroupingSet(_)] => {
                (select, values) = with_sets(select, values, &sets(group_expr, &exprs)?, types.next().or_types()?)?;
                (Rows::GroupOfSet, Vec::new(), Vec::new())
            }
            _ => {
                // A group can hold both -0 and 0, which sort apart.
                let same = exprs.iter().zip(&values).filter(|(_, value)| !value.data_type.is_floating());
                (
                    Rows::Group,
                    values.iter().map(Sql::from).collect(),
                    same.map(|(key, _)| unaliased(key).clone()).collect(),
                )
            }
        };
        values.extend(self.over(&mut select, input.schema(), aggr_expr, |scope, expr| {
            scope.aggregate(expr, types.next().or_types()?, rows.clone(), &same_in_group)
        })?);
        (!values.is_empty()).or_local("it has neither keys nor aggregates")?;
        // The server drops constant keys, and may then give a row for an empty join.
        let gains_row = !group_by.is_empty() && group_by.iter().all(Sql::is_constant);
        (select.values, select.group_by) = (values, Some(group_by));
        if gains_row {
            return Ok(counted(select, 1));
        }
        let loses_total = !self.abilities()?.release.has(Feature::BareGrandTotals);
        // With a filter on the count, the server cannot drop every aggregate.
        Ok(if loses_total && select.grouping_sets.iter().any(Vec::is_empty) { counted(select, 0) } else { select })
    }
}

fn has_if_combinator(sql: &Sql) -> bool {
    matches!(sql.node(), Node::Call(name, _) if name.contains("If") && !matches!(&**name, "multiIf" | "nullIf" | "throwIf"))
}

/// The groups that have at least so many rows.
fn counted(mut select: Select, rows: i32) -> Select {
    select.values.push(Value::new(call!("ifNull", call!("count"), 0), Type::uint(8), DataType::UInt64, false));
    let mut select = select.wrap();
    if let Some(count) = select.values.pop() {
        select.filter(count.sql.is(Comparison::GtEq, rows).into());
    }
    select
}

/// Each set as the positions of its keys.
fn sets(group_expr: &[Expr], keys: &[&Expr]) -> Rendered<Vec<Vec<usize>>> {
    let sets = match group_expr {
        [Expr::GroupingSet(GroupingSet::GroupingSets(sets))] => sets.clone(),
        // Alone, ROLLUP and CUBE would be left as they are.
        _ => match enumerate_grouping_sets(
            [group_expr, &[Expr::GroupingSet(GroupingSet::GroupingSets(vec![Vec::new()]))]].concat(),
        )
        .as_deref()
        {
            Ok([Expr::GroupingSet(GroupingSet::GroupingSets(sets))]) => sets.clone(),
            _ => return None.or_types(),
        },
    };
    let sets: Vec<Vec<_>> =
        sets.iter().map(|set| (0..keys.len()).filter(|at| set.contains(keys[*at])).collect()).collect();
    let are_distinct = sets.iter().enumerate().all(|(at, set)| !sets[..at].contains(set));
    (are_distinct && (2..=MAX_SETS).contains(&sets.len()) && keys.len() < 64)
        .then_some(sets)
        .or_local("the grouping sets repeat, or are too many")
}

/// The rows to group, and the keys followed by DataFusion's mask of those that a set lacks.
///
/// The server gives a missing key its default, so each is made Nullable, and goes with a 1 that turns into 0.
fn with_sets(
    mut select: Select,
    keys: Vec<Value>,
    sets: &[Vec<usize>],
    mask: &DataType,
) -> Rendered<(Select, Vec<Value>)> {
    let width = select.values.len();
    for key in keys {
        key.is_scalar().or_local("the server has no NULL for an array or a map")?;
        select.values.push(Value {
            sql: call!("materialize", cast(&key, &key.ty.clone().nullable())),
            nullable: true,
            ..key
        });
        select.values.push(Value::byte(call!("materialize", to("UInt8", 1))));
    }
    let mut select = select.wrap();
    let pairs = select.values.split_off(width);
    select.grouping_sets =
        sets.iter().map(|set| set.iter().flat_map(|at| &pairs[2 * at..][..2]).map(Sql::from).collect()).collect();
    let lacks = pairs.chunks(2).map(|pair| Sql::from(1) - call!("ifNull", &pair[1], 0));
    let bits = lacks.reduce(|higher, bit| higher * 2 + bit).or_types()?;
    let keys = pairs.into_iter().step_by(2).chain([Value::typed(to(mask, bits), mask, false).or_types()?]);
    Ok((select, keys.collect()))
}
