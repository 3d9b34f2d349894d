//! Which of ClickHouse's Python packages holds a version of the server.

use crate::Result;
use crate::error::bail;

/// The long-term releases, and the versions of `chdb` that hold them.
const LONG_TERM: [(&str, &str); 2] = [("24.8", "3.2.0"), ("25.8", "3.7.2")];

#[derive(Clone, Debug)]
pub(super) struct Package {
    pub name: &'static str,
    pub version: String,
    /// Whether it holds the whole server, and not only an engine that can listen.
    pub is_whole_server: bool,
}

impl Package {
    pub(super) fn of(version: &str) -> Result<Self> {
        if version.is_empty() || !version.chars().all(|c| c.is_ascii_alphanumeric() || c == '.') {
            bail!(Usage, "`{version}` is not a version: write 24.8, 25.8 or one of chdb-core, such as 26.7.3");
        }
        Ok(match LONG_TERM.iter().find(|(release, _)| *release == version) {
            Some((_, version)) => Self { name: "chdb", version: (*version).into(), is_whole_server: true },
            None => Self { name: "chdb-core", version: version.into(), is_whole_server: false },
        })
    }
}
