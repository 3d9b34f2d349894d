//! What a text file is like, from its first rows, and what its types are, from all of them.

use futures::{FutureExt, Stream, StreamExt, TryStreamExt, stream};

use super::backslashes::{against_the_rule, has_backslash};
use super::broken::{has_line_break, uncertain};
use super::cells::{Cell, Quoting, excerpt};
use super::guess::{Guess, Object, Style};
use super::layout::{self, Layout};
use super::marks::open_point;
use super::names::Names;
use super::records;
use super::source::{Chunk, Misfit, TextBuffer, row_too_long};
use crate::error::{bail, error};
use crate::limits::Depth;
use crate::store::codec::Bytes;
use crate::store::{FileOptions, Format};
use crate::tasks::Task;
use crate::tasks::workers::cores;
use crate::value::spelling::Spelling;
use crate::{Error, Result};

pub(super) const SAMPLE_BYTES: usize = 128 << 10;
pub(super) const CHUNK_BYTES: usize = 1 << 20;
const MAX_COLUMNS: usize = 10_000;

/// Opens the text from its start, and says how many of its bytes may be read.
pub(crate) type Opener<'a> = &'a (dyn Fn() -> (Bytes, u64) + Sync);

#[derive(Clone, Debug, Default)]
pub(super) enum Syntax {
    /// Not even a header.
    #[default]
    Empty,
    Delimited(Layout),
    Json {
        /// The bytes before the first object.
        start: usize,
        in_array: bool,
        /// Those of the first objects.
        keys: Vec<String>,
    },
}

/// A text file whose syntax and conventions are known.
#[derive(Clone, Debug, Default)]
pub(crate) struct Survey {
    pub(super) syntax: Syntax,
    pub(super) spelling: Spelling,
    pub(super) options: FileOptions,
    /// What a row of nothing but delimiters is.
    pub(super) empty_rows: EmptyRows,
    /// Whether its decimal mark was looked for in only some of its rows.
    pub(super) has_unseen_numbers: bool,
    /// Whether it reads `1.500` as a fraction only because nothing in it says otherwise.
    pub(super) assumes_point: bool,
    /// Whether the other files of its load read backslashes in another way.
    pub(super) refuses_backslashes: bool,
}

/// A program writes a row of NULLs just as a spreadsheet writes a blank one.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum EmptyRows {
    #[default]
    Blank,
    /// NULLs, unless no value follows them.
    BlankAtTheEnd,
    Nulls,
}

impl Survey {
    pub(crate) async fn new(open: Opener<'_>, format: Format, options: &FileOptions) -> Result<Self> {
        let mut survey = Self { spelling: options.spelling()?, options: options.clone(), ..Self::default() };
        survey.syntax = survey.find_syntax(open, format).await?;
        if let Syntax::Delimited(Layout { is_plain: true, .. }) = survey.syntax {
            survey.empty_rows = EmptyRows::BlankAtTheEnd;
        }
        survey.find_conventions(open).await?;
        Ok(survey)
    }

    async fn find_syntax(&self, open: Opener<'_>, format: Format) -> Result<Syntax> {
        let mut source = self.source(open()).await?;
        let mut len = SAMPLE_BYTES;
        let limit = self.options.limits.max_row_bytes.min(i32::MAX as usize);
        // A sample needs some whole rows, however long they are.
        let lines = self.options.skip_rows.saturating_add(4);
        loop {
            source.fill(len).await?;
            if format == Format::JsonLines {
                return Ok(json_syntax(&source.buffer));
            }
            if memchr::memchr2_iter(b'\n', b'\r', &source.buffer).nth(lines).is_some()
                || source.has_ended
                || len > limit
            {
                break;
            }
            len = len.saturating_mul(4).min(limit + 1);
        }
        let len = source.buffer.len();
        match layout::find(&source.buffer, source.is_whole(), source.has_bom, format, &self.options)? {
            None if len > limit && !source.is_whole() => Err(row_too_long(limit).context("the header")),
            None if !source.is_whole() => {
                bail!(Malformed, "no header ends within the first {len} bytes; is a quote never closed?")
            }
            found => Ok(found.map_or(Syntax::Empty, Syntax::Delimited)),
        }
    }

    pub(crate) fn is_delimited(&self) -> bool {
        matches!(self.syntax, Syntax::Delimited(_))
    }

    async fn source(&self, (bytes, allowance): (Bytes, u64)) -> Result<TextBuffer> {
        TextBuffer::open(bytes, self.options.text_encoding()?, allowance).await
    }

    /// Whether DataFusion's own reader would have read this file, so that its types are promised.
    pub(super) fn is_as_datafusion(&self) -> bool {
        self.options.for_sql && !matches!(&self.syntax, Syntax::Delimited(layout) if layout.dialect.delimiter != b',')
    }

