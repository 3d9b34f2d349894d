//! Keys such as `toUInt8(n)`, which older releases take to rise with `n` although they wrap around or fall.

use super::super::super::value::ticks;
use super::super::Column;
use super::Faults;
use crate::client::structure::Expression;
use crate::limits::Depth;
use crate::release::Feature;
use crate::types::Type;

impl Faults<'_> {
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
