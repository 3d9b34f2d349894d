//! Parses the chunks of a text file into batches, on several cores.

use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanBuilder, RecordBatch, RecordBatchOptions};

use super::cells::{Cell, Dialect, Quoting};
use super::names::Names;
use super::plan::{Output, Place, TextFile};
use super::records;
use super::source::{Chunk, ENCODING_ADVICE};
use super::survey::{CHUNK_BYTES, Syntax, at_cell, in_parallel};
use crate::convert::parse::{Builder, Finisher, Rules, SKIP_ADVICE};
use crate::convert::print::json_key;
use crate::convert::reshape;
use crate::error::{bail, error};
use crate::store::codec::Bytes;
use crate::store::read::Reader;
use crate::types::Type;
use crate::{Error, Result};

/// A row takes this much at least, so a chunk of rows with few keys has to be smaller where there are many columns.
const ROW_BYTES_PER_CHUNK_BYTE: usize = 64;
/// The cells of this many rows stay in the cache while one column after another is parsed.
const ROWS_AT_ONCE: usize = 256;
const TYPE_ADVICE: &str = "its type was inferred from the first rows, so name one with <column_type>";

struct Parser {
    file: TextFile,
    finisher: Finisher,
    /// The outputs' names, and then the ignored ones.
    keys: Names,
    /// All of the table's, if there is one.
    columns: Names,
}

impl TextFile {
    pub(crate) async fn read(&self, bytes: Bytes) -> Result<Reader> {
        let row_bytes: usize = self.outputs.iter().map(|output| output.ty.base().width().unwrap_or(8)).sum();
        let len = (CHUNK_BYTES * ROW_BYTES_PER_CHUNK_BYTE / row_bytes.max(1)).clamp(256, CHUNK_BYTES);
        let chunks = self.survey.chunks((bytes, u64::MAX), len).await?;
        let keys = Names::new(self.outputs.iter().map(|output| &output.name).chain(&self.ignored));
        let keys = if self.survey.options.target.is_some() { keys } else { keys.only_exact() };
        let columns = Names::new(self.survey.options.target.iter().flat_map(|it| &it.columns).map(|it| &it.name));
        let parser = Arc::new(Parser { file: self.clone(), finisher: self.finisher()?, keys, columns });
        Ok(Reader::new(self.schema.clone(), in_parallel(chunks, move |chunk| parser.batch(&chunk))))
    }
}

impl Parser {
    fn batch(&self, chunk: &Chunk) -> Result<RecordBatch> {
        let (survey, outputs) = (&self.file.survey, &self.file.outputs);
        let not_utf8 = simdutf8::compat::from_utf8(&chunk.bytes).err().filter(|_| !survey.options.is_binary());
        // Lines of JSON are only a hint, since an object may take many.
        let hint = chunk.ends.len().max(chunk.line_ends.min(chunk.bytes.len() / outputs.len().max(1) / 4));
        let builder = |output: &Output| Builder::new(&output.ty, hint).map_err(|error| error.in_column(&output.name));
        let (mut builders, mut flags) = (outputs.iter().map(builder).collect::<Result<Vec<_>>>()?, Vec::new());
        let rows = match (&survey.syntax, not_utf8) {
            (Syntax::Delimited(layout), _) => {
                let mut rows = survey.data_rows(layout, chunk)?;
                if let [only] = &builders[..]
                    && layout.names.len() == 1
                    && !only.is_text()
                {
                    rows.retain(|row| !row[0].is_blank(&chunk.bytes));
                }
                for rows in rows.chunks(ROWS_AT_ONCE) {
                    for (output, builder) in outputs.iter().zip(&mut builders) {
                        let checks_text =
                            not_utf8.is_some() && !output.ty.contains(&|ty| matches!(ty, Type::FixedString(_)));
                        let cells = Cells { chunk, dialect: layout.dialect, rules: &output.rules, checks_text };
                        cells
                            .push_all(builder, &output.place, rows)
                            .map_err(|(cell, error)| at_cell(explain(error, output), chunk, cell))?;
                    }
                }
                rows.len()
            }
            (_, Some(error)) => {
                bail!(Malformed, "line {} is not UTF-8", chunk.line_of(error.valid_up_to()); ENCODING_ADVICE)
            }
            (_, None) => self.objects(chunk, &mut builders, &mut flags)?,
        };
        let columns = builders.into_iter().map(Builder::finish).collect::<Result<_>>()?;
        let (parsed, schema) = (self.finisher.batch(columns, rows)?, &self.file.schema);
        let fields = parsed.schema_ref().fields().iter().zip(schema.fields());
        let columns = parsed.columns().iter().zip(fields).map(|(column, (from, to))| reshape::array(column, from, to));
        let columns = columns.chain(flags.into_iter().map(Ok)).collect::<Result<_>>()?;
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        Ok(RecordBatch::try_new_with_options(schema.clone(), columns, &options)?)
    }

