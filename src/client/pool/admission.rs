//! Who holds the pool's connections, and who may open one beyond it so that work which can progress does.
//!
//! ```text
//! waiting    may go beyond the pool when                       at most
//! an insert  a result waits for its reader, as its source does  one for each open result
//! a query    an insert waits for its source, which it may be    one for each open insert
//! a scan     always, since a plan may need all scans at once    pool_size
//! ```
//!
//! A scan that finds no place even so asks a stalled scan to read to its end and leave.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use crate::client::exchange::cancel::lock;

/// How long a statement waits for the pool before it considers going beyond it, and again between such tries.
pub(crate) const PATIENCE: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Role {
    Query,
    Insert,
    /// A statement of a plan.
    Scan,
    /// A query of a split scan. It counts as a scan, but never waits, since the others hold their connections meanwhile.
    Range,
}

/// One loan of a connection, for as long as a clone of it lives.
#[derive(Clone, Debug)]
pub(crate) struct Hold(Arc<Holder>);

#[derive(Debug)]
struct Holder {
    role: Role,
    is_extra: bool,
    /// Since when it has waited for the caller and not for the server.
    stalled: Mutex<Option<Instant>>,
}

impl Hold {
    pub(crate) fn new(role: Role, is_extra: bool) -> Self {
        Self(Arc::new(Holder { role, is_extra, stalled: Mutex::default() }))
    }

    pub(crate) fn set_stalled(&self, is_stalled: bool) {
        *lock(&self.0.stalled) = is_stalled.then(Instant::now);
    }

    pub(crate) async fn while_waiting<T>(&self, for_caller: impl Future<Output = T>) -> T {
        self.set_stalled(true);
        let outcome = for_caller.await;
        self.set_stalled(false);
        outcome
    }
}

#[derive(Debug, Default)]
pub(crate) struct Load {
    holders: Mutex<Vec<Weak<Holder>>>,
    room_wanted_at: Mutex<Option<Instant>>,
    is_making_room: AtomicBool,
}

impl Load {
    pub(crate) fn pooled(&self, role: Role) -> Hold {
        Self::enter(&mut lock(&self.holders), role, false)
    }

    pub(crate) fn pooled_count(&self) -> usize {
        lock(&self.holders).iter().filter_map(Weak::upgrade).filter(|holder| !holder.is_extra).count()
    }

    /// A place beyond the pool, if `role` may have one now.
    pub(crate) fn extra(&self, role: Role, pool_size: usize) -> Option<Hold> {
        let mut holders = lock(&self.holders);
        let live: Vec<_> = holders.iter().filter_map(Weak::upgrade).collect();
        let extras = live.iter().filter(|holder| holder.is_extra && holder.role == role).count();
        let partners = || live.iter().filter(|holder| (holder.role == Role::Insert) != (role == Role::Insert));
        let is_stalled =
            |holder: &Arc<Holder>| lock(&holder.stalled).is_some_and(|since| since.elapsed() >= PATIENCE / 2);
        let may = match role {
            Role::Scan | Role::Range => extras < pool_size,
            Role::Query | Role::Insert => extras < partners().count() && partners().any(is_stalled),
        };
        may.then(|| Self::enter(&mut holders, role, true))
    }

    fn enter(holders: &mut Vec<Weak<Holder>>, role: Role, is_extra: bool) -> Hold {
        let hold = Hold::new(role, is_extra);
        holders.retain(|holder| holder.strong_count() > 0);
        holders.push(Arc::downgrade(&hold.0));
        hold
    }

    /// Whoever still waits says so again after each [`PATIENCE`].
    pub(crate) fn want_room(&self) {
        *lock(&self.room_wanted_at) = Some(Instant::now());
    }

    /// Gives a stalled scan the task of leaving its connection, if another waits and none is at it already.
    #[cfg_attr(not(feature = "datafusion"), expect(dead_code))]
    pub(crate) fn turn_to_make_room(&self) -> Option<MakingRoom<'_>> {
        let is_wanted = lock(&self.room_wanted_at).is_some_and(|then| then.elapsed() < 2 * PATIENCE);
        (is_wanted && !self.is_making_room.swap(true, Ordering::AcqRel)).then(|| MakingRoom(self))
    }
}

pub(crate) struct MakingRoom<'a>(&'a Load);

impl Drop for MakingRoom<'_> {
    fn drop(&mut self) {
        *lock(&self.0.room_wanted_at) = None;
        self.0.is_making_room.store(false, Ordering::Release);
    }
}
