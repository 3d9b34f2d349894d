//! Operands, with their types in both engines.

use arrow::datatypes::DataType;
use datafusion::common::ScalarValue;

use super::condition::Condition;
use super::literal::literal;
use super::{calendar, decimal, text, ticks};
use crate::types::{Type, Zone};

#[derive(Clone)]
pub(super) enum Operand {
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

    /// As a value with no casts pending.
    pub(super) fn value(self) -> Option<Value> {
        match self {
            Self::Literal(scalar) => literal(&scalar),
            Self::Value(value) => value.settle(),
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
    pub sql: String,
    /// The type of `sql`, without Nullable and LowCardinality.
    pub ty: Type,
    /// What DataFusion takes `sql` for, without a dictionary.
    pub data_type: DataType,
    pub nullable: bool,
    /// Casts that DataFusion applies on top of a discrete value. They keep the order, and are undone on the other
    /// side of a comparison so that a key stays bare.
    pub casts: Vec<DataType>,
}

/// The families of types that compare alike.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Family {
    /// A whole number of some unit: integers, booleans, decimals, dates and timestamps.
    Discrete,
    Float,
    /// What DataFusion sees as text or bytes.
    Text,
}

impl Value {
    pub(crate) fn new(sql: String, ty: Type, data_type: DataType, nullable: bool) -> Self {
        Self { sql, ty, data_type, nullable, casts: Vec::new() }
    }

    pub(super) fn family(&self) -> Option<Family> {
        match self.ty {
            Type::Int { bytes: 32, .. } => Some(Family::Text),
            Type::Bool | Type::Int { .. } | Type::Decimal { .. } => Some(Family::Discrete),
            Type::Date | Type::Date32 | Type::DateTime(_) | Type::DateTime64(..) => Some(Family::Discrete),
            Type::Float32 | Type::Float64 => Some(Family::Float),
            Type::String | Type::FixedString(_) | Type::Enum { .. } => Some(Family::Text),
            Type::Uuid | Type::Ipv4 | Type::Ipv6 => Some(Family::Text),
            _ => None,
        }
    }

    /// For SQL whose type is the [`server_type`] of `data_type`.
    pub(super) fn typed(sql: String, data_type: &DataType, nullable: bool) -> Option<Self> {
        Some(Self::new(sql, server_type(data_type)?, data_type.clone(), nullable))
    }

    /// Another value of the same types.
    pub(super) fn with_sql(&self, sql: String) -> Self {
        Self::new(sql, self.ty.clone(), self.data_type.clone(), self.nullable)
    }

    /// In the [`server_type`] of its type in DataFusion, so that it can meet any other value of that type.
    pub(crate) fn plain(self) -> Option<Self> {
        let value = self.settle()?;
        let family = value.family()?;
        let typed = |sql| Self::typed(sql, &value.data_type, value.nullable);
        match server_type(&value.data_type)? {
            _ if family == Family::Text => typed(text::as_string(&value)),
            ty if ty == value.ty => Some(value),
            Type::Decimal { precision, scale } => decimal::reshape(&value, precision, scale),
            Type::Date32 => typed(format!("toDate32({})", value.sql)),
            _ => calendar::from_ticks(&ticks::in_arrow_units(&value), &value.data_type, value.nullable),
        }
    }

    /// The type of the whole expression in DataFusion.
    pub(super) fn result_type(&self) -> &DataType {
        self.casts.last().unwrap_or(&self.data_type)
    }

    pub(super) fn is_null(&self, wanted: bool) -> Condition {
        match (self.nullable, wanted) {
            (false, _) => Condition::Constant(!wanted),
            (true, true) => Condition::new(format!("{} IS NULL", self.sql)),
            (true, false) => Condition::new(format!("{} IS NOT NULL", self.sql)),
        }
    }
}

pub(crate) fn without_dictionary(data_type: &DataType) -> &DataType {
    match data_type {
        DataType::Dictionary(_, values) => values,
        other => other,
    }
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
        DataType::Timestamp(unit, _) => Type::DateTime64(ticks::digits(unit), Some(Zone::utc())),
        DataType::Binary | DataType::LargeBinary | DataType::BinaryView => Type::String,
        _ if data_type.is_string() => Type::String,
        _ if data_type.is_integer() => {
            Type::Int { bytes: data_type.primitive_width()?.try_into().ok()?, signed: data_type.is_signed_integer() }
        }
        _ => return None,
    })
}
