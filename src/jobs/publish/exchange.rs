//! Replaces a whole table, in one step where another table can take its place.

use super::{Publisher, altered};
use crate::client::catalog::TableFacts;
use crate::error::code::{ACCESS_DENIED, NOT_IMPLEMENTED};
use crate::jobs::host::Host;
use crate::jobs::lock::Hold;
use crate::{Result, TableName};

impl Publisher<'_> {
    pub(super) async fn replace_table(&self, staged: &[String]) -> Result<()> {
        if !self.exchange_for_successor(staged).await? {
            self.replace_partitions(staged, &self.partitions_beside(staged).await?).await?;
        }
        self.forget_interrupted_appends().await
    }

    /// `false` if the table has to stay the one that it is.
    async fn exchange_for_successor(&self, staged: &[String]) -> Result<bool> {
        let (host, target, successor) = (self.host(), &self.target, self.staging.scratch.successor());
        if host.shards.is_some() || !target.is_on_one_server() || !self.is_only_its_rows().await {
            return Ok(false);
        }
        // The staging table has settings of its own.
        host.query(format!("CREATE TABLE {successor} AS {}", target.name)).define().await?;
        if TableFacts::of(host, &successor).await?.layout() != target.layout() {
            return Ok(false);
        }
        if !staged.is_empty() {
            self.alteration(&successor, &self.replacing(staged)).execute().await?;
        }
        let removed_rows = host.count(&target.name, "1").await?;
        self.begin_change()?;
        let is_done = exchange(host, self.hold, target, &successor).await?;
        self.note_removed(if is_done { removed_rows } else { 0 });
        Ok(is_done)
    }

    /// Detached parts would go with the old table, and some objects know a table by more than its name.
    async fn is_only_its_rows(&self) -> bool {
        self.target.has_ties(|sql| self.host().query(sql)).await.is_ok_and(|has_ties| !has_ties)
    }
}

/// Lets two tables change places, unless the server cannot or may not. It fails if the target is no longer as `old` says.
pub(in crate::jobs) async fn exchange(host: &Host, hold: &Hold, old: &TableFacts, new: &TableName) -> Result<bool> {
    let statement = host.query(format!("EXCHANGE TABLES {new} AND {}", old.name));
    match hold.change(statement.clone()).await {
        Err(error) if matches!(error.code(), Some(NOT_IMPLEMENTED | ACCESS_DENIED)) => return Ok(false),
        outcome => outcome?,
    }
    // Nothing keeps others from altering the table between the last look and the exchange.
    let (former, current) = (TableFacts::of(host, new).await?, TableFacts::of(host, &old.name).await?);
    if former.layout() != old.layout() || !former.views.is_empty() || !current.views.is_empty() {
        hold.change(statement).await?;
        return Err(altered(&old.name));
    }
    Ok(true)
}
