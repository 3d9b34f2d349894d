//! Type names as the server prints them.

use super::{
    Alias, DEFAULT_MAX_TYPES, Element, INTERVAL_UNITS, IntervalUnit, JsonType, MAX_PRECISION, PLAIN_TYPES, Type, Zone,
};
use crate::error::{bail, error};
use crate::limits::Depth;
use crate::sql::quote;
use crate::{Error, ErrorKind, Result};

impl Type {
    pub(crate) fn parse(name: &str, depth: Depth) -> Result<Self> {
        let mut parser = Parser { rest: name };
        let parsed = parser.ty(depth).and_then(|ty| match parser.rest.trim() {
            "" => Ok(ty),
            _ => Err(parser.expected("the end")),
        });
        parsed.map_err(|e| e.context(format_args!("type {name:.200}")))
    }

    /// The type of a column that a server names. One that we do not know fails only where its values are needed.
    pub(crate) fn of_column(name: &str, depth: Depth) -> Result<Self> {
        match Self::parse(name, depth) {
            Err(error) if error.kind() == ErrorKind::Unsupported => Ok(Self::Unknown(name.to_owned())),
            parsed => parsed,
        }
    }
}

struct Parser<'a> {
    rest: &'a str,
}

impl<'a> Parser<'a> {
    fn ty(&mut self, depth: Depth) -> Result<Type> {
        let name = self.word()?;
        if !self.eat('(') {
            return bare(name);
        }
        let ty = self.with_arguments(name, depth.deeper()?)?;
        self.expect(')')?;
        ty.checked()
    }

    fn with_arguments(&mut self, name: &str, depth: Depth) -> Result<Type> {
        Ok(match name {
            "Nullable" => Type::Nullable(Box::new(self.ty(depth)?)),
            "LowCardinality" => Type::LowCardinality(Box::new(self.ty(depth)?)),
            "Array" => Type::array(self.ty(depth)?),
            "Map" => Type::map(self.ty(depth)?, self.comma()?.ty(depth)?),
            "Tuple" => Type::Tuple(self.list(|p| p.element(depth))?),
            "Nested" => {
                let row = Type::Tuple(self.list(|p| p.element(depth))?);
                Type::Alias(Alias::Nested, Box::new(Type::array(row)))
            }
            "Variant" => {
                let mut members = self.list(|p| p.ty(depth))?;
                members.sort_by_cached_key(Type::to_string);
                Type::Variant(members)
            }
            "JSON" => self.json(depth)?,
            "QBit" => {
                let (element, len) = (Box::new(self.ty(depth)?), self.comma()?.number()?);
                Type::QBit { element, len, stride: if self.eat(',') { self.number()? } else { len } }
            }
            "SimpleAggregateFunction" => {
                let function = Alias::SimpleAggregateFunction(self.raw_until(&[','])?.to_owned());
                Type::Alias(function, Box::new(self.comma()?.ty(depth)?))
            }
            _ => self.scalar_with_arguments(name)?,
        })
    }

    fn scalar_with_arguments(&mut self, name: &str) -> Result<Type> {
        Ok(match name {
            "Decimal" => Type::Decimal { precision: self.number()?, scale: self.comma()?.number()? },
            "Decimal32" => Type::Decimal { precision: 9, scale: self.number()? },
            "Decimal64" => Type::Decimal { precision: 18, scale: self.number()? },
            "Decimal128" => Type::Decimal { precision: 38, scale: self.number()? },
            "Decimal256" => Type::Decimal { precision: 76, scale: self.number()? },
            "Decimal512" => Type::Decimal { precision: MAX_PRECISION, scale: self.number()? },
            "DateTime" => Type::DateTime(self.zone()?),
            "DateTime64" => Type::DateTime64(self.number()?, if self.eat(',') { self.zone()? } else { None }),
            "Time64" => Type::Time64(self.number()?),
            "FixedString" => Type::FixedString(self.number()?),
            "Enum8" | "Enum16" => Type::Enum {
                bytes: if name == "Enum8" { 1 } else { 2 },
                labels: self.list(|p| Ok((p.quoted()?, p.expect('=')?.number()?)))?,
            },
            "Dynamic" => {
                self.word()?;
                Type::Dynamic { max_types: self.expect('=')?.number()? }
            }
            "AggregateFunction" => Type::AggregateFunction(self.raw_until(&[])?.to_owned()),
            _ => bail!(Unsupported, "{name}(…) is not a known type"),
        })
    }

