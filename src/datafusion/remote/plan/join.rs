//! Joins. Each side is a subquery, which the server's planner sees through, and which keeps a Distributed table from
//! sending the join to its shards.

use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::common::{DFSchemaRef, NullEquality};
use datafusion::logical_expr::{Expr, Join, JoinType};

use super::super::sql::{Condition, Nested, Select, Value, keys};
use super::Translator;
use crate::types::Type;

/// What a join gives, once a right join has been mirrored.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Inner,
    Left,
    Full,
    Semi,
    Anti,
    /// Each left row, and whether it has a match.
    Mark,
}

struct Side<'a> {
    select: Select,
    schema: &'a DFSchemaRef,
    keys: Vec<&'a Expr>,
}

impl Translator<'_> {
    pub(super) fn join(&mut self, join: &Join) -> Option<Select> {
        let (kind, mirrored) = match join.join_type {
            JoinType::Inner => (Kind::Inner, false),
            JoinType::Full => (Kind::Full, false),
            JoinType::Left => (Kind::Left, false),
            JoinType::Right => (Kind::Left, true),
            JoinType::LeftSemi => (Kind::Semi, false),
            JoinType::RightSemi => (Kind::Semi, true),
            JoinType::LeftAnti => (Kind::Anti, false),
            JoinType::RightAnti => (Kind::Anti, true),
            JoinType::LeftMark => (Kind::Mark, false),
            JoinType::RightMark => (Kind::Mark, true),
        };
        let (left_keys, right_keys) = join.on.iter().map(|(left, right)| (left, right)).unzip();
        let left = Side { select: self.select(&join.left)?, schema: join.left.schema(), keys: left_keys };
        let right = Side { select: self.select(&join.right)?, schema: join.right.schema(), keys: right_keys };
        let (left, right) = if mirrored { (right, left) } else { (left, right) };
        let right_width = right.select.values.len();

        let keys_alone = join.filter.is_none() && !join.on.is_empty();
        let by_set = keys_alone && join.null_equality == NullEquality::NullEqualsNothing;
        match kind {
            Kind::Anti if by_set && join.null_aware => self.not_in(left, right),
            _ if join.null_aware => None,
            Kind::Semi | Kind::Anti | Kind::Mark if by_set => self.membership(kind, left, right),
            _ if !self.profile.as_ref()?.runs_join(keys_alone || kind == Kind::Inner) => None,
            _ => {
                let mut select = self.pair_up(kind, left, right, join)?;
                if mirrored && kind == Kind::Left {
                    select.values.rotate_right(right_width);
                }
                Some(select)
            }
        }
    }

    /// The keys of two sides, in forms that are equal on the server just when they are in DataFusion.
    fn keys(&mut self, left: &mut Side, right: &mut Side) -> Option<(Vec<Value>, Vec<Value>)> {
        let mut render = |side: &mut Side| {
            self.over(&mut side.select, side.schema, side.keys.iter().copied(), |scope, key| scope.expression(key))
        };
        render(left)?.into_iter().zip(render(right)?).map(|(left, right)| keys::equatable(left, right)).collect()
    }

    /// The left side, its keys, and the query for the right side's keys.
    fn against_set(&mut self, mut left: Side, mut right: Side) -> Option<(Select, Vec<Value>, Select)> {
        (left.select, right.select) = (left.select.open(), right.select.open());
        let (keys, members) = self.keys(&mut left, &mut right)?;
        left.select.order.clear();
        right.select.values = members;
        Some((left.select, keys, right.select))
    }

    /// IN, which unlike a join can use the left side's primary index.
    fn membership(&mut self, kind: Kind, left: Side, right: Side) -> Option<Select> {
        let (mut select, keys, set) = self.against_set(left, right)?;
        let is_member = is_member(&keys, &select.embed(set));
        match kind {
            Kind::Semi => select.filters.push(is_member),
            Kind::Anti => select.filters.push(is_member.complement()),
            _ => select.values.push(mark(format!("ifNull({is_member}, 0)"))),
        }
        Some(select)
    }

    /// SQL's NOT IN: an empty set keeps every row, and a NULL in it keeps none.
    fn not_in(&mut self, left: Side, right: Side) -> Option<Select> {
        let (mut select, keys, set) = self.against_set(left, right)?;
        let [key] = keys.as_slice() else { return None };
        let mut summary = set.clone();
        summary.order.clear();
        summary.values[0].sql = format!("maxOrNull(toUInt8(isNull({})))", summary.values[0].sql);
        summary.group_by = Some(Vec::new());
        let has_null = select.embed(summary);
        let absent = is_member(&keys, &select.embed(set)).complement();
        let (is_empty, lacks_null) = (format!("isNull(({has_null}))"), format!("({has_null}) = 0"));
        let keep = format!("({is_empty} OR ({lacks_null} AND {} IS NOT NULL AND {absent}))", key.sql);
        select.filters.push(Condition::Sql(keep));
        Some(select)
    }

    fn pair_up(&mut self, kind: Kind, mut left: Side, mut right: Side, join: &Join) -> Option<Select> {
        // A row without a match gets defaults, unless its type makes NULL the default.
        if kind == Kind::Full {
            make_nullable(&mut left.select)?;
        }
        if matches!(kind, Kind::Left | Kind::Full) {
            make_nullable(&mut right.select)?;
        }
        if kind == Kind::Mark {
            right.select.values.push(Value::new("toNullable(toUInt8(1))".into(), Type::uint(1), DataType::UInt8, true));
        }
        let mut select = Select::default();
        let Nested { from: left_from, values: left_values } = select.nest(left.select, 'l');
        let Nested { from: right_from, values: mut right_values } = select.nest(right.select, 'r');
        let matched = right_values.pop_if(|_| kind == Kind::Mark);

        let mut keys_of = |values: &[Value], schema, exprs: Vec<&Expr>| {
            select.values = values.to_vec();
            self.over(&mut select, schema, exprs, |scope, key| scope.expression(key))
        };
        let left_keys = keys_of(&left_values, left.schema, left.keys)?;
        let right_keys = keys_of(&right_values, right.schema, right.keys)?;
        let equality = |(left, right)| Some(equality(keys::equatable(left, right)?, join.null_equality));
        let mut on = left_keys.into_iter().zip(right_keys).map(equality).collect::<Option<Vec<_>>>()?;

        select.values = [left_values.as_slice(), &right_values].concat();
        if let Some(filter) = &join.filter {
            let both = Arc::new(left.schema.join(right.schema).ok()?);
            let residual = self.over(&mut select, &both, [filter], |scope, expr| scope.condition(expr))?;
            if kind == Kind::Inner { &mut select.filters } else { &mut on }.extend(residual);
        }

        // The strictness is stated, since a profile can change the default.
        let operator = match kind {
            Kind::Inner if on.is_empty() => "CROSS",
            Kind::Inner => "ALL INNER",
            Kind::Left => "ALL LEFT",
            Kind::Full => "ALL FULL",
            Kind::Semi => "SEMI LEFT",
            Kind::Anti => "ANTI LEFT",
            Kind::Mark => "ANY LEFT",
        };
        let mut from = format!("{left_from} {operator} JOIN {right_from}");
        if operator != "CROSS" {
            from = format!("{from} ON {}", Condition::all(on));
        }
        let mut values = std::mem::take(&mut select.values);
        if matches!(kind, Kind::Semi | Kind::Anti | Kind::Mark) {
            values = left_values;
            values.extend(matched.map(|matched| mark(format!("isNotNull({})", matched.sql))));
        }
        Some(select.reading(from, values))
    }
}

