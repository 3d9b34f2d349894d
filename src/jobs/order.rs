//! Whether the order in which rows arrive is part of the data.

use crate::Insert;
use crate::client::Purpose;
use crate::client::catalog::{Fact, TableLookup};

impl Insert {
    /// Whether its rows may go over several statements at once.
    #[cfg_attr(not(feature = "store"), expect(dead_code, reason = "only files and DataFusion use several"))]
    pub(crate) async fn takes_any_order(&self) -> bool {
        if self.is_staged() && self.settings().token().is_some() {
            return false;
        }
        let client = self.client.for_purpose(Purpose::Job);
        let table = TableLookup::named(&self.table).one(&[Fact::ENGINE, Fact::VIEWS], |sql| client.query(sql)).await;
        table.ok().flatten().is_some_and(|table| !table.order_matters())
    }
}
