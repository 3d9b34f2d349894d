//! Sends the rows of an insert while it reads the server's replies.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use futures::{Stream, StreamExt, TryStreamExt};

use super::likeness::Lookahead;
use crate::client::exchange::cancel::unless_cancelled;
use crate::client::exchange::request::Request;
use crate::client::exchange::retry::Retries;
use crate::client::exchange::{Exchange, in_order_of};
use crate::client::net::connection::{Connection, Phase};
use crate::client::settings::Settings;
use crate::client::settings::inserts::waits_for_shards;
use crate::client::{Client, Query, Summary};
use crate::convert::{BatchDecoder, Encoder, Mapping};
use crate::error::bail;
use crate::io::Sender;
use crate::native::{Block, Column, Header};
use crate::protocol::Packet;
use crate::protocol::data::DataPacket;
use crate::protocol::release::{Feature, Release};
use crate::protocol::revision::Gate;
use crate::sql::statement::Statement;
use crate::types::Zone;
use crate::{BoxError, Compression, Error, ErrorKind, Limits, ReadOptions, Result};

/// What an insert did.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct InsertSummary {
    /// The rows that the server acknowledged, including any that it dropped as the repeat of an earlier insert.
    pub rows: u64,
    /// The table's rows that gave way to them in a replace.
    pub removed_rows: u64,
    /// The rows that did not fit, and went to the file of [rejects](crate::Insert::rejects).
    pub rejected_rows: u64,
    /// Whether the rows may only be in the server's queue so far, as with `wait_for_async_insert = 0` or
    /// `distributed_foreground_insert = 0`.
    pub queued: bool,
    /// The server's own report.
    pub server: Summary,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Conversions {
    pub truncate_time: bool,
    pub text_is_json: bool,
    pub parses_text: bool,
    pub cast: bool,
    pub null_as_default: bool,
}

impl Conversions {
    pub(crate) fn encoder(&self, settings: &Settings) -> Encoder {
        let Self { truncate_time, text_is_json, parses_text, cast, null_as_default } = *self;
        let mut encoder = Encoder { text_is_json, parses_text, cast, null_as_default, ..settings.encoder() };
        encoder.rules.truncate_time = truncate_time;
        encoder
    }
}

pub(crate) enum Rows {
    /// Its columns match by name.
    Arrow(RecordBatch),
    /// Its columns match by position.
    Positional(RecordBatch),
    /// Its columns match by position. They pass through Arrow only if their types are not the target's.
    Native(Block),
}

impl Rows {
    fn as_batch(&self) -> Option<&RecordBatch> {
        match self {
            Self::Arrow(batch) | Self::Positional(batch) => Some(batch),
            Self::Native(_) => None,
        }
    }

    /// The columns, and how many rows they have.
    fn encode(self, headers: &[Arc<Header>], encoder: &Encoder, first_row: usize) -> Result<(Vec<Column>, usize)> {
        let mut block = match self {
            Self::Native(block) => block,
            Self::Positional(batch) => {
                return Self::Arrow(named_after(headers, batch)?).encode(headers, encoder, first_row);
            }
            Self::Arrow(batch) => {
                let (batch, rows) = (in_order_of(headers, &batch)?, batch.num_rows());
                return Ok((if rows == 0 { Vec::new() } else { encoder.batch(headers, &batch, first_row)? }, rows));
            }
        };
        if block.headers.iter().map(|own| &own.ty).eq(headers.iter().map(|wanted| &wanted.ty)) {
            let columns = block.columns.into_iter().map(|column| column.expand(&mut block.budget));
            return Ok((columns.collect::<Result<_>>()?, block.rows));
        }
        block.headers =
            block.headers.iter().zip(headers).map(|(own, wanted)| Header::new(&wanted.name, own.ty.clone())).collect();
        let mapping = Mapping::new(&ReadOptions::for_any_value(), Zone::utc());
        let batch = BatchDecoder::new(mapping, &block.headers, &Limits::default())?.decode(block)?;
        Self::Arrow(batch).encode(headers, encoder, first_row)
    }
}

