//! The shape of a statement. A step joins the clauses that are there when it can, and nests them when it cannot.

use std::collections::BTreeSet;
use std::fmt::{self, Display};
use std::sync::Arc;

use super::keys::SortKey;
use super::{BaseTable, Condition, External, SizeLimit, Value};
use crate::types::Type;

/// Well within the server's `max_subquery_depth` and `max_parser_depth`.
const MAX_DEPTH: usize = 40;
/// A longer expression gets a name before another is built on it, or the text could double with each step.
const MAX_REPEATED_BYTES: usize = 512;

#[derive(Clone, Debug, Default)]
pub(crate) struct Select {
    pub values: Vec<Value>,
    from: String,
    /// The table that `from` names, if it is one.
    base: Option<Arc<BaseTable>>,
    /// The columns of `base` whose types the SQL relies on.
    guarded: BTreeSet<usize>,
    pub filters: Vec<Condition>,
    /// `Some` if it aggregates.
    pub group_by: Option<Vec<String>>,
    pub order: Vec<SortKey>,
    offset: usize,
    pub limit: Option<usize>,
    externals: Vec<External>,
    /// The levels of subqueries inside. Their names carry their level, so that no alias hides a column.
    depth: usize,
}

/// A subquery for a FROM clause, and its columns as they are named outside it.
pub(crate) struct Nested {
    pub from: String,
    pub values: Vec<Value>,
}

impl Select {
    pub(crate) fn of_table(table: BaseTable) -> Self {
        Self { values: table.values(), from: table.declaration(), base: Some(Arc::new(table)), ..Self::default() }
    }

    /// The rows of all `branches`, whose columns agree in type.
    pub(crate) fn union(mut branches: Vec<Self>) -> Option<Self> {
        let prefix = branches.iter().map(Self::prefix).max()?;
        let alias = format!("{prefix}s{}", branches.iter().map(|branch| branch.depth).max()? + 1);
        let mut values = branches[0].columns_under(&alias);
        for (at, value) in values.iter_mut().enumerate() {
            value.nullable = branches.iter().any(|branch| branch.values[at].nullable);
            // The server's common type of Bool and Nullable(Bool) is an integer.
            if value.ty == Type::Bool {
                value.sql = format!("toBool({})", value.sql);
            }
        }
        // The server gives all branches the first one's constant if theirs compare equal, as 0 and -0 do.
        let is_float = |ty: &Type| matches!(ty.base(), Type::Float32 | Type::Float64);
        for value in branches[0].values.iter_mut().filter(|value| value.ty.contains(&is_float)) {
            value.sql = format!("materialize({})", value.sql);
        }
        let mut outer = Self::default();
        let embed = |branch| format!("({})", outer.embed_as(branch, &format!("{alias}_")));
        let branches: Vec<_> = branches.into_iter().map(embed).collect();
        Some(outer.reading(format!("({}) AS {alias}", branches.join(" UNION ALL ")), values))
    }

    pub(crate) fn base(&self) -> Option<&BaseTable> {
        self.base.as_deref()
    }

    pub(crate) fn externals(&self) -> &[External] {
        &self.externals
    }

    pub(crate) fn output_name(&self, at: usize) -> String {
        format!("{}c{at}", self.prefix())
    }

    pub(crate) fn position(&self, wanted: &Value) -> Option<usize> {
        self.values.iter().position(|value| value.sql == wanted.sql && value.data_type == wanted.data_type)
    }

    pub(crate) fn is_sliced(&self) -> bool {
        self.limit.is_some() || self.offset > 0
    }

    pub(crate) fn is_one_group(&self) -> bool {
        self.group_by.as_ref().is_some_and(Vec::is_empty)
    }

    pub(crate) fn is_row_by_row(&self) -> bool {
        self.depth == 0 && self.group_by.is_none() && self.order.is_empty() && !self.is_sliced()
    }

    pub(crate) fn fits(&self, limit: SizeLimit) -> bool {
        self.depth <= MAX_DEPTH && limit.admits(&self.to_string())
    }

