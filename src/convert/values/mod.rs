//! The values of a language without column types, on their way into a column.
//!
//! A front end writes down what each value is. `arrays.rs` then lays them out for the column's type, and leaves each
//! conversion to the encoder, so that a value fits just where the same value in an Arrow array does.

mod arrays;
mod infer;
mod json;
mod members;
mod scalars;

pub(crate) use arrays::Arrays;
pub(crate) use json::Place;

use crate::Error;
use crate::error::error;
use crate::types::Type;

/// Where the bytes or the items of a value lie in its [`Values`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Run(usize, usize);

/// One value.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs, reason = "the names say it")]
pub enum Value {
    Null,
    /// The row has no value for the column.
    Omitted,
    Bool(bool),
    Int(i64),
    /// Only beyond `Int`.
    UInt(u64),
    /// The digits of any other integer.
    Whole(Run),
    Single(f32),
    Float(f64),
    /// Its text, which may have an exponent.
    Decimal(Run),
    Text(Run),
    Bytes(Run),
    /// Days since 1970.
    Date(i32),
    /// Since 1970. With the seconds that its clock is ahead of UTC it is an instant, and otherwise on a wall clock.
    Time {
        seconds: i64,
        nanoseconds: u32,
        offset: Option<i32>,
    },
    /// A length of time, or a time of day.
    Span {
        seconds: i64,
        nanoseconds: u32,
    },
    Uuid([u8; 16]),
    Ipv4(u32),
    Ipv6([u8; 16]),
    List(Run),
    Tuple(Run),
    /// Keys and values in turn.
    Map(Run),
    /// What no column holds, with the words for it in an error.
    Unknown(Run),
}

impl Value {
    pub(crate) fn is_absent(&self) -> bool {
        matches!(self, Self::Null | Self::Omitted)
    }
}

/// The values of one column.
#[derive(Debug, Default)]
pub struct Values {
    /// One for each row.
    pub cells: Vec<Value>,
    items: Vec<Value>,
    bytes: Vec<u8>,
    has_binary: bool,
    /// The texts that are no strings in JSON, in order.
    times: Vec<Run>,
    /// The items of each tuple that has names, in order, with those names as items.
    names: Vec<(Run, Run)>,
}

impl Values {
    /// Keeps the text of a value.
    pub fn keep_text(&mut self, text: &str) -> Run {
        self.keep(text.as_bytes())
    }

    /// Keeps a text that JSON had for a date or a time, and that is one again there.
    pub fn keep_time_text(&mut self, text: &str) -> Run {
        let run = self.keep_text(text);
        self.times.push(run);
        run
    }

    /// Keeps the content of [`Value::Bytes`].
    pub fn keep_bytes(&mut self, bytes: &[u8]) -> Run {
        self.has_binary = true;
        self.keep(bytes)
    }

    /// Takes the cells from `start` on as the items of a list, tuple or map.
    pub fn keep_items(&mut self, start: usize) -> Run {
        let first = self.items.len();
        self.items.extend(self.cells.drain(start..));
        Run(first, self.items.len())
    }

    /// Gives names to the items of the tuple that was kept last.
    pub fn name_items(&mut self, items: Run, names: &[String]) {
        let start = self.items.len();
        for name in names {
            let name = Value::Text(self.keep_text(name));
            self.items.push(name);
        }
        self.names.push((items, Run(start, self.items.len())));
    }

    /// Takes each cell that is NaN for a missing value, as pandas does.
    pub fn nan_to_null(&mut self) {
        for cell in &mut self.cells {
            if matches!(cell, Value::Float(it) if it.is_nan()) || matches!(cell, Value::Single(it) if it.is_nan()) {
                *cell = Value::Null;
            }
        }
    }

    /// The memory that it fills.
    pub fn size(&self) -> usize {
        (self.cells.len() + self.items.len()) * size_of::<Value>() + self.bytes.len()
    }

    fn keep(&mut self, bytes: &[u8]) -> Run {
        self.bytes.extend_from_slice(bytes);
        Run(self.bytes.len() - bytes.len(), self.bytes.len())
    }

    fn bytes(&self, Run(start, end): Run) -> &[u8] {
        &self.bytes[start..end]
    }

    fn text(&self, run: Run) -> &str {
        simdutf8::basic::from_utf8(self.bytes(run)).unwrap_or_default()
    }

    /// None for a scalar.
    fn items(&self, value: &Value) -> &[Value] {
        match *value {
            Value::List(Run(start, end)) | Value::Tuple(Run(start, end)) | Value::Map(Run(start, end)) => {
                &self.items[start..end]
            }
            _ => &[],
        }
    }

    fn entries(&self, map: &Value) -> &[[Value; 2]] {
        self.items(map).as_chunks().0
    }

    /// Each item of a mapping, or of a tuple that has names, after its key.
    fn by_name(&self, value: &Value) -> Option<Vec<[Value; 2]>> {
        let Value::Tuple(items) = value else {
            return matches!(value, Value::Map(_)).then(|| self.entries(value).to_vec());
        };
        let names = Value::List(self.names[self.names.binary_search_by_key(items, |(own, _)| *own).ok()?].1);
        Some(self.items(&names).iter().zip(self.items(value)).map(|(name, item)| [*name, *item]).collect())
    }

    /// The text of a key that is one.
    fn name(&self, key: &Value) -> Option<&str> {
        if let Value::Text(run) = key { Some(self.text(*run)) } else { None }
    }

    /// The digits after the point of a decimal, as it is written.
    fn scale(&self, value: &Value) -> u8 {
        let Value::Decimal(run) = value else { return 0 };
        let text = self.text(*run);
        let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let fraction = mantissa.split_once('.').map_or(0, |(_, fraction)| fraction.len() as i64);
        fraction.saturating_sub(exponent.parse().unwrap_or(0)).clamp(0, u8::MAX.into()) as u8
    }

    fn words(&self, value: &Value) -> &str {
        match value {
            Value::Null | Value::Omitted => "NULL",
            Value::Bool(_) => "a boolean",
            Value::Int(_) | Value::UInt(_) | Value::Whole(_) => "an integer",
            Value::Single(_) | Value::Float(_) => "a float",
            Value::Decimal(_) => "a decimal",
            Value::Text(_) => "a string",
            Value::Bytes(_) => "a string of bytes",
            Value::Date(_) => "a date",
            Value::Time { .. } => "a date with a time",
            Value::Span { .. } => "a time",
            Value::Uuid(_) => "a UUID",
            Value::Ipv4(_) | Value::Ipv6(_) => "an IP address",
            Value::List(_) => "a list",
            Value::Tuple(_) => "a tuple",
            Value::Map(_) => "a mapping",
            Value::Unknown(words) => self.text(*words),
        }
    }

    fn misfit(&self, value: &Value, ty: &Type) -> Error {
        error!(Value, "{} does not fit {ty:.200}", self.words(value))
    }
}
