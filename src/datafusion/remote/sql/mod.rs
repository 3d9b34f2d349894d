//! DataFusion's expressions in ClickHouse's SQL.
//!
//! The two engines read the same SQL differently, so nothing is printed as it stands. Each function here knows the
//! ClickHouse type of its operands, and returns a form that means what DataFusion means, or `None` to keep the
//! expression local. No form depends on a setting.

mod aggregate;
mod arithmetic;
mod base;
mod calendar;
mod cast;
mod clock;
mod compare;
mod condition;
mod conditional;
mod convert;
mod decimal;
mod discrete;
mod expression;
mod external;
mod float;
mod function;
mod gates;
pub(super) mod key_range;
pub(super) mod keys;
mod like;
mod literal;
mod logic;
mod scope;
mod select;
mod size;
mod text;
mod ticks;
mod value;

pub(super) use base::BaseTable;
pub(crate) use base::Relation;
pub(super) use condition::Condition;
pub(crate) use float::depends_on_neighbours;
pub(super) use keys::SortKey;
pub(crate) use scope::{External, Scope};
pub(super) use select::{Nested, Select};
pub(super) use size::SizeLimit;
pub(super) use value::{Value, without_dictionary};
