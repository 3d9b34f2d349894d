//! One reader for sockets, files and object stores, which hands large reads to their buffer.

use std::time::Duration;

use futures::FutureExt;
use tokio::io::{AsyncRead, AsyncReadExt};

use super::Pooled;
use super::chunked::Dechunker;
use super::frame::{self, Sizes, Unpacker};
use crate::bytes::{Cursor, Put};
use crate::error::{bail, error};
use crate::limits::within;
use crate::{Error, ErrorKind, Limits, Result};

/// What is read ahead after a large column. Little, since another large one usually follows.
const SMALLEST_READ: usize = 4 << 10;
/// What is read ahead after a run of small values.
const LARGEST_READ: usize = 256 << 10;
/// From this size, a read of its own is cheaper than a copy.
const IN_PLACE_BYTES: usize = 16 << 10;
const TEXT_PIECE_BYTES: usize = 256 << 10;

/// How the bytes of a reply reached their buffers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ByteCounts {
    /// Bytes from the network, before decompression.
    pub received: u64,
    /// Bytes that were read or decompressed straight into a column's buffer.
    pub in_place: u64,
    /// Bytes that passed through the read buffer first.
    pub copied: u64,
}

impl std::ops::AddAssign for ByteCounts {
    fn add_assign(&mut self, more: Self) {
        self.received += more.received;
        self.in_place += more.in_place;
        self.copied += more.copied;
    }
}

/// Decides how a failed read is reported.
#[derive(Clone, Copy)]
pub(crate) enum Origin {
    Server,
    File,
}

struct ByteStream {
    reader: Box<dyn AsyncRead + Send + Unpin>,
    origin: Origin,
    timeout: Option<Duration>,
    received: u64,
}

impl ByteStream {
    async fn read_or_end(&mut self, into: &mut [u8]) -> Result<usize> {
        let len = self.reader.read(into).await.map_err(|e| match self.origin {
            Origin::Server => Error::wrap(ErrorKind::Connection, e).context("the connection broke"),
            Origin::File => Error::wrap(ErrorKind::Storage, e),
        })?;
        self.received += len as u64;
        Ok(len)
    }

    async fn read(&mut self, into: &mut [u8]) -> Result<usize> {
        let len = match self.timeout {
            Some(limit) => tokio::time::timeout(limit, self.read_or_end(into)).await.map_err(|_| silence(limit))??,
            None => self.read_or_end(into).await?,
        };
        match (len, self.origin) {
            (0, Origin::Server) => bail!(Connection, "the server closed the connection before its reply was complete"),
            (0, Origin::File) => bail!(Malformed, "the file ends in the middle of a block"),
            (len, _) => Ok(len),
        }
    }
}

/// The error for a server that stays silent.
fn silence(limit: Duration) -> Error {
    error!(Timeout, "timed out: the server sent nothing for {limit:?} (receive_timeout)")
}

/// Bytes that were read ahead.
#[derive(Default)]
struct Window {
    buffer: Pooled,
    start: usize,
    end: usize,
}

impl Window {
    #[inline]
    fn bytes(&self) -> &[u8] {
        &self.buffer.bytes()[self.start..self.end]
    }

    /// Forgets the old bytes and offers room for `len` new ones.
    fn reset(&mut self, len: usize) -> &mut [u8] {
        (self.start, self.end) = (0, 0);
        self.buffer.resize(0);
        self.buffer.resize(len);
        self.buffer.bytes_mut()
    }

    fn drain_into(&mut self, into: &mut [u8]) -> usize {
        let len = into.len().min(self.end - self.start);
        into[..len].copy_from_slice(&self.bytes()[..len]);
        self.start += len;
        len
    }
}

/// The source with its read-ahead, below any compression.
struct Buffered {
    source: ByteStream,
    window: Window,
    next_read: usize,
}

impl Buffered {
    fn room(&mut self) -> usize {
        let room = self.next_read;
        // Only a read that filled its room shows that more was waiting.
        if self.window.end == self.window.buffer.len() {
            self.next_read = (room * 2).min(LARGEST_READ);
        }
        room
    }

    async fn fill(&mut self) -> Result<()> {
        let room = self.room();
        self.window.end = self.source.read(self.window.reset(room)).await?;
        Ok(())
    }

