//! The parts of an `INSERT`.
//!
//! ```text
//! INSERT INTO [TABLE] name [(columns)] [SETTINGS …]    VALUES (item, …), (item, …)
//! └──────────────────── head ─────────────────────┘
//! ```

use super::table_name::TableName;
use super::tokens::{Placed, table_name};

pub(crate) struct Insertion<'t, 'a> {
    /// `None` for a table function or a parameter.
    pub table: Option<TableName>,
    /// What is between the parentheses after the name.
    columns: Option<&'t [Placed<'a>]>,
    /// The number of tokens before its rows.
    pub head: usize,
    /// What follows the head.
    source: &'t [Placed<'a>],
}

impl<'t, 'a> Insertion<'t, 'a> {
    pub(crate) fn new(tokens: &'t [Placed<'a>]) -> Option<Self> {
        let [insert, into, first, ..] = tokens else { return None };
        if !insert.is("INSERT") || !into.is("INTO") {
            return None;
        }
        let start = 2 + usize::from(first.is("TABLE"));
        let named = table_name(&tokens[start..]).filter(|_| !tokens.get(start).is_some_and(|it| it.is("FUNCTION")));
        let (table, rest) = named.map_or((None, &tokens[start..]), |(table, rest)| (Some(table), rest));
        let columns = rest
            .split_first()
            .filter(|(open, _)| open.is_symbol("("))
            .map(|(_, inside)| &inside[..inside.iter().position(|it| it.depth == 0).unwrap_or(inside.len())]);
        let body =
            rest.iter().position(|it| it.depth == 0 && it.is_any(&["VALUES", "FORMAT", "SELECT", "WITH", "FROM"]));
        let source = &rest[body.unwrap_or(rest.len())..];
        Some(Self { table, columns, head: tokens.len() - source.len(), source })
    }

    /// Whether data in some format follows the head, where a `?` is just a character.
    pub(crate) fn has_free_text(&self) -> bool {
        self.source.first().is_some_and(|it| it.is("FORMAT")) && self.values().is_none()
    }

    pub(crate) fn selects(&self) -> bool {
        !self.source.first().is_some_and(|it| it.is_any(&["VALUES", "FORMAT"]))
    }

    fn values(&self) -> Option<&'t [Placed<'a>]> {
        match self.source {
            [values, rest @ ..] if values.is("VALUES") => Some(rest),
            [format, values, rest @ ..] if format.is("FORMAT") && values.is("VALUES") => Some(rest),
            _ => None,
        }
    }

    /// The items of each row, if the statement ends with its rows.
    pub(crate) fn rows(&self) -> Option<Vec<Vec<&'t [Placed<'a>]>>> {
        let (mut rest, mut rows) = (self.values()?, Vec::new());
        while let Some((first, after)) = rest.split_first() {
            rest = after;
            if first.is_symbol("(") {
                let (row, after) = rest.split_at(rest.iter().position(|it| it.depth == 0)?);
                rows.push(row.split(|it| it.depth == 1 && it.is_symbol(",")).collect());
                rest = &after[1..];
            } else if !first.is_symbol(",") {
                return None;
            }
        }
        Some(rows)
    }

    /// The names in its list of columns. It has none for all columns, and is `None` if it is more than names.
    pub(crate) fn column_names(&self) -> Option<Vec<String>> {
        let name = |item: &[Placed<'_>]| {
            let parts =
                item.split(|it| it.is_symbol(".")).map(|part| if let [only] = part { only.name() } else { None });
            Some(parts.collect::<Option<Vec<_>>>()?.join("."))
        };
        self.columns.map_or(Some(Vec::new()), |list| list.split(|it| it.is_symbol(",")).map(name).collect())
    }
}
