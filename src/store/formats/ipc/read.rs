//! Reads Arrow's IPC stream and file. Arrow's own readers believe any length, and take a cut stream for a whole one.
//!
//! ```text
//! message = 0xffffffff  i32 length  metadata  body
//! stream  = message…  0xffffffff  0x00000000
//! file    = "ARROW1"  message…  footer  i32 length  "ARROW1"
//! ```

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::buffer::Buffer;
use arrow::datatypes::SchemaRef;
use arrow::ipc::convert::fb_to_schema;
use arrow::ipc::reader::{read_dictionary, read_footer_length, read_record_batch};
use arrow::ipc::{self, Block, Message, root_as_footer, root_as_message};
use futures::stream;
use tokio::io::AsyncRead;

use crate::bytes::array;
use crate::error::{bail, error};
use crate::io::{Input, Origin};
use crate::limits::within;
use crate::store::read::{Object, Reader, damaged};
use crate::{ErrorKind, Limits, Result};

pub(crate) const CONTINUATION: [u8; 4] = [0xff; 4];
const TRAILER_BYTES: u64 = 10;

pub(crate) async fn open_stream(source: impl AsyncRead + Send + Unpin + 'static, limits: Limits) -> Result<Reader> {
    let mut input = Input::new(source, Origin::File, limits);
    let (metadata, _) = next_message(&mut input).await?.ok_or_else(|| damaged("it has no schema"))?;
    let decoder = Decoder::new(message(&metadata)?.header_as_schema(), limits)?;
    let schema = decoder.schema.clone();
    let batches = stream::try_unfold((input, decoder), |(mut input, mut decoder)| async move {
        while let Some((metadata, body)) = next_message(&mut input).await? {
            if let Some(batch) = decoder.decode(&metadata, &body)? {
                return Ok(Some((batch, (input, decoder))));
            }
        }
        match input.has_more().await? {
            true => bail!(Malformed, "more data follows the Arrow stream's end-of-stream marker"),
            false => Ok(None),
        }
    });
    Ok(Reader::new(schema, batches))
}

/// The metadata and the body, or nothing at the end-of-stream marker.
async fn next_message(input: &mut Input) -> Result<Option<(Buffer, Buffer)>> {
    let limits = *input.limits();
    let marker = take(input, 4).await?;
    if *marker != CONTINUATION {
        bail!(Malformed, "this is not an Arrow IPC stream, or it is damaged");
    }
    let len = u32::from_le_bytes(array(&take(input, 4).await?));
    if len == 0 {
        return Ok(None);
    }
    let metadata = take(input, within(len.into(), limits.max_metadata_bytes, "max_metadata_bytes")?).await?;
    let len = within(message(&metadata)?.bodyLength() as u64, limits.max_block_bytes, "max_block_bytes")?;
    Ok(Some((metadata, take(input, len).await?)))
}

async fn take(input: &mut Input, len: usize) -> Result<Buffer> {
    input.read_buffer(len).await.map(|bytes| bytes.freeze()).map_err(|error| match error.kind() {
        ErrorKind::Malformed => error!(Malformed, "the Arrow stream ends before its end-of-stream marker"),
        _ => error,
    })
}

pub(crate) async fn open_file(object: &Object, limits: Limits) -> Result<Reader> {
    let end = object.size().checked_sub(TRAILER_BYTES).ok_or_else(|| damaged("it has no footer"))?;
    let len = read_footer_length(array(&object.range(end..object.size()).await?)).map_err(damaged)?;
    let footer = object.range(end.wrapping_sub(len as u64)..end).await?;
    let footer = root_as_footer(&footer).map_err(damaged)?;
    let decoder = Decoder::new(footer.schema(), limits)?;
    // Dictionaries may lie anywhere in the file, and come first here.
    let lists = [footer.dictionaries(), footer.recordBatches()];
    let blocks: Vec<Block> = lists.into_iter().flatten().flatten().copied().collect();
    let (schema, state) = (decoder.schema.clone(), (object.clone(), blocks.into_iter(), decoder));
    let batches = stream::try_unfold(state, |(object, mut blocks, mut decoder)| async move {
        while let Some(block) = blocks.next() {
            let (metadata, body) = fetch(&object, &block).await?;
            if let Some(batch) = decoder.decode(&metadata, &body)? {
                return Ok(Some((batch, (object, blocks, decoder))));
            }
        }
        Ok(None)
    });
    Ok(Reader::new(schema, batches))
}

async fn fetch(object: &Object, block: &Block) -> Result<(Buffer, Buffer)> {
    let (start, head) = (block.offset() as u64, block.metaDataLength() as u32);
    let end = start.saturating_add(head.into()).saturating_add(block.bodyLength() as u64);
    let bytes = Buffer::from(object.range(start..end).await?);
    // Files from before Arrow 0.15 have no continuation marker.
    let prefix = if bytes.starts_with(&CONTINUATION) { 8 } else { 4 };
    let len = (head as usize).checked_sub(prefix).ok_or_else(|| damaged("a message is empty"))?;
    Ok((bytes.slice_with_length(prefix, len), bytes.slice(head as usize)))
}

fn message(metadata: &[u8]) -> Result<Message<'_>> {
    root_as_message(metadata).map_err(damaged)
}

struct Decoder {
    schema: SchemaRef,
    dictionaries: HashMap<i64, ArrayRef>,
    limits: Limits,
}

impl Decoder {
    fn new(schema: Option<ipc::Schema<'_>>, limits: Limits) -> Result<Self> {
        let schema = schema.ok_or_else(|| damaged("it has no schema"))?;
        if !schema.endianness().equals_to_target_endianness() {
            bail!(Unsupported, "the Arrow data has another machine's byte order");
        }
        Ok(Self { schema: Arc::new(fb_to_schema(schema)), dictionaries: HashMap::new(), limits })
    }

    /// A dictionary gives no batch.
    fn decode(&mut self, metadata: &[u8], body: &Buffer) -> Result<Option<RecordBatch>> {
        let message = message(metadata)?;
        let version = message.version();
        if let Some(dictionary) = message.header_as_dictionary_batch() {
            dictionary.data().map_or(Ok(()), |values| self.check_sizes(values, body))?;
            read_dictionary(body, dictionary, &self.schema, &mut self.dictionaries, &version).map_err(damaged)?;
            return Ok(None);
        }
        let batch = message.header_as_record_batch().ok_or_else(|| damaged("a message is not a batch"))?;
        self.check_sizes(batch, body)?;
        read_record_batch(body, batch, self.schema.clone(), &self.dictionaries, None, &version)
            .map(Some)
            .map_err(damaged)
    }

    /// A compressed buffer begins with its plain size, which Arrow allocates at once.
    fn check_sizes(&self, batch: ipc::RecordBatch<'_>, body: &[u8]) -> Result<()> {
        let buffers = batch.compression().and(batch.buffers()).into_iter().flatten();
        let starts = buffers.filter(|buffer| buffer.length() > 0).filter_map(|b| body.get(b.offset() as usize..));
        let sizes = starts.filter_map(<[u8]>::first_chunk).map(|size| i64::from_le_bytes(*size).max(0) as u64);
        within(sizes.fold(0, u64::saturating_add), self.limits.max_block_bytes, "max_block_bytes").map(drop)
    }
}
