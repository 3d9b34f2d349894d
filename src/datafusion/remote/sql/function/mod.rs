//! DataFusion's built-in scalar functions.

mod nested;
mod number;
mod string;
mod time;

use std::collections::HashSet;
use std::sync::{Arc, LazyLock};

use arrow::datatypes::DataType;
use datafusion::execution::SessionStateDefaults;
use datafusion::logical_expr::ScalarUDF;
use datafusion::logical_expr::expr::ScalarFunction;

use super::logic::Renderer;
use super::value::{Operand, Value};
use super::{conditional, gates, text, ticks};
use crate::release::Release;

/// A session may give the name of a built-in function to one of its own.
static BUILT_IN: LazyLock<HashSet<Arc<ScalarUDF>>> =
    LazyLock::new(|| SessionStateDefaults::default_scalar_functions().into_iter().collect());

impl Renderer<'_> {
    pub(super) fn call(self, function: &ScalarFunction, to: &DataType) -> Option<Value> {
        let release = self.scope.release;
        if !BUILT_IN.contains(&function.func) || !gates::runs_function(release, function.name(), function.args.len()) {
            return None;
        }
        let args = function.args.iter().map(|arg| self.operand(arg)).collect::<Option<Vec<_>>>()?;
        let call = Call { name: function.name(), args, to, release };
        match (call.name, call.args.as_slice()) {
            ("nullif", [value, other]) => conditional::null_if(value, other),
            ("greatest" | "least", _) => conditional::extreme(call.name, call.values()?, to),
            _ => [string::call, number::call, time::call, nested::call].into_iter().find_map(|family| family(&call)),
        }
    }
}

struct Call<'a> {
    name: &'a str,
    args: Vec<Operand>,
    /// The type of the result.
    to: &'a DataType,
    release: Release,
}

impl Call<'_> {
    fn value(&self, at: usize) -> Option<Value> {
        self.args.get(at)?.clone().value()
    }

    fn values(&self) -> Option<Vec<Value>> {
        (0..self.args.len()).map(|at| self.value(at)).collect()
    }

    /// The SQL of an argument that is text, as a String.
    fn text(&self, at: usize) -> Option<String> {
        self.value(at).filter(|value| value.data_type.is_string()).map(|value| text::as_string(&value))
    }

    fn literal_text(&self, at: usize) -> Option<&str> {
        let Operand::Literal(literal) = self.args.get(at)? else { return None };
        literal.try_as_str()?
    }

    /// Lengths and positions beyond 32 bits overflow in the server's arithmetic.
    fn literal_integer(&self, at: usize) -> Option<i64> {
        let Operand::Literal(literal) = self.args.get(at)? else { return None };
        i32::try_from(ticks::of(literal)?.to_i128()?).ok().map(i64::from)
    }

    fn has_nullable_argument(&self) -> bool {
        self.args.iter().any(|arg| match arg {
            Operand::Literal(literal) => literal.is_null(),
            Operand::Value(value) => value.nullable,
        })
    }

    /// The result of a function that gives NULL just where an argument is NULL.
    fn returns(&self, sql: String) -> Option<Value> {
        let sql = match self.to {
            DataType::Boolean => format!("toBool({sql})"),
            integer if integer.is_integer() => format!("to{integer}({sql})"),
            _ => sql,
        };
        Value::typed(sql, self.to, self.has_nullable_argument())
    }
}
