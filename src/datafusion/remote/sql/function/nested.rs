//! Functions on arrays, maps and tuples. What is missing is NULL in DataFusion, and a default on the server.

use arrow::datatypes::DataType;

use super::super::value::{Family, Operand, Value, without_dictionary};
use super::Call;
use crate::release::Feature;
use crate::types::Type;

pub(super) fn call(call: &Call) -> Option<Value> {
    let value = call.value(0).filter(|value| !value.nullable)?;
    let sql = &value.sql;
    match (call.name, &value.ty, &value.data_type) {
        ("get_field", ..) => call.args[1..].iter().try_fold(value.clone(), |value, key| field(call, &value, key)),
        ("array_element", Type::Array(element), DataType::List(field)) => {
            let position = call.value(1).filter(|position| position.data_type == DataType::Int64)?;
            optional(call, &value, &position, element, field.data_type())
        }
        ("array_length" | "empty", Type::Array(_), _) | ("cardinality", Type::Map(_), _) if call.args.len() == 1 => {
            call.returns(if call.name == "empty" { format!("empty({sql})") } else { format!("length({sql})") })
        }
        // It counts the elements of inner arrays.
        ("cardinality", Type::Array(element), _) if !matches!(element.base(), Type::Array(_) | Type::QBit { .. }) => {
            call.returns(format!("length({sql})"))
        }
        ("array_has", Type::Array(element), _) => {
            let wanted = call.value(1).filter(|wanted| compares_alike(element, wanted))?;
            let found = format!("has({sql}, {})", wanted.sql);
            call.returns(if wanted.nullable { format!("if({} IS NULL, NULL, {found})", wanted.sql) } else { found })
        }
        ("map_keys" | "map_values", Type::Map(entry), _) => {
            let (function, at) = if call.name == "map_keys" { ("mapKeys", 0) } else { ("mapValues", 1) };
            part(format!("{function}({sql})"), &Type::array(entry.elements().get(at)?.ty.clone()), call.to)
        }
        _ => None,
    }
}

fn field(call: &Call, value: &Value, key: &Operand) -> Option<Value> {
    let Operand::Literal(name) = key else { return None };
    match (&value.ty, &value.data_type) {
        // DataFusion would show what lies under a NULL tuple.
        _ if value.nullable => None,
        (Type::Tuple(elements), DataType::Struct(fields)) => {
            let (at, field) = fields.find(name.try_as_str()??)?;
            part(format!("tupleElement({}, {})", value.sql, at + 1), &elements.get(at)?.ty, field.data_type())
        }
        (Type::Map(entry), DataType::Map(entries, _)) => {
            let ([keys, values], DataType::Struct(fields)) = (entry.elements(), entries.data_type()) else {
                return None;
            };
            let key = key.clone().value().filter(|key| !key.nullable && compares_alike(&keys.ty, key))?;
            optional(call, value, &key, &values.ty, fields.get(1)?.data_type())
        }
        _ => None,
    }
}

/// An element that may be missing. The server has no NULL to stand for an array or a map.
fn optional(call: &Call, container: &Value, key: &Value, ty: &Type, data_type: &DataType) -> Option<Value> {
    let (whole, key) = (&container.sql, &key.sql);
    let sql = match container.ty {
        _ if call.release.has(Feature::ElementOrNull) => format!("arrayElementOrNull({whole}, {key})"),
        Type::Map(_) => format!("if(mapContains({whole}, {key}), arrayElement({whole}, {key}), NULL)"),
        _ => format!(
            "if({key} != 0 AND abs({key}) <= length({whole}), arrayElement({whole}, materialize(ifNull({key}, 0))), NULL)"
        ),
    };
    let element = part(sql, ty, data_type)?;
    element.family().map(|_| Value { nullable: true, ..element })
}

fn part(sql: String, ty: &Type, data_type: &DataType) -> Option<Value> {
    let special = |ty: &Type| matches!(ty, Type::AggregateFunction(_) | Type::Variant(_) | Type::Dynamic { .. });
    let value = Value::new(sql, ty.base().clone(), without_dictionary(data_type).clone(), ty.holds_null());
    (!ty.contains(&special)).then_some(value)
}

/// Whether the server finds `wanted` among stored values just where DataFusion does.
fn compares_alike(stored: &Type, wanted: &Value) -> bool {
    match (stored.base(), wanted.family()) {
        (Type::String, Some(Family::Text)) => wanted.ty == Type::String,
        (Type::Int { bytes: ..=8, .. }, Some(Family::Discrete)) => wanted.ty == *stored.base(),
        _ => false,
    }
}
