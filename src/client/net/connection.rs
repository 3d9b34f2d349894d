//! One open connection, and what it is in the middle of.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use futures::FutureExt;
use futures::future::BoxFuture;

use crate::client::settings::Assigned;
use crate::error::{bail, error};
use crate::io::Sender;
use crate::native::Dialect;
use crate::protocol::data::DataPacket;
use crate::protocol::query::Signer;
use crate::protocol::settings::Setting;
use crate::protocol::{Packet, PacketReader, ServerInfo, code};
use crate::sql::statement::Statement;
use crate::{Compression, Result};

/// A connection that was used more recently than this is trusted without a Ping.
const TRUSTED_FOR: Duration = Duration::from_millis(500);

type Reading = BoxFuture<'static, Result<(Box<PacketReader>, Packet)>>;

/// The reading half. It keeps a read that is under way, so that a caller may stop waiting at any point.
pub(crate) struct Receiver {
    /// Gone while a packet is being read, and for good once a read has failed.
    reader: Option<Box<PacketReader>>,
    reading: Option<Reading>,
}

impl Receiver {
    pub(crate) fn new(reader: PacketReader) -> Self {
        Self { reader: Some(Box::new(reader)), reading: None }
    }

    /// The reader, between two packets.
    pub(crate) fn reader(&mut self) -> Result<&mut PacketReader> {
        self.reader.as_deref_mut().ok_or_else(|| error!(Connection, "the connection broke earlier"))
    }

    pub(crate) fn poll_next(&mut self, cx: &mut Context<'_>) -> Poll<Result<Packet>> {
        if let Some(mut reader) = self.reader.take() {
            self.reading = Some(async move { reader.read().await.map(|packet| (reader, packet)) }.boxed());
        }
        let Some(reading) = &mut self.reading else {
            return Poll::Ready(Err(error!(Connection, "the connection broke earlier")));
        };
        let outcome = ready!(reading.poll_unpin(cx));
        self.reading = None;
        let (reader, packet) = outcome?;
        self.reader = Some(reader);
        Poll::Ready(Ok(packet))
    }

    pub(crate) async fn next(&mut self) -> Result<Packet> {
        poll_fn(|cx| self.poll_next(cx)).await
    }

    /// Like `next`, but silence between packets is no timeout.
    pub(crate) async fn next_whenever(&mut self) -> Result<Packet> {
        if let Some(reader) = &mut self.reader {
            reader.input.has_more().await?;
        }
        self.next().await
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Phase {
    Idle,
    /// The server has all that it needs, and ends its reply with EndOfStream or Exception.
    Replying,
    /// The server owes the one packet that answers a request.
    Answering,
    /// The server waits for the first rows of an insert.
    AwaitingRows,
    /// The server holds rows that the end of the data would commit.
    HoldingRows,
    /// The server has failed an insert, and skips its rows up to the end of the data.
    SkippingRows,
    /// Only closing can end what is under way.
    Unknown,
}

impl Phase {
    /// An aggregate over an empty `input()` has a row, so there even no rows are something to commit.
    pub(crate) fn awaiting_rows(statement: &Statement) -> Self {
        if statement.reads_input { Self::HoldingRows } else { Self::AwaitingRows }
    }
}

pub(crate) struct Connection {
    pub sender: Sender,
    pub receiver: Receiver,
    /// With its port.
    pub host: String,
    /// Known once it has been asked for.
    pub server_name: Option<Arc<str>>,
    pub server: Arc<ServerInfo>,
    pub codec: Compression,
    pub signer: Option<Signer>,
    pub phase: Phase,
    /// When the last reply ended. `None` after an Exception, since some of them close the connection.
    pub sound_at: Option<Instant>,
    /// Whether a statement may have left state that another user must not meet.
    pub has_state: bool,
    pub assigned: Assigned,
    /// Whether a `SET` has switched to a profile that `server` does not show yet.
    pub has_new_profile: bool,
    /// What the `SET` that is under way changes if it succeeds.
    pub assignments: Vec<Setting>,
}

impl Connection {
    pub(crate) async fn send_data(&mut self, packet: &DataPacket) -> Result<()> {
        self.sender.send_with_block(&packet.head, &packet.block, self.codec).await
    }

    pub(crate) async fn end_data(&mut self) -> Result<()> {
        self.send_data(&DataPacket::end(Dialect::new(self.server.revision))?).await
    }

    /// Sends a packet that is answered by exactly one.
    pub(crate) async fn ask<T>(&mut self, request: &[u8], answer: impl FnOnce(Packet) -> Result<T>) -> Result<T> {
        self.phase = Phase::Unknown;
        self.sender.send(request).await?;
        self.phase = Phase::Answering;
        let packet = self.receiver.next().await;
        self.phase = Phase::Unknown;
        let answer = answer(packet?)?;
        (self.phase, self.sound_at) = (Phase::Idle, Some(Instant::now()));
        Ok(answer)
    }

    pub(crate) async fn ping(&mut self) -> Result<()> {
        self.ask(&[code::PING], |packet| if let Packet::Pong = packet { Ok(()) } else { Err(packet.unexpected()) })
            .await
    }

    /// Makes sure that an idle connection is still open, and that nothing is left of an earlier reply.
    pub(crate) async fn check(&mut self, limit: Duration) -> Result<()> {
        if self.phase != Phase::Idle || !self.receiver.reader()?.input.is_quiet() {
            bail!(Connection, "the server closed the connection");
        }
        if self.sound_at.is_some_and(|then| then.elapsed() < TRUSTED_FOR) {
            return Ok(());
        }
        tokio::time::timeout(limit, self.ping())
            .await
            .map_err(|_| error!(Timeout, "timed out: a Ping got no answer"))?
    }

    /// Stops what is under way without committing it, and reads the reply to its end.
    pub(crate) async fn wind_down(&mut self) -> Result<()> {
        match self.phase {
            _ if self.sender.is_mid_packet() => bail!(Connection, "a packet was cut off"),
            Phase::Idle => return Ok(()),
            Phase::Answering => drop(self.receiver.next().await?),
            Phase::SkippingRows => self.end_data().await?,
            Phase::Replying => {
                self.sender.send(&[code::CANCEL]).await?;
                self.skip_reply().await?;
            }
            Phase::AwaitingRows => {
                self.end_data().await?;
                self.skip_reply().await?;
            }
            Phase::HoldingRows | Phase::Unknown => bail!(Connection, "a statement was cut off"),
        }
        (self.phase, self.sound_at) = (Phase::Idle, None);
        Ok(())
    }

    async fn skip_reply(&mut self) -> Result<()> {
        loop {
            match self.receiver.next().await? {
                Packet::EndOfStream => self.assigned.extend(self.assignments.drain(..)),
                Packet::Exception(_) => {}
                _ => continue,
            }
            return Ok(());
        }
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        match self.phase {
            Phase::Replying => self.sender.send_last(&[code::CANCEL]),
            // Older servers commit an insert on Cancel and on a clean close, but none does after half a packet.
            Phase::HoldingRows => self.sender.send_last(&[code::DATA]),
            _ => {}
        }
    }
}
