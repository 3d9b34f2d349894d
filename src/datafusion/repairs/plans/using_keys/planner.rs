//! Plans joins in parentheses that have `USING`, and gives each merged key a column.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{Column, DFSchema, NullEquality, Result, TableReference, plan_err};
use datafusion::logical_expr::expr_rewriter::normalize_col_with_schemas_and_ambiguity_check;
use datafusion::logical_expr::planner::{PlannedRelation, RelationPlannerContext, RelationPlanning};
use datafusion::logical_expr::utils::find_aggregate_exprs;
use datafusion::logical_expr::{EmptyRelation, Expr, ExprSchemable, Join, JoinConstraint, JoinType, LogicalPlan, lit};
use datafusion::sql::sqlparser::ast::{self, Ident, ObjectName, TableFactor, TableWithJoins};

use super::syntax::{as_where, has_using, is_plannable};
use super::{Key, gives_both_sides};
use crate::datafusion::steps::{as_references, filter, join, map_values, named, project};
use crate::datafusion::walk::kind_of;

type Context<'a> = &'a mut dyn RelationPlannerContext;

pub(in super::super) fn plan_joins(mut relation: TableFactor, context: Context) -> Result<RelationPlanning> {
    match &mut relation {
        TableFactor::NestedJoin { table_with_joins: from, alias } if has_using(from) && is_plannable(from) => {
            let joined = Joined::of(from, context)?;
            let bare_names = from.joins.last().and_then(as_where).map(|(_, names)| names).unwrap_or_default();
            // Of a name that two columns have, DataFusion would rather take an outer query's.
            let mut stands_alone = |key: &Key| {
                alias.is_some()
                    || (bare_names.contains(&key.name().to_lowercase()) && is_outer_name(key.name(), context))
            };
            let alone: Vec<_> = joined.keys.iter().map(&mut stands_alone).collect();
            let plan = joined.with_key_columns(&alone)?;
            return Ok(RelationPlanning::Planned(PlannedRelation::new(plan, alias.take()).into()));
        }
        TableFactor::Derived { subquery, .. } => super::super::respell(subquery),
        _ => {}
    }
    Ok(RelationPlanning::Original(relation.into()))
}

fn is_outer_name(name: &str, context: Context) -> bool {
    let name = ast::Expr::Identifier(Ident::with_quote('"', name));
    matches!(context.sql_expr_to_logical_expr(name, &DFSchema::empty()), Ok(Expr::OuterReferenceColumn(..)))
}

struct Joined {
    plan: LogicalPlan,
    keys: Vec<Key>,
}

impl Joined {
    fn of(from: &TableWithJoins, context: Context) -> Result<Self> {
        let mut left = Self::of_part(&from.relation, context)?;
        for next in &from.joins {
            if let Some((test, _)) = as_where(next) {
                let test = condition(test, left.plan.schema(), &left.keys, context)?;
                left.plan = filter(left.plan, (test != lit(true)).then_some(test))?;
                continue;
            }
            let Some((kind, constraint)) = kind_of(next) else {
                return plan_err!("this kind of join is not supported");
            };
            let right = Self::of_part(&next.relation, context)?;
            left = match constraint {
                ast::JoinConstraint::Using(names) => {
                    let names = names.iter().map(|name| key_name(name, context)).collect::<Result<Vec<_>>>()?;
                    left.join_using(right, kind, &names)?
                }
                ast::JoinConstraint::Natural => {
                    let mut names = left.names();
                    names.retain(|name| right.plan.schema().has_column_with_unqualified_name(name));
                    left.join_using(right, kind, &names)?
                }
                ast::JoinConstraint::On(test) => left.join_on(right, kind, Some(test), context)?,
                ast::JoinConstraint::None if kind == JoinType::Inner => left.join_on(right, kind, None, context)?,
                ast::JoinConstraint::None => return plan_err!("an outer, semi or anti join needs ON or USING"),
            };
        }
        Ok(left)
    }

