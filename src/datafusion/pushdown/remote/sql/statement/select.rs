//! A statement under construction. A step joins the clauses that are there when it can, and nests them when it cannot.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::compute::SortOptions;
use datafusion::common::DFSchemaRef;
use datafusion::logical_expr::Expr;

use super::super::compute::keys::SortKey;
use super::super::expression::{Scope, turn_of};
use super::super::function::Server;
use super::super::predicate::external::External;
use super::super::reason::{OrLocal, Rendered};
use super::super::tree::{FromItem, Layout, Query, Servers, Sql, call, to};
use super::super::value::{Condition, Value};
use super::faults::{Faults, Reader, without_computed_keys};
use super::{Abilities, BaseTable, Spread};
use crate::protocol::release::Feature;
use crate::types::Type;

/// Well within the server's `max_subquery_depth` and `max_parser_depth`.
const MAX_DEPTH: usize = 40;
/// A heavier expression gets a name before another is built on it, since the server expands each use.
pub(super) const MAX_REPEATED_WEIGHT: usize = 400;

/// The clauses of a statement, in the order in which they take effect.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Clause {
    /// FROM and WHERE.
    Rows,
    Groups,
    /// Window functions and `arrayJoin`, whose values no clause of the same statement may use.
    Windows,
    /// ORDER BY.
    Order,
    /// LIMIT and OFFSET.
    Slice,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Select {
    pub(super) values: Vec<Value>,
    /// What the user calls each value, as far as that is known.
    pub(super) names: Vec<String>,
    from: FromItem,
    /// The table that `from` names, if it is one or joins subqueries to one.
    base: Option<Arc<BaseTable>>,
    /// The columns of `base` whose types the SQL relies on.
    guarded: BTreeSet<usize>,
    filters: Vec<Condition>,
    /// Whether `from` is a join to which the server must add no computed key.
    pub(super) takes_no_computed_keys: bool,
    /// `Some` if it aggregates.
    pub(super) group_by: Option<Vec<Sql>>,
    /// In the place of the keys of `group_by`.
    pub(super) grouping_sets: Vec<Vec<Sql>>,
    pub(super) has_windows: bool,
    pub(super) order: Vec<SortKey>,
    offset: usize,
    limit: Option<usize>,
    externals: Vec<External>,
    /// The levels of subqueries inside. Their names carry their level, so that no alias hides a column.
    depth: usize,
    /// Whether a subquery may give other rows each time that it runs, as a slice or a view can.
    may_vary: bool,
    /// Whether FROM has a subquery that merges the sorted rows of shards.
    reads_sorted_shards: bool,
}

/// A subquery for a FROM clause, and its columns as they are named outside it.
pub(super) struct Nested {
    pub from: FromItem,
    pub values: Vec<Value>,
}

fn needs_name(value: &Value) -> bool {
    value.sql.weight() > MAX_REPEATED_WEIGHT || value.sql.is_volatile()
}

impl Select {
    pub(crate) fn of_table(table: BaseTable) -> Self {
        let (values, names, from) = (table.values(), table.names(), table.source());
        Self { values, names, from, base: Some(Arc::new(table)), ..Self::default() }
    }

    /// The rows of all `branches`, whose columns agree in type.
    pub(super) fn union(mut branches: Vec<Self>) -> Self {
        let (prefix, depth) =
            (branches.iter().map(Self::prefix).max(), branches.iter().map(|branch| branch.depth).max());
        let alias = format!("{}s{}", prefix.unwrap_or("_"), depth.unwrap_or(0) + 1);
        let names = branches[0].names_under(&alias);
        let mut values = branches[0].named(&names);
        for (at, value) in values.iter_mut().enumerate() {
            value.nullable = branches.iter().any(|branch| branch.values[at].nullable);
            // The server's common type of Bool and Nullable(Bool) is an integer.
            if value.ty == Type::Bool {
                value.sql = to("Bool", &value.sql);
            }
        }
        // The server gives all branches the first one's constant if theirs compare equal, as 0 and -0 do.
        let is_float = |ty: &Type| matches!(ty.base(), Type::Float32 | Type::Float64);
        for value in branches[0].values.iter_mut().filter(|value| value.ty.contains(&is_float)) {
            value.sql = call!("materialize", &value.sql);
        }
        let mut outer = Self::default();
        let queries = branches.into_iter().map(|branch| outer.take_in_rows(branch, &names)).collect();
        outer.reading(FromItem::Queries(queries, alias), values)
    }

    /// Whether it reads local rows that travel with the query.
    pub(super) fn is_sent(&self) -> bool {
        matches!(self.from, FromItem::External(_))
    }

    pub(crate) fn base(&self) -> Option<&Arc<BaseTable>> {
        self.base.as_ref()
    }

