//! `quantile(0.9)(x)`. The planner drops a call's parameters, so they become a part of its name, and a function of that
//! name is made for the statement.

use std::sync::Arc;

use datafusion::common::{Result, plan_err};
use datafusion::execution::{FunctionRegistry, SessionState};
use datafusion::sql::sqlparser::ast::{
    Expr, Function, FunctionArg, FunctionArgExpr, FunctionArguments, Ident, UnaryOperator, Value,
};

use crate::datafusion::pushdown::remote::ServerFunction;
use crate::sql::quote;

/// As the server's SQL, if they all are literals.
fn constants(call: &Function) -> Option<String> {
    let FunctionArguments::List(list) = &call.parameters else { return None };
    let values = list.args.iter().map(|argument| match argument {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(value)) => constant(value),
        _ => None,
    });
    let is_plain = list.duplicate_treatment.is_none() && list.clauses.is_empty();
    Some(format!("({})", values.collect::<Option<Vec<_>>>().filter(|_| is_plain)?.join(", ")))
}

/// A literal as the server's SQL.
pub(super) fn constant(expr: &Expr) -> Option<String> {
    match expr {
        Expr::UnaryOp { op: UnaryOperator::Minus, expr } if matches!(**expr, Expr::Value(_)) => {
            Some(format!("-{}", constant(expr)?))
        }
        Expr::Array(array) => {
            Some(format!("[{}]", array.elem.iter().map(constant).collect::<Option<Vec<_>>>()?.join(", ")))
        }
        Expr::Value(literal) => match &literal.value {
            Value::Number(number, false) => number.parse::<f64>().is_ok().then(|| number.clone()),
            Value::SingleQuotedString(text) => Some(quote::string(text)),
            Value::Boolean(truth) => Some(truth.to_string()),
            _ => None,
        },
        _ => None,
    }
}

pub(super) fn mend(call: &mut Function) {
    if let Some(parameters) = constants(call) {
        call.name = Ident::with_quote('"', call.name.to_string().to_ascii_lowercase() + &parameters).into();
    }
}

/// The function's own name and its parameters, if [`mend`] has joined them.
pub(in crate::datafusion::dialect) fn parts(call: &Function) -> Option<(&str, String)> {
    let parameters = constants(call)?;
    Some((call.name.0.first()?.as_ident()?.value.strip_suffix(&parameters)?, parameters))
}

/// Gives the session the function that `call` names, if it has parameters.
pub(super) fn register(call: &Function, state: &mut SessionState) -> Result<()> {
    let Some((name, parameters)) = parts(call) else { return Ok(()) };
    let own = state.aggregate_functions().get(name).and_then(|known| known.inner().downcast_ref::<ServerFunction>());
    let Some(function) = own.map(|function| function.with_parameters(parameters)) else {
        return plan_err!("only ClickHouse's own aggregates take parameters, and {name} is none in this session");
    };
    state.register_udaf(Arc::new(function.into())).map(drop)
}
