//! Infers types that lose nothing: `007` stays text, and a number that a Float64 would round becomes a decimal.

use std::collections::HashMap;

use arrow::datatypes::{DataType, Field, Fields, TimeUnit};

use crate::Result;
use crate::convert::parse::{Lexer, Token};
use crate::convert::{column_type, unit_for};
use crate::limits::Depth;
use crate::types::{Element, Type, Zone};
use crate::value::spelling::{Misfit, Spelling, is_exact_float};

/// An object with more keys is taken for a map, and stays JSON text.
const MAX_FIELDS: usize = 1000;

#[derive(Clone, Copy)]
pub(super) struct Style<'a> {
    pub spelling: &'a Spelling,
    /// Whether to give the types of DataFusion's own readers, wherever those keep the values.
    pub as_datafusion: bool,
}

/// What has been seen of one column.
#[derive(Clone, Debug, Default)]
pub(crate) struct Guess {
    has_null: bool,
    /// A quoted empty cell is text, or NULL in a column of anything else.
    has_empty: bool,
    /// Whether it is text for a value that the other decimal mark would make a number.
    has_other_mark: bool,
    shape: Shape,
}

#[derive(Clone, Debug, Default)]
enum Shape {
    #[default]
    Nothing,
    Bool,
    Number(Numbers),
    Time(Times),
    Text,
    List(Box<Guess>),
    Object(Object),
}

#[derive(Clone, Copy, Debug, Default)]
struct Numbers {
    whole_digits: usize,
    scale: usize,
    has_fraction: bool,
    has_special: bool,
    /// Whether one has a point that cannot separate thousands.
    shows_point: bool,
    /// Whether each could be an address or a phone number.
    are_codes: bool,
    is_negative: bool,
    beyond_i64: bool,
    beyond_u64: bool,
    beyond_f64: bool,
    /// Whether one is a JSON number, beside which a string such as `"nan"` can be one too.
    is_bare: bool,
    is_quoted: bool,
}

#[derive(Clone, Copy, Debug, Default)]
struct Times {
    /// `None` for dates alone.
    scale: Option<u8>,
    has_offset: bool,
    lacks_offset: bool,
    /// Whether one lies outside the years that nanoseconds reach.
    is_far: bool,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Object {
    /// With the number of the object in which each was first seen.
    fields: Vec<(String, u64, Guess)>,
    positions: HashMap<Vec<u8>, usize, ahash::RandomState>,
    /// How many objects there were, and how many of them had each field.
    count: u64,
    counts: Vec<u64>,
}

impl Guess {
    pub(super) fn see_null(&mut self) {
        self.has_null = true;
    }

    /// A cell of CSV or TSV.
    pub(super) fn see_text(&mut self, text: &[u8], style: Style<'_>) {
        let shape = match (&self.shape, str::from_utf8(text).map(str::trim)) {
            _ if text.is_empty() => return self.has_empty = true,
            (Shape::Text, _) => return,
            // DataFusion takes padding for text.
            (_, Ok(trimmed)) if trimmed.len() == text.len() || !style.as_datafusion => {
                let as_time = || time(trimmed, style);
                let first_try = matches!(self.shape, Shape::Time(_)).then(as_time).flatten();
                let found = first_try.or_else(|| word_or_number(trimmed, style.spelling)).or_else(as_time);
                found.unwrap_or_else(|| {
                    self.has_other_mark = matches!(style.spelling.number(trimmed), Err(Misfit::DecimalMark));
                    Shape::Text
                })
            }
            _ => Shape::Text,
        };
        self.shape.merge(shape);
    }

