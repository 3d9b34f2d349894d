//! One statement on one connection, from its Query packet to the end of the reply.

pub(crate) mod cancel;
pub(crate) mod parameter;
pub(crate) mod request;
pub(crate) mod retry;
pub(crate) mod summary;

use std::borrow::Cow;
use std::future::poll_fn;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, ready};
use std::time::Instant;

use arrow::array::RecordBatch;

use self::parameter::unlike_settings;
use self::request::{ProgressCallback, Request};
use self::summary::trace_server_log;
use super::net::connection::Phase;
use super::net::profile;
use super::net::profile::PROFILE_SETTING;
use super::net::records::Records;
use super::pool::Lease;
use super::settings::Settings;
use super::settings::overflow;
use super::settings::overrides::{CACHE_SETTING, overrides};
use super::settings::shards::{SKIP_SETTING, signs_of_skipping};
use super::{Client, Summary};
use crate::convert::{Encoder, headers_on};
use crate::error::{bail, error};
use crate::native::{Block, Dialect, Header};
use crate::protocol::Packet;
use crate::protocol::data::DataPacket;
use crate::protocol::query::QueryPacket;
use crate::protocol::release::Feature;
use crate::sql::statement::{Kind, Statement};
use crate::{Compression, Limits, Result};

const BINARY_TYPES_IN: &str = "input_format_native_decode_types_in_binary_format";
const BINARY_TYPES_OUT: &str = "output_format_native_encode_types_in_binary_format";

/// Takes the packets that only report on the statement.
pub(crate) struct Observer {
    limits: Limits,
    profile_events: bool,
    on_progress: Option<ProgressCallback>,
    /// The counters that show a shard to be missing from a result which has to be whole.
    signs_of_skipping: &'static [&'static str],
    has_skipped: AtomicBool,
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
            Packet::ProfileEvents(block) if block.rows > 0 => self.count(block, summary)?,
            Packet::Log(block) if block.rows > 0 => trace_server_log(block, &self.limits)?,
            Packet::ProfileEvents(_) | Packet::Log(_) => {}
            Packet::Data(block) if block.headers.is_empty() => {}
            other => return Ok(Some(other)),
        }
        Ok(None)
    }

    fn count(&self, events: Block, summary: &mut Summary) -> Result<()> {
        if !self.profile_events && self.signs_of_skipping.is_empty() {
            return Ok(());
        }
        let events = Records::new(events, &self.limits)?;
        self.has_skipped.fetch_or(events.has_any("name", self.signs_of_skipping)?, Ordering::Relaxed);
        if self.profile_events { summary.add_profile_events(&events, &self.limits) } else { Ok(()) }
    }
}

pub(crate) struct Exchange {
    pub connection: Lease,
    pub observer: Observer,
    pub settings: Settings,
    /// Whether the result must be whole even under an overflow mode that the caller set.
    exact: bool,
    started: Instant,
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
        if let Some(clause) = statement.file_clause {
            return Err(clause.refusal());
        }
        if let Some(state) = statement.connection_state.filter(|_| !client.is_session()) {
            return Err(state.refusal());
        }
        let config = client.config();
        let mut connection = client.lease(statement.kind, statement.takes_rows).await?;
        if std::mem::take(&mut connection.has_new_profile) {
            profile::ask(&mut connection, config, true).await?;
        }
        let mut settings =
            Settings::new(&connection.server, config, Some(&connection.assigned)).with(&request.settings);
        let needs = request.needs(statement, &settings);
        let overrides = overrides(&settings, needs, statement.kind, connection.codec, client.refusals())?;
        settings.extend(overrides.iter().cloned());
        // The query cache refuses system tables, and leaves a secondary query alone. In such a query the server would
        // pass over an override that the user may not make.
        let avoids_cache =
            request.needs.is_lookup && settings.flag(CACHE_SETTING) == Some(true) && overrides.is_empty();
        let of_url = config.settings.iter().filter(|setting| !connection.assigned.has(&setting.name));
        let sent_settings: Vec<_> = of_url.chain(&request.settings).cloned().chain(overrides).collect();
        let reads = statement.kind == Kind::Read || (statement.kind == Kind::Insert && !statement.takes_rows);
        let mut exchange = Self {
            observer: Observer {
                limits: config.limits,
                profile_events: request.needs.profile_events,
                on_progress: request.on_progress.clone(),
                signs_of_skipping: if needs.every_shard && reads { signs_of_skipping(&settings) } else { &[] },
                has_skipped: false.into(),
            },
            settings,
            connection,
            exact: request.needs.exact,
            started: Instant::now(),
        };
        *summary = Summary::default();
        summary.query_id = request.query_id.clone().unwrap_or_else(|| uuid::Uuid::new_v4().to_string());
        let compressed = exchange.connection.codec != Compression::None;
        let mut parameters = parameters(request, statement, &exchange.settings.encoder())?;
        let takes_any_name = parameters.is_empty() || exchange.settings.release().has(Feature::AnyParameterName);
        let renamed = (!takes_any_name).then(|| unlike_settings(&request.sql, &mut parameters));
        let query = QueryPacket {
            id: &summary.query_id,
            sql: renamed.as_ref().unwrap_or(&request.sql),
            user: &config.user,
            client_name: &config.client_name,
            quota_key: request.quota_key.as_deref().unwrap_or(&config.quota_key),
            trace: request.trace.as_ref(),
            settings: &sent_settings,
            parameters: &parameters,
            stage: request.stage,
            secondary: request.secondary || avoids_cache,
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
        connection.has_new_profile = connection.assignments.iter().any(|setting| setting.name == PROFILE_SETTING);
        connection.has_state |= !request.needs.exact && matches!(statement.kind, Kind::Set | Kind::Other);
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
        let headers = headers_on(first.schema_ref(), self.settings.release())?;
        let (encoder, mut rows) = (self.settings.encoder(), 0);
        let packet = |batch| {
            let batch = in_order_of(&headers, batch)?;
            let columns = encoder.batch(&headers, &batch, rows)?;
            rows += batch.num_rows();
            DataPacket::new(name, self.sending_dialect(), &headers, &columns, batch.num_rows())
        };
        batches.iter().map(packet).collect()
    }

