//! The rows of a column as JSON text.
//!
//! A tree of printers is built once per block, so that a value costs no look at its type.

use std::ops::Range;

use arrow::buffer::NullBuffer;

use super::binary;
use super::digits::{write_float, write_signed, write_unsigned};
use super::json_text::{JsonText, Object, joined, write_first};
use crate::Result;
use crate::bytes::{Cursor, Put, STRIDE, put_first};
use crate::limits::Budget;
use crate::native::column::{Column, Dynamic, Json, Offsets, Strings, StringsBuilder};
use crate::types::{JsonType, Type};

/// These show how much room the other rows need.
const SAMPLE_ROWS: usize = 256;
const MOST_RESERVED_BYTES: usize = 16 << 20;

enum Printer<'a> {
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
struct Members<'a>(&'a Dynamic, Vec<Option<Printer<'a>>>);

impl<'a> Printer<'a> {
    fn new(ty: &'a Type, column: &'a Column) -> Self {
        let boxed = |ty, column| Box::new(Self::new(ty, column));
        match (ty.storage(), column) {
            (Type::Int { bytes: 8, signed: true }, Column::Fixed(fixed)) => Self::Int64(fixed.bytes.as_chunks().0),
            (Type::Int { bytes: 8, signed: false }, Column::Fixed(fixed)) => Self::UInt64(fixed.bytes.as_chunks().0),
            (Type::Float64, Column::Fixed(fixed)) => Self::Float64(fixed.bytes.as_chunks().0),
            (Type::String, Column::Strings(strings)) => Self::String(strings),
            (Type::Array(inner), Column::Array(offsets, values)) => Self::List(offsets, boxed(inner, values)),
            (Type::Nullable(inner), Column::Nullable(nulls, values)) if nulls.null_count() == 0 => {
                Self::new(inner, values)
            }
            (Type::Nullable(inner), Column::Nullable(nulls, values)) => Self::Nullable(nulls, boxed(inner, values)),
            (_, Column::Dynamic(dynamic)) => Self::dynamic(dynamic),
            _ => Self::Other(ty, column),
        }
    }

    fn dynamic(dynamic: &'a Dynamic) -> Self {
        let members = || dynamic.types.iter().zip(&dynamic.variant.members);
        // Most paths have one type in every row.
        match members().find(|(_, column)| column.len() == dynamic.variant.positions.len()) {
            Some((Some(ty), column)) => Self::new(ty, column),
            _ => {
                let printers = members().map(|(ty, column)| ty.as_ref().map(|ty| Self::new(ty, column)));
                Self::Dynamic(Members(dynamic, printers.collect()))
            }
        }
    }

    #[inline(always)]
    fn write(&self, context: &mut Context<'_>, row: usize, out: &mut Vec<u8>) -> Result<()> {
        match self {
            Self::Int64(values) => write_signed(i64::from_le_bytes(values[row]), out),
            Self::UInt64(values) => write_unsigned(u64::from_le_bytes(values[row]), out),
            Self::String(strings) => {
                let range = strings.offsets.range(row);
                write_first(&strings.bytes[range.start..], range.len(), out);
            }
            _ => return self.write_rest(context, row, out),
        }
        Ok(())
    }

    #[inline(always)]
    fn write_list(&self, context: &mut Context<'_>, rows: Range<usize>, out: &mut Vec<u8>) -> Result<()> {
        joined(
            *b"[]",
            rows,
            out,
            #[inline(always)]
            |row, out| self.write(context, row, out),
        )
    }

    fn write_rest(&self, context: &mut Context<'_>, row: usize, out: &mut Vec<u8>) -> Result<()> {
        match self {
            Self::Float64(values) => match f64::from_le_bytes(values[row]) {
                finite if finite.is_finite() => write_float(finite, out),
                _ => out.put(b"null"),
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
    fn write(&self, context: &mut Context<'_>, row: usize, out: &mut Vec<u8>) -> Result<()> {
        match self.0.variant.locate(row).map(|(member, position)| (&self.1[member], position)) {
            Some((Some(member), position)) => member.write(context, position, out),
            _ => context.shared(self.0, row, out),
        }
    }
}

/// What values without a printer of their own need. Most go by way of their binary form.
struct Context<'a> {
    text: JsonText<'a>,
    scratch: Vec<u8>,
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

/// The text between two values of an object. It depends only on their paths, so most rows repeat it.
#[derive(Default)]
struct Joint {
    /// The position of the path before it, as last written.
    after: Option<usize>,
    /// With room behind it for a stride. It is empty until it is first written.
    text: Vec<u8>,
    len: usize,
}

impl Joint {
    /// Without a path to lead `to`, it closes the object.
    #[inline(always)]
    fn write(&mut self, after: Option<usize>, to: Option<usize>, keys: &Keys<'_>, out: &mut Vec<u8>) {
        if self.after != after || self.len == 0 {
            self.renew(after, to, keys);
        }
        put_first(&self.text, self.len, out);
    }

    fn renew(&mut self, after: Option<usize>, to: Option<usize>, keys: &Keys<'_>) {
        self.text.clear();
        let mut object = Object::after(after.map(|at| keys.names[at]), keys.escaped_dots, &mut self.text);
        match to {
            Some(at) => object.key(keys.names[at], &mut self.text),
            None => object.close(&mut self.text),
        }
        (self.after, self.len) = (after, self.text.len());
        self.text.put(&[0; STRIDE]);
    }
}

struct Keys<'a> {
    /// Sorted.
    names: Vec<&'a [u8]>,
    escaped_dots: bool,
}

struct Path<'a> {
    printer: Printer<'a>,
    /// A typed path is in every row.
    is_typed: bool,
    joint: Joint,
}

impl Path<'_> {
    #[inline(always)]
    fn is_in(&self, row: usize) -> bool {
        match &self.printer {
            Printer::Dynamic(members) if !self.is_typed => members.0.variant.locate(row).is_some(),
            _ => true,
        }
    }
}

