//! Whole statements, from the steps of a logical plan.

mod base;
mod cardinality;
mod faults;
mod grouping;
mod join;
mod join_order;
mod operands;
mod select;
mod sent;
mod translate;

pub(crate) use self::base::{BaseTable, Column, Facts, Spread};
pub(crate) use self::faults::FaultConditions;
pub(crate) use self::select::Select;
pub(crate) use self::translate::{Abilities, Tables, Translator};
pub(crate) use crate::client::catalog::ColumnKind;
