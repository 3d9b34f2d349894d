//! Compression frames.
//!
//! ```text
//! checksum (16)  method (1)  size (4)  plain size (4)  body (size - 9)
//!                └──────────── the checksum covers all this ─────────┘
//! ```

use std::str::FromStr;

use super::{Pooled, ascending};
use crate::bytes::array;
use crate::error::{bail, error};
use crate::limits::within;
use crate::{Error, Limits, Result};

const CHECKSUM_BYTES: usize = 16;
pub(super) const HEADER_BYTES: usize = CHECKSUM_BYTES + 9;
/// The plain bytes in a frame that we write, as in the server's own.
pub(super) const PLAIN_BYTES: usize = 1 << 20;
const STORED: u8 = 0x02;
const LZ4: u8 = 0x82;
const ZSTD: u8 = 0x90;
const ZSTD_LEVEL: i32 = 1;

/// How blocks are compressed on the wire.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Compression {
    /// Fastest on loopback, and the default there.
    None,
    /// The default for any other host.
    Lz4,
    /// Smaller than LZ4, for several times the CPU.
    Zstd,
}

impl FromStr for Compression {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Ok(match name.to_ascii_lowercase().as_str() {
            "none" => Self::None,
            "lz4" => Self::Lz4,
            "zstd" => Self::Zstd,
            _ => bail!(Usage, "write none, lz4 or zstd"),
        })
    }
}

/// The sizes that a frame's header claims.
pub(super) struct Sizes {
    /// With the header.
    pub whole: usize,
    pub plain: usize,
}

impl Sizes {
    pub(super) fn read(header: &[u8], limits: &Limits) -> Result<Self> {
        let size = |at: usize| {
            within(u32::from_le_bytes(array(&header[at..])).into(), limits.max_frame_bytes, "max_frame_bytes")
                .map_err(|e| e.context("compression frame"))
        };
        let method = header[CHECKSUM_BYTES];
        if ![STORED, LZ4, ZSTD].contains(&method) {
            bail!(Malformed, "a compression frame has the unknown method {method:#04x}");
        }
        let sizes = Self { whole: CHECKSUM_BYTES + size(CHECKSUM_BYTES + 1)?, plain: size(CHECKSUM_BYTES + 5)? };
        // No codec grows its input by more than this. Without the check, a damaged size would
        // have us wait for bytes that never come.
        if !(HEADER_BYTES..=HEADER_BYTES + sizes.plain + sizes.plain / 64 + 128).contains(&sizes.whole) {
            bail!(Malformed, "the sizes of a compression frame contradict each other");
        }
        Ok(sizes)
    }
}

fn checksum(frame: &[u8]) -> [u8; CHECKSUM_BYTES] {
    cityhash_rs::cityhash_102_128(&frame[CHECKSUM_BYTES..]).rotate_right(64).to_le_bytes()
}

#[derive(Default)]
pub(super) struct Unpacker {
    zstd: Option<zstd::bulk::Decompressor<'static>>,
}

impl Unpacker {
    /// Verifies a whole frame and fills `plain`, which has the size that the frame claims.
    pub(super) fn unpack(&mut self, frame: &[u8], plain: &mut [u8]) -> Result<()> {
        // A fuzzer cannot guess checksums, and would never reach the codecs.
        if checksum(frame) != frame[..CHECKSUM_BYTES] && !cfg!(fuzzing) {
            bail!(Malformed, "the checksum of a compression frame does not match, so the data is damaged");
        }
        let body = &frame[HEADER_BYTES..];
        let written = match frame[CHECKSUM_BYTES] {
            LZ4 => lz4_flex::block::decompress_into(body, plain).ok(),
            ZSTD => self.zstd.get_or_insert_default().decompress_to_buffer(body, plain).ok(),
            _ => plain.get_mut(..body.len()).map(|target| target.copy_from_slice(body)).map(|()| body.len()),
        };
        if written != Some(plain.len()) {
            bail!(Malformed, "a compression frame does not unpack to the size that it states");
        }
        Ok(())
    }
}

#[derive(Default)]
pub(super) struct Packer {
    zstd: Option<zstd::bulk::Compressor<'static>>,
}

impl Packer {
    /// Appends one frame to `out`.
    pub(super) fn pack(&mut self, plain: &[u8], codec: Compression, out: &mut Pooled) -> Result<()> {
        let failed = |cause: &dyn std::fmt::Display| error!(Value, "cannot compress a block: {cause}");
        let start = out.len();
        let bound =
            lz4_flex::block::get_maximum_output_size(plain.len()).max(zstd::zstd_safe::compress_bound(plain.len()));
        out.resize(start + HEADER_BYTES + bound);
        let body = &mut out.bytes_mut()[start + HEADER_BYTES..];
        let (method, size) = if codec == Compression::Zstd {
            let zstd = self.zstd.get_or_insert_default();
            let size = zstd.set_compression_level(ZSTD_LEVEL).and_then(|()| zstd.compress_to_buffer(plain, body));
            (ZSTD, size.map_err(|e| failed(&e))?)
        } else if let Some(size) = ascending::compress(plain, body) {
            (LZ4, size)
        } else {
            (LZ4, lz4_flex::block::compress_into(plain, body).map_err(|e| failed(&e))?)
        };
        out.resize(start + HEADER_BYTES + size);
        let frame = &mut out.bytes_mut()[start..];
        frame[CHECKSUM_BYTES] = method;
        frame[CHECKSUM_BYTES + 1..][..4].copy_from_slice(&(size as u32 + 9).to_le_bytes());
        frame[CHECKSUM_BYTES + 5..][..4].copy_from_slice(&(plain.len() as u32).to_le_bytes());
        let checksum = checksum(frame);
        frame[..CHECKSUM_BYTES].copy_from_slice(&checksum);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn unpack(frame: &[u8]) -> Result<Vec<u8>> {
        let mut plain = vec![0; Sizes::read(frame, &Limits::default())?.plain];
        Unpacker::default().unpack(frame, &mut plain).map(|()| plain)
    }

    #[test]
    fn reads_a_stored_frame_of_the_server() {
        let frame = b"\xbb\x94\x89\xa1\xc1\x69\xe9\x00\xec\xaf\xf1\x68\x95\x6a\x64\x74\
                      \x02\x13\0\0\0\x0a\0\0\0\x01\x00\x02\xff\xff\xff\xff\0\0\0";
        assert_eq!(unpack(frame).unwrap(), frame[HEADER_BYTES..]);
    }

    #[test]
    fn any_flipped_byte_is_noticed() {
        for codec in [Compression::Lz4, Compression::Zstd] {
            let (plain, mut frame) = (b"abcd".repeat(50), Pooled::default());
            Packer::default().pack(&plain, codec, &mut frame).unwrap();
            assert_eq!(unpack(frame.bytes()).unwrap(), plain);
            for at in 0..frame.len() {
                let mut damaged = frame.bytes().to_vec();
                damaged[at] ^= 0xff;
                assert!(unpack(&damaged).is_err(), "byte {at}");
            }
        }
    }
}
