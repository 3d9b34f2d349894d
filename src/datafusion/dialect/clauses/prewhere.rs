//! `PREWHERE` is a term of `WHERE`, which the server moves ahead by itself.

use datafusion::sql::sqlparser::ast::{JoinOperator, Select, TableFactor};

use crate::datafusion::dialect::final_rows::is_final;
use crate::datafusion::templates::and;

/// It is left where the two differ: the server applies it before `FINAL` merges rows, and before any join pads them.
pub(super) fn mend(select: &mut Select) {
    let is_merged = |table: &TableFactor| match table {
        TableFactor::Table { alias, with_hints, .. } => {
            !with_hints.is_empty() || alias.as_ref().is_some_and(|alias| is_final(&alias.name))
        }
        _ => true,
    };
    let keeps_left_rows = |join: &JoinOperator| {
        !matches!(join, JoinOperator::Right(_) | JoinOperator::RightOuter(_) | JoinOperator::FullOuter(_))
            && !super::array_join::is_array_join(join)
    };
    let is_plain = select.from.first().is_some_and(|from| {
        !is_merged(&from.relation) && from.joins.iter().all(|join| keeps_left_rows(&join.join_operator))
    });
    let Some(first) = select.prewhere.take_if(|_| is_plain) else { return };
    select.selection = Some(and(first, select.selection.take()));
}
