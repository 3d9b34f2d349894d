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
/// As far as LZ4 looks back, so these first bytes show what it can do with the rest.
const TRIAL_BYTES: usize = 64 << 10;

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
    /// Whether the server takes frames of several methods in one insert.
    pub mixes_methods: bool,
}

impl Packer {
    /// Appends the frames of at most [`PLAIN_BYTES`] to `out`.
    pub(super) fn pack(&mut self, plain: &[u8], codec: Compression, out: &mut Pooled) -> Result<()> {
        if codec == Compression::Zstd {
            let zstd = self.zstd.get_or_insert_default();
            zstd.set_compression_level(ZSTD_LEVEL).map_err(failed)?;
            return frame(ZSTD, plain, out, |body| zstd.compress_to_buffer(plain, body).map_err(failed)).map(drop);
        }
        let is_worth_a_trial = self.mixes_methods && plain.len() >= 2 * TRIAL_BYTES;
        let (trial, rest) = plain.split_at(if is_worth_a_trial { TRIAL_BYTES } else { plain.len() });
        let size = lz4_frame(trial, out)?;
        match rest {
            [] => Ok(()),
            // On digits and hashes the search is at its slowest, and saves next to nothing.
            _ if size > trial.len() / 8 * 7 => frame(STORED, rest, out, |body| {
                body[..rest.len()].copy_from_slice(rest);
                Ok(rest.len())
            })
            .map(drop),
            _ => lz4_frame(rest, out).map(drop),
        }
    }
}

fn failed(cause: impl std::fmt::Display) -> Error {
    error!(Value, "cannot compress a block: {cause}")
}

fn lz4_frame(plain: &[u8], out: &mut Pooled) -> Result<usize> {
    frame(LZ4, plain, out, |body| match ascending::compress(plain, body) {
        Some(size) => Ok(size),
        None => lz4_flex::block::compress_into(plain, body).map_err(failed),
    })
}

/// Appends one frame, and returns the size of the body that `fill` wrote.
fn frame(method: u8, plain: &[u8], out: &mut Pooled, fill: impl FnOnce(&mut [u8]) -> Result<usize>) -> Result<usize> {
    let start = out.len();
    let bound = lz4_flex::block::get_maximum_output_size(plain.len()).max(zstd::zstd_safe::compress_bound(plain.len()));
    out.resize(start + HEADER_BYTES + bound);
    let size = fill(&mut out.bytes_mut()[start + HEADER_BYTES..])?;
    out.resize(start + HEADER_BYTES + size);
    let frame = &mut out.bytes_mut()[start..];
    frame[CHECKSUM_BYTES] = method;
    frame[CHECKSUM_BYTES + 1..][..4].copy_from_slice(&(size as u32 + 9).to_le_bytes());
    frame[CHECKSUM_BYTES + 5..][..4].copy_from_slice(&(plain.len() as u32).to_le_bytes());
    let checksum = checksum(frame);
    frame[..CHECKSUM_BYTES].copy_from_slice(&checksum);
    Ok(size)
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
    fn only_what_hardly_shrinks_is_stored() {
        let mut random = fastrand::Rng::with_seed(1);
        let noise: Vec<u8> = (0..PLAIN_BYTES / 2).map(|_| random.u8(..)).collect();
        let words = b"one, two, three".repeat(20_000);
        for (plain, mixes_methods, methods) in
            [(&noise, true, &[LZ4, STORED][..]), (&noise, false, &[LZ4]), (&words, true, &[LZ4, LZ4])]
        {
            let (mut packed, mut unpacked) = (Pooled::default(), Vec::new());
            Packer { mixes_methods, ..Packer::default() }.pack(plain, Compression::Lz4, &mut packed).unwrap();
            let mut rest = packed.bytes();
            for method in methods {
                let frame = rest.split_off(..Sizes::read(rest, &Limits::default()).unwrap().whole).unwrap();
                assert_eq!(frame[CHECKSUM_BYTES], *method);
                unpacked.extend(unpack(frame).unwrap());
            }
            assert!(rest.is_empty() && unpacked == *plain);
        }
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
