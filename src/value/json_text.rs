//! Any value as JSON text, with the content that the server would print.

use super::spelling::is_exact_float;
use super::{binary, scalar};
use crate::Result;
use crate::bytes::{Cursor, Put, STRIDE, put_first};
use crate::limits::Depth;
use crate::types::{Type, Zone};

#[inline(always)]
fn needs_escape(byte: u8) -> bool {
    (byte < 0x20) | (byte == b'"') | (byte == b'\\')
}

/// Without an early exit the compiler vectorises the search.
#[inline(always)]
fn is_plain(text: &[u8; STRIDE]) -> bool {
    text.iter().fold(0, |found, byte| found | u8::from(needs_escape(*byte))) == 0
}

/// Like [`write_string`], for the first `len` of `bytes`. Those after them let a short string be taken in one step.
#[inline(always)]
pub(crate) fn write_first(bytes: &[u8], len: usize, out: &mut Vec<u8>) {
    let is_plain = match bytes.first_chunk() {
        Some(stride) if len <= STRIDE => is_plain(stride),
        _ => bytes.get(..len.next_multiple_of(STRIDE)).is_some_and(|all| all.as_chunks().0.iter().all(is_plain)),
    };
    if !is_plain {
        return write_string(&bytes[..len], out);
    }
    out.push(b'"');
    put_first(bytes, len, out);
    out.push(b'"');
}

/// Appends a JSON string. Bytes that are not UTF-8 pass through, for the caller to judge.
pub(crate) fn write_string(mut text: &[u8], out: &mut Vec<u8>) {
    out.push(b'"');
    while let Some(at) = text.iter().position(|byte| needs_escape(*byte)) {
        out.put(&text[..at]);
        match text[at] {
            b'\n' => out.put(b"\\n"),
            b'\r' => out.put(b"\\r"),
            b'\t' => out.put(b"\\t"),
            byte @ ..0x20 => {
                out.put(&[b'\\', b'u', b'0', b'0', b'0' + byte / 16, b"0123456789abcdef"[usize::from(byte % 16)]])
            }
            byte => out.put(&[b'\\', byte]),
        }
        text = &text[at + 1..];
    }
    out.put(text);
    out.push(b'"');
}

/// Makes a JSON string of the text that `out` has from `start`.
pub(crate) fn quote_from(start: usize, out: &mut Vec<u8>) {
    if out[start..].iter().any(|byte| needs_escape(*byte)) {
        let text = out.split_off(start);
        return write_string(&text, out);
    }
    out.insert(start, b'"');
    out.push(b'"');
}

/// JSON's keys are strings, so any other value that `out` has from `start` becomes its JSON text.
#[inline]
pub(crate) fn make_key(start: usize, out: &mut Vec<u8>) {
    if out[start] != b'"' {
        quote_from(start, out);
    }
}

