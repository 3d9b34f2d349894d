//! Aggregates that pick values by an order.

use arrow::datatypes::DataType;
use datafusion::common::ScalarValue;

use super::super::super::compute::keys::{SortKey, in_order};
use super::super::super::reason::{OrLocal, Rendered};
use super::super::super::tree::{Comparison, Sql, call, cast, choose, reinterpret, to};
use super::super::super::value::float::{computed, float64, from_sort_key, sort_key};
use super::super::super::value::{Family, Operand, Value, ticks};
use super::{Aggregation, Rows};
use crate::types::Type;

/// The first value, or else the last. In a tuple, a NULL is a value like any other.
pub(super) fn first(call: &Aggregation, is_last: bool) -> Rendered<Value> {
    (!call.distinct).or_local("the first value with DISTINCT has no translation")?;
    let value = call.argument()?;
    let picked = if call.ignores_nulls { value.sql.clone() } else { call!("tuple", &value) };
    let (key, descends) = rank(call)?;
    let (function, key) = match call.order.is_empty() {
        true => ("any", None),
        false => (if descends == is_last { "argMin" } else { "argMax" }, Some(key)),
    };
    let filter = call.filter.as_ref().map(|filter| call!("ifNull", filter, 0));
    let function = format!("{function}{}", if filter.is_some() { "If" } else { "" });
    let found = call.over_rows(Sql::call(function, [picked].into_iter().chain(key).chain(filter)));
    (!matches!(call.rows, Rows::Window(_)) && call.server.collects_arrays)
        .or_local("a setting makes the server refuse a tuple here")?;
    let found = if call.ignores_nulls { found } else { call!("tupleElement", found, 1) };
    if matches!(call.rows, Rows::Group) && !call.ignores_nulls {
        return Ok(value.with_sql(found));
    }
    value.is_scalar().or_local("the server has no NULL for an array or a map")?;
    let count = call.over_rows(if call.ignores_nulls { call!("count", &value) } else { call!("count") });
    Ok(Value { sql: choose(count.is(Comparison::Eq, 0), Sql::null(), found), nullable: true, ..value })
}

/// A tuple that rises in the call's order, or falls if this says so.
fn rank(call: &Aggregation) -> Rendered<(Sql, bool)> {
    // Numbers can be turned around and text cannot, so text decides between the least key and the greatest.
    let is_text = |key: &&SortKey| key.value.family() == Some(Family::Text);
    let descends = call.order.iter().find(is_text).is_some_and(|key| key.options.descending);
    call.order
        .iter()
        .filter(is_text)
        .all(|key| key.options.descending == descends)
        .or_local("text is ordered in both directions")?;
    let parts = |key: &SortKey| {
        let rank =
            if key.value.family() == Some(Family::Discrete) { ticks::count(&key.value) } else { in_order(&key.value) };
        let rank = if key.value.ty == Type::Bool { to("UInt8", rank) } else { rank };
        let rank = if key.options.descending == descends { rank } else { call!("bitNot", rank) };
        match key.value.nullable {
            true => vec![
                key.value.sql.is_null(key.options.nulls_first == descends),
                call!("ifNull", &rank, call!("defaultValueOfArgumentType", call!("assumeNotNull", &rank))),
            ],
            false => vec![rank],
        }
    };
    Ok((Sql::call("tuple", call.order.iter().flat_map(parts)), descends))
}

/// An array of all values in the call's order, with their NULLs.
fn in_own_order(call: &Aggregation, value: &Sql) -> Rendered<Sql> {
    (!call.order.is_empty() && !call.distinct)
        .or_local("only an order of its own without DISTINCT has a translation")?;
    call.server.collects_arrays.or_local("a setting makes the server refuse an array here")?;
    let (key, descends) = rank(call)?;
    let pairs = call.over_rows(call!("groupArray", call!("tuple", key, value)));
    Ok(call!("tupleElement", call!(if descends { "arrayReverseSort" } else { "arraySort" }, pairs), 2))
}

