//! The table, view or query that a statement reads, and the names of its columns there.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use arrow::datatypes::FieldRef;

use super::super::tree::{Comparison, FromItem, Node, Query, Relation, Sql, call, cast, choose};
use super::super::value::{Condition, Value, float};
use super::FaultConditions;
use crate::StringLayout;
use crate::client::catalog::{ColumnKind, TableFacts};
use crate::client::ranges::CHANGED_TYPE;
use crate::protocol::release::Feature;
use crate::sql::quote;
use crate::sql::structure::{Outline, Structure};
use crate::tasks::lock;
use crate::types::Type;

/// The engines of the family for which `FINAL` changes nothing.
const KEEP_ALL_ROWS: [&str; 3] = ["MergeTree", "ReplicatedMergeTree", "SharedMergeTree"];

/// A column that can be read.
#[derive(Clone, Debug)]
pub(crate) struct Column {
    /// As DataFusion sees it.
    pub field: FieldRef,
    pub ty: Type,
    pub strings: StringLayout,
    /// The type in the server's own words.
    pub type_name: String,
    pub kind: ColumnKind,
    /// Whether its name was changed because an earlier column has it.
    pub renamed: bool,
}

impl Column {
    pub(crate) fn is_computed(&self) -> bool {
        matches!(self.kind, ColumnKind::Materialized | ColumnKind::Alias)
    }

    pub(crate) fn name(&self) -> &str {
        self.field.name()
    }
}

/// How a table's rows come from other servers.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Spread {
    #[default]
    None,
    /// The whole statement on it runs on each shard, as far as that is possible.
    Distributed,
    /// It may pass the statement on to such a table, as a Merge table does.
    PassedOn,
    /// Its own query runs on the shards, and the server may add filters to that.
    View { is_sorted: bool },
}

/// What the server has said about a table, and what the planner has made of that.
#[derive(Clone, Debug)]
pub(crate) struct Facts {
    /// It has no engine if the server did not list it, or if it is a query.
    pub table: Arc<TableFacts>,
    /// That of the shards' tables for a Distributed table, if `structure` is theirs. Otherwise its own.
    pub storing_engine: String,
    /// An estimate, for an engine that keeps no count.
    pub rows: Option<u64>,
    /// Columns of floats that have a minmax index, each with `sum` or `avg`, which a projection holds of it.
    pub totals: Vec<(String, &'static str)>,
    /// For a table that reads others, theirs, as far as `FINAL` needs it.
    pub structure: Arc<Structure>,
    /// For a table that reads others.
    pub outline: Arc<Outline>,
    pub asked_at: Instant,
}

impl Facts {
    pub(super) fn is_stored_in_merge_trees(&self) -> bool {
        self.storing_engine.ends_with("MergeTree")
    }

    /// Whether its rows come from tables whose structure is not known.
    pub(crate) fn is_opaque(&self) -> bool {
        self.table.reads_other_tables() && !self.is_stored_in_merge_trees()
    }
}

#[derive(Debug)]
pub(crate) struct BaseTable {
    pub relation: Relation,
    pub is_final: bool,
    pub(super) fault_conditions: FaultConditions,
    columns: Vec<Column>,
    positions: HashMap<String, usize>,
    /// Starts every generated name. No column's name starts with it, because WHERE sees aliases too.
    pub(super) prefix: String,
    facts: Mutex<Option<Facts>>,
}

impl BaseTable {
    pub(crate) fn new(
        relation: Relation,
        columns: Vec<Column>,
        is_final: bool,
        fault_conditions: FaultConditions,
    ) -> Self {
        let underscores = |column: &Column| column.name().bytes().take_while(|byte| *byte == b'_').count();
        let prefix = "_".repeat(columns.iter().map(underscores).max().unwrap_or(0) + 1);
        let positions = columns.iter().enumerate().map(|(at, column)| (column.name().to_owned(), at)).collect();
        Self { relation, is_final, fault_conditions, columns, positions, prefix, facts: Mutex::default() }
    }

    pub(crate) fn with_final(&self) -> Self {
        Self::new(self.relation.clone(), self.columns.clone(), true, self.fault_conditions)
    }

    /// Whether the way around a fault of the server depends on its [`Facts`].
    pub(crate) fn needs_facts(&self) -> bool {
        self.fault_conditions.need_structure(&self.columns)
    }

    pub(super) fn is_merge_tree(&self) -> bool {
        self.facts().is_some_and(|facts| facts.table.is_merge_tree())
    }

    /// Whether it, or a view that it is, is read with `FINAL`.
    pub(super) fn merges_rows(&self) -> bool {
        let facts = self.facts();
        let keeps_all = facts.as_ref().is_some_and(|facts| KEEP_ALL_ROWS.contains(&facts.storing_engine.as_str()));
        !keeps_all && (self.asks_for_final() || facts.is_some_and(|facts| facts.outline.has_final))
    }

    fn asks_for_final(&self) -> bool {
        self.is_final || self.fault_conditions.is_always_final
    }

    /// Whether the keys of the tables that it reads decide which filters are safe.
    pub(crate) fn needs_sources(&self, outline: &Outline) -> bool {
        let FaultConditions { prunes_before_final, skips_before_final, caches_before_final, .. } =
            self.fault_conditions;
        (prunes_before_final || skips_before_final || caches_before_final)
            && (self.asks_for_final() || outline.has_final)
    }

    pub(super) fn is_renamed_by_view(&self, column: &str) -> bool {
        self.facts().is_some_and(|facts| facts.outline.aliases.contains(column))
    }

    pub(super) fn columns(&self) -> &[Column] {
        &self.columns
    }

