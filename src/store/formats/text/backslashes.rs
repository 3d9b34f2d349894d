//! A backslash in TSV begins an escape, as ClickHouse writes it, or is text, as in a Windows path.

use memchr::{memchr_iter, memmem};

use super::cells::excerpt;
use crate::Error;
use crate::error::error;

pub(super) const BACKSLASH_ADVICE: &str =
    "<literal_backslashes> keeps backslashes as they are, and reads them as escapes if it is false";

/// Whether the cell's value depends on what a backslash is. NULL and nested values are the same either way.
pub(super) fn has_backslash(raw: &[u8]) -> bool {
    raw.contains(&b'\\') && !matches!(raw, b"\\N" | [b'[' | b'{', ..])
}

/// Whether undoing the escapes of this cell would turn the start of a folder's name into a control character.
pub(super) fn looks_like_path(raw: &[u8]) -> bool {
    if matches!(raw, [b'[' | b'{' | b'(', ..]) {
        return false;
    }
    let is_later_drive = |colon: usize| {
        matches!(raw[..colon], [.., b' ' | b'"' | b'\'' | b'=' | b'(' | b';' | b',', b'C'..=b'Z'])
            && matches!(raw[colon + 1..], [b'\\', _, b'a'..=b'z' | b'0'..=b'9', ..])
            && begins_with_name(&raw[colon + 1..])
    };
    after_root(raw).is_some_and(begins_with_name) || memchr_iter(b':', raw).any(is_later_drive)
}

/// What follows `C:`, `\\host`, `%NAME%`, `.` or `..`.
fn after_root(raw: &[u8]) -> Option<&[u8]> {
    let name_len =
        |text: &[u8]| text.iter().take_while(|byte| byte.is_ascii_alphanumeric() || b"._-$".contains(byte)).count();
    match raw.strip_prefix(b"\"").unwrap_or(raw).trim_ascii_start() {
        [drive, b':', rest @ ..] if drive.is_ascii_alphabetic() => Some(rest),
        // A second pair of backslashes shows that the first is an escape too.
        [b'\\', b'\\', rest @ ..] if name_len(rest) > 0 && memmem::find(rest, b"\\\\").is_none() => {
            Some(&rest[name_len(rest)..])
        }
        [b'%', rest @ ..] if name_len(rest) > 0 => rest[name_len(rest)..].strip_prefix(b"%"),
        [b'.', b'.', rest @ ..] | [b'.', rest @ ..] => Some(rest),
        _ => None,
    }
}

fn begins_with_name(text: &[u8]) -> bool {
    match text {
        // These are how we write a control character in such a place.
        [b'\\', b'x', b'0', b'0' | b'9' | b'A' | b'D', ..] => false,
        // Prose goes on so after a tab or a line break.
        [b'\\', b't' | b'n' | b'r', b'A'..=b'Z' | b' ', ..]
        | [b'\\', b'r' | b'n', b'\\', b'n', ..]
        | [b'\\', b'n', b'\\', b't', ..] => false,
        [b'\\', b't' | b'n' | b'r' | b'b' | b'f' | b'0' | b'x', ..] => true,
        _ => false,
    }
}

#[cold]
pub(super) fn path_or_escapes(raw: &[u8]) -> Error {
    error!(
        Value,
        "{} looks like a Windows path, but its backslashes could begin escapes",
        excerpt(raw);
        BACKSLASH_ADVICE
    )
}

#[cold]
pub(super) fn no_escape(raw: &[u8]) -> Error {
    error!(Value, "{} has a backslash that begins no escape", excerpt(raw); BACKSLASH_ADVICE)
}

#[cold]
pub(super) fn against_the_rule(raw: &[u8]) -> Error {
    error!(Value, "{} has a backslash, which another file would read in another way", excerpt(raw); BACKSLASH_ADVICE)
}
