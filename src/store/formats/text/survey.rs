//! What a text file is like, from its first rows, and what its types are, from all of them.

use futures::{Stream, StreamExt, TryStreamExt, stream};

use super::cells::{Cell, Quoting};
use super::conventions::{Evidence, Kinds};
use super::guess::{Guess, Object, Style};
use super::layout::{self, Layout};
use super::names::Names;
use super::records;
use super::source::{Chunk, Source};
use crate::convert::parse::Token;
use crate::error::{bail, error};
use crate::limits::Depth;
use crate::native::value::spelling::Spelling;
use crate::store::codec::Bytes;
use crate::store::crew::cores;
use crate::store::{FileOptions, Format};
use crate::types::Type;
use crate::{Error, Result};

const SAMPLE_BYTES: usize = 128 << 10;
pub(super) const CHUNK_BYTES: usize = 1 << 20;
const MAX_COLUMNS: usize = 10_000;

/// Opens the text from its start, and says how many of its bytes may be read.
pub(crate) type Opener<'a> = &'a (dyn Fn() -> (Bytes, u64) + Sync);

#[derive(Clone, Debug)]
pub(super) enum Syntax {
    /// Not even a header.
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
#[derive(Clone, Debug)]
pub(crate) struct Survey {
    pub(super) syntax: Syntax,
    pub(super) spelling: Spelling,
    pub(super) options: FileOptions,
    /// What a row of nothing but delimiters is.
    pub(super) empty_rows: EmptyRows,
}

/// A program writes a row of NULLs just as a spreadsheet writes a blank one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum EmptyRows {
    Blank,
    /// NULLs, unless no value follows them.
    BlankAtTheEnd,
    Nulls,
}

impl Survey {
    pub(crate) async fn new(open: Opener<'_>, format: Format, options: &FileOptions) -> Result<Self> {
        let mut survey = Self {
            syntax: Syntax::Empty,
            spelling: options.spelling()?,
            options: options.clone(),
            empty_rows: EmptyRows::Blank,
        };
        let (mut source, mut len) = (survey.source(open()).await?, SAMPLE_BYTES);
        // A sample needs some whole rows, however long they are.
        let lines = options.skip_rows.saturating_add(4);
        loop {
            source.fill(len).await?;
            let has_lines =
                memchr::memchr2_iter(b'\n', b'\r', &source.buffer).nth(lines).is_some() || format == Format::JsonLines;
            if has_lines || source.has_ended || len > options.limits.max_row_bytes {
                break;
            }
            len *= 4;
        }
        survey.syntax = match format {
            Format::JsonLines => json_syntax(&source.buffer),
            _ => match layout::find(&source.buffer, source.is_whole(), source.has_bom, format, options)? {
                None if !source.is_whole() => {
                    bail!(Malformed, "no header ends within the first {len} bytes; is a quote never closed?")
                }
                found => found.map_or(Syntax::Empty, Syntax::Delimited),
            },
        };
        if let Syntax::Delimited(Layout { is_plain: true, .. }) = survey.syntax {
            survey.empty_rows = EmptyRows::BlankAtTheEnd;
        }
        survey.find_conventions(open).await?;
        Ok(survey)
    }

    #[cfg(feature = "datafusion")]
    pub(crate) fn is_delimited(&self) -> bool {
        matches!(self.syntax, Syntax::Delimited(_))
    }

    async fn source(&self, (bytes, allowance): (Bytes, u64)) -> Result<Source> {
        Source::open(bytes, self.options.text_encoding()?, allowance).await
    }

    /// Whether DataFusion's own reader would have read this file, so that its types are promised.
    fn is_as_datafusion(&self) -> bool {
        self.options.for_sql && !matches!(&self.syntax, Syntax::Delimited(layout) if layout.dialect.delimiter != b',')
    }

    /// Reads on while the values so far leave the decimal mark or the order of dates open.
    async fn find_conventions(&mut self, open: Opener<'_>) -> Result<()> {
        let (mut evidence, mut keys) = (Evidence::new(self.spelling.clone()), Object::default());
        let target =
            self.options.target.as_ref().map(|target| (Names::new(target.columns.iter().map(|it| &it.name)), target));
        // Without a table, `1,2` is a number only where commas separate nothing.
        let is_commas = !matches!(&self.syntax, Syntax::Delimited(layout) if layout.dialect.delimiter != b',');
        let kinds_of = |name: &[u8]| {
            let named = self.options.column_types.iter().find(|(column, _)| column.as_bytes() == name);
            let named = named.and_then(|(_, ty)| Type::parse(ty, Depth::default()).ok());
            let ty = match &target {
                Some((names, target)) => names.find(name).map_or(Type::String, |at| target.columns[at].ty.clone()),
                None if named.is_none() => return Kinds { numbers: !is_commas, dates: !self.is_as_datafusion() },
                None => named.unwrap_or(Type::String),
            };
            Kinds {
                numbers: matches!(ty.base(), Type::Int { .. } | Type::Decimal { .. } | Type::Float32 | Type::Float64),
                dates: matches!(ty.base(), Type::Date | Type::Date32 | Type::DateTime(_) | Type::DateTime64(..)),
            }
        };
        {
            let mut chunks = std::pin::pin!(self.chunks(open(), SAMPLE_BYTES).await?);
            // The reading itself reports what is wrong with a row.
            while let Some(Ok(chunk)) = chunks.next().await {
                let mut kinds = std::collections::HashMap::new();
                let seen = self.each_text(&chunk, |name, text| {
                    keys.entry(name, 1);
                    if !kinds.contains_key(name) {
                        kinds.insert(name.to_vec(), kinds_of(name));
                    }
                    evidence.see(name, text, kinds[name]);
                });
                if seen.is_err() || !evidence.is_open() {
                    break;
                }
            }
        }
        self.spelling = evidence.spelling();
        if let Syntax::Json { keys: first_keys, .. } = &mut self.syntax {
            *first_keys = keys.names();
        }
        Ok(())
    }

