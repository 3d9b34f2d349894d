//! Functions on numbers, whose every bit is the same in both engines.

use arrow::datatypes::DataType;

use super::super::compute::convert::convert;
use super::super::reason::{OrLocal, Rendered};
use super::super::tree::{Comparison, Sql, call, choose, to};
use super::super::value::float::{computed, float64, round_half_away};
use super::super::value::{OnOverflow, Value, checked, decimal};
use super::Call;

/// The server's result is unsigned, and DataFusion fails on the one that does not fit back.
pub(super) fn integer_abs(call: &Call) -> Rendered<Value> {
    let value = call.value(0)?;
    let unsigned = Value::typed(to("UInt64", call!("abs", &value)), &DataType::UInt64, value.nullable).or_types()?;
    convert(unsigned, call.to, OnOverflow::Error)
}

/// The server's function of the same name.
pub(super) fn on_decimal(call: &Call) -> Rendered<Value> {
    let places = matches!(call.name, "round" | "trunc").then(|| places(call)).transpose()?;
    let apply = |sql: &Sql| Sql::call(call.name, [sql.clone()].into_iter().chain(places.map(Sql::from)));
    decimal::apply(&call.value(0)?, apply, call.to).filter(|_| call.to.is_decimal()).or_types()
}

/// The server's function of the same name.
pub(super) fn on_float(call: &Call) -> Rendered<Value> {
    float(call, |sql| call!(call.name, sql))
}

pub(super) fn is_zero(call: &Call) -> Rendered<Value> {
    call.returns(call!("abs", &call.value(0)?).is(Comparison::LtEq, 0))
}

pub(super) fn sign(call: &Call) -> Rendered<Value> {
    float(call, |sql| choose(call!("isNaN", sql), float64(f64::NAN), call!("sign", sql)))
}

pub(super) fn square_root(call: &Call) -> Rendered<Value> {
    let value = Some(call.value(0)?).filter(|value| value.data_type == *call.to).or_types()?;
    let root = |value: &Value| computed(call!("sqrt", to("Float64", value)), call.to, value.nullable);
    checked(&value, (!value.sql.is(Comparison::Lt, 0)).into(), OnOverflow::Error, call.to, root).or_types()
}

pub(super) fn round_float(call: &Call) -> Rendered<Value> {
    let (places, ty) = (places(call)?, call.to);
    if call.name == "trunc" && places == 0 {
        (call.args.len() == 1).or_local("DataFusion keeps the sign of a zero here in some plans and not in others")?;
        // DataFusion drops the sign of a zero, but not of a fraction.
        return float(call, |sql| choose(sql.is(Comparison::Eq, 0), to(ty, 0), call!("trunc", sql)));
    }
    float(call, |sql| {
        let factor = to(ty, float64(10_f64.powi(places)));
        let scaled = to("Float64", to(ty, sql * &factor));
        (if call.name == "round" { round_half_away(&scaled) } else { call!("trunc", scaled) }) / factor
    })
}

fn float(call: &Call, function: impl FnOnce(&Sql) -> Sql) -> Rendered<Value> {
    let value = Some(call.value(0)?).filter(|value| value.data_type == *call.to).or_types()?;
    computed(function(&value.sql), call.to, value.nullable).or_types()
}

fn places(call: &Call) -> Rendered<i32> {
    if call.args.len() == 1 { Ok(0) } else { call.literal_integer(1, -8..=22).map(|places| places as i32) }
}
