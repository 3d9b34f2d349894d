//! An insert that goes through a staging table.

use std::fmt::{self, Display};
use std::str::FromStr;

use super::{Staging, Tally};
use crate::error::bail;
use crate::{Error, Insert, Result};

/// Which of a table's rows give way to the new ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Replace {
    /// Those of each partition that there are new rows for.
    Partitions,
    /// All of them.
    Table,
}

impl FromStr for Replace {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text {
            "partitions" => Ok(Self::Partitions),
            "table" => Ok(Self::Table),
            _ => bail!(Usage, "write `partitions` or `table`"),
        }
    }
}

impl Display for Replace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Self::Table { "table" } else { "partitions" })
    }
}

impl Insert {
    /// Shows no row until all have arrived, by way of a staging table. They then appear a partition at a time.
    ///
    /// After a failure, running the same load again stores each row once. A table that has materialized views, or is no
    /// MergeTree, is refused.
    pub fn atomic(mut self, atomic: bool) -> Self {
        self.is_atomic = atomic;
        self
    }

    /// Like [`atomic`](Self::atomic), with the new rows in the place of old ones. Each partition changes in one step.
    ///
    /// ```no_run
    /// # async fn example(client: arrowhouse::Client, day: arrowhouse::arrow::array::RecordBatch) -> arrowhouse::Result<()> {
    /// client.insert("events").replace(arrowhouse::Replace::Partitions).batch(day).await?;
    /// # Ok(())
    /// # }
    /// ```
    pub fn replace(mut self, what: Replace) -> Self {
        self.replace = Some(what);
        self
    }

    /// Where the insert is atomic, creates a staging table, and returns an insert into that.
    pub(crate) async fn stage(self) -> Result<(Self, Stage)> {
        if !self.is_atomic && self.replace.is_none() {
            return Ok((self, Stage(None)));
        }
        // Boxed, so that the future of a plain insert stays small.
        Box::pin(self.with_staging_table()).await
    }

    async fn with_staging_table(self) -> Result<(Self, Stage)> {
        let staging = Staging::prepare(&self.client, self.request.settings.clone(), &self.table).await?;
        if let Err(error) = staging.create().await {
            staging.discard().await;
            return Err(error.without_effect("no rows were stored"));
        }
        let tally = Tally::new(self.replace);
        let staged =
            Self { client: staging.host.caller.queueing(), ..self.clone() }.into_staging(staging.table(), &tally);
        Ok((staged, Stage(Some(Box::new((staging, tally, self))))))
    }
}

/// The staging table of an insert, if it has one.
#[must_use]
pub(crate) struct Stage(Option<Box<(Staging, Tally, Insert)>>);

impl Stage {
    /// Publishes the rows if the staged insert has succeeded.
    pub(crate) async fn finish<T>(self, outcome: Result<T>) -> Result<T> {
        if let Some((staging, tally, insert)) = self.0.as_deref() {
            let staged = outcome.as_ref().map(|_| tally.content()).map_err(Error::clone);
            Box::pin(staging.finish(staged, insert.replace, insert.request.cancel.as_ref())).await?;
        }
        outcome
    }
}
