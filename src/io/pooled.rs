//! Aligned buffers that return to a bounded pool when their last array is dropped.
//!
//! Without the pool the allocator hands each block's memory back to the kernel, and the page
//! faults of the next block cost more than decoding it.

use std::collections::VecDeque;
use std::ptr::NonNull;
use std::sync::{Arc, Mutex, MutexGuard};

use arrow::buffer::{Buffer, ScalarBuffer};
use arrow::datatypes::ArrowNativeType;

use crate::bytes::Put;

/// Has the alignment of Arrow's widest values.
type Word = u128;
const WORD: usize = size_of::<Word>();
/// The allocator serves smaller buffers well.
const SMALLEST_POOLED: usize = 16 << 10;
const POOL_BYTES: usize = 64 << 20;
/// The most that is reserved for a length before its bytes have arrived.
const TRUSTED_BYTES: usize = 16 << 20;

struct Pool {
    /// The latest is last, and likeliest to be in the processor's cache.
    idle: VecDeque<Vec<Word>>,
    bytes: usize,
}

/// Nobody waits for the pool: after a `fork`, the thread that holds it may be gone.
fn pool() -> Option<MutexGuard<'static, Pool>> {
    static POOL: Mutex<Pool> = Mutex::new(Pool { idle: VecDeque::new(), bytes: 0 });
    POOL.try_lock().ok()
}

/// An idle buffer of at least `bytes`, and not so large that it would pin much else.
fn reuse(bytes: usize) -> Option<Vec<Word>> {
    let mut pool = pool()?;
    let found = pool
        .idle
        .iter()
        .rposition(|words| (bytes..=bytes.saturating_add(bytes / 2)).contains(&(words.len() * WORD)))?;
    let words = pool.idle.remove(found)?;
    pool.bytes -= words.len() * WORD;
    Some(words)
}

/// A growable buffer. New bytes hold zeros or stale data, so the caller overwrites all of them.
#[derive(Default)]
pub(crate) struct Pooled {
    words: Vec<Word>,
    len: usize,
}

impl Pooled {
    pub(crate) fn new(len: usize) -> Self {
        let words = match len {
            ..SMALLEST_POOLED => vec![0; len.div_ceil(WORD)],
            // Rounding up lets the next, slightly larger block use this buffer too.
            _ => reuse(len).unwrap_or_else(|| vec![0; len.next_multiple_of(1 << (len.ilog2() - 3)) / WORD]),
        };
        Self { words, len }
    }

    pub(crate) fn zeroed(len: usize) -> Self {
        let mut buffer = Self::new(len);
        buffer.bytes_mut().fill(0);
        buffer
    }

    pub(crate) fn of<T: ArrowNativeType>(count: usize) -> Self {
        Self::new(count * size_of::<T>())
    }

    /// An empty buffer that is expected to grow to `len`, which is only a claim so far.
    pub(crate) fn expecting(len: usize) -> Self {
        let idle = if len > TRUSTED_BYTES { reuse(len) } else { None };
        let mut buffer = idle.map_or_else(|| Self::new(len.min(TRUSTED_BYTES)), |words| Self { words, len });
        buffer.len = 0;
        buffer
    }

    pub(crate) fn capacity(&self) -> usize {
        self.words.len() * WORD
    }

    pub(crate) fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub(crate) fn resize(&mut self, len: usize) {
        if len > self.capacity() {
            self.grow(len);
        }
        self.len = len;
    }

    #[cold]
    fn grow(&mut self, len: usize) {
        let capacity = len.max(self.len * 2).max(64);
        if self.len >= TRUSTED_BYTES {
            // At this size the allocator moves pages and copies nothing.
            self.words.resize(capacity.div_ceil(WORD), 0);
        } else {
            let mut larger = Self::new(capacity);
            larger.bytes_mut()[..self.len].copy_from_slice(self.bytes());
            *self = larger;
        }
    }

    #[inline]
    pub(crate) fn bytes(&self) -> &[u8] {
        // SAFETY: `len` never passes the words, which are all initialised.
        unsafe { std::slice::from_raw_parts(self.words.as_ptr().cast(), self.len) }
    }

    #[inline]
    pub(crate) fn bytes_mut(&mut self) -> &mut [u8] {
        self.values_mut()
    }

    #[inline]
    pub(crate) fn values_mut<T: ArrowNativeType>(&mut self) -> &mut [T] {
        const { assert!(align_of::<T>() <= align_of::<Word>()) };
        // SAFETY: as in `bytes`. The words are aligned for `T`, and any bits are a native value.
        unsafe { std::slice::from_raw_parts_mut(self.words.as_mut_ptr().cast(), self.len / size_of::<T>()) }
    }

    pub(crate) fn freeze(mut self) -> Buffer {
        let (start, len) = (NonNull::from(self.words.as_mut_slice()).cast(), self.len);
        // SAFETY: the owner keeps these `len` bytes alive, and nothing can write through it again.
        unsafe { Buffer::from_custom_allocation(start, len, Arc::new(self)) }
    }

    pub(crate) fn into_values<T: ArrowNativeType>(self) -> ScalarBuffer<T> {
        self.freeze().into()
    }
}

impl AsRef<[u8]> for Pooled {
    fn as_ref(&self) -> &[u8] {
        self.bytes()
    }
}

impl Put for Pooled {
    #[inline]
    fn put(&mut self, bytes: &[u8]) {
        let start = self.len;
        self.resize(start + bytes.len());
        self.bytes_mut()[start..].copy_from_slice(bytes);
    }
}

impl Drop for Pooled {
    fn drop(&mut self) {
        let bytes = self.capacity();
        if !(SMALLEST_POOLED..=POOL_BYTES / 2).contains(&bytes) {
            return;
        }
        let Some(mut pool) = pool() else { return };
        pool.idle.push_back(std::mem::take(&mut self.words));
        pool.bytes += bytes;
        while pool.bytes > POOL_BYTES
            && let Some(oldest) = pool.idle.pop_front()
        {
            pool.bytes -= oldest.len() * WORD;
        }
    }
}
