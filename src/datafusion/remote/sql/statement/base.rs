//! The table, view or query that a statement reads, and the names of its columns there.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Mutex, PoisonError};
use std::time::Instant;

use arrow::datatypes::FieldRef;

use super::super::tree::{Comparison, Node, Query, Relation, Source, Sql, call, cast, choose};
use super::super::value::{Condition, Value, float, without_dictionary};
use crate::client::ranges::CHANGED_TYPE;
use crate::types::{Element, Type};
use crate::{StringLayout, quote};

/// A column that can be read.
#[derive(Clone, Debug)]
pub(crate) struct Column {
    /// As DataFusion sees it.
    pub field: FieldRef,
    pub ty: Type,
    pub strings: StringLayout,
    /// The type in the server's own words.
    pub type_name: String,
    /// Whether it is MATERIALIZED or ALIAS.
    pub computed: bool,
    /// Whether its name was changed because an earlier column has it.
    pub renamed: bool,
}

impl Column {
    pub(crate) fn name(&self) -> &str {
        self.field.name()
    }
}

/// What the server has said about a table. It only ever makes a query faster.
#[derive(Clone, Debug)]
pub(crate) struct Facts {
    pub rows: Option<u64>,
    pub engine: String,
    /// The expressions of the primary key, with commas between them.
    pub key: String,
    /// Columns of floats that have a minmax index, each with `sum` or `avg`, which a projection holds of it.
    pub totals: Vec<(String, &'static str)>,
    pub asked_at: Instant,
}

impl Facts {
    pub(crate) fn is_merge_tree(&self) -> bool {
        self.engine.ends_with("MergeTree")
    }
}

#[derive(Debug)]
pub(crate) struct BaseTable {
    pub relation: Relation,
    pub is_final: bool,
    columns: Vec<Column>,
    positions: HashMap<String, usize>,
    /// Starts every generated name. No column's name starts with it, because WHERE sees aliases too.
    pub(super) prefix: String,
    facts: Mutex<Option<Facts>>,
}

impl BaseTable {
    pub(crate) fn new(relation: Relation, columns: Vec<Column>, is_final: bool) -> Self {
        let underscores = |column: &Column| column.name().bytes().take_while(|byte| *byte == b'_').count();
        let prefix = "_".repeat(columns.iter().map(underscores).max().unwrap_or(0) + 1);
        let positions = columns.iter().enumerate().map(|(at, column)| (column.name().to_owned(), at)).collect();
        Self { relation, is_final, columns, positions, prefix, facts: Mutex::default() }
    }

    pub(crate) fn with_final(&self) -> Self {
        Self::new(self.relation.clone(), self.columns.clone(), true)
    }

    pub(crate) fn facts(&self) -> Option<Facts> {
        self.facts.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub(crate) fn learn(&self, facts: Facts) {
        *self.facts.lock().unwrap_or_else(PoisonError::into_inner) = Some(facts);
    }

    pub(super) fn position(&self, name: &str) -> Option<usize> {
        self.positions.get(name).copied()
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

    pub(super) fn source(&self) -> Source {
        let columns = if self.columns.iter().any(|column| column.renamed) { self.names() } else { Vec::new() };
        Source::Table { relation: self.relation.clone(), alias: self.alias(), columns, is_final: self.is_final }
    }

    pub(super) fn values(&self) -> Vec<Value> {
        let value = |column: &Column| {
            let (sql, ty) = (self.column(column.name()), states_as_strings(&column.ty));
            let sql = if holds_states(&column.ty) { cast(sql, &ty) } else { sql };
            Value::new(sql, ty.base().clone(), without_dictionary(column.field.data_type()).clone(), ty.holds_null())
        };
        self.columns.iter().map(value).collect()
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

pub(crate) fn holds_states(ty: &Type) -> bool {
    ty.contains(&|ty| matches!(ty, Type::AggregateFunction(_)))
}

/// The type that the server is asked to cast aggregate states to.
pub(crate) fn states_as_strings(ty: &Type) -> Type {
    let element = |element: &Element| Element { name: element.name.clone(), ty: states_as_strings(&element.ty) };
    match ty.storage() {
        _ if !holds_states(ty) => ty.clone(),
        Type::AggregateFunction(_) => Type::String,
        Type::Array(inner) => Type::array(states_as_strings(inner)),
        Type::Map(entry) => Type::Map(Box::new(states_as_strings(entry))),
        Type::Tuple(elements) => Type::Tuple(elements.iter().map(element).collect()),
        _ => ty.clone(),
    }
}
