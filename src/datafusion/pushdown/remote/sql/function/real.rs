//! Logarithms, powers and trigonometry, whose last digits may differ between the engines.

use std::f64::consts::{E, LN_2, PI};
use std::hint::black_box;

use arrow::datatypes::DataType;

use super::super::reason::{OrLocal, Rendered};
use super::super::tree::{Comparison, Sql, call, choose};
use super::super::value::float::{computed, float64};
use super::super::value::{Condition, Value};
use super::Call;

/// The server's own `log`, `exp` and `tanh` keep only nine digits.
pub(super) fn of_one(call: &Call) -> Rendered<Value> {
    let x = &argument(call, 0)?;
    let (sql, outside_domain) = match call.name {
        "ln" => (call!("log2", x) * float64(LN_2), black_box(-1_f64).ln()),
        "log2" => (call!("log2", x), black_box(-1_f64).log2()),
        "log10" => (call!("log10", x), black_box(-1_f64).log10()),
        "exp" => (raised(&float64(E), x), f64::NAN),
        "asin" => (call!("asin", x), black_box(2_f64).asin()),
        "acos" => (call!("acos", x), black_box(2_f64).acos()),
        "degrees" => (x * float64(180.0 / PI), f64::NAN),
        "radians" => (x * float64(PI / 180.0), f64::NAN),
        own => (call!(own, x), black_box(f64::INFINITY).sin()),
    };
    with_our_nan(call, &[x], sql, outside_domain)
}

pub(super) fn power(call: &Call) -> Rendered<Value> {
    let (base, exponent) = (argument(call, 0)?, argument(call, 1)?);
    let has_values = Condition::all(call.args.iter().map(|argument| argument.is_null(false)));
    let is_pole = has_values.and(call!("abs", &base).is(Comparison::LtEq, 0)).and(exponent.is(Comparison::Lt, 0));
    let one = call!("throwIf", call!("ifNull", is_pole, 0), "zero is raised to a negative power") + 1;
    // Some libraries drop the sign of a NaN that is raised to an odd power.
    let is_odd = call!("abs", call!("modulo", &exponent, 2)).is(Comparison::Eq, 1);
    let drops_sign = black_box(-f64::NAN).powf(black_box(3.0)).is_sign_positive();
    let nan = if drops_sign { choose(is_odd, call!("abs", &base), &base) } else { base.clone() };
    with_our_nan(call, &[&nan, &exponent], raised(&base, &exponent) * one, black_box(-1_f64).powf(black_box(0.5)))
}

/// For a huge exponent, which is always even, the server may give a negative infinity.
fn raised(base: &Sql, exponent: &Sql) -> Sql {
    let power = call!("pow", base, exponent);
    choose(call!("abs", exponent).is(Comparison::GtEq, 1_i64 << f64::MANTISSA_DIGITS), call!("abs", &power), power)
}

pub(super) fn angle(call: &Call) -> Rendered<Value> {
    let (y, x) = (&argument(call, 0)?, &argument(call, 1)?);
    with_our_nan(call, &[y, x], call!("atan2", y, x), f64::NAN)
}

fn argument(call: &Call, at: usize) -> Rendered<Sql> {
    Ok(Some(call.value(at)?).filter(|value| value.data_type == DataType::Float64).or_types()?.sql)
}

/// The sign of a NaN decides where it sorts, and each library of mathematics has its own.
fn with_our_nan(call: &Call, arguments: &[&Sql], result: Sql, outside_domain: f64) -> Rendered<Value> {
    let mut nan = float64(outside_domain);
    for &given in arguments.iter().rev() {
        nan = choose(call!("isNaN", given), given, nan);
    }
    computed(choose(call!("isNaN", &result), nan, result), call.to, call.is_nullable()).or_types()
}
