//! Finds the delimiter and the header of a CSV or TSV file in its first rows.

use std::collections::{HashMap, HashSet};

use super::backslashes::has_backslash;
use super::cells::{Cell, Dialect, Quoting, excerpt};
use super::names::Names;
use super::source::ENCODING_ADVICE;
use crate::convert::parse::unescape;
use crate::error::bail;
use crate::limits::Depth;
use crate::store::read::Target;
use crate::store::{FileOptions, Format};
use crate::types::Type;
use crate::value::spelling::Spelling;
use crate::{Error, ErrorKind, Result};

const DELIMITERS: [u8; 4] = *b",;\t|";
const SAMPLE_ROWS: usize = 1000;
/// A header is looked for in this many rows.
const PREAMBLE_ROWS: usize = 50;
/// Titles of groups may stand in this many rows above the header.
const TITLE_LEVELS: usize = 3;
/// A sample keeps this much of each cell, and a name may have no more.
const TEXT_BYTES: usize = 64 << 10;
const NO_HEADER_ADVICE: &str = "if the file has no header, use <header=false>";

#[derive(Clone, Debug)]
pub(super) struct Layout {
    pub dialect: Dialect,
    /// The bytes before the first row of data.
    pub start: usize,
    /// One for each cell of a row. A column without a name has to be empty.
    pub names: Vec<Option<String>>,
    /// From the second header row of ClickHouse's `…WithNamesAndTypes`.
    pub types: Option<Vec<Type>>,
    /// Whether nothing shows that a person or a spreadsheet wrote it.
    pub is_plain: bool,
    /// For TSV, whether a value in the first rows depends on what a backslash is.
    pub shows_backslash: Option<bool>,
}

/// The first rows under one dialect.
struct Sample {
    dialect: Dialect,
    rows: Vec<Row>,
    /// What ended them early.
    failure: Option<Error>,
    /// Where the whole rows end, also those that are not kept.
    used: usize,
    has_backslash: bool,
}

struct Row {
    texts: Vec<String>,
    cells: Vec<Cell>,
    /// Where it begins in the bytes.
    start: usize,
}

impl Row {
    fn filled(&self) -> usize {
        self.texts.iter().filter(|text| !text.trim().is_empty()).count()
    }

    fn text(&self, column: usize) -> &str {
        self.texts.get(column).map_or("", |text| text.trim())
    }

    fn excerpt(&self) -> String {
        excerpt(self.texts.join(",").as_bytes())
    }

    /// How many names of the row below lie under a title that began further left, as those of merged cells do.
    fn spans(&self, below: &Self) -> usize {
        let first = (0..self.texts.len()).find(|column| !self.text(*column).is_empty()).unwrap_or(self.texts.len());
        let goes_on = |column: usize| self.text(column).is_empty() || self.text(column) == self.text(column - 1);
        (first + 1..self.texts.len()).filter(|column| goes_on(*column) && !below.text(*column).is_empty()).count()
    }
}