    pub(super) fn sending_dialect(&self) -> Dialect {
        self.dialect(BINARY_TYPES_IN)
    }

    fn dialect(&self, binary_types: &str) -> Dialect {
        Dialect {
            revision: self.connection.server.revision,
            binary_types: self.settings.flag(binary_types) == Some(true),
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
                    connection.assigned.extend(connection.assignments.drain(..));
                    self.check_whole(summary)?;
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

    fn check_whole(&self, summary: &mut Summary) -> Result<()> {
        if self.observer.has_skipped.load(Ordering::Relaxed) {
            bail!(
                Limit,
                "the result may lack a shard that could not be reached, as the table or the profile has {SKIP_SETTING}"
            );
        }
        match overflow::reached(
            &self.settings,
            &summary.progress,
            summary.profile.unwrap_or_default(),
            self.started.elapsed(),
        ) {
            Some((mode, limit)) if self.exact || !self.settings.is_chosen(mode) => bail!(
                Limit,
                "the result may be cut short: the query reached {limit}, and this user cannot set {mode} to 'throw'"
            ),
            reached => summary.cut_short_by = reached.map(|(_, limit)| limit),
        }
        Ok(())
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

pub(super) fn parameters(request: &Request, statement: &Statement, server: &Encoder) -> Result<Vec<(String, String)>> {
    let encode = |(name, value): &(String, super::Parameter)| {
        let placeholders = statement.placeholders.iter().filter(|(placeholder, _)| placeholder == name);
        let mut declared: Vec<_> = placeholders.map(|(_, ty)| ty.as_str()).collect();
        declared.dedup();
        let literal = value.encode(&declared, server);
        Ok((name.clone(), literal.map_err(|error| error.context(format_args!("parameter `{name}`")))?))
    };
    request.parameters.iter().map(encode).collect()
}

/// Matches a batch's columns with `headers` by name.
pub(crate) fn in_order_of<'a>(headers: &[Arc<Header>], batch: &'a RecordBatch) -> Result<Cow<'a, RecordBatch>> {
    let fields = batch.schema_ref().fields();
    if fields.iter().map(|field| field.name()).eq(headers.iter().map(|header| &header.name)) {
        return Ok(Cow::Borrowed(batch));
    }
    if let Some(extra) = fields.iter().find(|field| headers.iter().all(|header| header.name != *field.name())) {
        bail!(Usage, "a batch has the column `{}`, which is not among those being sent", extra.name());
    }
    let position = |header: &Arc<Header>| {
        let found = fields.find(&header.name).map(|(position, _)| position);
        found.ok_or_else(|| error!(Usage, "a batch lacks the column `{}`", header.name))
    };
    let positions = headers.iter().map(position).collect::<Result<Vec<_>>>()?;
    if positions.len() != fields.len() {
        bail!(Usage, "a batch repeats the name of a column");
    }
    Ok(Cow::Owned(batch.project(&positions)?))
}
