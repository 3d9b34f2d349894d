//! Options by name. A builder declares each of its own once, and the command, Python, ADBC and SQL take them from there.

use std::fmt::{self, Display};
use std::num::NonZeroUsize;
use std::str::FromStr;

use crate::error::{bail, error};
use crate::{Error, Result};

/// What an option's value is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OptionKind {
    /// `true` or `false`, and off by default.
    Flag,
    /// `true` or `false`, with a default that may be either.
    Choice,
    /// A whole number.
    Number,
    /// A number of bytes, or a size such as `256MB`.
    Size,
    /// Text, with the word that stands for it in help.
    Text(&'static str),
    /// The name of a column. Each use of the option adds one.
    Columns,
    /// The type of a column, whose name follows the option's after a dot, as in `column_types.zip`.
    ColumnTypes,
}

/// One of a builder's [`Options`].
#[derive(Debug)]
#[non_exhaustive]
pub struct OptionInfo {
    /// As Python spells it. The command's flag has dashes.
    pub name: &'static str,
    /// What its value is.
    pub kind: OptionKind,
    /// One line for users.
    pub help: &'static str,
}

/// A builder whose options a front end can list and set.
pub trait Options: Sized {
    /// All of them.
    const OPTIONS: &'static [OptionInfo];

    /// Like `with_option`, but the error leaves it to the caller to name the option.
    fn set(self, name: &str, value: &str) -> Result<Self>;
}

/// Implements [`Options`] and `with_option`. Each entry is a line of help, a name, a kind, and the changed builder.
macro_rules! options {
    ($builder:ty, |$this:ident, $value:ident, $column:pat_param| $(#[doc = $help:literal] $name:literal: $kind:expr => $set:expr,)+) => {
        impl $crate::Options for $builder {
            const OPTIONS: &'static [$crate::OptionInfo] = {
                use $crate::OptionKind::*;
                &[$($crate::OptionInfo { name: $name, kind: $kind, help: $help.trim_ascii() }),+]
            };

            fn set(self, name: &str, $value: &str) -> $crate::Result<Self> {
                let $this = self;
                let (name, $column) = $crate::options::split_column(Self::OPTIONS, name)?;
                match name {
                    $($name => Ok($set),)+
                    _ => $crate::error::bail!(Usage, "there is no such option; write one of {}", [$($name),+].join(", ")),
                }
            }
        }

        impl $builder {
            /// Sets an option by its name. [`OptionKind`](crate::OptionKind) says how values are written.
            ///
            $(#[doc = concat!("- `", $name, "`:", $help)])+
            pub fn with_option(self, name: &str, value: impl ToString) -> $crate::Result<Self> {
                $crate::Options::set(self, name, &value.to_string()).map_err(|error| error.context(format_args!("`{name}`")))
            }
        }
    };
}

pub(crate) use options;

/// `column_types.zip` → `column_types` and `zip`
pub(crate) fn split_column<'a>(options: &[OptionInfo], name: &'a str) -> Result<(&'a str, &'a str)> {
    let takes_column = |name| options.iter().any(|it| it.name == name && it.kind == OptionKind::ColumnTypes);
    match name.split_once('.') {
        Some((option, column)) if takes_column(option) => Ok((option, column)),
        None if takes_column(name) => Err(error!(Usage, "name the column too, as in {name}.zip")),
        _ => Ok((name, "")),
    }
}

/// Which of a table's rows give way to the new ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Replace {
    /// Those of each partition that there are new rows for.
    Partitions,
    /// All of them.
    Table,
}

impl FromStr for Replace {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text {
            "partitions" => Ok(Self::Partitions),
            "table" => Ok(Self::Table),
            _ => bail!(Usage, "write `partitions` or `table`"),
        }
    }
}

impl Display for Replace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Self::Table { "table" } else { "partitions" })
    }
}

pub(crate) fn flag(value: &str) -> Result<bool> {
    match value.to_ascii_lowercase().as_str() {
        "" | "true" | "1" | "yes" | "on" => Ok(true),
        "false" | "0" | "no" | "off" => Ok(false),
        _ => bail!(Usage, "write true or false"),
    }
}

pub(crate) fn at_least_one(text: &str) -> Result<usize> {
    text.parse().map(NonZeroUsize::get).map_err(|_| error!(Usage, "write a whole number from 1"))
}

/// Reads a size such as `500000`, `256MB` or `1.5GiB`.
#[doc(hidden)]
pub fn parse_size(text: &str) -> Result<u64> {
    let wrong = || error!(Usage, "write a size such as 500000, 256MB or 1.5GiB");
    let text = text.trim().to_ascii_lowercase();
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let unit = unit.strip_suffix('b').unwrap_or(unit);
    let (prefix, base) = unit.strip_suffix('i').map_or((unit, 1000_f64), |prefix| (prefix, 1024.0));
    let power = ["", "k", "m", "g", "t"].iter().position(|known| *known == prefix).ok_or_else(wrong)?;
    let bytes = number.trim().parse::<f64>().map_err(|_| wrong())? * base.powi(power as i32);
    if bytes >= 1.0 { Ok(bytes as u64) } else { Err(wrong()) }
}
