//! Parses the chunks of a text file into batches, on several cores.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanBuilder, RecordBatch, RecordBatchOptions, StringArray};
use arrow::datatypes::{Fields, Schema, SchemaRef};
use serde::de::IgnoredAny;
use serde_json::Value;

use super::broken::{self, has_line_break, uncertain};
use super::cells::{Cell, Dialect, Quoting};
use super::names::Names;
use super::plan::{Output, Place, TextFile};
use super::records;
use super::source::{Chunk, ENCODING_ADVICE, Misfit};
use super::survey::{CHUNK_BYTES, Syntax, in_parallel};
use crate::convert::parse::{Builder, Lexer, Rules, SKIP_ADVICE};
use crate::convert::print::json_key;
use crate::convert::{BatchDecoder, reshape};
use crate::error::{bail, error};
use crate::misfits::{Description, marked_field, sift};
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
    decoder: BatchDecoder,
    /// The outputs' names, and then the ignored ones.
    keys: Names,
    /// All of the table's, if there is one.
    columns: Names,
    /// The file's, with a marked column if rows are rejected.
    schema: SchemaRef,
}

impl TextFile {
    pub(crate) async fn read(&self, bytes: Bytes) -> Result<Reader> {
        let row_bytes: usize = self.outputs.iter().map(|output| output.ty.base().width().unwrap_or(8)).sum();
        let len = (CHUNK_BYTES * ROW_BYTES_PER_CHUNK_BYTE / row_bytes.max(1)).clamp(256, CHUNK_BYTES);
        let chunks = self.survey.chunks((bytes, u64::MAX), len).await?;
        let keys = Names::new(self.outputs.iter().map(|output| &output.name).chain(&self.ignored));
        let keys = if self.survey.options.target.is_some() { keys } else { keys.only_exact() };
        let columns = Names::new(self.survey.options.target.iter().flat_map(|it| &it.columns).map(|it| &it.name));
        let marked = self.survey.options.keeps_rejects.then(|| Arc::new(marked_field()));
        let schema = Arc::new(Schema::new(self.schema.fields().iter().cloned().chain(marked).collect::<Fields>()));
        let parser =
            Arc::new(Parser { file: self.clone(), decoder: self.decoder()?, keys, columns, schema: schema.clone() });
        Ok(Reader::new(schema, in_parallel(chunks, move |chunk| parser.batch(&chunk))))
    }
}

/// Why rows could not be parsed, and at which byte of their chunk. Finding its line takes a pass over that.
struct Failure(Option<usize>, Error);

impl<E: Into<Error>> From<E> for Failure {
    fn from(error: E) -> Self {
        Self(None, error.into())
    }
}

impl Failure {
    fn at_line(self, chunk: &Chunk) -> Error {
        self.0.into_iter().fold(self.1, |error, at| chunk.at_line(error, at))
    }
}

impl Parser {
    fn batch(&self, chunk: &Chunk) -> Result<RecordBatch> {
        let (survey, outputs) = (&self.file.survey, &self.file.outputs);
        let is_utf8 = survey.options.is_binary() || simdutf8::basic::from_utf8(&chunk.bytes).is_ok();
        let Syntax::Delimited(layout) = &survey.syntax else { return self.of_json(chunk, is_utf8) };
        let (mut rows, broken) = survey.data_rows(layout, chunk)?;
        if let [only] = &outputs[..]
            && layout.names.len() == 1
            && Builder::new(&only.ty, 0).is_ok_and(|only| !only.is_text())
        {
            rows.retain(|row| !row[0].is_blank(&chunk.bytes));
        }
        let parse = |rows: &[&[Cell]], rejected: &[String]| self.cells(chunk, layout.dialect, is_utf8, rows, rejected);
        match broken.is_empty().then(|| parse(&rows, &[])) {
            Some(parsed) if parsed.is_ok() || !survey.options.keeps_rejects => parsed.map_err(|it| it.at_line(chunk)),
            _ => sifted(chunk, rows, broken, |row, _| Ok(chunk.span_of(row)), parse),
        }
    }

    fn of_json(&self, chunk: &Chunk, is_utf8: bool) -> Result<RecordBatch> {
        // Lines are only a hint, since an object may take many.
        let lines = chunk.line_ends.min(chunk.bytes.len() / self.file.outputs.len().max(1) / 4);
        let whole = 0..chunk.bytes.len();
        let parsed = self.objects(chunk, is_utf8, std::slice::from_ref(&whole), lines, &[]);
        if parsed.is_ok() || !self.file.survey.options.keeps_rejects {
            return parsed.map_err(|failure| failure.at_line(chunk));
        }
        let (objects, broken) = broken::objects(chunk)?;
        let span_of = |span: &Range<usize>, error: &Error| match &chunk.bytes[span.clone()] {
            // Its brackets may close only by chance, around other rows.
            text if has_line_break(text) && serde_json::from_slice::<IgnoredAny>(text).is_err() => {
                Err(uncertain(error.clone(), chunk, span.start))
            }
            _ => Ok(span.clone()),
        };
        sifted(chunk, objects, broken, span_of, |spans, rejected| {
            self.objects(chunk, is_utf8, spans, spans.len(), rejected)
        })
    }

    fn builders(&self, rows: usize) -> Result<Vec<Builder>> {
        let builder = |output: &Output| Builder::new(&output.ty, rows).map_err(|error| error.in_column(&output.name));
        self.file.outputs.iter().map(builder).collect()
    }