    fn see_token(&mut self, token: Token<'_>, style: Style<'_>, depth: Depth) -> Result<()> {
        let shape = match (token, &mut self.shape) {
            _ if token.is_null() => {
                self.see_null();
                return Ok(());
            }
            (_, Shape::Text) => return Ok(()),
            (Token::Nested([b'[', ..]), Shape::Nothing) => {
                return self.begin(Shape::List(Box::default()), token, style, depth);
            }
            (Token::Nested([b'{', ..]), Shape::Nothing) => {
                return self.begin(Shape::Object(Object::default()), token, style, depth);
            }
            (Token::Nested(text @ [b'[', ..]), Shape::List(item)) => {
                return Lexer::new(text).each(|lexer| item.see_token(lexer.token()?, style, depth.deeper()?));
            }
            (Token::Nested(text @ [b'{', ..]), Shape::Object(object)) if object.fields.len() <= MAX_FIELDS => {
                return object.see(&mut Lexer::new(text), style, depth.deeper()?);
            }
            (Token::Bare(text), _) => bare(&String::from_utf8_lossy(text)),
            (Token::Quoted(_), _) => quoted(&String::from_utf8_lossy(&token.text()?), style),
            (Token::Nested(_), _) => Shape::Text,
        };
        self.shape.merge(shape);
        Ok(())
    }

    fn begin(&mut self, shape: Shape, token: Token<'_>, style: Style<'_>, depth: Depth) -> Result<()> {
        self.shape = shape;
        self.see_token(token, style, depth)
    }

    fn merge(&mut self, other: Self) {
        (self.has_null, self.has_empty) = (self.has_null | other.has_null, self.has_empty | other.has_empty);
        self.has_other_mark |= other.has_other_mark;
        self.shape.merge(other.shape);
    }