    /// Returns how many of the bytes were read in place.
    async fn read_exact(&mut self, into: &mut [u8]) -> Result<usize> {
        let (mut filled, mut in_place) = (self.window.drain_into(into), 0);
        while filled < into.len() {
            if into.len() >= IN_PLACE_BYTES {
                let len = self.source.read(&mut into[filled..]).await?;
                (filled, in_place, self.next_read) = (filled + len, in_place + len, SMALLEST_READ);
            } else {
                self.fill().await?;
                filled += self.window.drain_into(&mut into[filled..]);
            }
        }
        Ok(in_place)
    }

    /// Fills `buffer` from `start` to `len`. It grows only as the bytes arrive.
    async fn read_claimed(&mut self, buffer: &mut Pooled, mut start: usize, len: usize) -> Result<()> {
        while start < len {
            buffer.resize(len.min(buffer.len().max(start * 2).max(2 * frame::PLAIN_BYTES)));
            self.read_exact(&mut buffer.bytes_mut()[start..]).await?;
            start = buffer.len();
        }
        Ok(())
    }
}

pub(crate) struct Input {
    raw: Buffered,
    /// Whether the next bytes lie inside compression frames.
    framed: bool,
    frame: Pooled,
    plain: Window,
    unpacker: Unpacker,
    limits: Limits,
    counts: ByteCounts,
}

impl Input {
    pub(crate) fn new(reader: impl AsyncRead + Send + Unpin + 'static, origin: Origin, limits: Limits) -> Self {
        let source = ByteStream { reader: Box::new(reader), origin, timeout: None, received: 0 };
        Self {
            raw: Buffered { source, window: Window::default(), next_read: SMALLEST_READ },
            framed: false,
            frame: Pooled::default(),
            plain: Window::default(),
            unpacker: Unpacker::default(),
            limits,
            counts: ByteCounts::default(),
        }
    }

    pub(crate) fn limits(&self) -> &Limits {
        &self.limits
    }

    pub(crate) fn set_timeout(&mut self, timeout: Option<Duration>) {
        self.raw.source.timeout = timeout;
    }

    /// From here on the source is wrapped in chunks.
    pub(crate) fn expect_chunks(&mut self) {
        let reader = std::mem::replace(&mut self.raw.source.reader, Box::new(tokio::io::empty()));
        self.raw.source.reader = Box::new(Dechunker::new(reader));
    }

    /// The counts since the last call.
    pub(crate) fn take_counts(&mut self) -> ByteCounts {
        self.counts.received = std::mem::take(&mut self.raw.source.received);
        std::mem::take(&mut self.counts)
    }

    pub(crate) fn enter_frames(&mut self) {
        self.framed = true;
    }

    pub(crate) fn leave_frames(&mut self) -> Result<()> {
        self.framed = false;
        if !self.plain.bytes().is_empty() {
            bail!(Malformed, "a compression frame goes on past its block");
        }
        Ok(())
    }

    /// Waits, with no timeout, for a byte or the end of the source. Safe to drop.
    pub(crate) async fn has_more(&mut self) -> Result<bool> {
        if self.raw.window.bytes().is_empty() {
            let room = self.raw.room();
            self.raw.window.end = self.raw.source.read_or_end(self.raw.window.reset(room)).await?;
        }
        Ok(!self.raw.window.bytes().is_empty())
    }

    /// Whether the source is open and silent, as an idle connection must be.
    pub(crate) fn is_quiet(&mut self) -> bool {
        // A task that has used up its turn would find any socket silent.
        tokio::task::unconstrained(self.has_more()).now_or_never().is_none()
    }

    /// The bytes that can be read without waiting.
    #[inline]
    pub(crate) fn buffered(&self) -> &[u8] {
        if self.framed { self.plain.bytes() } else { self.raw.window.bytes() }
    }

    #[inline]
    pub(crate) fn consume(&mut self, len: usize) {
        let window = if self.framed { &mut self.plain } else { &mut self.raw.window };
        window.start += len;
        self.counts.copied += len as u64;
    }

    /// Waits until [`buffered`](Self::buffered) has a byte.
    pub(crate) async fn fill(&mut self) -> Result<()> {
        while self.buffered().is_empty() {
            if self.framed {
                self.unpack_frame(&mut []).await?;
            } else {
                self.raw.fill().await?;
            }
        }
        Ok(())
    }

