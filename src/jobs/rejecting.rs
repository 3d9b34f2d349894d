//! A load that keeps its rejected rows in a file. They get there if the other rows have got into the table.

use super::load::Change;
use crate::client::write::rejects::Rejects;
use crate::error::bail;
use crate::tasks::Task;
use crate::{Error, Insert, Result};

impl Insert {
    /// Runs `load`, and counts the rows that it has rejected.
    pub(super) async fn rejecting<T, F: Future<Output = Result<T>>>(
        mut self,
        load: impl FnOnce(Self) -> F,
    ) -> Result<(T, u64)> {
        self.check()?;
        let (token, is_staged) = (self.settings().token(), self.is_staged());
        let change = Change::of(self.staged.replace, self.staged.condition.as_deref())?;
        let may_be_repeat = token.is_some() || change != Change::Append;
        let most = self.load.max_rejects.take();
        let opened = self.load.rejects.take().map(|path| Rejects::open(path, most, token)).transpose();
        let rejects = opened.map_err(Error::without_stored_rows)?;
        self.rejects = self.rejects.or(rejects.clone());
        let outcome = load(self).await;
        let Some(rejects) = rejects else { return Ok((outcome?, 0)) };
        let keep = || {
            let rejects = rejects.clone();
            Task(tokio::task::spawn_blocking(move || rejects.keep(may_be_repeat)))
        };
        match outcome {
            Ok(summary) => match keep().await.flatten() {
                Ok(()) => Ok((summary, rejects.count())),
                Err(error) => Err(rejects.note_draft(error.with_possible_effect("the load has stored its rows"))),
            },
            Err(error) if !error.may_have_taken_effect() => {
                rejects.discard();
                Err(error)
            }
            // Its repeat finishes the job, and rejects the same rows.
            Err(error) if is_staged => Err(rejects.note_draft(error)),
            Err(error) => match keep().await.flatten() {
                Ok(()) => Err(error),
                Err(other) => Err(rejects.note_draft(error.also(other))),
            },
        }
    }
}

/// An input in the wrong form would otherwise empty the table.
pub(super) fn refuse_replace_by_rejects(rows: u64, rejected_rows: u64) -> Result<()> {
    if rows == 0 && rejected_rows > 0 {
        bail!(Value, "none of the input's {rejected_rows} rows fits, so they replace nothing"; "without <rejects>, the error names the first");
    }
    Ok(())
}