    /// The column that `sql` is.
    pub(super) fn stored(&self, sql: &Sql) -> Option<&Column> {
        let Node::Column(_, name) = sql.node() else { return None };
        Some(&self.columns[self.position(name)?])
    }

    pub(crate) fn facts(&self) -> Option<Facts> {
        lock(&self.facts).clone()
    }

    pub(crate) fn learn(&self, facts: Facts) {
        *lock(&self.facts) = Some(facts);
    }

    pub(super) fn position(&self, name: &str) -> Option<usize> {
        self.positions.get(name).copied()
    }

    pub(crate) fn type_of(&self, column: &str) -> Option<&Type> {
        Some(&self.columns[self.position(column)?].ty)
    }

    fn alias(&self) -> String {
        format!("{}t", self.prefix)
    }

    pub(super) fn column(&self, name: &str) -> Sql {
        Node::Column(self.alias(), name.to_owned()).into()
    }

    pub(super) fn names(&self) -> Vec<String> {
        self.columns.iter().map(|column| column.name().to_owned()).collect()
    }

    pub(super) fn source(&self) -> FromItem {
        self.source_with(self.is_final)
    }

    /// With every version of each row.
    pub(super) fn source_as_stored(&self) -> FromItem {
        self.source_with(false)
    }

    fn source_with(&self, is_final: bool) -> FromItem {
        let columns = if self.columns.iter().any(|column| column.renamed) { self.names() } else { Vec::new() };
        let has_shards = self.fault_conditions.spread != Spread::None;
        FromItem::Table { relation: self.relation.clone(), alias: self.alias(), columns, is_final, has_shards }
    }

    pub(super) fn values<'a>(&'a self) -> Vec<Value> {
        // The server would take a column `x.null` or `x.size0` for that part of `x`.
        let stems = |name: &'a str| name.match_indices('.').map(move |(at, _)| &name[..at]);
        let shadowed: BTreeSet<_> = self.columns.iter().map(Column::name).flat_map(stems).collect();
        let value = |column: &Column| {
            let (sql, instead) = (self.column(column.name()), column.ty.readable_instead());
            let ty = instead.as_ref().unwrap_or(&column.ty);
            let sql = match sql {
                _ if instead.is_some() => cast(sql, ty),
                _ if self.may_arrive_mistyped(column) => call!("CAST", sql, column.type_name.as_str()),
                _ if shadowed.contains(column.name()) => call!("identity", sql),
                _ => sql,
            };
            Value::stored(sql, ty, column.field.data_type())
        };
        self.columns.iter().map(value).collect()
    }

    /// Older releases leave an ALIAS in the type of its expression if the two are stored alike, as UInt8 and Bool are.
    fn may_arrive_mistyped(&self, column: &Column) -> bool {
        let has_no_twin = matches!(
            column.ty.base(),
            Type::String | Type::Date | Type::Date32 | Type::Float32 | Type::Float64 | Type::Int { bytes: 2.., .. }
        );
        column.kind == ColumnKind::Alias && !has_no_twin && !self.fault_conditions.release.has(Feature::TypedAliases)
    }

    /// The [`Facts::totals`] that a `CREATE TABLE` seems to give. A mistake only costs time.
    pub(crate) fn totals_in(&self, definition: &str) -> Vec<(String, &'static str)> {
        let total = |column: &Column| {
            let names = [column.name().to_owned(), quote::identifier(column.name())];
            let has = |before: &str, after: &str| {
                names.iter().any(|name| definition.contains(&format!("{before}{name}{after}")))
            };
            let function = ["sum", "avg"].into_iter().find(|function| has(&format!(" {function}("), ")"))?;
            (has(" ", " TYPE minmax") || has(" (", ") TYPE minmax")).then(|| (column.name().to_owned(), function))
        };
        self.columns.iter().filter(|column| column.field.data_type().is_floating()).filter_map(total).collect()
    }

    /// `x > 5` → `x > 5 OR (SELECT isNaN(sum(x)) FROM t)`, which the index can use if the column has no NaN.
    ///
    /// A minmax index does not record NaN, but a projection's total does, and is cheap to read.
    pub(super) fn pruning_terms(&self, terms: &[Condition]) -> Vec<Condition> {
        let pruning = |term: &Condition| {
            let Condition::FloatBound(value, comparison, limit) = term else { return None };
            let column = float::unhidden(&value.sql);
            let (_, function) = self.facts()?.totals.into_iter().find(|(name, _)| self.column(name) == *column)?;
            let probe = Query {
                items: vec![(call!("isNaN", call!(function, column)), format!("{}nan", self.prefix))],
                from: self.source(),
                prefix: self.prefix.clone(),
                ..Query::default()
            };
            let is_open = !self.is_final && !float::has_other_end(value, *comparison, terms);
            is_open.then(|| Condition::any([column.is(*comparison, limit), call!("ifNull", probe, 0)]))
        };
        terms.iter().filter_map(pruning).collect()
    }

    pub(super) fn type_guard(&self, positions: &BTreeSet<usize>) -> Condition {
        let columns = positions.iter().map(|position| &self.columns[*position]);
        type_guard(columns.map(|column| (self.column(column.name()), column.type_name.as_str())))
    }
}

/// A condition that is true while the expressions keep their types, and an error once one has changed.
///
/// The server evaluates it while it analyses the query. `throwIf` would stay silent when no row is read.
fn type_guard<'a>(types: impl Iterator<Item = (Sql, &'a str)>) -> Condition {
    match Condition::all(types.map(|(sql, ty)| call!("toTypeName", sql).is(Comparison::Eq, ty))) {
        none @ Condition::Constant(_) => none,
        unchanged => {
            let ty = choose(unchanged, "UInt8", CHANGED_TYPE);
            call!("defaultValueOfTypeName", ty).is(Comparison::Eq, 0).into()
        }
    }
}
