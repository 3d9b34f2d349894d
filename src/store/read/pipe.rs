//! Input that can be read only once.

use std::io::Cursor;

use arrow::datatypes::Schema;
use tokio::io::{AsyncRead, AsyncReadExt, BufReader};

use super::recognise::{START_BYTES, recognise};
use super::{FileOptions, Reader};
use crate::Result;
use crate::error::bail;
use crate::store::codec::{Bytes, Codec};
use crate::store::formats::text::{Survey, add_to_target, inferred};
use crate::store::formats::{ipc, native};
use crate::store::{Format, storage};

/// Text on a pipe shows its conventions and its types within this much.
const HEAD_BYTES: usize = 16 << 20;

pub(super) async fn open(
    name: &str,
    mut source: impl AsyncRead + Send + Unpin + 'static,
    options: &FileOptions,
) -> Result<Reader> {
    // An Arrow stream's first message may be all that comes for a while.
    let mut start = head(&mut source, ipc::read::CONTINUATION.len()).await?;
    if start != ipc::read::CONTINUATION {
        start.extend(head(&mut source, START_BYTES).await?);
    }
    let (format, codec) = match recognise(name, &start, options) {
        // A producer that fails at once leaves nothing.
        Err(_) if start.is_empty() => (Format::ArrowStream, Codec::None),
        found => found?,
    };
    let bytes = codec.unpack(BufReader::with_capacity(256 << 10, Cursor::new(start).chain(source)));
    match format {
        Format::ArrowStream => ipc::read::open_stream(bytes, options.limits).await,
        Format::Native | Format::NativeLz4 | Format::NativeZstd => {
            native::read::open(bytes, &options.native_options(), options.limits).await
        }
        Format::Csv | Format::Tsv | Format::JsonLines => text(bytes, format, options).await,
        Format::Parquet | Format::ArrowFile | Format::Table | Format::Vertical | Format::Raw | Format::Null => {
            bail!(Unsupported, "{format} is read from its end, which a pipe does not allow; name the file instead")
        }
    }
}

async fn head(source: &mut (impl AsyncRead + Unpin), len: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source.take(len as u64).read_to_end(&mut bytes).await.map_err(storage)?;
    Ok(bytes)
}

async fn text(mut rest: Bytes, format: Format, options: &FileOptions) -> Result<Reader> {
    let head = bytes::Bytes::from(head(&mut rest, HEAD_BYTES).await?);
    let is_complete = head.len() < HEAD_BYTES;
    let open =
        || (Box::new(Cursor::new(head.clone())) as Bytes, if is_complete { u64::MAX } else { HEAD_BYTES as u64 });
    let (mut survey, mut options) = (Survey::new(&open, format, options).await?, options.clone());
    let mut schema = Schema::empty();
    if options.infers_types() {
        schema = inferred(survey.guess(&open).await?, is_complete, &options)?;
        add_to_target(&schema, &mut [&mut survey], &mut options)?;
    }
    let file = match &options.target {
        Some(target) => survey.for_target(target, &[])?,
        None => survey.with_types(&schema, |_| true)?,
    };
    file.read(Box::new(Cursor::new(head).chain(rest))).await
}