/// `None` if there is no row. `sample` ends the file if `is_last`.
pub(super) fn find(
    sample: &[u8],
    is_last: bool,
    has_bom: bool,
    format: Format,
    options: &FileOptions,
) -> Result<Option<Layout>> {
    let mut start = after_lines(sample, options.skip_rows);
    let (mut delimiter, target) = (options.delimiter_byte()?, options.target.as_deref());
    if let Some([b's', b'e', b'p', b'=', named, b'\r' | b'\n']) = sample[start..].first_chunk() {
        (delimiter, start) = (delimiter.or(Some(*named)), start + after_lines(&sample[start..], 1));
    }
    let bytes = &sample[start..];
    if bytes.iter().take(40).filter(|byte| **byte == 0).count() > 4 && options.header != Some(false) {
        bail!(Malformed, "the header is full of zero bytes, as UTF-16 is"; ENCODING_ADVICE);
    }
    let has_crlf = memchr::memchr(b'\n', bytes).is_some_and(|end| bytes[..end].ends_with(b"\r"));
    let escapes = match options.literal_backslashes {
        Some(are_literal) => !are_literal,
        None => format == Format::Tsv && has_escapes(bytes, is_last, has_bom || has_crlf),
    };
    // Without a tab, TSV has one column or another delimiter. A name such as `f(a, b)` shows that it is one column.
    let is_tabbed = format == Format::Tsv
        && (bytes.contains(&b'\t') || bytes.iter().take_while(|byte| **byte != b'\n').any(|byte| *byte == b'('));
    let mut candidates = delimiter.or(is_tabbed.then_some(b'\t')).map_or(DELIMITERS.to_vec(), |only| vec![only]);
    candidates.sort_by_key(|candidate| format == Format::Tsv && *candidate != b'\t');
    let dialect = |own| Dialect {
        delimiter: own,
        escapes: escapes && (own == b'\t' || (format == Format::Tsv && delimiter.is_some())),
        doubts_paths: options.literal_backslashes.is_none(),
        is_spaced: false,
        passes_broken: false,
    };
    let mut samples: Vec<_> = candidates.into_iter().map(|own| Sample::new(bytes, is_last, dialect(own))).collect();
    if let Some(error) = samples[0].failure.take_if(|error| error.kind() == ErrorKind::Limit) {
        return Err(error);
    }
    if samples.iter().all(|sample| sample.rows.iter().all(|row| row.filled() == 0)) && options.header != Some(false) {
        return samples[0].failure.take().map_or(Ok(None), |error| Err(error.context("the header")));
    }
    let (sample, header) = match (target, options.header) {
        (_, Some(false)) => (by_shape(&samples, |_| 0, target.map(|target| target.in_order().count()))?.0, None),
        (Some(target), _) => by_names(&samples, target).map(|(sample, header)| (sample, Some(header)))?,
        (None, Some(true)) => {
            by_shape(&samples, Sample::header, None).map(|(sample, header)| (sample, Some(header)))?
        }
        (None, None) => {
            let (sample, top) = by_shape(&samples, Sample::header, None)?;
            (sample, Some(sample.below_group_titles(top)?))
        }
    };
    if format == Format::Tsv && sample.dialect.delimiter != b'\t' && delimiter.is_none() && target.is_none() {
        let other = char::from(sample.dialect.delimiter);
        bail!(
            Malformed,
            "this TSV has no tab, and {other:?} could separate its columns";
            "name one with <delimiter>"
        );
    }
    let mut first = header.map_or(0, |header| header + 1);
    let types = header.and_then(|_| sample.types(first));
    first += usize::from(types.is_some());
    let data = &sample.rows[first.min(sample.rows.len())..];
    let names = match header.map(|header| &sample.rows[header]) {
        Some(row) if target.is_none() && options.header.is_none() && looks_like_data(row, data) => bail!(
            Malformed,
            "the first row, {:?}, looks like data",
            row.excerpt();
            "if the file has no header, use <header=false>, and else <header=true>"
        ),
        Some(row) if row.cells.iter().any(|cell| cell.raw(bytes).len() > TEXT_BYTES) => {
            bail!(Limit, "a name in the header has more than {TEXT_BYTES} bytes"; NO_HEADER_ADVICE)
        }
        Some(row) if row.texts.iter().any(|name| name.contains('\u{fffd}')) => {
            bail!(Malformed, "the header is not UTF-8"; ENCODING_ADVICE)
        }
        Some(row) => header_names(row, data, target),
        None => match target {
            Some(target) => target.in_order().map(|column| Some(column.name.clone())).collect(),
            None => (1..=usual_width(data)).map(|number| Some(format!("c{number}"))).collect(),
        },
    };
    let is_spaced = sample.is_spaced(bytes, header.unwrap_or(0));
    let is_plain = start == 0 && header.unwrap_or(0) == 0 && !has_bom && !has_crlf && !is_spaced;
    Ok(Some(Layout {
        dialect: Dialect { is_spaced, passes_broken: options.keeps_rejects, ..sample.dialect },
        start: start + sample.rows.get(first).map_or(sample.used, |row| row.start),
        names: target.into_iter().fold(names, |names, target| with_tuples_spread(names, usual_width(data), target)),
        types,
        is_plain: is_plain && (sample.dialect.delimiter == b',' || (escapes && format == Format::Tsv)),
        shows_backslash: (format == Format::Tsv).then_some(sample.has_backslash),
    }))
}

fn after_lines(bytes: &[u8], lines: usize) -> usize {
    let end = if bytes.contains(&b'\n') { b'\n' } else { b'\r' };
    lines.checked_sub(1).map_or(0, |last| memchr::memchr_iter(end, bytes).nth(last).map_or(bytes.len(), |at| at + 1))
}