    fn cells(
        &self,
        chunk: &Chunk,
        dialect: Dialect,
        is_utf8: bool,
        rows: &[&[Cell]],
        rejected: &[String],
    ) -> Result<RecordBatch, Failure> {
        let mut builders = self.builders(rows.len())?;
        for rows in rows.chunks(ROWS_AT_ONCE) {
            for (output, builder) in self.file.outputs.iter().zip(&mut builders) {
                let checks_text = !is_utf8 && !output.ty.contains(&|ty| matches!(ty, Type::FixedString(_)));
                let cells = Cells { chunk, dialect, rules: &output.rules, checks_text };
                cells
                    .push_all(builder, &output.place, rows)
                    .map_err(|(cell, error)| Failure(Some(cell.start as usize), explain(error, output)))?;
            }
        }
        Ok(self.finish(builders, Vec::new(), rows.len(), rejected)?)
    }

    /// `flags` say which rows omit each column that has a default. A blank row follows for each that is `rejected`.
    fn finish(
        &self,
        mut builders: Vec<Builder>,
        mut flags: Vec<BooleanBuilder>,
        good_rows: usize,
        rejected: &[String],
    ) -> Result<RecordBatch> {
        builders.iter_mut().for_each(|builder| rejected.iter().for_each(|_| builder.push_default()));
        flags.iter_mut().for_each(|flag| flag.append_n(rejected.len(), false));
        let (rows, columns) = (good_rows + rejected.len(), builders.into_iter().map(Builder::finish));
        let parsed = self.decoder.batch(columns.collect::<Result<_>>()?, rows)?;
        let fields = parsed.schema_ref().fields().iter().zip(self.schema.fields());
        let columns = parsed.columns().iter().zip(fields).map(|(column, (from, to))| reshape::array(column, from, to));
        let mut columns = columns.collect::<Result<Vec<_>>>()?;
        columns.extend(flags.iter_mut().map(|flag| Arc::new(flag.finish()) as ArrayRef));
        if self.file.survey.options.keeps_rejects {
            let marked = std::iter::repeat_n(None, good_rows).chain(rejected.iter().map(Some));
            columns.push(Arc::new(StringArray::from_iter(marked)));
        }
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        Ok(RecordBatch::try_new_with_options(self.schema.clone(), columns, &options)?)
    }

    /// The objects within `spans`, of which there are about `hint`.
    fn objects(
        &self,
        chunk: &Chunk,
        is_utf8: bool,
        spans: &[Range<usize>],
        hint: usize,
        rejected: &[String],
    ) -> Result<RecordBatch, Failure> {
        let (outputs, mut builders) = (&self.file.outputs, self.builders(hint)?);
        let mut omitted: Vec<_> = outputs.iter().map(|output| output.has_default.then(BooleanBuilder::new)).collect();
        let with_point: Vec<_> = outputs.iter().map(|output| output.rules.with_point()).collect();
        let spelt: Vec<_> = outputs.iter().map(|output| json_key(&output.name)).collect();
        let mut seen = vec![false; outputs.len()];
        let mut read = |lexer: &mut Lexer<'_>| {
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
        };
        let mut rows = 0;
        for span in spans {
            if !is_utf8 && let Err(error) = str::from_utf8(&chunk.bytes[span.clone()]) {
                let at = span.start + error.valid_up_to();
                return Err(Failure(Some(at), error!(Malformed, "the text is not UTF-8"; ENCODING_ADVICE)));
            }
            rows +=
                records::each_within(chunk, span.clone(), &mut read).map_err(|(at, error)| Failure(Some(at), error))?;
        }
        Ok(self.finish(builders, omitted.into_iter().flatten().collect(), rows, rejected)?)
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

/// Parses the rows that fit, and describes the others and those that are `broken` already.
fn sifted<R>(
    chunk: &Chunk,
    mut rows: Vec<R>,
    mut broken: Vec<Misfit>,
    span_of: impl Fn(&R, &Error) -> Result<Range<usize>>,
    parse: impl Fn(&[R], &[String]) -> Result<RecordBatch, Failure>,
) -> Result<RecordBatch> {
    let attempt = |range: Range<usize>| parse(&rows[range], &[]).map(drop).map_err(|failure| failure.1);
    let mut is_good = vec![true; rows.len()];
    attempt(0..0)?;
    sift(0..rows.len(), &attempt, &mut |row, error| {
        let span = span_of(&rows[row], &error)?;
        // Such a backslash casts doubt on those of the other rows.
        if error.advised_option() == Some("literal_backslashes") {
            return Err(chunk.at_line(error, span.start));
        }
        is_good[row] = false;
        broken.push((span, error));
        Ok(())
    })?;
    let mut is_good = is_good.into_iter();
    rows.retain(|_| is_good.next() == Some(true));
    broken.sort_by_key(|(span, _)| span.start);
    let describe = |((span, error), line): (&Misfit, u64)| {
        let bytes = &chunk.bytes[span.clone()];
        let row = Description::new(error).with("line", line).with("text", Value::from(String::from_utf8_lossy(bytes)));
        let hex = || Value::from(bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>());
        if str::from_utf8(bytes).is_ok() { row.0 } else { row.with("hex", hex()).0 }
    };
    let rejected: Vec<_> =
        broken.iter().zip(chunk.lines_of(broken.iter().map(|(span, _)| span.start))).map(describe).collect();
    parse(&rows, &rejected).map_err(|failure| failure.at_line(chunk))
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
