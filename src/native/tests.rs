//! Golden bytes for each kind of column. ClickHouse 26.11 sent them, except where a comment says otherwise.

use futures::executor::block_on;

use super::{Block, BlockReader, Dialect, write_block};
use crate::bytes::Put;
use crate::io::{Input, Origin, Output};
use crate::protocol::revision::Revision;
use crate::types::Zone;
use crate::value::json_text::JsonText;
use crate::{Limits, Result};

/// Bytes from hex digits, `#7` for a u64, and `'text'` for a string behind its length. A `|` only divides them.
pub(crate) fn bytes(drawing: &str) -> Vec<u8> {
    let mut out = Vec::new();
    for (at, piece) in drawing.split('\'').enumerate() {
        if at % 2 == 1 {
            out.put_string(piece);
            continue;
        }
        for word in piece.split_whitespace().filter(|word| *word != "|") {
            match word.strip_prefix('#') {
                Some(number) => out.put_u64(number.parse().unwrap()),
                None => {
                    out.extend((0..word.len()).step_by(2).map(|i| u8::from_str_radix(&word[i..i + 2], 16).unwrap()))
                }
            }
        }
    }
    out
}

pub(crate) fn input(bytes: &[u8]) -> Input {
    Input::new(std::io::Cursor::new(bytes.to_vec()), Origin::Server, Limits::default())
}

fn read(bytes: &[u8], dialect: Dialect) -> Result<Block> {
    let mut input = input(bytes);
    let block = block_on(BlockReader::default().read(&mut input, dialect))?;
    assert!(!block_on(input.has_more())?, "bytes are left over");
    Ok(block)
}

/// Checks that a column, from its type on, holds `rows` as JSON text, and that no shorter part of its block reads.
#[track_caller]
fn reads(dialect: Dialect, column: &str, rows: &[&str]) -> Block {
    // overflow flag | bucket | end of the info | columns, rows | name
    let golden = bytes(&format!("01 00 | 02 ffffffff | 00 | 01 {:02x} | 'v' {column}", rows.len()));
    (0..golden.len()).for_each(|len| assert!(read(&golden[..len], dialect).is_err(), "cut at {len}"));
    let mut block = read(&golden, dialect).unwrap();
    let values = block.columns[0].clone().expand(&mut block.budget).unwrap();
    let utc = Zone::utc();
    let json = JsonText::new(&utc);
    let texts = json.column(&block.headers[0].ty, &values, None, &mut block.budget).unwrap();
    assert_eq!(texts.iter().map(String::from_utf8_lossy).collect::<Vec<_>>(), rows);
    block
}

/// As [`reads`], for a layout that we write too.
#[track_caller]
fn round_trips(dialect: Dialect, column: &str, rows: &[&str]) {
    let block = reads(dialect, column, rows);
    let mut out = Output::default();
    write_block(&mut out, dialect, &block.headers, &block.columns, block.rows).unwrap();
    let written: Vec<u8> = out.into_parts().iter().flat_map(|part| part.to_vec()).collect();
    assert_eq!(written, bytes(&format!("01 00 02 ffffffff 00 01 {:02x} 'v' {column}", rows.len())));
}

const NEW: Dialect = Dialect::new(Revision(54493));
/// Each string has its length before it, and Dynamic and JSON have their first versions.
const OLD: Dialect = Dialect::new(Revision(54472));

// The byte after a type is 00 for the default serialization.

