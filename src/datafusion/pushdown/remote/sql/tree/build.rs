//! Writes trees much as SQL is written. A Rust string or number is always a literal.
//!
//! ```text
//! call!("intDiv", &ticks + 1, 60).is(Lt, 5)    →    intDiv(ticks + 1, 60) < 5
//! ```

use std::borrow::Cow;
use std::fmt::Display;
use std::ops::{Add, Div, Mul, Not, Rem, Sub};

use super::{Node, Query, Sql};
use crate::types::Type;

macro_rules! call {
    ($name:expr $(, $argument:expr)* $(,)?) => {
        $crate::datafusion::pushdown::remote::sql::tree::Sql::call($name, [$(Into::into($argument)),*])
    };
}
pub(crate) use call;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Comparison {
    Eq,
    NotEq,
    Lt,
    LtEq,
    Gt,
    GtEq,
}

impl Comparison {
    pub(crate) fn equality(equal: bool) -> Self {
        if equal { Self::Eq } else { Self::NotEq }
    }

    pub(crate) fn negated(self) -> Self {
        match self {
            Self::Eq => Self::NotEq,
            Self::NotEq => Self::Eq,
            Self::Lt => Self::GtEq,
            Self::LtEq => Self::Gt,
            Self::Gt => Self::LtEq,
            Self::GtEq => Self::Lt,
        }
    }

    pub(crate) fn swapped(self) -> Self {
        match self {
            Self::Lt => Self::Gt,
            Self::LtEq => Self::GtEq,
            Self::Gt => Self::Lt,
            Self::GtEq => Self::LtEq,
            symmetric => symmetric,
        }
    }

    pub(crate) fn is_upper_bound(self) -> bool {
        matches!(self, Self::Lt | Self::LtEq)
    }

    fn symbol(self) -> &'static str {
        match self {
            Self::Eq => "=",
            Self::NotEq => "!=",
            Self::Lt => "<",
            Self::LtEq => "<=",
            Self::Gt => ">",
            Self::GtEq => ">=",
        }
    }
}

impl Sql {
    pub(crate) fn call(name: impl Into<Cow<'static, str>>, arguments: impl IntoIterator<Item = Self>) -> Self {
        Node::Call(name.into(), arguments.into_iter().collect()).into()
    }

    pub(crate) fn null() -> Self {
        Node::Null.into()
    }

    pub(crate) fn name(name: impl Into<String>) -> Self {
        Node::Name(name.into()).into()
    }

    pub(crate) fn array(elements: impl IntoIterator<Item = Self>) -> Self {
        Node::Array(elements.into_iter().collect()).into()
    }

    pub(crate) fn list(members: impl IntoIterator<Item = Self>) -> Self {
        Node::List(members.into_iter().collect()).into()
    }

    pub(crate) fn binary(&self, operator: &'static str, other: impl Into<Self>) -> Self {
        Node::Binary(operator, [self.clone(), other.into()]).into()
    }

    pub(crate) fn is(&self, comparison: Comparison, other: impl Into<Self>) -> Self {
        self.binary(comparison.symbol(), other)
    }

    pub(crate) fn is_null(&self, wanted: bool) -> Self {
        Node::IsNull(self.clone(), wanted).into()
    }

    pub(crate) fn and(self, other: Self) -> Self {
        Node::Chain("AND", vec![self, other]).into()
    }
}

/// `toInt64(value)`
pub(crate) fn to(ty: impl Display, value: impl Into<Sql>) -> Sql {
    let (function, value) = (format!("to{ty}"), value.into());
    if matches!(value.arguments_of(&function), Some([_])) { value } else { call!(function, value) }
}

/// `reinterpretAsInt64(value)`
pub(crate) fn reinterpret_as(ty: impl Display, value: impl Into<Sql>) -> Sql {
    call!(format!("reinterpretAs{ty}"), value)
}

/// The same for a type with parameters.
pub(crate) fn reinterpret(value: impl Into<Sql>, ty: &Type) -> Sql {
    call!("reinterpret", value, ty)
}

pub(crate) fn cast(value: impl Into<Sql>, ty: &Type) -> Sql {
    call!("CAST", value, ty)
}

/// `if(test, then, otherwise)`
pub(crate) fn choose(test: impl Into<Sql>, then: impl Into<Sql>, otherwise: impl Into<Sql>) -> Sql {
    call!("if", test, then, otherwise)
}

macro_rules! literals {
    ($($type:ty: |$value:ident| $node:expr;)*) => {
        $(impl From<$type> for Sql {
            fn from($value: $type) -> Self {
                $node.into()
            }
        })*
    };
}

literals! {
    bool: |truth| Node::Bool(truth);
    u8: |number| Node::Integer(number.into());
    i32: |number| Node::Integer(number.into());
    u32: |number| Node::Integer(number.into());
    i64: |number| Node::Integer(number.into());
    u64: |number| Node::Integer(number.into());
    i128: |number| Node::Integer(number);
    usize: |number| Node::Integer(number as i128);
    &str: |text| Node::Text(text.into());
    String: |text| Node::Text(text.into());
    &[u8]: |bytes| Node::Text(bytes.into());
    &Type: |ty| Node::Text(ty.to_string().into());
    Query: |query| Node::Subquery(Box::new(query));
}

impl From<&Self> for Sql {
    fn from(sql: &Self) -> Self {
        sql.clone()
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident $symbol:literal;)*) => {
        $(impl<T: Into<Sql>> $trait<T> for &Sql {
            type Output = Sql;

            fn $method(self, other: T) -> Sql {
                self.binary($symbol, other)
            }
        }

        impl<T: Into<Self>> $trait<T> for Sql {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                self.binary($symbol, other)
            }
        })*
    };
}

operators! { Add add "+"; Sub sub "-"; Mul mul "*"; Div div "/"; Rem rem "%"; }

impl Not for Sql {
    type Output = Self;

    fn not(self) -> Self {
        Node::Not(self).into()
    }
}
