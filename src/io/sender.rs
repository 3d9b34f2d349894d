//! Writes packets to a socket, with compression frames and chunks where they apply.

use std::io::{self, IoSlice};
use std::time::Duration;

use arrow::buffer::Buffer;
use futures::FutureExt;
use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio::task::unconstrained;

use super::frame::{PLAIN_BYTES, Packer};
use super::{Compression, Pooled};
use crate::bytes::Put;
use crate::error::error;
use crate::{Error, ErrorKind, Result};

/// Frames are sent once they add up to this, so that the server unpacks while we pack.
const FLUSH_BYTES: usize = 256 << 10;

pub(crate) struct Sender {
    writer: Box<dyn AsyncWrite + Send + Unpin>,
    timeout: Duration,
    chunked: bool,
    packer: Packer,
    /// Packets that wait for the next write, already in their chunks.
    queued: Vec<u8>,
    mid_packet: bool,
}

impl Sender {
    pub(crate) fn new(writer: impl AsyncWrite + Send + Unpin + 'static, timeout: Duration) -> Self {
        let (packer, queued) = Default::default();
        Self { writer: Box::new(writer), timeout, chunked: false, packer, queued, mid_packet: false }
    }

    pub(crate) fn use_chunks(&mut self) {
        self.chunked = true;
    }

    /// Lets bytes that hardly shrink go uncompressed.
    pub(crate) fn mix_methods(&mut self) {
        self.packer.mixes_methods = true;
    }

    /// Whether a write failed or was dropped, so that no other packet can follow.
    pub(crate) fn is_mid_packet(&self) -> bool {
        self.mid_packet
    }

    /// Holds a packet back, so that it shares a write with the next one.
    pub(crate) fn queue(&mut self, packet: &[u8]) {
        if self.chunked {
            self.queued.put(&(packet.len() as u32).to_le_bytes());
        }
        self.queued.put(packet);
        if self.chunked {
            self.queued.put(&[0; 4]);
        }
    }

    /// Sends a packet without a block.
    pub(crate) async fn send(&mut self, packet: &[u8]) -> Result<()> {
        self.send_with_block(packet, &[], Compression::None).await
    }

    /// Sends `head` as it is, then `block` in frames.
    pub(crate) async fn send_with_block(&mut self, head: &[u8], block: &[Buffer], codec: Compression) -> Result<()> {
        self.mid_packet = true;
        if codec == Compression::None {
            let parts = block.iter().flat_map(|part| part.chunks(u32::MAX as usize));
            self.write([head].into_iter().chain(parts).collect(), true).await?;
        } else {
            let mut frames = Pooled::default();
            frames.put(head);
            for plain in block.iter().flat_map(|part| part.chunks(PLAIN_BYTES)) {
                if frames.len() >= FLUSH_BYTES {
                    self.write(vec![frames.bytes()], false).await?;
                    frames.resize(0);
                }
                self.packer.pack(plain, codec, &mut frames)?;
            }
            self.write(vec![frames.bytes()], true).await?;
        }
        self.mid_packet = false;
        Ok(())
    }

    async fn write(&mut self, parts: Vec<&[u8]>, ends_packet: bool) -> Result<()> {
        let queued = std::mem::take(&mut self.queued);
        let sizes: Vec<_> = parts.iter().map(|part| (part.len() as u32).to_le_bytes()).collect();
        let mut slices = vec![IoSlice::new(&queued)];
        for (part, size) in parts.iter().zip(&sizes) {
            if self.chunked {
                slices.push(IoSlice::new(size));
            }
            slices.push(IoSlice::new(part));
        }
        if self.chunked && ends_packet {
            slices.push(IoSlice::new(&[0; 4]));
        }
        let mut rest = &mut slices[usize::from(queued.is_empty())..];
        while !rest.is_empty() {
            match in_time(self.timeout, self.writer.write_vectored(rest)).await? {
                0 => return Err(broken(io::ErrorKind::WriteZero.into())),
                written => IoSlice::advance_slices(&mut rest, written),
            }
        }
        in_time(self.timeout, self.writer.flush()).await
    }

    /// Sends a last packet if the socket takes it at once. It needs no runtime, so `Drop` can call it.
    pub(crate) fn send_last(&mut self, packet: &[u8]) {
        if !self.mid_packet {
            self.queued.clear();
            self.queue(packet);
            let _ = unconstrained(self.writer.write_all(&self.queued)).now_or_never();
            let _ = unconstrained(self.writer.flush()).now_or_never();
        }
    }
}

async fn in_time<T>(limit: Duration, write: impl Future<Output = io::Result<T>>) -> Result<T> {
    let result = tokio::time::timeout(limit, write).await;
    result
        .map_err(|_| error!(Timeout, "timed out: the server took no data for {limit:?} (send_timeout)"))?
        .map_err(broken)
}

fn broken(error: io::Error) -> Error {
    Error::wrap(ErrorKind::Connection, error).context("the connection broke")
}