    /// Gives `flags` the rows that omit each column which has a default.
    fn objects(&self, chunk: &Chunk, builders: &mut [Builder], flags: &mut Vec<ArrayRef>) -> Result<usize> {
        let outputs = &self.file.outputs;
        let mut omitted: Vec<_> = outputs.iter().map(|output| output.has_default.then(BooleanBuilder::new)).collect();
        let with_point: Vec<_> = outputs.iter().map(|output| output.rules.with_point()).collect();
        let spelt: Vec<_> = outputs.iter().map(|output| json_key(&output.name)).collect();
        let mut seen = vec![false; outputs.len()];
        let rows = records::each(chunk, |lexer| {
            let mut next = 0;
            lexer.each(|lexer| {
                // Most objects have their keys in one order.
                let at = match spelt.get(next) {
                    Some(key) if lexer.eat_all(key) => next,
                    _ => {
                        let key = lexer.token()?.text()?;
                        lexer.expect(b':')?;
                        match self.keys.find(&key) {
                            Some(at) => at,
                            None => return lexer.token().and_then(|_| self.unknown(&key)),
                        }
                    }
                };
                let Some(output) = outputs.get(at) else { return lexer.token().map(drop) };
                if std::mem::replace(&mut seen[at], true) {
                    bail!(Malformed, "an object has the key `{}` twice", output.name);
                }
                next = at + 1;
                let rules = if matches!(lexer.peek(), Some(b'"' | b'\'')) { &output.rules } else { &with_point[at] };
                builders[at].push_next(lexer, rules).map_err(|error| explain(error, output))
            })?;
            for ((builder, seen), omitted) in builders.iter_mut().zip(&mut seen).zip(&mut omitted) {
                omitted.iter_mut().for_each(|omitted| omitted.append_value(!*seen));
                if !std::mem::take(seen) {
                    builder.push_default();
                }
            }
            Ok(())
        })?;
        flags.extend(omitted.iter_mut().flatten().map(|omitted| Arc::new(omitted.finish()) as ArrayRef));
        Ok(rows)
    }

    fn unknown(&self, key: &[u8]) -> Result<()> {
        let (is_column, key) = (self.columns.find(key).is_some(), String::from_utf8_lossy(key));
        match &self.file.survey.options.target {
            Some(_) if is_column => bail!(
                Value,
                "the key `{key:.60}` is new after the first rows, or they spell its column another way; \
                 give it in the first row too"
            ),
            Some(target) if target.rules.skip_unknown => Ok(()),
            Some(_) => bail!(Usage, "the table has no column `{key:.60}` to insert into"; SKIP_ADVICE),
            None => {
                bail!(Value, "the key `{key:.60}` is new after the first rows"; "add it with <column_type>")
            }
        }
    }
}

fn explain(error: Error, output: &Output) -> Error {
    let error = error.in_column(&output.name);
    if output.rules.spelling.lossless { error.advise(TYPE_ADVICE) } else { error }
}

/// What is the same for all cells of a column.
struct Cells<'a> {
    chunk: &'a Chunk,
    dialect: Dialect,
    rules: &'a Rules,
    checks_text: bool,
}

impl Cells<'_> {
    fn push_all(&self, builder: &mut Builder, place: &Place, mut rows: &[&[Cell]]) -> Result<(), (Cell, Error)> {
        let bytes = &self.chunk.bytes[..];
        loop {
            if let (&Place::Cell(at), false) = (place, self.checks_text) {
                let plain = rows.iter().map_while(|row| row[at].plain(bytes, self.dialect));
                rows = &rows[builder.push_plain(plain, self.rules)..];
            }
            let Some(row) = rows.split_off_first() else { return Ok(()) };
            self.push(builder, place, row)?;
        }
    }

    fn push(&self, builder: &mut Builder, place: &Place, row: &[Cell]) -> Result<(), (Cell, Error)> {
        match place {
            Place::Cell(at) => self.push_cell(builder, row[*at]).map_err(|error| (row[*at], error)),
            Place::Parts(places) => {
                builder.push_parts().iter_mut().zip(places).try_for_each(|(part, place)| self.push(part, place, row))
            }
            Place::Key => {
                builder.push_default();
                Ok(())
            }
        }
    }

    #[inline]
    fn push_cell(&self, builder: &mut Builder, cell: Cell) -> Result<()> {
        let raw = cell.raw(&self.chunk.bytes);
        if self.checks_text && str::from_utf8(raw).is_err() {
            return Err(error!(Malformed, "{:.60?} is not UTF-8", String::from_utf8_lossy(raw); ENCODING_ADVICE));
        }
        match cell.quoting {
            // A spreadsheet has no other way to write the empty string.
            Quoting::Bare if raw.is_empty() && builder.is_text() && (self.dialect.escapes || !builder.holds_null()) => {
                builder.push_text(raw, self.rules)
            }
            Quoting::Bare if raw.is_empty() => builder.push_null(self.rules),
            // A nested value has its own escapes, and no others around them.
            Quoting::Bare if builder.is_nested() && raw != b"\\N" => builder.push_text(raw, self.rules),
            _ => match cell.text(&self.chunk.bytes, self.dialect)? {
                Some(text) => builder.push_text(&text, self.rules),
                None => builder.push_null(self.rules),
            },
        }
    }
}
