//! Operands, with their types in both engines.

use arrow::datatypes::DataType;
use datafusion::common::ScalarValue;

use super::condition::Condition;
use crate::types::Type;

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

    /// The value in the one server type that stands for its DataFusion type.
    pub(crate) fn plain(self) -> Option<Self> {
        let text = || Self { sql: super::text::as_string(&self), ty: Type::String, ..self.clone() };
        (self.family()? == Family::Text).then(text)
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