    fn field(&self, name: &str, choices: Choices) -> Field {
        let data_type = match &self.shape {
            Shape::Nothing if !self.has_empty && choices.is_complete => Some(DataType::Null),
            Shape::Nothing | Shape::Text => None,
            Shape::Bool => Some(DataType::Boolean),
            Shape::Number(numbers) => numbers.data_type(choices),
            Shape::Time(times) => times.data_type(),
            Shape::List(item) => Some(DataType::List(item.field(Field::LIST_FIELD_DEFAULT_NAME, choices).into())),
            Shape::Object(object) => {
                (1..=MAX_FIELDS).contains(&object.fields.len()).then(|| DataType::Struct(object.fields(choices)))
            }
        };
        let is_nullable =
            self.has_null || (self.has_empty && data_type.is_some()) || choices.for_sql || !choices.is_complete;
        let data_type = data_type.unwrap_or(if choices.any_bytes { DataType::Binary } else { DataType::Utf8 });
        Field::new(name, data_type.clone(), is_nullable || data_type.is_null())
    }
}

fn word_or_number(text: &str, spelling: &Spelling) -> Option<Shape> {
    let Ok(number) = spelling.number(text) else { return spelling.boolean(text).map(|_| Shape::Bool) };
    let (is_integer, is_short) = (number.is_integer(), number.text.len() <= 15);
    Some(Shape::Number(Numbers {
        whole_digits: number.whole_digits,
        scale: number.scale,
        has_fraction: !is_integer,
        has_special: number.is_special,
        shows_point: number.scale > 0 && (number.scale != 3 || !(1..=3).contains(&number.whole_digits)),
        are_codes: number.may_be_code,
        is_negative: number.text.starts_with('-'),
        beyond_i64: is_integer && !is_short && number.text.parse::<i64>().is_err(),
        beyond_u64: is_integer && !is_short && number.text.parse::<u64>().is_err(),
        beyond_f64: !number.is_special && !is_exact_float(&number.text),
        ..Numbers::default()
    }))
}

fn time(text: &str, Style { spelling, as_datafusion }: Style<'_>) -> Option<Shape> {
    let moment = spelling
        .moment(text)
        .ok()
        .filter(|moment| moment.is_standard || !as_datafusion || spelling.date_format.is_some())?;
    let (seconds, _) = moment.since_1970(&Zone::utc())?;
    let (has_offset, is_far) = (moment.offset.is_some(), seconds.unsigned_abs() >= (i64::MAX / 1_000_000_000) as u64);
    Some(Shape::Time(Times { scale: moment.scale, has_offset, lacks_offset: !has_offset, is_far }))
}

/// Python writes `NaN` and `Infinity` without quotes.
fn bare(text: &str) -> Shape {
    let spelling = Spelling { lossless: true, decimal_comma: Some(false), ..Spelling::default() };
    match word_or_number(text.strip_suffix("Infinity").map_or(text, |_| "inf"), &spelling) {
        Some(Shape::Number(numbers)) => Shape::Number(Numbers { is_bare: true, ..numbers }),
        other => other.unwrap_or(Shape::Text),
    }
}

fn quoted(text: &str, style: Style<'_>) -> Shape {
    match text {
        _ if style.as_datafusion && style.spelling.date_format.is_none() => Shape::Text,
        "nan" | "inf" | "-inf" => {
            Shape::Number(Numbers { has_fraction: true, has_special: true, is_quoted: true, ..Numbers::default() })
        }
        _ => time(text, style).unwrap_or(Shape::Text),
    }
}

impl Shape {
    fn merge(&mut self, other: Self) {
        match (&mut *self, other) {
            (_, Self::Nothing) | (Self::Bool, Self::Bool) => {}
            (Self::Nothing, other) => *self = other,
            (Self::Number(own), Self::Number(more)) => {
                (own.whole_digits, own.scale) = (own.whole_digits.max(more.whole_digits), own.scale.max(more.scale));
                own.has_fraction |= more.has_fraction;
                own.has_special |= more.has_special;
                own.shows_point |= more.shows_point;
                own.are_codes &= more.are_codes;
                own.is_negative |= more.is_negative;
                own.beyond_i64 |= more.beyond_i64;
                own.beyond_u64 |= more.beyond_u64;
                own.beyond_f64 |= more.beyond_f64;
                own.is_bare |= more.is_bare;
                own.is_quoted |= more.is_quoted;
            }
            (Self::Time(own), Self::Time(more)) => {
                own.scale = own.scale.max(more.scale);
                own.has_offset |= more.has_offset;
                own.lacks_offset |= more.lacks_offset;
                own.is_far |= more.is_far;
            }
            (Self::List(own), Self::List(more)) => own.merge(*more),
            (Self::Object(own), Self::Object(more)) => own.merge(more),
            _ => *self = Self::Text,
        }
    }
}

/// What the types depend on besides the values.
#[derive(Clone, Copy)]
pub(super) struct Choices {
    pub for_sql: bool,
    /// Whether every row was seen.
    pub is_complete: bool,
    pub any_bytes: bool,
}

impl Numbers {
    fn data_type(&self, choices: Choices) -> Option<DataType> {
        let decimal = || match (self.whole_digits + self.scale, self.scale as i8) {
            _ if self.has_special => None,
            (..=38, scale) => Some(DataType::Decimal128(38, scale)),
            (39..=76, scale) => Some(DataType::Decimal256(76, scale)),
            _ => None,
        };
        match self {
            Self { is_quoted: true, is_bare: false, .. } | Self { are_codes: true, .. } => None,
            Self { has_fraction: false, beyond_i64: false, .. } => Some(DataType::Int64),
            // DataFusion's CSV reader keeps these as text, which loses nothing.
            Self { beyond_i64: true, is_bare: false, .. } if choices.for_sql => None,
            Self { has_fraction: false, beyond_u64: false, is_negative: false, .. } => Some(DataType::UInt64),
            Self { has_fraction: true, beyond_f64: false, .. } => Some(DataType::Float64),
            _ => decimal(),
        }
    }
}

impl Times {
    fn data_type(&self) -> Option<DataType> {
        let Some(scale) = self.scale else { return Some(DataType::Date32) };
        let unit = Some(unit_for(scale)).filter(|unit| !self.is_far || *unit != TimeUnit::Nanosecond)?;
        let zone = self.has_offset.then(|| "UTC".into());
        (zone.is_none() || !self.lacks_offset).then_some(DataType::Timestamp(unit, zone))
    }
}

impl Object {
    /// The guess for a field that the latest object has.
    pub(super) fn entry(&mut self, name: &[u8], count: u64) -> &mut Guess {
        let position = self.positions.get(name).copied().unwrap_or_else(|| {
            self.positions.insert(name.into(), self.fields.len());
            self.fields.push((String::from_utf8_lossy(name).into_owned(), self.count, Guess::default()));
            self.counts.push(0);
            self.fields.len() - 1
        });
        self.counts[position] += count;
        &mut self.fields[position].2
    }

