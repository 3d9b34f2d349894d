//! How files are read.

use std::sync::Arc;

use arrow::datatypes::Field;
use encoding_rs::Encoding;

use super::Target;
use crate::convert::Mapping;
use crate::error::{bail, error};
use crate::options::{flag, options};
use crate::store::Format;
use crate::types::{Type, Zone};
use crate::value::spelling::{Spelling, date_pattern};
use crate::{Limits, ReadOptions, Result, StringLayout};

/// How files are read. Most options settle what a CSV, TSV or JSON Lines file leaves open, and an error names the
/// option that it needs.
///
/// ```no_run
/// # async fn example(client: arrowhouse::Client) -> arrowhouse::Result<()> {
/// use arrowhouse::store::{FileOptions, Files};
///
/// let insert = client.insert("sales");
/// let options = FileOptions::default().date_format("%d/%m/%Y").for_insert(&insert).await?;
/// insert.files(&Files::open_as(["sales/*.csv.gz"], options).await?).await?;
/// # Ok(())
/// # }
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct FileOptions {
    pub(crate) read: ReadOptions,
    pub(crate) limits: Limits,
    pub(crate) format: Option<Format>,
    pub(crate) delimiter: Option<char>,
    pub(crate) header: Option<bool>,
    pub(crate) skip_rows: usize,
    pub(crate) encoding: Option<String>,
    pub(crate) date_format: Option<String>,
    pub(crate) decimal_comma: Option<bool>,
    pub(crate) literal_backslashes: Option<bool>,
    pub(crate) column_types: Vec<(String, String)>,
    pub(crate) target: Option<Arc<Target>>,
    /// Whether a row of text that does not fit goes on to the insert, in a marked column.
    pub(crate) keeps_rejects: bool,
    /// Whether inferred columns get the types that DataFusion gives them.
    pub(crate) for_sql: bool,
    /// Where these options were given, if that is not where their errors are shown.
    #[cfg(feature = "datafusion")]
    pub(crate) front_end: crate::FrontEnd,
}

options! { FileOptions, |files, value, column|
    /// The format of a pipe, or of files whose names do not give it: csv, tsv, jsonl, native, arrow
    "input_format": Text("FORMAT") => files.input_format(value.parse()?),
    /// The character between cells, or `tab` [default: the one of , ; | and tab that the file has]
    "delimiter": Text("CHAR") => files.delimiter(delimiter(value)?),
    /// The first row has names, though it looks like data. If false, cells go to the table's columns in order, or are called c1, c2, …
    "header": Choice => files.header(flag(value)?),
    /// Pass over this many lines before the header [default: 0]
    "skip_rows": Number => files.skip_rows(value.parse().map_err(|_| error!(Usage, "write a whole number"))?),
    /// Such as windows-1252, shift_jis or utf-16, or binary for any bytes [default: utf-8]
    "encoding": Text("NAME") => files.encoding(value),
    /// How dates are written, as %d/%m/%Y or DD/MM/YYYY
    "date_format": Text("FORMAT") => files.date_format(value),
    /// Read 1.234,5 as a number. If false, 1,234 is a thousand
    "decimal_comma": Choice => files.decimal_comma(flag(value)?),
    /// Keep the backslashes of TSV, as in Windows paths. If false, they begin escapes
    "literal_backslashes": Choice => files.literal_backslashes(flag(value)?),
    /// A ClickHouse type for a column instead of an inferred one (repeatable)
    "column_types": ColumnTypes => files.column_type(column, value),
}

fn delimiter(text: &str) -> Result<char> {
    match text {
        "tab" | "\\t" => Ok('\t'),
        _ => text.parse().map_err(|_| error!(Usage, "write one character, or `tab`")),
    }
}

impl FileOptions {
    /// Sets the Arrow types of Native files. Binary strings apply to text and to ClickHouse's Parquet too.
    pub fn read_options(mut self, options: ReadOptions) -> Self {
        self.read = options;
        self
    }

    /// Sets the bounds on what a file may claim.
    pub fn limits(mut self, limits: Limits) -> Self {
        self.limits = limits;
        self
    }

    /// Names the format, for a pipe or for files whose names do not.
    pub fn input_format(mut self, format: Format) -> Self {
        self.format = Some(format);
        self
    }

    /// Names the ASCII character between cells. By default the file shows which of `,`, `;`, `|` and tab it is.
    pub fn delimiter(mut self, delimiter: char) -> Self {
        self.delimiter = Some(delimiter);
        self
    }

