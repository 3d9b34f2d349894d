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
    let nullable = value.nullable || on_overflow == OnOverflow::Null;
    let test = match on_overflow {
        OnOverflow::Null => Sql::from(fits),
        // Beside AND, the server would skip the check for the very rows that fail it.
        OnOverflow::Error => {
            let (misses, message) =
                (value.is_null(false).and(fits.complement()), format!("a value is out of range for {to}"));
            (call!("throwIf", misses, message) + value.is_null(true)).is(Comparison::Eq, 0)
        }
    };
    let result = function(&value.with_sql(choose(&test, value, call!("defaultValueOfTypeName", &value.ty))))?;
    Some(if nullable { Value { sql: choose(test, &result, Sql::null()), nullable, ..result } } else { result })
}