    /// Unpacks the next frame into `into` if it fits there, and else into the window.
    async fn unpack_frame(&mut self, into: &mut [u8]) -> Result<usize> {
        self.frame.resize(frame::HEADER_BYTES);
        self.raw.read_exact(self.frame.bytes_mut()).await?;
        let sizes = Sizes::read(self.frame.bytes(), &self.limits)?;
        self.raw.read_claimed(&mut self.frame, frame::HEADER_BYTES, sizes.whole).await?;
        if let Some(target) = into.get_mut(..sizes.plain) {
            self.unpacker.unpack(self.frame.bytes(), target)?;
            return Ok(sizes.plain);
        }
        self.unpacker.unpack(self.frame.bytes(), self.plain.reset(sizes.plain))?;
        self.plain.end = sizes.plain;
        Ok(0)
    }

    pub(crate) async fn read_exact(&mut self, into: &mut [u8]) -> Result<()> {
        let mut in_place = 0;
        if self.framed {
            let mut filled = self.plain.drain_into(into);
            while filled < into.len() {
                let unpacked = self.unpack_frame(&mut into[filled..]).await?;
                in_place += unpacked;
                filled += unpacked + self.plain.drain_into(&mut into[filled + unpacked..]);
            }
        } else {
            in_place = self.raw.read_exact(into).await?;
        }
        self.counts.in_place += in_place as u64;
        self.counts.copied += (into.len() - in_place) as u64;
        Ok(())
    }

    /// Appends `len` bytes to `buffer`, which grows only as they arrive.
    pub(crate) async fn append(&mut self, buffer: &mut Pooled, len: usize) -> Result<()> {
        let end = buffer.len() + len;
        while buffer.len() < end {
            let start = buffer.len();
            buffer.resize(end.min(buffer.capacity().max(start * 2).max(frame::PLAIN_BYTES)));
            self.read_exact(&mut buffer.bytes_mut()[start..]).await?;
        }
        Ok(())
    }

    pub(crate) async fn read_buffer(&mut self, len: usize) -> Result<Pooled> {
        let mut buffer = Pooled::expecting(len);
        self.append(&mut buffer, len).await?;
        Ok(buffer)
    }

    /// Also says whether the bytes are all ASCII, which it checks piece by piece while they are in the cache.
    pub(crate) async fn read_text(&mut self, len: usize) -> Result<(Pooled, bool)> {
        let (mut buffer, mut is_ascii) = (Pooled::expecting(len), true);
        while buffer.len() < len {
            let (start, rest) = (buffer.len(), len - buffer.len());
            // A frame is unpacked in place only if it fits in the piece.
            let is_last = self.framed || !is_ascii || rest < 2 * TEXT_PIECE_BYTES;
            self.append(&mut buffer, if is_last { rest } else { TEXT_PIECE_BYTES }).await?;
            is_ascii = is_ascii && super::vector::is_ascii(&buffer.bytes()[start..]);
        }
        Ok((buffer, is_ascii))
    }

    /// Runs a parser of small things, again with more bytes whenever it lacks some.
    pub(crate) async fn parse<T>(&mut self, mut parse: impl FnMut(&mut Cursor<'_>) -> Result<T>) -> Result<T> {
        let mut earlier = Vec::new();
        loop {
            self.fill().await?;
            let (buffered, consumed) = (self.buffered(), earlier.len());
            if consumed > 0 {
                earlier.put(buffered);
            }
            let bytes = if consumed > 0 { &earlier } else { buffered };
            let mut cursor = Cursor::new(bytes);
            let result = parse(&mut cursor);
            if result.is_ok() || cursor.missing() == 0 {
                let used = (bytes.len() - cursor.rest().len()).saturating_sub(consumed);
                self.consume(used);
                return result;
            }
            let claim = cursor.missing().saturating_add(bytes.len() as u64);
            let needed = within(claim, self.limits.max_metadata_bytes, "max_metadata_bytes")?;
            if consumed == 0 {
                earlier.put(buffered);
            }
            self.consume(buffered.len());
            // All but the last missing byte, so that a long string is not parsed once per read.
            let start = earlier.len();
            earlier.resize(needed - 1, 0);
            self.read_exact(&mut earlier[start..]).await?;
        }
    }

    pub(crate) async fn varint(&mut self) -> Result<u64> {
        self.parse(|bytes| bytes.varint()).await
    }

    pub(crate) async fn u64(&mut self) -> Result<u64> {
        self.parse(|bytes| bytes.u64()).await
    }
}