    /// Makes the statement fail once one of these columns of its table has another type.
    pub(crate) fn guard<'a>(&mut self, names: impl IntoIterator<Item = &'a str>) {
        if let Some(table) = &self.base {
            self.guarded.extend(names.into_iter().filter_map(|name| table.position(name)));
        }
    }

    pub(crate) fn attach(&mut self, externals: Vec<External>) {
        for external in externals {
            if self.externals.iter().all(|known| known.name != external.name) {
                self.externals.push(external);
            }
        }
    }

    pub(crate) fn pick(mut self, indices: &[usize]) -> Self {
        // Without an aggregate in its list, it would give every row.
        if indices.is_empty() && self.is_one_group() {
            self = self.wrap();
        }
        self.values = indices.iter().map(|at| self.values[*at].clone()).collect();
        self
    }

    /// Skips rows of the result, then keeps at most `fetch`.
    pub(crate) fn slice(&mut self, skip: usize, fetch: Option<usize>) {
        self.offset = self.offset.saturating_add(skip);
        self.limit = self.limit.map(|limit| limit.saturating_sub(skip)).into_iter().chain(fetch).min();
    }

    /// The same result, in a statement whose values can stand in its own WHERE, GROUP BY and SELECT list.
    pub(crate) fn open(self) -> Self {
        let is_long = self.values.iter().any(|value| value.sql.len() > MAX_REPEATED_BYTES);
        if is_long || self.group_by.is_some() || self.is_sliced() { self.wrap() } else { self }
    }

    /// The same rows in the same order, read from a subquery.
    pub(crate) fn wrap(mut self) -> Self {
        let width = self.values.len();
        let keys: Vec<_> = self.expose_order().into_iter().zip(self.order.iter().map(|key| key.options)).collect();
        let mut outer = Self::default();
        let Nested { from, mut values } = outer.nest(self, 's');
        outer.order = keys.into_iter().map(|(at, options)| SortKey { value: values[at].clone(), options }).collect();
        values.truncate(width);
        outer.reading(from, values)
    }

    /// Adds the sort keys that are not yet columns of the result, and gives the position of each.
    pub(crate) fn expose_order(&mut self) -> Vec<usize> {
        let keys = self.order.clone();
        let expose = |key: SortKey| {
            self.position(&key.value).unwrap_or_else(|| {
                self.values.push(key.value);
                self.values.len() - 1
            })
        };
        keys.into_iter().map(expose).collect()
    }

    pub(crate) fn reading(self, from: String, values: Vec<Value>) -> Self {
        Self { from, values, ..self }
    }

    /// Takes in `inner` for this statement's FROM clause. `letter` tells it from the other side of a join.
    pub(crate) fn nest(&mut self, inner: Self, letter: char) -> Nested {
        let alias = format!("{}{letter}{}", inner.prefix(), inner.depth + 1);
        let values = inner.columns_under(&alias);
        Nested { from: format!("({}) AS {alias}", self.embed_as(inner, &format!("{alias}_"))), values }
    }

    /// Takes in `inner` as a subquery, and gives its text.
    pub(crate) fn embed(&mut self, inner: Self) -> String {
        let stem = format!("{}s{}_", inner.prefix(), inner.depth + 1);
        self.embed_as(inner, &stem)
    }

    fn embed_as(&mut self, mut inner: Self, stem: &str) -> String {
        // The order of a subquery only decides which rows a slice keeps.
        if !inner.is_sliced() {
            inner.order.clear();
        }
        let text = inner.text(stem);
        self.depth = self.depth.max(inner.depth + 1);
        self.attach(inner.externals);
        text
    }

    fn columns_under(&self, alias: &str) -> Vec<Value> {
        let named = |(at, value): (usize, &Value)| Value { sql: format!("{alias}.{alias}_{at}"), ..value.clone() };
        self.values.iter().enumerate().map(named).collect()
    }

    fn prefix(&self) -> &str {
        self.base.as_ref().map_or("_", |table| &table.prefix)
    }

    /// The statement, with its columns named `stem` and a number.
    fn text(&self, stem: &str) -> String {
        let items: Vec<_> = self.values.iter().enumerate().map(|(at, v)| format!("{} AS {stem}{at}", v.sql)).collect();
        let guard = self.base.as_ref().and_then(|table| table.type_guard(&self.guarded));
        let filters: Vec<_> = self.filters.iter().chain(&guard).map(Condition::to_string).collect();
        let order: Vec<_> = self.order.iter().map(SortKey::to_string).collect();
        let clauses = [
            // A block needs a column to have rows.
            ("SELECT", if items.is_empty() { "1".into() } else { items.join(", ") }),
            ("FROM", self.from.clone()),
            ("WHERE", filters.join(" AND ")),
            ("GROUP BY", self.group_by.as_deref().unwrap_or_default().join(", ")),
            ("ORDER BY", order.join(", ")),
            ("LIMIT", self.limit.map(|limit| limit.to_string()).unwrap_or_default()),
            ("OFFSET", if self.offset > 0 { self.offset.to_string() } else { String::new() }),
        ];
        let given = clauses.iter().filter(|(_, body)| !body.is_empty());
        given.map(|(keyword, body)| format!("{keyword} {body}")).collect::<Vec<_>>().join(" ")
    }
}

impl Display for Select {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text(&format!("{}c", self.prefix())))
    }
}