    /// Says whether the first row has names. Without them, cells go to a table's columns in order, or are called
    /// `c1`, `c2` and so on.
    pub fn header(mut self, has_header: bool) -> Self {
        self.header = Some(has_header);
        self
    }

    /// Passes over the first lines of a CSV or TSV file.
    pub fn skip_rows(mut self, lines: usize) -> Self {
        self.skip_rows = lines;
        self
    }

    /// Names the encoding, such as `windows-1252` or `shift_jis`, or `binary` for any bytes. The default is UTF-8, and a
    /// byte order mark outranks both.
    pub fn encoding(mut self, name: impl Into<String>) -> Self {
        self.encoding = Some(name.into());
        self
    }

    /// Says how dates are written, as `%d/%m/%Y` or `DD/MM/YYYY`.
    pub fn date_format(mut self, format: impl Into<String>) -> Self {
        self.date_format = Some(format.into());
        self
    }

    /// Says whether `1,234` has a fraction or is a thousand.
    pub fn decimal_comma(mut self, is_comma: bool) -> Self {
        self.decimal_comma = Some(is_comma);
        self
    }

    /// Says whether the `\t` of `C:\temp` in TSV is text, or the escape for a tab.
    pub fn literal_backslashes(mut self, are_literal: bool) -> Self {
        self.literal_backslashes = Some(are_literal);
        self
    }

    /// Gives a column of text a ClickHouse type instead of an inferred one.
    pub fn column_type(mut self, column: impl Into<String>, type_name: impl Into<String>) -> Self {
        self.column_types.push((column.into(), type_name.into()));
        self
    }

    #[cfg(feature = "datafusion")]
    pub(crate) fn in_sql(self) -> Self {
        Self { read: ReadOptions::default().for_sql(), target: None, keeps_rejects: false, for_sql: true, ..self }
    }

    pub(crate) fn delimiter_byte(&self) -> Result<Option<u8>> {
        match self.delimiter {
            Some(other) if !other.is_ascii() || matches!(other, '"' | '\n' | '\r') => {
                let advice = "<delimiter> takes an ASCII character that is no quote or line break";
                bail!(Usage, "{other:?} cannot separate cells"; advice)
            }
            usable => Ok(usable.map(|delimiter| delimiter as u8)),
        }
    }

    pub(crate) fn spelling(&self) -> Result<Spelling> {
        Ok(Spelling {
            decimal_comma: self.decimal_comma,
            day_first: None,
            date_format: self.date_format.as_deref().map(date_pattern).transpose()?.map(Into::into),
            lossless: self.target.is_none(),
            truncate_time: self.truncates_time(),
        })
    }

    /// Whether text has columns whose types no table gives.
    pub(crate) fn infers_types(&self) -> bool {
        self.target.as_ref().is_none_or(|target| target.adds_columns)
    }

    pub(super) fn truncates_time(&self) -> bool {
        self.target.as_ref().is_some_and(|target| target.rules.spelling.truncate_time)
    }

    pub(crate) fn text_encoding(&self) -> Result<Option<&'static Encoding>> {
        let known = |name: &String| {
            // Python writes `latin-1`, `utf_8` and `utf-8-sig`.
            let plain = name.to_ascii_lowercase().replace("-sig", "");
            let spellings = [plain.replace('_', "-"), plain.replace(['-', '_'], ""), plain];
            let found = spellings.iter().find_map(|label| Encoding::for_label_no_replacement(label.as_bytes()));
            found
                .ok_or_else(|| error!(Usage, "`{name}` is no encoding"; "<encoding> takes a name such as windows-1252"))
        };
        self.encoding.as_ref().filter(|name| !name.eq_ignore_ascii_case("binary")).map(known).transpose()
    }

    /// Whether text may hold any bytes.
    pub(crate) fn is_binary(&self) -> bool {
        let is_named = self.encoding.as_ref().is_some_and(|name| name.eq_ignore_ascii_case("binary"));
        is_named || self.read.strings_of("") == StringLayout::Binary
    }

    /// Those for an insert carry every value that a file can hold.
    pub(super) fn native_options(&self) -> ReadOptions {
        match self.target {
            Some(_) => ReadOptions::for_any_value(),
            None => self.read.clone(),
        }
    }

    /// The field of a column whose type is named.
    pub(crate) fn field_of(&self, name: &str, ty: &Type) -> Result<Field> {
        let options = ReadOptions::default().plain_dictionaries(true);
        let strings = if self.is_binary() { StringLayout::Binary } else { StringLayout::Utf8 };
        Mapping::new(&options.strings(strings), Zone::utc()).field(name, ty)
    }
}