    /// `name Type` or `Type`. A bare name can look like a type, so what follows it decides.
    fn element(&mut self, depth: Depth) -> Result<Element> {
        let start = self.rest;
        let name = self.name()?;
        if self.peek().is_some_and(is_word_char) {
            return Ok(Element { name: Some(name), ty: self.ty(depth)? });
        }
        self.rest = start;
        Ok(Element { name: None, ty: self.ty(depth)? })
    }

    fn json(&mut self, depth: Depth) -> Result<Type> {
        let mut json = JsonType::default();
        self.list(|p| {
            let quoted = !p.peek().is_some_and(is_word_char);
            let name = p.name()?;
            if p.eat('=') {
                match name.as_str() {
                    "max_dynamic_paths" => json.max_paths = p.number()?,
                    "max_dynamic_types" => json.max_types = p.number()?,
                    _ => bail!(Unsupported, "JSON has no parameter {name}"),
                }
            } else if quoted || !name.eq_ignore_ascii_case("SKIP") {
                json.typed_paths.push((name, p.ty(depth)?));
            } else {
                let path = p.name()?;
                match p.peek() {
                    Some('\'') => json.skipped_patterns.push(p.quoted()?),
                    _ => json.skipped_paths.push(path),
                }
            }
            Ok(())
        })?;
        Ok(Type::Json(Box::new(json)))
    }

    fn zone(&mut self) -> Result<Option<Zone>> {
        Ok(Some(self.quoted()?).filter(|name| !name.is_empty()).map(|name| Zone::new(&name)))
    }

    /// Items between commas, up to a closing parenthesis.
    fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while self.peek() != Some(')') {
            if !items.is_empty() {
                self.comma()?;
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// The text up to one of `stops` or a closing parenthesis, outside quotes and brackets.
    fn raw_until(&mut self, stops: &[char]) -> Result<&'a str> {
        let (start, mut open) = (self.rest, 0_usize);
        loop {
            let next = self.peek().ok_or_else(|| self.expected("`)`"))?;
            match next {
                '\'' | '`' | '"' => {
                    self.quoted()?;
                    continue;
                }
                _ if open == 0 && (next == ')' || stops.contains(&next)) => {
                    return Ok(start[..start.len() - self.rest.len()].trim());
                }
                '(' => open += 1,
                ')' => open -= 1,
                _ => {}
            }
            self.rest = &self.rest[next.len_utf8()..];
        }
    }

    fn name(&mut self) -> Result<String> {
        match self.peek() {
            Some('`' | '"') => self.quoted(),
            _ => self.word().map(str::to_owned),
        }
    }

    fn quoted(&mut self) -> Result<String> {
        let (text, rest) = quote::unquote(self.rest.trim_start()).ok_or_else(|| self.expected("quoted text"))?;
        self.rest = rest;
        Ok(text)
    }

    fn word(&mut self) -> Result<&'a str> {
        let text = self.rest.trim_start();
        let (word, rest) = text.split_at(text.find(|c| !is_word_char(c)).unwrap_or(text.len()));
        if word.is_empty() {
            return Err(self.expected("a name or a number"));
        }
        self.rest = rest;
        Ok(word)
    }

    fn number<T: TryFrom<i64>>(&mut self) -> Result<T> {
        let sign = if self.eat('-') { -1 } else { 1 };
        let word = self.word()?;
        let number = word.parse::<i64>().ok().and_then(|n| T::try_from(sign * n).ok());
        number.ok_or_else(|| error!(Unsupported, "{word} is not a number in range"))
    }

    fn peek(&mut self) -> Option<char> {
        self.rest = self.rest.trim_start();
        self.rest.chars().next()
    }

    fn eat(&mut self, symbol: char) -> bool {
        let found = self.peek() == Some(symbol);
        self.rest = &self.rest[usize::from(found)..];
        found
    }

