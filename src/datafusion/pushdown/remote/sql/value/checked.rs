//! Forms that fail, or give NULL, for the values that DataFusion cannot compute.

use super::super::tree::{Comparison, Sql, call, choose};
use super::{Condition, Value};

/// What DataFusion makes of a value that the target type cannot hold.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum OnOverflow {
    Error,
    Null,
}

/// Applies `function` to the values that pass `fits`. The others are NULL, or an error about the type `to`.
///
/// The server also runs a function on whatever lies under a NULL, so it gets a zero in place of those.
pub(crate) fn checked(
    value: &Value,
    fits: Condition,
    on_overflow: OnOverflow,
    to: impl std::fmt::Display,
    function: impl FnOnce(&Value) -> Option<Value>,
) -> Option<Value> {
    if matches!(fits, Condition::Constant(true)) {
        return function(value);
    }
    let zero = call!("defaultValueOfTypeName", &value.ty);
    let (passes, operand, has_result) = match on_overflow {
        OnOverflow::Null => (Sql::from(&fits), value.sql.clone(), Some(fits)),
        // Each use of the value costs the server time to analyse, so the check stands only once.
        OnOverflow::Error => {
            let misses = value.is_null(false).and(fits.complement());
            let passes = call!("throwIf", misses, format!("a value is out of range for {to}")).is(Comparison::Eq, 0);
            let operand = if value.nullable { call!("ifNull", value, &zero) } else { value.sql.clone() };
            (passes, operand, value.nullable.then(|| value.is_null(false)))
        }
    };
    let result = function(&value.with_sql(choose(passes, operand, zero)))?;
    Some(match has_result {
        Some(test) => Value { sql: choose(test, &result, Sql::null()), nullable: true, ..result },
        None => result,
    })
}
