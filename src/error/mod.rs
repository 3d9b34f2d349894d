//! The crate's one error type.

use std::fmt::{self, Display};
use std::sync::Arc;

use arrow::error::ArrowError;

/// A result with this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Any error, as a source of batches may give it.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// What went wrong, in the classes that a caller would treat differently.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A URL, option or argument is wrong.
    Usage,
    /// The connection could not be made, or broke.
    Connection,
    /// One of the timeouts passed.
    Timeout,
    /// The server answered with an exception. [`Error::code`] has its number.
    Server,
    /// The bytes of a reply or a file break the format, or end early.
    Malformed,
    /// A type or feature that this crate, or this server, cannot handle.
    Unsupported,
    /// A value does not fit the type that has to hold it.
    Value,
    /// One of the [`Limits`](crate::Limits) was passed.
    Limit,
    /// A [`CancelHandle`](crate::CancelHandle) stopped the work.
    Cancelled,
    /// The caller's stream of batches failed.
    Source,
    /// A file or an object store failed.
    Storage,
}

/// An error whose message names its cause. It never holds a password.
#[derive(Clone)]
pub struct Error(Box<Details>);

#[derive(Clone)]
struct Details {
    kind: ErrorKind,
    message: String,
    code: Option<i32>,
    row: Option<usize>,
    /// The notes in the message that say what may have taken effect.
    effects: Vec<String>,
    source: Option<Arc<dyn std::error::Error + Send + Sync>>,
}

impl Error {
    /// The class of this error.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// ClickHouse's error code, if the server raised this error.
    pub fn code(&self) -> Option<i32> {
        self.0.code
    }

    /// For a value that an insert refused, its row in the whole input, counted from 0.
    pub fn row(&self) -> Option<usize> {
        self.0.row
    }

    /// Whether a failed insert may have stored rows, or a failed statement may have run.
    pub fn may_have_taken_effect(&self) -> bool {
        !self.0.effects.is_empty()
    }

    #[cold]
    pub(crate) fn new(kind: ErrorKind, message: impl Display) -> Self {
        Self(Box::new(Details {
            kind,
            message: message.to_string(),
            code: None,
            row: None,
            effects: Vec::new(),
            source: None,
        }))
    }

    /// Wraps a foreign error. One of our own passes through with its kind.
    pub(crate) fn wrap(kind: ErrorKind, source: impl Into<BoxError>) -> Self {
        match source.into().downcast::<Self>() {
            Ok(own) => *own,
            Err(foreign) => {
                let mut error = Self::new(kind, &foreign);
                error.0.source = Some(foreign.into());
                error
            }
        }
    }

    /// Wraps the failure of a caller's stream. What that error says of its own effects is not about the insert.
    pub(crate) fn from_source(source: BoxError) -> Self {
        let mut error = Self::new(ErrorKind::Source, &source);
        error.0.source = Some(source.into());
        error
    }

    pub(crate) fn server(code: i32, message: impl Display) -> Self {
        let mut error = Self::new(ErrorKind::Server, format_args!("ClickHouse error {code}: {message}"));
        error.0.code = Some(code);
        error
    }

    /// Says where the error happened, in front of its message.
    pub(crate) fn context(mut self, place: impl Display) -> Self {
        self.0.message = format!("{place}: {}", self.0.message);
        self
    }

    /// Adds a consequence or a way out, behind the message.
    pub(crate) fn note(mut self, note: impl Display) -> Self {
        self.0.message = format!("{}; {note}", self.0.message);
        self
    }

    pub(crate) fn in_column(self, name: &str) -> Self {
        match self.0.row {
            Some(row) => self.context(format_args!("column `{name}`, row {row}")),
            None => self.context(format_args!("column `{name}`")),
        }
    }

    /// Gives the column that [`in_column`](Self::in_column) named by an alias its own name.
    #[cfg(feature = "datafusion")]
    pub(crate) fn unalias<'a>(mut self, mut aliases: impl Iterator<Item = (String, &'a str)>) -> Self {
        let place = |name: &str| format!("column `{name}`");
        if let Some((alias, name)) = aliases.find(|(alias, _)| self.0.message.contains(&place(alias))) {
            self.0.message = self.0.message.replacen(&place(&alias), &place(name), 1);
        }
        self
    }

    pub(crate) fn without_nul(mut self) -> Self {
        self.0.message = self.0.message.replace('\0', "\\0");
        self
    }

    pub(crate) fn at_row(mut self, row: usize) -> Self {
        self.0.row = Some(row);
        self
    }

    /// Translates the row of a child array to the row of its parent.
    pub(crate) fn map_row(mut self, parent_row: impl FnOnce(usize) -> usize) -> Self {
        self.0.row = self.0.row.map(parent_row);
        self
    }

    pub(crate) fn with_possible_effect(mut self, note: &str) -> Self {
        self.0.effects.push(note.to_owned());
        self.note(note)
    }

    /// Takes back what it says of possible effects, once these are undone, and says `instead`.
    pub(crate) fn without_effect(mut self, instead: &str) -> Self {
        for note in std::mem::take(&mut self.0.effects).iter().map(String::as_str).chain([instead]) {
            self.0.message = self.0.message.replace(&format!("; {note}"), "");
        }
        self.note(instead)
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {}", self.0.kind, self.0.message)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.0.source.as_deref().map(|source| source as _)
    }
}

impl From<ArrowError> for Error {
    fn from(error: ArrowError) -> Self {
        match error {
            ArrowError::ExternalError(inner) => Self::wrap(ErrorKind::Source, inner),
            ArrowError::IoError(_, inner) => Self::wrap(ErrorKind::Storage, inner),
            other => Self::wrap(ErrorKind::Value, other),
        }
    }
}

impl From<Error> for ArrowError {
    fn from(error: Error) -> Self {
        Self::ExternalError(Box::new(error))
    }
}

/// Builds an [`Error`] from a kind and a format string.
macro_rules! error {
    ($kind:ident, $($message:tt)+) => {
        $crate::Error::new($crate::ErrorKind::$kind, format_args!($($message)+))
    };
}

/// Returns an [`Error`] from a kind and a format string.
macro_rules! bail {
    ($($error:tt)+) => {
        return Err($crate::error::error!($($error)+))
    };
}

pub(crate) use {bail, error};
