//! Who may take a connection.
//!
//! Statements take the pool's connections in the order in which they ask. That alone could leave them waiting for each
//! other, so once the pool has lent nothing for [`PATIENCE`], a statement may open a connection beyond it:
//!
//! ```text
//! waiting    may go beyond the pool if                          at most
//! an insert  a result is stalled, which may be its source       one for each open result
//! a query    an insert is stalled, whose source it may be       one for each open insert
//! a scan     always, since a plan may need all scans at once    pool_size
//! ```
//!
//! A loan is *stalled* once it has waited half that time for its caller, and not for the server. A scan that finds no
//! place even so, or that meets the server's cap on queries, asks a stalled scan to read to its end and leave.
//!
//! Only time tells a reader that is busy from one that waits for the statement that is asking. Without it, any pause
//! between two batches would open connections and move results to disk.

use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use tokio::sync::Notify;
use tokio::time::sleep;

use crate::Result;
use crate::error::bail;
use crate::tasks::lock;

const PATIENCE: Duration = Duration::from_millis(100);
/// The pause of those who cannot wait for the pool: a key range, and a statement that has just met the cap.
const MOMENT: Duration = Duration::from_millis(5);

/// What a client's statements are for, where the caller did not write them. Each may be given on top of another.
#[derive(Clone, Copy)]
pub(crate) enum Purpose {
    /// One of several statements that run at once for a caller, and so may reach the server's cap by themselves.
    Part,
    /// What an insert asks before it begins, when its source may hold a connection already.
    InsertLookup,
    /// The statements of a load or a copy.
    Job,
    /// The query whose rows a job inserts.
    JobSource,
    /// The statements of a plan.
    Plan,
    /// The queries of a split scan.
    KeyRange,
}

/// How a client's statements are admitted.
#[derive(Clone, Copy, Default)]
pub(crate) struct Policy {
    /// `None` where each counts as what it is, a query or an insert.
    pub role: Option<Role>,
    /// Whether they wait at the server's cap on concurrent queries, instead of failing.
    pub waits_at_cap: bool,
}

