//! Joins. Each side is a subquery, which the server's planner sees through, and which has the join run on the first
//! server. Only a large Distributed table stays bare: the other side is then sent to its shards, which join and group.

use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::common::{DFSchemaRef, NullEquality};
use datafusion::logical_expr::{Expr, Join, JoinType, LogicalPlan};

use super::super::compute::keys;
use super::super::predicate::external::is_in_set;
use super::super::reason::{OrLocal, Reason, Rendered};
use super::super::tree::{Comparison, FromItem, Sql, call, to};
use super::super::value::{Condition, Value};
use super::faults::make_dense;
use super::select::{Clause, Nested, Select};
use super::{Spread, Translator};
use crate::protocol::release::{Feature, Release};
use crate::types::Type;

/// A side counts as much smaller, or much cheaper to read, from this factor.
const FEWER: f64 = 4.0;
/// So many rows cost little to send to each shard, whatever the filters may leave of the other side.
const FEW_ROWS: f64 = 65_536.0;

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
    rows: Option<f64>,
    cost: Option<f64>,
    is_grouped: bool,
}

impl Side<'_> {
    fn is_smaller_than(&self, other: &Self) -> bool {
        self.rows.zip(other.rows).is_some_and(|(few, many)| few * FEWER < many)
    }

    /// Whether sending `other` to each of its shards beats fetching its own rows from them.
    fn takes(&self, other: &Self) -> bool {
        let is_cheaper = match (self.rows.zip(self.cost), other.rows) {
            (Some((own, read)), Some(sent)) => sent <= (own / 2.0).max(read.min(FEW_ROWS)),
            (Some((_, read)), None) => read > FEW_ROWS,
            (None, sent) => sent.is_some_and(|sent| sent <= FEW_ROWS),
        };
        is_cheaper && self.select.can_join_on_shards()
    }

    /// Whether reading it once more pays, to drop the rows of `other` that match none of its keys.
    fn can_reduce(&self, other: &Self) -> bool {
        let is_cheap = self.cost.zip(other.cost).is_some_and(|(little, much)| little * FEWER <= much);
        is_cheap && self.is_smaller_than(other) && !self.keys.is_empty() && self.select.is_repeatable()
    }
}

