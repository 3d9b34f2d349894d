//! Values as the keys of a sort, a group or a join.

use std::fmt::{self, Display};

use arrow::compute::SortOptions;

use super::text::as_string;
use super::value::{Family, Value};
use crate::types::Type;

#[derive(Clone, Debug)]
pub(crate) struct SortKey {
    pub value: Value,
    pub options: SortOptions,
}

impl Display for SortKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let direction = if self.options.descending { "DESC" } else { "ASC" };
        let nulls = if self.options.nulls_first { "FIRST" } else { "LAST" };
        write!(f, "{} {direction} NULLS {nulls}", in_order(&self.value))
    }
}

/// SQL that the server orders as DataFusion sorts `value`.
pub(super) fn in_order(value: &Value) -> String {
    match value.family() {
        // Sorting goes by the bits, and so puts -0 before 0.
        Some(Family::Float) => {
            let (bits, least) = float_bits(value);
            format!("if({bits} < 0, {least} - {bits} - 1, {bits})")
        }
        Some(Family::Text) if !matches!(value.ty, Type::FixedString(_)) => as_string(value),
        _ => value.sql.clone(),
    }
}

/// The bits of a float as a signed integer, and the least such integer.
fn float_bits(value: &Value) -> (String, i64) {
    let (width, least) = if value.ty == Type::Float32 { (32, i32::MIN.into()) } else { (64, i64::MIN) };
    (format!("reinterpretAsInt{width}({})", value.sql), least)
}