    pub(super) fn spread(&self) -> Spread {
        self.base.as_ref().map_or(Spread::None, |table| table.fault_conditions.spread)
    }

    /// Whether its own clauses may be sent on to shards.
    pub(super) fn runs_on_shards(&self) -> bool {
        matches!(self.spread(), Spread::Distributed | Spread::PassedOn)
    }

    /// Whether a join can stand right beside its Distributed table, and so beneath its filters and values.
    pub(super) fn can_join_on_shards(&self) -> bool {
        self.spread() == Spread::Distributed
            && self.clause() == Clause::Rows
            && !self.values.iter().any(needs_name)
            && !self.filters.iter().any(|filter| Sql::from(filter).is_volatile())
    }

    pub(super) fn merges_sorted_shards(&self) -> bool {
        let sorts = self.runs_on_shards() && !self.order.is_empty() && self.clause() == Clause::Slice;
        sorts || self.reads_sorted_shards || self.spread() == Spread::View { is_sorted: true }
    }

    pub(crate) fn types(&self) -> impl Iterator<Item = &Type> {
        self.values.iter().map(|value| &value.ty)
    }

    pub(crate) fn externals(&self) -> &[External] {
        &self.externals
    }

    pub(crate) fn output_name(&self, at: usize) -> String {
        format!("{}c{at}", self.prefix())
    }

    fn position(&self, wanted: &Value) -> Option<usize> {
        self.values.iter().position(|value| value.sql == wanted.sql && value.data_type == wanted.data_type)
    }

    /// The columns of the result that its rows are sorted by.
    pub(crate) fn ordering(&self) -> Vec<(usize, SortOptions)> {
        self.order.iter().map_while(|key| Some((self.position(&key.value)?, key.options))).collect()
    }

    /// The last clause that it has. An order alone is none, since any step that keeps the rows can keep it.
    fn clause(&self) -> Clause {
        match (self.limit.is_some() || self.offset > 0, &self.group_by) {
            (true, _) => Clause::Slice,
            _ if self.has_windows => Clause::Windows,
            (_, Some(_)) => Clause::Groups,
            _ => Clause::Rows,
        }
    }

    /// The same result, in a statement that a step of this clause can be added to.
    pub(super) fn at(self, clause: Clause) -> Self {
        if (clause == Clause::Rows && self.values.iter().any(needs_name)) || self.clause() > clause {
            self.wrap()
        } else {
            self
        }
    }

    /// Whether it gives the same rows if it stands twice in a statement.
    pub(super) fn is_repeatable(&self) -> bool {
        self.clause() != Clause::Slice
            && !self.may_vary
            && !self.values.iter().any(|value| value.sql.is_volatile())
            && !self.filters.iter().any(|filter| Sql::from(filter).is_volatile())
            && !self.group_by.iter().flatten().any(Sql::is_volatile)
            && self
                .base
                .as_ref()
                .is_none_or(|table| table.facts().is_some_and(|facts| facts.is_stored_in_merge_trees()))
    }

    fn is_one_group(&self) -> bool {
        self.group_by.as_ref().is_some_and(Vec::is_empty) && self.grouping_sets.is_empty()
    }

    /// The most rows that the result can have.
    pub(crate) fn row_limit(&self) -> Option<usize> {
        self.limit.into_iter().chain(self.is_one_group().then_some(1)).min()
    }

    pub(crate) fn is_row_by_row(&self) -> bool {
        self.depth == 0 && self.clause() == Clause::Rows && self.order.is_empty()
    }

    pub(crate) fn check_size(&self, abilities: Abilities) -> Rendered<()> {
        (self.depth <= MAX_DEPTH && abilities.size.admits(&self.text(abilities.servers())))
            .or_local("the query would be too large for the server")
    }

