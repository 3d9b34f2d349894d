//! Reads as much of a file as shows its decimal mark and its order of dates.

use std::collections::HashMap;

use futures::StreamExt;

use super::cells::Cell;
use super::dates::DateOrders;
use super::guess::Object;
use super::layout::Layout;
use super::marks::{Marks, Origin, Role};
use super::names::Names;
use super::records;
use super::source::Chunk;
use super::survey::{Opener, SAMPLE_BYTES, Survey, Syntax, at_cell};
use crate::Result;
use crate::convert::parse::Token;
use crate::limits::Depth;
use crate::types::Type;

/// What is only a faint doubt is followed through this many samples.
const NEAR_SAMPLES: usize = 8;

/// What a column is looked at for.
#[derive(Clone, Copy)]
struct Kinds {
    numbers: Option<Role>,
    dates: bool,
}

impl Survey {
    /// Reads on while the values so far leave the decimal mark or the order of dates open.
    pub(super) async fn find_conventions(&mut self, open: Opener<'_>) -> Result<()> {
        let mut marks = Marks::new(self.origin(), self.options.keeps_rejects);
        let mut orders = DateOrders::new(self.spelling.clone());
        let mut keys = Object::default();
        let columns = Names::new(self.options.target.iter().flat_map(|it| &it.columns).map(|it| &it.name));
        let mut chunks = std::pin::pin!(self.chunks(open(), SAMPLE_BYTES).await?.enumerate());
        // The reading itself reports what is wrong with a row.
        while let Some((index, Ok(chunk))) = chunks.next().await {
            self.has_unseen_numbers |= index > 0 && !marks.is_open(index >= NEAR_SAMPLES);
            if self.has_unseen_numbers && !orders.is_open() {
                break;
            }
            if index > 0 && !orders.is_open() && memchr::memchr2(b'.', b',', &chunk.bytes).is_none() {
                continue;
            }
            let wants_marks = self.spelling.decimal_comma.is_none() && !self.has_unseen_numbers;
            let mut known = HashMap::new();
            let see = |name: &[u8], text: &[u8]| {
                keys.entry(name, 1);
                let Some(text) = str::from_utf8(text.trim_ascii()).ok().filter(|text| !text.is_empty()) else { return };
                if !known.contains_key(name) {
                    known.insert(name.to_vec(), self.kinds_of(name, &columns));
                }
                let kinds = known[name];
                if let Some(role) = kinds.numbers.filter(|_| wants_marks) {
                    marks.see(name, text, role);
                }
                if kinds.dates && self.spelling.date_format.is_none() {
                    orders.see(name, text);
                }
            };
            match &self.syntax {
                // The cells of a broken row may stand in other columns than their own.
                Syntax::Delimited(layout) if self.options.keeps_rejects => {
                    each_cell(layout, &chunk, self.data_rows(layout, &chunk)?.0, &columns, see)?;
                }
                Syntax::Delimited(layout) => each_cell(layout, &chunk, chunk.rows(), &columns, see)?,
                _ if each_entry(&chunk, self.options.keeps_rejects, see).is_err() => break,
                _ => {}
            }
        }
        self.spelling.decimal_comma = self.spelling.decimal_comma.or(marks.decimal_comma()?);
        self.assumes_point = self.spelling.decimal_comma.is_none() && marks.has_only_open_points();
        self.spelling.day_first = orders.day_first();
        if let Syntax::Json { keys: first_keys, .. } = &mut self.syntax {
            *first_keys = keys.names();
        }
        Ok(())
    }

    fn origin(&self) -> Origin {
        let Syntax::Delimited(layout) = &self.syntax else { return Origin::Commas };
        match layout.dialect.delimiter {
            b',' => Origin::Commas,
            b';' => Origin::Semicolons,
            _ if layout.is_plain => Origin::Program,
            _ => Origin::Spreadsheet,
        }
    }

    /// `columns` are the table's.
    fn kinds_of(&self, name: &[u8], columns: &Names) -> Kinds {
        let is_delimited = self.is_delimited();
        let ty = match &self.options.target {
            Some(target) => match columns.find(name) {
                Some(at) => target.columns[at].ty.clone(),
                None if target.adds_columns => {
                    return Kinds { numbers: is_delimited.then_some(Role::Inferred), dates: true };
                }
                None => return Kinds { numbers: is_delimited.then_some(Role::Bystander), dates: false },
            },
            None => match self.options.column_types.iter().rfind(|(column, _)| column.as_bytes() == name) {
                Some((_, ty)) => Type::parse(ty, Depth::default()).unwrap_or(Type::String),
                None => {
                    return Kinds { numbers: is_delimited.then_some(Role::Inferred), dates: !self.is_as_datafusion() };
                }
            },
        };
        let numbers = match ty.base() {
            Type::Int { .. } => Some(Role::Integers),
            other if other.is_number() => Some(Role::Fractions),
            Type::String if !self.origin().may_be_program() => Some(Role::Bystander),
            _ => None,
        };
        Kinds { numbers, dates: ty.base().is_moment() }
    }
}

/// Calls `visit` with each column's name and text. A cell that the table's `columns` cannot take is refused here, before
/// any file is loaded.
fn each_cell<'a>(
    layout: &Layout,
    chunk: &Chunk,
    rows: impl IntoIterator<Item = &'a [Cell]>,
    columns: &Names,
    mut visit: impl FnMut(&[u8], &[u8]),
) -> Result<()> {
    for (name, cell) in rows.into_iter().flat_map(|row| layout.names.iter().zip(row)) {
        let Some(name) = name else { continue };
        match cell.text(&chunk.bytes, layout.dialect) {
            Ok(Some(text)) => visit(name.as_bytes(), &text),
            Err(error) if columns.find(name.as_bytes()).is_some() => {
                return Err(at_cell(error.in_column(name), chunk, *cell));
            }
            _ => {}
        }
    }
    Ok(())
}

/// Calls `visit` with each key and its text. A value that is no text is empty.
fn each_entry(chunk: &Chunk, passes_broken: bool, mut visit: impl FnMut(&[u8], &[u8])) -> Result<()> {
    let mut entry = |name: Token<'_>, value: Token<'_>| {
        let text = if matches!(value, Token::Quoted(_)) { value.text()? } else { Default::default() };
        name.text().map(|name| visit(&name, &text))
    };
    records::each(chunk, passes_broken, |lexer| {
        lexer.each(|lexer| entry(lexer.token()?, lexer.expect(b':').and_then(|()| lexer.token())?))
    })
}
