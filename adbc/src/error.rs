//! The library's errors in ADBC's terms.

use std::ffi::c_char;

use adbc_core::error::Status;
use arrowhouse::arrow::error::ArrowError;
use arrowhouse::{ErrorKind, FrontEnd, error_code as code};

pub(crate) type Result<T> = std::result::Result<T, Error>;

/// `vendor_code` is the server's code, or 0.
#[derive(Clone, Debug)]
pub(crate) struct Error(pub adbc_core::error::Error);

/// The status and the SQLSTATE for each class of the server's codes.
const SERVER_CODES: [(Status, &[u8; 5], &[i32]); 18] = [
    (Status::NotFound, b"42S02", code::MISSING_TABLE),
    (Status::NotFound, b"3F000", &[code::UNKNOWN_DATABASE]),
    (Status::NotFound, b"HY000", code::MISSING_OBJECT),
    (Status::AlreadyExists, b"42S01", code::TAKEN_TABLE_NAME),
    (Status::AlreadyExists, b"HY000", code::TAKEN_OBJECT_NAME),
    (Status::InvalidArguments, b"42S22", code::MISSING_COLUMN),
    (Status::InvalidArguments, b"42000", code::WRONG_STATEMENT),
    (Status::InvalidData, b"22012", code::DIVISION_BY_ZERO),
    (Status::InvalidData, b"22000", code::WRONG_VALUE),
    (Status::Integrity, b"23000", code::FAILED_CHECK),
    (Status::NotImplemented, b"0A000", code::UNSUPPORTED),
    (Status::Unauthenticated, b"28000", code::UNAUTHENTICATED),
    (Status::Unauthorized, b"42501", code::UNAUTHORIZED),
    (Status::Timeout, b"HYT00", code::TIMED_OUT),
    (Status::Cancelled, b"HY008", code::CANCELLED),
    (Status::IO, b"08000", code::NETWORK_FAILED),
    (Status::IO, b"58030", code::STORAGE_FAILED),
    (Status::Internal, b"XX000", code::INTERNAL),
];

impl Error {
    pub(crate) fn new(status: Status, message: impl Into<String>) -> Self {
        Self(adbc_core::error::Error::with_message_and_status(message, status))
    }

    pub(crate) fn with_status(mut self, status: Status) -> Self {
        self.0.status = status;
        self
    }
}

impl From<arrowhouse::Error> for Error {
    fn from(error: arrowhouse::Error) -> Self {
        let code = error.code().unwrap_or(0);
        let (status, state) = match error.kind() {
            ErrorKind::Usage => (Status::InvalidArguments, b"HY000"),
            ErrorKind::Connection | ErrorKind::Malformed => (Status::IO, b"08000"),
            ErrorKind::Source | ErrorKind::Storage => (Status::IO, b"HY000"),
            ErrorKind::Timeout => (Status::Timeout, b"HYT00"),
            ErrorKind::Unsupported => (Status::NotImplemented, b"0A000"),
            ErrorKind::Value => (Status::InvalidData, b"22000"),
            ErrorKind::Limit => (Status::InvalidData, b"54000"),
            ErrorKind::Cancelled => (Status::Cancelled, b"HY008"),
            _ => SERVER_CODES
                .iter()
                .find(|(.., codes)| codes.contains(&code))
                .map_or((Status::Unknown, b"HY000"), |(status, state, _)| (*status, *state)),
        };
        let mut own = Self::new(status, error.worded_for(FrontEnd::Adbc).to_string());
        (own.0.vendor_code, own.0.sqlstate) = (code, state.map(|byte| byte as c_char));
        own
    }
}

impl From<ArrowError> for Error {
    fn from(error: ArrowError) -> Self {
        arrowhouse::Error::from(error).into()
    }
}

impl From<adbc_core::error::Error> for Error {
    fn from(error: adbc_core::error::Error) -> Self {
        Self(error)
    }
}

/// Builds an [`Error`] from a status and a format string.
macro_rules! error {
    ($status:ident, $($message:tt)+) => {
        $crate::error::Error::new(adbc_core::error::Status::$status, format!($($message)+))
    };
}

/// Returns an [`Error`] from a status and a format string.
macro_rules! bail {
    ($($error:tt)+) => {
        return Err($crate::error::error!($($error)+))
    };
}

pub(crate) use {bail, error};
