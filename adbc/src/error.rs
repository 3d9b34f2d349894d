//! The library's errors in ADBC's terms.

use std::ffi::c_char;

use adbc_core::error::Status;
use arrowhouse::ErrorKind;
use arrowhouse::arrow::error::ArrowError;

pub(crate) type Result<T> = std::result::Result<T, Error>;

/// `vendor_code` is the server's code, or 0.
#[derive(Clone, Debug)]
pub(crate) struct Error(pub adbc_core::error::Error);

pub(crate) const NO_SUCH_COLUMN: i32 = 16;

/// The server's codes, with the status and the SQLSTATE for each group.
const SERVER_CODES: [(Status, &[u8; 5], &[i32]); 18] = [
    (Status::NotFound, b"42S02", &[60, 390]),
    (Status::NotFound, b"3F000", &[81]),
    (Status::NotFound, b"HY000", &[107, 511, 523, 701, 722]),
    (Status::AlreadyExists, b"42S01", &[57, 82, 387]),
    (Status::AlreadyExists, b"HY000", &[15, 216, 493, 609]),
    (Status::InvalidArguments, b"42S22", &[8, 10, NO_SUCH_COLUMN, 47]),
    (
        Status::InvalidArguments,
        b"42000",
        &[
            7, 20, 35, 36, 42, 43, 44, 46, 50, 56, 59, 62, 63, 73, 80, 115, 122, 125, 167, 168, 179, 181, 182, 184,
            207, 215, 258, 352, 386, 403, 440, 455, 456, 457,
        ],
    ),
    (Status::InvalidData, b"22012", &[153]),
    (
        Status::InvalidData,
        b"22000",
        &[6, 25, 26, 27, 38, 41, 53, 69, 70, 72, 117, 130, 131, 190, 321, 349, 376, 395, 407, 427, 467, 675, 676, 691],
    ),
    (Status::Integrity, b"23000", &[469]),
    (Status::NotImplemented, b"0A000", &[1, 48, 344]),
    (Status::Unauthenticated, b"28000", &[192, 193, 194, 195, 516]),
    (Status::Unauthorized, b"42501", &[164, 291, 392, 452, 497]),
    (Status::Timeout, b"HYT00", &[159, 160, 209, 473]),
    (Status::Cancelled, b"HY008", &[236, 394, 735]),
    (Status::IO, b"08000", &[32, 210, 279, 999]),
    (Status::IO, b"58030", &[74, 75, 76, 243, 499]),
    (Status::Internal, b"XX000", &[49]),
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
        let mut own = Self::new(status, error.to_string());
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