/// The floats that JSON has no number for, and their JSON text in a Variant, a Dynamic or a JSON column.
///
/// Other readers see the strings `nan`, `inf` and `-inf`, as in a column of floats. But here the text alone has to tell
/// a float from a String, so its last letter has an escape that no writer of strings uses.
pub(super) const NON_FINITE: [(&str, &str); 3] =
    [("nan", r#""na\u006e""#), ("inf", r#""in\u0066""#), ("-inf", r#""-in\u0066""#)];

/// Respells the number that `out` has from `start`, if it is one of [`NON_FINITE`].
#[inline]
pub(crate) fn mark_non_finite(start: usize, out: &mut Vec<u8>) {
    if let Some((_, marked)) = NON_FINITE.iter().find(|(word, _)| word.as_bytes() == &out[start..]) {
        out.truncate(start);
        out.put(marked.as_bytes());
    }
}

/// Whether a text begins as a date does.
#[inline]
pub(crate) fn may_be_time(text: &[u8]) -> bool {
    matches!(text, [b'0'..=b'9', _, _, _, b'-', _, _, b'-', _, _, rest @ ..] if rest.len() <= 25)
}

/// Marks the JSON string that `out` has from `start` as not what an insert would take it for, if `is_mistaken` says so.
///
/// The mark is an escape for its last character, which other readers do not see.
fn mark_if(start: usize, out: &mut Vec<u8>, is_mistaken: impl FnOnce(&[u8]) -> bool) {
    if let [b'"', text @ .., b'"'] = &out[start..]
        && let Some(&last) = text.last()
        && is_mistaken(text)
        && needs_no_escape(text)
    {
        out.truncate(out.len() - 2);
        out.put(format!("\\u{last:04x}\"").as_bytes());
    }
}

/// Whether no writer of JSON would escape any of it, so that an escape is a mark.
pub(super) fn needs_no_escape(text: &[u8]) -> bool {
    text.iter().all(|byte| byte.is_ascii_alphanumeric() || b" +-.:_".contains(byte))
}

/// At a JSON path without a type, a time in the server's spelling is taken for one, and one with a `T` for a String.
pub(crate) fn mark_as_string(start: usize, out: &mut Vec<u8>) {
    mark_if(start, out, |text| may_be_time(text) && text.iter().all(|byte| b"0123456789-:. ".contains(byte)));
}

/// In a Variant, a String is taken for any other of these `members` that it spells.
pub(crate) fn mark_as_member(members: &[Type], session: &Zone, start: usize, out: &mut Vec<u8>) {
    mark_if(start, out, |text| {
        let is_spelt = |ty: &Type| match ty {
            Type::FixedString(len) => *len == text.len(),
            _ => scalar::is_quoted(ty) && str::from_utf8(text).is_ok_and(|text| scalar::spells(ty, text, session)),
        };
        members.iter().map(Type::base).any(is_spelt)
    });
}

/// Whether a number is a Float64 in 17 digits, as C writes them, where fewer would do: `0.10000000000000001`.
pub(crate) fn is_long_float(number: &str) -> bool {
    let digits = |text: &str| {
        let mantissa = text.bytes().take_while(|byte| !matches!(byte, b'e' | b'E'));
        mantissa.filter(u8::is_ascii_digit).skip_while(|digit| *digit == b'0').collect::<Vec<_>>()
    };
    number.len() > 17
        && number
            .parse::<f64>()
            .is_ok_and(|float| float.is_normal() && digits(&format!("{float:.16e}")) == digits(number))
        && !is_exact_float(number)
}

#[derive(Clone, Copy)]
pub(crate) struct JsonText<'a> {
    pub session: &'a Zone,
    pub depth: Depth,
    /// Whether `%2E` in a path stands for a dot inside a key.
    pub escaped_dots: bool,
    /// Whether it is at a JSON path without a declared type, where an insert takes some strings for times.
    pub is_untyped: bool,
}

impl<'a> JsonText<'a> {
    pub(crate) fn new(session: &'a Zone) -> Self {
        Self { session, depth: Depth::default(), escaped_dots: false, is_untyped: false }
    }

    /// Appends the text of the binary value that `bytes` starts with.
    pub(crate) fn value(self, ty: &Type, bytes: &mut Cursor<'_>, out: &mut Vec<u8>) -> Result<()> {
        let ty = ty.storage();
        if let Some(width) = ty.width() {
            return self.scalar(ty, bytes.take(if *ty == Type::Nothing { 0 } else { width as u64 })?, out);
        }
        let inside = Self { depth: self.depth.deeper()?, ..self };
        match ty {
            Type::String => {
                let start = out.len();
                write_string(bytes.string()?, out);
                if self.is_untyped {
                    mark_as_string(start, out);
                }
            }
            Type::Nullable(inner) => inside.value(if bytes.u8()? == 0 { inner } else { &Type::Nothing }, bytes, out)?,
            Type::LowCardinality(inner) => inside.value(inner, bytes, out)?,
            Type::Array(inner) | Type::QBit { element: inner, .. } => {
                joined(*b"[]", 0..binary::read_count(bytes)?, out, |_, out| inside.value(inner, bytes, out))?;
            }
            Type::Map(entry) => joined(*b"{}", 0..binary::read_count(bytes)?, out, |_, out| {
                let start = out.len();
                inside.value(&entry.elements()[0].ty, bytes, out)?;
                make_key(start, out);
                out.push(b':');
                inside.value(&entry.elements()[1].ty, bytes, out)
            })?,
            Type::Tuple(elements) => {
                let named = elements.first().is_some_and(|element| element.name.is_some());
                joined(if named { *b"{}" } else { *b"[]" }, elements, out, |element, out| {
                    if named {
                        write_string(element.name.as_deref().unwrap_or_default().as_bytes(), out);
                        out.push(b':');
                    }
                    inside.value(&element.ty, bytes, out)
                })?;
            }
            Type::Variant(members) => {
                let member = binary::read_member(members, bytes)?;
                let (member, start) = (member.map_or(&Type::Nothing, |member| &members[member]), out.len());
                inside.value(member, bytes, out)?;
                if *member.base() == Type::String {
                    mark_as_member(members, self.session, start, out);
                }
            }
            Type::Dynamic { .. } => inside.value(&Type::read_binary(bytes, self.depth)?, bytes, out)?,
            Type::Json(json) => {
                let mut object = Object::after(None, self.escaped_dots, out);
                for path in binary::read_paths(json, bytes, self.depth)? {
                    object.key(path.name, out);
                    let ty = path.typed.map_or(&Type::DYNAMIC, |typed| &json.typed_paths[typed].1);
                    Self { is_untyped: path.typed.is_none(), ..inside }.value(ty, &mut Cursor::new(path.value), out)?;
                }
                object.close(out);
            }
            _ => return Err(crate::types::opaque(ty)),
        }
        Ok(())
    }

    pub(super) fn scalar(self, ty: &Type, bytes: &[u8], out: &mut Vec<u8>) -> Result<()> {
        let start = out.len();
        match ty {
            Type::Nothing => out.put(b"null"),
            Type::FixedString(_) => write_string(bytes, out),
            _ => {
                scalar::write_text(ty, bytes, self.session, out)?;
                if scalar::is_quoted(ty) { quote_from(start, out) } else { mark_non_finite(start, out) }
            }
        }
        match ty {
            // With one more zero it is not taken for a float.
            Type::Decimal { .. }
                if out[start..].contains(&b'.') && str::from_utf8(&out[start..]).is_ok_and(is_long_float) =>
            {
                out.push(b'0');
            }
            // It would be read in the session's zone, as another instant.
            _ if self.is_untyped && ty.zone_or(self.session) != self.session => mark_as_string(start, out),
            Type::DateTime(_) | Type::DateTime64(..) if self.is_untyped => {
                mark_if(start, out, |text| text.contains(&b'T'))
            }
            _ => {}
        }
        Ok(())
    }
}

/// Writes each item, between brackets and with commas.
#[inline(always)]
pub(crate) fn joined<T>(
    [open, close]: [u8; 2],
    items: impl IntoIterator<Item = T>,
    out: &mut Vec<u8>,
    mut write: impl FnMut(T, &mut Vec<u8>) -> Result<()>,
) -> Result<()> {
    out.push(open);
    for (i, item) in items.into_iter().enumerate() {
        if i > 0 {
            out.push(b',');
        }
        write(item, out)?;
    }
    out.push(close);
    Ok(())
}

/// Turns sorted, dotted paths into nested objects.
pub(super) struct Object<'a> {
    /// The last path up to its last dot: each dot is an object that is still open.
    parents: Option<&'a [u8]>,
    escaped_dots: bool,
}

