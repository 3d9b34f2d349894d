//! The objects of a JSON file: one on each line, several lines each, or all in one array.

use std::ops::Range;

use super::broken;
use super::source::Chunk;
use crate::convert::parse::Lexer;
use crate::error::error;
use crate::{Error, Result};

/// A longer end of a file is first searched for the end of its object, since parsing takes many times its size.
const UNCHECKED_BYTES: usize = 4 << 20;

/// The bytes of the whole objects at the start of `bytes`. Inside an array, its end is taken only with the file's.
pub(super) fn split(bytes: &[u8], is_last: bool, in_array: bool, passes_broken: bool) -> Result<usize, (usize, Error)> {
    let passes_broken = passes_broken && !in_array;
    if !in_array && is_last && (bytes.len() <= UNCHECKED_BYTES || passes_broken) {
        return Ok(bytes.len());
    }
    let lines = if passes_broken { usize::MAX } else { 1000 };
    let boundary = || memchr::memrchr_iter(b'\n', bytes).take(lines).find(|at| is_boundary(bytes, *at));
    if let Some(at) = (!in_array).then(boundary).flatten() {
        return Ok(at + 1);
    }
    let (mut lexer, mut used) = (Lexer::new(bytes), 0);
    while to_next(&mut lexer) == Some(b'{') && lexer.token().is_ok() {
        used = lexer.at;
    }
    let at = lexer.at;
    match lexer.peek() {
        // A broken line is judged whole, and with those after it.
        Some(first) if passes_broken && first != b'{' => Ok(0),
        Some(b']') if in_array && bytes[at + 1..].trim_ascii().is_empty() => Ok(used),
        None | Some(b'{') if !is_last || used > 0 => Ok(used),
        None if !in_array => Ok(bytes.len()),
        Some(b'{') if !in_array => Err((at, error!(Malformed, "the file ends before its object does"))),
        None | Some(b'{') => Err((at, error!(Malformed, "the file ends before its array does"))),
        Some(_) if used > 0 => Ok(used),
        Some(_) => Err((at, lexer.unexpected("an object"))),
    }
}

/// Whether an object ends before the line break at `at`, and another begins after it. No object has `}`, a line break
/// and `{` in a row, since a comma would stand between them.
pub(super) fn is_boundary(bytes: &[u8], at: usize) -> bool {
    bytes.get(at + 1) == Some(&b'{') && bytes[..at].trim_ascii_end().ends_with(b"}")
}

/// Passes what may stand between two objects, and gives the byte after it.
pub(super) fn to_next(lexer: &mut Lexer<'_>) -> Option<u8> {
    const RECORD_SEPARATOR: u8 = 0x1e;
    while lexer.eat(b',') || lexer.eat(RECORD_SEPARATOR) {}
    lexer.peek()
}

/// Calls `read` at the start of each object within `span`, and counts them. An error comes with its offset.
pub(super) fn each_within(
    chunk: &Chunk,
    span: Range<usize>,
    mut read: impl FnMut(&mut Lexer<'_>) -> Result<()>,
) -> Result<usize, (usize, Error)> {
    let (mut lexer, mut count) = (Lexer::new(&chunk.bytes[..span.end]), 0);
    lexer.at = span.start;
    while let Some(first) = to_next(&mut lexer) {
        let start = lexer.at;
        let outcome = if first == b'{' { read(&mut lexer) } else { Err(lexer.unexpected("an object")) };
        // Looking for what an object lacks may have passed the end of its line.
        outcome.map_err(|error| (start + chunk.bytes[start..lexer.at.min(span.end)].trim_ascii_end().len(), error))?;
        count += 1;
    }
    Ok(count)
}

/// Calls `look` at the start of each object. With `passes_broken`, what is wrong with one is left to the reading.
pub(super) fn each(
    chunk: &Chunk,
    passes_broken: bool,
    mut look: impl FnMut(&mut Lexer<'_>) -> Result<()>,
) -> Result<()> {
    if !passes_broken {
        return each_within(chunk, 0..chunk.bytes.len(), look)
            .map(drop)
            .map_err(|(at, error)| chunk.at_line(error, at));
    }
    broken::objects(chunk)?.0.into_iter().for_each(|span| drop(each_within(chunk, span, &mut look)));
    Ok(())
}
