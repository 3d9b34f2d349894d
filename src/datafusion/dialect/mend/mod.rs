//! Rewrites forms that the parser or the planner would misread into ones that they read rightly.

mod bit_operators;
mod distinct_from;
mod frame_intervals;
mod named_windows;
mod sort_keys;

use datafusion::common::Result;
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast::{TableFactor, VisitMut};

use self::bit_operators::BitOperators;
use self::distinct_from::DistinctFrom;
pub(super) use self::distinct_from::is_connective;
use self::frame_intervals::FrameIntervals;
use self::named_windows::NamedWindows;
use self::sort_keys::SortKeys;
use super::walk::{outcome, visit_mut};

pub(super) fn statement(statement: &mut Statement) -> Result<()> {
    visit_mut(statement, &mut BitOperators)?;
    visit_mut(statement, &mut DistinctFrom)?;
    visit_mut(statement, &mut NamedWindows::default())?;
    visit_mut(statement, &mut FrameIntervals)?;
    visit_mut(statement, &mut SortKeys)
}

pub(super) fn table(table: &mut TableFactor) -> Result<()> {
    outcome(table.visit(&mut BitOperators))?;
    outcome(table.visit(&mut DistinctFrom))?;
    outcome(table.visit(&mut NamedWindows::default()))?;
    outcome(table.visit(&mut FrameIntervals))?;
    outcome(table.visit(&mut SortKeys))
}
