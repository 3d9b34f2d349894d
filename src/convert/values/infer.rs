//! The type that holds some values, where no column says what it is.

use std::collections::BTreeSet;

use std::mem::discriminant;

use super::scalars::has_nanoseconds;
use super::{Arrays, Value};
use crate::Result;
use crate::error::error;
use crate::types::{Element, Type, Zone};
use crate::value::scalar::parse_text;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    /// A new column, which has to take later values too.
    Column,
    /// One value of a Dynamic, whose parts each stay what they are.
    Member,
}

impl Arrays<'_> {
    /// The type of a new column for these values.
    pub(crate) fn column_type(self, cells: &[Value]) -> Result<Type> {
        self.common_type(cells, Purpose::Column)
    }

    pub(super) fn common_type(self, cells: &[Value], purpose: Purpose) -> Result<Type> {
        let mut common: Option<Type> = None;
        for (row, cell) in cells.iter().enumerate().filter(|(_, cell)| !cell.is_absent()) {
            let unknown = || error!(Value, "ClickHouse has no type for {}", self.values.words(cell)).at_row(row);
            let own = family(cell).ok_or_else(unknown)?;
            common = Some(match common {
                Some(other) if discriminant(&other) != discriminant(&own) && purpose == Purpose::Column => {
                    wider(other, own)
                }
                Some(other) if discriminant(&other) != discriminant(&own) => Type::DYNAMIC,
                _ => own,
            });
        }
        let Some(common) = common else { return Ok(Type::String.nullable()) };
        let present = || cells.iter().filter(|cell| !cell.is_absent());
        let digits = || if cells.iter().any(has_nanoseconds) { 9 } else { 6 };
        let ty = match common {
            Type::Int { .. } => self.integer_type(cells),
            Type::Decimal { .. } => self.decimal_type(cells),
            Type::Float64 if present().all(|cell| matches!(cell, Value::Single(_))) => Type::Float32,
            Type::Date32 if purpose == Purpose::Member && present().all(|it| matches!(it, Value::Date(0..=0xffff))) => {
                Type::Date
            }
            Type::DateTime(_) => Type::DateTime64(digits(), Some(Zone::utc())),
            Type::Time => Type::Time64(digits()),
            Type::Array(_) | Type::Tuple(_) | Type::Map(_) => {
                self.nested_type(&common, &Vec::from_iter(present().copied()), purpose)
            }
            other => other,
        };
        Ok(match (purpose, cells.iter().any(Value::is_absent), &ty) {
            (Purpose::Member, false, _) => ty,
            (Purpose::Member, true, Type::Array(_) | Type::Map(_) | Type::Tuple(_) | Type::Json(_)) => Type::DYNAMIC,
            _ => ty.nullable(),
        })
    }

    fn integer_type(self, cells: &[Value]) -> Type {
        let holds = |ty: &Type, cell: &Value| match (cell, ty) {
            (Value::Int(number), Type::Int { signed, .. }) => *signed || *number >= 0,
            (Value::UInt(_), _) => *ty != Type::int(8),
            (Value::Whole(run), _) => {
                parse_text(ty, self.values.text(*run), &self.encoder.session, &mut Vec::new()).is_ok()
            }
            _ => true,
        };
        let widths = [8, 16, 32].into_iter().chain(self.encoder.rules.has_512_bits.then_some(64));
        let mut types = widths.flat_map(|bytes| [Type::int(bytes), Type::uint(bytes)]);
        types.find(|ty| cells.iter().all(|cell| holds(ty, cell))).unwrap_or(Type::int(32))
    }

    fn decimal_type(self, cells: &[Value]) -> Type {
        let scale = cells.iter().map(|cell| self.values.scale(cell)).max().unwrap_or(0);
        let holds = |ty: &Type, cell: &Value| match cell {
            Value::Whole(run) | Value::Decimal(run) => {
                parse_text(ty, self.values.text(*run), &self.encoder.session, &mut Vec::new()).is_ok()
            }
            _ => true,
        };
        let precisions = [38, 76].into_iter().chain(self.encoder.rules.has_512_bits.then_some(153));
        let mut types = precisions.map(|precision| Type::Decimal { precision, scale: scale.min(precision) });
        let widest = Type::Decimal { precision: 76, scale: scale.min(76) };
        types.find(|ty| cells.iter().all(|cell| holds(ty, cell))).unwrap_or(widest)
    }

    /// No cell is NULL. An item without a type is left for the conversion, which knows its row.
    fn nested_type(self, family: &Type, cells: &[Value], purpose: Purpose) -> Type {
        let (values, first) = (self.values, self.values.items(&cells[0]));
        let of = |items: Vec<Value>| self.common_type(&items, purpose).unwrap_or(Type::DYNAMIC);
        let all = |skipped, step| cells.iter().flat_map(move |it| values.items(it).iter().skip(skipped).step_by(step));
        let each_at = |at: usize| of(cells.iter().map(|cell| values.items(cell)[at]).collect());
        let is_even = !first.is_empty() && cells.iter().all(|cell| values.items(cell).len() == first.len());
        let names = |map| values.entries(map).iter().map(|[key, _]| values.name(key).filter(|name| !name.is_empty()));
        let keys = |map| BTreeSet::from_iter(names(map));
        let is_record = || {
            let own = keys(&cells[0]);
            !own.contains(&None) && cells.iter().all(|it| names(it).eq(names(&cells[0])) || keys(it) == own)
        };
        match family {
            Type::Tuple(_) if is_even => Type::tuple((0..first.len()).map(each_at)),
            Type::Tuple(_) if purpose == Purpose::Member && cells.len() == 1 => Type::Tuple(Vec::new()),
            Type::Tuple(_) if purpose == Purpose::Member => Type::DYNAMIC,
            Type::Map(_) if purpose == Purpose::Column && is_even && is_record() => {
                let element = |(at, name): (usize, Option<&str>)| {
                    let value = |cell| {
                        let entries = values.entries(cell);
                        let mut all = entries[at..].iter().chain(entries);
                        all.find(|[key, _]| values.name(key) == name).map(|[_, value]| *value)
                    };
                    Element { name: name.map(Into::into), ty: of(cells.iter().filter_map(value).collect()) }
                };
                Type::Tuple(names(&cells[0]).enumerate().map(element).collect())
            }
            Type::Map(_) if purpose == Purpose::Member && cells.iter().all(|cell| self.is_document(cell)) => {
                Type::Json(Box::default())
            }
            Type::Map(_) => {
                let (key, value) = (of(all(0, 2).copied().collect()), of(all(1, 2).copied().collect()));
                match (key.without_nullable(), &value) {
                    (Type::String, Type::Dynamic { .. }) if purpose == Purpose::Column => Type::Json(Box::default()),
                    (key, _) => Type::map(key.clone(), value),
                }
            }
            _ => Type::array(of(all(0, 1).copied().collect())),
        }
    }

    /// Whether JSON gives the value back as it is. It drops NULL and empty objects, and splits a key at its dots.
    fn is_document(self, value: &Value) -> bool {
        match value {
            Value::Bool(_) | Value::Int(_) | Value::UInt(_) | Value::Float(_) | Value::Text(_) => true,
            Value::List(_) => self.values.items(value).iter().all(|item| self.is_document(item)),
            Value::Map(_) => {
                let is_path = |key| self.values.name(key).is_some_and(|name| !name.is_empty() && !name.contains('.'));
                let entries = self.values.entries(value);
                !entries.is_empty() && entries.iter().all(|[key, value]| is_path(key) && self.is_document(value))
            }
            _ => false,
        }
    }
}

