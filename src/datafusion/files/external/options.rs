//! The `OPTIONS` of a table of files: DataFusion's usual ones, and those of [`FileOptions`].

use std::collections::BTreeMap;

use datafusion::config::ConfigOptions;
use datafusion::logical_expr::CreateExternalTable;

use crate::error::{FrontEnd, bail, error};
use crate::options::flag;
use crate::store::codec::Codec;
use crate::store::{FileOptions, Files, Format};
use crate::{Options as _, Result};

const STORES: [&str; 6] = ["aws", "azure", "cos", "gcp", "gcs", "oss"];

pub(super) struct Options {
    pub reading: FileOptions,
    compression: Option<Codec>,
}

impl Options {
    pub(super) fn new(format: Format, statement: &CreateExternalTable, config: &ConfigOptions) -> Result<Self> {
        let reading = FileOptions { front_end: FrontEnd::Sql, ..FileOptions::default().in_sql() };
        let mut options = Self { reading, compression: None };
        if !config.catalog.has_header {
            options.reading.header = Some(false);
        }
        // No error has the value, which may be a secret.
        for (key, value) in BTreeMap::from_iter(&statement.options) {
            let outcome = match key.split_once('.') {
                Some(("format", name)) => options.set(format, name, value),
                Some((store, _)) if STORES.contains(&store) => {
                    Err(error!(Usage, "a store is configured by the environment, as with AWS_ACCESS_KEY_ID"))
                }
                _ => Err(error!(Usage, "a table of files has no such option")),
            };
            outcome.map_err(|error| error.context(format_args!("`{key}` in OPTIONS")))?;
        }
        Ok(options)
    }

    fn set(&mut self, format: Format, name: &str, value: &str) -> Result<()> {
        let is_delimited = matches!(format, Format::Csv | Format::Tsv);
        let is_on = || flag(value);
        let set = |name| self.reading.clone().set(name, value);
        match name {
            "compression" => self.compression = Some(codec(value)?),
            "has_header" if is_delimited => self.reading = set("header")?,
            "header" | "delimiter" | "skip_rows" | "literal_backslashes" if is_delimited => self.reading = set(name)?,
            "encoding" | "date_format" | "decimal_comma" if format.is_untyped() => self.reading = set(name)?,
            // The readers need not be told of these.
            "newlines_in_values" if is_delimited => _ = is_on()?,
            "newline_delimited" if format == Format::JsonLines => _ = is_on()?,
            "quote" if format == Format::Csv && value == "\"" => {}
            "double_quote" if format == Format::Csv && is_on()? => {}
            "quote" | "double_quote" | "escape" if format == Format::Csv => {
                bail!(Unsupported, "cells are quoted with \" and a quote in them is doubled, as in RFC 4180")
            }
            _ => bail!(Usage, "the format {format} has no such option here"),
        }
        Ok(())
    }

    /// A file shows its codec by itself, so the option can only be wrong.
    pub(super) fn check_compression(&self, files: &Files) -> Result<()> {
        match files.files.iter().find(|file| self.compression.is_some_and(|named| named != file.codec)) {
            Some(file) => bail!(Usage, "{} is not compressed as `format.compression` says", file.object.name),
            None => Ok(()),
        }
    }
}

fn codec(name: &str) -> Result<Codec> {
    match name.to_ascii_lowercase().as_str() {
        "" | "uncompressed" => Ok(Codec::None),
        "bzip2" => Ok(Codec::Bzip2),
        other => match Codec::split(&format!(".{other}")).1 {
            Codec::None => bail!(Usage, "write gzip, bzip2, xz, zstd or uncompressed"),
            known => Ok(known),
        },
    }
}
