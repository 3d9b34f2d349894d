//! Expressions as values.

use arrow::datatypes::DataType;
use datafusion::common::{Column, ScalarValue};
use datafusion::logical_expr::{BinaryExpr, Case, Expr, ExprSchemable};

use super::super::compute::arithmetic;
use super::super::compute::cast::cast;
use super::super::function::json::JsonPath;
use super::super::function::lambda::ServerLambda;
use super::super::function::server::ServerFunction;
use super::super::function::{self, conditional};
use super::super::reason::{OrLocal, Rendered};
use super::super::tree::{SizeLimit, Sql, call, choose, to};
use super::super::value::literal::literal;
use super::super::value::{OnOverflow, Operand, Value, decimal, without_dictionary};
use super::{Renderer, unwrapped};
use crate::datafusion::repairs::values::SIGNED;
use datafusion::logical_expr::expr::{HigherOrderFunction, ScalarFunction};

impl Renderer<'_> {
    pub(super) fn value(self, expr: &Expr) -> Rendered<Value> {
        self.operand(expr)?.value().map_err(|reason| reason.in_expression(expr))
    }

    pub(super) fn operands(self, exprs: &[Expr]) -> Rendered<Vec<Operand>> {
        exprs.iter().map(|expr| self.operand(expr)).collect()
    }

    pub(super) fn operand(self, expr: &Expr) -> Rendered<Operand> {
        let render = || {
            let inner = self.deeper()?;
            let operand = match unwrapped(expr) {
                Expr::Literal(scalar, _) => Operand::literal(scalar),
                Expr::Alias(alias) => inner.operand(&alias.expr)?,
                Expr::Cast(to) => cast(inner.operand(&to.expr)?, to.field.data_type(), OnOverflow::Error)?,
                Expr::TryCast(to) => cast(inner.operand(&to.expr)?, to.field.data_type(), OnOverflow::Null)?,
                computed => Operand::Value(inner.computed(computed)?),
            };
            // The server expands a shared operand wherever it is used.
            let is_large = matches!(&operand, Operand::Value(value) if value.sql.weight() >= SizeLimit::DEFAULT.nodes);
            (!is_large).then_some(operand).or_local("it is too large for the server")
        };
        render().map_err(|reason| reason.in_expression(expr))
    }

    pub(super) fn type_of(self, expr: &Expr) -> Rendered<DataType> {
        Ok(without_dictionary(&expr.get_type(&self.scope.schema).ok().or_types()?).clone())
    }

    fn computed(self, expr: &Expr) -> Rendered<Value> {
        let server = self.scope.server;
        match expr {
            Expr::Column(column) if self.unboxes == Some(column) => self.scope.stored(column)?.unboxed().or_types(),
            Expr::Column(column) => self.scope.value(column),
            Expr::LambdaVariable(variable) => {
                let (_, value) = self.variables.iter().rfind(|(name, _)| *name == variable.name).or_types()?;
                value.data_type.equals_datatype(&self.type_of(expr)?).or_types()?;
                self.scope.as_operand(value.clone())
            }
            Expr::HigherOrderFunction(call) => self.with_lambda(call, &self.type_of(expr)?),
            Expr::Negative(operand) => arithmetic::negate(&self.value(operand)?).or_types(),
            Expr::Case(case) => self.case(case, &self.type_of(expr)?),
            Expr::ScalarFunction(call) if SIGNED.argument(expr).is_some() => {
                arithmetic::signed(&self.value(&call.args[0])?).or_types()
            }
            Expr::ScalarFunction(call) => self.call(call, &self.type_of(expr)?),
            Expr::BinaryExpr(BinaryExpr { left, op, right }) if arithmetic::is_computation(*op) => {
                arithmetic::binary(self.operand(left)?, *op, self.operand(right)?, &self.type_of(expr)?, server.release)
            }
            predicate => self.boolean(predicate),
        }
    }

    fn call(self, call: &ScalarFunction, to: &DataType) -> Rendered<Value> {
        let function = call.func.inner();
        if let Some(function) = function.downcast_ref::<ServerFunction>() {
            return function.scalar(&self.stored_operands(&call.args)?, to);
        }
        if let (Some(path), [document, keys @ ..]) = (function.downcast_ref::<JsonPath>(), &call.args[..]) {
            return path.render(&self.stored_operands(std::slice::from_ref(document))?.remove(0).value()?, keys);
        }
        let is_boxed = |column: &&Column| self.scope.stored(column).is_ok_and(Value::is_boxed);
        let Some(column) = function::null_with(call).filter(|_| !to.is_nested()).filter(is_boxed) else {
            return function::render(call, |arguments| self.operands(arguments), to, self.scope.server);
        };
        let inner = Renderer { unboxes: Some(column), ..self };
        let value = function::render(call, |arguments| inner.operands(arguments), to, self.scope.server)?;
        let sql = choose(call!("empty", self.scope.stored(column)?), Sql::null(), &value);
        Ok(Value { sql, nullable: true, ..value })
    }

    fn with_lambda(self, call: &HigherOrderFunction, to: &DataType) -> Rendered<Value> {
        let (Some(function), [Expr::Lambda(lambda), containers @ ..]) = (ServerLambda::of(&call.func), &call.args[..])
        else {
            return None.or_local("the server has no function that gives just the same");
        };
        let containers = self.stored_operands(containers)?;
        let own = ServerLambda::variables(&containers, self.variables.len())?;
        (own.len() == lambda.params.len()).or_local("its lambda needs a variable for each array")?;
        let variables = [self.variables, &Vec::from_iter(lambda.params.iter().cloned().zip(own.clone()))].concat();
        let body = decimal::in_arrow_width(Renderer { variables: &variables, ..self }.value(&lambda.body)?);
        let (_, planned) = lambda.body.to_field(&self.scope.schema).ok().or_types()?;
        function.render(&own, (body, &planned), &containers, to)
    }

    /// With each column as the server holds it, of any type.
    pub(super) fn stored_operands(self, exprs: &[Expr]) -> Rendered<Vec<Operand>> {
        let operand = |expr: &Expr| match expr {
            Expr::Column(column) => {
                let value = self.scope.stored(column)?;
                value.check_unboxed().map(|()| Operand::Value(value.clone()))
            }
            other => self.operand(other),
        };
        exprs.iter().map(operand).collect()
    }

    fn case(self, case: &Case, to: &DataType) -> Rendered<Value> {
        let subject = case.expr.as_deref().map(|subject| self.operand(subject)).transpose()?;
        let (mut tests, mut branches) = (Vec::new(), Vec::new());
        for (when, then) in &case.when_then_expr {
            tests.push(match &subject {
                Some(subject) => conditional::matches(subject, &self.operand(when)?)?,
                None => self.is(when, true)?,
            });
            branches.push(self.value(then)?);
        }
        branches.push(match &case.else_expr {
            Some(otherwise) => self.value(otherwise)?,
            None => literal(&ScalarValue::try_from(to).ok().or_types()?)?,
        });
        conditional::case(tests, branches, to)
    }

    /// A predicate as a value, with all three of its outcomes.
    fn boolean(self, predicate: &Expr) -> Rendered<Value> {
        let (holds, nullable) = (self.is(predicate, true)?, predicate.nullable(&self.scope.schema).ok().or_types()?);
        let sql = match nullable {
            true => call!("multiIf", holds, true, self.is(predicate, false)?, false, Sql::null()),
            false => to("Bool", call!("ifNull", holds, 0)),
        };
        Value::typed(sql, &DataType::Boolean, nullable).or_types()
    }
}
