//! The expressions of a step, with each scalar subquery turned into one more column of their scope.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{Column, DFSchema, DFSchemaRef, TableReference};
use datafusion::logical_expr::{Expr, ScalarUDF, Subquery};

use super::super::expression::Scope;
use super::super::function::server::ServerFunction;
use super::super::reason::{OrLocal, Rendered};
use super::super::tree::{call, cast, reinterpret_as};
use super::super::value::{Value, ticks};
use super::{Abilities, Select, Translator};
use crate::protocol::release::Feature;
use crate::types::Type;

/// Qualifies the columns that stand for subqueries.
const SUBQUERIES: &str = "__arrowhouse_subquery";

impl Translator<'_> {
    /// Renders each of `exprs` over the values of `select`, which `schema` names.
    pub(super) fn over<'e, T>(
        &mut self,
        select: &mut Select,
        schema: &DFSchemaRef,
        exprs: impl IntoIterator<Item = &'e Expr>,
        mut render: impl FnMut(&Scope, &Expr) -> Rendered<T>,
    ) -> Rendered<Vec<T>> {
        let mut subqueries = Vec::new();
        let exprs = exprs
            .into_iter()
            .map(|expr| lift_subqueries(expr, &mut subqueries))
            .collect::<Option<Vec<_>>>()
            .or_types()?;
        let (mut values, mut fields) = (select.values.clone(), Vec::new());
        for (at, subquery) in subqueries.iter().enumerate() {
            values.push(self.scalar(select, subquery)?);
            let field = subquery.subquery.schema().field(0).as_ref().clone();
            fields.push((
                Some(TableReference::bare(SUBQUERIES)),
                field.with_name(at.to_string()).with_nullable(true).into(),
            ));
        }
        let schema = match fields.is_empty() {
            true => schema.clone(),
            false => Arc::new(
                DFSchema::new_with_metadata(fields, Default::default())
                    .and_then(|more| schema.join(&more))
                    .ok()
                    .or_types()?,
            ),
        };
        let scope = Scope::new(schema, values, select.server(self.abilities()?));
        let rendered = exprs.iter().map(|expr| render(&scope, expr)).collect();
        select.attach(scope.finish().1);
        rendered
    }

    /// In both engines no row gives NULL, and two are an error.
    fn scalar(&mut self, outer: &mut Select, subquery: &Subquery) -> Rendered<Value> {
        subquery.outer_ref_columns.is_empty().or_local("a correlated subquery has no translation here")?;
        let mut inner = self.select(&subquery.subquery)?;
        let [value] = inner.values.as_mut_slice() else { return None.or_types() };
        let result = Value { nullable: true, ..value.clone() };
        result.is_scalar().or_local("the server has no NULL for an array or a map")?;
        // The server finds no NULL for a LowCardinality result.
        let ty = result.ty.clone().nullable();
        value.sql = cast(&value.sql, &ty);
        // A shard gets the result as text, where an hour can be repeated and a NaN has no sign.
        let Abilities { release, has_shards, .. } = self.abilities()?;
        let carrier = match result.ty {
            Type::Float32 => Type::uint(4),
            Type::Float64 => Type::uint(8),
            _ if release.has(Feature::ConstantsOnShards) => result.ty.clone(),
            _ => ticks::in_utc(&result.ty),
        };
        if !has_shards || carrier == result.ty {
            return Ok(result.with_sql(outer.embed(inner)));
        }
        let is_float = result.data_type.is_floating();
        value.sql = if is_float { reinterpret_as(&carrier, &value.sql) } else { cast(&value.sql, &carrier.nullable()) };
        let carried = call!("materialize", outer.embed(inner));
        Ok(result.with_sql(if is_float { reinterpret_as(&result.ty, carried) } else { cast(carried, &ty) }))
    }
}

/// Moves the scalar subqueries of `expr` to `subqueries`, drops its aliases, and tells its volatile calls apart.
fn lift_subqueries(expr: &Expr, subqueries: &mut Vec<Subquery>) -> Option<Expr> {
    let lift = |expr| {
        Ok(match expr {
            Expr::Alias(alias) => Transformed::yes(*alias.expr),
            Expr::ScalarSubquery(subquery) => {
                subqueries.push(subquery);
                Transformed::yes(Expr::Column(Column::new(Some(SUBQUERIES), (subqueries.len() - 1).to_string())))
            }
            Expr::ScalarFunction(mut call) => {
                let own = call.func.inner().downcast_ref().and_then(ServerFunction::for_one_call);
                let is_volatile = own.is_some();
                call.func = own.map_or(call.func, |function| Arc::new(ScalarUDF::from(function)));
                Transformed::new_transformed(Expr::ScalarFunction(call), is_volatile)
            }
            other => Transformed::no(other),
        })
    };
    Some(expr.clone().transform_up(lift).ok()?.data)
}