/// Whether a TSV file has ClickHouse's escapes, and not a spreadsheet's quotes. `C:\new` could be either.
fn has_escapes(bytes: &[u8], is_last: bool, is_from_windows: bool) -> bool {
    let [escaped, quoted] = [true, false].map(|escapes| {
        Dialect { delimiter: b'\t', escapes, doubts_paths: false, is_spaced: false, passes_broken: false }
            .split(bytes, is_last)
    });
    let raws = || escaped.cells.iter().map(|cell| cell.raw(bytes));
    let has_null = raws().any(|raw| raw == b"\\N");
    let needs_quotes = |cell: &Cell| match cell.quoting {
        Quoting::Bare => false,
        Quoting::Quoted => cell.raw(bytes).iter().any(|byte| matches!(byte, b'\t' | b'\n')),
        Quoting::Doubled => true,
    };
    let shows_quotes = is_from_windows || bytes.starts_with(b"\"") || quoted.cells.iter().any(needs_quotes);
    let is_escaped =
        |raw: &[u8]| raw == b"\\N" || raw.starts_with(b"[") || raw.starts_with(b"{") || unescape(raw).is_some();
    raws().all(is_escaped) && (has_null || !shows_quotes || quoted.failure.is_some())
}

impl Sample {
    fn new(bytes: &[u8], is_last: bool, dialect: Dialect) -> Self {
        let (split, mut rows, mut first, mut start) = (dialect.split(bytes, is_last), Vec::new(), 0, 0);
        for end in split.ends.iter().take(SAMPLE_ROWS).map(|end| *end as usize) {
            let cells = split.cells[std::mem::replace(&mut first, end)..end].to_vec();
            let text = |cell: &Cell| {
                let raw = cell.raw(bytes);
                let text = if raw.len() > TEXT_BYTES { None } else { cell.text(bytes, dialect).ok().flatten() };
                String::from_utf8_lossy(text.as_deref().unwrap_or(&raw[..raw.len().min(TEXT_BYTES)])).into_owned()
            };
            let last = cells[cells.len() - 1].end as usize;
            let line_end = last + memchr::memchr2(b'\n', b'\r', &bytes[last..]).unwrap_or(bytes.len() - last);
            let next = (line_end + if bytes[line_end..].starts_with(b"\r\n") { 2 } else { 1 }).min(bytes.len());
            rows.push(Row {
                texts: cells.iter().map(text).collect(),
                cells,
                start: std::mem::replace(&mut start, next),
            });
        }
        let has_backslash = split.cells.iter().any(|cell| has_backslash(cell.raw(bytes)));
        Self { dialect, rows, failure: split.failure.map(|(_, error)| error), used: split.used, has_backslash }
    }

    /// The row of the header, judged by the rows' shapes. Narrower rows above it are a title if something confirms that.
    fn header(&self) -> usize {
        let width = usual_width(&self.rows);
        let first = self.rows.iter().position(|row| row.filled() > 0).unwrap_or(0);
        let is_full = |row: &Row| row.texts.len() == width && row.filled() >= width.min(2);
        let Some(full) = self.rows.iter().take(PREAMBLE_ROWS).position(is_full).filter(|full| *full > first) else {
            return first;
        };
        let (title, header, data) = (&self.rows[first..full], &self.rows[full], &self.rows[full + 1..]);
        let is_set_apart =
            title.iter().any(|row| row.filled() == 0) || title.iter().all(|row| row.texts[0].starts_with('#'));
        let has_typed_column = (0..width).any(|column| is_typed(data, column));
        let is_names = !header.texts.iter().any(|text| is_value(text));
        if (is_set_apart && !looks_like_data(header, data)) || (is_names && has_typed_column) { full } else { first }
    }