    /// Makes the statement fail once one of these columns of its table has another type.
    pub(super) fn guard<'a>(&mut self, names: impl IntoIterator<Item = &'a String>) {
        if let Some(table) = &self.base {
            self.guarded.extend(names.into_iter().filter_map(|name| table.position(name)));
        }
    }

    pub(super) fn attach(&mut self, externals: Vec<External>) {
        for external in externals {
            if self.externals.iter().all(|known| known.name != external.name) {
                self.externals.push(external);
            }
        }
    }

    pub(super) fn server(&self, abilities: Abilities) -> Server {
        let facts = self.base.as_ref().and_then(|table| table.facts());
        Server {
            release: abilities.release,
            collects_arrays: abilities.collects_arrays,
            holds_rows: facts.is_some_and(|facts| facts.table.is_merge_tree()),
        }
    }

    /// Adds a condition over its own values.
    pub(crate) fn filter(&mut self, condition: Condition) {
        for term in condition.terms() {
            if let Condition::Within(column, ticks) = term {
                self.values.iter_mut().filter(|value| value.sql == column.sql).for_each(|value| value.narrow(ticks));
            }
        }
        self.filters.push(condition);
    }

    /// Adds those of `filters` that have a faithful form and fit. `schema` names its values.
    pub(crate) fn filter_by(
        &mut self,
        filters: &[Expr],
        schema: &DFSchemaRef,
        abilities: Abilities,
    ) -> Vec<Rendered<()>> {
        let (mut turns, mut outcomes) = (Vec::from_iter(0..filters.len()), vec![Ok(()); filters.len()]);
        turns.sort_by_cached_key(|at| turn_of(&filters[*at]));
        for at in turns {
            outcomes[at] = self.try_filter(schema, abilities, |scope| scope.condition(&filters[at]));
        }
        outcomes
    }

    /// Adds a filter whose constants are local values, if those can travel as external tables.
    pub(crate) fn filter_by_local_keys(
        &mut self,
        filter: &Expr,
        schema: &DFSchemaRef,
        abilities: Abilities,
    ) -> Rendered<()> {
        self.try_filter(schema, abilities, |scope| scope.condition_on_local_keys(filter))
    }

    fn try_filter(
        &mut self,
        schema: &DFSchemaRef,
        abilities: Abilities,
        render: impl FnOnce(&Scope) -> Rendered<Condition>,
    ) -> Rendered<()> {
        let mut select = self.clone().at(Clause::Rows);
        let scope = Scope::new(schema.clone(), select.values.clone(), select.server(abilities));
        let condition = render(&scope)?;
        let (used, externals) = scope.finish();
        select.filter(condition);
        select.guard(used.into_iter().map(|at| schema.field(at).name()));
        select.attach(externals);
        select.check_size(abilities).map(|()| *self = select)
    }

    pub(crate) fn pick(mut self, indices: &[usize]) -> Self {
        // Without an aggregate in its list, it would give every row.
        if indices.is_empty() && self.is_one_group() {
            self = self.wrap();
        }
        self.names = indices.iter().map(|at| self.names.get(*at).cloned().unwrap_or_default()).collect();
        self.values = indices.iter().map(|at| self.values[*at].clone()).collect();
        self
    }

    /// Skips rows of the result, then keeps at most `fetch`.
    pub(crate) fn slice(&mut self, skip: usize, fetch: Option<usize>) {
        self.offset = self.offset.saturating_add(skip);
        self.limit = self.limit.map(|limit| limit.saturating_sub(skip)).into_iter().chain(fetch).min();
    }

    /// The same rows in the same order, read from a subquery.
    pub(super) fn wrap(mut self) -> Self {
        let width = self.values.len();
        let keys: Vec<_> = self.expose_order().into_iter().zip(self.order.iter().map(|key| key.options)).collect();
        let mut outer = Self { names: self.names.clone(), ..Self::default() };
        let Nested { from, mut values } = outer.nest(self, 's');
        outer.order = keys.into_iter().map(|(at, options)| SortKey { value: values[at].clone(), options }).collect();
        values.truncate(width);
        outer.reading(from, values)
    }

    /// Adds the sort keys that are not yet columns of the result, and gives the position of each.
    pub(super) fn expose_order(&mut self) -> Vec<usize> {
        let keys = self.order.clone();
        let expose = |key: SortKey| {
            self.position(&key.value).unwrap_or_else(|| {
                self.values.push(key.value);
                self.values.len() - 1
            })
        };
        keys.into_iter().map(expose).collect()
    }

    pub(super) fn reading(self, from: FromItem, values: Vec<Value>) -> Self {
        Self { from, values, ..self }
    }

    /// Takes in `inner` for this statement's FROM clause. `letter` tells it from the other side of a join.
    pub(super) fn nest(&mut self, inner: Self, letter: char) -> Nested {
        let alias = format!("{}{letter}{}", inner.prefix(), inner.depth + 1);
        let names = inner.names_under(&alias);
        Nested { values: inner.named(&names), from: FromItem::Queries(vec![self.take_in_rows(inner, &names)], alias) }
    }

    /// The two sides of a join in which `right` is sent to the shards of this statement's table.
    pub(super) fn beside(&mut self, right: Self) -> [Nested; 2] {
        // Each side of a chain of joins has a level of its own.
        self.depth = self.depth.max(right.depth);
        let alias = format!("{}r{}", self.prefix().max(right.prefix()), self.depth + 1);
        self.depth += 1;
        let names = right.names_under(&alias);
        let right =
            Nested { values: right.named(&names), from: FromItem::Queries(vec![self.take_in(right, &names)], alias) };
        self.order.clear();
        [Nested { from: std::mem::take(&mut self.from), values: std::mem::take(&mut self.values) }, right]
    }

    /// Takes in `inner` as a subquery.
    pub(super) fn embed(&mut self, inner: Self) -> Sql {
        let names = inner.names_under(&format!("{}s{}", inner.prefix(), inner.depth + 1));
        self.take_in(inner, &names).into()
    }

    /// For FROM, where the server may move filters into it.
    fn take_in_rows(&mut self, inner: Self, names: &[String]) -> Query {
        self.reads_sorted_shards |= inner.merges_sorted_shards();
        let conditions = inner.base.as_ref().map(|table| table.fault_conditions);
        let mut query = self.take_in(inner, names);
        if conditions.is_some_and(|own| own.spread != Spread::None && !own.release.has(Feature::FiltersAboveShards)) {
            // No filter passes beneath a limit.
            query.limit.get_or_insert(isize::MAX as usize);
        }
        query
    }

    fn take_in(&mut self, mut inner: Self, names: &[String]) -> Query {
        // The order of a subquery only decides which rows a slice keeps.
        if inner.clause() != Clause::Slice {
            inner.order.clear();
        }
        let query = inner.query(names, Reader::OuterQuery);
        self.depth = self.depth.max(inner.depth + 1);
        self.may_vary |= !inner.is_repeatable();
        self.attach(inner.externals);
        query
    }

    /// The user's name for a value, if it is a plain word that no earlier value has.
    fn own_name(&self, at: usize) -> Option<&String> {
        let is_word = |name: &&String| {
            name.starts_with(|c: char| c.is_ascii_alphabetic())
                && name.bytes().all(|c| c.is_ascii_alphanumeric() || c == b'_')
        };
        self.names.get(at).filter(is_word).filter(|name| !self.names[..at].contains(name))
    }

    /// `_s1_revenue`, or `_s1_0`.
    fn names_under(&self, alias: &str) -> Vec<String> {
        let name = |at| self.own_name(at).map_or_else(|| format!("{alias}_{at}"), |name| format!("{alias}_{name}"));
        (0..self.values.len()).map(name).collect()
    }

    fn named(&self, names: &[String]) -> Vec<Value> {
        self.values.iter().zip(names).map(|(value, name)| value.with_sql(Sql::name(name))).collect()
    }

    fn prefix(&self) -> &str {
        self.base.as_ref().map_or("_", |table| &table.prefix)
    }

    fn query(&self, names: &[String], reader: Reader) -> Query {
        let guard = self.base.as_ref().map(|table| table.type_guard(&self.guarded));
        let filter = Condition::all(self.filters.iter().cloned());
        let pruning = self.base.as_ref().map(|table| table.pruning_terms(filter.terms())).unwrap_or_default();
        let filter = filter.and(Condition::all(pruning));
        // A guard outlives a filter that is never true.
        let terms = [&filter].into_iter().chain(&guard).filter(|term| !matches!(term, Condition::Constant(true)));
        let terms = terms.flat_map(|term| term.terms().to_vec()).collect::<Vec<_>>();
        let query = Query {
            items: self.values.iter().map(Sql::from).zip(names.iter().cloned()).collect(),
            from: self.from.clone(),
            filter: (!terms.is_empty()).then(|| Condition::All(terms).into_filter()),
            group_by: self.group_by.clone().unwrap_or_default(),
            grouping_sets: self.grouping_sets.clone(),
            order_by: self.order.iter().map(SortKey::order).collect(),
            limit: self.limit,
            offset: self.offset,
            prefix: self.prefix().to_owned(),
        };
        match &self.base {
            Some(table) => Faults::of(table).avoid(query, &filter, reader),
            None if self.takes_no_computed_keys => Query { filter: query.filter.map(without_computed_keys), ..query },
            None => query,
        }
    }

    /// As it is sent.
    pub(crate) fn text(&self, servers: Servers) -> String {
        let names = Vec::from_iter((0..self.values.len()).map(|at| self.output_name(at)));
        self.query(&names, Reader::Client).text(Layout::OneLine, servers)
    }

    /// The same statement for a person. A column of the result has the user's name, unless that would hide another.
    pub(crate) fn readable(&self, servers: Servers) -> String {
        let name = |(at, value): (usize, &Value)| {
            let hides_none = |name: &&String| {
                self.base.as_ref().is_none_or(|table| table.position(name).is_none() || table.column(name) == value.sql)
            };
            self.own_name(at).filter(hides_none).cloned().unwrap_or_else(|| self.output_name(at))
        };
        self.query(&Vec::from_iter(self.values.iter().enumerate().map(name)), Reader::Client)
            .text(Layout::Indented, servers)
    }
}
