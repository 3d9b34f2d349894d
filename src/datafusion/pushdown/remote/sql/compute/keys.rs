//! Values as the keys of a sort, a group or a join.

use arrow::compute::SortOptions;
use arrow::datatypes::DataType;

use super::super::reason::{OrLocal, Rendered};
use super::super::tree::{Order, Sql};
use super::super::value::text::as_string;
use super::super::value::{Family, Value, float, is_scalar};
use crate::types::Type;

const COMPARED_DIFFERENTLY: &str = "the engines compare keys of this type differently";

#[derive(Clone, Debug)]
pub(crate) struct SortKey {
    pub value: Value,
    pub options: SortOptions,
}

impl SortKey {
    pub(crate) fn new(value: Value, options: SortOptions) -> Rendered<Self> {
        value.family().map(|_| Self { value, options }).or_local(COMPARED_DIFFERENTLY)
    }

    pub(crate) fn order(&self) -> Order {
        Order { key: in_order(&self.value), options: self.options, is_nullable: self.value.nullable }
    }
}

/// What the server orders as DataFusion sorts `value`.
pub(crate) fn in_order(value: &Value) -> Sql {
    match value.family() {
        Some(Family::Float) => float::sort_key(value),
        Some(Family::Text) if !matches!(value.ty, Type::FixedString(_)) => as_string(value),
        _ => value.sql.clone(),
    }
}

/// `value` as a key of GROUP BY. `data_type` is its type in DataFusion, with any dictionary.
pub(crate) fn group(value: Value, data_type: &DataType) -> Rendered<Value> {
    if data_type.is_floating() {
        return Ok(value.with_sql(float::without_negative_zero(&value)));
    }
    equals_by_bits(&value).map(|()| value)
}

/// Two keys of a join, in forms that are equal on the server just when they are in DataFusion.
pub(crate) fn equatable(left: Value, right: Value) -> Rendered<(Value, Value)> {
    let key = |value: &Value| match value.family().or_local(COMPARED_DIFFERENTLY)? {
        // As integers, so that a NaN equals itself whether the server hashes or compares.
        Family::Float => Ok(value.with_sql(float::bits(&float::without_negative_zero(value), &value.data_type))),
        _ => Ok(value.clone()),
    };
    let both = of_one_type(vec![left, right])?;
    Ok((key(&both[0])?, key(&both[1])?))
}

/// Values that DataFusion sees as one type, in one type on the server too.
pub(crate) fn of_one_type(values: Vec<Value>) -> Rendered<Vec<Value>> {
    let agree = |values: &[Value]| values.iter().all(|value| value.ty == values[0].ty);
    if agree(&values) {
        return Ok(values);
    }
    Some(values.into_iter().map(Value::plain).collect::<Rendered<Vec<_>>>()?).filter(|values| agree(values)).or_types()
}

/// Passes if two such values are equal in DataFusion just when the server stores the same bits for them.
pub(crate) fn equals_by_bits(value: &Value) -> Rendered<()> {
    let differs = |ty: &Type| match ty.base() {
        Type::Array(_) | Type::Tuple(_) => false,
        Type::BFloat16 | Type::Float32 | Type::Float64 => true,
        other => !is_scalar(other),
    };
    (!value.ty.contains(&differs)).or_local(COMPARED_DIFFERENTLY)
}
