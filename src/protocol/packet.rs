//! Reads whichever packet the server sends next.

use super::revision::Gate;
use super::{ProfileInfo, Progress, ServerInfo, TableStatus, exception, table_status};
use crate::error::bail;
use crate::io::Input;
use crate::native::{Block, BlockReader, Dialect};
use crate::{Error, Result};

pub(crate) enum Packet {
    Hello(Box<ServerInfo>),
    Data(Block),
    Exception(Error),
    Progress(Progress),
    Pong,
    EndOfStream,
    ProfileInfo(ProfileInfo),
    Totals(Block),
    Extremes(Block),
    TablesStatus(Option<TableStatus>),
    Log(Block),
    TableColumns(String),
    ProfileEvents(Block),
    TimezoneUpdate(String),
    #[cfg_attr(not(feature = "ssh"), expect(dead_code))]
    SshChallenge(Vec<u8>),
}

impl Packet {
    /// The error for a packet that does not belong where it came. An Exception is its own.
    pub(crate) fn unexpected(self) -> Error {
        let name = match self {
            Self::Exception(error) => return error,
            Self::Hello(_) => "Hello",
            Self::Data(_) => "Data",
            Self::Progress(_) => "Progress",
            Self::Pong => "Pong",
            Self::EndOfStream => "EndOfStream",
            Self::ProfileInfo(_) => "ProfileInfo",
            Self::Totals(_) => "Totals",
            Self::Extremes(_) => "Extremes",
            Self::TablesStatus(_) => "TablesStatusResponse",
            Self::Log(_) => "Log",
            Self::TableColumns(_) => "TableColumns",
            Self::ProfileEvents(_) => "ProfileEvents",
            Self::TimezoneUpdate(_) => "TimezoneUpdate",
            Self::SshChallenge(_) => "SSHChallenge",
        };
        crate::error::error!(Malformed, "the server sent a {name} packet out of turn")
    }
}

pub(crate) struct PacketReader {
    pub input: Input,
    dialect: Dialect,
    compressed: bool,
    // One for each kind of block, since each remembers its headers.
    data: BlockReader,
    log: BlockReader,
    events: BlockReader,
}

impl PacketReader {
    pub(crate) fn new(input: Input, dialect: Dialect) -> Self {
        let (data, log, events) = Default::default();
        Self { input, dialect, compressed: false, data, log, events }
    }

    /// Says how the next reply is written.
    pub(crate) fn expect(&mut self, dialect: Dialect, compressed: bool) {
        if dialect.binary_types != self.dialect.binary_types {
            (self.data, self.log, self.events) = Default::default();
        }
        (self.dialect, self.compressed) = (dialect, compressed);
    }

    pub(crate) async fn read(&mut self) -> Result<Packet> {
        let (revision, limits, input) = (self.dialect.revision, *self.input.limits(), &mut self.input);
        let compressed_metadata = self.compressed && revision.has(Gate::CompressedLogs);
        Ok(match input.varint().await? {
            0 => Packet::Hello(input.parse(|bytes| ServerInfo::read(bytes, revision, &limits)).await?.into()),
            code @ (1 | 7 | 8 | 10 | 14) => {
                let (reader, compressed, packet): (_, _, fn(Block) -> Packet) = match code {
                    1 => (&mut self.data, self.compressed, Packet::Data),
                    7 => (&mut self.data, self.compressed, Packet::Totals),
                    8 => (&mut self.data, self.compressed, Packet::Extremes),
                    10 => (&mut self.log, compressed_metadata, Packet::Log),
                    _ => (&mut self.events, compressed_metadata, Packet::ProfileEvents),
                };
                input.parse(|bytes| bytes.string().map(|_table| ())).await?;
                if compressed {
                    input.enter_frames();
                }
                let block = reader.read(input, self.dialect).await?;
                input.leave_frames()?;
                packet(block)
            }
            2 => Packet::Exception(input.parse(|bytes| exception::read(bytes, &limits)).await?),
            3 => Packet::Progress(input.parse(|bytes| Progress::read(bytes, revision)).await?),
            4 => Packet::Pong,
            5 => Packet::EndOfStream,
            6 => Packet::ProfileInfo(input.parse(|bytes| ProfileInfo::read(bytes, revision)).await?),
            9 => Packet::TablesStatus(input.parse(|bytes| table_status::read(bytes, revision)).await?),
            11 => {
                if compressed_metadata {
                    input.enter_frames();
                }
                let columns = input.parse(|bytes| bytes.string().and_then(|_table| bytes.message())).await?;
                input.leave_frames()?;
                Packet::TableColumns(columns)
            }
            17 => Packet::TimezoneUpdate(input.parse(|bytes| bytes.message()).await?),
            18 => Packet::SshChallenge(input.parse(|bytes| bytes.string().map(<[u8]>::to_vec)).await?),
            code @ (12 | 13 | 15 | 16) => {
                let name = match code {
                    12 => "PartUUIDs",
                    13 => "ReadTaskRequest",
                    15 => "MergeTreeAllRangesAnnouncement",
                    _ => "MergeTreeReadTaskRequest",
                };
                bail!(Unsupported, "the server sent a {name} packet, which only passes between servers")
            }
            code => bail!(Malformed, "the server sent the unknown packet {code}"),
        })
    }
}
