//! Golden bytes for each packet, at revision 54493.
//!
//! ClickHouse 26.11 sent the server's, except where a comment says otherwise. The client's follow its specification.

use std::time::Duration;

use futures::executor::block_on;

use super::data::DataPacket;
use super::query::QueryPacket;
use super::revision::Revision;
use super::settings::Setting;
use super::{Packet, PacketReader, ProfileInfo, Progress, ServerInfo, Stage, TableStatus, code, hello, table_status};
use crate::Result;
use crate::native::tests::{bytes, input};
use crate::native::{Block, Column, Dialect};

const REVISION: Revision = Revision(54493);
const DIALECT: Dialect = Dialect::new(REVISION);

fn read(bytes: &[u8]) -> Result<Packet> {
    let mut reader = PacketReader::new(input(bytes), DIALECT);
    let packet = block_on(reader.read())?;
    assert!(!block_on(reader.input.has_more())?, "bytes are left over");
    Ok(packet)
}

/// Also checks that no shorter part of it reads.
#[track_caller]
fn packet(drawing: &str) -> Packet {
    let golden = bytes(drawing);
    (0..golden.len()).for_each(|len| assert!(read(&golden[..len]).is_err(), "cut at {len}"));
    read(&golden).unwrap()
}

/// Only the first of the profile's settings is kept.
fn server() -> Box<ServerInfo> {
    // name, version, revision | parallel replicas | zone, host, patch | framing | password rules | nonce | settings |
    // versions of plans and of cluster functions
    let hello = "00 'ClickHouse' 1a 0b dfa903 | 09 | 'UTC' 'vm' 01 | 'notchunked' 'notchunked' | 00 | f471475ecb76d6c4 | \
                 'allow_introspection_functions' 00 '1' '' | 15 0e";
    let Packet::Hello(server) = packet(hello) else { panic!("no Hello") };
    server
}

/// Log and ProfileEvents have the layout of Data, so one block serves all.
fn block(code: &str) -> Packet {
    // table | info | columns, rows | name, type, serialization | values
    packet(&format!("{code} '' | 01 00 02 ffffffff 03 00 00 | 01 02 | 'v' 'UInt8' 00 | 07 08"))
}

#[test]
fn the_handshake() {
    // name | version, revision | database | user, password
    let golden = bytes("00 'app' | 1a 0b dda903 | 'db' | 'ann' 'pw'");
    assert_eq!(hello::client_hello("app", REVISION, "db", &[b"ann", b"pw"]), golden);
    let server = server();
    assert_eq!((server.version(), server.revision(), server.nonce), ((26, 11, 1), 54493, Some(0xc4d6_76cb_5e47_71f4)));
    assert_eq!([server.display_name(), server.timezone()], ["vm", "UTC"]);
    assert_eq!(server.setting("allow_introspection_functions"), Some("1"));
    // quota key | framing out and in | parallel replicas
    assert_eq!(hello::addendum(REVISION, "key", true, false), bytes("'key' | 'chunked' 'notchunked' | 07"));
    // From the specification: the bytes to sign
    assert!(matches!(packet("12 'random'"), Packet::SshChallenge(challenge) if challenge == b"random"));
}

#[test]
fn a_query() {
    let query = QueryPacket {
        id: "id",
        sql: "SELECT {n:UInt8}",
        user: "ann",
        client_name: "app",
        quota_key: "key",
        trace: None,
        settings: &[Setting::new("max_threads", 2), Setting::optional("new", 1)],
        parameters: &[("n".into(), "7".into())],
        stage: Stage::Complete,
        secondary: false,
        compressed: true,
        signer: None,
    };
    // id | kind, and the first user, id and address | the start time, which varies
    let head = bytes("01 'id' | 01 'ann' 'id' '0.0.0.0:0'");
    // TCP, system user, host, name, version, revision | quota key, depth, patch, no trace | replicas | script |
    // JWT, agent, internal, roles | settings | external roles, signature | stage, compression | SQL | parameters
    let tail = bytes(
        "01 '' '' 'app' 1a 0b dda903 | 'key' 00 00 00 | 00 00 00 | 00 00 | 00 '' 00 00 | \
         'max_threads' 01 '2' 'new' 00 '1' '' | 01 00 '' | 02 01 | 'SELECT {n:UInt8}' | 'n' 02 '7' ''",
    );
    let written = query.encode(&server()).unwrap();
    assert_eq!([&written[..head.len()], &written[head.len() + 8..]], [&head[..], &tail[..]]);
}