/// A type that stands for all of its kind.
fn family(value: &Value) -> Option<Type> {
    Some(match value {
        Value::Bool(_) => Type::Bool,
        Value::Int(_) | Value::UInt(_) | Value::Whole(_) => Type::int(8),
        Value::Single(_) | Value::Float(_) => Type::Float64,
        Value::Decimal(_) => Type::Decimal { precision: 38, scale: 0 },
        Value::Text(_) | Value::Bytes(_) => Type::String,
        Value::Date(_) => Type::Date32,
        Value::Time { .. } => Type::DateTime(None),
        Value::Span { .. } => Type::Time,
        Value::Uuid(_) => Type::Uuid,
        Value::Ipv4(_) => Type::Ipv4,
        Value::Ipv6(_) => Type::Ipv6,
        Value::List(_) => Type::array(Type::Nothing),
        Value::Tuple(_) => Type::Tuple(Vec::new()),
        Value::Map(_) => Type::Map(Box::new(Type::Nothing)),
        Value::Null | Value::Omitted | Value::Unknown(_) => return None,
    })
}

/// The family that holds two others.
fn wider(one: Type, other: Type) -> Type {
    let holds = |wide: &Type, narrow: &Type| {
        matches!(
            (wide, narrow),
            (Type::Float64 | Type::Decimal { .. }, Type::Int { .. })
                | (Type::DateTime(_), Type::Date32)
                | (Type::Ipv6, Type::Ipv4)
                | (Type::Array(_), Type::Tuple(_))
        )
    };
    match (holds(&one, &other), holds(&other, &one)) {
        (true, _) => one,
        (_, true) => other,
        _ => Type::DYNAMIC,
    }
}
