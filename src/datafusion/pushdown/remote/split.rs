//! Cutting a scan into the client's key ranges, or by the shards of its table.

use std::sync::Arc;

use datafusion::logical_expr::Expr;

use super::describe::readable;
use super::estimate::Estimate;
use super::sql::tree::{Node, Sql};
use super::{Relation, RemoteQuery};
use crate::Result;
use crate::client::ranges::{Distribution, Ranges};

impl RemoteQuery {
    /// From two to `count` ranges of its table's key, if it can be cut. `filters` are those that it has.
    pub(crate) async fn split(&self, estimate: &Estimate, filters: &[Expr], count: usize) -> Result<Option<Ranges>> {
        let profile = self.profile();
        let Some(index) = estimate.index.as_ref().filter(|_| count > 1) else { return Ok(None) };
        let Some(sample) = index.sample(profile.settings(), |sql| profile.query(sql)).await? else { return Ok(None) };
        let columns = readable(profile, sample.columns.clone())?;
        let mut entries = Self::new(profile.clone(), Relation::query(&sample.sql), columns, false);
        // Those that name only key columns apply, and put the bounds among the rows that are wanted.
        entries.filter_by(filters);
        let task = entries.task();
        let names: Vec<_> = task.outputs.iter().map(|(name, _)| name.clone()).collect();
        let conditions = sample.ranges(&task.sql, names, count, |sql| task.request(sql)).await?;
        let fits = |range: &String| self.within(range).select.check_size(profile.abilities()).is_ok();
        let is_usable = conditions.len() > 1 && conditions.iter().all(fits);
        let is_final = self.table().is_some_and(|(_, table)| table.is_final);
        Ok(is_usable.then(|| Ranges { table: index.table.clone(), conditions, is_final }))
    }

    pub(crate) fn is_row_by_row(&self) -> bool {
        self.select.is_row_by_row()
    }

    /// The shards of its table, if those may be read directly.
    pub(crate) async fn distribution(&self) -> Option<Arc<Distribution>> {
        let (name, _) =
            self.table().filter(|_| self.profile.client().config().reads_shards() && !self.answers_alone())?;
        Distribution::of(name, &self.task().query()).await.map(Arc::new)
    }

    /// Those of its rows that pass a condition from its [`Ranges`].
    pub(crate) fn within(&self, condition: &str) -> Self {
        let mut part = self.clone();
        part.select.filter(Sql::from(Node::Printed(condition.to_owned())).into());
        part
    }
}
