//! How a table is opened.

use std::num::NonZeroUsize;

/// Options for [`Client::table_with`](crate::Client::table_with) and the other calls that end in `_with`.
///
/// ```
/// use arrowhouse::datafusion::TableOptions;
///
/// let merged = TableOptions::default().use_final(true).setting("max_threads", 4);
/// ```
#[derive(Clone, Debug)]
pub struct TableOptions {
    pub(super) pushdown: bool,
    pub(super) sends_local_rows: Option<bool>,
    pub(super) use_final: bool,
    pub(super) settings: Vec<(String, String)>,
    pub(super) insert_connections: NonZeroUsize,
}

impl Default for TableOptions {
    fn default() -> Self {
        Self {
            pushdown: true,
            sends_local_rows: None,
            use_final: false,
            settings: Vec::new(),
            insert_connections: NonZeroUsize::MIN,
        }
    }
}

impl TableOptions {
    /// Whether the server does more than send whole columns, which is the default. The answer is the same either way.
    #[must_use]
    pub fn pushdown(mut self, pushdown: bool) -> Self {
        self.pushdown = pushdown;
        self
    }

    /// What may travel from local tables to this table's server: whole rows with `true`, and nothing with `false`.
    ///
    /// By default only the values that a join or a filter compares do, and a number for any other.
    #[must_use]
    pub fn send_local_rows(mut self, send: bool) -> Self {
        self.sends_local_rows = Some(send);
        self
    }

    /// Reads the table with `FINAL`, as if its parts were merged. Its engine must support that.
    #[must_use]
    pub fn use_final(mut self, use_final: bool) -> Self {
        self.use_final = use_final;
        self
    }

    /// A ClickHouse setting for this table's reads and inserts. Tables whose settings differ never share a query.
    #[must_use]
    pub fn setting(mut self, name: impl Into<String>, value: impl ToString) -> Self {
        let name = name.into();
        self.settings.retain(|(earlier, _)| *earlier != name);
        self.settings.push((name, value.to_string()));
        self.settings.sort();
        self
    }

    /// Spreads each `INSERT` over this many connections, 1 by default. With more, the rows arrive in no fixed order,
    /// and the server commits each connection's share on its own.
    #[must_use]
    pub fn insert_connections(mut self, connections: NonZeroUsize) -> Self {
        self.insert_connections = connections;
        self
    }
}
