//! When a statement is tried again, and what its error says when it is not.

use std::time::Duration;

use super::Client;
use super::exchange::drops_preferences;
use super::statement::Kind;
use crate::{Error, ErrorKind};

/// Errors that the server raises before it runs anything: unknown names, syntax, rights and settings.
const BEFORE_RUNNING: [i32; 11] = [16, 20, 46, 47, 60, 62, 81, 115, 164, 452, 497];

pub(super) struct Retries<'a> {
    client: &'a Client,
    used: usize,
    dropped_preferences: bool,
}

impl<'a> Retries<'a> {
    pub(super) fn new(client: &'a Client) -> Self {
        Self { client, used: 0, dropped_preferences: false }
    }

    /// Whether to try again after `error`. `harmless` says that a second run cannot repeat an effect.
    pub(super) async fn allow(&mut self, error: &Error, harmless: bool) -> bool {
        if !self.dropped_preferences && drops_preferences(self.client, error) {
            self.dropped_preferences = true;
            return true;
        }
        let is_broken = error.kind() == ErrorKind::Connection && self.client.pinned.is_none();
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

/// Adds to the error of a statement that was sent whether it may have taken effect.
pub(super) fn with_outcome(error: Error, kind: Kind) -> Error {
    match (kind, error.code()) {
        (Kind::Read | Kind::Set, _) => error,
        _ if error.kind() == ErrorKind::Usage => error,
        (_, None) => error.with_possible_effect("the outcome is unknown: the statement may have taken effect"),
        (Kind::Insert, Some(code)) if !BEFORE_RUNNING.contains(&code) => {
            error.with_possible_effect("some rows may have been stored")
        }
        _ => error,
    }
}
