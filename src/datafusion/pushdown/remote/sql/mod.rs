//! DataFusion's plans in ClickHouse's SQL.
//!
//! The two engines read the same SQL differently, so nothing is printed as it stands. Each form here means what
//! DataFusion means, under any setting. Where there is none, a [`Reason`] says why the work stays local.
//!
//! ```text
//! LogicalPlan ──translate──▶ Select, with Conditions ──simplify──▶ Query ──print──▶ SQL
//! ```
//!
//! The modules are layers. Each uses only those that are listed before it.

mod reason;

pub(super) mod tree;

mod value;

mod time;

mod compute;

mod predicate;

mod function;

mod expression;

pub(super) mod statement;

#[cfg(test)]
mod tests;

pub(crate) use self::function::json::JsonPath;
pub(crate) use self::function::lambda::{ServerLambda, WITH_LAMBDA};
pub(crate) use self::function::server::{CallTypes, ServerFunction};
pub(crate) use self::predicate::external::External;
pub(crate) use self::reason::{OrLocal, Reason, Rendered};
pub(crate) use self::tree::{Relation, SizeLimit};
pub(crate) use self::value::float::depends_on_neighbours;