    /// The row of the header, where the row `top` may have titles such as `Product,,Amounts,` above the names.
    fn below_group_titles(&self, top: usize) -> Result<usize> {
        let is_name = |text: &String| !is_value(text) || text.trim().parse().is_ok_and(is_year);
        let is_title = |pair: &&[Row]| pair[0].spans(&pair[1]) > 0 && pair[1].texts.iter().all(is_name);
        let below = &self.rows[top.min(self.rows.len())..];
        let levels = below.windows(2).take(TITLE_LEVELS).take_while(is_title).count();
        if levels == 0 || self.types(top + 1).is_some() {
            return Ok(top);
        }
        let (titles, header, data) = (&below[levels - 1], &below[levels], &below[levels + 1..]);
        let columns = 0..header.texts.len();
        let is_word = |text: &str| {
            text.contains(char::is_alphabetic) && !is_value(text) && !Spelling::default().is_null_word(text.as_bytes())
        };
        let names_values = columns.clone().any(|column| is_word(header.text(column)) && is_typed(data, column));
        let names: HashSet<_> = columns.clone().map(|column| header.text(column)).filter(|it| !it.is_empty()).collect();
        let needs_titles = names.len() < header.filled()
            || columns.clone().any(|column| header.text(column).is_empty() && !titles.text(column).is_empty());
        match (names_values, needs_titles) {
            (true, false) => Ok(top + levels),
            (false, _) if below[0].spans(&below[1]) < 2 || below[0].filled() == below[0].texts.len() => Ok(top),
            _ => bail!(
                Malformed,
                "{:?} looks like titles of groups above the header",
                below[0].excerpt();
                "pass over it with <skip_rows>, or take it for the header with <header=true>"
            ),
        }
    }

    /// The types in the row `at`, if it has only those and the next row does not.
    fn types(&self, at: usize) -> Option<Vec<Type>> {
        let types = |row: &Row| {
            row.texts.iter().map(|text| Type::parse(text, Depth::default()).ok()).collect::<Option<Vec<_>>>()
        };
        let is_own = |found: &Vec<Type>| {
            found.len() > 1 && found.iter().any(|ty| *ty != Type::String && !ty.contains(&Type::holds_sql))
        };
        types(self.rows.get(at)?)
            .filter(|found| is_own(found) && types(self.rows.get(at + 1).unwrap_or(&self.rows[at])).is_none())
    }

    fn is_spaced(&self, bytes: &[u8], from: usize) -> bool {
        let is_after_space = |cell: &Cell| match cell.quoting {
            Quoting::Bare => cell.raw(bytes).first().is_none_or(|first| *first == b' '),
            Quoting::Quoted => bytes[cell.start as usize - 2] == b' ',
            Quoting::Doubled => bytes[cell.start as usize - 1] == b' ',
        };
        let [first, rest @ ..] = &self.rows[from.min(self.rows.len())..] else { return false };
        // Some programs leave the space out before a quote.
        let bare = rest.iter().flat_map(|row| &row.cells[1..]).filter(|cell| cell.quoting == Quoting::Bare);
        !self.dialect.escapes && first.filled() > 1 && first.cells[1..].iter().chain(bare).all(is_after_space)
    }
}

/// The commonest number of cells in the rows that are not blank. The larger wins a tie.
fn usual_width(rows: &[Row]) -> usize {
    let mut counts = HashMap::<usize, usize>::new();
    rows.iter().filter(|row| row.filled() > 0).for_each(|row| *counts.entry(row.texts.len()).or_default() += 1);
    counts.into_iter().max_by_key(|(width, count)| (*count, *width)).map_or(0, |(width, _)| width)
}

/// The delimiter that gives every row as many cells as the header has, and that header's row.
fn by_shape(
    samples: &[Sample],
    header_of: impl Fn(&Sample) -> usize,
    wanted: Option<usize>,
) -> Result<(&Sample, usize)> {
    let score = |sample: &Sample| {
        let rows = &sample.rows[header_of(sample).min(sample.rows.len())..];
        let width = rows.iter().find(|row| row.filled() > 0).map_or(0, |row| row.texts.len());
        let uneven = rows.iter().filter(|row| row.filled() > 0 && row.texts.len() != width).count();
        let is_even = uneven * 10 <= rows.len();
        (is_even && Some(width) == wanted, is_even && width > 1, width)
    };
    // The first of the best, which is the comma.
    let best = samples.iter().rev().max_by_key(|sample| score(sample)).unwrap_or(&samples[0]);
    let is_rival = |other: &&Sample| other.dialect != best.dialect && score(other) == score(best) && score(best).1;
    if let Some(rival) = samples.iter().find(is_rival) {
        let [one, other] = [best, rival].map(|sample| char::from(sample.dialect.delimiter));
        bail!(Malformed, "both {one:?} and {other:?} could separate the columns"; "name one with <delimiter>");
    }
    Ok((best, header_of(best)))
}

