//! `arrayMap(x -> x * 2, a)`. The parser takes that arrow for a path into JSON, so it gets `"->"(x, x * 2)`.

use std::sync::Arc;

use datafusion::common::{Result, plan_err};
use datafusion::execution::{FunctionRegistry, SessionState};
use datafusion::logical_expr::HigherOrderUDF;
use datafusion::sql::sqlparser::ast::{
    Expr, Function, FunctionArg, FunctionArgExpr, FunctionArguments, Ident, LambdaFunction, LambdaFunctionParameter,
    LambdaSyntax, OneOrManyWithParens,
};
use datafusion::sql::sqlparser::tokenizer::Token;

use super::words::Words;
use crate::datafusion::pushdown::remote::{ServerFunction, WITH_LAMBDA};

const MARK: &str = "\"->\"";

/// The server's functions whose first argument can be a lambda over the elements of the others.
const TAKE_A_LAMBDA: &str = "arrayAll arrayAvg arrayCount arrayCumSum arrayCumSumNonNegative arrayExists arrayFill \
    arrayFilter arrayFirst arrayFirstIndex arrayFirstOrNull arrayLast arrayLastIndex arrayLastOrNull arrayMap arrayMax \
    arrayMin arrayProduct arrayReverseFill arrayReverseSort arrayReverseSplit arraySort arraySplit arraySum mapAll \
    mapExists mapFilter mapSort";

pub(super) fn respell(words: &mut Words, at: usize) {
    if *words.token(at + 1) != Token::LParen || !words.is_any(at, TAKE_A_LAMBDA) {
        return;
    }
    let start = at + 2;
    let has_parentheses = *words.token(start) == Token::LParen;
    let arrow = if has_parentheses { words.end_of(start + 1, |_| false) + 1 } else { start + 1 };
    if *words.token(arrow) != Token::Arrow {
        return;
    }
    let end = words.end_of(arrow, |at| *words.token(at) == Token::Comma);
    if has_parentheses {
        words.remove(start);
        words.remove(arrow - 1);
    }
    words.insert_before(start, &format!("{MARK}("));
    words.insert_before(arrow, ",");
    words.remove(arrow);
    words.insert_before(end, ")");
}

fn arguments(call: &mut Function) -> Vec<&mut Expr> {
    let FunctionArguments::List(list) = &mut call.args else { return Vec::new() };
    let values = list.args.iter_mut().map_while(|argument| match argument {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(value)) => Some(value),
        _ => None,
    });
    values.collect()
}

/// The call gets another name, since the planner would find the function that takes no lambda first.
pub(super) fn mend(call: &mut Function) {
    let Some(first) = arguments(call).into_iter().next() else { return };
    if let Some(lambda) = as_lambda(first) {
        *first = Expr::Lambda(lambda);
        call.name = Ident::with_quote('"', call.name.to_string().to_ascii_lowercase() + WITH_LAMBDA).into();
    }
}

fn as_lambda(expr: &mut Expr) -> Option<LambdaFunction> {
    let Expr::Function(mark) = expr else { return None };
    let mut parts = (mark.name.to_string() == MARK).then(|| arguments(mark))?;
    let body = Box::new(parts.pop()?.clone());
    let variables = parts.into_iter().map(|part| match part {
        Expr::Identifier(name) => Some(LambdaFunctionParameter { name: name.clone(), data_type: None }),
        _ => None,
    });
    let params = OneOrManyWithParens::Many(variables.collect::<Option<_>>()?);
    Some(LambdaFunction { params, body, syntax: LambdaSyntax::Arrow })
}

/// Gives the session the function that `call` names, if it has a lambda.
pub(super) fn register(call: &Function, state: &mut SessionState) -> Result<()> {
    let name = call.name.to_string();
    let Some(name) = name.trim_matches('"').strip_suffix(WITH_LAMBDA) else { return Ok(()) };
    let own = state.scalar_functions().get(name).and_then(|function| function.inner().downcast_ref::<ServerFunction>());
    let Some(function) = own.map(ServerFunction::with_lambda) else {
        return plan_err!("{name} takes a lambda only as ClickHouse's function, which this session lacks");
    };
    state.register_higher_order_function(Arc::new(HigherOrderUDF::new_from_impl(function))).map(drop)
}