impl Translator<'_> {
    pub(super) fn join(&mut self, join: &Join) -> Rendered<Select> {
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
        let (left, right) = (self.side(&join.left, left_keys)?, self.side(&join.right, right_keys)?);
        let mirrored = mirrored || (kind == Kind::Inner && !left.takes(&right) && right.takes(&left));
        let (left, right) = if mirrored { (right, left) } else { (left, right) };
        let right_width = right.select.values.len();

        let keys_alone = join.filter.is_none() && !join.on.is_empty();
        let by_set = keys_alone && join.null_equality == NullEquality::NullEqualsNothing;
        match kind {
            _ if join.null_aware => Err(Reason::new("a null-aware join has no translation")),
            Kind::Semi | Kind::Anti | Kind::Mark if by_set => self.membership(kind, left, right),
            _ => {
                self.check_runs(join, keys_alone || kind == Kind::Inner)?;
                let mut select = self.pair_up(kind, left, right, join)?;
                if mirrored && matches!(kind, Kind::Left | Kind::Inner) {
                    select.values.rotate_right(right_width);
                }
                Ok(select)
            }
        }
    }

    fn side<'a>(&mut self, plan: &'a LogicalPlan, keys: Vec<&'a Expr>) -> Rendered<Side<'a>> {
        Ok(Side {
            select: self.select(plan)?,
            schema: plan.schema(),
            keys,
            rows: self.rows(plan),
            cost: self.cost(plan),
            is_grouped: is_grouped(plan),
        })
    }

    fn check_runs(&self, join: &Join, on_equalities: bool) -> Rendered<()> {
        let abilities = self.abilities()?;
        abilities
            .hashes_joins
            .or_local("the setting join_algorithm or query_plan_convert_join_to_in rules out the hash join")?;
        match (on_equalities, join.on.is_empty()) {
            (true, _) => Ok(()),
            // Before, an OR in the condition makes the server compute `isNotDistinctFrom`, which it cannot.
            (_, false) if abilities.joins_with_nulls || join.null_equality == NullEquality::NullEqualsNull => {
                Reason::unless(abilities.release, Feature::GeneralJoins)
            }
            (_, false) => Reason::unless(abilities.release, Feature::MixedJoins),
            (_, true) => {
                abilities
                    .loops_joins
                    .or_local("the setting allow_block_nested_loop_join rules out a join without keys")?;
                Reason::unless(abilities.release, Feature::GeneralJoins)
            }
        }
    }

    /// The keys of two sides, in forms that are equal on the server just when they are in DataFusion.
    fn keys(&mut self, left: &mut Side, right: &mut Side) -> Rendered<(Vec<Value>, Vec<Value>)> {
        let mut render = |side: &mut Side| {
            side.select = std::mem::take(&mut side.select).at(Clause::Rows);
            self.over(&mut side.select, side.schema, side.keys.iter().copied(), |scope, key| scope.expression(key))
        };
        render(left)?.into_iter().zip(render(right)?).map(|(left, right)| keys::equatable(left, right)).collect()
    }

    /// Keeps the rows of `select` whose `keys` are among the values of `set`.
    fn is_member(&self, select: &mut Select, keys: &[Value], mut set: Select) -> Rendered<Condition> {
        let release = self.abilities()?.release;
        if !release.has(Feature::NullInSets) {
            set.filter(Condition::all(set.values.iter().map(|member| member.is_null(false))));
            set.values
                .iter_mut()
                .filter(|member| member.nullable)
                .for_each(|member| member.sql = call!("assumeNotNull", &member.sql));
        }
        if self.abilities()?.has_shards {
            make_dense(&mut set.values, release);
        }
        Ok(is_in_set(&Vec::from_iter(keys), select.embed(set), release))
    }

    /// Drops the rows of a large side that cannot match, before the server groups them or keeps them in memory.
    fn reduce(&mut self, left: &mut Side, right: &mut Side) -> Rendered<()> {
        if left.can_reduce(right) {
            let (mut wanted, mut keys) = self.keys(left, right)?;
            if self.abilities()?.mixes_signs_in_sets {
                keys.iter_mut().zip(&mut wanted).for_each(|(key, wanted)| leave_bare(key, wanted));
            }
            let mut set = left.select.clone();
            (set.values, set.names) = (wanted, Vec::new());
            let condition = self.is_member(&mut right.select, &keys, set)?;
            right.select.filter(condition);
        }
        Ok(())
    }

    /// IN, which unlike a join can use the left side's primary index.
    fn membership(&mut self, kind: Kind, mut left: Side, mut right: Side) -> Rendered<Select> {
        self.reduce(&mut left, &mut right)?;
        let (keys, members) = self.keys(&mut left, &mut right)?;
        let (mut select, mut set) = (left.select, right.select);
        select.order.clear();
        (set.values, set.names) = (members, Vec::new());
        let is_member = self.is_member(&mut select, &keys, set)?;
        match kind {
            Kind::Semi => select.filter(is_member),
            Kind::Anti => select.filter(is_member.complement()),
            _ => select.values.push(mark(call!("ifNull", is_member, 0))),
        }
        Ok(select)
    }

    fn pair_up(&mut self, kind: Kind, mut left: Side, mut right: Side, join: &Join) -> Rendered<Select> {
        // The server keeps its right side in memory.
        let swaps =
            matches!(kind, Kind::Left | Kind::Semi | Kind::Anti) && !join.on.is_empty() && left.is_smaller_than(&right);
        if join.null_equality == NullEquality::NullEqualsNothing {
            let is_far = right.select.spread() == Spread::Distributed;
            if kind != Kind::Full && (right.is_grouped || is_far || left.select.is_sent()) {
                self.reduce(&mut left, &mut right)?;
            } else if kind == Kind::Inner && (left.is_grouped || right.select.is_sent()) {
                self.reduce(&mut right, &mut left)?;
            }
        }
        // A row without a match gets defaults, unless its type makes NULL the default.
        if kind == Kind::Full {
            make_nullable(&mut left.select)?;
        }
        if matches!(kind, Kind::Left | Kind::Full) {
            make_nullable(&mut right.select)?;
        }
        if kind == Kind::Mark {
            right.select.values.push(Value::new(to("Nullable", to("UInt8", 1)), Type::uint(1), DataType::UInt8, true));
        }
        // Each shard would give the right side's rows that have no match among its own, so no such kind runs there.
        let on_shards = kind != Kind::Full && left.takes(&right);
        let swaps = swaps && !on_shards;
        let mut select = Select::default();
        let [Nested { from: left_from, values: left_values }, Nested { from: right_from, values: mut right_values }] =
            if on_shards {
                make_dense(&mut right.select.values, self.abilities()?.release);
                select = left.select;
                select.beside(right.select)
            } else {
                [select.nest(left.select, 'l'), select.nest(right.select, 'r')]
            };
        if select.merges_sorted_shards() {
            Reason::unless(self.abilities()?.release, Feature::JoinsOfSortedShards)?;
        }
        let matched = right_values.pop_if(|_| kind == Kind::Mark);

        let mut keys_of = |values: &[Value], schema, exprs: Vec<&Expr>| {
            select.values = values.to_vec();
            self.over(&mut select, schema, exprs, |scope, key| scope.expression(key))
        };
        let left_keys = keys_of(&left_values, left.schema, left.keys)?;
        let right_keys = keys_of(&right_values, right.schema, right.keys)?;
        // An equality with a constant is a filter to the server, which may leave it a join without keys.
        let is_filter = |(left, right): (&Value, &Value)| may_fold(&left.sql) || may_fold(&right.sql);
        if !left_keys.is_empty() && left_keys.iter().zip(&right_keys).all(is_filter) {
            Reason::unless(self.abilities()?.release, Feature::GeneralJoins)?;
        }
        let release = self.abilities()?.release;
        let equality = |(left, right)| Ok(equality(keys::equatable(left, right)?, join.null_equality, release));
        let mut on = left_keys.into_iter().zip(right_keys).map(equality).collect::<Rendered<Vec<_>>>()?;

        select.values = [left_values.as_slice(), &right_values].concat();
        if let Some(filter) = &join.filter {
            let both = Arc::new(left.schema.join(right.schema).ok().or_types()?);
            let residual =
                Condition::all(self.over(&mut select, &both, [filter], |scope, expr| scope.condition(expr))?);
            if kind == Kind::Inner { select.filter(residual) } else { on.push(residual) }
        }

        // The strictness is stated, since a profile can change the default.
        let name = match kind {
            // The server drops the GLOBAL of a CROSS JOIN.
            Kind::Inner if on.is_empty() && !on_shards => "CROSS",
            Kind::Inner => "ALL INNER",
            Kind::Left if swaps => "ALL RIGHT",
            Kind::Semi if swaps => "SEMI RIGHT",
            Kind::Anti if swaps => "ANTI RIGHT",
            Kind::Left => "ALL LEFT",
            Kind::Full => "ALL FULL",
            Kind::Semi => "SEMI LEFT",
            Kind::Anti => "ANTI LEFT",
            Kind::Mark => "ANY LEFT",
        };
        let on = (name != "CROSS").then(|| Condition::all(on).into());
        select.takes_no_computed_keys = on.is_some() && !release.has(Feature::ComputedKeysFromFilters);
        let mut values = std::mem::take(&mut select.values);
        if matches!(kind, Kind::Semi | Kind::Anti | Kind::Mark) {
            values = left_values;
            values.extend(matched.map(|matched| mark(matched.sql.is_null(false))));
        }
        let sides = if swaps { [right_from, left_from] } else { [left_from, right_from] };
        Ok(select.reading(FromItem::Join { sides: sides.into(), kind: name, is_global: on_shards, on }, values))
    }
}