    /// Calls `visit` with each column's name and text. A value that is no text is empty.
    fn each_text(&self, chunk: &Chunk, mut visit: impl FnMut(&[u8], &[u8])) -> Result<()> {
        let Syntax::Delimited(layout) = &self.syntax else {
            let mut entry = |name: Token<'_>, value: Token<'_>| {
                let text = if matches!(value, Token::Quoted(_)) { value.text()? } else { Default::default() };
                name.text().map(|name| visit(&name, &text))
            };
            return records::each(chunk, |lexer| {
                lexer.each(|lexer| entry(lexer.token()?, lexer.expect(b':').and_then(|()| lexer.token())?))
            })
            .map(drop);
        };
        for (name, cell) in chunk.rows().flat_map(|row| layout.names.iter().zip(row)) {
            if let (Some(name), Ok(Some(text))) = (name, cell.text(&chunk.bytes, layout.dialect)) {
                visit(name.as_bytes(), &text);
            }
        }
        Ok(())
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
        let split = move |bytes: &[u8], is_last| {
            let Some(dialect) = dialect else {
                return records::split(bytes, is_last, in_array).map(|used| (used, Default::default()));
            };
            let mut split = dialect.split(bytes, is_last);
            match split.failure.take() {
                Some(failure) if split.used == 0 => return Err(failure),
                None if holds_back => hold_back_empty_rows(&mut split, bytes, is_last),
                _ => {}
            }
            Ok((split.used, (split.cells, split.ends)))
        };
        let chunks = stream::try_unfold(source, move |mut source| async move {
            let next = source.next(len, limit, split).await?;
            Ok(next.map(|(chunk, (cells, ends))| (Chunk { cells, ends, ..chunk }, source)))
        });
        Ok(chunks.right_stream())
    }

    /// The rows of a chunk that are data, each with a cell for every name.
    pub(super) fn data_rows<'a>(&self, layout: &Layout, chunk: &'a Chunk) -> Result<Vec<&'a [Cell]>> {
        let (width, bytes) = (layout.names.len(), &chunk.bytes);
        let unnamed: Vec<_> = (0..width).filter(|at| layout.names[*at].is_none()).collect();
        let needed = layout.names.iter().rposition(Option::is_some).map_or(0, |last| last + 1);
        let mut rows = Vec::with_capacity(chunk.ends.len());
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
                    let text = String::from_utf8_lossy(&bytes[row[0].start as usize..row[len - 1].end as usize]);
                    let mut error = error!(Malformed, "{text:.80?} has {len} cells, and the file has {needed} columns");
                    if len > needed {
                        error = error.note("the option skip_rows passes over a title, and the option delimiter names another separator");
                    }
                    return Err(at_cell(error, chunk, row[0]));
                }
            }
        }
        Ok(rows)
    }

    /// What the values are like.
    pub(crate) async fn guess(&self, open: Opener<'_>) -> Result<Object> {
        let survey = std::sync::Arc::new(self.clone());
        let chunks = self.chunks(open(), CHUNK_BYTES).await?;
        let mut all = self.guess_chunk(&Chunk::default())?;
        let mut guesses = std::pin::pin!(in_parallel(chunks, move |chunk| survey.guess_chunk(&chunk)));
        while let Some(more) = guesses.try_next().await? {
            all.merge(more);
            if all.len() > MAX_COLUMNS {
                bail!(
                    Limit,
                    "the file has more than {MAX_COLUMNS} columns; load it into a table with the option skip_unknown_columns"
                );
            }
        }
        Ok(all)
    }

    fn guess_chunk(&self, chunk: &Chunk) -> Result<Object> {
        let (mut object, style) =
            (Object::default(), Style { spelling: &self.spelling, as_datafusion: self.is_as_datafusion() });
        let Syntax::Delimited(layout) = &self.syntax else {
            records::each(chunk, |lexer| object.see(lexer, style, Depth::new(&self.options.limits)))?;
            return Ok(object);
        };
        let rows = self.data_rows(layout, chunk)?;
        for (at, name) in self.columns() {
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

    /// The position and the name of each column of CSV or TSV. A name that repeats gains a number.
    pub(super) fn columns(&self) -> Vec<(usize, String)> {
        let Syntax::Delimited(layout) = &self.syntax else { return Vec::new() };
        let named = layout.names.iter().enumerate().filter_map(|(at, name)| Some((at, name.as_deref()?)));
        let (positions, names): (Vec<_>, Vec<_>) = named.unzip();
        positions.into_iter().zip(crate::convert::unique_names(&names)).collect()
    }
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
    error.context(format_args!("line {}", chunk.line_of(cell.start as usize)))
}

/// Works on several chunks at once, and keeps their order.
pub(super) fn in_parallel<T: Send + 'static>(
    chunks: impl Stream<Item = Result<Chunk>>,
    work: impl Fn(Chunk) -> Result<T> + Clone + Send + 'static,
) -> impl Stream<Item = Result<T>> {
    let start = move |chunk: Result<Chunk>| {
        let work = work.clone();
        let task = tokio::task::spawn_blocking(move || work(chunk?));
        async {
            task.await.unwrap_or_else(|cause| match cause.try_into_panic() {
                Ok(panic) => std::panic::resume_unwind(panic),
                Err(_) => bail!(Cancelled, "reading was stopped"),
            })
        }
    };
    chunks.map(start).buffered(cores() + 1)
}
