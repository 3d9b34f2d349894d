//! JSON text into the binary value of a type. Inside Dynamic and JSON, the types are inferred.

use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::binary::{NULL_DYNAMIC, NULL_VARIANT};
use super::json_text::NON_FINITE;
use super::scalar::{is_quoted, parse_text};
use crate::Result;
use crate::bytes::Put;
use crate::error::{bail, error};
use crate::limits::Depth;
use crate::types::{Element, JsonType, Type, Zone};

/// Appends the binary value that `text` spells.
pub(crate) fn parse(ty: &Type, text: &[u8], session: &Zone, infers_512_bits: bool, out: &mut Vec<u8>) -> Result<()> {
    Parser { session, infers_512_bits, depth: Depth::default() }.value(ty, &Node::new(validate(text)?)?, out)
}

/// Checks the syntax, and returns the value without the space around it.
pub(crate) fn validate(text: &[u8]) -> Result<&RawValue> {
    serde_json::from_slice(text).map_err(invalid)
}

/// Whether JSON text may hold a float that is not finite.
pub(crate) fn has_non_finite(text: &[u8]) -> bool {
    NON_FINITE.iter().any(|(_, marked)| memchr::memmem::find(text, marked.as_bytes()).is_some())
}

/// The server reads NaN and the infinities from an object's text only where it expects a float.
pub(crate) fn check_non_finite(ty: &JsonType, object: &str, session: &Zone) -> Result<()> {
    let entries = serde_json::from_str::<Entries<'_>>(object).map_err(invalid)?.0;
    let mut paths = Vec::new();
    Parser { session, infers_512_bits: false, depth: Depth::default() }.flatten(ty, "", &entries, &mut paths)?;
    let is_inferred = |ty: &Type| matches!(ty, Type::Variant(_) | Type::Dynamic { .. } | Type::Json(_));
    for (path, _) in paths.iter().filter(|(_, raw)| has_non_finite(raw.get().as_bytes())) {
        if ty.typed_path(path.as_bytes()).is_none_or(|at| ty.typed_paths[at].1.contains(&is_inferred)) {
            bail!(Value, "NaN or an infinity at the JSON path {path:.60?} would become a String; declare its type");
        }
    }
    Ok(())
}

fn invalid(cause: serde_json::Error) -> crate::Error {
    error!(Value, "the text is not JSON: {cause}")
}

/// One level of a JSON value. Numbers stay text, so that they lose no digit.
enum Node<'a> {
    Null,
    Bare(&'a str),
    Text(String),
    List(Vec<&'a RawValue>),
    Object(Vec<(String, &'a RawValue)>),
}

impl<'a> Node<'a> {
    fn new(raw: &'a RawValue) -> Result<Self> {
        let text = raw.get();
        Ok(match text.as_bytes().first() {
            Some(b'n') => Self::Null,
            Some(b'"') => match NON_FINITE.iter().find(|(_, marked)| *marked == text) {
                Some((word, _)) => Self::Bare(word),
                None => Self::Text(serde_json::from_str(text).map_err(invalid)?),
            },
            Some(b'[') => Self::List(serde_json::from_str(text).map_err(invalid)?),
            Some(b'{') => Self::Object(serde_json::from_str::<Entries<'_>>(text).map_err(invalid)?.0),
            _ => Self::Bare(text),
        })
    }
}

/// The entries of an object in their order, with any repeated keys.
struct Entries<'a>(Vec<(String, &'a RawValue)>);

impl<'a> Deserialize<'a> for Entries<'a> {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Entries(Vec::new()))
    }
}

impl<'a> Visitor<'a> for Entries<'a> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(entry) = map.next_entry()? {
            self.0.push(entry);
        }
        Ok(self)
    }
}

#[derive(Clone, Copy)]
struct Parser<'a> {
    session: &'a Zone,
    /// Whether a whole number past 256 bits stays whole in a Dynamic. Older releases have only a float for it.
    infers_512_bits: bool,
    depth: Depth,
}

