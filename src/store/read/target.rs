//! The table that files are read for.

use crate::convert::parse::Rules;
use crate::protocol::release::Release;
use crate::store::formats::text::leaves;
use crate::types::{Element, Type};

#[derive(Clone, Debug)]
pub(crate) struct Target {
    /// Those that take values, in the table's order, and then the Nested ones.
    pub columns: Vec<TargetColumn>,
    pub rules: Rules,
    pub release: Release,
    /// Whether the table is to gain the columns that it lacks.
    pub adds_columns: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct TargetColumn {
    pub name: String,
    pub ty: Type,
    pub has_default: bool,
    /// Whether it stands for the arrays `name.a`, `name.b` and so on, as a list of tuples.
    pub is_nested: bool,
    pub is_ephemeral: bool,
}

impl TargetColumn {
    /// Whether `SELECT *` gives it.
    pub(crate) fn is_usual(&self) -> bool {
        !self.is_nested && !self.is_ephemeral
    }
}

impl Target {
    pub(crate) fn new(mut columns: Vec<TargetColumn>, rules: Rules, release: Release) -> Self {
        columns.extend(nested(&columns));
        Self { columns, rules, release, adds_columns: false }
    }

    /// The columns of a file without a header.
    pub(crate) fn in_order(&self) -> impl Iterator<Item = &TargetColumn> {
        self.columns.iter().filter(|column| column.is_usual())
    }

    pub(crate) fn column(&self, name: &str) -> Option<&TargetColumn> {
        self.columns.iter().find(|column| column.name == name)
    }

    /// What a header may name: columns, and the elements of tuples.
    pub(crate) fn all_names(&self) -> Vec<String> {
        let parts = self.columns.iter().flat_map(|column| leaves(&column.name, &column.ty));
        let parts = parts.filter(|name| self.column(name).is_none());
        self.columns.iter().map(|column| column.name.clone()).chain(parts).collect()
    }
}

fn nested(columns: &[TargetColumn]) -> Vec<TargetColumn> {
    let mut groups: Vec<(&str, Vec<Element>)> = Vec::new();
    for column in columns {
        let (Some((name, part)), Type::Array(item)) = (column.name.split_once('.'), &column.ty) else { continue };
        let element = Element { name: Some(part.into()), ty: Type::clone(item) };
        match groups.iter_mut().find(|(own, _)| *own == name) {
            Some((_, elements)) => elements.push(element),
            None => groups.push((name, vec![element])),
        }
    }
    groups.retain(|(name, _)| columns.iter().all(|column| column.name != *name));
    let column = |(name, elements): (&str, _)| TargetColumn {
        name: name.into(),
        ty: Type::array(Type::Tuple(elements)),
        has_default: false,
        is_nested: true,
        is_ephemeral: false,
    };
    groups.into_iter().map(column).collect()
}
