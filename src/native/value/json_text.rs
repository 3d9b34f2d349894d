//! Any value as JSON text, with the content that the server would print.

use arrow::buffer::NullBuffer;

use super::{binary, scalar};
use crate::Result;
use crate::bytes::{Cursor, Put};
use crate::limits::{Budget, Depth};
use crate::native::column::{Column, Dynamic, Json, Strings, StringsBuilder};
use crate::types::{JsonType, Type, Zone};

/// Appends a JSON string. Bytes that are not UTF-8 pass through, for the caller to judge.
pub(crate) fn write_string(mut text: &[u8], out: &mut Vec<u8>) {
    out.push(b'"');
    while let Some(at) = text.iter().position(|byte| matches!(byte, ..0x20 | b'"' | b'\\')) {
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

#[derive(Clone, Copy)]
pub(crate) struct JsonText<'a> {
    pub session: &'a Zone,
    pub depth: Depth,
    /// Whether `%2E` in a path stands for a dot inside a key.
    pub escaped_dots: bool,
}

/// Where a path of a JSON column has its values.
enum Source<'a> {
    Typed(&'a Type, &'a Column),
    Dynamic(&'a Dynamic),
}

struct Path<'a> {
    name: &'a [u8],
    source: Source<'a>,
    /// The text of its key as last written, which most rows repeat.
    key: Vec<u8>,
    /// The open objects before and after that text.
    parents: [Option<&'a [u8]>; 2],
}

impl JsonText<'_> {
    /// The text of every row. What `mask` hides is arbitrary, so it is not looked at.
    pub(crate) fn column(
        self,
        ty: &Type,
        column: &Column,
        mask: Option<&NullBuffer>,
        budget: &mut Budget,
    ) -> Result<Strings> {
        let mut paths = match (ty.storage(), column) {
            (Type::Json(_), Column::Strings(texts)) => return Ok(texts.clone()),
            (Type::Json(ty), Column::Json(json)) => Some((sorted_paths(ty, json), json)),
            _ => None,
        };
        let (mut texts, mut scratch) = (StringsBuilder::new(column.len()), Vec::new());
        for row in 0..column.len() {
            let start = texts.bytes.len();
            match &mut paths {
                _ if mask.is_some_and(|mask| mask.is_null(row)) => texts.bytes.put(b"{}"),
                Some((paths, json)) => self.object(paths, json, row, &mut scratch, &mut texts.bytes)?,
                None => self.row(ty, column, row, &mut scratch, &mut texts.bytes)?,
            }
            budget.charge(texts.bytes.len() - start + 8, 1)?;
            texts.end_value();
        }
        Ok(texts.finish())
    }

    fn row(self, ty: &Type, column: &Column, row: usize, scratch: &mut Vec<u8>, out: &mut Vec<u8>) -> Result<()> {
        match (ty.storage(), column) {
            (scalar, Column::Fixed(fixed)) if scalar.width().is_some() => self.scalar(scalar, fixed.value(row), out)?,
            (Type::String, Column::Strings(strings)) => write_string(strings.value(row), out),
            (Type::Json(_), Column::Strings(texts)) => out.put(texts.value(row)),
            (Type::Array(inner), Column::Array(offsets, values)) => {
                joined(*b"[]", offsets.range(row), out, |value, out| self.row(inner, values, value, scratch, out))?;
            }
            (Type::Nullable(_), Column::Nullable(nulls, _)) if nulls.is_null(row) => out.put(b"null"),
            (Type::Nullable(inner), Column::Nullable(_, values)) => self.row(inner, values, row, scratch, out)?,
            (_, Column::Dynamic(dynamic)) => self.dynamic(dynamic, row, scratch, out)?,
            _ => {
                scratch.clear();
                binary::write(ty, column, row, self.session, scratch)?;
                self.value(ty, &mut Cursor::new(scratch), out)?;
            }
        }
        Ok(())
    }

    fn dynamic(self, dynamic: &Dynamic, row: usize, scratch: &mut Vec<u8>, out: &mut Vec<u8>) -> Result<()> {
        if let Some((member, position)) = dynamic.variant.locate(row)
            && let Some(ty) = &dynamic.types[member]
        {
            return self.row(ty, &dynamic.variant.members[member], position, scratch, out);
        }
        scratch.clear();
        binary::write_dynamic(dynamic, row, self.session, scratch)?;
        self.value(&Type::DYNAMIC, &mut Cursor::new(scratch), out)
    }

    /// Merges the row's shared paths into the column's own, which are sorted once per block.
    fn object<'a>(
        self,
        paths: &mut [Path<'a>],
        json: &'a Json,
        row: usize,
        scratch: &mut Vec<u8>,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        let mut object = Object::open(self.escaped_dots, out);
        let mut shared = json.shared_ends.range(row).map(|i| (json.shared_paths.value(i), i)).peekable();
        let mut own = paths.iter_mut().filter(|path| match path.source {
            Source::Typed(..) => true,
            Source::Dynamic(dynamic) => dynamic.variant.locate(row).is_some(),
        });
        loop {
            let next = own.next();
            while let Some((path, i)) = shared.next_if(|(path, _)| next.as_ref().is_none_or(|own| *path < own.name)) {
                object.key(path, out);
                self.value(&Type::DYNAMIC, &mut Cursor::new(json.shared_values.value(i)), out)?;
            }
            let Some(path) = next else { break };
            object.remembered_key(path, out);
            match path.source {
                Source::Typed(ty, column) => self.row(ty, column, row, scratch, out)?,
                Source::Dynamic(dynamic) => self.dynamic(dynamic, row, scratch, out)?,
            }
        }
        object.close(out);
        Ok(())
    }

    /// Appends the text of the binary value that `bytes` starts with.
    pub(crate) fn value(self, ty: &Type, bytes: &mut Cursor<'_>, out: &mut Vec<u8>) -> Result<()> {
        let ty = ty.storage();
        if let Some(width) = ty.width() {
            return self.scalar(ty, bytes.take(if *ty == Type::Nothing { 0 } else { width as u64 })?, out);
        }
        let inside = Self { depth: self.depth.deeper()?, ..self };
        match ty {
            Type::String => write_string(bytes.string()?, out),
            Type::Nullable(inner) => inside.value(if bytes.u8()? == 0 { inner } else { &Type::Nothing }, bytes, out)?,
            Type::LowCardinality(inner) => inside.value(inner, bytes, out)?,
            Type::Array(inner) | Type::QBit { element: inner, .. } => {
                joined(*b"[]", 0..binary::read_count(bytes)?, out, |_, out| inside.value(inner, bytes, out))?;
            }
            Type::Map(entry) => joined(*b"{}", 0..binary::read_count(bytes)?, out, |_, out| {
                let start = out.len();
                inside.value(&entry.elements()[0].ty, bytes, out)?;
                if out[start] != b'"' {
                    let key = out.split_off(start);
                    write_string(&key, out);
                }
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
                inside.value(member.map_or(&Type::Nothing, |member| &members[member]), bytes, out)?;
            }
            Type::Dynamic { .. } => inside.value(&Type::read_binary(bytes, self.depth)?, bytes, out)?,
            Type::Json(json) => {
                let mut object = Object::open(self.escaped_dots, out);
                for path in binary::read_paths(json, bytes, self.depth)? {
                    object.key(path.name, out);
                    let ty = path.typed.map_or(&Type::DYNAMIC, |typed| &json.typed_paths[typed].1);
                    inside.value(ty, &mut Cursor::new(path.value), out)?;
                }
                object.close(out);
            }
            _ => return Err(crate::types::opaque(ty)),
        }
        Ok(())
    }

    fn scalar(self, ty: &Type, bytes: &[u8], out: &mut Vec<u8>) -> Result<()> {
        let start = out.len();
        match ty {
            Type::Nothing => out.put(b"null"),
            Type::FixedString(_) => write_string(bytes, out),
            Type::Enum { .. } => {
                scalar::write_text(ty, bytes, self.session, out)?;
                let label = out.split_off(start);
                write_string(&label, out);
            }
            _ if scalar::is_quoted(ty) => {
                out.push(b'"');
                scalar::write_text(ty, bytes, self.session, out)?;
                out.push(b'"');
            }
            _ => {
                scalar::write_text(ty, bytes, self.session, out)?;
                if matches!(&out[start..], b"nan" | b"inf" | b"-inf") {
                    out.truncate(start);
                    out.put(b"null");
                }
            }
        }
        Ok(())
    }
}

fn sorted_paths<'a>(ty: &'a JsonType, json: &'a Json) -> Vec<Path<'a>> {
    let typed =
        ty.typed_paths.iter().zip(&json.typed).map(|((path, ty), column)| (path.as_bytes(), Source::Typed(ty, column)));
    let dynamic =
        json.dynamic_paths.iter().zip(&json.dynamic).map(|(path, column)| (&path[..], Source::Dynamic(column)));
    let path = |(name, source)| Path { name, source, key: Vec::new(), parents: [None; 2] };
    let mut paths: Vec<_> = typed.chain(dynamic).map(path).collect();
    paths.sort_by_key(|path| path.name);
    paths
}

fn joined<T>(
    [open, close]: [u8; 2],
    items: impl IntoIterator<Item = T>,
    out: &mut Vec<u8>,
    mut write: impl FnMut(T, &mut Vec<u8>) -> Result<()>,
) -> Result<()> {
    out.push(open);
    for (i, item) in items.into_iter().enumerate() {
        out.extend((i > 0).then_some(b','));
        write(item, out)?;
    }
    out.push(close);
    Ok(())
}

/// Turns sorted, dotted paths into nested objects.
struct Object<'a> {
    /// The last path up to its last dot: each dot is an object that is still open.
    parents: Option<&'a [u8]>,
    escaped_dots: bool,
}

impl<'a> Object<'a> {
    fn open(escaped_dots: bool, out: &mut Vec<u8>) -> Self {
        out.push(b'{');
        Self { parents: None, escaped_dots }
    }

    fn key(&mut self, path: &'a [u8], out: &mut Vec<u8>) {
        let up_to_last_dot = |path: &[u8]| path.iter().rposition(|byte| *byte == b'.').map_or(0, |dot| dot + 1);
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

    #[inline]
    fn remembered_key(&mut self, path: &mut Path<'a>, out: &mut Vec<u8>) {
        if path.key.is_empty() || path.parents[0] != self.parents {
            path.key.clear();
            path.parents[0] = self.parents;
            self.key(path.name, &mut path.key);
            path.parents[1] = self.parents;
        }
        self.parents = path.parents[1];
        out.put(&path.key);
    }

    fn close(self, out: &mut Vec<u8>) {
        close_each(self.parents.unwrap_or_default(), out);
        out.push(b'}');
    }
}

fn close_each(parents: &[u8], out: &mut Vec<u8>) {
    out.extend(parents.iter().filter(|byte| **byte == b'.').map(|_| b'}'));
}