impl Parser<'_> {
    fn inside(self, ty: &Type, raw: &RawValue, out: &mut Vec<u8>) -> Result<()> {
        Self { depth: self.depth.deeper()?, ..self }.value(ty, &Node::new(raw)?, out)
    }

    fn value(self, ty: &Type, node: &Node<'_>, out: &mut Vec<u8>) -> Result<()> {
        match (ty.storage(), node) {
            (Type::Nothing, Node::Null) => {}
            (Type::Nullable(_), Node::Null) => out.put_u8(1),
            (Type::Nullable(inner), _) => {
                out.put_u8(0);
                self.value(inner, node, out)?;
            }
            (Type::LowCardinality(inner), _) => self.value(inner, node, out)?,
            (Type::Variant(_), Node::Null) => out.put_u8(NULL_VARIANT),
            (Type::Variant(members), _) => self.variant(ty, members, node, out)?,
            (Type::Dynamic { .. }, Node::Null) => out.put_u8(NULL_DYNAMIC),
            (Type::Dynamic { .. }, _) => {
                let inferred = self.infer(node)?;
                inferred.write_binary(out)?;
                self.value(&inferred, node, out)?;
            }
            (Type::String, Node::Text(text)) => out.put_string(text),
            (Type::QBit { len, .. }, Node::List(items)) if items.len() != *len => return Err(misfit(ty)),
            (Type::Array(inner) | Type::Map(inner) | Type::QBit { element: inner, .. }, Node::List(items)) => {
                out.put_len(items.len());
                items.iter().try_for_each(|item| self.inside(inner, item, out))?;
            }
            (Type::Map(entry), Node::Object(entries)) => self.map(entry.elements(), entries, out)?,
            (Type::Tuple(elements), Node::List(items)) if items.len() == elements.len() => {
                elements.iter().zip(items).try_for_each(|(element, item)| self.inside(&element.ty, item, out))?;
            }
            (Type::Tuple(elements), Node::Object(entries)) if entries.len() == elements.len() => {
                for (i, element) in elements.iter().enumerate() {
                    let name = ty.element_name(i);
                    let (_, item) = entries.iter().find(|(key, _)| *key == name).ok_or_else(|| misfit(ty))?;
                    self.inside(&element.ty, item, out)?;
                }
            }
            (Type::Json(json), Node::Object(entries)) => {
                let mut paths = Vec::new();
                self.flatten(json, "", entries, &mut paths)?;
                out.put_len(paths.len());
                for (path, raw) in paths {
                    out.put_string(&path);
                    let ty = json.typed_path(path.as_bytes()).map_or(&Type::DYNAMIC, |at| &json.typed_paths[at].1);
                    self.inside(ty, raw, out)?;
                }
            }
            (scalar, Node::Bare(text)) if !is_quoted(scalar) => parse_text(scalar, text, self.session, out)?,
            (scalar, Node::Text(text)) if scalar.width().is_some() => parse_text(scalar, text, self.session, out)?,
            _ => return Err(misfit(ty)),
        }
        Ok(())
    }

    fn map(self, entry: &[Element], entries: &[(String, &RawValue)], out: &mut Vec<u8>) -> Result<()> {
        out.put_len(entries.len());
        for (key, value) in entries {
            match entry[0].ty.base() {
                Type::Array(_) | Type::Map(_) | Type::Tuple(_) => {
                    self.inside(&entry[0].ty, validate(key.as_bytes())?, out)?
                }
                _ => self.value(&entry[0].ty, &Node::Text(key.clone()), out)?,
            }
            self.inside(&entry[1].ty, value, out)?;
        }
        Ok(())
    }

    /// Takes the first member that holds the value, trying those that keep the most of it first.
    fn variant(self, ty: &Type, members: &[Type], node: &Node<'_>, out: &mut Vec<u8>) -> Result<()> {
        let rank = |member: &Type| match (member.base(), node) {
            (Type::FixedString(len), Node::Text(text)) if *len != text.len() => 2,
            (Type::String, _) => 1,
            (scalar, Node::Text(_)) if !is_quoted(scalar) => 3,
            (Type::Decimal { .. } | Type::Json(_), _) => 1,
            (Type::Float64, _) => 2,
            (Type::Float32 | Type::BFloat16 | Type::Interval(_), _) => 3,
            _ => 0,
        };
        let mut order: Vec<usize> = (0..members.len()).collect();
        order.sort_by_key(|member| rank(&members[*member]));
        let start = out.len();
        for member in order {
            out.put_u8(member as u8);
            if self.value(&members[member], node, out).is_ok() {
                return Ok(());
            }
            out.truncate(start);
        }
        Err(misfit(ty))
    }

    fn infer(self, node: &Node<'_>) -> Result<Type> {
        Ok(match node {
            Node::Null => Type::Nothing,
            Node::Bare("true" | "false") => Type::Bool,
            Node::Bare(number) if number.parse::<i64>().is_ok() => Type::int(8),
            Node::Bare(number) => {
                [Type::uint(8), Type::int(16), Type::int(32), Type::uint(32), Type::int(64), Type::uint(64)]
                    .into_iter()
                    .filter(|ty| self.infers_512_bits || !ty.has_512_bits())
                    .find(|ty| parse_text(ty, number, self.session, &mut Vec::new()).is_ok())
                    .unwrap_or(Type::Float64)
            }
            Node::Text(_) => Type::String,
            Node::Object(_) => Type::Json(Box::default()),
            Node::List(items) => {
                let inside = Self { depth: self.depth.deeper()?, ..self };
                let mut types = items.iter().map(|item| inside.infer(&Node::new(item)?)).collect::<Result<Vec<_>>>()?;
                types.retain(|ty| *ty != Type::Nothing);
                let has_null = types.len() < items.len();
                types.dedup();
                Type::array(match types.as_slice() {
                    [] => Type::String.nullable(),
                    [only @ (Type::Array(_) | Type::Json(_))] if !has_null => only.clone(),
                    [Type::Array(_) | Type::Json(_)] => Type::DYNAMIC,
                    [only] => only.clone().nullable(),
                    _ => Type::DYNAMIC,
                })
            }
        })
    }

    /// Lists the dotted paths of an object. As on the server, nulls and empty objects leave none.
    fn flatten<'a>(
        self,
        ty: &JsonType,
        parent: &str,
        entries: &[(String, &'a RawValue)],
        paths: &mut Vec<(String, &'a RawValue)>,
    ) -> Result<()> {
        for (key, raw) in entries {
            let path = format!("{parent}{key}");
            match Node::new(raw)? {
                Node::Null => {}
                Node::Object(inner) if ty.typed_path(path.as_bytes()).is_none() => {
                    Self { depth: self.depth.deeper()?, ..self }.flatten(ty, &format!("{path}."), &inner, paths)?;
                }
                _ => paths.push((path, raw)),
            }
        }
        if parent.is_empty() {
            paths.sort_by(|a, b| a.0.cmp(&b.0));
            if let Some(pair) = paths.windows(2).find(|pair| pair[0].0 == pair[1].0) {
                bail!(Value, "the JSON path {:.60?} occurs twice", pair[0].0);
            }
        }
        Ok(())
    }
}

fn misfit(ty: &Type) -> crate::Error {
    error!(Value, "the JSON value does not fit {ty}")
}
