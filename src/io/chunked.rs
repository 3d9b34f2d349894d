//! Chunked framing. A packet is chunks of `u32 size, bytes`, closed by a size of 0.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use tokio::io::{AsyncRead, AsyncReadExt, BufReader, ReadBuf, Take};

/// Yields the bytes inside the chunks.
pub(super) struct Dechunker<R> {
    /// Limited to the rest of the current chunk.
    chunk: Take<BufReader<R>>,
    size: [u8; 4],
    size_bytes_read: usize,
}

impl<R: AsyncRead> Dechunker<R> {
    pub(super) fn new(source: R) -> Self {
        Self { chunk: BufReader::new(source).take(0), size: [0; 4], size_bytes_read: 0 }
    }
}

impl<R: AsyncRead + Unpin> AsyncRead for Dechunker<R> {
    fn poll_read(self: Pin<&mut Self>, cx: &mut Context<'_>, out: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        let this = self.get_mut();
        while this.chunk.limit() == 0 {
            let mut size = ReadBuf::new(&mut this.size[this.size_bytes_read..]);
            ready!(Pin::new(this.chunk.get_mut()).poll_read(cx, &mut size))?;
            if size.filled().is_empty() {
                return Poll::Ready(Ok(()));
            }
            this.size_bytes_read = (this.size_bytes_read + size.filled().len()) % 4;
            if this.size_bytes_read == 0 {
                this.chunk.set_limit(u32::from_le_bytes(this.size).into());
            }
        }
        Pin::new(&mut this.chunk).poll_read(cx, out)
    }
}
