//! Whether the order in which rows arrive is part of the data.

use super::table::Folding;
use crate::Insert;

/// The engines besides MergeTree that keep every row.
pub(super) const PLAIN_ENGINES: [&str; 4] = ["Memory", "Log", "TinyLog", "StripeLog"];

/// A view, or an engine such as Distributed, may hand the rows to a table that keeps the last one.
pub(super) fn order_matters(engine: &str, has_views: bool) -> bool {
    let is_plain_tree = engine.ends_with("MergeTree") && Folding::of(engine) == Folding::None;
    has_views || !(is_plain_tree || PLAIN_ENGINES.contains(&engine) || engine == "Null")
}

impl Insert {
    /// Whether its rows may go over several statements at once.
    #[cfg_attr(not(feature = "store"), expect(dead_code, reason = "only files and DataFusion use several"))]
    pub(crate) async fn takes_any_order(&self) -> bool {
        if self.is_staged() && self.token().is_some() {
            return false;
        }
        let sql = format!(
            "SELECT engine, arrayStringConcat(dependencies_table) FROM system.tables WHERE {}",
            self.table.is_in("name")
        );
        let facts = self.client.for_insert().queueing().query(sql).text_rows().await.unwrap_or_default();
        facts.first().is_some_and(|[engine, views]| !order_matters(engine, !views.is_empty()))
    }
}
