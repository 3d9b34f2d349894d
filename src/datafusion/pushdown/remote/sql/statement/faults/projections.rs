//! Projections that the server reads although they do not hold the table's values.

use super::super::super::tree::{Query, Sql, call};
use super::super::{Column, ColumnKind};
use super::{Faults, hidden};
use crate::protocol::release::Feature;
use crate::sql::structure::{Expression, Projection};

impl Faults<'_> {
    /// `is_open` tells whether the server may move further filters into the query.
    pub(super) fn avoid_projections(&self, query: &mut Query, is_filtered: bool, is_open: bool) {
        let projections = if self.is_opaque { &[][..] } else { &self.structure.projections };
        let is_stale = projections.iter().any(|projection| projection.is_sorted && self.is_stale(projection, query));
        let miscounts = projections.iter().any(|projection| {
            self.miscounts(projection, query) || (!projection.is_sorted && self.keeps_lost_values(projection, query))
        });
        if is_stale && is_open {
            // No filter passes beneath a limit.
            query.limit = Some(isize::MAX as usize);
        }
        if !self.lacks(Feature::SoundProjections) && is_stale {
            self.hide_from_keys(query);
        } else if miscounts || (is_stale && is_filtered) {
            query.filter = Some(self.without_projections(query.filter.take()));
        }
    }

    /// Newer projections have every virtual column. They stay unused only if no key serves the filter or an order.
    fn hide_from_keys(&self, query: &mut Query) {
        query.rewrite(&mut |sql| if self.table.stored(&sql).is_some() { hidden(&sql) } else { sql });
        let never = call!("ignore", self.table.column("_part_offset"));
        query.filter = query.filter.take().map(|filter| call!("or", filter, never));
    }

    /// The filter with a column that no projection has. The table's own indexes still apply.
    ///
    /// It is one term, because 25.8 fails to apply several in steps beside that column.
    fn without_projections(&self, filter: Option<Sql>) -> Sql {
        let always = !call!("ignore", self.table.column("_part_offset"));
        match filter {
            Some(filter) => call!("indexHint", &filter).and(hidden(&filter.and(always))),
            None => always,
        }
    }

    /// It keeps the rows of a lightweight `DELETE`, and has zero and not the default for a column that was added.
    fn is_stale(&self, projection: &Projection, query: &Query) -> bool {
        let has_default = |_: &Self, column: &Column| matches!(column.kind, ColumnKind::Default | ColumnKind::Alias);
        let reads_default = || query.expressions().any(|sql| self.mentions(sql, has_default));
        let is_behind = || self.structure.rebuilds_projections || (projection.has_all_columns && reads_default());
        (self.lacks(Feature::SoundProjections) && is_behind()) || self.keeps_lost_values(projection, query)
    }

    /// Those of a column that was cleared. On every release, a `SELECT *` keeps those of one that was dropped.
    fn keeps_lost_values(&self, projection: &Projection, query: &Query) -> bool {
        let was_reset = |faults: &Self, column: &Column| faults.structure.may_have_reset(column.name());
        (projection.has_all_columns || self.lacks(Feature::SoundProjections))
            && query.expressions().any(|sql| self.mentions(sql, was_reset))
    }

    /// Its count of the values that are not NULL is taken for the count of rows.
    fn miscounts(&self, projection: &Projection, query: &Query) -> bool {
        let counts_rows = |argument: &Expression| {
            self.table.columns().iter().any(|column| argument.is(column.name()) && !column.ty.holds_null())
        };
        let is_count = &mut |sql: &Sql| sql.arguments_of("count").is_some_and(<[Sql]>::is_empty);
        // Without a grouping of its own, the query around it may count.
        let may_count = query.group_by.is_empty() || query.expressions().any(|sql| sql.contains(is_count));
        self.lacks(Feature::CountsInProjections) && !projection.counted.iter().all(counts_rows) && may_count
    }
}
