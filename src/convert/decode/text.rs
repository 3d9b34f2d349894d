//! Strings in each of Arrow's layouts. All of them keep the bytes where they were read.

use std::sync::Arc;

use arrow::array::builder::make_view;
use arrow::array::{ArrayRef, BinaryArray, GenericStringArray, OffsetSizeTrait, StringViewArray};
use arrow::datatypes::DataType;

use crate::error::{bail, error};
use crate::io::Pooled;
use crate::limits::Budget;
use crate::native::column::Strings;
use crate::{Error, Result};

pub(super) fn decode(strings: &Strings, target: &DataType, budget: &mut Budget) -> Result<ArrayRef> {
    match target {
        DataType::Utf8 => utf8::<i32>(strings),
        DataType::LargeUtf8 => utf8::<i64>(strings),
        DataType::Utf8View => views(strings, budget),
        _ => {
            let offsets = strings.offsets.to_arrow().ok_or_else(too_large)?;
            Ok(Arc::new(BinaryArray::try_new(offsets, strings.bytes().clone(), None)?))
        }
    }
}

fn too_large() -> Error {
    error!(Limit, "one block holds more than 2 GiB of strings; read with strings=large, or lower max_block_size")
}

/// Checks that the offsets end with the bytes, and that each value is UTF-8 by itself.
fn check_utf8(strings: &Strings) -> Result<()> {
    let bytes = strings.bytes().as_slice();
    assert_eq!(strings.offsets.total(), bytes.len(), "the bytes are read for their offsets");
    let starts_a_character = |at: usize| bytes.get(at).is_none_or(|byte| (*byte as i8) >= -0x40);
    if strings.is_ascii()
        || simdutf8::basic::from_utf8(bytes).is_ok()
            && strings.offsets.ranges().all(|range| starts_a_character(range.start))
    {
        return Ok(());
    }
    bail!(Value, "a string is not valid UTF-8; read it with strings=binary, or select toValidUTF8(…)")
}

fn utf8<O: OffsetSizeTrait>(strings: &Strings) -> Result<ArrayRef> {
    let offsets = strings.offsets.to_arrow::<O>().ok_or_else(too_large)?;
    check_utf8(strings)?;
    // SAFETY: `check_utf8` has shown that the offsets end with the bytes, and that each value is UTF-8.
    Ok(Arc::new(unsafe { GenericStringArray::new_unchecked(offsets, strings.bytes().clone(), None) }))
}

/// For each length, the bits of a view that hold so many of the value's bytes.
const INLINE_MASKS: [u128; 13] = {
    let (mut masks, mut len) = ([0; 13], 0);
    while len < masks.len() {
        masks[len] = ((1 << (8 * len)) - 1) << 32;
        len += 1;
    }
    masks
};

fn views(strings: &Strings, budget: &mut Budget) -> Result<ArrayRef> {
    let bytes = strings.bytes().as_slice();
    i32::try_from(bytes.len()).map_err(|_| too_large())?;
    check_utf8(strings)?;
    let mut views = Pooled::new(budget.charge(strings.offsets.len(), 16)?);
    for (view, range) in views.values_mut::<u128>().iter_mut().zip(strings.offsets.ranges()) {
        // With the four bytes before it, a value lies where its view has it, and only the rest has to be masked.
        let around = bytes.get(range.start.wrapping_sub(4)..).and_then(<[u8]>::first_chunk);
        *view = match (around.copied().map(u128::from_le_bytes), range.len()) {
            (Some(around), len @ ..=12) => around & INLINE_MASKS[len] | len as u128,
            (Some(around), len) => (range.start as u128) << 96 | around & INLINE_MASKS[4] | len as u128,
            (None, _) => make_view(&bytes[range.clone()], 0, range.start as u32),
        };
    }
    // SAFETY: each view holds or points at one value of buffer 0, and `check_utf8` has passed them.
    Ok(Arc::new(unsafe { StringViewArray::new_unchecked(views.into_values(), vec![strings.bytes().clone()], None) }))
}