#[test]
fn blocks_in_both_directions() {
    let (Packet::Data(data), Packet::Totals(totals), Packet::Extremes(extremes)) =
        (block("01"), block("07"), block("08"))
    else {
        panic!("a code of a result has another meaning")
    };
    let (Packet::Log(log), Packet::ProfileEvents(events)) = (block("0a"), block("0e")) else {
        panic!("a code of a report has another meaning")
    };
    for Block { columns, .. } in [&data, &totals, &extremes, &log, &events] {
        assert!(matches!(&columns[..], [Column::Fixed(values)] if values.bytes.as_slice() == [7, 8]));
    }
    let sent = |DataPacket { mut head, block }| {
        block.iter().for_each(|part| head.extend(part.as_slice()));
        head
    };
    // table | info | columns, rows | column
    let rows = DataPacket::new("t", DIALECT, &data.headers, &data.columns, 2).unwrap();
    assert_eq!(sent(rows), bytes("02 't' | 01 00 02 ffffffff 00 | 01 02 | 'v' 'UInt8' 00 07 08"));
    assert_eq!(sent(DataPacket::end(DIALECT).unwrap()), bytes("02 '' | 01 00 02 ffffffff 00 | 00 00"));
}

#[test]
fn reports_on_a_query() {
    // rows and bytes read | rows and bytes in all | rows and bytes written | nanoseconds
    let elapsed = Duration::from_nanos(280_673_661);
    let progress = Progress { read_rows: 2, read_bytes: 16, total_rows: 2, elapsed, ..Progress::default() };
    assert!(matches!(packet("03 02 10 | 02 00 | 00 00 | fdfaea8501"), Packet::Progress(read) if read == progress));
    // rows, blocks, bytes | a flag, and the rows before the limit | obsolete | the same for aggregation
    let info =
        ProfileInfo { rows: 2, blocks: 1, bytes: 130, rows_before_limit: Some(2), rows_before_aggregation: None };
    assert!(matches!(packet("06 02 01 8201 | 01 02 | 01 | 00 00"), Packet::ProfileInfo(read) if read == info));
    // table | its columns
    let columns = "columns format version: 1\n1 columns:\n`n` UInt8\tDEFAULT\t1\n";
    assert!(matches!(packet(&format!("0b '' | '{columns}'")), Packet::TableColumns(read) if read == columns));
    assert!(matches!(packet("11 'Asia/Tokyo'"), Packet::TimezoneUpdate(zone) if zone == "Asia/Tokyo"));
    // With its message cut short: code | name | message | stack trace | no cause
    let error = packet("02 8b010000 | 'DB::Exception' | 'DB::Exception: no' | '' | 00").unexpected();
    assert_eq!(error.to_string(), "ClickHouse error 395: no");
    assert!(matches!(packet("05"), Packet::EndOfStream));
}

#[test]
fn questions_between_queries() {
    assert_eq!([code::CANCEL, code::PING], [0x03, 0x04]);
    assert!(matches!(packet("04"), Packet::Pong));
    // number of tables | database, table | replicated or not
    assert_eq!(table_status::request("default", "t"), bytes("05 01 | 'default' 't'"));
    let plain = TableStatus::default();
    assert!(matches!(packet("09 01 | 'default' 't' | 00"), Packet::TablesStatus(Some(read)) if read == plain));
    // From the specification: a replica adds its delay, and whether it is read-only.
    let late = TableStatus { replica_delay: Some(Duration::from_secs(5)), read_only: true };
    assert!(matches!(packet("09 01 | 'default' 't' | 01 05 01"), Packet::TablesStatus(Some(read)) if read == late));
}
