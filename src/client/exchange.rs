//! One statement on one connection, from its Query packet to the end of the reply.

use std::future::poll_fn;
use std::sync::atomic::Ordering;
use std::task::{Context, Poll, ready};
use std::time::Instant;

use arrow::array::RecordBatch;

use super::connection::Phase;
use super::pool::Lease;
use super::request::{ProgressCallback, Request};
use super::statement::{Kind, Statement};
use super::summary::trace_server_log;
use super::{Client, Summary};
use crate::convert::{Encoder, headers_of};
use crate::error::bail;
use crate::native::{Block, Dialect};
use crate::protocol::Packet;
use crate::protocol::data::DataPacket;
use crate::protocol::query::QueryPacket;
use crate::protocol::settings::{self, Setting, is_on};
use crate::types::Zone;
use crate::{Compression, Error, Limits, Result};

const CODEC_SETTING: &str = "network_compression_method";
const EVENTS_SETTING: &str = "send_profile_events";
const BINARY_TYPES_IN: &str = "input_format_native_decode_types_in_binary_format";
const BINARY_TYPES_OUT: &str = "output_format_native_encode_types_in_binary_format";
/// 1900-01-01 and 2299-12-31, the range of Date32 and DateTime64 before it was widened.
const NARROW_DATES: (i32, i32) = (-25_567, 120_529);
/// The first releases that were seen to hold the years 0000 to 9999.
const WIDE_DATETIME64_SINCE: (u64, u64, u64) = (26, 7, 0);
const WIDE_DATE32_SINCE: (u64, u64, u64) = (26, 9, 0);

/// Takes the packets that only report on the statement.
pub(super) struct Observer {
    limits: Limits,
    profile_events: bool,
    on_progress: Option<ProgressCallback>,
}

impl Observer {
    /// Returns the packet if it is of another kind.
    pub(super) fn absorb(&self, packet: Packet, summary: &mut Summary) -> Result<Option<Packet>> {
        match packet {
            Packet::Progress(delta) => {
                summary.progress.add(&delta);
                self.on_progress.as_ref().inspect(|callback| callback(&summary.progress));
            }
            Packet::ProfileInfo(info) => summary.profile = Some(info),
            Packet::TableColumns(columns) => summary.table_columns = Some(columns),
            Packet::ProfileEvents(block) if self.profile_events && block.rows > 0 => {
                summary.add_profile_events(block, &self.limits)?;
            }
            Packet::Log(block) if block.rows > 0 => trace_server_log(block, &self.limits)?,
            Packet::ProfileEvents(_) | Packet::Log(_) => {}
            Packet::Data(block) if block.headers.is_empty() => {}
            other => return Ok(Some(other)),
        }
        Ok(None)
    }
}

pub(super) struct Exchange {
    pub connection: Lease,
    pub observer: Observer,
    /// From the client, the session, the request and the SQL, in that order.
    settings: Vec<Setting>,
}

impl Exchange {
    /// Sends a statement. `sent` is set once the server may act on it.
    pub(super) async fn start(
        client: &Client,
        request: &Request,
        statement: &Statement,
        summary: &mut Summary,
        sent: &mut bool,
    ) -> Result<Self> {
        let config = client.config();
        let connection = client.lease().await?;
        let of_session = &connection.settings;
        let overridden = |setting: &&Setting| settings::last(of_session, &setting.name).is_some();
        let mut sent_settings = preferences(client, request, &connection);
        sent_settings.extend(config.settings.iter().filter(|setting| !overridden(setting)).cloned());
        sent_settings.extend(request.settings.iter().cloned());
        let mut exchange = Self {
            observer: Observer {
                limits: config.limits,
                profile_events: request.profile_events,
                on_progress: request.on_progress.clone(),
            },
            settings: [&connection.settings[..], &sent_settings].concat(),
            connection,
        };
        *summary = Summary::default();
        summary.query_id = request.query_id.clone().unwrap_or_else(|| uuid::Uuid::new_v4().to_string());
        let compressed = exchange.connection.codec != Compression::None;
        let query = QueryPacket {
            id: &summary.query_id,
            sql: &request.sql,
            user: &config.user,
            client_name: &config.client_name,
            quota_key: request.quota_key.as_deref().unwrap_or(&config.quota_key),
            trace: request.trace.as_ref(),
            settings: &sent_settings,
            parameters: &parameters(request, statement)?,
            stage: request.stage,
            secondary: request.secondary,
            compressed,
            signer: exchange.connection.signer.as_ref(),
        };
        let query = query.encode(&exchange.connection.server)?;
        let mut tables = Vec::new();
        for (name, batches) in &request.external_tables {
            let packets = exchange.external_table(name, batches);
            tables.extend(packets.map_err(|error| error.context(format_args!("external table `{name}`")))?);
        }
        // The server reads the external tables before it parses the SQL.
        if statement.kind != Kind::Set {
            exchange.settings.extend(statement.settings.iter().cloned());
        }
        let dialect = exchange.dialect(BINARY_TYPES_OUT);
        let connection = &mut *exchange.connection;
        let reader = connection.receiver.reader()?;
        reader.expect(dialect, compressed);
        reader.input.take_counts();
        connection.assignments = if statement.kind == Kind::Set { statement.settings.clone() } else { Vec::new() };
        connection.has_state |= matches!(statement.kind, Kind::Set | Kind::Other);
        connection.phase = Phase::Unknown;
        connection.sender.queue(&query);
        for packet in &tables {
            connection.send_data(packet).await?;
        }
        *sent = true;
        connection.end_data().await?;
        connection.phase = Phase::Replying;
        Ok(exchange)
    }

