//! The values of `{name:Type}` placeholders.

mod declared;
mod float;
mod moment;
mod names;
mod range;
mod spelt;

use std::collections::{BTreeMap, HashMap};

use self::moment::{Clock, Moment};
pub(crate) use self::names::unlike_settings;
pub(crate) use self::spelt::holds_time;
use crate::Result;
use crate::convert::Encoder;
use crate::error::bail;
use crate::sql::quote;
use crate::types::Type;

/// The value of a `{name:Type}` placeholder. It travels apart from the SQL, and the server reads it as that type.
///
/// Numbers, `bool`, text, `Option`, vectors, arrays, maps and tuples convert into it, at any depth. Decimals, UUIDs
/// and addresses are given as text. So are dates and times, or else by [`date`](Self::date) and its neighbours.
/// Text with an offset or `Z` is that instant. A value that the type would change is an error.
///
/// ```
/// use arrowhouse::Parameter;
///
/// let names: Parameter = vec![Some("a"), None].into();
/// let blob = Parameter::bytes(b"\xff\x00");
/// ```
#[derive(Clone, PartialEq)]
pub struct Parameter(Value);

#[derive(Clone, PartialEq)]
enum Value {
    Null,
    Number(String),
    Text(Vec<u8>),
    Typed(String),
    Moment(Moment),
    Encoded(String),
    Array(Vec<Parameter>),
    Tuple(Vec<Parameter>),
    Map(Vec<(Parameter, Parameter)>),
}

impl Parameter {
    /// NULL.
    pub const NULL: Self = Self(Value::Null);

    /// A String of any bytes.
    pub fn bytes(bytes: impl AsRef<[u8]>) -> Self {
        Self(Value::Text(bytes.as_ref().to_vec()))
    }

    /// Text as a person types it on a command line. It differs from plain text in that `\N` is NULL where the
    /// placeholder's type can be NULL.
    pub fn typed(text: impl Into<String>) -> Self {
        Self(Value::Typed(text.into()))
    }

    /// A point in time, as nanoseconds since 1970 in UTC. Digits that the placeholder's type lacks are an error.
    pub fn instant(nanoseconds: i128) -> Self {
        Self(Value::Moment(Moment { nanoseconds, clock: Clock::Utc }))
    }

    /// Like [`instant`](Self::instant), for a time on the clocks of the placeholder's zone.
    pub fn wall_clock(nanoseconds: i128) -> Self {
        Self(Value::Moment(Moment { nanoseconds, clock: Clock::Wall }))
    }

    /// A date, as days since 1970.
    pub fn date(days: i32) -> Self {
        Self(Value::Moment(Moment::of_day(days)))
    }

    /// A Tuple of any length.
    pub fn tuple(elements: impl IntoIterator<Item = Self>) -> Self {
        Self(Value::Tuple(elements.into_iter().collect()))
    }

    /// A Map with its entries in this order, or a Tuple by the names of its elements.
    pub fn map(entries: impl IntoIterator<Item = (Self, Self)>) -> Self {
        Self(Value::Map(entries.into_iter().collect()))
    }

    /// What [`encode`](Self::encode) has made.
    pub(crate) fn encoded(literal: &str) -> Self {
        Self(Value::Encoded(literal.to_owned()))
    }

    /// The string literal for the Query packet, checked against the types that its placeholders declare.
    ///
    /// `server` has the years and the zone of the server.
    pub(crate) fn encode(&self, declared: &[&str], server: &Encoder) -> Result<String> {
        let mut literals = Vec::new();
        let mut is_respelt = false;
        for name in declared {
            let ty = declared::parse(name);
            let value = self.with_times_read(ty.as_ref())?;
            value.check_range(ty.as_ref(), server)?;
            is_respelt |= value != *self;
            literals.push(value.encode_as(Some(name), ty)?);
        }
        literals.dedup();
        if is_respelt && literals.len() > 1 {
            bail!(Value, "its placeholders have types that need the time in different forms; give each its own name");
        }
        literals.into_iter().next().map_or_else(|| self.encode_as(None, None), Ok)
    }

