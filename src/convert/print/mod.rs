//! The values of any Arrow array as text.
//!
//! A tree of closures is built once per batch, so that a value costs no lookup of its type and no allocation.

mod nested;
mod number;
mod string;
mod time;

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, StringBuilder, make_array};
use arrow::datatypes::{DataType, Field, Schema};

use crate::Result;
use crate::convert::encode::json_texts;
use crate::convert::infer::is_encoded;
use crate::convert::{JSON_EXTENSION, UUID_EXTENSION, declared_type};
use crate::error::bail;
use crate::types::{Type, Zone};
use crate::value::scalar::{write_bool, write_text};
pub(crate) use crate::value::texts::{Texts, Wrote};

/// Whose conventions the text follows.
#[derive(Clone, Copy, PartialEq)]
enum Dialect {
    /// JSON, and RFC 3339 for times.
    Portable,
    /// ClickHouse's literals, and wall-clock times.
    ClickHouse,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Style {
    dialect: Dialect,
    /// Whether text has quotes and escapes, as it needs inside another value.
    quoted: bool,
    /// Whether bytes outside quotes stay as they are, even if they are not UTF-8.
    raw_bytes: bool,
    /// Whether the value is in a Variant or Dynamic, where its text has to show its type when it is read back.
    is_in_union: bool,
    /// Whether that union holds the paths of JSON, where an insert takes some strings for times.
    is_untyped: bool,
}

impl Style {
    pub(crate) const JSON: Self =
        Self { dialect: Dialect::Portable, quoted: true, raw_bytes: false, is_in_union: false, is_untyped: false };
    pub(crate) const JSON_PATH: Self = Self { is_untyped: true, ..Self::JSON };
    pub(crate) const PORTABLE_CELL: Self = Self { quoted: false, ..Self::JSON };
    pub(crate) const CLICKHOUSE_CELL: Self = Self { dialect: Dialect::ClickHouse, ..Self::PORTABLE_CELL };

    pub(crate) const fn with_raw_bytes(self) -> Self {
        Self { raw_bytes: true, ..self }
    }

    fn nested(self) -> Self {
        Self { quoted: true, ..self }
    }

    /// What goes around text that needs no escapes.
    fn quote(self) -> Option<u8> {
        self.quoted.then_some(if self.dialect == Dialect::Portable { b'"' } else { b'\'' })
    }

    fn null(self) -> &'static [u8] {
        match self.dialect {
            Dialect::Portable => b"null",
            Dialect::ClickHouse => b"NULL",
        }
    }
}

type Encoder<'a> = Box<dyn Encode + 'a>;

trait Encode {
    /// Appends the text of one row, which is UTF-8 unless the style has raw bytes.
    fn write(&mut self, row: usize, out: &mut Vec<u8>) -> Result<Wrote>;

    /// The loop is compiled for each kind of encoder, so that a value takes no call.
    fn write_all(&mut self, rows: Range<usize>, texts: &mut Texts) -> Result<()> {
        texts.fill(
            rows,
            #[inline(always)]
            |row, out| self.write(row, out),
        )
    }
}

impl<F: FnMut(usize, &mut Vec<u8>) -> Result<Wrote>> Encode for F {
    #[inline(always)]
    fn write(&mut self, row: usize, out: &mut Vec<u8>) -> Result<Wrote> {
        self(row, out)
    }
}

fn boxed<'a>(write: impl FnMut(usize, &mut Vec<u8>) -> Result<Wrote> + 'a) -> Encoder<'a> {
    Box::new(write)
}

/// The encoder of a top-level column, whose errors name it.
pub(crate) struct Column<'a> {
    name: &'a str,
    encoder: Encoder<'a>,
}

impl<'a> Column<'a> {
    pub(crate) fn all(schema: &'a Schema, batch: &'a RecordBatch, style: Style) -> Result<Vec<Self>> {
        let columns = schema.fields().iter().zip(batch.columns()).map(|(field, array)| {
            let name = field.name();
            Ok(Self { name, encoder: encoder(field, array, style).map_err(|error| error.in_column(name))? })
        });
        columns.collect()
    }

    pub(crate) fn write(&mut self, row: usize, out: &mut Vec<u8>) -> Result<Wrote> {
        self.encoder.write(row, out).map_err(|error| error.in_column(self.name))
    }

    /// Replaces `texts` by those of these rows.
    pub(crate) fn write_all(&mut self, rows: Range<usize>, texts: &mut Texts) -> Result<()> {
        self.encoder.write_all(rows, texts).map_err(|error| error.in_column(self.name))
    }
}