impl<'a> Object<'a> {
    /// Goes on after the value of `path`, or else opens the object.
    pub(super) fn after(path: Option<&'a [u8]>, escaped_dots: bool, out: &mut Vec<u8>) -> Self {
        out.extend(path.is_none().then_some(b'{'));
        Self { parents: path.map(|path| &path[..up_to_last_dot(path)]), escaped_dots }
    }

    pub(super) fn key(&mut self, path: &'a [u8], out: &mut Vec<u8>) {
        let mut kept = 0;
        if let Some(parents) = self.parents {
            kept = up_to_last_dot(&path[..parents.iter().zip(path).take_while(|(a, b)| a == b).count()]);
            close_each(&parents[kept..], out);
            out.push(b',');
        }
        for (i, key) in path[kept..].split(|byte| *byte == b'.').enumerate() {
            out.extend((i > 0).then_some(b'{'));
            match str::from_utf8(if self.escaped_dots { key } else { &[] }) {
                Ok(key) if key.contains("%2E") => write_string(key.replace("%2E", ".").as_bytes(), out),
                _ => write_string(key, out),
            }
            out.push(b':');
        }
        self.parents = Some(&path[..up_to_last_dot(path)]);
    }

    pub(super) fn close(self, out: &mut Vec<u8>) {
        close_each(self.parents.unwrap_or_default(), out);
        out.push(b'}');
    }
}

fn up_to_last_dot(path: &[u8]) -> usize {
    path.iter().rposition(|byte| *byte == b'.').map_or(0, |dot| dot + 1)
}

fn close_each(parents: &[u8], out: &mut Vec<u8>) {
    out.extend(parents.iter().filter(|byte| **byte == b'.').map(|_| b'}'));
}
