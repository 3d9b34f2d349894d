//! Functions on arrays, maps and tuples. What is missing is NULL in DataFusion, and a default on the server.

use arrow::datatypes::{DataType, FieldRef};
use datafusion::common::ScalarValue;

use super::super::reason::{OrLocal, Reason, Rendered};
use super::super::tree::{Comparison, Sql, call, cast, choose};
use super::super::value::{Family, Operand, Value, text, without_dictionary};
use super::Call;
use crate::protocol::release::Feature;
use crate::types::{Element, Type};

fn container(call: &Call) -> Rendered<Value> {
    Some(call.value(0)?).filter(|value| !value.nullable).or_local("the server has no NULL for an array or a map")
}

/// An array, and the type of its elements.
fn list(call: &Call) -> Rendered<(Value, Type)> {
    let list = container(call)?;
    let Type::Array(element) = list.ty.clone() else { return None.or_types() };
    Ok((list, *element))
}

pub(super) fn whole(call: &Call, function: &'static str) -> Rendered<Value> {
    let container =
        Some(container(call)?).filter(|value| matches!(value.ty, Type::Array(_) | Type::Map(_))).or_types()?;
    call.returns(call!(function, &container))
}

pub(super) fn cardinality(call: &Call) -> Rendered<Value> {
    let is_flat = !matches!(list(call)?.1.base(), Type::Array(_) | Type::QBit { .. });
    is_flat.or_local("DataFusion counts the elements of inner arrays")?;
    whole(call, "length")
}

pub(super) fn element(call: &Call) -> Rendered<Value> {
    let ((list, element), position) = (list(call)?, call.value(1)?);
    let (DataType::List(field), DataType::Int64) = (&list.data_type, &position.data_type) else {
        return None.or_types();
    };
    let sql = if call.server.release.has(Feature::ElementOrNull) {
        call!("arrayElementOrNull", &list, &position)
    } else {
        let is_inside = position
            .sql
            .is(Comparison::NotEq, 0)
            .and(call!("abs", &position).is(Comparison::LtEq, call!("length", &list)));
        choose(
            is_inside,
            call!("arrayElement", &list, call!("materialize", call!("ifNull", &position, 0))),
            Sql::null(),
        )
    };
    optional(sql, &element, field.data_type())
}

pub(super) fn has(call: &Call) -> Rendered<Value> {
    let ((list, element), wanted) = (list(call)?, call.value(1)?);
    let found = call!("has", &list, key(&element, &call.args[1])?);
    call.returns(if wanted.nullable { choose(wanted.sql.is_null(true), Sql::null(), found) } else { found })
}

/// `hasAny` or `hasAll`.
pub(super) fn has_some(call: &Call, function: &'static str) -> Rendered<Value> {
    let ((list, element), wanted) = (list(call)?, call.value(1)?);
    let Type::Array(other) = &wanted.ty else { return None.or_types() };
    (other.base() == element.base() && matches!(element.base(), Type::String | Type::Int { bytes: ..=8, .. }))
        .or_types()?;
    if element.holds_null() || other.holds_null() {
        Reason::unless(call.server.release, Feature::NullInSubsets)?;
    }
    call.returns(call!(function, &list, &wanted))
}

/// `array_has(CAST(a AS BIGINT[]), 7)` → `has(a, toUInt32(7))`, which an index on the array knows.
///
/// Gives the constant in the array's own type, if both are of integers and it has one there.
pub(super) fn in_type_of(list: &Operand, wanted: &ScalarValue, cast_to: &DataType) -> Option<Operand> {
    let (own @ DataType::List(element), DataType::List(wide)) = (&list.data_type(), cast_to) else { return None };
    let is_exact = wide.data_type().is_decimal() || wide.data_type().is_integer();
    let narrow = wanted.cast_to(if wanted.data_type().is_nested() { own } else { element.data_type() }).ok()?;
    let widens = wide.data_type().primitive_width() > element.data_type().primitive_width();
    (element.data_type().is_integer() && is_exact && widens && narrow.cast_to(&wanted.data_type()).ok()? == *wanted)
        .then_some(Operand::Literal(narrow))
}

/// Both engines skip NULL.
pub(super) fn join(call: &Call) -> Rendered<Value> {
    let (list, element) = list(call)?;
    let is_text = matches!(&list.data_type, DataType::List(field) if without_dictionary(field.data_type()).is_string());
    ((*element.base() == Type::String && is_text) || matches!(element.base(), Type::Int { bytes: ..=8, .. }))
        .or_types()?;
    call.returns(call!("arrayStringConcat", &list, call.literal_text(1)?))
}

