//! The flags that say how files are read.

use arrowhouse::store::{FileOptions, Format};
use clap::Args;

use crate::Result;
use crate::args::assignment;

#[derive(Args)]
#[command(next_help_heading = "Reading text")]
pub struct Reading {
    /// The format of stdin, or of files whose names do not give it: csv, tsv, jsonl, native, arrow
    #[arg(long, value_name = "FORMAT")]
    input_format: Option<Format>,

    /// The character between cells, or `tab` [default: the one of , ; | and tab that the file has]
    #[arg(long, value_name = "CHAR", value_parser = delimiter)]
    delimiter: Option<char>,

    /// The first row is data: cells go to the table's columns in order, or are called c1, c2, …
    #[arg(long)]
    no_header: bool,

    /// The first row has names, though it looks like data
    #[arg(long, conflicts_with = "no_header")]
    header: bool,

    /// Pass over this many lines before the header
    #[arg(long, value_name = "N", default_value = "0")]
    skip_rows: usize,

    /// Such as windows-1252, shift_jis or utf-16, or binary for any bytes [default: utf-8]
    #[arg(long, value_name = "NAME")]
    encoding: Option<String>,

    /// How dates are written, as %d/%m/%Y or DD/MM/YYYY
    #[arg(long, value_name = "FORMAT")]
    date_format: Option<String>,

    /// Read 1.234,5 as a number. With `=false`, 1,234 is a thousand
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    decimal_comma: Option<bool>,

    /// Keep the backslashes of TSV, as in Windows paths. With `=false`, they begin escapes
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    literal_backslashes: Option<bool>,

    /// A ClickHouse type for a column instead of an inferred one (repeatable)
    #[arg(long = "column-type", value_name = "NAME=TYPE", value_parser = assignment)]
    column_types: Vec<(String, String)>,
}

impl Reading {
    pub fn options(&self) -> FileOptions {
        let options = FileOptions::default().skip_rows(self.skip_rows);
        let options = self.input_format.into_iter().fold(options, FileOptions::input_format);
        let options = self.delimiter.into_iter().fold(options, FileOptions::delimiter);
        let options =
            (self.header || self.no_header).then_some(self.header).into_iter().fold(options, FileOptions::header);
        let options = self.encoding.iter().fold(options, FileOptions::encoding);
        let options = self.date_format.iter().fold(options, FileOptions::date_format);
        let options = self.decimal_comma.into_iter().fold(options, FileOptions::decimal_comma);
        let options = self.literal_backslashes.into_iter().fold(options, FileOptions::literal_backslashes);
        self.column_types.iter().fold(options, |options, (name, ty)| options.column_type(name, ty))
    }
}

fn delimiter(text: &str) -> Result<char> {
    match text {
        "tab" | "\\t" => Ok('\t'),
        _ => Ok(text.parse().map_err(|_| "expected one character, or `tab`")?),
    }
}
