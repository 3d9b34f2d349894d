//! Functions on numbers. The engines' logarithms, powers and trigonometry differ in the last bits, and stay local.

use arrow::datatypes::DataType;

use super::super::arithmetic::float;
use super::super::cast::OnOverflow;
use super::super::condition::Condition;
use super::super::convert::{checked, convert, round_half_away};
use super::super::decimal;
use super::super::literal::float64;
use super::super::value::Value;
use super::Call;

pub(super) fn call(call: &Call) -> Option<Value> {
    let value = call.value(0)?;
    match &value.data_type {
        number if number.is_floating() => on_float(call, &value),
        number if number.is_decimal() && call.to.is_decimal() => on_decimal(call, &value),
        // The server's result is unsigned, and DataFusion fails on the one that does not fit back.
        number if number.is_integer() && call.name == "abs" => {
            let sql = format!("toUInt64(abs({}))", value.sql);
            convert(Value::typed(sql, &DataType::UInt64, value.nullable)?, call.to, OnOverflow::Error)
        }
        _ => None,
    }
}

fn on_decimal(call: &Call, value: &Value) -> Option<Value> {
    let arguments = match call.name {
        "abs" | "floor" | "ceil" => String::new(),
        "round" | "trunc" => format!(", {}", places(call)?),
        _ => return None,
    };
    decimal::apply(value, |sql| format!("{}({sql}{arguments})", call.name), call.to)
}

fn on_float(call: &Call, value: &Value) -> Option<Value> {
    let (sql, to) = (&value.sql, call.to);
    let computed = match call.name {
        "isnan" => return call.returns(format!("isNaN({sql})")),
        "iszero" => return call.returns(format!("abs({sql}) <= 0")),
        _ if value.data_type != *to => return None,
        "abs" | "floor" | "ceil" => format!("{}({sql})", call.name),
        "signum" => format!("if(isNaN({sql}), {}, sign({sql}))", float64(f64::NAN)),
        "sqrt" => {
            let fits = Condition::new(format!("NOT ({sql} < 0)"));
            let root = |value: &Value| float(&format!("sqrt(toFloat64({}))", value.sql), to, value.nullable);
            return checked(value, fits, OnOverflow::Error, to, root);
        }
        // DataFusion drops the sign of a zero here, but not of a fraction.
        "trunc" if call.args.len() == 1 => format!("if({sql} = 0, to{to}(0), trunc({sql}))"),
        "trunc" if places(call)? == 0 => return None,
        "round" | "trunc" => {
            let factor = format!("to{to}({})", float64(10_f64.powi(places(call)?)));
            let scaled = format!("toFloat64(to{to}({sql} * {factor}))");
            let whole = if call.name == "round" { round_half_away(&scaled) } else { format!("trunc({scaled})") };
            format!("{whole} / {factor}")
        }
        _ => return None,
    };
    float(&computed, to, value.nullable)
}

fn places(call: &Call) -> Option<i32> {
    if call.args.len() == 1 {
        return Some(0);
    }
    call.literal_integer(1)?.try_into().ok().filter(|places| (-8..=22).contains(places))
}
