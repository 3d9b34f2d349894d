//! What databases, connections and statements share about their options.

use crate::error::{Error, Result, bail, error};

/// Our own options begin with it.
pub(crate) const PREFIX: &str = "arrowhouse.";

/// Every option is held as text. ADBC lets any thread read one at any time, so `get` never waits for the server.
pub(crate) trait Options {
    /// `None` goes back to the default.
    fn set(&self, key: &str, value: Option<&str>) -> Result<()>;

    fn get(&self, key: &str) -> Option<String>;
}

pub(crate) fn unknown(key: &str) -> Error {
    error!(NotImplemented, "the option `{key}` is unknown")
}

pub(crate) fn flag(key: &str, value: &str) -> Result<bool> {
    match value {
        "true" => Ok(true),
        "false" => Ok(false),
        _ => bail!(InvalidArguments, "the option `{key}` is `true` or `false`"),
    }
}
