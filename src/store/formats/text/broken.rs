//! Where the next row begins after a broken one. Wherever that is in doubt the load fails, since a piece of a row can
//! look like a whole one.

use std::ops::Range;

use memchr::{memchr, memchr_iter, memchr2};

use super::cells::Dialect;
use super::records::{is_boundary, to_next};
use super::source::{Chunk, Misfit};
use crate::convert::parse::Lexer;
use crate::error::error;
use crate::{Error, ErrorKind, Result};

/// A quote that a broken line has left open is looked for this far.
const LOOKAHEAD_BYTES: usize = 64 << 10;
pub(super) const UNCERTAIN: &str = "it is not certain where the next row begins, so this one cannot be rejected";

pub(super) enum BrokenLine {
    /// After this many bytes of text, and this many with the line break.
    Ends {
        text: usize,
        line: usize,
    },
    NeedsMore,
    Uncertain,
}

/// For a row of CSV at the start of `bytes` in which text follows a closing quote. It ends with its line if that has the
/// fault and pairs of quotes, and the next quote opens a cell.
pub(super) fn broken_line(dialect: Dialect, bytes: &[u8], is_last: bool) -> BrokenLine {
    let (line, rest) = bytes.split_at(memchr2(b'\n', b'\r', bytes).unwrap_or(bytes.len()));
    if rest.len() <= LOOKAHEAD_BYTES && !is_last {
        return BrokenLine::NeedsMore;
    }
    let failure = Dialect { passes_broken: false, ..dialect }.split(line, true).failure;
    let has_fault = failure.is_some_and(|(_, error)| error.kind() == ErrorKind::Value);
    let opens_cell = |at: usize| {
        (dialect.ends_cell(rest[at - 1]) || rest[at - 1] == b' ')
            && rest.get(at + 1).is_some_and(|next| !dialect.ends_cell(*next))
    };
    let next_quote = memchr(b'"', &rest[..rest.len().min(LOOKAHEAD_BYTES)]);
    if !has_fault || memchr_iter(b'"', line).count() % 2 == 1 || !next_quote.is_none_or(opens_cell) {
        return BrokenLine::Uncertain;
    }
    let line_break = if rest.starts_with(b"\r\n") { 2 } else { rest.len().min(1) };
    BrokenLine::Ends { text: line.len(), line: line.len() + line_break }
}

pub(super) fn has_line_break(bytes: &[u8]) -> bool {
    memchr2(b'\n', b'\r', bytes).is_some()
}

/// The objects of a chunk of JSON whose brackets close, and the lines that hold anything else.
pub(super) fn objects(chunk: &Chunk) -> Result<(Vec<Range<usize>>, Vec<Misfit>)> {
    let (bytes, mut start) = (&chunk.bytes[..], 0);
    let (mut objects, mut broken) = (Vec::new(), Vec::new());
    for end in memchr_iter(b'\n', bytes).filter(|at| is_boundary(bytes, *at)).chain([bytes.len()]) {
        let Err((mut at, _)) = whole_objects(&bytes[..end], std::mem::replace(&mut start, end), &mut objects) else {
            continue;
        };
        // From here to the next boundary, each line has to stand alone.
        let mut first: Option<(usize, Error)> = None;
        for line in bytes[at..end].split_inclusive(|byte| *byte == b'\n') {
            let (text, line_start) = (line.trim_ascii_end(), at);
            at += line.len();
            let outcome = whole_objects(&bytes[..line_start + text.len()], line_start, &mut objects);
            let goes_on = text.first().is_some_and(|first| first.is_ascii_whitespace() || b"]},\"".contains(first));
            if let Some((at, error)) = first.take_if(|_| goes_on || (outcome.is_ok() && text.ends_with(b","))) {
                return Err(uncertain(error, chunk, at));
            }
            if let Err((_, error)) = outcome {
                first.get_or_insert_with(|| (line_start, error.clone()));
                broken.push((line_start..line_start + text.len(), error));
            }
        }
    }
    Ok((objects, broken))
}

/// Adds the objects from `start` on, up to the line where those begin that do not end their last line. The error has
/// the start of that line.
fn whole_objects(bytes: &[u8], start: usize, objects: &mut Vec<Range<usize>>) -> Result<(), (usize, Error)> {
    let (mut lexer, mut sound) = (Lexer::new(bytes), (start, objects.len()));
    lexer.at = start;
    loop {
        let (gap, first) = (lexer.at, to_next(&mut lexer));
        let (at, Some(first)) = (lexer.at, first) else { return Ok(()) };
        if let Some(line_break) = memchr::memrchr(b'\n', &bytes[gap..at]) {
            sound = (gap + line_break + 1, objects.len());
        }
        let error = match first {
            b'{' if lexer.token().is_ok() => {
                objects.push(at..lexer.at);
                continue;
            }
            b'{' => error!(Malformed, "a string or bracket is never closed"),
            _ => lexer.unexpected("an object"),
        };
        objects.truncate(sound.1);
        return Err((sound.0, error));
    }
}

pub(super) fn uncertain(error: Error, chunk: &Chunk, at: usize) -> Error {
    chunk.at_line(error.note(UNCERTAIN), at)
}
