//! How a table is opened.

/// Options for [`Client::table_with`](crate::Client::table_with) and [`ClickHouseSchema`](super::ClickHouseSchema).
///
/// ```
/// let everything_local = arrowhouse::datafusion::TableOptions::default().pushdown(false);
/// ```
#[derive(Clone, Debug)]
pub struct TableOptions {
    pub(super) pushdown: bool,
}

impl Default for TableOptions {
    fn default() -> Self {
        Self { pushdown: true }
    }
}

impl TableOptions {
    /// Whether filters and limits run on the server, which is the default. The answer is the same either way.
    #[must_use]
    pub fn pushdown(mut self, pushdown: bool) -> Self {
        self.pushdown = pushdown;
        self
    }
}
