//! The formats and their names.

use std::fmt;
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
    /// Nothing at all, for measuring.
    Null,
}

impl Format {
    /// Every format.
    pub const ALL: &[Self] = &[Self::Table, Self::Csv, Self::JsonLines, Self::ArrowStream, Self::Null];

    /// The name that the command's `--format` takes.
    pub fn name(self) -> &'static str {
        match self {
            Self::Table => "table",
            Self::Csv => "csv",
            Self::JsonLines => "jsonl",
            Self::ArrowStream => "arrow",
            Self::Null => "null",
        }
    }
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