    fn encode_as(&self, declared: Option<&str>, ty: Option<Type>) -> Result<String> {
        let holds_null = ty.as_ref().is_none_or(Type::holds_null);
        // The server reads a TSV field, in which a composite value is not escaped again.
        let is_verbatim = declared == Some("Identifier") || ty.as_ref().is_some_and(is_composite);
        if let Some(digits) = self.float_in_full(ty.as_ref()) {
            return Ok(quote::string(&digits));
        }
        let text = match &self.0 {
            Value::Encoded(literal) => return Ok(literal.clone()),
            Value::Null => return Ok(quote::string(r"\N")),
            Value::Typed(text) if text == r"\N" && holds_null => return Ok(quote::string(text)),
            Value::Typed(text) => text.as_bytes(),
            Value::Text(bytes) => bytes,
            Value::Number(digits) => digits.as_bytes(),
            Value::Moment(moment) => &moment.text(ty.as_ref().map(Type::base))?.into_bytes(),
            _ if is_verbatim || ty.is_none() => return Ok(quote::string(&self.literal(ty.as_ref())?)),
            _ => &self.literal(ty.as_ref())?.into_bytes(),
        };
        if is_verbatim {
            return Ok(quote::bytes(text));
        }
        let escaped = quote::bytes(text);
        Ok(quote::string(&escaped[1..escaped.len() - 1]))
    }

    /// That of a number too.
    fn text(&self) -> Option<&[u8]> {
        match &self.0 {
            Value::Number(text) | Value::Typed(text) => Some(text.as_bytes()),
            Value::Text(bytes) => Some(bytes),
            _ => None,
        }
    }

    fn float_in_full(&self, ty: Option<&Type>) -> Option<String> {
        float::in_full(self.text()?, ty)
    }

    /// A map from the names of a Tuple's elements, as that tuple.
    fn by_position(&self, tuple: &Type) -> Result<Self> {
        let entries = if let Value::Map(entries) = &self.0 { &entries[..] } else { &[] };
        let named = |at| entries.iter().find(|(key, _)| *key == Self::bytes(&*tuple.element_name(at)));
        match (0..tuple.elements().len()).map(named).collect::<Option<Vec<_>>>() {
            Some(found) if found.len() == entries.len() => Ok(Self::tuple(found.into_iter().map(|(_, it)| it.clone()))),
            _ => bail!(Value, "the keys are not the names of {tuple}"),
        }
    }

    /// Inside a composite value the server wants quotes by the type, whichever way the value was given.
    fn literal(&self, ty: Option<&Type>) -> Result<String> {
        if let Some(digits) = self.float_in_full(ty) {
            return Ok(digits);
        }
        let ty = ty.map(Type::base);
        if let (Value::Map(_), Some(tuple @ Type::Tuple(_))) = (&self.0, ty) {
            return self.by_position(tuple)?.literal(ty);
        }
        let is_number = ty.is_some_and(|ty| ty.is_number() || *ty == Type::Bool);
        let text = |bytes: &[u8]| match str::from_utf8(bytes) {
            Ok(word) if is_number && (word.parse::<f64>().is_ok() || word.parse::<bool>().is_ok()) => word.to_owned(),
            _ => quote::bytes(bytes),
        };
        let item_type = if let Some(Type::Array(item) | Type::Map(item)) = ty { Some(&**item) } else { None };
        let joined = |parts: Result<Vec<String>>| parts.map(|parts| parts.join(","));
        let is_tuple = match ty {
            Some(Type::Array(_) | Type::Tuple(_)) => item_type.is_none(),
            _ => matches!(self.0, Value::Tuple(_)),
        };
        Ok(match &self.0 {
            Value::Null => "NULL".into(),
            Value::Number(digits) if matches!(ty, Some(Type::String)) => quote::string(digits),
            // Older releases take no digit for a Bool here.
            Value::Number(digit) if ty == Some(&Type::Bool) && matches!(&**digit, "0" | "1") => {
                (digit == "1").to_string()
            }
            Value::Number(digits) => digits.clone(),
            Value::Text(bytes) => text(bytes),
            Value::Typed(typed) | Value::Encoded(typed) => text(typed.as_bytes()),
            Value::Moment(moment) => quote::string(&moment.text(ty)?),
            Value::Array(items) | Value::Tuple(items) if is_tuple => {
                let parts = items.iter().enumerate().map(|(at, item)| item.literal(element(ty, at)));
                format!("({})", joined(parts.collect())?)
            }
            Value::Array(items) | Value::Tuple(items) => {
                format!("[{}]", joined(items.iter().map(|item| item.literal(item_type)).collect())?)
            }
            Value::Map(entries) => {
                let (keys, values) = (element(item_type, 0), element(item_type, 1));
                let entry =
                    |(key, value): &(Self, Self)| Ok(format!("{}:{}", key.literal(keys)?, value.literal(values)?));
                format!("{{{}}}", joined(entries.iter().map(entry).collect())?)
            }
        })
    }
}