fn equality((left, right): (Value, Value), nulls: NullEquality) -> Condition {
    Condition::Sql(match nulls {
        NullEquality::NullEqualsNull if left.nullable && right.nullable => {
            format!("isNotDistinctFrom({}, {})", left.sql, right.sql)
        }
        _ => format!("{} = {}", left.sql, right.sql),
    })
}

/// GLOBAL has the set built once, on this server, should the table be Distributed.
fn is_member(keys: &[Value], set: &str) -> Condition {
    let tuple: Vec<_> = keys.iter().map(|key| key.sql.as_str()).collect();
    // NULL is a member like any other under `transform_null_in`.
    let present = keys.iter().filter(|key| key.nullable).map(|key| format!("{} IS NOT NULL", key.sql));
    Condition::all(present.chain([format!("({}) GLOBAL IN ({set})", tuple.join(", "))]).map(Condition::Sql))
}

fn mark(matched: String) -> Value {
    Value::new(format!("toBool({matched})"), Type::Bool, DataType::Boolean, false)
}

/// Arrays, maps and tuples cannot be NULL on the server.
fn make_nullable(select: &mut Select) -> Option<()> {
    for value in select.values.iter_mut().filter(|value| !value.ty.holds_null()) {
        value.sql = value.is_scalar().then(|| format!("toNullable({})", value.sql))?;
        value.nullable = true;
    }
    Some(())
}
