//! What goes wrong when a server prints a query anew for its shards.

use super::super::super::tree::{Comparison, Node, Query, Sql, call};
use super::super::super::value::Value;
use super::super::Spread;
use super::{Faults, hidden};
use crate::limits::Depth;
use crate::protocol::release::{Feature, Release};
use crate::types::Type;

impl Faults<'_> {
    pub(super) fn prepare_for_shards(&self, query: &mut Query) {
        let spread = self.table.fault_conditions.spread;
        if spread == Spread::None {
            return;
        }
        // Without a limit, the shards skip rows too.
        if query.offset > 0 {
            query.limit.get_or_insert(isize::MAX as usize);
        }
        if self.lacks(Feature::ConstantsOnShards) {
            if spread == Spread::PassedOn {
                query.materialize_constants();
            }
            let filter = query.filter.take();
            query.rewrite(&mut |sql| self.with_lasting_name(sql));
            query.filter = filter.map(|filter| filter.rewritten(&mut |sql| self.with_whole_times(sql)));
        }
        if matches!(spread, Spread::View { .. }) && self.lacks(Feature::FiltersAboveShards) {
            let terms = query.filter.take().map(Sql::into_terms).unwrap_or_default();
            query.filter = Sql::all_of(terms.into_iter().map(kept_from_shards).collect());
        }
    }

    /// The server finds a shard's columns by their expressions, so both must rewrite those alike.
    fn with_lasting_name(&self, sql: Sql) -> Sql {
        self.without_lists(sql, |member| member.is_typed_constant() || matches!(member.node(), Node::Bool(_)), hidden)
    }

    /// A time in a list loses its zone. A range of one instant serves an index as well as an equality.
    fn with_whole_times(&self, sql: Sql) -> Sql {
        self.without_lists(sql, is_fine_time, |term| match term.node() {
            Node::Binary(_, [_, constant]) if matches!(constant.node(), Node::Subquery(_)) => hidden(term),
            Node::Binary("=", [time, constant]) if is_time(constant) => {
                time.is(Comparison::GtEq, constant).and(time.is(Comparison::LtEq, constant))
            }
            Node::Binary(_, [_, constant]) if is_time(constant) => hidden(term),
            _ => term.clone(),
        })
    }

    /// Gives another form to a list with a member that `gets_lost`, and to equalities that the server would make a list of.
    fn without_lists(&self, sql: Sql, gets_lost: fn(&Sql) -> bool, apart: fn(&Sql) -> Sql) -> Sql {
        match sql.node() {
            Node::Chain(operator, terms) => {
                let is_listed = |term: &Sql| {
                    let own = tested(operator, term);
                    own.is_some() && terms.iter().filter(|other| tested(operator, other) == own).nth(1).is_some()
                };
                let terms = terms.iter().map(|term| if is_listed(term) { apart(term) } else { term.clone() });
                Node::Chain(operator, terms.collect()).into()
            }
            Node::Binary(operator @ ("IN" | "NOT IN"), [value, list]) => match list.node() {
                Node::List(members) if self.lacks(Feature::TypedConstantsBeforeIn) && members.iter().any(gets_lost) => {
                    self.in_sent_set(value, operator, members)
                }
                _ => sql,
            },
            _ => sql,
        }
    }

    /// The members travel as a table, which keeps their type.
    fn in_sent_set(&self, value: &Sql, operator: &str, members: &[Sql]) -> Sql {
        let prefix = self.table.prefix.clone();
        let items = vec![(call!("arrayJoin", Sql::array(members.to_vec())), format!("{prefix}member"))];
        let operator = if operator == "IN" { "GLOBAL IN" } else { "GLOBAL NOT IN" };
        let set = Query { items, prefix, ..Query::default() };
        value.is_null(false).and(call!("assumeNotNull", value).binary(operator, set))
    }
}

/// For the values of a query that is sent to shards. The server reads a sparse block of them as if it were dense, if a dense
/// one came before.
pub(in super::super) fn make_dense(values: &mut [Value], release: Release) {
    if !release.has(Feature::SparseColumnsForShards) {
        for value in values.iter_mut().filter(|value| !matches!(value.ty, Type::Array(_) | Type::Map(_))) {
            value.sql = call!("arrayElement", Sql::array(vec![value.sql.clone()]), 1);
        }
    }
}

/// What a term of OR says is equal to a constant, or a term of AND says is not.
fn tested<'a>(chain: &str, term: &'a Sql) -> Option<&'a Sql> {
    match (chain, term.node()) {
        ("OR", Node::Binary("=", [left, right])) | ("AND", Node::Binary("!=", [left, right])) => {
            right.is_constant().then_some(left)
        }
        _ => None,
    }
}

/// Its type, if it is a constant time.
fn time_type(constant: &Sql) -> Option<Type> {
    let ty = constant.arguments_of("CAST").or(constant.arguments_of("reinterpret"))?.last()?;
    let Node::Text(name) = ty.node() else { return None };
    let ty = Type::parse(std::str::from_utf8(name).ok()?, Depth::default()).ok()?;
    (constant.is_constant() && matches!(ty, Type::DateTime(_) | Type::DateTime64(..))).then_some(ty)
}

fn is_time(constant: &Sql) -> bool {
    time_type(constant).is_some()
}

fn is_fine_time(constant: &Sql) -> bool {
    matches!(time_type(constant), Some(Type::DateTime64(..)))
}

/// Whether it is a DateTime64 whose seconds, as text, would not be read as those.
fn is_misread_as_seconds(constant: &Sql) -> bool {
    let Some(Type::DateTime64(scale, _)) = time_type(constant) else { return false };
    let ticks = constant.arguments_of("reinterpret").and_then(|arguments| arguments[0].arguments_of("toInt64"));
    !matches!(ticks.map(|ticks| ticks[0].node()), Some(Node::Integer(ticks)) if *ticks >= 10_i128.pow(9 + u32::from(scale)))
}

/// A filter on a view is copied to its shards, which would each run a subquery on their own tables and misread some
/// times. One with `rand` is not copied.
fn kept_from_shards(term: Sql) -> Sql {
    let is_unfit = &mut |sql: &Sql| match sql.node() {
        Node::Subquery(_) => true,
        Node::List(members) => members.iter().any(is_time),
        _ => is_misread_as_seconds(sql),
    };
    if term.contains(is_unfit) { call!("or", term, call!("ignore", call!("rand"))) } else { term }
}
