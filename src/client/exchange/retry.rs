//! When a statement is tried again, and what its error says when it is not.

use std::time::{Duration, Instant};

use crate::client::Client;
use crate::error::code::TOO_MANY_QUERIES;
use crate::sql::statement::{Kind, Statement};
use crate::{Error, ErrorKind};

/// More than there are settings that the client can do without.
const MAX_REFUSALS: usize = 16;

pub(crate) struct Retries<'a> {
    client: &'a Client,
    used: usize,
    refusals: usize,
    waits: u32,
    started: Instant,
}

impl<'a> Retries<'a> {
    pub(crate) fn new(client: &'a Client) -> Self {
        Self { client, used: 0, refusals: 0, waits: 0, started: Instant::now() }
    }

    /// Whether to try again after `error`. `harmless` says that a second run cannot repeat an effect.
    pub(crate) async fn allow(&mut self, error: &Error, harmless: bool) -> bool {
        if self.refusals < MAX_REFUSALS && self.client.refusals().learn(error) {
            self.refusals += 1;
            return true;
        }
        if error.code() == Some(TOO_MANY_QUERIES) && self.client.policy.waits_at_cap && harmless {
            self.waits += 1;
            self.client.admission().pause_at_cap(self.waits).await;
            return self.started.elapsed() < self.client.config().pool_timeout;
        }
        let is_broken = error.kind() == ErrorKind::Connection && !self.client.is_session();
        if !is_broken || !harmless || self.used >= self.client.config().retries {
            return false;
        }
        tracing::debug!("trying again after: {error}");
        // The first retry is at once, since its usual cause is one stale connection.
        tokio::time::sleep(Duration::from_millis(100) * self.used.min(20) as u32).await;
        self.used += 1;
        true
    }
}

/// Whether a statement that was sent has had no effect. A server frees a query's place only after it has answered, so
/// even statements that take turns can meet a cap, which turns them away before they run.
pub(crate) fn can_run_again(kind: Kind, error: &Error) -> bool {
    kind == Kind::Read || (kind == Kind::Other && error.code() == Some(TOO_MANY_QUERIES))
}

/// Adds to the error of a statement that was sent whether it may have taken effect.
pub(crate) fn with_outcome(error: Error, statement: &Statement) -> Error {
    if error.came_before_running(statement.has_steps) { error } else { once_running(error, statement.kind) }
}

/// The same for a statement that has begun to run.
pub(crate) fn once_running(error: Error, kind: Kind) -> Error {
    match (kind, error.code()) {
        (Kind::Read | Kind::Set, _) => error,
        (_, None) => error.with_possible_effect("the outcome is unknown: the statement may have taken effect"),
        (Kind::Insert, Some(_)) => error.with_possible_effect("some rows may have been stored"),
        (Kind::Other, Some(_)) => error.with_possible_effect("the statement may have taken effect, or a part of it"),
    }
}
