//! The server's functions that take a lambda first, as `arrayMap` does. Its body is in DataFusion's SQL, like the rest.

use std::any::Any;

use arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::common::{Result, plan_err};
use datafusion::logical_expr::{
    ColumnarValue, Expr, HigherOrderFunctionArgs, HigherOrderReturnFieldArgs, HigherOrderSignature, HigherOrderUDF,
    HigherOrderUDFImpl, LambdaParametersProgress, ScalarUDFImpl, ValueOrLambda,
};

use super::super::reason::{OrLocal, Rendered};
use super::super::tree::{Node, cast};
use super::super::value::{Operand, Value, without_dictionary};
use super::server::{Argument, ServerFunction, only_on_the_server};
use crate::convert::column_type;
use crate::types::Type;

/// Ends the name under which a session knows such a function.
pub(crate) const WITH_LAMBDA: &str = " with a lambda";

#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct ServerLambda {
    function: ServerFunction,
    name: String,
    signature: HigherOrderSignature,
}

impl ServerFunction {
    pub(crate) fn with_lambda(&self) -> ServerLambda {
        let signature = HigherOrderSignature::variadic_any(ScalarUDFImpl::signature(self).volatility);
        ServerLambda { function: self.clone(), name: format!("{}{WITH_LAMBDA}", ScalarUDFImpl::name(self)), signature }
    }
}

/// What a lambda is given of an array or a map.
fn elements(container: &DataType) -> Option<Vec<FieldRef>> {
    match container {
        DataType::List(element) => Some(vec![element.clone()]),
        DataType::Map(entry, _) => match entry.data_type() {
            DataType::Struct(parts) => Some(parts.to_vec()),
            _ => None,
        },
        _ => None,
    }
}

/// The body is cast to this, so that the call has the type that was planned.
fn body_type(body: &Field) -> Result<Type> {
    Ok(column_type(&Field::new("body", without_dictionary(body.data_type()).clone(), body.is_nullable()))?)
}

impl ServerLambda {
    pub(crate) fn of(function: &HigherOrderUDF) -> Option<&Self> {
        (function.inner().as_ref() as &dyn Any).downcast_ref()
    }

    pub(crate) fn own_name(&self) -> &str {
        ScalarUDFImpl::name(&self.function)
    }

    /// The lambda's variables, which are numbered from `first`.
    pub(crate) fn variables(containers: &[Operand], first: usize) -> Rendered<Vec<Value>> {
        let mut variables = Vec::new();
        for container in containers {
            let container = container.clone().value()?;
            let types = match &container.ty {
                Type::Array(element) => vec![&**element],
                Type::Map(entry) => entry.elements().iter().map(|part| &part.ty).collect(),
                _ => return None.or_types(),
            };
            for (ty, field) in types.into_iter().zip(elements(&container.data_type).or_types()?) {
                let variable = Node::Variable(first + variables.len());
                variables.push(Value::stored(variable.into(), ty, field.data_type()));
            }
        }
        Ok(variables)
    }

    /// `planned` is the body's field in DataFusion.
    pub(crate) fn render(
        &self,
        variables: &[Value],
        (body, planned): (Value, &Field),
        containers: &[Operand],
        to: &DataType,
    ) -> Rendered<Value> {
        let ty = body_type(planned).ok().or_types()?;
        let body = if body.is_scalar() { body.plain()? } else { body };
        let parts = variables.iter().map(|variable| variable.sql.clone()).chain([cast(body.sql, &ty)]);
        let lambda = (Node::Lambda(parts.collect()).into(), Argument::Lambda(variables.len(), ty));
        self.function.call(self.function.spelt(""), Some(lambda), containers, to)
    }
}

impl HigherOrderUDFImpl for ServerLambda {
    fn name(&self) -> &str {
        &self.name
    }

    fn schema_name(&self, args: &[Expr]) -> Result<String> {
        ScalarUDFImpl::schema_name(&self.function, args)
    }

    fn signature(&self) -> &HigherOrderSignature {
        &self.signature
    }

    fn lambda_parameters(
        &self,
        _: usize,
        fields: &[ValueOrLambda<FieldRef, Option<FieldRef>>],
    ) -> Result<LambdaParametersProgress> {
        let variables = fields.iter().skip(1).map(|field| match field {
            ValueOrLambda::Value(container) => elements(container.data_type()),
            ValueOrLambda::Lambda(_) => None,
        });
        match variables.collect::<Option<Vec<_>>>() {
            Some(variables) => Ok(LambdaParametersProgress::Complete(vec![variables.concat()])),
            None => plan_err!("after its lambda, {} takes only arrays or a map", self.own_name()),
        }
    }

    fn return_field_from_args(&self, call: HigherOrderReturnFieldArgs) -> Result<FieldRef> {
        let fields =
            call.arg_fields.iter().map(|(ValueOrLambda::Value(field) | ValueOrLambda::Lambda(field))| field.clone());
        let fields: Vec<_> = fields.collect();
        let [body, containers @ ..] = &fields[..] else { return plan_err!("{} lacks its lambda", self.own_name()) };
        let count = containers.iter().filter_map(|container| elements(container.data_type())).flatten().count();
        self.function.planned(Some(Argument::Lambda(count, body_type(body)?)), containers, &[])
    }

    fn invoke_with_args(&self, _: HigherOrderFunctionArgs) -> Result<ColumnarValue> {
        only_on_the_server(&self.function.spelt(""))
    }
}
