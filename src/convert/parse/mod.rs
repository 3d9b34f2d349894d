//! Text into columns of a known type: the cells of a file, the names of folders, and text under a cast.
//!
//! The types here are ClickHouse's, [unpacked](Type::unpacked). Any may be Nullable, as in Arrow.

mod lexer;
mod scalar;

use arrow::array::NullBufferBuilder;
use arrow::buffer::NullBuffer;

pub(crate) use self::lexer::{Lexer, Token, unescape};
use self::scalar::Scalars;
use super::Mapping;
use crate::bytes::{Put, put_first};
use crate::error::{bail, error};
use crate::limits::Budget;
use crate::native::column::{Column, Offsets, StringsBuilder};
use crate::types::{Type, Zone, opaque};
use crate::value::gather::gather;
use crate::value::json_parse;
use crate::value::spelling::Spelling;
use crate::{Error, JsonLayout, ReadOptions, Result};

#[derive(Clone, Debug)]
pub(crate) struct Rules {
    pub spelling: Spelling,
    /// That of times without an offset, in columns that name none.
    pub zone: Zone,
    /// Whether NULL inside a value becomes the default where it does not fit.
    pub null_as_default: bool,
    /// Whether an object may have keys that its Tuple lacks.
    pub skip_unknown: bool,
    /// Whether a Dynamic can hold 512-bit numbers.
    pub has_512_bits: bool,
}

impl Rules {
    pub(crate) fn new(zone: Zone) -> Self {
        Self { spelling: Spelling::default(), zone, null_as_default: false, skip_unknown: false, has_512_bits: false }
    }

    /// The same for numbers that a program wrote, which have a point whatever the rest of the file has.
    pub(crate) fn with_point(&self) -> Self {
        Self { spelling: Spelling { decimal_comma: Some(false), ..self.spelling.clone() }, ..self.clone() }
    }
}

/// How the columns of builders become Arrow's.
pub(crate) fn mapping(options: &ReadOptions, zone: &Zone) -> Mapping {
    Mapping::new(&options.clone().plain_dictionaries(true).json(JsonLayout::Text), zone.clone())
}

pub(crate) struct Builder {
    /// `Some` if the type is Nullable.
    nulls: Option<NullBufferBuilder>,
    values: Values,
}

enum Values {
    Scalars(Scalars),
    Strings(StringsBuilder),
    /// The text of JSON objects.
    Objects(StringsBuilder),
    List {
        lengths: Vec<usize>,
        items: Box<Builder>,
        is_map: bool,
    },
    Tuple {
        names: Vec<String>,
        parts: Vec<Builder>,
        seen: Vec<bool>,
    },
    /// Variant, Dynamic and the empty Tuple, in their binary form.
    Binary(Type, StringsBuilder),
}

impl Builder {
    pub(crate) fn new(ty: &Type, rows: usize) -> Result<Self> {
        let nulls = matches!(ty.storage(), Type::Nullable(_)).then(|| NullBufferBuilder::new(rows));
        let ty = if nulls.is_some() { ty.storage().without_nullable() } else { ty };
        let values = match (ty.storage(), ty.storage().width()) {
            (scalar, Some(width)) => Values::Scalars(Scalars::new(scalar, width, rows)),
            (Type::String, _) => Values::Strings(StringsBuilder::new(rows)),
            (Type::Json(_), _) => Values::Objects(StringsBuilder::new(rows)),
            (list @ (Type::Array(item) | Type::Map(item)), _) => Values::List {
                lengths: Vec::with_capacity(rows),
                items: Box::new(Self::new(item, rows)?),
                is_map: matches!(list, Type::Map(_)),
            },
            (Type::Tuple(elements), _) if !elements.is_empty() => Values::Tuple {
                names: (0..elements.len()).map(|at| ty.element_name(at)).collect(),
                parts: elements.iter().map(|element| Self::new(&element.ty, rows)).collect::<Result<_>>()?,
                seen: vec![false; elements.len()],
            },
            (Type::AggregateFunction(_) | Type::Unknown(_), _) => return Err(opaque(ty)),
            _ => Values::Binary(ty.clone(), StringsBuilder::new(rows)),
        };
        Ok(Self { nulls, values })
    }

