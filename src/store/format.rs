//! The formats, their names and their extensions.

use std::fmt;
use std::path::Path;
use std::str::FromStr;

use super::WriteOptions;
use super::codec::Codec;
use crate::error::error;
use crate::{Error, Result};

/// A layout of rows as bytes. It parses from its [name](Self::name).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// Aligned columns for people, with values as ClickHouse prints them.
    Table,
    /// Comma-separated values under a header. Nested values are JSON text.
    Csv,
    /// One JSON object per row.
    JsonLines,
    /// An Arrow IPC stream.
    ArrowStream,
    /// An Arrow IPC file, also called Feather. Dictionaries are expanded.
    ArrowFile,
    /// Parquet with ZSTD pages. Unions and intervals are JSON text.
    Parquet,
    /// ClickHouse's Native format.
    Native,
    /// Native inside an LZ4 frame.
    NativeLz4,
    /// Native inside a ZSTD frame.
    NativeZstd,
    /// Nothing at all, for measuring.
    Null,
    /// Tab-separated values under a header, with backslash escapes and `\N` for NULL. Nested values are JSON text.
    Tsv,
    /// Values as ClickHouse prints them, between tabs, with no header, quotes or escapes. NULL is `\N`.
    Raw,
    /// A line for each value, after its column's name.
    Vertical,
}

const EXTENSIONS: [(&str, Format); 16] = [
    (".tsv", Format::Tsv),
    (".tab", Format::Tsv),
    (".csv", Format::Csv),
    (".jsonl", Format::JsonLines),
    (".ndjson", Format::JsonLines),
    (".json", Format::JsonLines),
    (".arrows", Format::ArrowStream),
    (".arrowstream", Format::ArrowStream),
    (".arrow", Format::ArrowFile),
    (".feather", Format::ArrowFile),
    (".ipc", Format::ArrowFile),
    (".parquet", Format::Parquet),
    (".parq", Format::Parquet),
    (".pqt", Format::Parquet),
    (".pq", Format::Parquet),
    (".native", Format::Native),
];

impl Format {
    /// Every format.
    pub const ALL: &[Self] = &[
        Self::Table,
        Self::Vertical,
        Self::Raw,
        Self::Csv,
        Self::Tsv,
        Self::JsonLines,
        Self::ArrowStream,
        Self::ArrowFile,
        Self::Parquet,
        Self::Native,
        Self::NativeLz4,
        Self::NativeZstd,
        Self::Null,
    ];

    /// The name that the command's `--format` takes.
    pub fn name(self) -> &'static str {
        match self {
            Self::Table => "table",
            Self::Vertical => "vertical",
            Self::Raw => "raw",
            Self::Csv => "csv",
            Self::Tsv => "tsv",
            Self::JsonLines => "jsonl",
            Self::ArrowStream => "arrow",
            Self::ArrowFile => "feather",
            Self::Parquet => "parquet",
            Self::Native => "native",
            Self::NativeLz4 => "native.lz4",
            Self::NativeZstd => "native.zst",
            Self::Null => "null",
        }
    }

    /// The format that a file's extension names, in any letter case.
    pub fn of_path(path: impl AsRef<Path>) -> Option<Self> {
        let (_, format, codec) = split_extension(&path.as_ref().to_string_lossy())?;
        Self::ALL.iter().copied().find(|known| known.layers() == (format, codec))
    }

    /// Whether the output is text, which a terminal can show.
    pub fn is_text(self) -> bool {
        self.is_untyped() || matches!(self, Self::Table | Self::Vertical | Self::Raw | Self::Null)
    }

    /// What stands for ClickHouse's format of this name, in any letter case, as in `FORMAT CSVWithNames`.
    #[doc(hidden)]
    pub fn of_clickhouse(name: &str) -> Option<(Self, WriteOptions)> {
        let (format, has_header) = match name.to_ascii_lowercase().as_str() {
            "csv" => (Self::Csv, false),
            "csvwithnames" => (Self::Csv, true),
            "tsv" | "tabseparated" => (Self::Tsv, false),
            "tsvwithnames" | "tabseparatedwithnames" => (Self::Tsv, true),
            "raw" | "tsvraw" | "tabseparatedraw" => (Self::Raw, true),
            "jsoneachrow" | "jsonlines" | "jsonl" | "ndjson" => (Self::JsonLines, true),
            "vertical" => (Self::Vertical, true),
            "arrow" => (Self::ArrowFile, true),
            "arrowstream" => (Self::ArrowStream, true),
            "parquet" => (Self::Parquet, true),
            "native" => (Self::Native, true),
            "null" => (Self::Null, true),
            pretty if pretty.starts_with("pretty") && !pretty.contains("json") => (Self::Table, true),
            _ => return None,
        };
        Some((format, WriteOptions::default().header(has_header)))
    }

    /// The usual extension, if the format's files can be read.
    pub(super) fn extension(self) -> Option<&'static str> {
        match self {
            Self::NativeLz4 => Some(".native.lz4"),
            Self::NativeZstd => Some(".native.zst"),
            _ => EXTENSIONS.iter().find(|(_, format)| *format == self).map(|(extension, _)| *extension),
        }
    }

    /// The format inside, and the codec that this name implies.
    pub(crate) fn layers(self) -> (Self, Codec) {
        match self {
            Self::NativeLz4 => (Self::Native, Codec::Lz4),
            Self::NativeZstd => (Self::Native, Codec::Zstd),
            plain => (plain, Codec::None),
        }
    }

    /// Whether its files hold values as text, without their types.
    pub(crate) fn is_untyped(self) -> bool {
        matches!(self, Self::Csv | Self::Tsv | Self::JsonLines)
    }
}

/// The length of a name's stem, and the format and codec that its extensions name.
pub(super) fn split_extension(name: &str) -> Option<(usize, Format, Codec)> {
    let (inner, codec) = Codec::split(name);
    let lower = inner.to_ascii_lowercase();
    let (extension, format) = EXTENSIONS.iter().find(|(extension, _)| lower.ends_with(extension))?;
    Some((inner.len() - extension.len(), *format, codec))
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl FromStr for Format {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Self::ALL.iter().copied().find(|format| format.name().eq_ignore_ascii_case(name)).ok_or_else(|| {
            let names: Vec<_> = Self::ALL.iter().map(|format| format.name()).collect();
            error!(Usage, "`{name}` is not a format; use one of {}", names.join(", "))
        })
    }
}
