//! Operands with their types in both engines, and the families of types.

mod boxed;
mod checked;
mod condition;
pub(super) mod decimal;
pub(super) mod discrete;
pub(super) mod float;
pub(super) mod literal;
mod simplify;
pub(super) mod text;
pub(super) mod ticks;

use std::ops::Range;
use std::sync::Arc;

use arrow::datatypes::{DataType, i256};
use datafusion::common::ScalarValue;

pub(super) use self::checked::{OnOverflow, checked};
pub(crate) use self::condition::Condition;
use super::tree::Sql;
pub(super) use crate::datafusion::steps::without_dictionary;
use crate::types::{Type, Zone};

#[derive(Clone)]
pub(crate) enum Operand {
    Literal(ScalarValue),
    Value(Value),
}

impl Operand {
    pub(super) fn literal(scalar: &ScalarValue) -> Self {
        match scalar {
            ScalarValue::Dictionary(_, value) => Self::literal(value),
            other => Self::Literal(other.clone()),
        }
    }

    /// Its type in DataFusion.
    pub(super) fn data_type(&self) -> DataType {
        match self {
            Self::Literal(scalar) => scalar.data_type(),
            Self::Value(value) => value.result_type().clone(),
        }
    }

    pub(super) fn is_nullable(&self) -> bool {
        match self {
            Self::Literal(scalar) => scalar.is_null(),
            Self::Value(value) => value.nullable,
        }
    }

    /// True where the operand is NULL, or else where it is not.
    pub(super) fn is_null(&self, wanted: bool) -> Condition {
        match self {
            Self::Literal(scalar) => Condition::Constant(scalar.is_null() == wanted),
            Self::Value(value) => value.is_null(wanted),
        }
    }
}

/// A scalar that the server computes for each row.
#[derive(Clone, Debug)]
pub(crate) struct Value {
    pub sql: Sql,
    /// The type of `sql`, without Nullable and LowCardinality.
    pub ty: Type,
    /// What DataFusion takes `sql` for, without a dictionary.
    pub data_type: DataType,
    pub nullable: bool,
    /// Casts that DataFusion applies on top of a discrete value. They keep the order, and are undone on the other
    /// side of a comparison so that a key stays bare.
    pub casts: Vec<DataType>,
    /// The ticks that a filter has left, and the expression that this is about.
    pub(super) filtered: Option<Arc<(Sql, Range<i256>)>>,
}

/// The families of types that compare alike.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Family {
    /// A whole number of ticks: integers, booleans, decimals, dates and timestamps.
    Discrete,
    Float,
    /// What DataFusion sees as text or bytes.
    Text,
}

/// Which of the server's values equal a literal.
pub(super) enum Match {
    Nothing,
    /// The one written so.
    One(Sql),
    /// Those that pass the first condition. The others pass the second.
    Some(Box<[Condition; 2]>),
}

impl Value {
    pub(crate) fn new(sql: Sql, ty: Type, data_type: DataType, nullable: bool) -> Self {
        Self { sql, ty, data_type, nullable, casts: Vec::new(), filtered: None }
    }

    pub(super) fn family(&self) -> Option<Family> {
        match self.ty {
            _ if self.ty.is_no_arrow_number() => Some(Family::Text),
            Type::Bool | Type::Int { .. } | Type::Decimal { .. } => Some(Family::Discrete),
            Type::Date | Type::Date32 | Type::DateTime(_) | Type::DateTime64(..) => Some(Family::Discrete),
            Type::Float32 | Type::Float64 => Some(Family::Float),
            Type::String | Type::FixedString(_) | Type::Enum { .. } => Some(Family::Text),
            Type::Uuid | Type::Ipv4 | Type::Ipv6 => Some(Family::Text),
            _ => None,
        }
    }

    /// For SQL whose type is the [`server_type`] of `data_type`.
    pub(super) fn typed(sql: Sql, data_type: &DataType, nullable: bool) -> Option<Self> {
        Some(Self::new(sql, server_type(data_type)?, data_type.clone(), nullable))
    }

    /// A value of a column's or an element's type, which may be `Nullable` or `LowCardinality`.
    pub(super) fn stored(sql: Sql, ty: &Type, data_type: &DataType) -> Self {
        Self::new(sql, ty.base().clone(), without_dictionary(data_type).clone(), ty.holds_null())
    }

    /// A `UInt8` that is never NULL.
    pub(super) fn byte(sql: Sql) -> Self {
        Self::new(sql, Type::uint(1), DataType::UInt8, false)
    }

    /// Another value of the same types.
    pub(super) fn with_sql(&self, sql: Sql) -> Self {
        Self::new(sql, self.ty.clone(), self.data_type.clone(), self.nullable)
    }

    /// The type of the whole expression in DataFusion.
    pub(super) fn result_type(&self) -> &DataType {
        self.casts.last().unwrap_or(&self.data_type)
    }

    /// Whether the server has a Nullable form of its type.
    pub(super) fn is_scalar(&self) -> bool {
        is_scalar(&self.ty)
    }

    pub(super) fn is_null(&self, wanted: bool) -> Condition {
        if self.nullable { self.sql.is_null(wanted).into() } else { Condition::Constant(!wanted) }
    }

    /// The ticks that a discrete value can have, as far as its type and the filters tell.
    pub(super) fn reach(&self) -> Range<i256> {
        match self.filtered.as_deref() {
            Some((sql, ticks)) if *sql == self.sql => ticks.clone(),
            _ => ticks::storage_range(&self.ty),
        }
    }

    pub(super) fn narrow(&mut self, ticks: &Range<i256>) {
        self.filtered = Some(Arc::new((self.sql.clone(), ticks::intersection(&self.reach(), ticks))));
    }
}

impl From<&Value> for Sql {
    fn from(value: &Value) -> Self {
        value.sql.clone()
    }
}

pub(super) fn is_scalar(ty: &Type) -> bool {
    *ty == Type::String || (ty.width().is_some() && *ty != Type::Nothing)
}

/// The one type that computed values of a scalar type take. Zones live in DataFusion's type alone.
pub(super) fn server_type(data_type: &DataType) -> Option<Type> {
    Some(match *data_type {
        DataType::Boolean => Type::Bool,
        DataType::Float32 => Type::Float32,
        DataType::Float64 => Type::Float64,
        DataType::Decimal128(precision, scale) | DataType::Decimal256(precision, scale) => {
            Type::Decimal { precision, scale: scale.try_into().ok()? }
        }
        DataType::Date32 => Type::Date32,
        DataType::Duration(_) => Type::int(8),
        DataType::Timestamp(unit, _) => Type::DateTime64(ticks::digits(unit), Some(Zone::utc())),
        DataType::Binary | DataType::LargeBinary | DataType::BinaryView => Type::String,
        _ if data_type.is_string() => Type::String,
        _ if data_type.is_integer() => {
            Type::Int { bytes: data_type.primitive_width()?.try_into().ok()?, signed: data_type.is_signed_integer() }
        }
        _ => return None,
    })
}