    /// Whether the empty string is one of its values.
    pub(crate) fn is_text(&self) -> bool {
        match &self.values {
            Values::Strings(_) => true,
            Values::Scalars(scalars) => match scalars.ty() {
                Type::Enum { labels, .. } => labels.iter().any(|(label, _)| label.is_empty()),
                other => matches!(other, Type::FixedString(_)),
            },
            _ => false,
        }
    }

    /// Whether text for it is a list, a map or a tuple.
    pub(crate) fn is_nested(&self) -> bool {
        matches!(self.values, Values::List { .. } | Values::Tuple { .. })
    }

    pub(crate) fn holds_null(&self) -> bool {
        self.nulls.is_some() || matches!(&self.values, Values::Binary(ty, _) if ty.holds_null())
    }

    /// Appends NULL if the type holds it, and else zero or an empty value.
    pub(crate) fn push_default(&mut self) {
        self.nulls.iter_mut().for_each(NullBufferBuilder::append_null);
        match &mut self.values {
            Values::Scalars(scalars) => scalars.push_default(),
            Values::Strings(strings) | Values::Binary(_, strings) => strings.end_value(),
            Values::Objects(objects) => {
                objects.bytes.put(b"{}");
                objects.end_value();
            }
            Values::List { lengths, .. } => lengths.push(0),
            Values::Tuple { parts, .. } => parts.iter_mut().for_each(Self::push_default),
        }
    }

    pub(crate) fn push_null(&mut self, rules: &Rules) -> Result<()> {
        if !self.holds_null() && !rules.null_as_default {
            bail!(Value, "a value is missing or NULL, which its type does not hold"; NULL_ADVICE);
        }
        self.push_default();
        Ok(())
    }