impl Policy {
    pub(super) fn for_purpose(self, purpose: Purpose) -> Self {
        let (role, waits_at_cap) = match purpose {
            Purpose::Part => (self.role, true),
            Purpose::InsertLookup => (self.role.or(Some(Role::Insert)), self.waits_at_cap),
            Purpose::Job => (self.role.or(Some(Role::Insert)), true),
            Purpose::JobSource => (None, self.waits_at_cap),
            Purpose::Plan => (Some(Role::Scan), true),
            Purpose::KeyRange => (Some(Role::KeyRange), false),
        };
        Self { role, waits_at_cap }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Role {
    Query,
    Insert,
    Scan,
    /// It counts as a scan, but gives up where that would wait, since the other ranges hold their connections meanwhile.
    KeyRange,
}

/// The record of one loan. It counts for as long as it lives.
pub(crate) struct Place {
    role: Role,
    is_extra: bool,
    waits_for_caller_since: Mutex<Option<Instant>>,
}

impl Place {
    pub(super) fn new(role: Role, is_extra: bool) -> Arc<Self> {
        Arc::new(Self { role, is_extra, waits_for_caller_since: Mutex::default() })
    }

    pub(crate) fn set_waits_for_caller(&self, waits: bool) {
        *lock(&self.waits_for_caller_since) = waits.then(Instant::now);
    }

    pub(crate) async fn wait_for_caller<T>(&self, caller: impl Future<Output = T>) -> T {
        self.set_waits_for_caller(true);
        let outcome = caller.await;
        self.set_waits_for_caller(false);
        outcome
    }
}

#[derive(Default)]
pub(crate) struct Admission {
    loans: Mutex<Loans>,
    room_wanted: Notify,
    making_room: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct Loans {
    places: Vec<Weak<Place>>,
    last_from_pool: Option<Instant>,
}

impl Loans {
    fn add(&mut self, role: Role, is_extra: bool) -> Arc<Place> {
        let place = Place::new(if role == Role::KeyRange { Role::Scan } else { role }, is_extra);
        self.places.retain(|place| place.strong_count() > 0);
        self.places.push(Arc::downgrade(&place));
        place
    }

    /// Whether the pool may yet serve those who wait: it is opening a connection, or has just lent one.
    fn is_moving(&self, role: Role, pool_size: usize, now: Instant) -> bool {
        let pooled = self.places.iter().filter_map(Weak::upgrade).filter(|place| !place.is_extra);
        let has_just_lent = self.last_from_pool.is_some_and(|then| now < then + PATIENCE);
        pooled.count() < pool_size || (has_just_lent && role != Role::KeyRange)
    }

    /// The table at the top of this file.
    fn allow_extra(&self, role: Role, pool_size: usize, now: Instant) -> bool {
        let places: Vec<_> = self.places.iter().filter_map(Weak::upgrade).collect();
        let extras = |role| places.iter().filter(|place| place.is_extra && place.role == role).count();
        let partners = || places.iter().filter(|place| (place.role == Role::Insert) != (role == Role::Insert));
        let is_stalled =
            |place: &Arc<Place>| lock(&place.waits_for_caller_since).is_some_and(|then| now >= then + PATIENCE / 2);
        match role {
            Role::Scan | Role::KeyRange => extras(Role::Scan) < pool_size,
            Role::Query | Role::Insert => extras(role) < partners().count() && partners().any(is_stalled),
        }
    }
}

impl Admission {
    /// Records that the pool has lent a connection.
    pub(super) fn pooled(&self, role: Role) -> Arc<Place> {
        let mut loans = lock(&self.loans);
        loans.last_from_pool = Some(Instant::now());
        loans.add(role, false)
    }

    /// Returns once a statement that waits for the pool may go beyond it.
    pub(super) async fn extra(&self, role: Role, pool_size: usize) -> Result<Arc<Place>> {
        loop {
            sleep(if role == Role::KeyRange { MOMENT } else { PATIENCE }).await;
            let mut loans = lock(&self.loans);
            let now = Instant::now();
            match role {
                _ if loans.is_moving(role, pool_size, now) => {}
                _ if loans.allow_extra(role, pool_size, now) => return Ok(loans.add(role, true)),
                Role::KeyRange => bail!(Timeout, "no connection is free for a key range"),
                Role::Scan => self.room_wanted.notify_waiters(),
                Role::Query | Role::Insert => {}
            }
        }
    }

    /// The pause before another try at the server's cap. The server does not say when it has room again.
    pub(crate) async fn pause_at_cap(&self, tries: u32) {
        self.room_wanted.notify_waiters();
        sleep(PATIENCE.min(MOMENT * tries)).await;
    }

    /// For a scan to await while nobody reads it. Returns when it should leave its connection, which one does at a time.
    #[cfg_attr(not(feature = "datafusion"), expect(dead_code))]
    pub(crate) async fn turn_to_make_room(&self) -> tokio::sync::MutexGuard<'_, ()> {
        // Longer than others wait, since a temporary file costs more than a connection.
        sleep(2 * PATIENCE).await;
        let turn = self.making_room.lock().await;
        self.room_wanted.notified().await;
        turn
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_pool_that_stands_still_is_passed_and_only_as_far_as_the_rule_says() {
        let admission = Admission::default();
        let source = admission.pooled(Role::Query);
        let mut loans = lock(&admission.loans);
        let lent = loans.last_from_pool.unwrap();
        let later = lent + Duration::from_secs(3600);
        assert!(loans.is_moving(Role::Scan, 1, lent) && loans.is_moving(Role::Scan, 2, later));
        assert!(!loans.is_moving(Role::Scan, 1, later) && !loans.is_moving(Role::KeyRange, 1, lent));

        let allowed = |loans: &Loans| [Role::Query, Role::Insert, Role::Scan].map(|it| loans.allow_extra(it, 1, later));
        assert_eq!(allowed(&loans), [false, false, true]);
        source.set_waits_for_caller(true);
        assert!(!loans.allow_extra(Role::Insert, 1, lent));
        assert_eq!(allowed(&loans), [false, true, true]);
        let insert = loans.add(Role::Insert, true);
        assert_eq!(allowed(&loans), [false, false, true]);
        insert.set_waits_for_caller(true);
        assert_eq!(allowed(&loans), [true, false, true]);
        let _range = loans.add(Role::KeyRange, true);
        assert!(!loans.allow_extra(Role::Scan, 1, later));
    }
}