/// A JSON column.
struct Objects<'a> {
    json: &'a Json,
    keys: Keys<'a>,
    paths: Vec<Path<'a>>,
    end: Joint,
}

impl<'a> Objects<'a> {
    fn new(ty: &'a JsonType, json: &'a Json, escaped_dots: bool) -> Self {
        let path = |printer, is_typed| Path { printer, is_typed, joint: Joint::default() };
        let typed = ty.typed_paths.iter().zip(&json.typed);
        let typed = typed.map(|((name, ty), column)| (name.as_bytes(), path(Printer::new(ty, column), true)));
        let dynamic = json.dynamic_paths.iter().zip(&json.dynamic);
        let dynamic = dynamic.map(|(name, column)| (&name[..], path(Printer::dynamic(column), false)));
        let mut all: Vec<_> = typed.chain(dynamic).collect();
        all.sort_by_key(|(name, _)| *name);
        let (names, paths) = all.into_iter().unzip();
        Self { json, keys: Keys { names, escaped_dots }, paths, end: Joint::default() }
    }

    #[inline(always)]
    fn write(&mut self, context: &mut Context<'_>, row: usize, out: &mut Vec<u8>) -> Result<()> {
        if !self.json.shared_ends.range(row).is_empty() {
            return self.write_with_shared(context, row, out);
        }
        let mut after = None;
        for (at, path) in self.paths.iter_mut().enumerate().filter(|(_, path)| path.is_in(row)) {
            path.joint.write(after.replace(at), Some(at), &self.keys, out);
            match &path.printer {
                Printer::Dynamic(members) => members.write(context, row, out)?,
                Printer::List(offsets, items) => items.write_list(context, offsets.range(row), out)?,
                other => other.write(context, row, out)?,
            }
        }
        self.end.write(after, None, &self.keys, out);
        Ok(())
    }

    /// Merges the row's shared paths into the column's own.
    fn write_with_shared(&self, context: &mut Context<'_>, row: usize, out: &mut Vec<u8>) -> Result<()> {
        let (json, mut object) = (self.json, Object::after(None, self.keys.escaped_dots, out));
        let mut shared = json.shared_ends.range(row).map(|at| (json.shared_paths.value(at), at)).peekable();
        let mut own = self.keys.names.iter().zip(&self.paths).filter(|(_, path)| path.is_in(row));
        loop {
            let next = own.next();
            while let Some((name, at)) = shared.next_if(|(name, _)| next.is_none_or(|(own, _)| name < own)) {
                object.key(name, out);
                context.text.value(&Type::DYNAMIC, &mut Cursor::new(json.shared_values.value(at)), out)?;
            }
            let Some((name, path)) = next else { break };
            object.key(name, out);
            path.printer.write(context, row, out)?;
        }
        object.close(out);
        Ok(())
    }
}

impl JsonText<'_> {
    /// The text of every row. What `mask` hides is arbitrary, so it is not looked at.
    pub(crate) fn column(
        self,
        ty: &Type,
        column: &Column,
        mask: Option<&NullBuffer>,
        budget: &mut Budget,
    ) -> Result<Strings> {
        let (mut context, rows) = (Context { text: self, scratch: Vec::new() }, column.len());
        match (ty.storage(), column) {
            (Type::Json(_), Column::Strings(texts)) => Ok(texts.clone()),
            (Type::Json(ty), Column::Json(json)) => {
                let mut objects = Objects::new(ty, json, self.escaped_dots);
                each_row(rows, mask, budget, |row, out| objects.write(&mut context, row, out))
            }
            _ => {
                let printer = Printer::new(ty, column);
                each_row(rows, mask, budget, |row, out| printer.write(&mut context, row, out))
            }
        }
    }
}

fn each_row(
    rows: usize,
    mask: Option<&NullBuffer>,
    budget: &mut Budget,
    mut write: impl FnMut(usize, &mut Vec<u8>) -> Result<()>,
) -> Result<Strings> {
    let mut texts = StringsBuilder::new(rows);
    for row in 0..rows {
        let start = texts.bytes.len();
        if row == SAMPLE_ROWS {
            texts.bytes.reserve((start / row + 1).saturating_mul(rows + rows / 8).min(MOST_RESERVED_BYTES));
        }
        match mask.is_some_and(|mask| mask.is_null(row)) {
            true => texts.bytes.put(b"{}"),
            false => write(row, &mut texts.bytes)?,
        }
        budget.charge(texts.bytes.len() - start + 8, 1)?;
        texts.end_value();
    }
    Ok(texts.finish())
}