    fn of_part(part: &TableFactor, context: Context) -> Result<Self> {
        match part {
            TableFactor::NestedJoin { table_with_joins, alias: None } => Self::of(table_with_joins, context),
            _ => Ok(Self { plan: context.plan(part.clone())?, keys: Vec::new() }),
        }
    }

    /// Leaves out the keys of a side that the join does not give.
    fn new(plan: LogicalPlan, mut keys: Vec<Key>) -> Self {
        keys.retain(|key| plan.schema().has_column(&key.members[0]));
        Self { plan, keys }
    }

    fn names(&self) -> Vec<String> {
        let mut names: Vec<_> = self.plan.schema().fields().iter().map(|field| field.name().clone()).collect();
        names.sort();
        names.dedup();
        names
    }

    fn join_on(mut self, right: Self, kind: JoinType, test: Option<&ast::Expr>, context: Context) -> Result<Self> {
        let schema = self.plan.schema().join(right.plan.schema())?;
        self.keys.extend(right.keys);
        let test = test.map(|test| condition(test, &schema, &self.keys, context)).transpose()?;
        Ok(Self::new(join(self.plan, right.plan, kind, Vec::from_iter(test))?, self.keys))
    }

    fn join_using(mut self, mut right: Self, kind: JoinType, names: &[String]) -> Result<Self> {
        let (mut keys, mut equalities) = (Vec::new(), Vec::new());
        let width = self.plan.schema().fields().len();
        for name in names {
            let left_key = self.take_key(name, "left")?;
            let right_key = right.take_key(name, &format!("right_{width}"))?;
            equalities.push(left_key.value.clone().eq(right_key.value.clone()));
            if gives_both_sides(kind) {
                keys.push(left_key.merge(right_key, kind));
            } else {
                keys.extend([left_key, right_key].into_iter().filter(|key| key.members.len() > 1));
            }
        }
        keys.extend(self.keys.into_iter().chain(right.keys));
        Ok(Self::new(join(self.plan, right.plan, kind, equalities)?, keys))
    }

    /// A column of a subquery without an alias is given `table`, since a bare name cannot stand beside a qualified one.
    fn take_key(&mut self, name: &str, table: &str) -> Result<Key> {
        let schema = self.plan.schema().clone();
        let mut column = match self.keys.iter().find(|key| owns_its_name(key, &schema) && key.name() == name) {
            Some(key) => key.members[0].clone(),
            None => Column::from_name(name).normalize_with_schemas_and_ambiguity_check(&[&[&schema]], &[])?,
        };
        if column.relation.is_none() {
            let qualified = column.with_relation(TableReference::bare(table));
            let value = |own: Column| named(own.clone().into(), if own == column { qualified.clone() } else { own });
            self.plan = project(std::mem::take(&mut self.plan), schema.columns().into_iter().map(value).collect())?;
            column = qualified;
        }
        Ok(Key::take(&mut self.keys, &column))
    }

    /// Puts each key in the place of its leftmost member. The members follow, unless it is to stand `alone`.
    fn with_key_columns(self, alone: &[bool]) -> Result<LogicalPlan> {
        let (mut values, mut synonyms) = (Vec::new(), Vec::new());
        for column in self.plan.schema().columns() {
            let Some((key, is_alone)) = self.keys.iter().zip(alone).find(|(key, _)| key.members.contains(&column))
            else {
                values.push(Expr::Column(column));
                continue;
            };
            if column == key.members[0] {
                // Among synonyms, a bare name finds the first column, and `*` the one whose table sorts first.
                let serves = key.is_leftmost() && (*is_alone || key.members.iter().min() == Some(&column));
                let table = TableReference::bare(format!("#{}", column.relation.as_ref().map_or("", |it| it.table())));
                let merged = if serves { column.clone() } else { column.with_relation(table) };
                if *is_alone || !serves {
                    values.push(named(key.value.clone(), merged.clone()));
                }
                if !is_alone {
                    synonyms.push([vec![merged], key.members.clone()].concat());
                }
            }
            if !is_alone {
                values.push(Expr::Column(column));
            }
        }
        synonyms.into_iter().try_fold(project(self.plan, values)?, with_synonyms)
    }
}

