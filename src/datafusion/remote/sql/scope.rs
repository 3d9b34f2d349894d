//! The columns that an expression can name.

use std::collections::{BTreeSet, HashMap};

use super::super::describe::{Column, states_as_strings};
use super::condition::Condition;
use super::value::{Value, without_dictionary};
use crate::quote;
use crate::types::Type;

#[derive(Debug)]
pub(crate) struct Scope {
    columns: Vec<Column>,
    positions: HashMap<String, usize>,
    /// Starts every generated name. No column's name starts with it, because WHERE sees aliases too.
    prefix: String,
}

impl Scope {
    pub(crate) fn new(columns: Vec<Column>) -> Self {
        let underscores = |column: &Column| column.name().bytes().take_while(|byte| *byte == b'_').count();
        let prefix = "_".repeat(columns.iter().map(underscores).max().unwrap_or(0) + 1);
        let positions = columns.iter().enumerate().map(|(at, column)| (column.name().to_owned(), at)).collect();
        Self { columns, positions, prefix }
    }

    pub(crate) fn position(&self, name: &str) -> Option<usize> {
        self.positions.get(name).copied()
    }

    pub(crate) fn column(&self, position: usize) -> &Column {
        &self.columns[position]
    }

    /// What follows `AS` in the FROM clause.
    pub(super) fn declaration(&self) -> String {
        if !self.columns.iter().any(|column| column.renamed) {
            return format!("{}t", self.prefix);
        }
        let names: Vec<_> = self.columns.iter().map(|column| quote::identifier(column.name())).collect();
        format!("{}t ({})", self.prefix, names.join(", "))
    }

    pub(crate) fn output_name(&self, at: usize) -> String {
        format!("{}c{at}", self.prefix)
    }

    /// The entry of the SELECT list that gives the column at `position` as output number `at`.
    pub(crate) fn item(&self, position: usize, at: usize) -> String {
        let column = self.column(position);
        let mut sql = self.qualified(column);
        if column.holds_states() {
            sql = format!("CAST({sql}, {})", quote::string(&states_as_strings(&column.ty).to_string()));
        }
        format!("{sql} AS {}", self.output_name(at))
    }

    /// A condition that is true while the columns keep their types, and an error once one has changed.
    ///
    /// The server evaluates it while it analyses the query. `throwIf` would stay silent when no row is read.
    pub(crate) fn type_guard(&self, positions: &BTreeSet<usize>) -> Option<Condition> {
        let unchanged = |position: &usize| {
            let column = self.column(*position);
            format!("toTypeName({}) = {}", self.qualified(column), quote::string(&column.type_name))
        };
        let unchanged = positions.iter().map(unchanged).collect::<Vec<_>>().join(" AND ");
        let guard = format!("defaultValueOfTypeName(if({unchanged}, 'UInt8', 'a_column_changed_its_type')) = 0");
        (!positions.is_empty()).then(|| Condition::new(guard))
    }

    /// A column as an operand. Only scalars are.
    pub(super) fn value(&self, name: &str) -> Option<Value> {
        let column = self.column(self.position(name)?);
        let (sql, ty) = match (self.qualified(column), column.ty.base()) {
            (sql, Type::BFloat16) => (format!("toFloat32({sql})"), Type::Float32),
            (sql, ty) if *ty == Type::String || ty.width().is_some() => (sql, ty.clone()),
            _ => return None,
        };
        let data_type = without_dictionary(column.field.data_type());
        Some(Value::new(sql, ty, data_type.clone(), column.ty.holds_null()))
    }

    fn qualified(&self, column: &Column) -> String {
        format!("{}t.{}", self.prefix, quote::identifier(column.name()))
    }
}
