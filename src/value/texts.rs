//! The texts of some rows of one column, back to back.

use std::ops::Range;

use crate::Result;
use crate::bytes::{Put, STRIDE};

/// An encoder writes nothing for NULL, whose spelling depends on where it stands.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Wrote {
    Value,
    Null,
}

#[derive(Default)]
pub(crate) struct Texts {
    /// With room behind them for a stride.
    bytes: Vec<u8>,
    /// A 0, then the end of each.
    ends: Vec<usize>,
    /// The positions of the NULLs, which have no text.
    nulls: Vec<usize>,
}

impl Texts {
    #[inline(always)]
    pub(crate) fn fill(
        &mut self,
        rows: Range<usize>,
        mut write: impl FnMut(usize, &mut Vec<u8>) -> Result<Wrote>,
    ) -> Result<()> {
        // As a local, its length can stay in a register.
        let mut bytes = std::mem::take(&mut self.bytes);
        bytes.clear();
        self.nulls.clear();
        self.ends.resize(1 + rows.len(), 0);
        for (at, end) in self.ends[1..].iter_mut().enumerate() {
            if write(rows.start + at, &mut bytes)? == Wrote::Null {
                self.nulls.push(at);
            }
            *end = bytes.len();
        }
        bytes.put(&[0; STRIDE]);
        self.bytes = bytes;
        Ok(())
    }

    /// All of the text.
    pub(crate) fn bytes(&self) -> &[u8] {
        &self.bytes[..self.ends.last().copied().unwrap_or(0)]
    }

    /// The bytes with their spare room, and where each text starts and ends.
    pub(crate) fn parts(&self) -> (&[u8], &[usize]) {
        (&self.bytes, &self.ends)
    }

    pub(crate) fn has_null(&self) -> bool {
        !self.nulls.is_empty()
    }

    /// Whether a value that is not NULL has no text either.
    pub(crate) fn has_empty(&self) -> bool {
        self.ends.iter().zip(&self.ends[1..]).filter(|(start, end)| start == end).count() > self.nulls.len()
    }

    /// Replaces these texts by what `write` makes of each of `others`, given its bytes from there on and its length.
    #[inline(always)]
    pub(crate) fn respell(
        &mut self,
        others: &Self,
        null: &[u8],
        mut write: impl FnMut(&[u8], usize, &mut Vec<u8>),
    ) -> Result<()> {
        let mut nulls = others.nulls.iter().peekable();
        self.fill(
            0..others.ends.len() - 1,
            #[inline(always)]
            |at, out| {
                match nulls.next_if_eq(&&at) {
                    Some(_) => out.put(null),
                    None => write(&others.bytes[others.ends[at]..], others.ends[at + 1] - others.ends[at], out),
                }
                Ok(Wrote::Value)
            },
        )
    }
}
