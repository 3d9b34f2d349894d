//! QBit(T, N): vectors as bit planes, top bit first. A plane has `ceil(N / 8)` bytes per row,
//! a big-endian number whose bit `i` belongs to element `i`. With a stride, each group of that
//! many elements has planes of its own.
//!
//! ```text
//! [1, -2, 3] as QBit(Int8, 3)    02 02 02 02 02 02 06 05
//! ```

use super::{Column, Fixed, Reader, Writer};
use crate::Result;
use crate::io::Pooled;
use crate::types::Type;

#[derive(Clone, Copy)]
pub(super) struct Shape {
    element_bytes: usize,
    len: usize,
    stride: usize,
}

impl Shape {
    pub(super) fn new(element: &Type, len: usize, stride: usize) -> Self {
        Self { element_bytes: element.width().unwrap_or(1), len, stride }
    }

    fn vector_bytes(self) -> usize {
        self.len * self.element_bytes
    }

    fn plane_bytes_per_row(self) -> usize {
        self.len / self.stride * self.element_bytes * 8 * self.stride.div_ceil(8)
    }

    /// Calls `visit` with the position of each bit in the planes, and its position in the vectors.
    fn for_each_bit(self, rows: usize, mut visit: impl FnMut(usize, usize)) {
        let (bits, row_bytes) = (self.element_bytes * 8, self.stride.div_ceil(8));
        for plane in 0..self.len / self.stride * bits {
            let (first, bit) = (plane / bits * self.stride, bits - 1 - plane % bits);
            for row in 0..rows {
                let last_byte = (plane * rows + row + 1) * row_bytes - 1;
                for i in 0..self.stride {
                    visit((last_byte - i / 8) * 8 + i % 8, (row * self.len + first + i) * bits + bit);
                }
            }
        }
    }
}

#[inline]
fn copy_bit(from: &[u8], source: usize, to: &mut [u8], target: usize) {
    to[target / 8] |= (from[source / 8] >> (source % 8) & 1) << (target % 8);
}

pub(super) async fn read(reader: &mut Reader<'_>, shape: Shape, rows: usize) -> Result<Column> {
    let planes = reader.buffer(rows, shape.plane_bytes_per_row()).await?;
    let mut vectors = Pooled::zeroed(reader.budget.charge(rows, shape.vector_bytes())?);
    if rows > 0 {
        let (from, to) = (planes.bytes(), vectors.bytes_mut());
        shape.for_each_bit(rows, |in_planes, in_vectors| copy_bit(from, in_planes, to, in_vectors));
    }
    Ok(Column::Fixed(Fixed { width: shape.vector_bytes(), bytes: vectors.freeze() }))
}

pub(super) fn write(writer: &mut Writer<'_>, shape: Shape, vectors: &Fixed) {
    let mut planes = Pooled::zeroed(vectors.len() * shape.plane_bytes_per_row());
    let (from, to) = (vectors.bytes.as_slice(), planes.bytes_mut());
    shape.for_each_bit(vectors.len(), |in_planes, in_vectors| copy_bit(from, in_vectors, to, in_planes));
    writer.out.put_buffer(&planes.freeze());
}
