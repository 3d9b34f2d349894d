//! The values of a column as JSON text.
//!
//! A tree of printers is built once per block, so that a value costs no look at its type.

use std::ops::Range;

use arrow::buffer::NullBuffer;

use super::binary;
use super::digits::{write_float, write_signed, write_unsigned};
use super::json_text::{JsonText, joined, may_be_time, write_first};
use super::texts::{Texts, Wrote};
use crate::Result;
use crate::bytes::{Cursor, Put};
use crate::limits::Budget;
use crate::native::column::{Column, Dynamic, Offsets, Strings};
use crate::types::Type;

pub(super) enum Printer<'a> {
    Int64(&'a [[u8; 8]]),
    UInt64(&'a [[u8; 8]]),
    Float64(&'a [[u8; 8]]),
    String(&'a Strings),
    List(&'a Offsets, Box<Self>),
    Nullable(&'a NullBuffer, Box<Self>),
    Dynamic(Members<'a>),
    Other(&'a Type, &'a Column),
}

/// The printers of a Dynamic column. The shared variant has none.
pub(super) struct Members<'a>(pub &'a Dynamic, Vec<Option<Printer<'a>>>);

impl<'a> Printer<'a> {
    /// `is_untyped` is as in [`JsonText`].
    pub(super) fn new(ty: &'a Type, column: &'a Column, is_untyped: bool) -> Self {
        let boxed = |ty, column| Box::new(Self::new(ty, column, is_untyped));
        match (ty.storage(), column) {
            (Type::Int { bytes: 8, signed: true }, Column::Fixed(fixed)) => Self::Int64(fixed.bytes.as_chunks().0),
            (Type::Int { bytes: 8, signed: false }, Column::Fixed(fixed)) => Self::UInt64(fixed.bytes.as_chunks().0),
            (Type::Float64, Column::Fixed(fixed)) => Self::Float64(fixed.bytes.as_chunks().0),
            (Type::String, Column::Strings(strings)) if !is_untyped || !strings.iter().any(may_be_time) => {
                Self::String(strings)
            }
            (Type::Array(inner), Column::Array(offsets, values)) => Self::List(offsets, boxed(inner, values)),
            (Type::Nullable(inner), Column::Nullable(nulls, values)) if nulls.null_count() == 0 => {
                Self::new(inner, values, is_untyped)
            }
            (Type::Nullable(inner), Column::Nullable(nulls, values)) => Self::Nullable(nulls, boxed(inner, values)),
            (_, Column::Dynamic(dynamic)) => Self::dynamic(dynamic, is_untyped),
            _ => Self::Other(ty, column),
        }
    }

    pub(super) fn dynamic(dynamic: &'a Dynamic, is_untyped: bool) -> Self {
        let members = || dynamic.types.iter().zip(&dynamic.variant.members);
        // Most paths have one type in every row.
        match members().find(|(_, column)| column.len() == dynamic.variant.positions.len()) {
            Some((Some(ty), column)) => Self::new(ty, column, is_untyped),
            _ => {
                let printers = members().map(|(ty, column)| ty.as_ref().map(|ty| Self::new(ty, column, is_untyped)));
                Self::Dynamic(Members(dynamic, printers.collect()))
            }
        }
    }

    #[inline(always)]
    pub(super) fn write(&self, context: &mut Context<'_>, row: usize, out: &mut Vec<u8>) -> Result<()> {
        match self {
            Self::Int64(values) => write_signed(i64::from_le_bytes(values[row]), out),
            Self::UInt64(values) => write_unsigned(u64::from_le_bytes(values[row]), out),
            Self::String(strings) => {
                let range = strings.offsets.range(row);
                write_first(&strings.bytes()[range.start..], range.len(), out);
            }
            _ => return self.write_rest(context, row, out),
        }
        Ok(())
    }

    #[inline(always)]
    pub(super) fn write_list(&self, context: &mut Context<'_>, rows: Range<usize>, out: &mut Vec<u8>) -> Result<()> {
        joined(
            *b"[]",
            rows,
            out,
            #[inline(always)]
            |row, out| self.write(context, row, out),
        )
    }

    pub(super) fn write_all(
        &self,
        context: &mut Context<'_>,
        rows: Range<usize>,
        texts: &mut Texts,
        budget: &mut Budget,
    ) -> Result<()> {
        #[inline(always)]
        fn fill(
            texts: &mut Texts,
            rows: Range<usize>,
            budget: &mut Budget,
            mut write: impl FnMut(usize, &mut Vec<u8>) -> Result<()>,
        ) -> Result<()> {
            texts.fill(
                rows,
                #[inline(always)]
                |row, out| {
                    let start = out.len();
                    write(row, out)?;
                    budget.charge(out.len() - start, 1).map(|_| Wrote::Value)
                },
            )
        }
        match self {
            Self::List(offsets, items) => fill(
                texts,
                rows,
                budget,
                #[inline(always)]
                |row, out| items.write_list(context, offsets.range(row), out),
            ),
            _ => fill(
                texts,
                rows,
                budget,
                #[inline(always)]
                |row, out| self.write(context, row, out),
            ),
        }
    }

    fn write_rest(&self, context: &mut Context<'_>, row: usize, out: &mut Vec<u8>) -> Result<()> {
        match self {
            Self::Float64(values) => match f64::from_le_bytes(values[row]) {
                finite if finite.is_finite() => write_float(finite, out),
                _ => context.text.scalar(&Type::Float64, &values[row], out)?,
            },
            Self::List(offsets, items) => items.write_list(context, offsets.range(row), out)?,
            Self::Nullable(nulls, _) if nulls.is_null(row) => out.put(b"null"),
            Self::Nullable(_, values) => values.write(context, row, out)?,
            Self::Dynamic(members) => members.write(context, row, out)?,
            Self::Other(ty, column) => context.other(ty, column, row, out)?,
            Self::Int64(_) | Self::UInt64(_) | Self::String(_) => unreachable!("`write` has these"),
        }
        Ok(())
    }
}

impl Members<'_> {
    #[inline(always)]
    pub(super) fn write(&self, context: &mut Context<'_>, row: usize, out: &mut Vec<u8>) -> Result<()> {
        match self.0.variant.locate(row).map(|(member, position)| (&self.1[member], position)) {
            Some((Some(member), position)) => member.write(context, position, out),
            _ => context.shared(self.0, row, out),
        }
    }
}

/// What values without a printer of their own need. Most go by way of their binary form.
pub(super) struct Context<'a> {
    pub text: JsonText<'a>,
    pub scratch: Vec<u8>,
}

impl Context<'_> {
    fn other(&mut self, ty: &Type, column: &Column, row: usize, out: &mut Vec<u8>) -> Result<()> {
        match (ty.storage(), column) {
            (scalar, Column::Fixed(fixed)) if scalar.width().is_some() => {
                self.text.scalar(scalar, fixed.value(row), out)
            }
            (Type::Json(_), Column::Strings(texts)) => {
                out.put(texts.value(row));
                Ok(())
            }
            _ => {
                self.scratch.clear();
                binary::write(ty, column, row, self.text.session, &mut self.scratch)?;
                self.text.value(ty, &mut Cursor::new(&self.scratch), out)
            }
        }
    }

    fn shared(&mut self, dynamic: &Dynamic, row: usize, out: &mut Vec<u8>) -> Result<()> {
        self.scratch.clear();
        binary::write_dynamic(dynamic, row, self.text.session, &mut self.scratch)?;
        self.text.value(&Type::DYNAMIC, &mut Cursor::new(&self.scratch), out)
    }
}
