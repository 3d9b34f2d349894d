//! Ways around the short cuts of the server that give wrong rows. None needs a setting, so all serve a read-only user.
//!
//! They apply to the finished query on a table, by when its keys, indexes and projections are known. Most put a column
//! in `identity`, which no short cut sees through.

mod calls;
mod final_rows;
mod integers;
mod joins;
mod projections;
mod shards;
mod times;

use std::sync::Arc;

pub(super) use self::joins::without_computed_keys;
pub(super) use self::shards::make_dense;
use super::super::tree::{Node, Query, Relation, Sql, call, to};
use super::super::value::Condition;
use super::{BaseTable, Column, Spread};
use crate::protocol::release::{Feature, Release};
use crate::sql::structure::Structure;

/// What decides, apart from the table, which short cuts the server takes for one user.
#[derive(Clone, Copy, Debug)]
pub(crate) struct FaultConditions {
    /// The oldest among the servers that have its rows.
    pub release: Release,
    pub spread: Spread,
    /// The setting `final`.
    pub is_always_final: bool,
    /// Whether partitions are skipped before `FINAL` has chosen among the versions of a row.
    pub prunes_before_final: bool,
    /// The same for skip indexes.
    pub skips_before_final: bool,
    /// The same for the granules that failed a condition in an earlier query.
    pub caches_before_final: bool,
    /// The setting `session_timezone`.
    pub has_own_zone: bool,
    /// Whether a setting changes what functions give for a time that their result cannot hold.
    pub has_own_overflow: bool,
}

/// Who takes the rows of a query.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reader {
    Client,
    /// The server may move the filters of that query into this one.
    OuterQuery,
}

pub(super) struct Faults<'a> {
    table: &'a BaseTable,
    structure: Arc<Structure>,
    /// Whether the rows may come from tables whose structure is not known, as those of a view do.
    is_opaque: bool,
    /// Whether they may come from other tables at all, whose columns can have other defaults.
    is_indirect: bool,
    rows: Option<u64>,
}

impl<'a> Faults<'a> {
    pub(super) fn of(table: &'a BaseTable) -> Self {
        let facts = table.facts();
        let known = facts.as_ref().filter(|_| matches!(table.relation, Relation::Table(_)));
        let is_opaque = known.is_none_or(|facts| facts.is_opaque());
        let is_indirect = known.is_none_or(|facts| facts.table.reads_other_tables());
        let rows = facts.as_ref().and_then(|facts| facts.rows).filter(|_| !is_opaque);
        Self { table, structure: facts.map(|facts| facts.structure).unwrap_or_default(), is_opaque, is_indirect, rows }
    }

    /// The same rows as `query`, which reads the table under `filter`.
    pub(super) fn avoid(&self, mut query: Query, filter: &Condition, reader: Reader) -> Query {
        let is_open = reader == Reader::OuterQuery && query.limit.is_none() && query.offset == 0;
        query.rewrite(&mut |sql| self.faithful_call(sql));
        if is_open {
            for (item, _) in query.items.iter_mut().filter(|(item, _)| self.mentions(item, Self::misleads_filters)) {
                *item = hidden(item);
            }
        }
        // The server makes filters of a join's conditions.
        let mut hide = |sql: Sql| match self.table.stored(&sql) {
            Some(column) if self.misleads_filters(column) => hidden(&sql),
            _ => sql,
        };
        query.from.conditions_mut().into_iter().for_each(|on| *on = on.rewritten(&mut hide));
        let is_filtered = !matches!(filter, Condition::Constant(_)) || !query.from.conditions().is_empty();
        let mut terms = query.filter.take().map(Sql::into_terms).unwrap_or_default();
        let bounds = self.safe_bounds(filter);
        for term in terms.iter_mut().filter(|term| !bounds.contains(term)) {
            *term = term.rewritten(&mut |sql| self.faithful_operand(sql));
        }
        for bound in bounds {
            if !terms.contains(&bound) {
                terms.push(bound);
            }
        }
        query.filter = Sql::all_of(terms);
        self.prepare_for_shards(&mut query);
        self.avoid_projections(&mut query, is_filtered, is_open);
        query
    }

    fn lacks(&self, feature: Feature) -> bool {
        !self.table.fault_conditions.release.has(feature)
    }

    /// Whether an index can drop rows that pass a filter on this column.
    fn misleads_filters(&self, column: &Column) -> bool {
        self.is_unfit_for_indexes(column)
            || self.has_misleading_times(column)
            || self.is_disordered_by_a_key(column)
            || self.is_dated_by_a_key(column)
    }

    fn is_unfit_for_indexes(&self, column: &Column) -> bool {
        self.revives_rows(column) || self.descends_after_the_first(column)
    }

    /// A granule that spans two values of one part of the key gets the wrong bounds for a later, descending part.
    fn descends_after_the_first(&self, column: &Column) -> bool {
        let mut later = self.structure.sorting_key.iter().skip(1);
        self.lacks(Feature::DescendingKeys) && later.any(|part| part.is_descending && part.mentions(column.name()))
    }

    /// One node of a filter.
    fn faithful_operand(&self, sql: Sql) -> Sql {
        match self.table.stored(&sql) {
            Some(column) if self.is_unfit_for_indexes(column) => hidden(&sql),
            _ => self.faithful_comparison(sql),
        }
    }

    fn faithful_comparison(&self, sql: Sql) -> Sql {
        let Node::Binary(operator, operands) = sql.node() else { return sql };
        let is_order = matches!(*operator, "<" | "<=" | ">" | ">=");
        let [left, right] = operands.each_ref().map(|operand| match self.table.stored(operand) {
            Some(column) if is_order && self.is_disordered_by_a_key(column) => hidden(operand),
            // The indexes of the bare column see through this.
            Some(column) if is_order && self.is_dated_by_a_key(column) => to("Int128", operand),
            Some(column) if self.misplaces_time(column, is_order) => times::past_keys(operand, &column.ty),
            _ => operand.clone(),
        });
        left.binary(operator, right)
    }

    fn may_be_indexed(&self, column: &Column) -> bool {
        self.is_opaque || self.structure.indexed().any(|part| part.mentions(column.name()))
    }

    /// Whether `sql` names a column that passes `test`.
    fn mentions(&self, sql: &Sql, test: impl Fn(&Self, &Column) -> bool) -> bool {
        sql.contains(&mut |sql| self.table.stored(sql).is_some_and(|column| test(self, column)))
    }
}

impl FaultConditions {
    /// Whether any form depends on the structure of a table with these columns.
    pub(super) fn need_structure(&self, columns: &[Column]) -> bool {
        !self.release.has(Feature::SoundProjections)
            || self.prunes_before_final
            || self.skips_before_final
            || columns.iter().any(|column| times::can_wrap(&column.ty))
    }
}

fn hidden(sql: &Sql) -> Sql {
    call!("identity", sql)
}
