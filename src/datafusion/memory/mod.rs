//! The memory that a [`SqlSession`](super::SqlSession) may use.

mod room;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, Weak};

use arrow::array::RecordBatch;
use datafusion::common::{Result, human_readable_size, resources_datafusion_err, resources_err};
use datafusion::execution::SendableRecordBatchStream;
use datafusion::execution::memory_pool::{FairSpillPool, MemoryConsumer, MemoryLimit, MemoryPool, MemoryReservation};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use futures::StreamExt;

use crate::tasks::lock;

/// A process that is near its cap still gets this much for small queries.
const MIN_DEFAULT_BYTES: usize = 16 << 20;
/// Asking the system takes a moment, so it is asked once for this many bytes.
const BYTES_BETWEEN_LOOKS: usize = 8 << 20;
/// A buffer doubles as it grows, and the next step copies it.
const COPIES_OF_A_BATCH: usize = 3;

/// The process is part of the key because a forked child has none of its parent's queries.
type Key = (u32, Option<usize>);

static POOLS: Mutex<BTreeMap<Key, Weak<Pool>>> = Mutex::new(BTreeMap::new());

/// The pool that all open sessions with this limit share.
///
/// The default is half of what the process can still get, since DataFusion counts only what its steps keep.
pub(super) fn shared_pool(limit: Option<usize>) -> Arc<Pool> {
    let bytes = limit.unwrap_or_else(|| (room::left() / 2).max(MIN_DEFAULT_BYTES));
    let key = (std::process::id(), limit);
    let mut pools = lock(&POOLS);
    pools.retain(|_, pool| pool.strong_count() > 0);
    pools.get(&key).and_then(Weak::upgrade).unwrap_or_else(|| {
        let pool = Arc::new(Pool { bytes, shares: FairSpillPool::new(bytes), watch: MemoryWatch::default() });
        pools.insert(key, Arc::downgrade(&pool));
        pool
    })
}

/// Fails unless the process has room to build one value or batch of so many bytes.
pub(super) fn check_room(bytes: usize, maker: &str) -> Result<()> {
    if bytes >= BYTES_BETWEEN_LOOKS && room::left() < bytes.saturating_mul(COPIES_OF_A_BATCH) {
        return resources_err!(
            "{maker} would make a batch of {}, and memory has no room for it",
            human_readable_size(bytes)
        );
    }
    Ok(())
}

/// Fails once the reader has kept so many batches that the next allocation might end the process.
pub(super) fn watched(batches: SendableRecordBatchStream, advice: &'static str) -> SendableRecordBatchStream {
    let watch = MemoryWatch::default();
    checked(batches, move |batch| match watch.has_room_for(batch.get_array_memory_size(), 0) {
        true => Ok(()),
        false => resources_err!("the process is running out of memory: {advice}"),
    })
}

/// Counts the batches of a step that keeps them all, joins them into one, and tells the pool nothing.
pub(super) fn reserved(
    batches: SendableRecordBatchStream,
    step: &str,
    pool: &Arc<dyn MemoryPool>,
) -> SendableRecordBatchStream {
    let reservation = MemoryConsumer::new(step).register(pool);
    let watch = MemoryWatch::default();
    checked(batches, move |batch| {
        // Batches may share their buffers, so each counts only for its own rows.
        for column in batch.columns() {
            reservation.try_grow(2 * column.to_data().get_slice_memory_size()?)?;
        }
        match watch.has_room_for(batch.get_array_memory_size(), reservation.size() / 2) {
            true => Ok(()),
            false => out_of_memory(&reservation),
        }
    })
}

/// Hands on each batch that passes `check`.
pub(super) fn checked(
    batches: SendableRecordBatchStream,
    mut check: impl FnMut(&RecordBatch) -> Result<()> + Send + 'static,
) -> SendableRecordBatchStream {
    let schema = batches.schema();
    let batches = batches.map(move |batch| batch.and_then(|batch| check(&batch).map(|()| batch)));
    Box::pin(RecordBatchStreamAdapter::new(schema, batches))
}

fn out_of_memory<T>(reservation: &MemoryReservation) -> Result<T> {
    resources_err!("the process is running out of memory, and {} needs more", reservation.consumer().name())
}

/// Looks at the process's real use, of which the pool knows only a part.
#[derive(Debug, Default)]
struct MemoryWatch {
    since_last_look: AtomicUsize,
}

impl MemoryWatch {
    fn has_room_for(&self, passed: usize, needed: usize) -> bool {
        if self.since_last_look.fetch_add(passed, Ordering::Relaxed).saturating_add(passed) < BYTES_BETWEEN_LOOKS {
            return true;
        }
        self.since_last_look.store(0, Ordering::Relaxed);
        room::left() > needed
    }
}

#[derive(Debug)]
pub(super) struct Pool {
    pub bytes: usize,
    shares: FairSpillPool,
    watch: MemoryWatch,
}

impl MemoryPool for Pool {
    fn name(&self) -> &str {
        "arrowhouse"
    }

    fn register(&self, consumer: &MemoryConsumer) {
        self.shares.register(consumer);
    }

    fn unregister(&self, consumer: &MemoryConsumer) {
        self.shares.unregister(consumer);
    }

    fn grow(&self, reservation: &MemoryReservation, additional: usize) {
        self.shares.grow(reservation, additional);
    }

    fn shrink(&self, reservation: &MemoryReservation, shrink: usize) {
        self.shares.shrink(reservation, shrink);
    }

    fn try_grow(&self, reservation: &MemoryReservation, additional: usize) -> Result<()> {
        let step = reservation.consumer().name();
        if !self.watch.has_room_for(additional, additional) {
            return out_of_memory(reservation);
        }
        // A step that holds nothing has nothing to spill, and one block of the server's may be more than its share.
        if reservation.consumer().can_spill() && reservation.size() == 0 {
            self.shares.grow(reservation, additional);
            return Ok(());
        }
        self.shares
            .try_grow(reservation, additional)
            .map_err(|_| resources_datafusion_err!("{step} needs more than {self} leaves it"))
    }

    fn reserved(&self) -> usize {
        self.shares.reserved()
    }

    fn memory_limit(&self) -> MemoryLimit {
        MemoryLimit::Finite(self.bytes)
    }
}

impl fmt::Display for Pool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the memory limit of {}", human_readable_size(self.bytes))
    }
}