    /// Like [`push_text`](Self::push_text), up to the first value that needs more than a fast path. Each is the bytes
    /// from its start and its length. Returns how many it took.
    #[inline(always)]
    pub(crate) fn push_plain<'a>(&mut self, texts: impl Iterator<Item = (&'a [u8], usize)>, rules: &Rules) -> usize {
        let count = match &mut self.values {
            Values::Scalars(scalars) => texts
                .map_while(
                    #[inline(always)]
                    |(bytes, len)| scalars.push_short(&bytes[..len], rules),
                )
                .count(),
            Values::Strings(strings) => texts.fold(0, |count, (bytes, len)| {
                put_first(bytes, len, &mut strings.bytes);
                strings.end_value();
                count + 1
            }),
            _ => 0,
        };
        self.nulls.iter_mut().for_each(|nulls| nulls.append_n_non_nulls(count));
        count
    }

    /// Appends a value from text that has no quotes or escapes left.
    #[inline]
    pub(crate) fn push_text(&mut self, text: &[u8], rules: &Rules) -> Result<()> {
        match &mut self.values {
            Values::Scalars(scalars) => {
                if let Err(error) = scalars.push(text, rules) {
                    return self.null_or(text, error, rules);
                }
            }
            Values::Strings(strings) => {
                strings.bytes.extend_from_slice(text);
                strings.end_value();
            }
            _ => return self.push_other_text(text, rules),
        }
        self.nulls.iter_mut().for_each(NullBufferBuilder::append_non_null);
        Ok(())
    }

    #[cold]
    fn null_or(&mut self, text: &[u8], error: Error, rules: &Rules) -> Result<()> {
        let is_null = text.trim_ascii().is_empty() || rules.spelling.is_null_word(text.trim_ascii());
        match is_null {
            true if self.holds_null() || rules.null_as_default => self.push_null(rules),
            true => Err(error.advise(NULL_ADVICE)),
            false => Err(error),
        }
    }

    fn push_other_text(&mut self, text: &[u8], rules: &Rules) -> Result<()> {
        let mut lexer = Lexer::new(text);
        let quoting =
            |error: Error| error.context(format_args!("{:?}", format!("{:.60}", String::from_utf8_lossy(text))));
        match &mut self.values {
            _ if lexer.peek().is_none() => return self.push_null(rules),
            // Other programs write the string of a Variant or Dynamic without quotes.
            Values::Binary(ty, values) if json_parse::validate(text).is_err() => {
                return push_string(ty, text, rules, values).map_err(quoting);
            }
            _ if rules.spelling.decimal_comma == Some(true) => self.push_next(&mut lexer, &rules.with_point()),
            _ => self.push_next(&mut lexer, rules),
        }
        .and_then(|()| lexer.peek().map_or(Ok(()), |_| Err(lexer.unexpected("nothing"))))
        .map_err(quoting)
    }

    fn push_token(&mut self, token: Token<'_>, rules: &Rules) -> Result<()> {
        match (&mut self.values, token) {
            _ if token.is_null() => return self.push_null(rules),
            (Values::Binary(ty, values), _) => {
                let start = values.bytes.len();
                match json_parse::parse(ty, token.raw(), &rules.zone, rules.has_512_bits, &mut values.bytes) {
                    // As a String column does, the String of a Variant takes what no other member holds.
                    Err(error) if matches!(ty.storage(), Type::Variant(_)) && !matches!(token, Token::Quoted(_)) => {
                        values.bytes.truncate(start);
                        push_string(ty, token.raw(), rules, values).map_err(|_| error)?;
                    }
                    outcome => outcome.map(|()| values.end_value())?,
                }
            }
            (Values::Objects(objects), Token::Nested(text @ [b'{', ..])) => {
                objects.bytes.put(json_parse::validate(text)?.get().as_bytes());
                objects.end_value();
            }
            (Values::Objects(_), Token::Nested(_)) => bail!(Value, "the text for a JSON column is not an object"),
            (Values::List { .. } | Values::Tuple { .. }, Token::Nested(_)) => {
                unreachable!("`push_any` takes every bracket")
            }
            // Python writes these without quotes, so they are numbers also where types are inferred.
            (Values::Scalars(_), Token::Bare(text @ (b"Infinity" | b"-Infinity"))) if rules.spelling.lossless => {
                return self.push_text(if text[0] == b'-' { b"-inf" } else { b"inf" }, rules);
            }
            (Values::Scalars(_) | Values::Strings(_), _) | (_, Token::Quoted(_)) => {
                return self.push_text(&token.text()?, rules);
            }
            (_, Token::Bare(text)) => {
                bail!(Value, "{:.60} is neither a list nor an object", String::from_utf8_lossy(text))
            }
        }
        self.nulls.iter_mut().for_each(NullBufferBuilder::append_non_null);
        Ok(())
    }

    /// Appends a value in JSON or in ClickHouse's notation.
    #[inline(always)]
    pub(crate) fn push_next(&mut self, lexer: &mut Lexer<'_>, rules: &Rules) -> Result<()> {
        let is_pushed = match &mut self.values {
            Values::Scalars(scalars) => lexer.offer_plain(|bytes, len, is_quoted| match is_quoted {
                true => scalars.push_short(&bytes[..len], rules).is_some(),
                false => scalars.push_plain_number(&bytes[..len], rules).is_some(),
            }),
            Values::Strings(strings) => lexer.offer_plain(|bytes, len, is_quoted| {
                if is_quoted {
                    put_first(bytes, len, &mut strings.bytes);
                    strings.end_value();
                }
                is_quoted
            }),
            _ => false,
        };
        if !is_pushed {
            return self.push_any(lexer, rules);
        }
        self.nulls.iter_mut().for_each(NullBufferBuilder::append_non_null);
        Ok(())
    }

    fn push_any(&mut self, lexer: &mut Lexer<'_>, rules: &Rules) -> Result<()> {
        match (&mut self.values, lexer.peek()) {
            (Values::List { lengths, items, is_map }, Some(open @ (b'[' | b'{'))) if *is_map || open == b'[' => {
                let mut len = 0;
                lexer.each(|lexer| {
                    len += 1;
                    if open == b'[' { items.push_next(lexer, rules) } else { items.push_entry(lexer, rules) }
                })?;
                lengths.push(len);
            }
            (Values::Tuple { parts, .. }, Some(b'[' | b'(')) => {
                let (count, mut parts) = (parts.len(), parts.iter_mut());
                let miscounted = || error!(Value, "a tuple does not have its {count} elements");
                lexer.each(|lexer| parts.next().ok_or_else(miscounted)?.push_next(lexer, rules))?;
                parts.next().map_or(Ok(()), |_| Err(miscounted()))?;
            }
            (Values::Tuple { names, parts, seen }, Some(b'{')) => {
                seen.fill(false);
                lexer.each(|lexer| {
                    let key = lexer.token()?.text()?;
                    lexer.expect(b':')?;
                    match names.iter().position(|name| name.as_bytes() == &*key) {
                        Some(at) if !std::mem::replace(&mut seen[at], true) => parts[at].push_next(lexer, rules),
                        None if rules.skip_unknown => lexer.token().map(drop),
                        Some(at) => bail!(Value, "an object repeats the key `{}`", names[at]),
                        None => bail!(
                            Value,
                            "the key `{:.60}` has no place in its tuple",
                            String::from_utf8_lossy(&key);
                            SKIP_ADVICE
                        ),
                    }
                })?;
                parts.iter_mut().zip(seen).filter(|(_, seen)| !**seen).for_each(|(part, _)| part.push_default());
            }
            (Values::List { .. }, Some(b'{' | b'(')) => return Err(lexer.unexpected("a list")),
            _ => return self.push_token(lexer.token()?, rules),
        }
        self.nulls.iter_mut().for_each(NullBufferBuilder::append_non_null);
        Ok(())
    }

    /// `key: value` into the entries of a map.
    fn push_entry(&mut self, lexer: &mut Lexer<'_>, rules: &Rules) -> Result<()> {
        let Values::Tuple { parts, .. } = &mut self.values else { return Err(lexer.unexpected("a list")) };
        parts[0].push_next(lexer, rules)?;
        lexer.expect(b':')?;
        parts[1].push_next(lexer, rules)
    }

    /// Starts a tuple whose elements come one by one, as in ClickHouse's CSV.
    pub(crate) fn push_parts(&mut self) -> &mut [Self] {
        self.nulls.iter_mut().for_each(NullBufferBuilder::append_non_null);
        if let Values::Tuple { parts, .. } = &mut self.values { parts } else { &mut [] }
    }

    pub(crate) fn finish(self) -> Result<Column> {
        let values = match self.values {
            Values::Scalars(scalars) => scalars.finish(),
            Values::Strings(strings) | Values::Objects(strings) => Column::Strings(strings.finish()),
            Values::List { lengths, items, .. } => {
                Column::Array(Offsets::from_lengths(lengths.into_iter()), Box::new(items.finish()?))
            }
            Values::Tuple { parts, .. } => Column::Tuple(parts.into_iter().map(Self::finish).collect::<Result<_>>()?),
            Values::Binary(ty, values) => {
                gather(&ty, &values.finish().iter().collect::<Vec<_>>(), &mut Budget::unlimited())?
            }
        };
        Ok(match self.nulls {
            Some(mut nulls) => Column::Nullable(
                nulls.finish().unwrap_or_else(|| NullBuffer::new_valid(values.len())),
                Box::new(values),
            ),
            None => values,
        })
    }
}

/// Appends text to a Variant or Dynamic, as a JSON string of it would be.
fn push_string(ty: &Type, text: &[u8], rules: &Rules, values: &mut StringsBuilder) -> Result<()> {
    let quoted = serde_json::Value::from(String::from_utf8_lossy(text)).to_string();
    json_parse::parse(ty, quoted.as_bytes(), &rules.zone, rules.has_512_bits, &mut values.bytes)?;
    values.end_value();
    Ok(())
}

pub(crate) const NULL_ADVICE: &str = "<null_as_default=true> stores the default instead";
pub(crate) const SKIP_ADVICE: &str = "<skip_unknown_columns=true> leaves it out";