    fn external_table(&self, name: &str, batches: &[RecordBatch]) -> Result<Vec<DataPacket>> {
        let Some(first) = batches.first().filter(|first| first.num_columns() > 0 && !name.is_empty()) else {
            bail!(Usage, "it needs a name and a batch with columns, which may have no rows");
        };
        let (headers, encoder, mut rows) = (headers_of(first.schema_ref())?, self.encoder(), 0);
        let packet = |batch| {
            let batch = super::rows::in_order_of(&headers, batch)?;
            let columns = encoder.batch(&headers, &batch, rows)?;
            rows += batch.num_rows();
            DataPacket::new(name, self.sending_dialect(), &headers, &columns, batch.num_rows())
        };
        batches.iter().map(packet).collect()
    }

    /// The value that a setting has for this statement, unless it is the server's default.
    pub(super) fn setting(&self, name: &str) -> Option<&str> {
        settings::last(&self.settings, name).or_else(|| self.connection.server.setting(name))
    }

    pub(super) fn zone(&self) -> Zone {
        let named =
            self.setting("session_timezone").filter(|name| !name.is_empty() && !name.eq_ignore_ascii_case("DEFAULT"));
        Zone::new(named.unwrap_or(self.connection.server.timezone()))
    }

    pub(super) fn encoder(&self) -> Encoder {
        let mut encoder = Encoder::new(self.zone());
        let version = self.connection.server.version();
        if version < WIDE_DATETIME64_SINCE {
            encoder.datetime64_days = NARROW_DATES;
        }
        if version < WIDE_DATE32_SINCE {
            encoder.date32_days = NARROW_DATES;
        }
        encoder
    }

    pub(super) fn sending_dialect(&self) -> Dialect {
        self.dialect(BINARY_TYPES_IN)
    }

    fn dialect(&self, binary_types: &str) -> Dialect {
        Dialect {
            revision: self.connection.server.revision,
            binary_types: self.setting(binary_types).is_some_and(is_on),
        }
    }

    /// The next packet that is more than a report. An Exception comes as an error.
    pub(super) fn poll_packet(&mut self, cx: &mut Context<'_>, summary: &mut Summary) -> Poll<Result<Packet>> {
        loop {
            let connection = &mut *self.connection;
            let packet = ready!(connection.receiver.poll_next(cx))?;
            summary.bytes += connection.receiver.reader()?.input.take_counts();
            match &packet {
                Packet::EndOfStream | Packet::Exception(_) if connection.phase != Phase::Replying => {
                    connection.phase = Phase::Unknown;
                }
                Packet::EndOfStream => {
                    (connection.phase, connection.sound_at) = (Phase::Idle, Some(Instant::now()));
                    connection.settings.append(&mut connection.assignments);
                }
                Packet::Exception(_) => (connection.phase, connection.sound_at) = (Phase::Idle, None),
                _ => {}
            }
            match self.observer.absorb(packet, summary)? {
                Some(Packet::Exception(error)) => return Poll::Ready(Err(error)),
                Some(packet) => return Poll::Ready(Ok(packet)),
                None => {}
            }
        }
    }

    pub(super) async fn packet(&mut self, summary: &mut Summary) -> Result<Packet> {
        poll_fn(|cx| self.poll_packet(cx, summary)).await
    }

    /// The block that has the columns of a result or of an insert, unless the reply ends without one.
    pub(super) async fn first_block(&mut self, summary: &mut Summary) -> Result<Option<Block>> {
        match self.packet(summary).await? {
            Packet::Data(block) => Ok(Some(block)),
            Packet::EndOfStream => Ok(None),
            other => Err(other.unexpected()),
        }
    }
}

/// Settings that only save work. Nothing depends on them, so a user who may not change them goes without.
fn preferences(client: &Client, request: &Request, connection: &Lease) -> Vec<Setting> {
    if connection.server.has_fixed_settings() || client.shared.refuses_preferences.load(Ordering::Relaxed) {
        return Vec::new();
    }
    let codec = match connection.codec {
        Compression::None => None,
        Compression::Lz4 => Some(Setting::optional(CODEC_SETTING, "lz4")),
        Compression::Zstd => Some(Setting::optional(CODEC_SETTING, "zstd")),
    };
    let spares_events = !request.profile_events && connection.server.version() >= (25, 11, 0);
    let all = codec.into_iter().chain(spares_events.then(|| Setting::optional(EVENTS_SETTING, 0)));
    all.filter(|setting| settings::last(&connection.settings, &setting.name).is_none()).collect()
}

/// Whether the server turned a statement down for one of our preferences, which are then dropped for good.
pub(super) fn drops_preferences(client: &Client, error: &Error) -> bool {
    const READONLY: i32 = 164;
    const CONSTRAINT_VIOLATION: i32 = 452;
    matches!(error.code(), Some(READONLY | CONSTRAINT_VIOLATION))
        && [CODEC_SETTING, EVENTS_SETTING].iter().any(|name| error.to_string().contains(name))
        && {
            client.shared.refuses_preferences.store(true, Ordering::Relaxed);
            true
        }
}

fn parameters(request: &Request, statement: &Statement) -> Result<Vec<(String, String)>> {
    let encode = |(name, value): &(String, super::Parameter)| {
        let declared = statement.placeholders.iter().find(|(placeholder, _)| placeholder == name);
        let literal = value.encode(declared.map(|(_, ty)| ty.as_str()));
        Ok((name.clone(), literal.map_err(|error| error.context(format_args!("parameter `{name}`")))?))
    };
    request.parameters.iter().map(encode).collect()
}
