//! The objects of a JSON file: one on each line, several lines each, or all in one array.

use super::source::Chunk;
use crate::convert::parse::Lexer;
use crate::error::error;
use crate::{Error, Result};

/// A longer end of a file is first searched for the end of its object, since parsing takes many times its size.
const UNCHECKED_BYTES: usize = 4 << 20;

/// The bytes of the whole objects at the start of `bytes`. Inside an array, its end is taken only with the file's.
pub(super) fn split(bytes: &[u8], is_last: bool, in_array: bool) -> Result<usize, (usize, Error)> {
    if !in_array && is_last && bytes.len() <= UNCHECKED_BYTES {
        return Ok(bytes.len());
    }
    // No object has `}`, a line break and `{` in a row, since a comma would stand between them.
    let is_boundary = |at: &usize| bytes.get(at + 1) == Some(&b'{') && bytes[..*at].trim_ascii_end().ends_with(b"}");
    if let Some(at) = memchr::memrchr_iter(b'\n', bytes).take(1000).find(is_boundary).filter(|_| !in_array) {
        return Ok(at + 1);
    }
    let (mut lexer, mut used) = (Lexer::new(bytes), 0);
    while to_next(&mut lexer) == Some(b'{') && lexer.token().is_ok() {
        used = lexer.at;
    }
    let at = lexer.at;
    match lexer.peek() {
        Some(b']') if in_array && bytes[at + 1..].trim_ascii().is_empty() => Ok(used),
        None | Some(b'{') if !is_last || used > 0 => Ok(used),
        None if !in_array => Ok(bytes.len()),
        Some(b'{') if !in_array => Err((at, error!(Malformed, "the file ends before its object does"))),
        None | Some(b'{') => Err((at, error!(Malformed, "the file ends before its array does"))),
        Some(_) if used > 0 => Ok(used),
        Some(_) => Err((at, lexer.unexpected("an object"))),
    }
}

/// Passes what may stand between two objects, and gives the byte after it.
fn to_next(lexer: &mut Lexer<'_>) -> Option<u8> {
    const RECORD_SEPARATOR: u8 = 0x1e;
    while lexer.eat(b',') || lexer.eat(RECORD_SEPARATOR) {}
    lexer.peek()
}

/// Calls `read` at the start of each object, and counts them. Its errors gain the line.
pub(super) fn each(chunk: &Chunk, mut read: impl FnMut(&mut Lexer<'_>) -> Result<()>) -> Result<usize> {
    let (mut lexer, mut count) = (Lexer::new(&chunk.bytes), 0);
    while let Some(first) = to_next(&mut lexer) {
        let start = lexer.at;
        let outcome = if first == b'{' { read(&mut lexer) } else { Err(lexer.unexpected("an object")) };
        // Looking for what an object lacks may have passed the end of its line.
        let place = || start + chunk.bytes[start..lexer.at.min(chunk.bytes.len())].trim_ascii_end().len();
        outcome.map_err(|error| error.context(format_args!("line {}", chunk.line_of(place()))))?;
        count += 1;
    }
    Ok(count)
}
