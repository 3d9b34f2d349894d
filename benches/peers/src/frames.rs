//! The floor under compression: a client that only receives, checksums and decompresses each frame.
//!
//! ```text
//! checksum (16)  method (1)  size (4)  plain size (4)  body (size - 9)
//! ```

use std::hint::black_box;
use std::io::{self, Read};

use crate::Result;
use crate::drain::{EMPTY_BLOCK, exchange, query};
use crate::timing::Cost;

const HEADER: usize = 25;
const LARGEST_FRAME: usize = 9 << 17;

fn checksum(frame: &[u8]) -> [u8; 16] {
    cityhash_rs::cityhash_102_128(frame).rotate_right(64).to_le_bytes()
}

pub fn unpack_reply(port: u16, sql: &str, codec: &str, expected: u64) -> Result<Cost> {
    let stored = [&[0x02, 19, 0, 0, 0, 10, 0, 0, 0][..], &EMPTY_BLOCK].concat();
    let query = query(sql, Some(&codec.to_uppercase()), &[&checksum(&stored)[..], &stored].concat());
    let mut unpacker = Unpacker {
        method: if codec == "lz4" { 0x82 } else { 0x90 },
        zstd: zstd::bulk::Decompressor::new()?,
        plain: vec![0; LARGEST_FRAME],
        framed_bytes: 0,
    };
    let (mut buffer, mut start, mut end) = (vec![0; 4 * LARGEST_FRAME], 0, 0);
    let cost = exchange(port, &query, expected, |socket| {
        if buffer.len() - start < LARGEST_FRAME || end - start < HEADER {
            buffer.copy_within(start..end, 0);
            (start, end) = (0, end - start);
        }
        let len = socket.read(&mut buffer[end..start + LARGEST_FRAME])?;
        end += len;
        start += unpacker.unpack(&buffer[start..end])?;
        Ok((len, buffer[end.saturating_sub(1)]))
    })?;
    if unpacker.framed_bytes < expected - expected / 20 {
        return Err("the floor missed frames".into());
    }
    Ok(cost)
}

struct Unpacker {
    method: u8,
    zstd: zstd::bulk::Decompressor<'static>,
    plain: Vec<u8>,
    framed_bytes: u64,
}

impl Unpacker {
    /// Unpacks the whole frames, steps over the few bytes of packets between them, and returns how far it came.
    fn unpack(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut at = 0;
        while let Some(header) = bytes[at..].first_chunk::<HEADER>() {
            let size = |at: usize| u32::from_le_bytes([0, 1, 2, 3].map(|byte| header[at + byte])) as usize;
            let (whole, plain) = (16 + size(17), size(21));
            if header[16] != self.method || !(HEADER..=LARGEST_FRAME).contains(&whole) || plain > LARGEST_FRAME {
                at += 1;
                continue;
            }
            let Some(frame) = bytes.get(at..at + whole) else { break };
            if checksum(&frame[16..]) != frame[..16] {
                return Err(io::Error::other("a checksum does not match"));
            }
            let (body, plain) = (&frame[HEADER..], &mut self.plain[..plain]);
            black_box(match self.method {
                0x82 => lz4_flex::block::decompress_into(body, plain).map_err(io::Error::other)?,
                _ => self.zstd.decompress_to_buffer(body, plain)?,
            });
            (at, self.framed_bytes) = (at + whole, self.framed_bytes + whole as u64);
        }
        Ok(at)
    }
}
