//! The text formats that are written a row at a time, and never read.

use std::io::Write;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use unicode_width::UnicodeWidthStr;

use super::table::{shown, visible};
use crate::Result;
use crate::convert::print::{Column, Style, Wrote};
use crate::store::storage;
use crate::store::write::Sink;

/// `print` gets the columns, the number of a row in them, a buffer for its own use, and the destination.
fn by_row<W: Write + Send>(
    schema: SchemaRef,
    style: Style,
    mut out: W,
    mut print: impl FnMut(&mut [Column<'_>], usize, &mut Vec<u8>, &mut W) -> Result<()> + Send,
) -> impl Sink {
    move |batch: &RecordBatch| {
        let (mut columns, mut buffer) = (Column::all(&schema, batch, style)?, Vec::new());
        (0..batch.num_rows()).try_for_each(|row| print(&mut columns, row, &mut buffer, &mut out))?;
        out.flush().map_err(storage)
    }
}

/// Text that is laid out already, such as a plan or a `CREATE TABLE`: each value on lines of its own.
pub(in crate::store) fn lines(schema: SchemaRef, out: impl Write + Send) -> impl Sink {
    by_row(schema, Style::CLICKHOUSE_CELL, out, |columns, row, buffer, out| {
        columns.iter_mut().try_for_each(|column| {
            let text = visible(&shown(column, row, buffer)?, &['\n', '\t']);
            writeln!(out, "{}", text.trim_end_matches('\n')).map_err(storage)
        })
    })
}

/// Values between tabs, with nothing added or escaped.
pub(in crate::store) fn raw(schema: SchemaRef, out: impl Write + Send) -> impl Sink {
    by_row(schema, Style::CLICKHOUSE_CELL.with_raw_bytes(), out, |columns, row, line, out| {
        line.clear();
        for column in columns {
            if column.write(row, line)? == Wrote::Null {
                line.extend_from_slice(b"\\N");
            }
            line.push(b'\t');
        }
        line.pop();
        line.push(b'\n');
        out.write_all(line).map_err(storage)
    })
}

/// A line for each value, which suits wide rows.
///
/// ```text
/// Row 1:
/// ──────
/// id:   7
/// name: Ada
/// ```
pub(in crate::store) fn vertical(schema: SchemaRef, out: impl Write + Send) -> impl Sink {
    let names: Vec<_> = schema.fields().iter().map(|field| visible(field.name(), &[])).collect();
    let widest = names.iter().map(|name| name.width()).max().unwrap_or_default();
    let labels: Vec<_> = names.iter().map(|name| format!("{name}: {}", " ".repeat(widest - name.width()))).collect();
    // Takes a value's further lines to where its first one began.
    let line_break = format!("\n{}", " ".repeat(widest + 2));
    let mut rows = 0u64;
    by_row(schema, Style::CLICKHOUSE_CELL, out, move |columns, row, buffer, out| {
        rows += 1;
        let (gap, title) = (if rows > 1 { "\n" } else { "" }, format!("Row {rows}:"));
        writeln!(out, "{gap}{title}\n{}", "─".repeat(title.len())).map_err(storage)?;
        labels.iter().zip(columns).try_for_each(|(label, column)| {
            let text = visible(&shown(column, row, buffer)?, &['\n']).replace('\n', &line_break);
            writeln!(out, "{label}{text}").map_err(storage)
        })
    })
}
