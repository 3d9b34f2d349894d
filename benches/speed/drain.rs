//! A client that sends one query and throws the reply away. It shares no code with the crate.

use std::io::{self, ErrorKind, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use crate::Result;
use crate::timing::{Cost, Stopwatch};

const REVISION: usize = 54493;
pub const END_OF_STREAM: u8 = 5;
/// Without decoding, the end shows only as an EndOfStream byte and then silence, which is not timed.
const SILENCE: Duration = Duration::from_millis(200);
const PATIENCE: Duration = Duration::from_secs(30);

#[derive(Default)]
struct Message(Vec<u8>);

impl Message {
    fn bytes(mut self, bytes: &[u8]) -> Self {
        self.0.extend(bytes);
        self
    }

    fn varint(self, value: usize) -> Self {
        match value {
            ..0x80 => self.bytes(&[value as u8]),
            _ => self.bytes(&[value as u8 | 0x80]).varint(value >> 7),
        }
    }

    fn texts(self, texts: &[&str]) -> Self {
        texts.iter().fold(self, |message, text| message.varint(text.len()).bytes(text.as_bytes()))
    }

    fn name_and_version(self) -> Self {
        self.texts(&["drain"]).varint(1).varint(0).varint(REVISION)
    }
}

fn hello() -> Message {
    Message::default().bytes(&[0]).name_and_version().texts(&["default", "default", ""])
}

fn addendum() -> Message {
    Message::default().texts(&["", "notchunked", "notchunked"]).varint(7) // The version of parallel replicas.
}

/// The empty block that says that there are no external tables.
pub const EMPTY_BLOCK: [u8; 10] = [1, 0, 2, 0xff, 0xff, 0xff, 0xff, 0, 0, 0];

/// A query. With a codec's name it asks for compression, and `last_block` is [`EMPTY_BLOCK`] in a frame.
pub fn query(sql: &str, codec: Option<&str>, last_block: &[u8]) -> Vec<u8> {
    Message::default()
        .bytes(&[1, 0, 1]) // Query, without an id, from a user.
        .texts(&["", "", "0.0.0.0:0"])
        .bytes(&[0; 8]) // The start time.
        .bytes(&[1, 0, 0]) // Over TCP, from no user or host in particular.
        .name_and_version()
        .bytes(&[0; 13]) // The rest of the client's info.
        .texts(&codec.map_or(Vec::new(), |codec| vec!["network_compression_method", "", codec]))
        .texts(&["send_profile_events", "", "0", ""]) // The crate turns these off too.
        .bytes(&[1, 0, 0, 2, codec.is_some().into()]) // No roles, no secret, to completion.
        .texts(&[sql, ""])
        .bytes(&[2, 0])
        .bytes(last_block)
        .0
}

pub fn connect(port: u16) -> Result<TcpStream> {
    let mut socket = TcpStream::connect(("127.0.0.1", port))?;
    socket.set_nodelay(true)?;
    socket.set_read_timeout(Some(PATIENCE))?;
    socket.write_all(&hello().0)?;
    socket.read(&mut vec![0; 1 << 20]).map(drop)?;
    socket.write_all(&addendum().0)?;
    Ok(socket)
}

/// Reads a reply that should have about `expected` bytes. Its reports of progress vary in number.
pub fn drain(port: u16, sql: &str, expected: u64) -> Result<Cost> {
    let mut buffer = vec![0; 1 << 20];
    let read = |socket: &mut TcpStream| socket.read(&mut buffer).map(|len| (len, buffer[len.saturating_sub(1)]));
    exchange(port, &query(sql, None, &EMPTY_BLOCK), expected, read)
}

/// `read` takes some of the reply, and returns how many bytes that was and the last of them.
pub fn exchange(
    port: u16,
    query: &[u8],
    expected: u64,
    mut read: impl FnMut(&mut TcpStream) -> io::Result<(usize, u8)>,
) -> Result<Cost> {
    let mut socket = connect(port)?;
    let stopwatch = Stopwatch::start();
    socket.write_all(query)?;
    let (mut received, mut end) = (0, None);
    loop {
        let (len, last) = match (read(&mut socket), end) {
            (Err(error), Some(cost)) if error.kind() == ErrorKind::WouldBlock => return Ok(cost),
            (Ok(read @ (1.., _)), _) => read,
            (other, _) => return Err(format!("the drain got {received} of {expected} bytes, then {other:?}").into()),
        };
        received += len as u64;
        if received >= expected - expected / 100 {
            end = (last == END_OF_STREAM).then(|| stopwatch.read());
            socket.set_read_timeout(Some(if end.is_some() { SILENCE } else { PATIENCE }))?;
        }
    }
}
