//! A result that tasks read ahead: one reply, or one for each key range.

use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, ready};

use arrow::array::RecordBatch;
use futures::stream::SelectAll;
use futures::{Stream, StreamExt};
use tokio::runtime::Handle;

use super::reply::{Reply, Running};
use crate::client::exchange::cancel::{Stop, cancelled};
use crate::client::exchange::retry::once_running;
use crate::client::{CancelHandle, Summary};
use crate::sql::statement::Kind;
use crate::tasks::ahead::Ahead;
use crate::tasks::stopped;
use crate::{Progress, Result};

const BATCHES_AHEAD: usize = 2;

/// A part's next batch, its end or its failure, with its summary up to there.
pub(crate) struct Report {
    part: usize,
    next: Option<Result<RecordBatch>>,
    summary: Summary,
}

pub(crate) fn read_ahead<S>(part: usize, mut batches: S, summary_of: fn(&S) -> &Summary) -> Ahead<Report>
where
    S: Stream<Item = Result<RecordBatch>> + Unpin + Send + 'static,
{
    Ahead::fed_by(BATCHES_AHEAD, |sender| async move {
        let mut has_more = true;
        while has_more && let Ok(room) = sender.reserve().await {
            let next = batches.next().await;
            has_more = matches!(next, Some(Ok(_)));
            room.send(Report { part, next, summary: summary_of(&batches).clone() });
        }
        Ok(())
    })
}

pub(crate) struct Background {
    reports: SelectAll<Ahead<Report>>,
    /// The parts that have not ended. None are left after a failure.
    pub left: usize,
    pub summary: Summary,
    origin: Origin,
    kind: Kind,
    cancel: Option<CancelHandle>,
}

enum Origin {
    Reply(Arc<Mutex<Running>>, Handle),
    /// With the summary of each.
    Parts(Vec<Summary>),
}

impl Background {
    pub(crate) fn of_reply(reply: Box<Reply>, runtime: Handle) -> Self {
        let _inside = runtime.enter();
        Self {
            left: 1,
            summary: reply.summary.clone(),
            origin: Origin::Reply(reply.running.clone(), runtime.clone()),
            kind: reply.kind,
            cancel: reply.cancel.clone(),
            reports: SelectAll::from_iter([read_ahead(0, reply, |reply| &reply.summary)]),
        }
    }

    pub(crate) fn of_parts(parts: Vec<Ahead<Report>>, query_id: String, cancel: Option<CancelHandle>) -> Self {
        Self {
            left: parts.len(),
            summary: Summary { query_id, ..Summary::default() },
            origin: Origin::Parts(vec![Summary::default(); parts.len()]),
            kind: Kind::Read,
            cancel,
            reports: SelectAll::from_iter(parts),
        }
    }

    pub(crate) fn poll_next(&mut self, cx: &mut Context<'_>) -> Poll<Option<Result<RecordBatch>>> {
        while self.left > 0 {
            let report = match self.cancel.as_ref().is_some_and(CancelHandle::is_cancelled) {
                true => Err(cancelled()),
                false => ready!(self.reports.poll_next_unpin(cx)).unwrap_or_else(|| Err(stopped())),
            };
            let next = match report {
                Ok(report) => self.record(report),
                Err(error) => Some(Err(once_running(error, self.kind))),
            };
            match next {
                None => self.left -= 1,
                Some(Ok(_)) => {
                    self.free_the_reading_task();
                    return Poll::Ready(next);
                }
                Some(Err(_)) => {
                    self.left = 0;
                    self.reports.clear();
                    return Poll::Ready(next);
                }
            }
        }
        Poll::Ready(None)
    }

    fn record(&mut self, report: Report) -> Option<Result<RecordBatch>> {
        self.summary = match &mut self.origin {
            Origin::Reply(..) => report.summary,
            Origin::Parts(summaries) => {
                summaries[report.part] = report.summary;
                sum_up(summaries, std::mem::take(&mut self.summary.query_id))
            }
        };
        report.next
    }

    /// A task that another one wakes waits for that one's thread, unless a later task takes its place there.
    fn free_the_reading_task(&self) {
        if let Origin::Reply(_, runtime) = &self.origin
            && tokio::task::try_id().is_some()
        {
            runtime.spawn(async {});
        }
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        // This stops the query now, and not only when the runtime gets to the aborted task.
        if let Origin::Reply(running, _) = &self.origin {
            running.stop();
        }
    }
}

/// The progress of queries that run side by side.
pub(crate) fn together<'a>(parts: impl Iterator<Item = &'a Progress>) -> Progress {
    parts.fold(Progress::default(), |mut total, part| {
        let elapsed = total.elapsed.max(part.elapsed);
        total.add(part);
        Progress { elapsed, ..total }
    })
}

fn sum_up(parts: &[Summary], query_id: String) -> Summary {
    let progress = together(parts.iter().map(|part| &part.progress));
    let mut total = Summary { query_id, progress, ..Summary::default() };
    for part in parts {
        total.bytes += part.bytes;
        for (name, value) in &part.profile_events {
            let sum = total.profile_events.entry(name.clone()).or_default();
            *sum = sum.saturating_add(*value);
        }
        if let Some(own) = part.profile {
            let sum = total.profile.get_or_insert_default();
            sum.rows = sum.rows.saturating_add(own.rows);
            sum.blocks = sum.blocks.saturating_add(own.blocks);
            sum.bytes = sum.bytes.saturating_add(own.bytes);
        }
    }
    total
}
