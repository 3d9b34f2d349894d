//! Failures, on their way to becoming the exceptions of `_errors.py`.

use std::error::Error;
use std::fmt::{self, Display};

use arrowhouse::arrow::error::ArrowError;
use arrowhouse::{BoxError, ErrorKind, FrontEnd};
use pyo3::prelude::*;

pub type Result<T, E = Failure> = std::result::Result<T, E>;

#[derive(Debug)]
pub enum Failure {
    Python(PyErr),
    Own(Facts),
}

#[derive(Clone, Debug)]
pub struct Facts {
    kind: ErrorKind,
    pub message: String,
    code: Option<i32>,
    row: Option<usize>,
    may_have_taken_effect: bool,
}

pub fn failure(kind: ErrorKind, message: impl Display) -> Failure {
    Failure::Own(Facts { kind, message: message.to_string(), code: None, row: None, may_have_taken_effect: false })
}

/// The statement may have run by then.
pub fn timed_out(message: impl Display) -> Failure {
    let (kind, message) = (ErrorKind::Timeout, message.to_string());
    Failure::Own(Facts { kind, message, code: None, row: None, may_have_taken_effect: true })
}

pub fn usage(message: impl Display) -> Failure {
    failure(ErrorKind::Usage, message)
}

impl Failure {
    /// Makes its message a sentence about a row.
    pub fn at_row(mut self, row: usize) -> Self {
        if let Self::Own(facts) = &mut self {
            (facts.message, facts.row) = (format!("row {row} {}", facts.message), Some(row));
        }
        self
    }

    pub fn is_cancelled(&self) -> bool {
        matches!(self, Self::Own(facts) if facts.kind == ErrorKind::Cancelled)
    }

    /// An insert that fails because its source did has the class, the code and the row of that cause.
    fn of(error: &(dyn Error + 'static), otherwise: ErrorKind) -> Self {
        let mut chain = std::iter::successors(Some(error), |error| (*error).source()).filter_map(facts);
        let Some(mut outer) = chain.next() else { return failure(otherwise, error) };
        if let Some(cause) = chain.last().filter(|_| outer.kind == ErrorKind::Source) {
            (outer.kind, outer.code, outer.row) = (cause.kind, cause.code, cause.row);
        }
        Self::Own(outer)
    }
}

fn facts(error: &(dyn Error + 'static)) -> Option<Facts> {
    if let Some(Failure::Own(facts)) = error.downcast_ref() {
        return Some(facts.clone());
    }
    error.downcast_ref::<arrowhouse::Error>().map(|own| Facts {
        kind: own.kind(),
        message: own.clone().worded_for(FrontEnd::Python).to_string(),
        code: own.code(),
        row: own.row(),
        may_have_taken_effect: own.may_have_taken_effect(),
    })
}

impl From<arrowhouse::Error> for Failure {
    fn from(error: arrowhouse::Error) -> Self {
        Self::of(&error, ErrorKind::Value)
    }
}

impl From<ArrowError> for Failure {
    fn from(error: ArrowError) -> Self {
        Self::of(&error, ErrorKind::Value)
    }
}

#[cfg(feature = "datafusion")]
impl From<arrowhouse::datafusion::error::DataFusionError> for Failure {
    fn from(error: arrowhouse::datafusion::error::DataFusionError) -> Self {
        use arrowhouse::datafusion::error::DataFusionError as E;
        let kind = match error.find_root() {
            E::Plan(_) | E::SQL(..) | E::SchemaError(..) | E::NotImplemented(_) | E::Configuration(_) => {
                ErrorKind::Usage
            }
            E::IoError(_) | E::ObjectStore(_) => ErrorKind::Storage,
            _ => ErrorKind::Value,
        };
        Self::of(&error, kind)
    }
}

impl From<std::io::Error> for Failure {
    fn from(error: std::io::Error) -> Self {
        failure(ErrorKind::Connection, error)
    }
}

impl From<tokio::task::JoinError> for Failure {
    fn from(error: tokio::task::JoinError) -> Self {
        if error.is_panic() {
            failure(ErrorKind::Unsupported, error)
        } else {
            failure(ErrorKind::Cancelled, "cancelled")
        }
    }
}

impl From<PyErr> for Failure {
    fn from(error: PyErr) -> Self {
        Self::Python(error)
    }
}

impl From<Failure> for PyErr {
    fn from(failure: Failure) -> Self {
        let Facts { kind, message, code, row, may_have_taken_effect } = match failure {
            Failure::Python(error) => return error,
            Failure::Own(facts) => facts,
        };
        let facts = (format!("{kind:?}"), message, code, row, may_have_taken_effect);
        Python::attach(|py| {
            let made = py.import("arrowhouse._errors").and_then(|errors| errors.call_method1("of_kind", facts));
            made.map_or_else(|error| error, Self::from_value)
        })
    }
}

impl From<Failure> for ArrowError {
    /// The C stream interface aborts the process on a message with a NUL.
    fn from(failure: Failure) -> Self {
        Self::ExternalError(BoxError::from(failure.to_string().replace('\0', "\\0")))
    }
}

impl Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Python(error) => error.fmt(f),
            Self::Own(facts) => f.write_str(&facts.message),
        }
    }
}

impl Error for Failure {}