    /// For rows of CSV, whose columns keep their order.
    pub(super) fn add_column(&mut self, name: &str, guess: Guess) {
        self.entry(name.as_bytes(), 1).merge(guess);
        self.fields.iter_mut().zip(0..).for_each(|((_, first_seen, _), position)| *first_seen = position);
        self.count = 1;
    }

    pub(super) fn see(&mut self, lexer: &mut Lexer<'_>, style: Style<'_>, depth: Depth) -> Result<()> {
        self.count += 1;
        lexer.each(|lexer| {
            let name = lexer.token()?.text()?;
            lexer.expect(b':')?;
            self.entry(&name, 1).see_token(lexer.token()?, style, depth)
        })
    }

    /// A column of numbers such as `1.500`, if another column has decimal commas and none shows a decimal point.
    pub(super) fn column_with_open_points(&self) -> Option<&str> {
        let with = |is_so: fn(&Numbers) -> bool| {
            self.fields.iter().find(|(.., guess)| matches!(&guess.shape, Shape::Number(numbers) if is_so(numbers)))
        };
        let has_commas = self.fields.iter().any(|(.., guess)| guess.has_other_mark);
        let is_open = has_commas && with(|numbers| numbers.shows_point).is_none();
        with(|numbers| numbers.scale > 0).filter(|_| is_open).map(|(name, ..)| name.as_str())
    }

    pub(super) fn names(self) -> Vec<String> {
        self.fields.into_iter().map(|(name, ..)| name).collect()
    }

    pub(super) fn len(&self) -> usize {
        self.fields.len()
    }

    pub(crate) fn merge(&mut self, other: Self) {
        for ((name, first_seen, guess), count) in other.fields.into_iter().zip(other.counts) {
            let known = self.fields.len();
            self.entry(name.as_bytes(), count).merge(guess);
            self.fields[known..].iter_mut().for_each(|(_, seen, _)| *seen += first_seen + known as u64);
        }
        self.count += other.count;
    }

    /// In the order in which they first appear. DataFusion sorts the keys that are new in one object.
    pub(super) fn fields(&self, choices: Choices) -> Fields {
        let mut fields: Vec<_> = self.fields.iter().zip(&self.counts).collect();
        if choices.for_sql {
            fields.sort_by_key(|((name, first_seen, _), _)| (*first_seen, name));
        }
        let field = |((name, _, guess), count): (&(String, u64, Guess), &u64)| {
            let field = guess.field(name, choices);
            field.clone().with_nullable(field.is_nullable() || *count < self.count)
        };
        fields.into_iter().map(field).collect()
    }
}

/// The type to parse an inferred field as.
pub(super) fn type_of(field: &Field) -> Result<Type> {
    let ty = match field.data_type() {
        DataType::Null => Type::Nothing,
        DataType::List(item) => Type::array(type_of(item)?),
        DataType::Struct(fields) => {
            let element = |field: &Field| Ok(Element { name: Some(field.name().clone()), ty: type_of(field)? });
            Type::Tuple(fields.iter().map(|field| element(field)).collect::<Result<_>>()?)
        }
        scalar => column_type(&Field::new("", scalar.clone(), false))?,
    };
    Ok(if field.is_nullable() { Type::Nullable(Box::new(ty)) } else { ty })
}
