//! The table, view or query that a statement reads, and the names of its columns there.

use std::collections::{BTreeSet, HashMap};
use std::fmt::{self, Display};

use super::super::describe::{Column, states_as_strings};
use super::condition::Condition;
use super::value::{Value, without_dictionary};
use crate::{TableName, quote};

/// What a query reads from.
#[derive(Clone, Debug)]
pub(crate) enum Relation {
    Table(TableName),
    /// A user's query, in ClickHouse's SQL.
    Query(String),
}

impl Relation {
    pub(crate) fn query(sql: &str) -> Self {
        Self::Query(sql.trim_end_matches(|c: char| c == ';' || c.is_whitespace()).to_owned())
    }
}

impl Display for Relation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Table(name) => name.fmt(f),
            // The line break ends a trailing comment.
            Self::Query(sql) => write!(f, "({sql}\n)"),
        }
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
}

impl BaseTable {
    pub(crate) fn new(relation: Relation, columns: Vec<Column>, is_final: bool) -> Self {
        let underscores = |column: &Column| column.name().bytes().take_while(|byte| *byte == b'_').count();
        let prefix = "_".repeat(columns.iter().map(underscores).max().unwrap_or(0) + 1);
        let positions = columns.iter().enumerate().map(|(at, column)| (column.name().to_owned(), at)).collect();
        Self { relation, is_final, columns, positions, prefix }
    }

    pub(super) fn position(&self, name: &str) -> Option<usize> {
        self.positions.get(name).copied()
    }

    pub(crate) fn qualified(&self, column: &Column) -> String {
        format!("{}t.{}", self.prefix, quote::identifier(column.name()))
    }

    /// What follows FROM.
    pub(super) fn declaration(&self) -> String {
        let mut sql = format!("{} AS {}t", self.relation, self.prefix);
        if self.columns.iter().any(|column| column.renamed) {
            let names: Vec<_> = self.columns.iter().map(|column| quote::identifier(column.name())).collect();
            sql = format!("{sql} ({})", names.join(", "));
        }
        if self.is_final { sql + " FINAL" } else { sql }
    }

    pub(super) fn values(&self) -> Vec<Value> {
        let value = |column: &Column| {
            let (mut sql, ty) = (self.qualified(column), states_as_strings(&column.ty));
            if column.holds_states() {
                sql = format!("CAST({sql}, {})", quote::string(&ty.to_string()));
            }
            let data_type = without_dictionary(column.field.data_type()).clone();
            Value::new(sql, ty.base().clone(), data_type, ty.holds_null())
        };
        self.columns.iter().map(value).collect()
    }

    pub(super) fn type_guard(&self, positions: &BTreeSet<usize>) -> Option<Condition> {
        let columns = positions.iter().map(|position| &self.columns[*position]);
        type_guard(columns.map(|column| (self.qualified(column), column.type_name.as_str())))
    }
}

/// A condition that is true while the expressions keep their types, and an error once one has changed.
///
/// The server evaluates it while it analyses the query. `throwIf` would stay silent when no row is read.
pub(super) fn type_guard<'a>(types: impl Iterator<Item = (String, &'a str)>) -> Option<Condition> {
    let unchanged: Vec<_> = types.map(|(sql, ty)| format!("toTypeName({sql}) = {}", quote::string(ty))).collect();
    let guard =
        format!("defaultValueOfTypeName(if({}, 'UInt8', 'a_column_changed_its_type')) = 0", unchanged.join(" AND "));
    (!unchanged.is_empty()).then(|| Condition::new(guard))
}