/// DataFusion takes columns for one if they are the keys of a `USING`. An anti join with no rows tells it so.
fn with_synonyms(plan: LogicalPlan, synonyms: Vec<Column>) -> Result<LogicalPlan> {
    let (mut fields, mut on) = (Vec::new(), Vec::new());
    for (at, column) in synonyms.into_iter().enumerate() {
        let table = TableReference::bare(format!("#synonym_{at}"));
        let (_, field) = plan.schema().qualified_field_from_column(&column)?;
        fields.push((Some(table.clone()), field.clone()));
        on.push((Expr::Column(column.clone()), Expr::Column(column.with_relation(table))));
    }
    let schema = DFSchema::new_with_metadata(fields, HashMap::new())?.into();
    let nothing = LogicalPlan::EmptyRelation(EmptyRelation { produce_one_row: false, schema });
    let nulls = NullEquality::NullEqualsNothing;
    Join::try_new(Arc::new(plan), Arc::new(nothing), on, None, JoinType::LeftAnti, JoinConstraint::Using, nulls, false)
        .map(LogicalPlan::Join)
}

fn key_name(name: &ObjectName, context: Context) -> Result<String> {
    match &name.0[..] {
        [ast::ObjectNamePart::Identifier(name)] => Ok(context.normalize_ident(name.clone())),
        _ => plan_err!("USING takes bare names, and not {name}"),
    }
}

fn owns_its_name(key: &Key, schema: &DFSchema) -> bool {
    schema.columns_with_unqualified_name(key.name()).len() == key.members.len()
}

/// A `WHERE` or `ON`, in which the bare name of a key means its value.
fn condition(test: &ast::Expr, schema: &DFSchema, keys: &[Key], context: Context) -> Result<Expr> {
    let keys: Vec<_> = keys.iter().filter(|key| owns_its_name(key, schema)).collect();
    let field = |key: &&Key| Ok((None, key.value.to_field(schema)?.1.as_ref().clone().with_name(key.name()).into()));
    let mut visible = DFSchema::new_with_metadata(keys.iter().map(field).collect::<Result<_>>()?, HashMap::new())?;
    visible.merge(schema);
    let value_of = |column: &Column| {
        let key = keys.iter().find(|key| column.relation.is_none() && key.name() == column.name);
        key.map(|key| key.value.clone())
    };
    let from_within = |expr: Expr| match &expr {
        Expr::OuterReferenceColumn(_, column) => value_of(column)
            .map_or(Ok(Transformed::no(expr)), |value| as_references(value, schema).map(Transformed::yes)),
        _ => Ok(Transformed::no(expr)),
    };
    let test = context.sql_to_expr(test.clone(), &visible)?.transform_up(|mut expr| {
        let subquery = match &mut expr {
            Expr::Column(column) => return Ok(value_of(column).map_or(Transformed::no(expr), Transformed::yes)),
            Expr::Exists(test) => &mut test.subquery,
            Expr::InSubquery(test) => &mut test.subquery,
            Expr::SetComparison(test) => &mut test.subquery,
            Expr::ScalarSubquery(scalar) => scalar,
            _ => return Ok(Transformed::no(expr)),
        };
        let plan = subquery.subquery.as_ref().clone();
        subquery.subquery =
            plan.transform_up(|step| map_values(step, |expr| expr.transform_up(from_within)))?.data.into();
        Ok(Transformed::yes(expr))
    })?;
    if !find_aggregate_exprs([&test.data]).is_empty() {
        return plan_err!("an aggregate cannot stand in WHERE or ON: use HAVING");
    }
    normalize_col_with_schemas_and_ambiguity_check(test.data, &[&[schema]], &[])
}
