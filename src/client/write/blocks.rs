//! A result that goes into an insert as the server sent it, without passing through Arrow.

use futures::{Stream, StreamExt, TryStreamExt, stream};

use super::rows::{self, Conversions, Rows};
use crate::Result;
use crate::client::exchange::Exchange;
use crate::client::exchange::request::Extent;
use crate::client::exchange::retry::Retries;
use crate::client::{Query, Summary};
use crate::native::Block;
use crate::protocol::Packet;
use crate::protocol::settings::Setting;
use crate::sql::statement::Statement;

/// Blocks are written as they were read, which takes the usual layouts.
const USUAL_LAYOUTS: [(&str, u64); 2] = [
    ("output_format_native_use_flattened_dynamic_and_json_serialization", 0),
    ("output_format_native_write_json_as_string", 0),
];

impl Query {
    /// Adds settings that a server may lack, unless the user can change none.
    pub(crate) fn preferring(mut self, settings: &[(&str, u64)]) -> Self {
        if !self.client.settings().are_fixed() {
            self.request.settings.extend(settings.iter().map(|(name, value)| Setting::optional(name, value)));
        }
        self
    }

    /// The blocks that have rows.
    pub(crate) async fn blocks(self) -> Result<impl Stream<Item = Result<Block>> + Send + Unpin> {
        let Self { client, request, .. } = self.preferring(&USUAL_LAYOUTS);
        let (statement, mut retries) = (Statement::new(&request.sql), Retries::new(&client));
        let mut summary = Summary::default();
        let exchange = loop {
            let attempt = async {
                let mut exchange = Exchange::start(&client, &request, &statement, &mut summary, &mut false).await?;
                exchange.first_block(&mut summary).await.map(|_| exchange)
            };
            match attempt.await {
                Err(error) if retries.allow(&error, true).await => {}
                outcome => break outcome?,
            }
        };
        let blocks = stream::try_unfold((exchange, summary), |(mut exchange, mut summary)| async move {
            loop {
                match exchange.packet(&mut summary).await? {
                    Packet::Data(block) if block.rows > 0 => return Ok(Some((block, (exchange, summary)))),
                    Packet::Data(_) | Packet::Extremes(_) => {}
                    Packet::EndOfStream => return Ok(None),
                    other => return Err(other.unexpected()),
                }
            }
        });
        Ok(blocks.boxed())
    }

    /// Runs an `INSERT` that waits for rows, whose columns match those of `blocks` by position. Returns the rows.
    pub(crate) async fn take_blocks(mut self, blocks: impl Stream<Item = Result<Block>> + Unpin) -> Result<u64> {
        self.request.extent = Extent::Part;
        Ok(rows::send(&self.client, &self.request, Conversions::default(), blocks.map_ok(Rows::Native)).await?.rows)
    }
}
