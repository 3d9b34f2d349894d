//! The formats, their names and their extensions.

use std::fmt;
use std::path::Path;
use std::str::FromStr;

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
}

const EXTENSIONS: [(&str, Format); 17] = [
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
    (".native.lz4", Format::NativeLz4),
    (".native.zst", Format::NativeZstd),
    (".native.zstd", Format::NativeZstd),
];

impl Format {
    /// Every format.
    pub const ALL: &[Self] = &[
        Self::Table,
        Self::Csv,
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
            Self::Csv => "csv",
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
        split_extension(&path.as_ref().to_string_lossy()).map(|(.., format)| format)
    }

    /// Whether the output is text, which a terminal can show.
    pub fn is_text(self) -> bool {
        matches!(self, Self::Table | Self::Csv | Self::JsonLines | Self::Null)
    }

    pub(crate) fn is_native(self) -> bool {
        matches!(self, Self::Native | Self::NativeLz4 | Self::NativeZstd)
    }
}

/// A name's stem, its extension with the dot, and the format of that.
pub(super) fn split_extension(name: &str) -> Option<(&str, &str, Format)> {
    let lower = name.to_ascii_lowercase();
    let (extension, format) = EXTENSIONS.iter().find(|(extension, _)| lower.ends_with(extension))?;
    let (stem, extension) = name.split_at(name.len() - extension.len());
    Some((stem, extension, *format))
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
