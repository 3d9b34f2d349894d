//! Calls that older releases answer wrongly from an index, or from a part of a column.

use super::super::super::tree::{Node, Sql, call};
use super::super::{Column, ColumnKind};
use super::{Faults, hidden};
use crate::protocol::release::Feature;

/// Given a column, they read only a part of it, such as its sizes.
const PARTIAL_READERS: [&str; 7] =
    ["length", "empty", "notEmpty", "mapKeys", "mapValues", "mapContains", "tupleElement"];

impl Faults<'_> {
    /// One node of any clause.
    pub(super) fn faithful_call(&self, sql: Sql) -> Sql {
        let is = |operand: &Sql, test: fn(&Self, &Column) -> bool| {
            self.table.stored(operand).is_some_and(|column| test(self, column))
        };
        match sql.node() {
            Node::IsNull(operand, wanted) if is(operand, Self::may_lack_null_flags) => hidden(operand).is_null(*wanted),
            Node::Call(name, arguments) => {
                let misleads = match &**name {
                    "count" | "isNull" => Self::may_lack_null_flags,
                    "min" | "max" => Self::has_swapped_bounds,
                    name if PARTIAL_READERS.contains(&name) => Self::may_lack_parts,
                    _ => return sql,
                };
                let argument = |operand: &Sql| if is(operand, misleads) { hidden(operand) } else { operand.clone() };
                Sql::call(name.clone(), arguments.iter().map(argument))
            }
            Node::Binary(operator @ ("LIKE" | "NOT LIKE"), [text, pattern]) => match pattern.node() {
                Node::Text(bytes) if self.misreads_pattern(text, operator, bytes) => {
                    hidden(text).binary(operator, pattern)
                }
                // A term that the index does not know makes the server test the rows that the prefix leaves.
                Node::Text(bytes) if *operator == "LIKE" && self.counts_by_prefix(text, bytes) => {
                    sql.clone().and(call!("materialize", 1))
                }
                _ => sql,
            },
            // The key's range for a regular expression holds more than its matches, so the rest holds too little.
            Node::Not(test) if test.arguments_of("match").is_some() && self.is_in_old_index(test) => !hidden(test),
            _ => sql,
        }
    }

    /// The parts from before a column became Nullable have no flags, and all their rows then count as NULL.
    fn may_lack_null_flags(&self, column: &Column) -> bool {
        self.lacks(Feature::PartsOfAlteredColumns) && column.ty.holds_null() && self.is_read_in_parts(column)
    }

    /// The parts from before a column was added have nothing of it, and reading its sizes there can end the server.
    fn may_lack_parts(&self, column: &Column) -> bool {
        let has_default = |column: &Column| matches!(column.kind, ColumnKind::Default | ColumnKind::Materialized);
        let is_at_risk = match self.lacks(Feature::PartsBesideDefaults) {
            true => self.is_indirect || self.table.columns().iter().any(has_default),
            false => self.lacks(Feature::PartsOfAlteredColumns) && has_default(column),
        };
        is_at_risk && column.field.data_type().is_nested() && self.is_read_in_parts(column)
    }

    /// The server reads all of a column that a key or an index names.
    fn is_read_in_parts(&self, column: &Column) -> bool {
        self.is_indirect || (self.table.is_merge_tree() && !self.may_be_indexed(column))
    }

    /// The first entry of the index is taken for the least.
    fn has_swapped_bounds(&self, column: &Column) -> bool {
        let first = self.structure.sorting_key.first();
        self.lacks(Feature::DescendingKeys) && first.is_some_and(|key| key.is_descending && key.is(column.name()))
    }

    fn is_in_old_index(&self, text: &Sql) -> bool {
        self.lacks(Feature::PatternsInIndexes) && self.mentions(text, Self::may_be_indexed)
    }

    /// An index of n-grams drops backslashes from the pattern, and a key counts NULL as unlike every pattern.
    fn misreads_pattern(&self, text: &Sql, operator: &str, pattern: &[u8]) -> bool {
        let has_backslash = pattern.windows(2).any(|pair| pair == br"\\");
        let counts_null = operator == "NOT LIKE" && self.mentions(text, |_, column| column.ty.holds_null());
        (has_backslash || counts_null) && self.is_in_old_index(text)
    }

    /// Whether each row that begins as the pattern does would be counted, though the pattern asks for more.
    fn counts_by_prefix(&self, text: &Sql, pattern: &[u8]) -> bool {
        let wildcard = pattern.iter().position(|byte| matches!(byte, b'%' | b'_' | b'\\')).unwrap_or(pattern.len());
        let (prefix, rest) = pattern.split_at(wildcard);
        let has_prefix = !prefix.is_empty() || rest.starts_with(br"\");
        self.lacks(Feature::CountsByPattern) && has_prefix && rest != b"%" && self.mentions(text, Self::may_be_indexed)
    }
}
