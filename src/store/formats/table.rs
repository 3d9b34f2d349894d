//! Aligned columns in a box. A long result becomes several boxes, so that memory stays bounded.

use std::borrow::Cow;
use std::fmt::Write as _;
use std::io::{self, Write};

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use unicode_width::UnicodeWidthStr;

use crate::Result;
use crate::convert::print::{Column, Style, Wrote, is_number};
use crate::store::storage;
use crate::store::write::Sink;

const PAGE_ROWS: usize = 10_000;
const PAGE_BYTES: usize = 4 << 20;
/// A wider value sticks out of its column and does not widen every other row.
const MAX_COLUMN_WIDTH: usize = 250;

pub(crate) struct Table<W> {
    schema: SchemaRef,
    names: Vec<Cell>,
    right_aligned: Vec<bool>,
    /// The rows that wait for their widths to be known, one after another.
    page: Vec<Cell>,
    page_bytes: usize,
    printed_a_page: bool,
    out: W,
}

impl<W: Write> Table<W> {
    pub(crate) fn new(schema: SchemaRef, out: W) -> Self {
        let names = schema.fields().iter().map(|field| Cell::new(field.name())).collect();
        let right_aligned = schema.fields().iter().map(|field| is_number(field)).collect();
        Self { schema, names, right_aligned, page: Vec::new(), page_bytes: 0, printed_a_page: false, out }
    }

    fn print_page(&mut self) -> io::Result<()> {
        let mut widths: Vec<_> = self.names.iter().map(|name| name.width).collect();
        for row in self.page.chunks(widths.len()) {
            for (width, cell) in widths.iter_mut().zip(row) {
                *width = cell.width.min(MAX_COLUMN_WIDTH).max(*width);
            }
        }
        let layout: Vec<_> = widths.into_iter().zip(self.right_aligned.iter().copied()).collect();
        TOP.print(&self.names, &layout, &mut self.out)?;
        for row in self.page.chunks(layout.len()) {
            ROW.print(row, &layout, &mut self.out)?;
        }
        BOTTOM.print(&vec![Cell::new(""); layout.len()], &layout, &mut self.out)?;
        self.page.clear();
        (self.page_bytes, self.printed_a_page) = (0, true);
        self.out.flush()
    }
}

impl<W: Write + Send> Sink for Table<W> {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let schema = self.schema.clone();
        let mut columns = Column::all(&schema, batch, Style::CLICKHOUSE_CELL)?;
        let mut text = Vec::new();
        for row in 0..batch.num_rows() {
            for column in &mut columns {
                let value = shown(column, row, &mut text)?;
                self.page_bytes += size_of::<Cell>() + value.len();
                self.page.push(Cell::new(&value));
            }
            if self.page.len() >= PAGE_ROWS * columns.len() || self.page_bytes >= PAGE_BYTES {
                self.print_page().map_err(storage)?;
            }
        }
        Ok(())
    }

    fn held_bytes(&self) -> usize {
        self.page_bytes
    }

    fn release(&mut self) -> Result<()> {
        if self.page.is_empty() { Ok(()) } else { self.print_page().map_err(storage) }
    }

    fn finish(&mut self) -> Result<()> {
        if self.printed_a_page && self.page.is_empty() {
            return Ok(());
        }
        self.print_page().map_err(storage)
    }
}

#[derive(Clone)]
struct Cell {
    text: String,
    width: usize,
}

impl Cell {
    fn new(raw: &str) -> Self {
        let text = visible(raw, &[]);
        Self { width: text.width(), text }
    }
}

/// Spells out control characters other than `kept`, as they would break the layout or drive the terminal.
pub(super) fn visible(raw: &str, kept: &[char]) -> String {
    let mut text = String::with_capacity(raw.len());
    for c in raw.chars() {
        if c.is_control() && !kept.contains(&c) {
            let _ = write!(text, "{}", c.escape_debug());
        } else {
            text.push(c);
        }
    }
    text
}

/// A value for people to read. `buffer` is only scratch space.
pub(super) fn shown<'a>(column: &mut Column<'_>, row: usize, buffer: &'a mut Vec<u8>) -> Result<Cow<'a, str>> {
    buffer.clear();
    Ok(match column.write(row, buffer)? {
        Wrote::Null => "NULL".into(),
        Wrote::Value => String::from_utf8_lossy(buffer),
    })
}

/// The characters of one line of the box.
struct Line {
    start: &'static str,
    between: &'static str,
    end: &'static str,
    fill: &'static str,
}

const TOP: Line = Line { start: "┌", between: "┬", end: "┐\n", fill: "─" };
const ROW: Line = Line { start: "│", between: "│", end: "│\n", fill: " " };
const BOTTOM: Line = Line { start: "└", between: "┴", end: "┘\n", fill: "─" };

impl Line {
    /// `layout` has each column's width, and whether it is aligned to the right.
    fn print(&self, cells: &[Cell], layout: &[(usize, bool)], out: &mut impl Write) -> io::Result<()> {
        for (index, (cell, &(width, right_aligned))) in cells.iter().zip(layout).enumerate() {
            let spare = width.saturating_sub(cell.width);
            let (before, after) = if right_aligned { (spare, 0) } else { (0, spare) };
            out.write_all(if index == 0 { self.start } else { self.between }.as_bytes())?;
            (0..=before).try_for_each(|_| out.write_all(self.fill.as_bytes()))?;
            out.write_all(cell.text.as_bytes())?;
            (0..=after).try_for_each(|_| out.write_all(self.fill.as_bytes()))?;
        }
        out.write_all(self.end.as_bytes())
    }
}