fn is_composite(ty: &Type) -> bool {
    matches!(ty.base(), Type::Array(_) | Type::Map(_) | Type::Tuple(_))
}

fn element(tuple: Option<&Type>, index: usize) -> Option<&Type> {
    Some(&tuple?.elements().get(index)?.ty)
}

/// A parameter may be a secret, so its value is left out.
impl std::fmt::Debug for Parameter {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Parameter").finish_non_exhaustive()
    }
}

macro_rules! from_numbers {
    ($($number:ty)*) => {$(
        impl From<$number> for Parameter {
            fn from(number: $number) -> Self {
                Self(Value::Number(format!("{number:?}").to_ascii_lowercase()))
            }
        }
    )*};
}
from_numbers!(i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize f32 f64);

impl From<bool> for Parameter {
    fn from(flag: bool) -> Self {
        u8::from(flag).into()
    }
}

macro_rules! from_text {
    ($($text:ty),*) => {$(
        impl From<$text> for Parameter {
            fn from(text: $text) -> Self {
                Self::bytes(text)
            }
        }
    )*};
}
from_text!(&str, String, &String);

impl<T: Into<Self>> From<Option<T>> for Parameter {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::NULL, Into::into)
    }
}

impl<T: Into<Self>> From<Vec<T>> for Parameter {
    fn from(items: Vec<T>) -> Self {
        Self(Value::Array(items.into_iter().map(Into::into).collect()))
    }
}

impl<T: Into<Self>, const N: usize> From<[T; N]> for Parameter {
    fn from(items: [T; N]) -> Self {
        Vec::from(items).into()
    }
}

impl<T: Into<Self> + Clone> From<&[T]> for Parameter {
    fn from(items: &[T]) -> Self {
        items.to_vec().into()
    }
}

impl<K: Into<Self>, V: Into<Self>> From<BTreeMap<K, V>> for Parameter {
    fn from(map: BTreeMap<K, V>) -> Self {
        Self(Value::Map(map.into_iter().map(|(key, value)| (key.into(), value.into())).collect()))
    }
}

impl<K: Into<Self>, V: Into<Self>, S> From<HashMap<K, V, S>> for Parameter {
    fn from(map: HashMap<K, V, S>) -> Self {
        Self(Value::Map(map.into_iter().map(|(key, value)| (key.into(), value.into())).collect()))
    }
}

macro_rules! from_tuples {
    ($(($($element:ident $index:tt),+))*) => {$(
        impl<$($element: Into<Self>),+> From<($($element,)+)> for Parameter {
            fn from(tuple: ($($element,)+)) -> Self {
                Self(Value::Tuple(vec![$(tuple.$index.into()),+]))
            }
        }
    )*};
}
from_tuples!((A 0) (A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3) (A 0, B 1, C 2, D 3, E 4));
