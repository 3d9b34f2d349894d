//! Expressions as values.

use arrow::datatypes::DataType;
use datafusion::logical_expr::{BinaryExpr, Expr, ExprSchemable};

use super::cast::{OnOverflow, cast};
use super::logic::Renderer;
use super::value::{Operand, Value, without_dictionary};
use super::{Scope, SizeLimit, arithmetic, decimal};

impl Scope {
    /// What DataFusion computes for `expr`, with no casts pending.
    pub(crate) fn expression(&self, expr: &Expr) -> Option<Value> {
        Renderer::new(self).value(expr).map(decimal::in_arrow_width)
    }
}

impl Renderer<'_> {
    pub(super) fn value(self, expr: &Expr) -> Option<Value> {
        self.operand(expr)?.value()
    }

    pub(super) fn operand(self, expr: &Expr) -> Option<Operand> {
        let inner = self.deeper()?;
        let operand = match expr {
            Expr::Literal(scalar, _) => Operand::literal(scalar),
            Expr::Alias(alias) => inner.operand(&alias.expr)?,
            Expr::Cast(to) => cast(inner.operand(&to.expr)?, to.field.data_type(), OnOverflow::Error)?,
            Expr::TryCast(to) => cast(inner.operand(&to.expr)?, to.field.data_type(), OnOverflow::Null)?,
            computed => Operand::Value(inner.computed(computed)?),
        };
        // Many forms repeat an operand, so the text can multiply with each level of nesting.
        let too_long = matches!(&operand, Operand::Value(value) if value.sql.len() >= SizeLimit::DEFAULT.bytes);
        (!too_long).then_some(operand)
    }

    pub(super) fn type_of(self, expr: &Expr) -> Option<DataType> {
        Some(without_dictionary(&expr.get_type(self.scope.schema()).ok()?).clone())
    }

    fn computed(self, expr: &Expr) -> Option<Value> {
        match expr {
            Expr::Column(column) => self.scope.value(column),
            Expr::Negative(operand) => arithmetic::negate(&self.value(operand)?),
            Expr::Case(case) => self.case(case, &self.type_of(expr)?),
            Expr::ScalarFunction(call) => self.call(call, &self.type_of(expr)?),
            Expr::BinaryExpr(BinaryExpr { left, op, right }) if arithmetic::is_computation(*op) => arithmetic::binary(
                self.operand(left)?,
                *op,
                self.operand(right)?,
                &self.type_of(expr)?,
                self.scope.release,
            ),
            predicate => self.boolean(predicate),
        }
    }

    /// A predicate as a value, with all three of its outcomes.
    fn boolean(self, predicate: &Expr) -> Option<Value> {
        let holds = self.is(predicate, true)?;
        let nullable = predicate.nullable(self.scope.schema()).ok()?;
        let sql = if nullable {
            format!("multiIf({holds}, true, {}, false, NULL)", self.is(predicate, false)?)
        } else {
            format!("toBool(ifNull({holds}, 0))")
        };
        Value::typed(sql, &DataType::Boolean, nullable)
    }
}