    fn expect(&mut self, symbol: char) -> Result<&mut Self> {
        if self.eat(symbol) { Ok(self) } else { Err(self.expected(&format!("`{symbol}`"))) }
    }

    fn comma(&mut self) -> Result<&mut Self> {
        self.expect(',')
    }

    fn expected(&self, what: &str) -> Error {
        error!(Unsupported, "expected {what} at \"{:.20}\"", self.rest)
    }
}

fn is_word_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '.' | '$')
}

fn bare(name: &str) -> Result<Type> {
    if let Some((_, _, ty)) = PLAIN_TYPES.iter().find(|(known, ..)| *known == name) {
        return Ok(ty.clone());
    }
    let unit = name.strip_prefix("Interval").and_then(|unit| INTERVAL_UNITS.iter().position(|(u, _)| *u == unit));
    Ok(match (name, unit) {
        (_, Some(unit)) => Type::Interval(IntervalUnit(unit as u8)),
        ("DateTime", _) => Type::DateTime(None),
        ("Dynamic", _) => Type::Dynamic { max_types: DEFAULT_MAX_TYPES },
        ("JSON", _) => Type::Json(Box::default()),
        _ => Type::geo(name).ok_or_else(|| error!(Unsupported, "{name} is not a known type"))?,
    })
}

/// Whether the text is like `sum`, `groupArrayArray(5)` or `sumMapFiltered([1, 2])`: a name, and at most numbers.
pub(super) fn is_plain_call(text: &str) -> bool {
    let (name, parameters) =
        text.split_once('(').map_or((text, Some("")), |(name, rest)| (name, rest.strip_suffix(')')));
    let is_number = |word: &str| word.is_empty() || word.parse::<f64>().is_ok();
    name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        && parameters.is_some_and(|list| list.split([',', ' ', '[', ']']).all(is_number))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bytes::Cursor;

    const NAMES: [&str; 13] = [
        "Variant(Decimal(153, 150), Decimal(77, 0), Int512, UInt512)",
        r"Enum8('' = -128, 'a, b = 3' = 1, 'it\'s)' = 2, 'tab\t' = 3)",
        r"Tuple(UInt8 UInt8, `b c` String, `select` Array(Nullable(Date32)), `e\`,f` Tuple())",
        r"JSON(max_dynamic_types=3, max_dynamic_paths=8, `SKIP` UUID, a String, `b.c` UInt8, SKIP `p.q`, SKIP REGEXP 'x\\d')",
        "Map(LowCardinality(String), Variant(IPv4, Int8, Point))",
        "SimpleAggregateFunction(groupArrayArray(5), Array(UInt8))",
        "Nested(a DateTime64(3, 'Fixed/UTC-05:45:00'), b Dynamic(max_types=8))",
        "QBit(Float32, 16, 8)",
        "QBit(BFloat16, 3)",
        "Tuple(Decimal(76, 6), IntervalYear, Time64(3), FixedString(3), DateTime, DateTime('UTC'))",
        "Geometry",
        "Array(JSON)",
        "Nullable(Nothing)",
    ];

    #[test]
    fn names_round_trip_as_text_and_in_binary() {
        for name in NAMES {
            let ty = Type::parse(name, Depth::default()).unwrap();
            assert_eq!(ty.to_string(), name);
            let mut bytes = Vec::new();
            ty.write_binary(&mut bytes).unwrap();
            assert_eq!(Type::read_binary(&mut Cursor::new(&bytes), Depth::default()).unwrap(), ty);
        }
    }

    #[test]
    fn a_name_cut_inside_its_arguments_is_an_error() {
        for name in NAMES {
            for end in name.find('(').map_or(0..0, |open| open + 1..name.len()) {
                assert!(Type::parse(&name[..end], Depth::default()).is_err(), "{}", &name[..end]);
            }
        }
    }

    #[test]
    fn errors_name_the_cause() {
        let message = |name: &str| Type::parse(name, Depth::default()).unwrap_err().to_string();
        assert!(message("Array(Quaternion)").contains("Quaternion is not a known type"));
        assert!(message("Decimal(5, 6)").contains("not a valid type"));
        assert!(message(&"Array(".repeat(100_000)).contains("max_type_depth"));
    }
}
