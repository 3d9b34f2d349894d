//! The block codec without a socket, for this crate's benchmark. It is not part of the API.

use std::io::Cursor;

use arrow::array::RecordBatch;
use arrow::buffer::Buffer;
use bytes::Bytes;

use crate::convert::{BatchDecoder, Encoder, Mapping, headers_of};
use crate::io::{Input, Origin, Output};
use crate::native::{BlockReader, Dialect, write_block};
use crate::protocol::revision::Revision;
use crate::types::Zone;
use crate::{Limits, ReadOptions, Result};

const DIALECT: Dialect = Dialect::new(Revision::NEWEST);

/// Hands `each` the buffers that an insert of `batches` would write for its blocks.
pub fn encode(batches: &[RecordBatch], mut each: impl FnMut(&Buffer)) -> Result<()> {
    let Some(first) = batches.first() else { return Ok(()) };
    let (headers, encoder) = (headers_of(first.schema_ref())?, Encoder::new(Zone::new("UTC")));
    for batch in batches {
        let mut block = Output::default();
        write_block(&mut block, DIALECT, &headers, &encoder.batch(&headers, batch, 0)?, batch.num_rows())?;
        block.into_parts().iter().for_each(&mut each);
    }
    Ok(())
}

/// Hands `each` the batches of `blocks`, decoded as those of a query are.
pub async fn decode(blocks: Bytes, mut each: impl FnMut(RecordBatch)) -> Result<()> {
    let mut input = Input::new(Cursor::new(blocks), Origin::File, Limits::default());
    let mut reader = BlockReader::default();
    let mut block = reader.read(&mut input, DIALECT).await?;
    let mapping = Mapping::new(&ReadOptions::default(), Zone::new("UTC"));
    let decoder = BatchDecoder::new(mapping, &block.headers, input.limits())?;
    loop {
        each(decoder.decode(block)?);
        if !input.has_more().await? {
            return Ok(());
        }
        block = reader.read(&mut input, DIALECT).await?;
    }
}
