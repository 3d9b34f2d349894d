//! Cutting a scan into the client's key ranges.

use datafusion::logical_expr::Expr;

use super::describe::readable;
use super::estimate::Estimate;
use super::sql::tree::{Node, Sql};
use super::{Relation, RemoteQuery};
use crate::Result;

impl RemoteQuery {
    /// At most `count` queries that together give this one's rows. `filters` are those that it has.
    pub(crate) async fn split(&self, estimate: &Estimate, filters: &[Expr], count: usize) -> Result<Vec<Self>> {
        let (profile, whole) = (self.profile(), || vec![self.clone()]);
        let Some(index) = estimate.index.as_ref().filter(|_| count > 1) else { return Ok(whole()) };
        let Some(sample) = index.sample(profile.settings(), |sql| profile.query(sql)).await? else {
            return Ok(whole());
        };
        let columns = readable(profile, sample.columns.clone())?;
        let mut entries = Self::new(profile.clone(), Relation::query(&sample.sql), columns, false);
        // Those that name only key columns apply, and put the bounds among the rows that are wanted.
        entries.filter_by(filters);
        let task = entries.task();
        let names: Vec<_> = task.outputs.iter().map(|(name, _)| name.clone()).collect();
        let ranges = sample.ranges(&task.sql, names, count, |sql| task.request(sql)).await?;
        let part = |range| {
            let mut part = self.clone();
            part.select.filter(Sql::from(Node::Printed(range)).into());
            part.select.check_size(profile.abilities()).ok().map(|()| part)
        };
        let parts: Option<Vec<_>> = ranges.into_iter().map(part).collect();
        Ok(parts.filter(|parts| parts.len() > 1).unwrap_or_else(whole))
    }
}
