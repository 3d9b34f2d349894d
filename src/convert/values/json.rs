//! Values as JSON text. A number keeps every digit, and a float its decimal point.

use arrow::array::LargeStringArray;
use chrono::{DateTime, FixedOffset, SecondsFormat};

use super::arrays::{Described, nulls, plain};
use super::scalars::joined;
use super::{Arrays, Value};
use crate::bytes::{Cursor, Put};
use crate::convert::{JSON_EXTENSION, with_extension};
use crate::error::{bail, error};
use crate::types::{JsonType, Type};
use crate::value::digits::{write_float, write_signed, write_unsigned};
use crate::value::json_text::{
    self, JsonText, is_long_float, make_key, mark_as_string, mark_non_finite, quote_from, write_string,
};
use crate::value::scalar::{write_bool, write_display};
use crate::value::time_text::{Fraction, write_date, write_duration};
use crate::{Error, Result};

/// What becomes of JSON text.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Place {
    /// It stays text.
    Text,
    /// It is parsed as a declared type.
    Typed,
    /// Its spelling chooses its type.
    Untyped,
}

impl Arrays<'_> {
    /// For a JSON column, which takes a mapping or the text of one.
    pub(super) fn documents(self, ty: &Type, json: &JsonType, cells: &[Value]) -> Result<Described> {
        let (offsets, bytes) = joined(cells, |cell, out| match cell {
            Value::Null => Ok(()),
            Value::Omitted => write_display("{}", out),
            Value::Text(_) => self.write_text(cell, out),
            Value::Map(_) => self.write_object(json, "", cell, out),
            _ => Err(self.values.misfit(cell, ty)),
        })?;
        let nulls = match ty.holds_null() {
            true => nulls(cells),
            false => Some(cells.iter().map(|cell| !matches!(cell, Value::Null)).collect()),
        };
        let (field, texts) = plain(LargeStringArray::try_new(offsets, bytes, nulls)?);
        Ok((with_extension(field, JSON_EXTENSION), texts))
    }

    pub(super) fn json_texts(self, cells: &[Value]) -> Result<Described> {
        let (offsets, bytes) = joined(cells, |cell, out| self.write_json(cell, Place::Text, out))?;
        Ok(plain(LargeStringArray::try_new(offsets, bytes, nulls(cells))?))
    }

    /// `parent` is the path of the object, with a dot at its end.
    fn write_object(self, json: &JsonType, parent: &str, map: &Value, out: &mut Vec<u8>) -> Result<()> {
        if json.typed_paths.is_empty() {
            return self.write_json(map, Place::Untyped, out);
        }
        json_text::joined(*b"{}", self.values.entries(map), out, |[key, value], out| {
            self.write_key(key, out)?;
            let path = format!("{parent}{}", self.values.name(key).unwrap_or_default());
            match (json.typed_path(path.as_bytes()), value) {
                (Some(_), _) => self.write_json(value, Place::Typed, out),
                (None, Value::Map(_)) => self.write_object(json, &(path + "."), value, out),
                (None, _) => self.write_json(value, Place::Untyped, out),
            }
        })
    }

    fn write_key(self, key: &Value, out: &mut Vec<u8>) -> Result<()> {
        let start = out.len();
        self.write_json(key, Place::Text, out)?;
        make_key(start, out);
        out.push(b':');
        Ok(())
    }

    pub(crate) fn write_json(self, value: &Value, place: Place, out: &mut Vec<u8>) -> Result<()> {
        let (start, values) = (out.len(), self.values);
        match *value {
            Value::Null | Value::Omitted => out.put(b"null"),
            Value::Bool(flag) => write_bool(flag, out),
            Value::Int(number) => write_signed(number, out),
            Value::UInt(number) => write_unsigned(number, out),
            Value::Whole(run) | Value::Decimal(run) => {
                self.write_text(value, out)?;
                // With one more zero it is not taken for a float.
                let digits = values.text(run);
                if place != Place::Text && digits.contains('.') && !digits.contains('E') && is_long_float(digits) {
                    out.push(b'0');
                }
            }
            Value::Single(number) => self.write_json(&Value::Float(number.into()), place, out)?,
            Value::Float(number) => {
                write_float(number, out);
                mark_non_finite(start, out);
            }
            Value::Bytes(run) if str::from_utf8(values.bytes(run)).is_err() => {
                bail!(Value, "JSON holds no bytes that are not UTF-8")
            }
            Value::Text(run) | Value::Bytes(run) => {
                write_string(values.bytes(run), out);
                if place != Place::Text && values.times.binary_search(&run).is_err() {
                    mark_as_string(start, out);
                }
            }
            Value::Time { seconds, nanoseconds, offset: Some(_) } if place == Place::Untyped => {
                let digits = digits_of(nanoseconds);
                let ticks = ticks(seconds, nanoseconds, digits).ok_or_else(|| self.too_far(value))?;
                let text = JsonText { is_untyped: true, ..JsonText::new(&self.encoder.session) };
                text.value(&Type::DateTime64(digits, None), &mut Cursor::new(&ticks.to_le_bytes()), out)?;
            }
            Value::List(_) | Value::Tuple(_) => {
                json_text::joined(*b"[]", values.items(value), out, |item, out| self.write_json(item, place, out))?;
            }
            Value::Map(_) => json_text::joined(*b"{}", values.entries(value), out, |[key, value], out| {
                self.write_key(key, out)?;
                self.write_json(value, place, out)
            })?,
            Value::Unknown(_) => bail!(Value, "{} does not fit JSON", values.words(value)),
            _ => {
                self.write_spelt(value, out)?;
                quote_from(start, out);
            }
        }
        Ok(())
    }

    /// For the values that JSON has only as text.
    fn write_spelt(self, value: &Value, out: &mut Vec<u8>) -> Result<()> {
        let too_far = || self.too_far(value);
        match *value {
            Value::Date(days) => write_date(days.into(), out),
            Value::Time { seconds, nanoseconds, offset } => {
                let time = DateTime::from_timestamp(seconds, nanoseconds).ok_or_else(too_far)?;
                // The offset in the text has no seconds.
                match offset.and_then(|ahead| FixedOffset::east_opt(if ahead % 60 == 0 { ahead } else { 0 })) {
                    Some(zone) => {
                        write_display(time.with_timezone(&zone).to_rfc3339_opts(SecondsFormat::AutoSi, false), out)
                    }
                    None => write_display(time.naive_utc(), out),
                }
            }
            Value::Span { seconds, nanoseconds } => {
                let digits = digits_of(nanoseconds);
                write_duration(
                    ticks(seconds, nanoseconds, digits).ok_or_else(too_far)?,
                    Fraction::new(digits, digits),
                    out,
                );
                Ok(())
            }
            _ => self.write_text(value, out),
        }
    }

    fn too_far(self, value: &Value) -> Error {
        error!(Value, "{} lies too far off for JSON", self.values.words(value))
    }
}

/// The digits after the point of a second, in threes.
fn digits_of(nanoseconds: u32) -> u8 {
    [0, 3, 6].into_iter().find(|digits| nanoseconds.is_multiple_of(10_u32.pow(9 - u32::from(*digits)))).unwrap_or(9)
}

fn ticks(seconds: i64, nanoseconds: u32, digits: u8) -> Option<i64> {
    let fraction = nanoseconds / 10_u32.pow(9 - u32::from(digits));
    seconds.checked_mul(10_i64.pow(digits.into()))?.checked_add(fraction.into())
}
