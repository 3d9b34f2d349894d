//! Python's values as parameters.

use arrowhouse::Parameter;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyBytes, PyDict, PyFloat, PyInt, PyList, PyString, PyTuple};

use crate::error::{Result, usage};

/// A list that holds itself would have no end.
const MOST_DEPTH: usize = 100;

pub enum Value {
    Null,
    Bool(bool),
    Integer(i128),
    Float(f64),
    /// The digits of a decimal, or of an integer beyond 128 bits.
    Digits(String),
    Text(String),
    Bytes(Vec<u8>),
    /// Days since 1970.
    Date(i32),
    /// Nanoseconds since 1970, in UTC or on a wall clock.
    Time {
        nanoseconds: i128,
        is_instant: bool,
    },
    /// A length of time, also as the server writes a Time.
    Span {
        nanoseconds: i128,
        text: String,
    },
    List(Vec<Value>),
    Tuple(Vec<Value>),
    Map(Vec<(Value, Value)>),
}

impl Value {
    pub fn all(named: Vec<(String, Bound<'_, PyAny>)>) -> Result<Vec<(String, Self)>> {
        named.into_iter().map(|(name, value)| Ok((name.clone(), Self::of(&name, &value, 0)?))).collect()
    }

    /// `_values.py` describes all but the built-in types.
    fn of(name: &str, value: &Bound<'_, PyAny>, depth: usize) -> Result<Self> {
        if depth > MOST_DEPTH {
            return Err(usage(format!("parameter `{name}` is nested more than {MOST_DEPTH} deep")));
        }
        let inner = |value: &Bound<'_, PyAny>| Self::of(name, value, depth + 1);
        let items = || value.try_iter()?.map(|item| inner(&item?)).collect::<Result<_>>();
        Ok(match value {
            _ if value.is_none() => Self::Null,
            _ if value.is_instance_of::<PyBool>() => Self::Bool(value.extract()?),
            _ if value.is_exact_instance_of::<PyInt>() => {
                value.extract().map_or_else(|_| Self::Digits(value.to_string()), Self::Integer)
            }
            _ if value.is_instance_of::<PyFloat>() => Self::Float(value.extract()?),
            _ if value.is_instance_of::<PyString>() => Self::Text(value.extract()?),
            _ if value.is_instance_of::<PyBytes>() => Self::Bytes(value.extract()?),
            _ if value.is_instance_of::<PyList>() => Self::List(items()?),
            _ if value.is_instance_of::<PyTuple>() => Self::Tuple(items()?),
            _ if value.is_instance_of::<PyDict>() => {
                let map = value.cast::<PyDict>().map_err(PyErr::from)?;
                Self::Map(map.iter().map(|(key, value)| Ok((inner(&key)?, inner(&value)?))).collect::<Result<_>>()?)
            }
            _ => {
                let described = value.py().import("arrowhouse._values")?.call_method1("describe", (value,))?;
                let (kind, plain): (String, Bound<'_, PyAny>) = described.extract()?;
                match &*kind {
                    "plain" => inner(&plain)?,
                    "digits" => Self::Digits(plain.extract()?),
                    "date" => Self::Date(plain.extract()?),
                    "span" => plain.extract().map(|(nanoseconds, text)| Self::Span { nanoseconds, text })?,
                    "instant" | "wall clock" => {
                        Self::Time { nanoseconds: plain.extract()?, is_instant: kind == "instant" }
                    }
                    _ => {
                        let message = format!("parameter `{name}`: a {} is no value for SQL", value.get_type().name()?);
                        return Err(PyTypeError::new_err(message).into());
                    }
                }
            }
        })
    }
}

impl From<Value> for Parameter {
    fn from(value: Value) -> Self {
        match value {
            Value::Null => Self::NULL,
            Value::Bool(flag) => flag.into(),
            Value::Integer(number) => number.into(),
            Value::Float(number) => number.into(),
            Value::Digits(text) | Value::Text(text) | Value::Span { text, .. } => text.into(),
            Value::Date(days) => Self::date(days),
            Value::Bytes(bytes) => Self::bytes(bytes),
            Value::Time { nanoseconds, is_instant: true } => Self::instant(nanoseconds),
            Value::Time { nanoseconds, is_instant: false } => Self::wall_clock(nanoseconds),
            Value::List(items) => items.into(),
            Value::Tuple(items) => Self::tuple(items.into_iter().map(Self::from)),
            Value::Map(entries) => Self::map(entries.into_iter().map(|(key, value)| (key.into(), value.into()))),
        }
    }
}