/// Each value as text. NULL stays NULL if `nullable`.
pub(crate) fn text_array(field: &Field, array: &dyn Array, style: Style, nullable: bool) -> Result<ArrayRef> {
    let mut encoder = encoder(field, array, style)?;
    let (mut texts, mut text) = (StringBuilder::new(), Vec::new());
    for row in 0..array.len() {
        text.clear();
        match encoder.write(row, &mut text)? {
            Wrote::Null => texts.append_option((!nullable).then_some("null")),
            Wrote::Value if texts.values_slice().len() + text.len() > i32::MAX as usize => {
                bail!(Limit, "one batch holds more than 2 GiB of JSON text; lower max_block_size")
            }
            Wrote::Value => texts.append_value(String::from_utf8_lossy(&text)),
        }
    }
    Ok(Arc::new(texts.finish()))
}

/// `"name":`
pub(crate) fn json_key(name: &str) -> Vec<u8> {
    let mut key = Vec::new();
    string::write_text(name.as_bytes(), Style::JSON, &mut key);
    key.push(b':');
    key
}

pub(crate) fn is_number(field: &Field) -> bool {
    match (declared(field), field.data_type()) {
        (Some(Type::Ipv4), _) => false,
        (Some(Type::Int { .. } | Type::Decimal { .. }), _) => true,
        (_, DataType::Dictionary(_, values)) => values.is_numeric(),
        (_, other) => other.is_numeric(),
    }
}

/// Only the metadata of `field` counts, so it also serves for the values of a dictionary.
fn encoder<'a>(field: &Field, array: &'a dyn Array, style: Style) -> Result<Encoder<'a>> {
    use DataType as D;
    Ok(match (array.data_type(), declared(field)) {
        (D::Null, _) => boxed(|_, _| Ok(Wrote::Null)),
        (D::Boolean, _) => {
            let values = array.as_boolean();
            values_of(array, move |row, out| {
                write_bool(values.value(row), out);
                Ok(())
            })
        }
        (D::UInt32, Some(Type::Ipv4)) => string::ipv4(array, style),
        (D::FixedSizeBinary(16), Some(ty @ Type::Ipv6)) => as_stored(array, ty, style),
        (D::FixedSizeBinary(16), ty)
            if ty == Some(Type::Uuid) || field.extension_type_name() == Some(UUID_EXTENSION) =>
        {
            string::uuid(array, style)
        }
        (D::FixedSizeBinary(32 | 64), Some(ty @ Type::Int { .. })) => as_stored(array, ty, Style::PORTABLE_CELL),
        (ty, Some(Type::Decimal { .. })) if ty.is_string() && number::are_plain(array)? => {
            string::text(array, Style::PORTABLE_CELL)?
        }
        (ty, _) if ty.is_numeric() => number::encoder(array, style)?,
        (ty, declared) if ty.is_temporal() => time::encoder(array, declared, style)?,
        (ty, _) if ty.is_string() && field.extension_type_name() == Some(JSON_EXTENSION) => string::json(array, style)?,
        (ty, _) if ty.is_string() => string::text(array, style)?,
        (ty, _) if ty.is_binary() => string::binary(array, style)?,
        (ty, _) if is_encoded(field, ty) => {
            let texts = json_texts(field, &make_array(array.to_data()))?;
            values_of(array, move |row, out| {
                out.extend_from_slice(String::from_utf8_lossy(texts.value(row)).as_bytes());
                Ok(())
            })
        }
        _ => nested::encoder(field, array, style)?,
    })
}

/// The ClickHouse type of a field's values, without wrappers such as Nullable.
fn declared(field: &Field) -> Option<Type> {
    Some(declared_type(field)?.base().clone())
}

/// An encoder that calls `write` for the rows that are not NULL.
fn values_of<'a>(array: &'a dyn Array, mut write: impl FnMut(usize, &mut Vec<u8>) -> Result<()> + 'a) -> Encoder<'a> {
    let nulls = array.nulls();
    boxed(
        #[inline(always)]
        move |row, out| match nulls {
            Some(nulls) if nulls.is_null(row) => Ok(Wrote::Null),
            _ => write(row, out).map(|()| Wrote::Value),
        },
    )
}

/// Like [`values_of`], for text that needs quotes but no escapes.
fn words_of<'a>(
    array: &'a dyn Array,
    style: Style,
    mut write: impl FnMut(usize, &mut Vec<u8>) -> Result<()> + 'a,
) -> Encoder<'a> {
    values_of(array, move |row, out| {
        style.quote().into_iter().for_each(|quote| out.push(quote));
        write(row, out)?;
        style.quote().into_iter().for_each(|quote| out.push(quote));
        Ok(())
    })
}

/// For bytes that Arrow holds just as the server stores them.
fn as_stored(array: &dyn Array, ty: Type, style: Style) -> Encoder<'_> {
    let (values, utc) = (array.as_fixed_size_binary(), Zone::utc());
    words_of(array, style, move |row, out| write_text(&ty, values.value(row), &utc, out))
}

fn unsupported(array: &dyn Array) -> crate::Error {
    crate::error::error!(Unsupported, "{} has no text form", array.data_type())
}
