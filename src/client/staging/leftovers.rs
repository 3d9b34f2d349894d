//! The staging tables of other loads. One that has begun to publish says so in its comment.

use std::time::Duration;

use super::lock::Lock;
use super::{Content, LOCKED_PREFIX, PREFIX, Replace, Staging};
use crate::Result;
use crate::error::bail;

const MARK: &str = "arrowhouse publishes to ";
/// A server needs a moment to notice that a client is gone.
const NOTICE: Duration = Duration::from_millis(100);
const NOTICES: usize = 30;
/// A staging table's name ends with a UUID. What follows it tells a cluster's attempts apart.
const ID_DIGITS: usize = 32;

impl Staging {
    /// The comment of a staging table that publishes to this target.
    pub(super) fn mark(&self, content: Content, replace: Option<Replace>) -> String {
        match replace {
            None => format!("{}{content}", self.mark_start()),
            Some(what) => format!("{}new {what}", self.mark_start()),
        }
    }

    fn mark_start(&self) -> String {
        format!("{MARK}{}: ", self.target.name)
    }

    /// The staging table of an earlier try at appending the same rows, which was cut off while it published them.
    pub(crate) async fn interrupted(&self, content: Content) -> Result<Option<String>> {
        for [name, comment] in self.tables_named(PREFIX).await? {
            if comment != self.mark(content, None) || name == self.name {
                continue;
            }
            // Its server may not know yet that the client is gone, and going on would add some rows twice.
            if !self.dies(&name).await? {
                bail!(
                    Usage,
                    "another load is publishing the same rows; wait for it, or end the query with the id {name}"
                );
            }
            // A load that has finished meanwhile was not cut off.
            if !self.tables_named(&name).await?.is_empty() {
                return Ok(Some(name));
            }
        }
        Ok(None)
    }

    async fn dies(&self, name: &str) -> Result<bool> {
        for _ in 0..NOTICES {
            if !Lock::is_held(&self.host, name).await? {
                return Ok(true);
            }
            tokio::time::sleep(NOTICE).await;
        }
        Ok(false)
    }

    /// Drops the tables of dead loads that had not begun to publish, and those among the others that are `outdated`.
    pub(super) async fn clear_leftovers(&self, outdated: impl Fn(&str) -> bool) {
        let clearing = async {
            for [name, comment] in self.tables_named(PREFIX).await? {
                let owner = name.get(..LOCKED_PREFIX.len() + ID_DIGITS).filter(|_| name.starts_with(LOCKED_PREFIX));
                let is_waste = if comment.starts_with(MARK) { outdated(&name) } else { owner.is_some() };
                let owner = owner.unwrap_or(&name);
                if is_waste && owner != self.name && !Lock::is_held(&self.host, owner).await? {
                    // It may have been marked just before its load died.
                    if self.tables_named(&name).await?.contains(&[name.clone(), comment]) {
                        self.drop_table(&name).await?;
                    }
                }
            }
            Result::<_>::Ok(())
        };
        if let Err(error) = clearing.await {
            tracing::warn!("the staging tables of earlier loads could not be cleared: {error}");
        }
    }

    /// The interrupted loads that have nothing left to do once `partitions` are replaced.
    pub(super) async fn outdated_by(&self, replace: Replace, partitions: &[String]) -> Result<Vec<String>> {
        let mut outdated = Vec::new();
        for [name, comment] in self.tables_named(PREFIX).await? {
            let is_outdated = match replace {
                Replace::Table => comment.starts_with(&self.mark_start()),
                Replace::Partitions => {
                    comment == self.mark(Content::default(), Some(replace))
                        && self
                            .host
                            .partitions(&self.target.beside(&name))
                            .await?
                            .iter()
                            .all(|(id, _)| partitions.contains(id))
                }
            };
            if is_outdated && name != self.name && self.dies(&name).await? {
                outdated.push(name);
            }
        }
        Ok(outdated)
    }
}
