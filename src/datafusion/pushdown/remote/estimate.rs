//! How many rows a query may give, as far as the server knows without reading them.

use super::RemoteQuery;
use super::facts::{ask, learn_facts};
use super::sql::statement::Facts;
use crate::Result;
use crate::client::ranges::{Index, SMALL_TABLE_ROWS, estimate};

#[derive(Debug, Default)]
pub(crate) struct Estimate {
    pub rows: Option<u64>,
    pub(super) index: Option<Index>,
}

impl RemoteQuery {
    pub(crate) async fn estimate(&self) -> Result<Estimate> {
        let Some((name, table)) = self.table().filter(|_| self.select.is_row_by_row()) else {
            if self.needs_facts() {
                learn_facts(vec![self.clone()]).await;
            }
            let limit = self.select.row_limit().map(|rows| rows as u64);
            return Ok(Estimate { rows: limit.into_iter().chain(self.guessed_rows).min(), index: None });
        };
        let is_large = |facts: &Facts| facts.table.is_merge_tree() && facts.rows >= Some(SMALL_TABLE_ROWS);
        // A small table may have grown, and a view's estimate depends on the filters.
        if !self.fresh_facts().as_ref().is_some_and(is_large) {
            ask(&self.profile, std::slice::from_ref(self)).await?;
        }
        let Some(key) = table.facts().filter(is_large).map(|facts| facts.table.range_key.clone()) else {
            return Ok(Estimate { rows: table.facts().and_then(|facts| facts.rows), index: None });
        };
        let (rows, granules) = self.explain_estimate().await?.unwrap_or_default();
        Ok(Estimate {
            rows: Some(rows),
            index: (!key.is_empty()).then(|| Index { table: name.clone(), key, granules }),
        })
    }

    /// The rows and the granules that it reads from MergeTree tables, if it reads any.
    pub(super) async fn explain_estimate(&self) -> Result<Option<(u64, u64)>> {
        estimate(&self.sql(), |sql| self.task().request(sql)).await
    }
}
