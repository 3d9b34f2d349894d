//! String, in its two layouts.
//!
//! ```text
//! ["ab", "", "c"]    offsets and blob    u64 2 | u64 2 | u64 3 | 61 62 63
//!                    length-prefixed     02 61 62 | 00 | 01 63
//! ```

use arrow::buffer::Buffer;

use super::{Offsets, OffsetsBuilder, Reader, Writer};
use crate::Result;
use crate::bytes::{Cursor, Put};
use crate::io::{Output, Pooled, vector};
use crate::limits::within;
use crate::protocol::revision::Gate;

/// Short strings are copied as this many bytes, which takes no call and no branch on their length.
const STRIDE: usize = 32;
/// A length below this takes one byte.
const SHORT: usize = 0x80;

#[derive(Clone, Debug)]
pub(crate) struct Strings {
    pub offsets: Offsets,
    bytes: Buffer,
    /// Known only after a read that has checked the bytes. `unsafe` code relies on it, so they cannot be replaced.
    is_ascii: Option<bool>,
}

impl Strings {
    pub(crate) fn new(offsets: Offsets, bytes: Buffer) -> Self {
        Self { offsets, bytes, is_ascii: None }
    }

    #[inline]
    pub(crate) fn bytes(&self) -> &Buffer {
        &self.bytes
    }

    pub(crate) fn is_ascii(&self) -> bool {
        self.is_ascii.unwrap_or_else(|| vector::is_ascii(&self.bytes))
    }

    #[inline]
    pub(crate) fn value(&self, row: usize) -> &[u8] {
        &self.bytes[self.offsets.range(row)]
    }

    pub(crate) fn iter(&self) -> impl ExactSizeIterator<Item = &[u8]> {
        self.offsets.ranges().map(|range| &self.bytes[range])
    }

    /// Copies a value to `at`, and may overwrite what follows it there.
    #[inline(always)]
    pub(super) fn copy_value(&self, row: usize, target: &mut [u8], at: usize) {
        let range = self.offsets.range(row);
        match (self.bytes[range.start..].first_chunk::<STRIDE>(), target[at..].first_chunk_mut::<STRIDE>()) {
            (Some(stride), Some(spare)) if range.len() <= STRIDE => *spare = *stride,
            _ => target[at..at + range.len()].copy_from_slice(&self.bytes[range]),
        }
    }

    /// Copies values whose total size is known to be reasonable.
    pub(crate) fn gather<'a>(values: impl ExactSizeIterator<Item = &'a [u8]> + Clone) -> Self {
        let offsets = Offsets::from_lengths(values.clone().map(<[u8]>::len));
        let mut bytes = Pooled::new(offsets.total());
        let target = bytes.bytes_mut();
        values.zip(offsets.ranges()).for_each(|(value, range)| target[range].copy_from_slice(value));
        Self::new(offsets, bytes.freeze())
    }
}

/// Collects strings that are written piece by piece.
pub(crate) struct StringsBuilder {
    offsets: OffsetsBuilder,
    pub bytes: Vec<u8>,
}

impl StringsBuilder {
    pub(crate) fn new(rows: usize) -> Self {
        Self { offsets: OffsetsBuilder::new(rows), bytes: Vec::new() }
    }

    /// Ends the value that has been appended to `bytes`.
    #[inline]
    pub(crate) fn end_value(&mut self) {
        self.offsets.push(self.bytes.len());
    }

    pub(crate) fn finish(self) -> Strings {
        Strings::new(self.offsets.finish(), Buffer::from_vec(self.bytes))
    }
}

pub(super) async fn read(reader: &mut Reader<'_>, rows: usize) -> Result<Strings> {
    if !reader.dialect.revision.has(Gate::StringOffsets) {
        return read_prefixed(reader, rows).await;
    }
    let offsets = Offsets::read(reader, rows).await?;
    let limit = reader.input.limits().max_string_bytes;
    if offsets.total() > limit {
        offsets.ranges().try_for_each(|range| within(range.len() as u64, limit, "max_string_bytes").map(drop))?;
    }
    let (bytes, is_ascii) = reader.input.read_text(reader.budget.charge(offsets.total(), 1)?).await?;
    Ok(Strings { offsets, bytes: bytes.freeze(), is_ascii: Some(is_ascii) })
}

