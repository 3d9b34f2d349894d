//! Refuses the parameters that the server would change without a word: it reads 256 as the UInt8 0.

use arrow::datatypes::i256;

use super::moment::{Clock, Moment, SECOND};
use super::{Parameter, Value, element, float, is_composite};
use crate::Result;
use crate::convert::Encoder;
use crate::error::bail;
use crate::types::Type;
use crate::value::spelling::{Misfit, Spelling};

impl Parameter {
    pub(super) fn check_range(&self, ty: Option<&Type>, server: &Encoder) -> Result<()> {
        let Some(declared) = ty else { return Ok(()) };
        let ty = declared.base();
        match self.text() {
            Some(text) if is_composite(ty) => {
                // Text that we cannot take apart is left to the server.
                let parts = Self::of_literal(text).ok().filter(|parts| parts.text().is_none());
                return parts.map_or(Ok(()), |parts| parts.check_range(Some(declared), server));
            }
            Some(text) => return check_number(str::from_utf8(text).unwrap_or_default(), ty, server),
            None => {}
        }
        match (&self.0, ty) {
            (Value::Null, _) if !declared.holds_null() => bail!(Value, "NULL does not fit {declared}"),
            (Value::Moment(moment), _) => check_moment(*moment, ty, server),
            (Value::Array(items) | Value::Tuple(items), Type::Array(item) | Type::Map(item)) => {
                items.iter().try_for_each(|each| each.check_range(Some(item), server))
            }
            (Value::Array(items) | Value::Tuple(items), _) => {
                items.iter().enumerate().try_for_each(|(at, item)| item.check_range(element(Some(ty), at), server))
            }
            (Value::Map(entries), Type::Map(entry)) => entries.iter().try_for_each(|(key, value)| {
                key.check_range(element(Some(entry), 0), server)?;
                value.check_range(element(Some(entry), 1), server)
            }),
            (Value::Map(_), Type::Tuple(_)) => self.by_position(ty)?.check_range(Some(ty), server),
            _ => Ok(()),
        }
    }
}

/// Text that is no number is left to the server. No message has the value, which may be a secret.
fn check_number(text: &str, ty: &Type, server: &Encoder) -> Result<()> {
    if *ty == Type::Float64 && !server.reads_all_floats && float::is_misread(text) {
        bail!(Value, "this release misreads a float parameter from 1e68 up or below 1e-305; write it in the SQL");
    }
    if !matches!(ty, Type::Int { .. } | Type::Decimal { .. }) {
        return Ok(());
    }
    let plain = Spelling { decimal_comma: Some(false), ..Spelling::default() };
    let is_whole = !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    match plain.parse(ty, text, &server.session, &mut Vec::new()) {
        Err(misfit) if misfit == Misfit::OutOfRange || is_whole => {
            bail!(Value, "the number lies outside the range of {ty}")
        }
        Err(Misfit::LosesDigits) if matches!(ty, Type::Decimal { .. }) => bail!(Value, "{ty} would lose digits"),
        _ => Ok(()),
    }
}

fn check_moment(moment: Moment, ty: &Type, server: &Encoder) -> Result<()> {
    let time = moment.on_its_clock()?;
    let count = match ty {
        Type::Date | Type::Date32 => time.date().to_epoch_days().into(),
        Type::DateTime(_) | Type::DateTime64(..) => {
            let seconds = match moment.clock {
                Clock::Utc => time.and_utc().timestamp(),
                Clock::Wall | Clock::Calendar => ty.zone_or(&server.session).instant(time)?,
            };
            let nanoseconds = i128::from(seconds) * SECOND + moment.nanoseconds.rem_euclid(SECOND);
            nanoseconds.div_euclid(SECOND / 10_i128.pow(ty.scale().into()))
        }
        _ => return Ok(()),
    };
    match server.bounds(ty) {
        Some((least, greatest)) if !(least..=greatest).contains(&i256::from_i128(count)) => {
            bail!(Value, "{time} lies outside the range of {ty}")
        }
        _ => Ok(()),
    }
}
