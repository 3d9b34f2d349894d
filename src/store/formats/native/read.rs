//! Reads ClickHouse's Native files.

use std::sync::Arc;

use arrow::datatypes::Schema;
use futures::stream;

use crate::convert::{BatchDecoder, Mapping};
use crate::io::{Input, Origin};
use crate::native::{Block, BlockReader, Column, Dialect, Header};
use crate::store::codec::Bytes;
use crate::store::read::Reader;
use crate::types::{Type, Zone};
use crate::{JsonLayout, Limits, ReadOptions, Result};

pub(crate) async fn open(bytes: Bytes, options: &ReadOptions, limits: Limits) -> Result<Reader> {
    let input = Input::new(bytes, Origin::File, limits);
    let mut blocks = Blocks { input, reader: BlockReader::default() };
    // ClickHouse writes an empty result as no block at all.
    let Some(first) = blocks.next().await? else {
        return Ok(Reader::new(Arc::new(Schema::empty()), stream::empty()));
    };
    // Text has no types to keep, and an insert reads its times in the right zone.
    let is_text = |(header, column): (&Arc<Header>, &Column)| {
        matches!((header.ty.storage(), column), (Type::Json(_), Column::Strings(_)))
    };
    let has_text = first.headers.iter().zip(&first.columns).any(is_text) && *options == ReadOptions::for_any_value();
    let options = if has_text { &options.clone().json(JsonLayout::Text) } else { options };
    let decoder = BatchDecoder::new(Mapping::new(options, Zone::utc()), &first.headers, &limits)?;
    let schema = decoder.schema().clone();
    let batches = stream::try_unfold((blocks, decoder, Some(first)), |(mut blocks, decoder, first)| async move {
        let block = if first.is_some() { first } else { blocks.next().await? };
        block.map(|block| Ok((decoder.decode(block)?, (blocks, decoder, None)))).transpose()
    });
    Ok(Reader::new(schema, batches))
}

struct Blocks {
    input: Input,
    reader: BlockReader,
}

impl Blocks {
    async fn next(&mut self) -> Result<Option<Block>> {
        if !self.input.has_more().await? {
            return Ok(None);
        }
        match self.reader.read(&mut self.input, Dialect::FILE).await? {
            // Any two zero bytes would pass for one.
            block if block.headers.is_empty() => crate::error::bail!(Malformed, "a block has no column"),
            block => Ok(Some(block)),
        }
    }
}
