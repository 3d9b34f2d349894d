//! What travels in a plan. It says where to connect, and never how to log in.

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;
use datafusion::common::{Result, exec_datafusion_err, exec_err};
use prost::{Message, Oneof};

/// No protobuf message begins with a zero, so this tells ours from any other codec's.
const MARK: &[u8] = b"\0arrowhouse ";
const VERSION: &str = concat!(env!("CARGO_PKG_VERSION"), " ");

#[derive(Clone, PartialEq, Oneof)]
pub(super) enum Node {
    #[prost(message, tag = "1")]
    Scan(Scan),
    #[prost(message, tag = "2")]
    Insert(Insert),
    #[prost(message, tag = "3")]
    Files(super::files::Files),
}

#[derive(Clone, PartialEq, Message)]
struct Envelope {
    #[prost(oneof = "Node", tags = "1, 2, 3")]
    node: Option<Node>,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct Server {
    /// Each as `name:port`.
    #[prost(string, repeated, tag = "1")]
    pub hosts: Vec<String>,
    #[prost(string, tag = "2")]
    pub user: String,
    #[prost(string, tag = "3")]
    pub database: String,
    #[prost(message, repeated, tag = "4")]
    pub settings: Vec<Named>,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct Named {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(string, tag = "2")]
    pub value: String,
}

/// The parts of a [`Task`](crate::datafusion::pushdown::remote::Task) for each of its key ranges.
#[derive(Clone, PartialEq, Message)]
pub(super) struct Scan {
    #[prost(message, required, tag = "1")]
    pub server: Server,
    #[prost(message, repeated, tag = "2")]
    pub ranges: Vec<Range>,
    /// An empty batch.
    #[prost(bytes, tag = "3")]
    pub schema: Vec<u8>,
    /// Each column's name in the SQL, and the layout of its strings.
    #[prost(message, repeated, tag = "4")]
    pub outputs: Vec<Named>,
    #[prost(message, repeated, tag = "5")]
    pub externals: Vec<External>,
    #[prost(message, repeated, tag = "6")]
    pub ordering: Vec<SortKey>,
    #[prost(bool, tag = "7")]
    pub is_verbatim: bool,
    #[prost(bool, tag = "8")]
    pub plain_dictionaries: bool,
    #[prost(bool, tag = "9")]
    pub widen_decimals: bool,
    #[prost(uint64, optional, tag = "10")]
    pub estimated_rows: Option<u64>,
    /// For each range, where DataFusion has pushed one into the scan.
    #[prost(uint64, optional, tag = "11")]
    pub limit: Option<u64>,
    #[prost(message, repeated, tag = "12")]
    pub stand_ins: Vec<StandIn>,
    /// If each range is a shard of this table.
    #[prost(message, optional, tag = "13")]
    pub distributed: Option<Distributed>,
    /// The paths that were asked for, if JSON is read as a Struct.
    #[prost(string, optional, tag = "14")]
    pub json_paths: Option<String>,
}

/// An executor asks its own server for the shards. It never takes a host from here.
#[derive(Clone, PartialEq, Message)]
pub(super) struct Distributed {
    /// Its name, as SQL writes it.
    #[prost(string, tag = "1")]
    pub table: String,
    /// The shards as text, which shows whether all tasks count them alike.
    #[prost(string, tag = "2")]
    pub layout: String,
}

/// A column that the server gives as numbers.
#[derive(Clone, PartialEq, Message)]
pub(super) struct StandIn {
    #[prost(uint32, tag = "1")]
    pub column: u32,
    /// A batch of one column, with the value of each number.
    #[prost(bytes, tag = "2")]
    pub values: Vec<u8>,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct Range {
    #[prost(string, tag = "1")]
    pub sql: String,
    /// Counted around the hosts, it gives the one to try first.
    #[prost(uint32, tag = "2")]
    pub turn: u32,
    /// Its position among the ranges of the whole scan.
    #[prost(uint32, tag = "3")]
    pub position: u32,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct External {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(bytes, tag = "2")]
    pub batch: Vec<u8>,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct SortKey {
    #[prost(uint32, tag = "1")]
    pub column: u32,
    #[prost(bool, tag = "2")]
    pub descending: bool,
    #[prost(bool, tag = "3")]
    pub nulls_first: bool,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct Insert {
    /// It has one host, since the staging table is there alone.
    #[prost(message, required, tag = "1")]
    pub server: Server,
    #[prost(string, tag = "2")]
    pub database: String,
    #[prost(string, tag = "3")]
    pub table: String,
    #[prost(string, tag = "4")]
    pub staging: String,
    /// The staging table's, if it is not the target's.
    #[prost(string, optional, tag = "5")]
    pub engine: Option<String>,
    /// The settings in which it differs from the target.
    #[prost(string, tag = "6")]
    pub table_settings: String,
}

impl Node {
    pub(super) fn write(self, out: &mut Vec<u8>) {
        out.extend([MARK, VERSION.as_bytes(), &Envelope { node: Some(self) }.encode_to_vec()].concat());
    }

    /// Nothing for another codec's bytes.
    pub(super) fn read(bytes: &[u8]) -> Result<Option<Self>> {
        let Some(rest) = bytes.strip_prefix(MARK) else { return Ok(None) };
        match rest.strip_prefix(VERSION.as_bytes()).map(Envelope::decode) {
            Some(Ok(Envelope { node: Some(node) })) => Ok(Some(node)),
            _ => exec_err!("a plan is not from arrowhouse {VERSION}as this process is, or it is damaged"),
        }
    }
}

pub(super) fn pack(batch: &RecordBatch) -> Result<Vec<u8>> {
    let mut writer = StreamWriter::try_new(Vec::new(), batch.schema_ref())?;
    writer.write(batch)?;
    Ok(writer.into_inner()?)
}

pub(super) fn pack_schema(schema: &Schema) -> Result<Vec<u8>> {
    pack(&RecordBatch::new_empty(schema.clone().into()))
}

pub(super) fn unpack(bytes: &[u8]) -> Result<RecordBatch> {
    Ok(StreamReader::try_new(bytes, None)?.next().ok_or_else(|| exec_datafusion_err!("a plan lacks a batch"))??)
}
