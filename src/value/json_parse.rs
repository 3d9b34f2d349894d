//! JSON text into the binary value of a type, which holds it exactly or refuses it.

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::HashMap;

use regex::Regex;

use super::binary::{NULL_DYNAMIC, NULL_VARIANT, write_default};
use super::json_infer::{is_float, is_whole};
pub(crate) use super::json_node::validate;
use super::json_node::{Entry, Node};
use super::scalar::{WIDE_DATES, bounds, is_quoted, parse_text};
use super::spelling::Spelling;
use crate::Result;
use crate::bytes::{Put, array};
use crate::error::{bail, error};
use crate::types::{Element, JsonType, Type, Zone};

/// Appends the binary value that `text` spells, in types that any release has.
pub(crate) fn parse(ty: &Type, text: &[u8], session: &Zone, has_512_bits: bool, out: &mut Vec<u8>) -> Result<()> {
    Parser::new(session, JsonRules { has_512_bits, has_nullable_objects: false, ..JsonRules::default() })
        .parse(ty, text, out)
}

/// What the server's release and settings say about reading JSON.
#[derive(Clone, Copy, Debug)]
pub(crate) struct JsonRules {
    pub has_512_bits: bool,
    pub has_nullable_objects: bool,
    pub date32_days: (i32, i32),
    pub datetime64_days: (i32, i32),
    pub truncate_time: bool,
    pub infers_dates: bool,
    pub infers_times: bool,
    /// Whether a dot inside a key is stored as `%2E`.
    pub escapes_dots: bool,
    /// Whether the first value of a repeated path counts.
    pub skips_repeats: bool,
    /// Whether a value that does not fit its declared path is left out.
    pub skips_misfits: bool,
    /// Whether `SKIP REGEXP` may match a part of a path.
    pub skips_by_part: bool,
}

impl Default for JsonRules {
    fn default() -> Self {
        Self {
            has_512_bits: false,
            has_nullable_objects: true,
            date32_days: WIDE_DATES,
            datetime64_days: WIDE_DATES,
            truncate_time: false,
            infers_dates: true,
            infers_times: true,
            escapes_dots: false,
            skips_repeats: false,
            skips_misfits: false,
            skips_by_part: true,
        }
    }
}

/// Where a value stands.
#[derive(Clone, Copy, Default)]
pub(super) struct Place {
    /// The most paths and types of the JSON type around it.
    pub limits: Option<(u64, u8)>,
    /// Whether its path has one type, so that other spellings of its values cannot be mistaken.
    is_declared: bool,
}

pub(crate) struct Parser<'a> {
    pub(super) session: &'a Zone,
    pub(super) rules: JsonRules,
    patterns: RefCell<HashMap<String, Regex>>,
}

impl<'a> Parser<'a> {
    pub(crate) fn new(session: &'a Zone, rules: JsonRules) -> Self {
        Self { session, rules, patterns: RefCell::default() }
    }

    /// Appends the binary value that `text` spells.
    pub(crate) fn parse(&self, ty: &Type, text: &[u8], out: &mut Vec<u8>) -> Result<()> {
        self.value(ty, &Node::read(text)?, Place::default(), out)
    }

    /// The same for the value at one path of `json`.
    pub(crate) fn parse_at(&self, json: &JsonType, path: &[u8], text: &[u8], out: &mut Vec<u8>) -> Result<()> {
        self.path_value(json, path, &Node::read(text)?, out)
    }

    /// Whether the type leaves out this path, or an object above it.
    pub(crate) fn skips(&self, json: &JsonType, path: &str) -> Result<bool> {
        if json.skipped_paths.is_empty() && json.skipped_patterns.is_empty() {
            return Ok(false);
        }
        let levels = || path.match_indices('.').map(|(dot, _)| &path[..dot]).chain([path]);
        let mut compiled = self.patterns.borrow_mut();
        for pattern in &json.skipped_patterns {
            if !compiled.contains_key(pattern) {
                let whole = if self.rules.skips_by_part { pattern.clone() } else { format!("^(?:{pattern})$") };
                let unknown = |cause| error!(Unsupported, "the pattern of SKIP REGEXP cannot be read: {cause}");
                compiled.insert(pattern.clone(), Regex::new(&whole).map_err(unknown)?);
            }
            if levels().any(|level| compiled[pattern].is_match(level)) {
                return Ok(true);
            }
        }
        Ok(levels().any(|level| json.skipped_paths.iter().any(|skipped| skipped == level)))
    }

