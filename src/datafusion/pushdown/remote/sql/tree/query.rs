//! A whole `SELECT`.

use std::fmt::{self, Display};

use arrow::compute::SortOptions;

use super::Sql;
use crate::TableName;
use crate::sql::script::as_subquery;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Query {
    /// Each with its name.
    pub items: Vec<(Sql, String)>,
    pub from: FromItem,
    pub filter: Option<Sql>,
    pub group_by: Vec<Sql>,
    /// In the place of `group_by`.
    pub grouping_sets: Vec<Vec<Sql>>,
    pub order_by: Vec<Order>,
    pub limit: Option<usize>,
    pub offset: usize,
    /// No column's name begins with it.
    pub prefix: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Order {
    pub key: Sql,
    pub options: SortOptions,
    pub is_nullable: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Window {
    pub partition_by: Vec<Sql>,
    pub order_by: Vec<Order>,
    /// Such as `ROWS BETWEEN 1 PRECEDING AND CURRENT ROW`.
    pub frame: String,
}

/// What follows FROM.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) enum FromItem {
    #[default]
    OneRow,
    /// `columns` rename those of the relation, if there are any.
    Table { relation: Relation, alias: String, columns: Vec<String>, is_final: bool, has_shards: bool },
    /// A table that travels with the query.
    External(String),
    /// The rows of one query, or of several in a `UNION ALL`, under an alias.
    Queries(Vec<Query>, String),
    /// Only the left side can be a join itself.
    Join {
        sides: Box<[Self; 2]>,
        kind: &'static str,
        /// Whether the right side is computed once, and sent to the shards of the left.
        is_global: bool,
        on: Option<Sql>,
    },
}

/// What a table reads from.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Relation {
    Table(TableName),
    /// A user's query, in ClickHouse's SQL.
    Query(String),
}

impl Relation {
    pub(crate) fn query(sql: &str) -> Self {
        Self::Query(as_subquery(sql))
    }
}

impl Display for Relation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Table(name) => name.fmt(f),
            Self::Query(sql) => write!(f, "({sql})"),
        }
    }
}

impl FromItem {
    /// Those of its joins.
    pub(crate) fn conditions(&self) -> Vec<&Sql> {
        let Self::Join { sides, on, .. } = self else { return Vec::new() };
        sides[0].conditions().into_iter().chain(on).collect()
    }

    pub(crate) fn conditions_mut(&mut self) -> Vec<&mut Sql> {
        let Self::Join { sides, on, .. } = self else { return Vec::new() };
        sides[0].conditions_mut().into_iter().chain(on).collect()
    }
}

impl Query {
    /// The expressions of its own scope.
    pub(crate) fn expressions(&self) -> impl Iterator<Item = &Sql> {
        let on = self.from.conditions();
        let keys = self.group_by.iter().chain(self.order_by.iter().map(|order| &order.key));
        self.items.iter().map(|(sql, _)| sql).chain(on).chain(&self.filter).chain(keys)
    }
}
