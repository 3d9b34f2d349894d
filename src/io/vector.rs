//! The tight loops between the wire's layouts and Arrow's, vectorised for the processor at hand.

use arrow::buffer::{BooleanBuffer, Buffer, ScalarBuffer};
use arrow::datatypes::ArrowNativeType;

use super::Pooled;

/// Runs `work` compiled for AVX2 where the processor has it. Mark the closure `#[inline(always)]`.
#[inline(always)]
pub(crate) fn dispatch<R>(work: impl FnOnce() -> R) -> R {
    #[cfg(target_arch = "x86_64")]
    if std::arch::is_x86_feature_detected!("avx2") {
        #[target_feature(enable = "avx2")]
        fn with_avx2<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
        // SAFETY: the processor has just been seen to have AVX2.
        return unsafe { with_avx2(work) };
    }
    work()
}

#[inline]
pub(crate) fn map<A: Copy, B: ArrowNativeType>(values: &[A], convert: impl Fn(A) -> B) -> ScalarBuffer<B> {
    let mut out = Pooled::of::<B>(values.len());
    let targets = out.values_mut();
    dispatch(
        #[inline(always)]
        || {
            for (target, value) in targets.iter_mut().zip(values) {
                *target = convert(*value);
            }
        },
    );
    out.into_values()
}

/// Whether every value passes. It has no early exit, which would keep it from being vectorised.
#[inline]
pub(crate) fn all<A: Copy>(values: &[A], test: impl Fn(A) -> bool) -> bool {
    dispatch(
        #[inline(always)]
        || values.iter().fold(true, |all, value| all & test(*value)),
    )
}

#[inline]
pub(crate) fn max<A: Copy + Ord + Default>(values: &[A]) -> A {
    dispatch(
        #[inline(always)]
        || values.iter().fold(A::default(), |max, value| max.max(*value)),
    )
}

pub(crate) fn is_ascii(bytes: &[u8]) -> bool {
    bytes.chunks(8 << 10).all(|chunk| max(chunk) < 0x80)
}

/// Packs a byte per row into a bit per row, which is set where `(byte != 0) == set_if_nonzero`.
pub(crate) fn pack_bits(bytes: &[u8], set_if_nonzero: bool) -> BooleanBuffer {
    let flip = if set_if_nonzero { u32::MAX } else { 0 };
    let (groups, tail) = bytes.as_chunks::<32>();
    let mut last = [0; 32];
    last[..tail.len()].copy_from_slice(tail);
    let mut bits = Pooled::of::<u32>(groups.len() + 1);
    let words = bits.values_mut::<u32>();
    for (word, group) in words.iter_mut().zip(groups) {
        *word = equal_bytes(group, 0) ^ flip;
    }
    words[groups.len()] = equal_bytes(&last, 0) ^ flip;
    BooleanBuffer::new(bits.freeze(), 0, bytes.len())
}

/// A bit for each byte that is one of `wanted`.
#[inline(always)]
pub(crate) fn bits_of<const N: usize>(group: &[u8; 32], wanted: [u8; N]) -> u32 {
    wanted.into_iter().fold(0, |bits, byte| bits | equal_bytes(group, byte))
}

/// The first byte that is one of two. It is mostly near, where a call to `memchr` would cost more than the search.
#[inline(always)]
pub(crate) fn find(bytes: &[u8], [one, other]: [u8; 2]) -> Option<usize> {
    match bytes.first_chunk().map(|group| bits_of(group, [one, other])) {
        Some(bits @ 1..) => Some(bits.trailing_zeros() as usize),
        _ => memchr::memchr2(one, other, bytes),
    }
}

#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn equal_bytes(group: &[u8; 32], wanted: u8) -> u32 {
    use std::arch::x86_64::{_mm_cmpeq_epi8, _mm_loadu_si128, _mm_movemask_epi8, _mm_set1_epi8};
    // SAFETY: every x86-64 has SSE2, and each unaligned load reads 16 bytes of `group`.
    let half = |half: &[u8]| unsafe {
        _mm_movemask_epi8(_mm_cmpeq_epi8(_mm_loadu_si128(half.as_ptr().cast()), _mm_set1_epi8(wanted as i8))) as u32
    };
    half(&group[..16]) | half(&group[16..]) << 16
}

#[cfg(not(target_arch = "x86_64"))]
#[inline(always)]
fn equal_bytes(group: &[u8; 32], wanted: u8) -> u32 {
    group.iter().enumerate().fold(0, |bits, (i, byte)| bits | u32::from(*byte == wanted) << i)
}

/// The inverse of [`pack_bits`]: a byte per row, which is 1 where `bit == one_if_set`.
pub(crate) fn unpack_bits(bits: &BooleanBuffer, one_if_set: bool) -> Buffer {
    const ONES: u64 = 0x0101_0101_0101_0101;
    let flip = if one_if_set { 0 } else { ONES };
    let spread = map(&bits.sliced()[..bits.len().div_ceil(8)], |byte| {
        let own_bit = (u64::from(byte) * ONES) & 0x8040_2010_0804_0201;
        (((own_bit + 0x7f * ONES) >> 7) & ONES) ^ flip
    });
    spread.into_inner().slice_with_length(0, bits.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bits_round_trip_at_every_length_and_offset() {
        for len in 0..100 {
            let bytes: Vec<u8> = (0..len).map(|i| [0, 1, 0, 0, 200, 128, 0][i % 7]).collect();
            let expected: Vec<u8> = bytes.iter().map(|byte| u8::from(*byte != 0)).collect();
            for polarity in [false, true] {
                let skipped = len / 3;
                let bits = pack_bits(&bytes, polarity).slice(skipped, len - skipped);
                assert_eq!(unpack_bits(&bits, polarity).as_slice(), &expected[skipped..]);
            }
        }
    }
}