pub(super) async fn read_prefixed(reader: &mut Reader<'_>, rows: usize) -> Result<Strings> {
    let mut offsets = Pooled::expecting(8 + reader.budget.charge(rows, 8)?);
    offsets.put_u64(0);
    let (mut bytes, mut done) = (Pooled::default(), 0);
    let limit = reader.input.limits().max_string_bytes;
    while done < rows {
        reader.input.fill().await?;
        let (window, before) = (reader.input.buffered(), bytes.len());
        let room = (rows - done).min(window.len());
        offsets.resize(8 * (1 + done + room));
        let (count, used) = split(window, limit, &mut offsets.values_mut()[1 + done..], &mut bytes);
        reader.budget.charge(bytes.len() - before, 1)?;
        reader.input.consume(used);
        done += count;
        offsets.resize(8 * (1 + done));
        if count < room {
            // This value goes on past the window.
            let len = within(reader.input.varint().await?, limit, "max_string_bytes")?;
            reader.input.append(&mut bytes, reader.budget.charge(len, 1)?).await?;
            offsets.put_u64(bytes.len() as u64);
            done += 1;
        }
        if before == 0 && done < rows {
            // Guess the size from the first values, to spare the copies of growing.
            let mut expected = Pooled::expecting((bytes.len() / done + 1).saturating_mul(rows + rows / 8));
            expected.put(bytes.bytes());
            bytes = expected;
        }
    }
    // SAFETY: after the 0, each offset is the size of the values so far, which `split` and this loop only add to.
    let offsets = unsafe { Offsets::new_unchecked(offsets) };
    Ok(Strings::new(offsets, bytes.freeze()))
}

/// Moves whole values from `window` to `bytes`. Returns their number and the bytes that they took.
fn split(window: &[u8], limit: usize, ends: &mut [i64], bytes: &mut Pooled) -> (usize, usize) {
    let (mut end, mut at, mut count) = (bytes.len(), 0, 0);
    // No more than the values can need, so that a small column does not hold a whole window.
    let mut room = window.len().min(ends.len().saturating_mul(SHORT));
    bytes.resize(end + room + SHORT);
    while count < ends.len() {
        (count, at, end) = vector::dispatch(
            #[inline(always)]
            || split_short(window, limit, ends, bytes.bytes_mut(), (count, at, end)),
        );
        let mut cursor = Cursor::new(&window[at..]);
        let Some(value) = cursor.string().ok().filter(|value| count < ends.len() && value.len() <= limit) else {
            break;
        };
        if end + value.len() + SHORT > bytes.len() {
            room = (2 * room).max(value.len());
            bytes.resize(end + room + SHORT);
        }
        bytes.bytes_mut()[end..][..value.len()].copy_from_slice(value);
        (at, end) = (window.len() - cursor.rest().len(), end + value.len());
        ends[count] = end as i64;
        count += 1;
    }
    bytes.resize(end);
    (count, at)
}

/// Goes on from so many values, bytes of `window` and bytes of `target`, while lengths take one byte.
///
/// Each position depends on the length before it, so nothing else may stand in that chain.
#[inline(always)]
fn split_short(
    window: &[u8],
    limit: usize,
    ends: &mut [i64],
    target: &mut [u8],
    (count, mut at, mut end): (usize, usize, usize),
) -> (usize, usize, usize) {
    let (longest, mut done) = (limit.min(SHORT - 1), count);
    for slot in &mut ends[count..] {
        let Some([len, value @ ..]) = window.get(at..).and_then(<[u8]>::first_chunk::<{ 1 + SHORT }>) else { break };
        let Some(spare) = target.get_mut(end..).and_then(<[u8]>::first_chunk_mut::<SHORT>) else { break };
        let len = usize::from(*len);
        if len > longest {
            break;
        }
        spare[..16].copy_from_slice(&value[..16]);
        if len > 16 {
            spare[16..].copy_from_slice(&value[16..]);
        }
        (at, end, done) = (at + 1 + len, end + len, done + 1);
        *slot = end as i64;
    }
    (done, at, end)
}

pub(super) fn write(writer: &mut Writer<'_>, strings: &Strings) {
    if !writer.dialect.revision.has(Gate::StringOffsets) {
        return write_prefixed(writer.out, strings);
    }
    strings.offsets.write(writer.out);
    writer.out.put_buffer(&strings.bytes);
}

pub(super) fn write_prefixed(out: &mut Output, strings: &Strings) {
    let blob = strings.bytes.as_slice();
    // A length takes one byte, and less than one more for each 64 that it counts.
    let mut encoded = Pooled::new(blob.len() + blob.len() / 64 + strings.offsets.len() + STRIDE);
    let (target, mut at) = (encoded.bytes_mut(), 0);
    for range in strings.offsets.ranges() {
        let mut len = range.len();
        while len >= 0x80 {
            (target[at], at, len) = (len as u8 | 0x80, at + 1, len >> 7);
        }
        (target[at], at) = (len as u8, at + 1);
        match blob[range.start..].first_chunk::<STRIDE>() {
            Some(stride) if range.len() <= STRIDE => target[at..at + STRIDE].copy_from_slice(stride),
            _ => target[at..at + range.len()].copy_from_slice(&blob[range.clone()]),
        }
        at += range.len();
    }
    encoded.resize(at);
    out.put_buffer(&encoded.freeze());
}
