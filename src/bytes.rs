//! Varints, strings and little-endian numbers, in memory.

use crate::Result;
use crate::error::{bail, error};

/// Reads from a slice, and remembers whether it failed for want of bytes.
#[derive(Clone)]
pub(crate) struct Cursor<'a> {
    rest: &'a [u8],
    missing: u64,
}

impl<'a> Cursor<'a> {
    pub(crate) fn new(bytes: &'a [u8]) -> Self {
        Self { rest: bytes, missing: 0 }
    }

    pub(crate) fn rest(&self) -> &'a [u8] {
        self.rest
    }

    /// How many more bytes the read that failed would have needed.
    pub(crate) fn missing(&self) -> u64 {
        self.missing
    }

    #[inline]
    pub(crate) fn take(&mut self, len: u64) -> Result<&'a [u8]> {
        if len > self.rest.len() as u64 {
            self.missing = len - self.rest.len() as u64;
            bail!(Malformed, "a value ends early");
        }
        let (taken, rest) = self.rest.split_at(len as usize);
        self.rest = rest;
        Ok(taken)
    }

    /// Runs `read` and returns the bytes that it passed over.
    pub(crate) fn span(&mut self, read: impl FnOnce(&mut Self) -> Result<()>) -> Result<&'a [u8]> {
        let start = self.rest;
        read(self)?;
        Ok(&start[..start.len() - self.rest.len()])
    }

    #[inline]
    pub(crate) fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        self.take(N as u64).map(array)
    }

    #[inline]
    pub(crate) fn u8(&mut self) -> Result<u8> {
        Ok(self.take(1)?[0])
    }

    #[inline]
    pub(crate) fn u64(&mut self) -> Result<u64> {
        self.array().map(u64::from_le_bytes)
    }

    #[inline]
    pub(crate) fn varint(&mut self) -> Result<u64> {
        let mut value = 0;
        for shift in (0..64).step_by(7) {
            let byte = self.u8()?;
            if shift == 63 && byte > 1 {
                break;
            }
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(value);
            }
        }
        bail!(Malformed, "a varint does not fit 64 bits")
    }

    #[inline]
    pub(crate) fn string(&mut self) -> Result<&'a [u8]> {
        let len = self.varint()?;
        self.take(len)
    }

    pub(crate) fn utf8(&mut self) -> Result<&'a str> {
        str::from_utf8(self.string()?).map_err(|_| error!(Unsupported, "a name in a type is not valid UTF-8"))
    }

    /// A string that is only shown to people, so that a stray byte does no harm.
    pub(crate) fn message(&mut self) -> Result<String> {
        Ok(String::from_utf8_lossy(self.string()?).into_owned())
    }

    /// A count and that many items. Each item must take at least a byte.
    pub(crate) fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        (0..self.varint()?).map(|_| item(self)).collect()
    }
}

/// The first `N` bytes of a slice that is known to have them.
#[inline]
pub(crate) fn array<const N: usize>(bytes: &[u8]) -> [u8; N] {
    *bytes.first_chunk().expect("the caller checked the length")
}

/// Appends the protocol's basic values.
pub(crate) trait Put {
    fn put(&mut self, bytes: &[u8]);

    #[inline]
    fn put_u8(&mut self, byte: u8) {
        self.put(&[byte]);
    }

    #[inline]
    fn put_u64(&mut self, value: u64) {
        self.put(&value.to_le_bytes());
    }

    #[inline]
    fn put_varint(&mut self, mut value: u64) {
        while value >= 0x80 {
            self.put_u8(value as u8 | 0x80);
            value >>= 7;
        }
        self.put_u8(value as u8);
    }

    #[inline]
    fn put_len(&mut self, len: usize) {
        self.put_varint(len as u64);
    }

    #[inline]
    fn put_string(&mut self, text: impl AsRef<[u8]>) {
        self.put_len(text.as_ref().len());
        self.put(text.as_ref());
    }
}

impl Put for Vec<u8> {
    #[inline]
    fn put(&mut self, bytes: &[u8]) {
        self.extend_from_slice(bytes);
    }
}

/// Short pieces are copied as this many bytes, which takes no call and no branch on their length.
pub(crate) const STRIDE: usize = 16;

/// Appends the first `len` of `bytes`.
#[inline(always)]
pub(crate) fn put_first(bytes: &[u8], len: usize, out: &mut Vec<u8>) {
    match bytes.first_chunk::<STRIDE>() {
        Some(stride) if len <= STRIDE => {
            let end = out.len() + len;
            out.extend_from_slice(stride);
            out.truncate(end);
        }
        _ => out.extend_from_slice(&bytes[..len]),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn varints_round_trip_and_refuse_overflow() {
        for value in [0, 127, 128, 1 << 62, u64::MAX] {
            let mut bytes = Vec::new();
            bytes.put_varint(value);
            assert_eq!(Cursor::new(&bytes).varint().unwrap(), value);
            assert!(Cursor::new(&bytes[..bytes.len() - 1]).varint().is_err());
        }
        assert!(Cursor::new(&[0xff; 11]).varint().is_err());
    }
}