/// What the server may have got.
#[derive(Default)]
struct Sent {
    rows: u64,
    ended: bool,
}

impl Query {
    /// Runs an `INSERT … SELECT … FROM input('…') FORMAT Native`, and feeds `batches` to `input` by column name.
    pub async fn input<E: Into<BoxError>>(
        self,
        batches: impl Stream<Item = Result<RecordBatch, E>>,
    ) -> Result<InsertSummary> {
        let batches = std::pin::pin!(batches.map(from_source).map_ok(Rows::Arrow));
        let query = self.honouring_token().await?;
        send(&query.client, &query.request, Conversions::default(), batches).await
    }
}

pub(crate) fn from_source<E: Into<BoxError>>(item: Result<RecordBatch, E>) -> Result<RecordBatch> {
    item.map_err(|error| Error::from_source(error.into()))
}

pub(crate) async fn send(
    client: &Client,
    request: &Request,
    conversions: Conversions,
    batches: impl Stream<Item = Result<Rows>> + Unpin,
) -> Result<InsertSummary> {
    let mut sent = Sent::default();
    let sending = async {
        let settings = client.settings().with(&request.settings);
        let batches = Lookahead::new(batches, Rows::as_batch, request.extent, &settings).await;
        let mut request = request.clone();
        request.needs.token = !batches.is_one_block;
        run(client, &request, conversions, batches, &mut sent).await
    };
    let outcome = unless_cancelled(request.cancel.as_ref(), sending).await;
    outcome.map_err(|error| match sent {
        // An aggregate over an empty `input()` has a row.
        Sent { rows: 0, ended: true } if Statement::new(&request.sql).reads_input => {
            error.with_possible_effect("the outcome is unknown: the statement may have taken effect")
        }
        Sent { rows: 0, .. } => error.without_stored_rows(),
        Sent { rows, ended: true } if error.code().is_none() => error.with_possible_effect(&format!(
            "the outcome is unknown: all {rows} rows were sent and may have been stored"
        )),
        Sent { rows, .. } => error.with_possible_effect(&format!(
            "the insert was not committed, but some of the {rows} rows already sent may have been stored"
        )),
    })
}

async fn run(
    client: &Client,
    request: &Request,
    conversions: Conversions,
    mut batches: Lookahead<impl Stream<Item = Result<Rows>> + Unpin>,
    sent: &mut Sent,
) -> Result<InsertSummary> {
    let (mut summary, mut retries) = (Summary::default(), Retries::new(client));
    let statement = Statement::new(&request.sql);
    if !statement.takes_rows {
        bail!(
            Usage,
            "this statement takes no rows from the client; write `INSERT … SELECT … FROM input('…') FORMAT Native`"
        );
    }
    // Until the server has asked for rows, an insert has no effect.
    let attempts = async {
        loop {
            match begin(client, request, &statement, &mut summary).await {
                Err(error) if retries.allow(&error, true).await => {}
                outcome => break outcome,
            }
        }
    };
    let (mut exchange, headers, zone) = batches.during(Box::pin(attempts)).await?;
    let mut batches = batches.into_stream();
    let (mut encoder, dialect) = (conversions.encoder(&exchange.settings), exchange.sending_dialect());
    encoder.session = zone;
    let end = DataPacket::end(dialect)?;
    let place = exchange.connection.place.clone();
    let Connection { sender, receiver, codec, phase, server, .. } = &mut *exchange.connection;
    if server.revision.has(Gate::MixedFrames) {
        sender.mix_methods();
    }
    let holding = if request.commits_on_failure { Phase::AwaitingRows } else { Phase::HoldingRows };
    if request.commits_on_failure {
        *phase = holding;
    }
    let writing = async {
        while let Some(batch) = place.wait_for_caller(batches.next()).await {
            let (columns, rows) = batch?.encode(&headers, &encoder, sent.rows as usize)?;
            if rows == 0 {
                continue;
            }
            let packet = DataPacket::new("", dialect, &headers, &columns, rows)?;
            (*phase, sent.rows) = (holding, sent.rows + rows as u64);
            write(sender, &packet, *codec).await?;
        }
        // This too can meet a full socket, which drains only while the replies are read.
        sent.ended = true;
        write(sender, &end, *codec).await
    };
    // The server answers each block, and would stop reading if nobody took those answers.
    let reading = async {
        loop {
            if let Some(packet) = exchange.observer.absorb(receiver.next_whenever().await?, &mut summary)? {
                return Err(packet.unexpected());
            }
        }
    };
    let (outcome, by_server): (Result<()>, _) = tokio::select! {
        biased;
        outcome = reading => (outcome, true),
        outcome = writing => (outcome, false),
    };
    if let Err(error) = outcome {
        if by_server {
            // The server now skips blocks up to the end of the data, which can no longer commit anything.
            let can_resume = error.code().is_some() && !exchange.connection.sender.is_mid_packet();
            exchange.connection.phase = if can_resume { Phase::SkippingRows } else { Phase::Unknown };
        }
        return Err(error);
    }
    exchange.connection.phase = Phase::Replying;
    match exchange.packet(&mut summary).await? {
        Packet::EndOfStream => Ok(InsertSummary {
            rows: sent.rows,
            removed_rows: 0,
            rejected_rows: 0,
            queued: is_only_queued(&exchange.settings),
            server: summary,
        }),
        other => Err(other.unexpected()),
    }
}

