//! Values as the keys of a sort, a group or a join.

use std::fmt::{self, Display};

use arrow::compute::SortOptions;
use arrow::datatypes::DataType;

use super::text::as_string;
use super::value::{Family, Value};
use crate::types::Type;

#[derive(Clone, Debug)]
pub(crate) struct SortKey {
    pub value: Value,
    pub options: SortOptions,
}

impl Value {
    /// Whether the server has a Nullable form of its type.
    pub(crate) fn is_scalar(&self) -> bool {
        is_scalar(&self.ty)
    }
}

impl SortKey {
    pub(crate) fn new(value: Value, options: SortOptions) -> Option<Self> {
        value.family().map(|_| Self { value, options })
    }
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

/// `value` as a key of GROUP BY. `data_type` is its type in DataFusion, with any dictionary.
pub(crate) fn group(value: Value, data_type: &DataType) -> Option<Value> {
    if data_type.is_floating() {
        return Some(Value { sql: without_negative_zero(&value), ..value });
    }
    equals_by_bits(&value).then_some(value)
}

/// Two keys of a join, in forms that are equal on the server just when they are in DataFusion.
pub(crate) fn equatable(left: Value, right: Value) -> Option<(Value, Value)> {
    let key = |value: Value| match value.family()? {
        // As integers, so that a NaN equals itself whether the server hashes or compares.
        Family::Float => {
            Some(Value { sql: float_bits(&Value { sql: without_negative_zero(&value), ..value.clone() }).0, ..value })
        }
        _ => Some(value),
    };
    let [left, right] = of_one_type(vec![left, right])?.try_into().ok()?;
    Some((key(left)?, key(right)?))
}

/// Values that DataFusion sees as one type, in one type on the server too.
pub(crate) fn of_one_type(values: Vec<Value>) -> Option<Vec<Value>> {
    let agree = |values: &[Value]| values.iter().all(|value| value.ty == values[0].ty);
    if agree(&values) {
        return Some(values);
    }
    values.into_iter().map(Value::plain).collect::<Option<Vec<_>>>().filter(|values| agree(values))
}

/// Whether two such values are equal in DataFusion just when the server stores the same bits for them.
pub(super) fn equals_by_bits(value: &Value) -> bool {
    !value.ty.contains(&|ty| match ty.base() {
        Type::Array(_) | Type::Tuple(_) => false,
        Type::BFloat16 | Type::Float32 | Type::Float64 => true,
        other => !is_scalar(other),
    })
}

fn is_scalar(ty: &Type) -> bool {
    *ty == Type::String || (ty.width().is_some() && *ty != Type::Nothing)
}

fn without_negative_zero(value: &Value) -> String {
    format!("if({0} = 0, to{1}(0), {0})", value.sql, value.ty)
}

/// The bits of a float as a signed integer, and the least such integer.
fn float_bits(value: &Value) -> (String, i64) {
    let (width, least) = if value.ty == Type::Float32 { (32, i32::MIN.into()) } else { (64, i64::MIN) };
    (format!("reinterpretAsInt{width}({})", value.sql), least)
}
