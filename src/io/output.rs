//! Bytes to write, as a list of buffers, so that large columns are sent from Arrow's own memory.

use arrow::buffer::Buffer;

use super::Pooled;
use crate::bytes::Put;

/// Smaller buffers are cheaper to copy than to list.
const SHARED_BYTES: usize = 8 << 10;

#[derive(Default)]
pub(crate) struct Output {
    parts: Vec<Buffer>,
    tail: Pooled,
}

impl Output {
    pub(crate) fn put_buffer(&mut self, buffer: &Buffer) {
        if buffer.len() < SHARED_BYTES {
            return self.put(buffer);
        }
        self.close_tail();
        self.parts.push(buffer.clone());
    }

    pub(crate) fn into_parts(mut self) -> Vec<Buffer> {
        self.close_tail();
        self.parts
    }

    fn close_tail(&mut self) {
        if self.tail.len() > 0 {
            self.parts.push(std::mem::take(&mut self.tail).freeze());
        }
    }
}

impl Put for Output {
    #[inline]
    fn put(&mut self, bytes: &[u8]) {
        self.tail.put(bytes);
    }
}
