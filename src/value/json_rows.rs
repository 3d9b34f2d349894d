//! The rows of a column as JSON text, with the paths of a JSON column put together into objects.

use arrow::buffer::NullBuffer;

use super::json_printer::{Context, Printer};
use super::json_text::{JsonText, Object};
use super::row_pattern::RowPattern;
use super::texts::Texts;
use crate::Result;
use crate::bytes::{Cursor, Put, STRIDE, put_first};
use crate::limits::Budget;
use crate::native::column::{Column, Json, OffsetsBuilder, Strings, StringsBuilder};
use crate::types::{JsonType, Type};

/// These show how much room the other rows need.
const SAMPLE_ROWS: usize = 256;
const MOST_RESERVED_BYTES: usize = 16 << 20;

/// The text between two values of an object. It depends only on their paths, so most rows repeat it.
#[derive(Default)]
struct Separator {
    /// The position of the path before it, as last written.
    after: Option<usize>,
    /// With room behind it for a stride. It is empty until it is first written.
    text: Vec<u8>,
    len: usize,
}

impl Separator {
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
        keys.write_between(after, to, &mut self.text);
        (self.after, self.len) = (after, self.text.len());
        self.text.put(&[0; STRIDE]);
    }
}

struct Keys<'a> {
    /// Sorted.
    names: Vec<&'a [u8]>,
    escaped_dots: bool,
}

impl Keys<'_> {
    fn write_between(&self, after: Option<usize>, to: Option<usize>, out: &mut Vec<u8>) {
        let mut object = Object::after(after.map(|at| self.names[at]), self.escaped_dots, out);
        match to {
            Some(at) => object.key(self.names[at], out),
            None => object.close(out),
        }
    }
}

struct Path<'a> {
    printer: Printer<'a>,
    /// A typed path is in every row.
    is_typed: bool,
    separator: Separator,
}

impl Path<'_> {
    #[inline(always)]
    fn is_in(&self, row: usize) -> bool {
        match &self.printer {
            Printer::Dynamic(members) if !self.is_typed => members.0.variant.locate(row).is_some(),
            _ => true,
        }
    }

    fn rows_present(&self, rows: usize) -> usize {
        match &self.printer {
            Printer::Dynamic(members) if !self.is_typed => members.0.variant.members.iter().map(Column::len).sum(),
            _ => rows,
        }
    }
}

/// A JSON column.
struct Objects<'a> {
    json: &'a Json,
    keys: Keys<'a>,
    paths: Vec<Path<'a>>,
    end: Separator,
}

impl<'a> Objects<'a> {
    fn new(ty: &'a JsonType, json: &'a Json, escaped_dots: bool) -> Self {
        let path = |printer, is_typed| Path { printer, is_typed, separator: Separator::default() };
        let typed = ty.typed_paths.iter().zip(&json.typed);
        let typed = typed.map(|((name, ty), column)| (name.as_bytes(), path(Printer::new(ty, column, false), true)));
        let dynamic = json.dynamic_paths.iter().zip(&json.dynamic);
        let dynamic = dynamic.map(|(name, column)| (&name[..], path(Printer::dynamic(column, true), false)));
        let mut all: Vec<_> = typed.chain(dynamic).collect();
        all.retain(|(_, path)| path.rows_present(json.shared_ends.len()) > 0);
        all.sort_by_key(|(name, _)| *name);
        let (names, paths) = all.into_iter().unzip();
        Self { json, keys: Keys { names, escaped_dots }, paths, end: Separator::default() }
    }

    #[inline(always)]
    fn write(&mut self, context: &mut Context<'_>, row: usize, out: &mut Vec<u8>) -> Result<()> {
        if !self.json.shared_ends.range(row).is_empty() {
            return self.write_with_shared(context, row, out);
        }
        let mut after = None;
        for (at, path) in self.paths.iter_mut().enumerate().filter(|(_, path)| path.is_in(row)) {
            path.separator.write(after.replace(at), Some(at), &self.keys, out);
            context.text.is_untyped = !path.is_typed;
            match &path.printer {
                Printer::Dynamic(members) => members.write(context, row, out)?,
                Printer::List(offsets, items) => items.write_list(context, offsets.range(row), out)?,
                other => other.write(context, row, out)?,
            }
        }
        self.end.write(after, None, &self.keys, out);
        Ok(())
    }

    fn all_have_the_same_paths(&self) -> bool {
        let rows = self.json.shared_ends.len();
        self.json.shared_ends.total() == 0 && self.paths.iter().all(|path| path.rows_present(rows) == rows)
    }

    /// Every row, if they all have the same paths.
    fn write_by_column(&self, context: &mut Context<'_>, budget: &mut Budget) -> Result<Strings> {
        let (rows, count) = (self.json.shared_ends.len(), self.paths.len());
        let before = |at: usize| {
            let mut text = Vec::new();
            self.keys.write_between(at.checked_sub(1), (at < count).then_some(at), &mut text);
            text
        };
        let pattern = RowPattern::new((0..count).map(before), &before(count));
        budget.charge(rows, pattern.constant_bytes() + 8)?;
        let mut offsets = OffsetsBuilder::new(rows);
        let fill = |at: usize, rows, texts: &mut Texts| {
            context.text.is_untyped = !self.paths[at].is_typed;
            self.paths[at].printer.write_all(context, rows, texts, budget)
        };
        let bytes = pattern.write(rows, fill, |end| offsets.push(end))?;
        Ok(Strings::new(offsets.finish(), bytes.freeze()))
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
                context.text.is_untyped = true;
                context.text.value(&Type::DYNAMIC, &mut Cursor::new(json.shared_values.value(at)), out)?;
            }
            let Some((name, path)) = next else { break };
            object.key(name, out);
            context.text.is_untyped = !path.is_typed;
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
        let mut context = Context { text: self, scratch: Vec::new() };
        let rows = column.len();
        match (ty.storage(), column) {
            (Type::Json(_), Column::Strings(texts)) => Ok(texts.clone()),
            (Type::Json(ty), Column::Json(json)) => {
                let mut objects = Objects::new(ty, json, self.escaped_dots);
                if mask.is_none_or(|mask| mask.null_count() == 0) && objects.all_have_the_same_paths() {
                    return objects.write_by_column(&mut context, budget);
                }
                each_row(rows, mask, budget, |row, out| objects.write(&mut context, row, out))
            }
            _ => {
                let printer = Printer::new(ty, column, self.is_untyped);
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
