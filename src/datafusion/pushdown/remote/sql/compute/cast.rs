//! Casts. Those that keep the order of their values, as the ones from coercion do, are left pending.

use arrow::datatypes::{DECIMAL128_MAX_PRECISION, DataType};

use super::super::reason::{OrLocal, Rendered};
use super::super::tree;
use super::super::value::{Family, OnOverflow, Operand, Value, discrete, server_type, ticks, without_dictionary};
use super::convert::convert;
use crate::convert::list_element;
use crate::types::Type;

pub(crate) fn cast(operand: Operand, to: &DataType, on_overflow: OnOverflow) -> Rendered<Operand> {
    let to = without_dictionary(to);
    let value = match operand {
        Operand::Literal(literal) => return literal.cast_to(to).ok().map(Operand::Literal).or_local("the cast fails"),
        Operand::Value(value) if value.result_type() == to => value,
        Operand::Value(value) if matches!(to, DataType::List(_)) => {
            list_element(to).and_then(|element| cast_list(value, element.data_type(), to)).or_types()?
        }
        Operand::Value(value) => match value.family().or_types()? {
            Family::Discrete => match cast_discrete(value.clone(), to, on_overflow) {
                Some(pending) => pending,
                None => convert(value.with_casts_done()?, to, on_overflow)?,
            },
            Family::Float if *to == DataType::Float64 => {
                Value::new(tree::to("Float64", &value), Type::Float64, to.clone(), value.nullable)
            }
            Family::Text if keeps_bytes(&value.data_type, to, on_overflow) => Value { data_type: to.clone(), ..value },
            Family::Float | Family::Text => convert(value, to, on_overflow)?,
        },
    };
    Ok(Operand::Value(value))
}

/// The casts that DataFusion gives two lists one type with: between layouts of text, and to a wider integer.
fn cast_list(list: Value, element: &DataType, to: &DataType) -> Option<Value> {
    let (Type::Array(stored), DataType::List(from)) = (&list.ty, &list.data_type) else { return None };
    let (element, wanted) = (without_dictionary(element), server_type(without_dictionary(element))?);
    if without_dictionary(from.data_type()) == element
        || (*stored.base() == Type::String && element.is_string() && without_dictionary(from.data_type()).is_string())
    {
        return Some(Value { data_type: to.clone(), ..list });
    }
    let (own, wide) = (ticks::storage_range(stored.base()), ticks::storage_range(&wanted));
    let widens =
        element.is_integer() && from.data_type().is_integer() && wide.start <= own.start && own.end <= wide.end;
    let ty = Type::array(if stored.holds_null() { wanted.nullable() } else { wanted });
    widens.then(|| Value::new(tree::cast(&list, &ty), ty, to.clone(), list.nullable))
}

fn cast_discrete(mut value: Value, to: &DataType, on_overflow: OnOverflow) -> Option<Value> {
    let from = value.result_type().clone();
    if !keeps_order(&from, to) {
        return None;
    }
    value.casts.push(to.clone());
    // Coercion picks types that miss the far ends of a column's range, such as nanoseconds for a Date32. A row out
    // there fails the query in DataFusion, and compares by its true value on the server.
    let widest = match to {
        DataType::Decimal128(precision, _) | DataType::Decimal256(precision, _) => {
            *precision >= DECIMAL128_MAX_PRECISION
        }
        other => other.is_temporal(),
    };
    ((widest && on_overflow == OnOverflow::Error) || discrete::never_overflows(&value)).then_some(value)
}

pub(crate) fn keeps_order(from: &DataType, to: &DataType) -> bool {
    use DataType::{Date32, Decimal128, Decimal256, Float32, Float64, Timestamp};
    let exact_number = |ty: &DataType| ty.is_integer() || matches!(ty, Decimal128(_, 0..) | Decimal256(_, 0..));
    match (from, to) {
        (Date32 | Timestamp(..), Timestamp(..)) | (Float32, Float64) => true,
        // Elsewhere the clocks can go back over midnight.
        (Timestamp(_, zone), Date32) => discrete::is_utc(zone.as_deref()),
        (from, to) => exact_number(from) && (exact_number(to) || matches!(to, Float32 | Float64)),
    }
}

/// Text and bytes order alike. Only bytes that are not UTF-8 can fail.
fn keeps_bytes(from: &DataType, to: &DataType, on_overflow: OnOverflow) -> bool {
    matches!(to, DataType::Binary | DataType::LargeBinary | DataType::BinaryView)
        || (to.is_string() && (from.is_string() || on_overflow == OnOverflow::Error))
}