    /// The rows of data, in chunks of about `len` bytes.
    pub(super) async fn chunks(
        &self,
        bytes: (Bytes, u64),
        len: usize,
    ) -> Result<impl Stream<Item = Result<Chunk>> + Send + use<>> {
        let mut source = self.source(bytes).await?;
        let (start, dialect, in_array) = match &self.syntax {
            Syntax::Empty => return Ok(stream::empty().left_stream()),
            Syntax::Delimited(layout) => (layout.start, Some(layout.dialect), false),
            Syntax::Json { start, in_array, .. } => (*start, None, *in_array),
        };
        source.fill(start).await?;
        source.take(start.min(source.buffer.len()));
        let (limit, holds_back) = (self.options.limits.max_row_bytes, self.empty_rows == EmptyRows::BlankAtTheEnd);
        let passes_broken = self.options.keeps_rejects;
        let split = move |bytes: &[u8], is_last| {
            let Some(dialect) = dialect else {
                return records::split(bytes, is_last, in_array, passes_broken).map(|used| (used, Default::default()));
            };
            let mut split = dialect.split(bytes, is_last);
            match split.failure.take() {
                Some(failure) if split.used == 0 => return Err(failure),
                None if holds_back => {
                    let ends_file = is_last && split.used == bytes.len();
                    hold_back_empty_rows(&mut split, bytes, ends_file);
                }
                _ => {}
            }
            split.broken.retain(|(span, _)| span.start < split.used);
            Ok((split.used, (split.cells, split.ends, split.broken)))
        };
        let chunks = stream::try_unfold(source, move |mut source| async move {
            let next = source.next(len, limit, split).await?;
            Ok(next.map(|(chunk, (cells, ends, broken))| (Chunk { cells, ends, broken, ..chunk }, source)))
        });
        Ok(chunks.right_stream())
    }

    /// The rows of a chunk that are data, each with a cell for every name, and those that are rejected for their shape.
    pub(super) fn data_rows<'a>(&self, layout: &Layout, chunk: &'a Chunk) -> Result<(Vec<&'a [Cell]>, Vec<Misfit>)> {
        let (width, bytes) = (layout.names.len(), &chunk.bytes);
        if self.refuses_backslashes
            && let Some(cell) = chunk.cells.iter().find(|cell| has_backslash(cell.raw(bytes)))
        {
            return Err(at_cell(against_the_rule(cell.raw(bytes)), chunk, *cell));
        }
        let unnamed: Vec<_> = (0..width).filter(|at| layout.names[*at].is_none()).collect();
        let needed = layout.names.iter().rposition(Option::is_some).map_or(0, |last| last + 1);
        let (mut rows, mut broken) = (Vec::with_capacity(chunk.ends.len()), chunk.broken.clone());
        for row in chunk.rows() {
            // Most rows show at their first byte that they are not blank.
            let starts_with_value = row[0].raw(bytes).first().is_some_and(|first| !first.is_ascii_whitespace());
            if starts_with_value && row.len() == width && unnamed.is_empty() {
                rows.push(row);
                continue;
            }
            let is_empty = |cell: &Cell| cell.quoting == Quoting::Bare && cell.start == cell.end;
            let is_blank = match row {
                // In a file of one column, a space is a value. So is an empty line where `\N` is NULL.
                [only] if width == 1 => is_empty(only) && !layout.dialect.escapes,
                [only] => only.is_blank(bytes),
                cells => self.empty_rows == EmptyRows::Blank && cells.iter().all(|cell| cell.is_blank(bytes)),
            };
            let has_stray = || {
                unnamed
                    .iter()
                    .filter_map(|at| row.get(*at))
                    .chain(row.iter().skip(width))
                    .any(|cell| !cell.raw(bytes).trim_ascii().is_empty())
            };
            match row.len() {
                _ if is_blank => {}
                len if (len == width && unnamed.is_empty()) || (len >= needed && !has_stray()) => rows.push(row),
                len => {
                    let text = excerpt(&bytes[row[0].start as usize..row[len - 1].end as usize]);
                    let mut error = error!(Malformed, "{text:?} has {len} cells, and the file has {needed} columns");
                    if len > needed {
                        error =
                            error.advise("<skip_rows> passes over a title, and <delimiter> names another separator");
                    }
                    match chunk.span_of(row) {
                        _ if !self.options.keeps_rejects => return Err(at_cell(error, chunk, row[0])),
                        // A stray quote may have joined several rows.
                        span if has_line_break(&bytes[span.clone()]) => {
                            return Err(uncertain(error, chunk, span.start));
                        }
                        span => broken.push((span, error)),
                    }
                }
            }
        }
        Ok((rows, broken))
    }

    /// What the values are like.
    pub(crate) async fn guess(&self, open: Opener<'_>) -> Result<Object> {
        if let Syntax::Delimited(layout) = &self.syntax {
            check_width(layout.names.iter().flatten().count())?;
        }
        if self.is_delimited() && self.options.target.is_some() && self.unknown_columns().is_empty() {
            return Ok(Object::default());
        }
        let spelling = Spelling { lossless: true, truncate_time: false, ..self.spelling.clone() };
        let survey = std::sync::Arc::new(Self { spelling, ..self.clone() });
        let chunks = self.chunks(open(), CHUNK_BYTES).await?;
        let mut all = self.guess_chunk(&Chunk::default())?;
        let mut guesses = std::pin::pin!(in_parallel(chunks, move |chunk| survey.guess_chunk(&chunk)));
        while let Some(more) = guesses.try_next().await? {
            all.merge(more);
            check_width(all.len())?;
        }
        if self.has_unseen_numbers
            && self.spelling.decimal_comma.is_none()
            && let Some(name) = all.column_with_open_points()
        {
            return Err(open_point("its numbers").in_column(name));
        }
        Ok(all)
    }

    fn guess_chunk(&self, chunk: &Chunk) -> Result<Object> {
        let (mut object, style) =
            (Object::default(), Style { spelling: &self.spelling, as_datafusion: self.is_as_datafusion() });
        let Syntax::Delimited(layout) = &self.syntax else {
            let depth = Depth::new(&self.options.limits);
            records::each(chunk, self.options.keeps_rejects, |lexer| object.see(lexer, style, depth))?;
            return Ok(object);
        };
        let (rows, _) = self.data_rows(layout, chunk)?;
        for (at, name) in self.unknown_columns() {
            let mut guess = Guess::default();
            for cell in rows.iter().map(|row| row[at]) {
                match cell
                    .text(&chunk.bytes, layout.dialect)
                    .map_err(|error| at_cell(error.in_column(&name), chunk, cell))?
                {
                    Some(text) if !text.is_empty() || cell.quoting != Quoting::Bare || layout.dialect.escapes => {
                        guess.see_text(&text, style)
                    }
                    _ => guess.see_null(),
                }
            }
            object.add_column(&name, guess);
        }
        Ok(object)
    }

    /// Those of its [columns](Self::columns) that no table gives a type.
    fn unknown_columns(&self) -> Vec<(usize, String)> {
        let known = Names::new(self.options.target.iter().flat_map(|target| target.all_names()));
        self.columns().into_iter().filter(|(_, name)| known.find(name.as_bytes()).is_none()).collect()
    }

    /// The position and the name of each column of CSV or TSV. A name that repeats gains a number.
    pub(super) fn columns(&self) -> Vec<(usize, String)> {
        let Syntax::Delimited(layout) = &self.syntax else { return Vec::new() };
        let named = layout.names.iter().enumerate().filter_map(|(at, name)| Some((at, name.as_deref()?)));
        let (positions, names): (Vec<_>, Vec<_>) = named.unzip();
        positions.into_iter().zip(crate::convert::unique_names(&names)).collect()
    }
}

