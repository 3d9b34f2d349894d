//! The crate's one error type. It keeps its facts apart, and makes a message of them only when it is shown.

mod advice;
#[doc(hidden)]
pub mod code;

use std::fmt::{self, Display};
use std::sync::Arc;

use arrow::error::ArrowError;

pub use self::advice::FrontEnd;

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
    row: Option<usize>,
    /// Where it happened, from the outside in.
    places: Vec<Part>,
    /// The cause, and then its consequences and the ways out.
    remarks: Vec<Part>,
    front_end: FrontEnd,
    escapes_nul: bool,
    source: Option<Arc<dyn std::error::Error + Send + Sync>>,
}

#[derive(Clone)]
enum Part {
    Text(String),
    Exception(i32, String),
    Column(String),
    Advice(&'static str),
    PossibleEffect(String),
    NoEffect(&'static str),
    /// The failure of the rows' source. Its row and its effects are not this error's.
    Source(Error),
    /// Another failure of the same work.
    Also(Error),
}

impl Error {
    /// The class of this error.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// ClickHouse's error code, if the server raised this error.
    pub fn code(&self) -> Option<i32> {
        if let Part::Exception(code, _) = self.0.remarks[0] { Some(code) } else { None }
    }

    /// The column whose value or type could not be read, converted or written.
    pub fn column(&self) -> Option<&str> {
        self.0.places.iter().chain(&self.0.remarks).find_map(|part| match part {
            Part::Column(name) => Some(name.as_str()),
            Part::Source(source) => source.column(),
            _ => None,
        })
    }

    /// For a value that an insert refused, its row in the whole input, counted from 0.
    pub fn row(&self) -> Option<usize> {
        self.0.row
    }

    /// The first option that the message advises, by the name of its method, such as `cast` or `header`.
    pub fn advised_option(&self) -> Option<&'static str> {
        self.0.remarks.iter().find_map(|part| match part {
            Part::Advice(advice) => advice::first_option(advice),
            Part::Source(source) => source.advised_option(),
            _ => None,
        })
    }

    /// Whether a failed insert may have stored rows, or a failed statement may have run.
    pub fn may_have_taken_effect(&self) -> bool {
        self.0.remarks.iter().any(|part| match part {
            Part::Also(other) => other.may_have_taken_effect(),
            _ => matches!(part, Part::PossibleEffect(_)),
        })
    }

    /// Has advice name options as `front_end` does, unless a front end nearer to the cause has been named.
    #[doc(hidden)]
    pub fn worded_for(mut self, front_end: FrontEnd) -> Self {
        self.0.front_end = self.front_end_or(front_end);
        self
    }

    /// Our own error, if `error` is one, or is Arrow's or DataFusion's wrapping of one.
    #[doc(hidden)]
    pub fn within<'a>(error: &'a (dyn std::error::Error + 'static)) -> Option<&'a Self> {
        let is_wrapping = error.is::<ArrowError>();
        #[cfg(feature = "datafusion")]
        let is_wrapping = is_wrapping || error.is::<datafusion::common::DataFusionError>();
        if is_wrapping { Self::within(error.source()?) } else { error.downcast_ref() }
    }

    #[cold]
    fn with_cause(kind: ErrorKind, cause: Part) -> Self {
        Self(Box::new(Details {
            kind,
            row: None,
            places: Vec::new(),
            remarks: vec![cause],
            front_end: FrontEnd::Rust,
            escapes_nul: false,
            source: None,
        }))
    }

    #[cold]
    pub(crate) fn new(kind: ErrorKind, message: impl Display) -> Self {
        Self::with_cause(kind, Part::Text(message.to_string()))
    }

    pub(crate) fn server(code: i32, message: impl Display) -> Self {
        Self::with_cause(ErrorKind::Server, Part::Exception(code, message.to_string()))
    }

    /// Wraps a foreign error. One of our own passes through with its kind.
    pub(crate) fn wrap(kind: ErrorKind, source: impl Into<BoxError>) -> Self {
        match source.into().downcast::<Self>() {
            Ok(own) => *own,
            Err(foreign) => Self::caused_by(kind, foreign),
        }
    }

    /// Wraps the failure of a caller's stream, even if that is one of our own.
    pub(crate) fn from_source(source: BoxError) -> Self {
        Self::caused_by(ErrorKind::Source, source)
    }

    fn caused_by(kind: ErrorKind, source: BoxError) -> Self {
        let mut error = match Self::within(&*source) {
            Some(own) => Self::with_cause(kind, Part::Source(own.clone())),
            None => Self::new(kind, &source),
        };
        error.0.source = Some(source.into());
        error
    }

    /// Says where the error happened, in front of its message.
    pub(crate) fn context(mut self, place: impl Display) -> Self {
        self.0.places.insert(0, Part::Text(place.to_string()));
        self
    }

    pub(crate) fn in_column(mut self, name: &str) -> Self {
        self.0.places.insert(0, Part::Column(name.into()));
        self
    }

    /// Gives its column the name that `new_name` has for it, if any.
    #[cfg(feature = "datafusion")]
    pub(crate) fn map_column(mut self, new_name: impl FnOnce(&str) -> Option<String>) -> Self {
        if let Some(Part::Column(name)) = self.0.places.iter_mut().find(|part| matches!(part, Part::Column(_)))
            && let Some(new_name) = new_name(name)
        {
            *name = new_name;
        }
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

    fn remark(mut self, part: Part) -> Self {
        self.0.remarks.push(part);
        self
    }

    /// Adds a consequence, or a way out that is the same in every front end, behind the message.
    pub(crate) fn note(self, note: impl Display) -> Self {
        self.remark(Part::Text(note.to_string()))
    }

    /// Adds a way out that names options, as `<skip_rows>` or `<header=false>`.
    pub(crate) fn advise(self, advice: &'static str) -> Self {
        self.remark(Part::Advice(advice))
    }

    pub(crate) fn also(self, other: Self) -> Self {
        self.remark(Part::Also(other))
    }

    pub(crate) fn with_possible_effect(self, note: &str) -> Self {
        self.remark(Part::PossibleEffect(note.into()))
    }

    /// Says that nothing has taken effect, in place of all that it said of effects before.
    pub(crate) fn without_effect(mut self, instead: &'static str) -> Self {
        self.forget_effects();
        self.remark(Part::NoEffect(instead))
    }

    pub(crate) fn without_stored_rows(self) -> Self {
        self.without_effect("no rows were stored")
    }

    fn forget_effects(&mut self) {
        self.0.remarks.retain_mut(|part| {
            if let Part::Also(other) = part {
                other.forget_effects();
            }
            !matches!(part, Part::PossibleEffect(_) | Part::NoEffect(_))
        });
    }

    /// The message without its row, its consequences and its advice.
    pub(crate) fn reason(&self) -> String {
        let mut bare = self.clone();
        bare.0.row = None;
        bare.0.remarks.truncate(1);
        bare.to_string()
    }

    /// Has a NUL shown as `\0`.
    pub(crate) fn for_c(mut self) -> Self {
        self.0.escapes_nul = true;
        self
    }

    fn front_end_or(&self, outer: FrontEnd) -> FrontEnd {
        if self.0.front_end == FrontEnd::Rust { outer } else { self.0.front_end }
    }

    fn message(&self, outer: FrontEnd) -> String {
        let front_end = self.front_end_or(outer);
        let show = |part: &Part| match (part, self.0.row) {
            (Part::Text(text) | Part::PossibleEffect(text), _) => text.clone(),
            (Part::Exception(code, text), _) => format!("ClickHouse error {code}: {text}"),
            (Part::Column(name), Some(row)) => format!("column `{name}`, row {row}"),
            (Part::Column(name), None) => format!("column `{name}`"),
            (Part::Advice(advice), _) => front_end.word(advice),
            (Part::NoEffect(text), _) => (*text).to_owned(),
            (Part::Source(source), _) => source.message(front_end),
            (Part::Also(other), _) => format!("also {}", other.message(front_end)),
        };
        let places: String = self.0.places.iter().map(|place| show(place) + ": ").collect();
        let remarks: Vec<_> = self.0.remarks.iter().map(show).collect();
        let message = places + remarks.join("; ").as_str();
        if self.0.escapes_nul { message.replace('\0', "\\0") } else { message }
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message(FrontEnd::Rust))
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {self}", self.0.kind)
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

/// Builds an [`Error`] from a kind and a format string. [Advice](Error::advise) may follow, after a `;`.
macro_rules! error {
    ($kind:ident, $format:literal $(, $value:expr)*; $advice:expr) => {
        $crate::error::error!($kind, $format $(, $value)*).advise($advice)
    };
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

#[cfg(test)]
mod tests;
