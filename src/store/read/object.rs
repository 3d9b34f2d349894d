//! One stored file, read in ranges.

use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use object_store::{GetOptions, ObjectMeta};
use tokio::io::AsyncBufRead;
use tokio_util::io::StreamReader;

use crate::Result;
use crate::error::bail;
use crate::store::location::Bucket;

/// A store's timeout covers a whole request, so no request asks for more than this.
const RANGE_BYTES: u64 = 4 << 20;
/// Larger pieces of a local file would leave the cache before they are used.
const LOCAL_PIECE_BYTES: u64 = 1 << 20;

#[derive(Clone, Debug)]
pub(crate) struct Object {
    /// The path or URL, as the user would write it.
    pub name: String,
    /// The part of the path below the folder or pattern that found it.
    pub below: String,
    /// The URL or the clean absolute path, however the name was spelt.
    pub identity: String,
    pub bucket: Bucket,
    pub meta: ObjectMeta,
    pub bytes_read: Arc<AtomicU64>,
}

impl Object {
    pub(crate) fn size(&self) -> u64 {
        self.meta.size
    }

    /// Fails if the file has changed since it was found.
    pub(crate) async fn range(&self, range: Range<u64>) -> Result<Bytes> {
        if range.start > range.end || range.end > self.size() {
            bail!(Malformed, "the file is damaged: it points past its own end");
        }
        if self.bucket.is_local() && !range.is_empty() {
            return self.fetch(range).await;
        }
        let mut pieces: Vec<_> = self.pieces(range, 4).try_collect().await?;
        Ok(if pieces.len() == 1 { pieces.remove(0) } else { pieces.concat().into() })
    }

    /// The whole file, from its start.
    pub(crate) fn sequential(&self) -> impl AsyncBufRead + Send + Unpin + use<> {
        StreamReader::new(self.pieces(0..self.size(), 2).map(|piece| piece.map_err(io::Error::other)))
    }

    fn pieces(&self, range: Range<u64>, at_once: usize) -> stream::BoxStream<'static, Result<Bytes>> {
        let (object, end) = (Arc::new(self.clone()), range.end);
        let step = if self.bucket.is_local() { LOCAL_PIECE_BYTES } else { RANGE_BYTES };
        let fetch = move |start: u64| {
            let object = object.clone();
            async move { object.fetch(start..end.min(start + step)).await }
        };
        stream::iter(range.step_by(step as usize)).map(fetch).buffered(at_once).boxed()
    }

    async fn fetch(&self, range: Range<u64>) -> Result<Bytes> {
        let options = GetOptions::new().with_range(Some(range)).with_if_match(self.meta.e_tag.clone());
        let bytes = match self.bucket.store.get_opts(&self.meta.location, options).await {
            Err(object_store::Error::Precondition { .. }) => bail!(Storage, "the file changed while it was read"),
            reply => reply?.bytes().await?,
        };
        self.bytes_read.fetch_add(bytes.len() as u64, Ordering::Relaxed);
        Ok(bytes)
    }
}
