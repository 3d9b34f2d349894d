//! Operators and casts, and values as keys.

pub(super) mod arithmetic;
pub(super) mod cast;
pub(super) mod convert;
pub(super) mod keys;

use self::convert::convert;
use super::reason::{OrLocal, Rendered};
use super::tree::to;
use super::value::literal::literal;
use super::value::{Family, OnOverflow, Operand, Value, decimal, server_type, text, ticks};
use crate::types::Type;

impl Operand {
    /// As a value with no casts pending.
    pub(super) fn value(self) -> Rendered<Value> {
        match self {
            Self::Literal(scalar) => literal(&scalar),
            Self::Value(value) => value.with_casts_done(),
        }
    }
}

impl Value {
    pub(super) fn with_casts_done(mut self) -> Rendered<Self> {
        std::mem::take(&mut self.casts).iter().try_fold(self, |value, to| convert(value, to, OnOverflow::Error))
    }

    /// In the [`server_type`] of its type in DataFusion, so that it can meet any other value of that type.
    pub(super) fn plain(self) -> Rendered<Self> {
        let value = self.with_casts_done()?;
        let family = value.family().or_types()?;
        let typed = |sql| Self::typed(sql, &value.data_type, value.nullable);
        let plain = match server_type(&value.data_type).or_types()? {
            _ if family == Family::Text => typed(text::as_string(&value)),
            ty if ty == value.ty => Some(value),
            Type::Decimal { precision, scale } => decimal::reshape(&value, precision, scale),
            Type::Date32 => typed(to("Date32", &value)),
            _ => ticks::temporal(ticks::in_arrow_units(&value), &value.data_type, value.nullable),
        };
        plain.or_types()
    }
}