/// A server that hangs up has usually said why, so a broken write waits for the reader to find out.
async fn write(sender: &mut Sender, packet: &DataPacket, codec: Compression) -> Result<()> {
    match sender.send_with_block(&packet.head, &packet.block, codec).await {
        Err(error) if error.kind() == ErrorKind::Connection => std::future::pending().await,
        outcome => outcome,
    }
}

/// Sends the statement, and returns the columns that the server asks for and the zone that it reads them in.
async fn begin(
    client: &Client,
    request: &Request,
    statement: &Statement,
    summary: &mut Summary,
) -> Result<(Exchange, Vec<Arc<Header>>, Zone)> {
    let mut exchange = Exchange::start(client, request, statement, summary, &mut false).await?;
    let block = exchange.first_block(summary).await?.ok_or_else(|| Packet::EndOfStream.unexpected())?;
    exchange.connection.phase = Phase::awaiting_rows(statement);
    let mut zone = exchange.settings.zone();
    if statement.reads_input && exchange.connection.server.revision.has(Gate::TimezoneUpdate) {
        match exchange.packet(summary).await? {
            Packet::TimezoneUpdate(name) if name.is_empty() => {}
            Packet::TimezoneUpdate(name) => zone = Zone::new(&name),
            other => return Err(other.unexpected()),
        }
    }
    Ok((exchange, block.headers, zone))
}

fn is_only_queued(settings: &Settings) -> bool {
    let by_default = || {
        let pinned = settings.get("compatibility").and_then(Release::parse);
        pinned.into_iter().chain([settings.release()]).all(|release| release.has(Feature::AsyncInsertByDefault))
    };
    let is_async = settings.flag("async_insert").unwrap_or_else(by_default);
    (is_async && settings.flag("wait_for_async_insert") == Some(false)) || !waits_for_shards(settings)
}

fn named_after(headers: &[Arc<Header>], batch: RecordBatch) -> Result<RecordBatch> {
    if batch.num_columns() != headers.len() {
        bail!(Usage, "the insert takes {} columns, but a row has {} values", headers.len(), batch.num_columns());
    }
    let fields = batch.schema_ref().fields().iter().zip(headers);
    let fields: Vec<_> = fields.map(|(field, header)| field.as_ref().clone().with_name(&header.name)).collect();
    Ok(RecordBatch::try_new(Schema::new(fields).into(), batch.columns().to_vec())?)
}