#[test]
fn fixed_width_values_and_strings() {
    round_trips(NEW, "'Int16' 00 | 0100 feff", &["1", "-2"]);
    // ends | bytes
    round_trips(NEW, "'String' 00 | #2 #2 #3 | 61 62 63", &[r#""ab""#, r#""""#, r#""c""#]);
    round_trips(OLD, "'String' 00 | 'ab' '' 'c'", &[r#""ab""#, r#""""#, r#""c""#]);
    // a byte for each bit of the elements, from the top
    round_trips(NEW, "'QBit(Int8, 3)' 00 | 02 02 02 02 02 02 06 05", &["[1,-2,3]"]);
}

#[test]
fn columns_that_hold_others() {
    // NULL or not | values
    round_trips(NEW, "'Nullable(UInt8)' 00 | 00 01 00 | 07 00 09", &["7", "null", "9"]);
    // ends | values, or keys | values
    round_trips(NEW, "'Array(UInt8)' 00 | #2 #2 #3 | 01 02 03", &["[1,2]", "[]", "[3]"]);
    round_trips(NEW, "'Map(UInt8, UInt8)' 00 | #1 #2 | 01 02 | 07 08", &[r#"{"1":7}"#, r#"{"2":8}"#]);
    // each element's column, or else a byte for each row
    round_trips(NEW, "'Tuple(UInt8, Bool)' 00 | 01 02 | 01 00", &["[1,true]", "[2,false]"]);
    round_trips(NEW, "'Tuple()' 00 | 30", &["[]"]);
    // version | flags | NULL, the default and the values | keys
    let dictionary = "'LowCardinality(Nullable(String))' 00 | #1 | #1536 | #3 '' '' 'a' | #3 02 00 02";
    round_trips(NEW, dictionary, &[r#""a""#, "null", r#""a""#]);
    // Array and UInt8 as binary tags
    round_trips(Dialect { binary_types: true, ..NEW }, "1e 01 00 | #1 | 07", &["[7]"]);
}

#[test]
fn variant_and_dynamic() {
    let rows = ["7", r#""hi""#, "null"];
    // mode | member of each row | each member's column
    round_trips(NEW, "'Variant(String, UInt8)' 00 | #0 | 01 00 ff | #2 68 69 | 07", &rows);
    // From the format's description: mode | a run of one member | a run that lists them | columns
    reads(NEW, "'Variant(String, UInt8)' 00 | #1 | 01 01 01 | 02 00 00 ff | #2 68 69 | 07", &rows);
    // version | types | as a Variant, whose member 0 is the shared one
    round_trips(OLD, "'Dynamic' 00 | #1 02 | 02 'String' 'UInt8' | #0 | 02 01 ff | 'hi' | 07", &rows);
    reads(NEW, "'Dynamic' 00 | #2 | 02 'String' 'UInt8' | #0 | 02 01 ff | #2 68 69 | 07", &rows);
    // The shared member has strings of a binary type and a value.
    reads(NEW, "'Dynamic(max_types=0)' 00 | #2 | 00 | #0 | 00 | #2 01 07", &["7"]);
    // flattened | types | type of each row, with NULL last | columns
    reads(NEW, "'Dynamic' 00 | #3 | 02 'String' 'UInt8' | 01 00 02 | #2 68 69 | 07", &rows);
}

#[test]
fn json() {
    let rows = [r#"{"a":1,"b":"x","c":true}"#, r#"{"a":2}"#];
    let column = |rest: &str| format!("'JSON(max_dynamic_paths=1, a UInt8)' 00 {rest}");
    // version | paths | Dynamic prefix of b | a | b | ends, paths and values of the shared data
    let first = "#0 01 | 01 'b' | #1 01 01 'String' #0 | 01 02 | 01 ff 'x' | #1 #1 'c' 02 2d 01";
    round_trips(OLD, &column(first), &rows);
    reads(NEW, &column("#2 | 01 'b' | #2 01 'String' #0 | 01 02 | 01 ff #1 78 | #1 #1 'c' 02 2d 01"), &rows);
    // flattened | paths | their prefixes | a | b | c
    reads(NEW, &column("#3 | 02 'b' 'c' | #3 01 'String' #3 01 'Bool' | 01 02 | 00 01 #1 78 | 00 01 01"), &rows);
    // text | a string for each row
    round_trips(NEW, &column(&format!("#1 | '{}' '{}'", rows[0], rows[1])), &rows);
}

#[test]
fn other_serializations() {
    // sparse | defaults before each value | 2^62 + those at the end | values
    let sparse = "'String' 01 01 | 01 01 | 818080808080808040 | #2 #3 61 62 63";
    reads(NEW, sparse, &[r#""""#, r#""ab""#, r#""""#, r#""c""#, r#""""#]);
    // replicated | rows, width and indexes | number of values | values
    let replicated = "'String' 01 04 | 04 01 00 00 01 01 | 02 | #2 #6 6162 61626162";
    reads(NEW, replicated, &[r#""ab""#, r#""ab""#, r#""abab""#, r#""abab""#]);
    // The server's frame, placed by the format's description: detached | size | checksum | LZ4, both sizes | bytes
    let detached = "'UInt8' 01 02 | 1c | 0bd992df6c7cefb8bdabfb60870026d3 | 82 0c000000 02000000 | 20 07 08";
    reads(NEW, detached, &["7", "8"]);
}

#[test]
#[should_panic(expected = "a row ends before it starts")]
fn offsets_cannot_be_made_to_decrease() {
    let mut strings = super::column::StringsBuilder::new(2);
    strings.bytes.put(b"ab");
    strings.end_value();
    strings.bytes.clear();
    strings.end_value();
}