    /// A key as a part of a path.
    pub(crate) fn path_of<'k>(&self, parent: &str, key: &'k str) -> Cow<'k, str> {
        let key =
            if self.rules.escapes_dots && key.contains('.') { key.replace('.', "%2E").into() } else { key.into() };
        if parent.is_empty() { key } else { format!("{parent}{key}").into() }
    }

    fn value(&self, ty: &Type, node: &Node<'_>, place: Place, out: &mut Vec<u8>) -> Result<()> {
        let undeclared = Place { is_declared: false, ..place };
        match (ty.storage(), node) {
            (Type::Nothing, Node::Null) => {}
            (Type::Nullable(_), Node::Null) => out.put_u8(1),
            (Type::Nullable(inner), _) => {
                out.put_u8(0);
                self.value(inner, node, place, out)?;
            }
            (Type::LowCardinality(inner), _) => self.value(inner, node, place, out)?,
            (Type::Variant(_), Node::Null) => out.put_u8(NULL_VARIANT),
            (Type::Variant(members), _) => self.variant(ty, members, node, undeclared, out)?,
            (Type::Dynamic { .. }, Node::Null) => out.put_u8(NULL_DYNAMIC),
            (Type::Dynamic { .. }, _) => {
                let inferred = self.infer(node, place)?;
                inferred.write_binary(out)?;
                self.value(&inferred, node, undeclared, out)?;
            }
            (_, Node::Null) => bail!(Value, "null does not fit {ty:.200}"),
            (Type::String, Node::Text(text)) => out.put_string(&**text),
            (Type::String, Node::Bare(word)) if place.is_declared => out.put_string(word),
            (Type::String, _) if place.is_declared => {
                let mut text = Vec::new();
                node.write(&mut text)?;
                out.put_string(text);
            }
            (Type::QBit { len, .. }, Node::List(items)) if items.len() != *len => return Err(misfit(ty)),
            (Type::Array(inner) | Type::Map(inner) | Type::QBit { element: inner, .. }, Node::List(items)) => {
                out.put_len(items.len());
                items.iter().try_for_each(|item| self.value(inner, item, place, out))?;
            }
            (Type::Map(entry), Node::Object(entries)) => self.map(entry.elements(), entries, place, out)?,
            (Type::Tuple(elements), Node::List(items)) if items.len() == elements.len() => {
                elements.iter().zip(items).try_for_each(|(element, item)| self.value(&element.ty, item, place, out))?;
            }
            (Type::Tuple(_), Node::Object(entries)) => self.tuple(ty, entries, place, out)?,
            (Type::Json(json), Node::Object(entries)) => self.object(json, entries, out)?,
            (scalar, Node::Bare(word)) if !is_quoted(scalar) || place.is_declared && scalar.width().is_some() => {
                self.scalar(scalar, word, place, out)?;
            }
            (scalar, Node::Text(text)) if scalar.width().is_some() => self.scalar(scalar, text, place, out)?,
            _ => return Err(misfit(ty)),
        }
        Ok(())
    }

    pub(super) fn scalar(&self, ty: &Type, text: &str, place: Place, out: &mut Vec<u8>) -> Result<()> {
        match parse_text(ty, text, self.session, out) {
            Err(_) if place.is_declared => {
                let (truncate_time, decimal_comma) = (self.rules.truncate_time, Some(false));
                let spelling = Spelling { truncate_time, decimal_comma, ..Spelling::default() };
                spelling.parse(ty, text, self.session, out).map_err(|misfit| misfit.error(text, ty))?;
            }
            strict => strict?,
        }
        let last = |width: usize| &out[out.len() - width..];
        let (number, days) = match ty {
            Type::Date32 => (i32::from_le_bytes(array(last(4))).into(), self.rules.date32_days),
            Type::DateTime64(..) => (i64::from_le_bytes(array(last(8))), self.rules.datetime64_days),
            _ => return Ok(()),
        };
        if bounds(ty, days).is_some_and(|(least, greatest)| !(least..=greatest).contains(&number.into())) {
            bail!(Value, "{text:.60?} lies outside the range of {ty}");
        }
        Ok(())
    }

    fn map(&self, entry: &[Element], entries: &[Entry<'_>], place: Place, out: &mut Vec<u8>) -> Result<()> {
        out.put_len(entries.len());
        for (key, value) in entries {
            let key = match entry[0].ty.base() {
                Type::Array(_) | Type::Map(_) | Type::Tuple(_) => Node::read(key.as_bytes())?,
                _ => Node::Text(key.clone()),
            };
            self.value(&entry[0].ty, &key, place, out)?;
            self.value(&entry[1].ty, value, place, out)?;
        }
        Ok(())
    }

    /// At a declared path, a key that is missing or null takes its default, as the path itself would.
    fn tuple(&self, ty: &Type, entries: &[Entry<'_>], place: Place, out: &mut Vec<u8>) -> Result<()> {
        let mut used = 0;
        for (at, element) in ty.elements().iter().enumerate() {
            let name = ty.element_name(at);
            let found = entries.iter().find(|(key, _)| *key == name).map(|(_, item)| item);
            used += usize::from(found.is_some());
            match found {
                None | Some(Node::Null) if place.is_declared => write_default(&element.ty, out),
                None => return Err(misfit(ty)),
                Some(item) => self.value(&element.ty, item, place, out)?,
            }
        }
        if used == entries.len() { Ok(()) } else { Err(misfit(ty)) }
    }

    /// Takes the first member that holds the value, trying those that keep the most of it first.
    fn variant(&self, ty: &Type, members: &[Type], node: &Node<'_>, place: Place, out: &mut Vec<u8>) -> Result<()> {
        let mut order: Vec<_> = members.iter().zip(0..).map(|(member, at)| (rank(member, node), at)).collect();
        order.sort_unstable();
        let start = out.len();
        for (_, at) in order.into_iter().take_while(|(rank, _)| *rank != NEVER) {
            out.put_u8(at);
            if self.value(&members[usize::from(at)], node, place, out).is_ok() {
                return Ok(());
            }
            out.truncate(start);
        }
        Err(misfit(ty))
    }

    fn object(&self, json: &JsonType, entries: &[Entry<'_>], out: &mut Vec<u8>) -> Result<()> {
        let mut paths = Vec::with_capacity(entries.len());
        self.flatten(json, "", entries, &mut paths)?;
        paths.sort_by(|a, b| a.0.cmp(&b.0));
        if self.rules.skips_repeats {
            paths.dedup_by(|a, b| a.0 == b.0);
        }
        if let Some(pair) = paths.windows(2).find(|pair| pair[0].0 == pair[1].0) {
            bail!(Value, "the JSON path {:.60?} occurs twice", pair[0].0);
        }
        out.put_len(paths.len());
        paths.iter().try_for_each(|(path, node)| {
            out.put_string(&**path);
            self.path_value(json, path.as_bytes(), node, out)
        })
    }

    fn path_value(&self, json: &JsonType, path: &[u8], node: &Node<'_>, out: &mut Vec<u8>) -> Result<()> {
        let declared = json.typed_path(path).map(|at| &json.typed_paths[at].1);
        let place = Place { limits: Some((json.max_paths, json.max_types)), is_declared: declared.is_some() };
        let start = out.len();
        match (self.value(declared.unwrap_or(&Type::DYNAMIC), node, place, out), declared) {
            (Err(_), Some(ty)) if self.rules.skips_misfits || matches!(node, Node::Null) => {
                out.truncate(start);
                write_default(ty, out);
                Ok(())
            }
            (outcome, _) => outcome.map_err(|error| at_path(error, path)),
        }
    }

    /// Lists the dotted paths of an object. As on the server, nulls and empty objects leave none.
    fn flatten<'n>(
        &self,
        json: &JsonType,
        parent: &str,
        entries: &'n [Entry<'n>],
        paths: &mut Vec<(Cow<'n, str>, &'n Node<'n>)>,
    ) -> Result<()> {
        for (at, (key, node)) in entries.iter().enumerate() {
            let path = self.path_of(parent, key);
            // A row that has both `a` and `a.b` prints the key `a` twice.
            let is_whole_value = |typed: usize| {
                let takes_objects = json.typed_paths[typed].1.base().width().is_none();
                let has_parts = json.typed_paths.iter().any(|(other, _)| other.starts_with(&format!("{path}.")));
                (takes_objects || !has_parts) && entries[..at].iter().all(|(earlier, _)| earlier != key)
            };
            match node {
                Node::Null => {}
                Node::Object(inner) if !json.typed_path(path.as_bytes()).is_some_and(is_whole_value) => {
                    self.flatten(json, &format!("{path}."), inner, paths)?;
                }
                _ if self.skips(json, &path)? => {}
                _ => paths.push((path, node)),
            }
        }
        Ok(())
    }
}

/// The rank of a member that would change a value.
const NEVER: u8 = u8::MAX;

/// The lower it is, the more the value looks like one of this type's.
fn rank(ty: &Type, node: &Node<'_>) -> u8 {
    fn worst<'a>(parts: impl Iterator<Item = (&'a Type, &'a Node<'a>)>) -> u8 {
        parts.map(|(ty, node)| rank(ty, node)).max().unwrap_or(0)
    }
    match (ty.base(), node) {
        (_, Node::Null) => 0,
        (Type::Array(inner) | Type::QBit { element: inner, .. }, Node::List(items)) => {
            worst(items.iter().map(|item| (&**inner, item)))
        }
        (Type::Tuple(elements), Node::List(items)) => worst(elements.iter().map(|element| &element.ty).zip(items)),
        (Type::Map(entry), Node::Object(entries)) => {
            worst(entries.iter().map(|(_, value)| (&entry.elements()[1].ty, value)))
        }
        (Type::Tuple(elements), Node::Object(entries)) => worst(entries.iter().filter_map(|(key, value)| {
            elements.iter().find(|element| element.name.as_deref() == Some(key)).map(|element| (&element.ty, value))
        })),
        (scalar, _) if *scalar != Type::String && node.is_marked() => 4,
        (Type::FixedString(len), Node::Text(text)) if *len != text.len() => 2,
        (Type::String, _) => 1,
        (scalar, Node::Text(_)) if !is_quoted(scalar) => 4,
        (Type::Float64, Node::Bare(word)) if is_whole(word) && !is_float(word) => NEVER,
        (Type::Float32, Node::Bare(word)) if is_whole(word) && word.parse::<f32>().map(f64::from) != word.parse() => {
            NEVER
        }
        (Type::Decimal { .. }, _) => 1,
        (Type::Float64, _) => 2,
        (Type::Float32 | Type::BFloat16 | Type::Interval(_) | Type::Json(_) | Type::Dynamic { .. }, _) => 3,
        _ => 0,
    }
}

pub(crate) fn at_path(error: crate::Error, path: &[u8]) -> crate::Error {
    error.context(format_args!("at the JSON path {:.60?}", String::from_utf8_lossy(path)))
}

fn misfit(ty: &Type) -> crate::Error {
    match ty.storage() {
        Type::Json(_) => error!(Value, "the text for a JSON column is not an object"),
        _ => error!(Value, "the JSON value does not fit {ty}"),
    }
}
