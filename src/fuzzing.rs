//! What the targets in `fuzz/` run. Any panic is a finding. Tests build it too, so that it keeps compiling.
//!
//! The input of `blocks` and `packets` begins with two bytes of choices, which are 0 for a client's defaults:
//!
//! ```text
//! wire: revision (3 bits) | binary types | frames | chunks
//! read: strings (2 bits) | plain dictionaries | wide decimals | run ends | dictionary | Dynamic child | for SQL
//! ```

use std::io::Cursor as Reader;

use futures::executor::block_on;

use crate::bytes::Cursor;
use crate::convert::{BatchDecoder, Mapping};
use crate::io::{Input, Origin};
use crate::limits::Depth;
use crate::native::{Block, BlockReader, Dialect};
use crate::protocol::revision::Revision;
use crate::protocol::{Packet, PacketReader};
use crate::types::{Type, Zone};
use crate::{Limits, ReadOptions, Result, StringLayout};

/// The revisions that an input chooses from.
pub const REVISIONS: [u64; 8] = [Revision::NEWEST.0, 54488, 54480, 54465, 54453, 54412, Revision::OLDEST.0, 0];

/// Reads `bytes` as a type's name and as its binary form.
pub fn types(bytes: &[u8]) {
    let named = str::from_utf8(bytes).ok().and_then(|name| Type::parse(name, Depth::default()).ok());
    if let Some(ty) = &named {
        assert_eq!(Type::parse(&ty.to_string(), Depth::CHECKED).as_ref().ok(), Some(ty), "{ty} does not parse back");
    }
    for ty in named.into_iter().chain(Type::read_binary(&mut Cursor::new(bytes), Depth::default())) {
        let _ = (ty.to_string(), ty.write_binary(&mut Vec::new()), mapping(0).field("a", &ty));
    }
}

/// Reads blocks into Arrow until one fails, and returns the number of rows.
pub fn blocks(bytes: &[u8]) -> usize {
    let [wire, read, bytes @ ..] = bytes else { return 0 };
    let (mut input, mut reader, mut rows) = (input(bytes), BlockReader::default(), 0);
    while let Ok(more) = block_on(reader.read(&mut input, dialect(*wire))).and_then(|block| validated(block, *read)) {
        rows += more;
    }
    rows
}

/// Reads packets until one fails, and returns the number of rows in them.
pub fn packets(bytes: &[u8]) -> usize {
    let [wire, read, bytes @ ..] = bytes else { return 0 };
    let (mut reader, mut rows) = (PacketReader::new(input(bytes), dialect(*wire)), 0);
    reader.expect(dialect(*wire), bit(*wire, 4));
    if bit(*wire, 5) {
        reader.input.expect_chunks();
    }
    while let Ok(packet) = block_on(reader.read()) {
        if let Packet::Data(block) | Packet::Totals(block) | Packet::Log(block) | Packet::ProfileEvents(block) = packet
        {
            let Ok(more) = validated(block, *read) else { break };
            rows += more;
        }
    }
    rows
}

/// Reads CSV, TSV or JSON Lines until a row fails, and returns the number of rows. The first byte chooses the format,
/// and the second a type for the column `a`.
#[cfg(feature = "store")]
pub fn text(bytes: &[u8]) -> usize {
    use futures::StreamExt;

    use crate::store::{FileOptions, Format, Reader as Batches};

    const TYPES: [&str; 10] = [
        "Nullable(Int32)",
        "Decimal(9, 2)",
        "Float32",
        "DateTime64(3, 'Europe/Berlin')",
        "Time",
        "FixedString(3)",
        "Array(Nullable(String))",
        "Map(String, Tuple(x Date, y UUID))",
        "Dynamic",
        "JSON",
    ];
    let [format, ty, bytes @ ..] = bytes else { return 0 };
    let format = [Format::Csv, Format::Tsv, Format::JsonLines][usize::from(format % 3)];
    let options = FileOptions::default().limits(limits()).input_format(format);
    let options =
        TYPES.get(usize::from(ty % 16)).into_iter().fold(options, |options, ty| options.column_type("a", *ty));
    let reading = async {
        let Ok(mut batches) = Batches::open("text", Reader::new(bytes.to_vec()), options).await else { return 0 };
        let mut rows = 0;
        while let Some(Ok(batch)) = batches.next().await {
            batch.columns().iter().for_each(|column| column.to_data().validate_full().expect("an invalid array"));
            rows += batch.num_rows();
        }
        rows
    };
    thread_local!(static RUNTIME: tokio::runtime::Runtime = tokio::runtime::Builder::new_current_thread().build().expect("a runtime"));
    RUNTIME.with(|runtime| runtime.block_on(reading))
}

fn validated(block: Block, read: u8) -> Result<usize> {
    let batch = BatchDecoder::new(mapping(read), &block.headers, &limits())?.decode(block)?;
    batch.columns().iter().for_each(|column| column.to_data().validate_full().expect("an invalid array"));
    Ok(batch.num_rows())
}

/// Far below the fuzzer's memory cap, so that reaching the cap shows memory that no limit counts.
fn limits() -> Limits {
    Limits { max_frame_bytes: 1 << 20, max_block_bytes: 4 << 20, ..Limits::default() }
}

fn input(bytes: &[u8]) -> Input {
    Input::new(Reader::new(bytes.to_vec()), Origin::Server, limits())
}

fn dialect(wire: u8) -> Dialect {
    Dialect { revision: Revision(REVISIONS[usize::from(wire % 8)]), binary_types: bit(wire, 3) }
}

fn mapping(read: u8) -> Mapping {
    let strings = [StringLayout::Utf8, StringLayout::View, StringLayout::Large, StringLayout::Binary];
    let options = ReadOptions::default().strings(strings[usize::from(read % 4)]);
    let choices: [fn(ReadOptions) -> ReadOptions; 6] = [
        |options| options.plain_dictionaries(true),
        |options| options.widen_decimals(true).json_paths("a Int64").expect("a valid path"),
        |options| options.run_end_encoded("a"),
        |options| options.dictionary_encoded("a"),
        |options| options.dynamic_type("Array(String)").expect("a valid child"),
        ReadOptions::for_sql,
    ];
    let chosen = (2..).zip(choices).filter(|(at, _)| bit(read, *at));
    Mapping::new(&chosen.fold(options, |options, (_, choose)| choose(options)), Zone::new("UTC"))
}

fn bit(byte: u8, at: u8) -> bool {
    byte >> at & 1 == 1
}

#[test]
fn the_targets_reach_arrow_under_every_read_option() {
    let block = b"\0\x01\x02\x01a\x05UInt8\0\x07\x08";
    types(b"Array(Nullable(String))");
    for read in 0..=u8::MAX {
        assert_eq!(blocks(&[&[0, read], &block[..]].concat()), 2);
        assert_eq!(packets(&[&[0, read, 1, 0], &block[..]].concat()), 2);
    }
}

#[cfg(feature = "store")]
#[test]
fn the_text_target_reaches_arrow_in_every_format() {
    for input in [&b"\0\0a,b\n1,x\n,y\n"[..], b"\x01\x06a\n['x']\n[]\n", b"\x02\x0f{\"a\":[1]}\n{}"] {
        assert_eq!(text(input), 2);
    }
}
