//! Writes the first corpus of each target: a real server's replies, and some text.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::mpsc::{Receiver, channel};
use std::{fs, io, thread};

use arrowhouse::fuzzing::REVISIONS;
use arrowhouse::local_server::LocalServer;
use arrowhouse::{BoxError, Client, TYPE_METADATA_KEY};
// The instrumented library calls into it.
use libfuzzer_sys as _;

const VALUES: &[&str] = &[
    "(n, n::Int128, n::UInt256, n::BFloat16, n = 1, n::Decimal(9, 2), n::Decimal(50, 2))",
    "(n::Date, n::Date32, n::DateTime('Asia/Tokyo'), n::DateTime64(4), n::Time, n::Time64(3), toIntervalDay(n))",
    "(s::FixedString(3), reinterpretAsUUID(s), toIPv4(n), toIPv6('::1'), (n % 2)::Enum8('x' = 0, 'y' = 1))",
    "s",
    "if(n = 1, NULL, s)",
    "toLowCardinality(if(n = 1, NULL, s))",
    "[[toLowCardinality(s)], []]",
    "map(s, [NULL, n])",
    "(n, s)::Tuple(x UInt8, `y z` String)",
    "([], NULL, tuple())",
    "[[(n, n)]]::Polygon",
    "(n, n)::Point::Geometry",
    "n::Variant(UInt64, String, Array(UInt8))",
    "[n::Dynamic, [s]::Dynamic, map(s, n::Date)::Dynamic, NULL]",
    "[n::Dynamic, (s, [n])::Dynamic]::Array(Dynamic(max_types = 0))",
    "concat('{\"a\":', s, ',\"b\":{\"c\":[{\"d\":1.5}]},\"e\":\"x\"}')::JSON(a UInt8, max_dynamic_paths = 1, SKIP z)",
    "[n, 1]::Array(Float32)::QBit(Float32, 2)",
    "n::SimpleAggregateFunction(sum, UInt64)",
];
const QUERIES: &[&str] = &[
    "SELECT * FROM sparse",
    "SELECT [toString(number)] AS a, k FROM numbers(2) ARRAY JOIN [1, 2, 3] AS k",
    "SELECT number AS a, count() FROM numbers(2) GROUP BY a WITH TOTALS SETTINGS extremes = 1",
    "SELECT 1 SETTINGS send_logs_level = 'debug', send_profile_events = 1",
    "SELECT nothing",
    "INSERT INTO sparse VALUES",
];
const SPARSE: &str = "CREATE TABLE sparse ORDER BY () AS SELECT if(number = 7, 'x', '') AS a, \
    (number = 3, 0) AS b, if(number = 9, 1, NULL) AS c FROM numbers(40)";
/// CSV is 0, TSV 1 and JSON Lines 2.
const TEXTS: &[(u8, &str)] = &[
    (0, "a,b,c\n1.5,\"x\"\"\ny\",2026-07-01T12:00:00+02:00\n,\\N,\n"),
    (0, "\u{feff}Title\r\n\r\na;b\r\n13.07.2026 9:05 PM;1.234,5\r\n;\r\n"),
    (1, "a\tb\n['x\\'',NULL]\t\\N\n{'k':('2026-07-01',NULL)}\tx\\ty\n"),
    (2, "{\"a\":{\"k\":[1,null]},\"b\":\"\\u00e9\"}\n{\"b\":1e3}\n"),
    (2, "[{\"a\":\"12:00:00\"},\n{\"a\":null}]"),
];
/// The start of an uncompressed Data packet, up to the first field of its block.
const DATA: &[u8] = &[1, 0, 1, 0, 2, 0xff];

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let server = LocalServer::start()?;
    Client::connect(server.url()).await?.query(SPARSE).execute().await?;
    let (port, replies) = record(server.port())?;
    let selects =
        VALUES.iter().map(|value| format!("WITH number AS n, toString(n) AS s SELECT {value} AS a FROM numbers(3)"));
    let queries: Vec<_> = selects.chain(QUERIES.iter().map(|sql| sql.to_string())).collect();
    let binary = "setting.output_format_native_encode_types_in_binary_format=1";
    let modes = [(0, ""), (1, ""), (4, ""), (8, binary), (16, "compression=lz4"), (17, "compression=zstd")];
    for (wire, options) in modes {
        let revision = REVISIONS[usize::from(wire % 8)];
        let client = Client::connect(format!("127.0.0.1:{port}?revision={revision}&{options}")).await?;
        let keep_reply = || {
            let reply: Vec<u8> = replies.try_iter().flatten().collect();
            let starts: Vec<_> = (0..reply.len()).filter(|at| reply[*at..].starts_with(DATA)).collect();
            if let [_header, rows, next, ..] = starts[..] {
                keep("blocks", &[&[wire, 0], &reply[rows + 2..next]].concat())?;
            }
            keep("packets", &[&[wire, 0], &reply[..]].concat())
        };
        keep_reply()?;
        for sql in &queries {
            // A refusal is a seed too.
            for batch in client.query(sql).collect().await.unwrap_or_default() {
                keep("types", batch.schema().field(0).metadata()[TYPE_METADATA_KEY].as_bytes())?;
            }
            keep_reply()?;
        }
    }
    for (format, text) in TEXTS {
        (0..16).try_for_each(|ty| keep("text", &[&[*format, ty], text.as_bytes()].concat()))?;
    }
    Ok(())
}

fn keep(target: &str, bytes: &[u8]) -> io::Result<()> {
    let mut name = DefaultHasher::new();
    bytes.hash(&mut name);
    fs::create_dir_all(format!("corpus/{target}"))?;
    fs::write(format!("corpus/{target}/{:x}", name.finish()), bytes)
}

/// Opens a port that relays to `target`, and returns it with what the server sends.
fn record(target: u16) -> io::Result<(u16, Receiver<Vec<u8>>)> {
    let (listener, (sender, replies)) = (TcpListener::bind("127.0.0.1:0")?, channel());
    let port = listener.local_addr()?.port();
    thread::spawn(move || -> io::Result<()> {
        loop {
            let (mut client, mut server) = (listener.accept()?.0, TcpStream::connect(("127.0.0.1", target))?);
            let (mut from_client, mut to_server, sender) = (client.try_clone()?, server.try_clone()?, sender.clone());
            thread::spawn(move || io::copy(&mut from_client, &mut to_server));
            thread::spawn(move || {
                let mut buffer = [0; 4096];
                while let Ok(len @ 1..) = server.read(&mut buffer)
                    && sender.send(buffer[..len].to_vec()).is_ok()
                    && client.write_all(&buffer[..len]).is_ok()
                {}
            });
        }
    });
    Ok((port, replies))
}
