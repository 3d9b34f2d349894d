//! The columns that an expression can name.

use std::cell::RefCell;
use std::collections::BTreeSet;

use arrow::datatypes::DataType;
use datafusion::common::{Column, DFSchemaRef};
use datafusion::logical_expr::Expr;

use super::super::function::Server;
use super::super::predicate::external::External;
use super::super::reason::{OrLocal, Reason, Rendered};
use super::super::tree::to;
use super::super::value::{Condition, Value, decimal, float};
use super::{Renderer, logic};
use crate::protocol::release::Feature;
use crate::types::Type;

/// The SQL for each field of a schema. It notes what the expressions rendered in it rely on.
#[derive(Debug)]
pub(crate) struct Scope {
    pub(super) server: Server,
    pub(super) schema: DFSchemaRef,
    values: Vec<Value>,
    used: RefCell<BTreeSet<usize>>,
    externals: RefCell<Vec<External>>,
}

impl Scope {
    pub(crate) fn new(schema: DFSchemaRef, values: Vec<Value>, server: Server) -> Self {
        Self { server, schema, values, used: RefCell::default(), externals: RefCell::default() }
    }

    pub(super) fn renderer(&self) -> Renderer<'_> {
        Renderer { scope: self, depth: 0, unboxes: None, variables: &[] }
    }

    /// What DataFusion computes for `expr`, with no casts pending.
    pub(crate) fn expression(&self, expr: &Expr) -> Rendered<Value> {
        self.renderer().value(expr).map(decimal::in_arrow_width)
    }

    /// The rows for which DataFusion finds `filter` true.
    pub(crate) fn condition(&self, filter: &Expr) -> Rendered<Condition> {
        if !logic::only_compares_with_literals(filter) {
            Reason::unless(self.server.release, Feature::Expressions).map_err(|reason| reason.in_expression(filter))?;
        }
        self.renderer().is(filter, true)
    }

    /// A column as it is stored, of any type.
    pub(crate) fn stored(&self, column: &Column) -> Rendered<&Value> {
        let position = self.schema.maybe_index_of_column(column).or_local("it names a column of an outer query")?;
        self.used.borrow_mut().insert(position);
        self.values.get(position).or_types()
    }

    /// A column as an operand.
    pub(super) fn value(&self, column: &Column) -> Rendered<Value> {
        self.as_operand(self.stored(column)?.clone())
    }

    /// For a value as the server holds it.
    pub(super) fn as_operand(&self, value: Value) -> Rendered<Value> {
        value.check_unboxed()?;
        let loses_nan = !self.server.release.has(Feature::NanInIndexes);
        Ok(match value.ty {
            Type::BFloat16 if loses_nan => float::computed(value.sql, &DataType::Float32, value.nullable).or_types()?,
            Type::BFloat16 => Value { sql: to("Float32", &value), ty: Type::Float32, ..value },
            Type::Float32 | Type::Float64 if loses_nan => float::hidden(&value),
            Type::Variant(_) | Type::Dynamic { .. } | Type::Json(_) | Type::QBit { .. } => {
                return Err(Reason::new("the server does not hold this type in the form that DataFusion sees"));
            }
            _ => value,
        })
    }

    pub(super) fn attach(&self, (condition, external): (Condition, External)) -> Condition {
        self.externals.borrow_mut().push(external);
        condition
    }

    /// The positions of the columns that were asked for, and the tables that have to travel.
    pub(crate) fn finish(self) -> (BTreeSet<usize>, Vec<External>) {
        (self.used.into_inner(), self.externals.into_inner())
    }
}
