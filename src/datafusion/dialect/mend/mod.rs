//! Rewrites forms that the parser or the planner would misread into ones that they read rightly.

mod bit_operators;
mod distinct_from;
mod frame_intervals;
mod named_windows;
mod sort_keys;

use datafusion::common::Result;
use datafusion::sql::sqlparser::ast::VisitMut;

pub(super) use self::distinct_from::is_connective;
use self::named_windows::NamedWindows;
use crate::datafusion::walk::{change_expressions, change_queries, outcome};

pub(super) fn all(node: &mut impl VisitMut) -> Result<()> {
    change_expressions(node, bit_operators::regroup);
    change_expressions(node, distinct_from::regroup);
    outcome(node.visit(&mut NamedWindows::default()))?;
    change_expressions(node, frame_intervals::in_frame);
    change_queries(node, sort_keys::mend)
}