pub(super) fn list(call: &Aggregation) -> Rendered<Value> {
    let has_rows = matches!(call.rows, Rows::Group) && call.filter.is_none() && !call.ignores_nulls;
    has_rows.or_local("the server has no NULL for an array or a map")?;
    let value = call.argument()?.plain()?;
    matches!(&call.to, DataType::List(element) if *element.data_type() == value.data_type).or_types()?;
    let ty = Type::array(value.ty.clone().nullable());
    Ok(Value::new(cast(in_own_order(call, &value.sql)?, &ty), ty, call.to.clone(), false))
}

/// The server leaves out the elements that are NULL.
pub(super) fn joined(call: &Aggregation) -> Rendered<Value> {
    let Some(Operand::Literal(separator)) = call.arguments.get(1) else { return None.or_types() };
    let value = Some(call.argument()?).filter(|value| value.data_type.is_string()).or_types()?.plain()?;
    let text =
        call!("arrayStringConcat", in_own_order(call, &value.sql)?, separator.try_as_str().flatten().or_types()?);
    let count = call!("ifNull", call.over_rows(call!("count", &value)), 0);
    Ok(Value::new(choose(count.is(Comparison::Eq, 0), Sql::null(), text), Type::String, call.to.clone(), true))
}

pub(super) fn median(call: &Aggregation) -> Rendered<Value> {
    let value = Some(call.argument()?).filter(|value| value.data_type == call.to && !call.distinct).or_types()?;
    match &value.ty {
        Type::Float32 | Type::Float64 => {
            let keys = middle_two(call, &value.with_sql(sort_key(&value)))?;
            let (nullable, [low, high]) = (keys[0].nullable, keys.map(|key| from_sort_key(&key.sql, &call.to)));
            let middle = to(&call.to, to(&call.to, low + &high) / 2);
            computed(choose((call.count()? % 2).is(Comparison::Eq, 1), high, middle), &call.to, nullable).or_types()
        }
        Type::Decimal { precision, .. } => {
            let [low, high] = middle_two(call, &value.with_sql(ticks::count(&value)))?;
            let wide = if *precision < 38 { "Int128" } else { "Int256" };
            let middle = call!("intDiv", to(wide, &low) + to(wide, &high), 2);
            Ok(low.with_sql(reinterpret(to(ticks::integer_of(&value.ty), middle), &value.ty)))
        }
        _ => None.or_types(),
    }
}

/// The two integers in the middle, which are one if their number is odd.
fn middle_two(call: &Aggregation, key: &Value) -> Rendered<[Value; 2]> {
    // The server's exact quantiles take at most 64 bits.
    if key.ty.width() <= Some(8) {
        return Ok(["medianExactLow", "medianExactHigh"].map(|function| call.apply(function, key, key.ty.clone())));
    }
    let sorted = sorted(call, key.sql.clone())?;
    Ok([1, 2].map(|past| {
        let found = call!("arrayElement", &sorted, call!("intDiv", call!("length", &sorted) + past, 2));
        Value { sql: choose(call!("empty", &sorted), Sql::null(), found), nullable: true, ..key.clone() }
    }))
}

/// An array of the keys that are not NULL.
fn sorted(call: &Aggregation, key: Sql) -> Rendered<Sql> {
    call.server.collects_arrays.or_local("a setting makes the server refuse an array here")?;
    Ok(call!("arraySort", call.over_rows(call!("groupArray", key))))
}

pub(super) fn percentile(call: &Aggregation) -> Rendered<Value> {
    let value =
        Some(call.argument()?).filter(|value| value.data_type == DataType::Float64 && !call.distinct).or_types()?;
    let Some(Operand::Literal(ScalarValue::Float64(Some(share @ 0.0..=1.0)))) = call.arguments.get(1) else {
        return None.or_types();
    };
    let share = if call.order.first().is_some_and(|key| key.options.descending) { 1.0 - *share } else { *share };
    let sorted = sorted(call, sort_key(&value))?;
    let index = float64(share) * to("Float64", call!("greatest", call!("length", &sorted), 1) - 1);
    let [below, above] = ["floor", "ceil"].map(|round| call!(round, &index));
    let [low, high] =
        [&below, &above].map(|index| from_sort_key(&call!("arrayElement", &sorted, to("Int64", index) + 1), &call.to));
    let weight = &index - &below;
    let between = choose(below.is(Comparison::Eq, above), &low, &low + (high - &low) * weight);
    computed(choose(call!("empty", sorted), Sql::null(), between), &call.to, true).or_types()
}
