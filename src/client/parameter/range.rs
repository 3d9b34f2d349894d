//! Refuses the parameters that the server would change without a word: it reads 256 as the UInt8 0.

use arrow::datatypes::i256;

use super::moment::{Clock, Moment};
use super::{Parameter, Value, element};
use crate::Result;
use crate::convert::Encoder;
use crate::error::bail;
use crate::limits::Depth;
use crate::native::value::scalar::bounds;
use crate::native::value::spelling::{Misfit, Spelling};
use crate::types::Type;

impl Parameter {
    /// `declared` is the placeholder's type, and `server` has the years and the zone of the server.
    pub(in crate::client) fn check_range(&self, declared: &str, server: &Encoder) -> Result<()> {
        self.check(Type::parse(declared, Depth::default()).ok().as_ref(), server)
    }

    fn check(&self, ty: Option<&Type>, server: &Encoder) -> Result<()> {
        let Some(ty) = ty.map(Type::base) else { return Ok(()) };
        match (&self.0, ty) {
            (Value::Number(text) | Value::Typed(text), _) => check_number(text, ty, server),
            (Value::Text(bytes), _) => check_number(str::from_utf8(bytes).unwrap_or_default(), ty, server),
            (Value::Moment(moment), _) => check_moment(*moment, ty, server),
            (Value::Array(items) | Value::Tuple(items), Type::Array(item)) => {
                items.iter().try_for_each(|each| each.check(Some(item), server))
            }
            (Value::Array(items) | Value::Tuple(items), _) => {
                items.iter().enumerate().try_for_each(|(at, item)| item.check(element(Some(ty), at), server))
            }
            (Value::Map(entries), Type::Map(entry)) => entries.iter().try_for_each(|(key, value)| {
                key.check(element(Some(entry), 0), server)?;
                value.check(element(Some(entry), 1), server)
            }),
            (Value::Map(_), Type::Tuple(_)) => self.by_position(ty)?.check(Some(ty), server),
            _ => Ok(()),
        }
    }
}

/// Text that is no number is left to the server. No message has the value, which may be a secret.
fn check_number(text: &str, ty: &Type, server: &Encoder) -> Result<()> {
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
    let (count, days) = match ty {
        Type::Date | Type::Date32 => (time.date().to_epoch_days().into(), server.date32_days),
        Type::DateTime(_) | Type::DateTime64(..) => {
            let seconds = match moment.clock {
                Clock::Utc => time.and_utc().timestamp(),
                Clock::Wall | Clock::Calendar => ty.zone_or(&server.session).instant(time)?,
            };
            (i128::from(seconds) * 10_i128.pow(ty.scale().into()), server.datetime64_days)
        }
        _ => return Ok(()),
    };
    match bounds(ty, days) {
        Some((least, greatest)) if !(least..=greatest).contains(&i256::from_i128(count)) => {
            bail!(Value, "{time} lies outside the range of {ty}")
        }
        _ => Ok(()),
    }
}