/// Whether its rows are groups. The server moves a filter on their keys beneath the grouping.
fn is_grouped(plan: &LogicalPlan) -> bool {
    match plan {
        LogicalPlan::Projection(projection) => is_grouped(&projection.input),
        LogicalPlan::SubqueryAlias(alias) => is_grouped(&alias.input),
        other => matches!(other, LogicalPlan::Aggregate(_)),
    }
}

/// Whether the server may find it to be a constant, as it does `if(true, NULL, x)`.
fn may_fold(key: &Sql) -> bool {
    let mut is_settled = |sql: &Sql| {
        let arguments = sql.arguments_of("if").or(sql.arguments_of("multiIf"));
        arguments.and_then(|arguments| arguments.first()).is_some_and(Sql::is_constant)
    };
    key.is_constant() || key.contains(&mut is_settled)
}

fn equality((left, right): (Value, Value), nulls: NullEquality, release: Release) -> Condition {
    let with_null = |key: &Value| match release.has(Feature::NullInCodedKeys) {
        true => key.sql.clone(),
        false => super::super::tree::cast(key, &key.ty.clone().nullable()),
    };
    Condition::Term(match nulls {
        NullEquality::NullEqualsNull if left.nullable && right.nullable => {
            call!("isNotDistinctFrom", with_null(&left), with_null(&right))
        }
        _ => left.sql.is(Comparison::Eq, &right),
    })
}

/// `toDecimal128(id, 0) IN (…)` → `id IN (…)`, which an index can use. DataFusion compares UInt64 with Int64 so.
fn leave_bare(key: &mut Value, member: &mut Value) {
    if let (Some([column, _]), Some([integer, _])) =
        (key.sql.arguments_of("toDecimal128"), member.sql.arguments_of("toDecimal128"))
        && column.is_stored()
        && key.ty == (Type::Decimal { precision: 20, scale: 0 })
    {
        (key.sql, member.sql) = (column.clone(), integer.clone());
    }
}

fn mark(matched: Sql) -> Value {
    Value::new(to("Bool", matched), Type::Bool, DataType::Boolean, false)
}

fn make_nullable(select: &mut Select) -> Rendered<()> {
    for value in select.values.iter_mut().filter(|value| !value.ty.holds_null() && !value.is_boxed()) {
        match value.is_scalar() {
            true => (value.sql, value.nullable) = (to("Nullable", &value.sql), true),
            false => *value = value.boxed()?,
        }
    }
    Ok(())
}
