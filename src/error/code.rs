//! The server's error codes, and what only the text of its exceptions tells.

use super::{Error, Part};

pub const NO_SUCH_COLUMN: i32 = 16;
pub const NOT_IMPLEMENTED: i32 = 48;
pub const TABLE_ALREADY_EXISTS: i32 = 57;
pub const UNKNOWN_TABLE: i32 = 60;
pub const UNKNOWN_DATABASE: i32 = 81;
pub const READONLY: i32 = 164;
/// The server, or this user, runs as many queries as are allowed.
pub const TOO_MANY_QUERIES: i32 = 202;
pub const ID_IN_USE: i32 = 216;
pub const CONSTRAINT_VIOLATION: i32 = 452;
pub const ACCESS_DENIED: i32 = 497;

/// A wrong user or password, which no other host would take either.
pub const REFUSED_LOGIN: &[i32] = &[192, 193, 194, 516];
/// Raised before anything runs: syntax, settings and the cap on queries.
const BEFORE_RUNNING: &[i32] = &[62, 115, READONLY, TOO_MANY_QUERIES, CONSTRAINT_VIOLATION];
/// Raised before each step of a statement: names that are unknown or taken, and rights.
const BEFORE_A_STEP: &[i32] = &[15, 16, 20, 46, 47, 50, 56, 57, 60, 81, 82, 497];
/// What a server raises when it and its shards disagree on the names, the types or the constants of a query's columns,
/// or when the text that it writes for them grows too large.
#[cfg(feature = "datafusion")]
pub const LOST_EXPRESSION: &[i32] =
    &[8, 10, 20, 43, 44, 47, NOT_IMPLEMENTED, 49, 53, 62, 70, 167, 168, 179, 215, 352, 386];
/// What the server adds to an exception that arose while rows were flowing.
const UNDER_WAY: [&str; 4] = ["while executing", "while pushing to view", "received from", "insertion status"];

// The classes that SQLSTATE tells apart. No code is in two of them.
pub const MISSING_TABLE: &[i32] = &[UNKNOWN_TABLE, 390];
pub const MISSING_COLUMN: &[i32] = &[8, 10, NO_SUCH_COLUMN, 47];
pub const MISSING_OBJECT: &[i32] = &[107, 511, 523, 701, 722];
pub const TAKEN_TABLE_NAME: &[i32] = &[TABLE_ALREADY_EXISTS, 82, 387];
pub const TAKEN_OBJECT_NAME: &[i32] = &[15, ID_IN_USE, 493, 609];
pub const WRONG_STATEMENT: &[i32] = &[
    7, 20, 35, 36, 42, 43, 44, 46, 50, 56, 59, 62, 63, 73, 80, 115, 122, 125, 167, 168, 179, 181, 182, 184, 207, 215,
    258, 352, 386, 403, 440, 455, 456, 457,
];
pub const DIVISION_BY_ZERO: &[i32] = &[153];
pub const WRONG_VALUE: &[i32] =
    &[6, 25, 26, 27, 38, 41, 53, 69, 70, 72, 117, 130, 131, 190, 321, 349, 376, 395, 407, 427, 467, 675, 676, 691];
pub const FAILED_CHECK: &[i32] = &[469];
pub const UNSUPPORTED: &[i32] = &[1, NOT_IMPLEMENTED, 344];
pub const UNAUTHENTICATED: &[i32] = &[192, 193, 194, 195, 516];
pub const UNAUTHORIZED: &[i32] = &[READONLY, 291, 392, CONSTRAINT_VIOLATION, ACCESS_DENIED];
pub const TIMED_OUT: &[i32] = &[159, 160, 209, 473];
pub const CANCELLED: &[i32] = &[236, 394, 735];
pub const NETWORK_FAILED: &[i32] = &[32, 210, 279, 999];
pub const STORAGE_FAILED: &[i32] = &[74, 75, 76, 243, 499];
pub const INTERNAL: &[i32] = &[49];

impl Error {
    /// Whether the server turned a statement down before any of it ran.
    pub(crate) fn came_before_running(&self, has_steps: bool) -> bool {
        let is_early = |code| BEFORE_RUNNING.contains(&code) || (!has_steps && BEFORE_A_STEP.contains(&code));
        // A view or another server raises the same codes once the statement is under way.
        let text = self.server_text().to_ascii_lowercase();
        self.code().is_some_and(is_early) && !UNDER_WAY.iter().any(|sign| text.contains(sign))
    }

    /// Whether the server's exception names this setting.
    pub(crate) fn names_setting(&self, name: &str) -> bool {
        self.server_text().split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| word == name)
    }

    fn server_text(&self) -> &str {
        match &self.0.remarks[0] {
            Part::Exception(_, text) => text,
            _ => "",
        }
    }
}

/// Whether the server knew no type of this name. The error of a Ballista job arrives as text alone.
#[cfg(feature = "ballista")]
pub(crate) fn is_unknown_type(job_error: &str, name: &str) -> bool {
    job_error.contains(&format!("Unknown data type family: {name}"))
}
