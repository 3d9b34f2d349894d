//! Values as JSON text. A number keeps every digit, and a float its decimal point.

use arrow::array::LargeStringArray;
use chrono::{DateTime, FixedOffset, SecondsFormat};

use super::arrays::{Described, nulls, plain};
use super::scalars::joined;
use super::{Arrays, Value};
use crate::Result;
use crate::bytes::Put;
use crate::convert::{JSON_EXTENSION, with_extension};
use crate::error::{bail, error};
use crate::types::Type;
use crate::value::digits::{write_float, write_signed, write_unsigned};
use crate::value::json_text::{self, make_key, mark_non_finite, quote_from, write_string};
use crate::value::scalar::{write_bool, write_display};
use crate::value::time_text::{Fraction, write_date, write_duration};

impl Arrays<'_> {
    /// For a JSON column, which takes a mapping or the text of one.
    pub(super) fn documents(self, ty: &Type, cells: &[Value]) -> Result<Described> {
        let (offsets, bytes) = joined(cells, |cell, out| match cell {
            Value::Null => Ok(()),
            Value::Omitted => write_display("{}", out),
            Value::Text(_) => self.write_text(cell, out),
            Value::Map(_) => self.write_json(cell, out),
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
        let (offsets, bytes) = joined(cells, |cell, out| self.write_json(cell, out))?;
        Ok(plain(LargeStringArray::try_new(offsets, bytes, nulls(cells))?))
    }

    fn write_json(self, value: &Value, out: &mut Vec<u8>) -> Result<()> {
        let (start, values) = (out.len(), self.values);
        match *value {
            Value::Null | Value::Omitted => out.put(b"null"),
            Value::Bool(flag) => write_bool(flag, out),
            Value::Int(number) => write_signed(number, out),
            Value::UInt(number) => write_unsigned(number, out),
            Value::Whole(_) | Value::Decimal(_) => self.write_text(value, out)?,
            Value::Single(number) => self.write_json(&Value::Float(number.into()), out)?,
            Value::Float(number) => {
                write_float(number, out);
                mark_non_finite(start, out);
            }
            Value::Bytes(run) if str::from_utf8(values.bytes(run)).is_err() => {
                bail!(Value, "JSON holds no bytes that are not UTF-8")
            }
            Value::Text(run) | Value::Bytes(run) => write_string(values.bytes(run), out),
            Value::List(_) | Value::Tuple(_) => {
                json_text::joined(*b"[]", values.items(value), out, |item, out| self.write_json(item, out))?;
            }
            Value::Map(_) => json_text::joined(*b"{}", values.entries(value), out, |[key, value], out| {
                let start = out.len();
                self.write_json(key, out)?;
                make_key(start, out);
                out.push(b':');
                self.write_json(value, out)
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
        let too_far = || error!(Value, "{} lies too far off for JSON", self.values.words(value));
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
                let ticks = seconds.checked_mul(1_000_000_000).and_then(|whole| whole.checked_add(nanoseconds.into()));
                let digits = [0, 3, 6].into_iter().find(|digits| nanoseconds % 10_u32.pow(9 - u32::from(*digits)) == 0);
                write_duration(ticks.ok_or_else(too_far)?, Fraction::new(9, digits.unwrap_or(9)), out);
                Ok(())
            }
            _ => self.write_text(value, out),
        }
    }
}