pub(super) fn extreme(call: &Call, aggregate: &str) -> Rendered<Value> {
    let (list, element) = list(call)?;
    let value = optional(call!("arrayReduce", aggregate, &list), &element, call.to)?;
    (value.ty == Type::String || (value.family() == Some(Family::Discrete) && value.ty != Type::Bool))
        .then_some(value)
        .or_types()
}

/// A list of one value, which is NULL where the key is missing.
pub(super) fn extract(call: &Call) -> Rendered<Value> {
    let value = field(&container(call)?, &call.args[1])?;
    part(Sql::array([value.sql]), &Type::array(value.ty.nullable()), call.to)
}

pub(super) fn make_list(call: &Call) -> Rendered<Value> {
    let elements = call.values()?.into_iter().map(Value::plain).collect::<Rendered<Vec<_>>>()?;
    let ty = Type::array(elements[0].ty.clone().nullable());
    part(cast(Sql::array(elements.iter().map(Sql::from)), &ty), &ty, call.to)
}

pub(super) fn make_struct(call: &Call) -> Rendered<Value> {
    let (DataType::Struct(fields), values) = (call.to, call.values()?) else { return None.or_types() };
    values.iter().all(Value::is_scalar).or_types()?;
    let [unnamed, named] = [false, true].map(|has_names| {
        let element = |(field, value): (&FieldRef, &Value)| Element {
            name: has_names.then(|| field.name().clone()),
            ty: value.ty.clone().nullable(),
        };
        Type::Tuple(fields.iter().zip(&values).map(element).collect())
    });
    // The server may name the elements after their columns, and a cast between named tuples goes by the names.
    part(cast(cast(Sql::call("tuple", values.iter().map(Sql::from)), &unnamed), &named), &named, call.to)
}

pub(super) fn map_side(call: &Call, function: &'static str, side: usize) -> Rendered<Value> {
    let map = container(call)?;
    let Type::Map(entry) = &map.ty else { return None.or_types() };
    part(call!(function, &map), &Type::array(entry.elements().get(side).or_types()?.ty.clone()), call.to)
}

pub(super) fn fields(call: &Call) -> Rendered<Value> {
    call.args[1..].iter().try_fold(call.value(0)?, |value, name| field(&value, name))
}

fn field(value: &Value, name: &Operand) -> Rendered<Value> {
    (!value.nullable).or_local("DataFusion shows what lies under a NULL tuple")?;
    match (&value.ty, &value.data_type, name) {
        (Type::Tuple(elements), DataType::Struct(fields), Operand::Literal(name)) => {
            let (at, field) = name.try_as_str().flatten().and_then(|name| fields.find(name)).or_types()?;
            part(call!("tupleElement", value, at + 1), &elements.get(at).or_types()?.ty, field.data_type())
        }
        (Type::Map(entry), DataType::Map(entries, _), Operand::Literal(_)) if !name.is_nullable() => {
            let ([keys, values], DataType::Struct(fields)) = (entry.elements(), entries.data_type()) else {
                return None.or_types();
            };
            let key = key(&keys.ty, name)?;
            let sql = choose(call!("mapContains", value, &key), call!("arrayElement", value, &key), Sql::null());
            optional(sql, &values.ty, fields.get(1).or_types()?.data_type())
        }
        _ => None.or_types(),
    }
}

/// An element that may be missing.
fn optional(sql: Sql, ty: &Type, data_type: &DataType) -> Rendered<Value> {
    let element = part(sql, ty, data_type)?;
    element
        .family()
        .map(|_| Value { nullable: true, ..element })
        .or_local("the server has no NULL for an array or a map")
}

fn part(sql: Sql, ty: &Type, data_type: &DataType) -> Rendered<Value> {
    let special = |ty: &Type| matches!(ty, Type::AggregateFunction(_) | Type::Variant(_) | Type::Dynamic { .. });
    (!ty.contains(&special)).or_types()?;
    Ok(Value::stored(sql, ty, data_type))
}

/// `wanted`, if the server finds it among values of the type `stored` just where DataFusion does.
fn key(stored: &Type, wanted: &Operand) -> Rendered<Sql> {
    let value = wanted.clone().value()?;
    let is_alike = match (stored.base(), value.family()) {
        (Type::String, Some(Family::Text)) => true,
        (Type::Int { bytes: ..=8, .. }, Some(Family::Discrete)) => value.ty == *stored.base(),
        _ => false,
    };
    is_alike.or_local("the engines search among values of this type differently")?;
    let bare = if let Operand::Literal(literal) = wanted { text::bytes(literal).map(Sql::from) } else { None };
    Ok(bare.unwrap_or_else(|| if value.family() == Some(Family::Text) { text::as_string(&value) } else { value.sql }))
}