/// The delimiter and the row that name most of the table's columns.
fn by_names<'a>(samples: &'a [Sample], target: &Target) -> Result<(&'a Sample, usize)> {
    let known = Names::new(target.all_names());
    let matches = |row: &Row| row.texts.iter().filter(|text| known.find(text.as_bytes()).is_some()).count();
    let rows = samples
        .iter()
        .flat_map(|sample| sample.rows.iter().take(PREAMBLE_ROWS).enumerate().map(move |(at, row)| (sample, at, row)));
    let Some((sample, at, header)) =
        rows.rev().max_by_key(|(.., row)| matches(row)).filter(|(.., row)| matches(row) > 0)
    else {
        let first = samples[0].rows.iter().find(|row| row.filled() > 0).map(Row::excerpt).unwrap_or_default();
        bail!(
            Malformed,
            "no header names a column of the table: the first row is {first:?}";
            "if the file has no header, use <header=false>, or name the separator with <delimiter>"
        );
    };
    let is_set_apart = at > 0 && sample.rows[at - 1].filled() == 0;
    if let Some(row) = sample.rows[..at].iter().find(|row| row.filled() >= header.filled() && !is_set_apart) {
        bail!(
            Malformed,
            "{:?} stands above the header and is no title",
            row.excerpt();
            "pass over it with <skip_rows>, or, if the file has no header, use <header=false>"
        );
    }
    Ok((sample, at))
}

/// Whether the text is a number or a date.
fn is_value(text: &str) -> bool {
    let spelling = Spelling {
        lossless: true,
        decimal_comma: Some(text.contains(',')),
        day_first: Some(true),
        ..Spelling::default()
    };
    spelling.number(text.trim()).is_ok_and(|number| !number.is_special) || spelling.moment(text.trim()).is_ok()
}

fn is_year(number: u32) -> bool {
    (1900..2100).contains(&number)
}

fn is_typed(data: &[Row], column: usize) -> bool {
    let mut texts =
        data.iter().filter_map(|row| row.texts.get(column)).filter(|text| !text.trim().is_empty()).peekable();
    texts.peek().is_some() && texts.all(|text| is_value(text))
}

/// Whether each column of numbers or dates has one in its header too. Years and `0,1,2` are usual names, though.
fn looks_like_data(header: &Row, data: &[Row]) -> bool {
    let typed: Vec<_> = (0..header.texts.len())
        .filter(|column| is_typed(data, *column))
        .map(|column| header.texts[column].trim())
        .collect();
    let numbers: Option<Vec<u32>> = typed.iter().map(|text| text.parse().ok()).collect();
    let is_series = numbers.is_some_and(|numbers| {
        numbers.iter().copied().all(is_year)
            || (numbers.len() > 1 && numbers.iter().copied().eq(0..numbers.len() as u32))
    });
    typed.iter().all(|text| is_value(text)) && !is_series
}

/// A column without a name is passed over if it is empty, as it is after a last delimiter, and else named by its place.
fn header_names(header: &Row, data: &[Row], target: Option<&Target>) -> Vec<Option<String>> {
    let is_empty =
        |column: usize| data.iter().all(|row| row.texts.get(column).is_none_or(|text| text.trim().is_empty()));
    let name = |(column, (text, cell)): (usize, (&String, &Cell))| match text.trim() {
        "" => (!is_empty(column)).then(|| format!("c{}", column + 1)),
        _ if cell.quoting != Quoting::Bare || target.is_some() => Some(text.clone()),
        trimmed => Some(trimmed.to_owned()),
    };
    header.texts.iter().zip(&header.cells).enumerate().map(name).collect()
}

/// ClickHouse's CSV has a cell for each element of a tuple, and older releases name only the tuple in the header.
fn with_tuples_spread(names: Vec<Option<String>>, width: usize, target: &Target) -> Vec<Option<String>> {
    let spread = |name: &Option<String>| match name.as_deref().and_then(|name| target.column(name)) {
        Some(column) => super::names::leaves(&column.name, &column.ty).into_iter().map(Some).collect(),
        None => vec![name.clone()],
    };
    let all: Vec<_> = names.iter().flat_map(spread).collect();
    if all.len() == width { all } else { names }
}
