//! Rewrites forms that the parser or the planner would misread into ones that they read rightly.

mod distinct_from;
mod named_windows;

use datafusion::common::Result;
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast::{TableFactor, VisitMut};

use self::distinct_from::DistinctFrom;
pub(super) use self::distinct_from::is_connective;
use self::named_windows::NamedWindows;
use super::walk::{outcome, visit_mut};

pub(super) fn statement(statement: &mut Statement) -> Result<()> {
    visit_mut(statement, &mut DistinctFrom)?;
    visit_mut(statement, &mut NamedWindows::default())
}

pub(super) fn table(table: &mut TableFactor) -> Result<()> {
    outcome(table.visit(&mut DistinctFrom))?;
    outcome(table.visit(&mut NamedWindows::default()))
}