fn check_width(columns: usize) -> Result<()> {
    if columns > MAX_COLUMNS {
        bail!(
            Limit,
            "the file has more than {MAX_COLUMNS} columns";
            "load it into a table with <skip_unknown_columns=true>"
        );
    }
    Ok(())
}

fn json_syntax(sample: &[u8]) -> Syntax {
    match sample.iter().position(|byte| !byte.is_ascii_whitespace()) {
        Some(at) if sample[at] == b'[' => Syntax::Json { start: at + 1, in_array: true, keys: Vec::new() },
        _ => Syntax::Json { start: 0, in_array: false, keys: Vec::new() },
    }
}

/// Leaves the rows of bare delimiters that end a chunk to the next one, and drops those that end the file.
fn hold_back_empty_rows(split: &mut super::cells::Split, bytes: &[u8], is_last: bool) {
    let is_value = |cell: &Cell| !cell.is_blank(bytes);
    let last_value = split.cells.iter().rposition(is_value);
    let kept = last_value.map_or(0, |last| split.ends.partition_point(|end| *end as usize <= last) + 1);
    let first_cell = kept.checked_sub(1).map_or(0, |row| split.ends[row] as usize);
    let is_one_column = split.cells.len() == split.ends.len();
    if kept == split.ends.len() || is_one_column || (kept == 0 && !is_last) {
        return;
    }
    if !is_last {
        split.used = split.cells[first_cell].start as usize;
    }
    split.cells.truncate(first_cell);
    split.ends.truncate(kept);
}

pub(super) fn at_cell(error: Error, chunk: &Chunk, cell: Cell) -> Error {
    chunk.at_line(error, cell.start as usize)
}

/// Works on several chunks at once, and keeps their order.
pub(super) fn in_parallel<T: Send + 'static>(
    chunks: impl Stream<Item = Result<Chunk>>,
    work: impl Fn(Chunk) -> Result<T> + Clone + Send + 'static,
) -> impl Stream<Item = Result<T>> {
    let start = move |chunk: Result<Chunk>| {
        let work = work.clone();
        Task(tokio::task::spawn_blocking(move || work(chunk?))).map(Result::flatten)
    };
    chunks.map(start).buffered(cores() + 1)
}
