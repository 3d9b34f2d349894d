//! Literals as values. A bare literal would take a type of the server's choice, or be read as a position.

use arrow::array::ArrayRef;
use arrow::datatypes::{DataType, i256};
use datafusion::common::ScalarValue;

use super::super::reason::{OrLocal, Rendered};
use super::super::tree::{Sql, call, cast, reinterpret_as, to};
use super::float::{float32, float64};
use super::{Value, server_type, text, ticks, without_dictionary};
use crate::types::Type;

pub(crate) fn literal(scalar: &ScalarValue) -> Rendered<Value> {
    if let ScalarValue::List(list) = scalar
        && !scalar.is_null()
    {
        return array(&list.value(0), scalar.data_type());
    }
    typed(scalar).or_local("the server has no literal of this type")
}

fn array(elements: &ArrayRef, data_type: DataType) -> Rendered<Value> {
    let elements = &arrow::compute::cast(elements, without_dictionary(elements.data_type())).ok().or_types()?;
    let is_plain = elements.data_type().is_integer() || elements.data_type().is_string();
    let element =
        server_type(elements.data_type()).filter(|_| is_plain).or_local("the server has no literal of this type")?;
    let ty = Type::array(if elements.null_count() > 0 { element.nullable() } else { element });
    let member = |at| {
        let member = ScalarValue::try_from_array(elements, at).ok().or_types()?;
        text::bytes(&member).map_or_else(|| Ok(literal(&member)?.sql), |text| Ok(text.into()))
    };
    let members = Sql::array((0..elements.len()).map(member).collect::<Rendered<Vec<_>>>()?);
    Ok(Value::new(if elements.is_empty() { cast(members, &ty) } else { members }, ty, data_type, false))
}

fn typed(scalar: &ScalarValue) -> Option<Value> {
    let data_type = scalar.data_type();
    let ty = server_type(&data_type)?;
    let sql = match (scalar, &ty) {
        _ if scalar.is_null() => cast(Sql::null(), &ty.clone().nullable()),
        (ScalarValue::Float32(Some(number)), _) if number.is_nan() => nan(&ty, to("UInt32", number.to_bits())),
        (ScalarValue::Float64(Some(number)), _) if number.is_nan() => nan(&ty, to("UInt64", number.to_bits())),
        (ScalarValue::Float32(Some(number)), _) => float32(*number),
        (ScalarValue::Float64(Some(number)), _) => float64(*number),
        (ScalarValue::Boolean(Some(truth)), _) => to(&ty, u8::from(*truth)),
        (_, Type::String) => to(&ty, text::bytes(scalar)?),
        (_, Type::Decimal { scale, .. }) => return decimal(ticks::of(scalar)?, *scale, data_type),
        (_, Type::Date32 | Type::DateTime64(..)) => {
            return ticks::temporal(ticks::of(scalar)?.to_i128()?, &data_type, false);
        }
        _ => to(&ty, ticks::of(scalar)?.to_i128()?),
    };
    Some(Value::new(sql, ty, data_type, scalar.is_null()))
}

/// As a column. The server takes two constants that print alike for one, and so would lose the sign.
fn nan(ty: &Type, bits: Sql) -> Sql {
    reinterpret_as(ty, call!("materialize", bits))
}

/// Typed by the digits that it has, which keeps arithmetic on it narrow.
fn decimal(count: i256, scale: u8, data_type: DataType) -> Option<Value> {
    let digits = count.to_string().trim_start_matches('-').len();
    let ty = Type::Decimal { precision: scale.max(digits.try_into().ok()?), scale };
    Some(Value::new(ticks::literal(&ty, count)?, ty, data_type, false))
}
