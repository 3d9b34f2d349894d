//! Floats as text that older servers read exactly.
//!
//! They round the whole part, the fraction and the exponent one after another, and so misread the last digit of about
//! one in seven floats that are written with 17 digits. With every digit and no exponent, there is nothing to round.

use crate::types::Type;

/// The digits of the float that `text` stands for, if `ty` is a float: `0.1` → `0.1000000000000000055511…`.
pub(super) fn in_full(text: &[u8], ty: Option<&Type>) -> Option<String> {
    let text = str::from_utf8(text).ok()?;
    let number = match ty?.base() {
        Type::Float32 => f64::from(text.parse::<f32>().ok()?),
        Type::Float64 => text.parse().ok()?,
        _ => return None,
    };
    let places = match number.abs() {
        // A nineteenth digit would be scaled by their 1e-30, which is not exact.
        1e-12..1e-11 => 29,
        1e-305..=f64::MAX => 330,
        _ => return None,
    };
    Some(format!("{number:.places$}").trim_end_matches('0').trim_end_matches('.').to_owned())
}

/// Whether no spelling makes them read it exactly.
pub(super) fn is_misread(text: &str) -> bool {
    let size = text.parse().map_or(0.0, f64::abs);
    size.is_finite() && size != 0.0 && !(1e-305..1e68).contains(&size)
}
