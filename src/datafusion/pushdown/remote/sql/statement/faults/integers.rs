//! Keys such as `toUInt8(n)`, which older releases take to rise with `n` although they wrap around or fall.

use std::ops::Range;

use arrow::datatypes::i256;

use super::super::super::value::{Condition, Value, ticks};
use super::super::Column;
use super::Faults;
use crate::limits::Depth;
use crate::protocol::release::Feature;
use crate::sql::structure::Expression;
use crate::types::Type;

/// `toDate` and `toDate32` take a smaller number for days, and a larger one for seconds.
const SECONDS: Range<i64> = 1 << 17..1 << 32;

impl Faults<'_> {
    /// Whether a key takes this integer for a date, and so falls where days turn into seconds.
    pub(super) fn is_dated_by_a_key(&self, column: &Column) -> bool {
        let is_dating = |function: &String| matches!(function.as_str(), "toDate" | "toDate32");
        let dates = |part: &Expression| part.mentions(column.name()) && part.functions.iter().any(is_dating);
        self.lacks(Feature::KeysThatWrap)
            && matches!(column.ty.base(), Type::Int { .. })
            && column.ty.base().width() <= Some(8)
            && ticks::storage_range(column.ty.base()).end > i256::from(SECONDS.start)
            && self.structure.indexed().any(dates)
    }

    /// Such a key serves a range that begins among the seconds.
    pub(super) fn range_of_seconds(&self, value: &Value, column: &Column, wanted: Range<i256>) -> Option<Condition> {
        let is_safe = |bound: i256| (i256::from(SECONDS.start)..i256::from(SECONDS.end)).contains(&bound);
        let serves =
            is_safe(wanted.start) && !self.is_unfit_for_indexes(column) && !self.is_disordered_by_a_key(column);
        let end = if is_safe(wanted.end) { wanted.end } else { i256::MAX };
        serves.then(|| Condition::within(value, wanted.start..end))
    }

    /// Whether a bound on this column would be applied to a key that does not keep its order.
    pub(super) fn is_disordered_by_a_key(&self, column: &Column) -> bool {
        let disorders = |part: &Expression| {
            let is_disordering = |function: &String| match function.as_str() {
                "CAST" => true,
                "intDiv" => part.has_minus,
                other => narrows(other, column.ty.base()),
            };
            part.mentions(column.name()) && part.functions.iter().any(is_disordering)
        };
        self.lacks(Feature::KeysThatWrap)
            && matches!(column.ty.base(), Type::Int { .. })
            && self.structure.indexed().any(disorders)
    }
}

/// Whether `function` converts to an integer type that lacks some values of `from`.
fn narrows(function: &str, from: &Type) -> bool {
    let to = function.strip_prefix("to").and_then(|name| Type::parse(name, Depth::default()).ok());
    to.filter(|to| matches!(to, Type::Int { .. })).is_some_and(|to| {
        let (own, room) = (ticks::storage_range(from), ticks::storage_range(&to));
        own.start < room.start || own.end > room.end
    })
}
