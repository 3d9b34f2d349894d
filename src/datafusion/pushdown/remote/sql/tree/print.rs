//! Turns a tree into text. Nothing else quotes names or literals.

use std::collections::HashMap;

use super::{FromItem, Node, Order, Query, Sql};
use crate::protocol::release::{Feature, Release};
use crate::sql::quote;

/// An expression of this many nodes gets a name in `WITH` if it is used twice.
pub(super) const LEAST_SHARED_WEIGHT: usize = 12;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Layout {
    OneLine,
    /// Each clause, and each of several items or terms, has a line.
    Indented,
}

/// Who reads the text. A server prints a query anew for its shards, and older releases lose some types in that.
#[derive(Clone, Copy)]
pub(crate) struct Servers {
    pub oldest: Release,
    pub has_shards: bool,
    /// Whether the shards are left only the filters.
    pub gathers: bool,
}

impl Query {
    pub(crate) fn text(&self, layout: Layout, Servers { oldest, has_shards, gathers }: Servers) -> String {
        let keeps_types = if has_shards { Feature::ConstantsOnShards } else { Feature::TypedConstantsBeforeIn };
        let mut printer = Printer {
            out: String::new(),
            layout,
            gathers,
            guards_lists: !oldest.has(keeps_types),
            casts_booleans: has_shards && !oldest.has(Feature::TypedConstantsBeforeIn),
            indent: 0,
            names: HashMap::new(),
            named: 0,
        };
        printer.query(self);
        printer.out
    }
}

struct Printer {
    out: String,
    layout: Layout,
    gathers: bool,
    /// Whether typed constants must be kept from the left of an `IN` list.
    guards_lists: bool,
    /// Whether a shard would give a column with `true` in it another name than the first server expects.
    casts_booleans: bool,
    indent: usize,
    /// The shared expressions of the query that is being printed.
    names: HashMap<Sql, String>,
    /// Counts through all subqueries, because each sees the `WITH` of those around it.
    named: usize,
}

/// Also lists the expressions that could be named, each after those inside it.
fn count_uses(sql: &Sql, uses: &mut HashMap<Sql, usize>, in_order: &mut Vec<Sql>) {
    if sql.weight() < LEAST_SHARED_WEIGHT {
        return;
    }
    let count = uses.entry(sql.clone()).or_default();
    *count += 1;
    if *count == 1 {
        sql.node().children().iter().for_each(|child| count_uses(child, uses, in_order));
        // Under a name, the set of an IN would be taken for one value, and a lambda's variable would be unknown.
        let can_be_named = !matches!(sql.node(), Node::List(_) | Node::Subquery(_)) && !sql.0.has_variable;
        in_order.extend(can_be_named.then(|| sql.clone()));
    }
}

/// How tightly an expression holds together.
fn precedence(node: &Node) -> u8 {
    match node {
        Node::Chain(..) => 0,
        Node::Not(_) | Node::IsNull(..) => 1,
        Node::Binary("+" | "-", _) => 3,
        Node::Binary("*" | "/" | "%", _) => 4,
        Node::Binary(..) => 2,
        _ => 5,
    }
}

impl Printer {
    fn put(&mut self, text: &str) {
        self.out.push_str(text);
    }

    /// A line break, or `otherwise` on one line.
    fn line(&mut self, otherwise: &str) {
        match self.layout {
            Layout::OneLine => self.put(otherwise),
            Layout::Indented => self.put(&format!("\n{}", "  ".repeat(self.indent))),
        }
    }

    fn separated<T>(&mut self, items: &[T], separator: &str, mut print: impl FnMut(&mut Self, &T)) {
        for (at, item) in items.iter().enumerate() {
            self.put(if at > 0 { separator } else { "" });
            print(self, item);
        }
    }

    /// The first item follows the keyword.
    fn clause<T>(&mut self, keyword: &str, items: &[T], [end, start]: [&str; 2], mut print: impl FnMut(&mut Self, &T)) {
        self.indent += 1;
        for (at, item) in items.iter().enumerate() {
            if at > 0 {
                self.put(end);
                self.line(" ");
            }
            self.put(if at > 0 { start } else { keyword });
            print(self, item);
        }
        self.indent -= 1;
    }

    fn list<T>(&mut self, keyword: &str, items: &[T], print: impl FnMut(&mut Self, &T)) {
        if !items.is_empty() {
            self.line(" ");
            self.clause(keyword, items, [",", ""], print);
        }
    }

    fn condition(&mut self, keyword: &str, condition: &Sql) {
        self.line(" ");
        match condition.node() {
            Node::Chain("AND", terms) => self.clause(keyword, terms, ["", "AND "], |own, term| own.term(term, terms)),
            _ => self.clause(keyword, &[condition], ["", ""], |own, term| own.expression(term)),
        }
    }

    fn query(&mut self, query: &Query) {
        let gathered = self.gathers.then(|| query.gathered()).flatten();
        let query = gathered.as_ref().unwrap_or(query);
        let outer = std::mem::take(&mut self.names);
        let (mut uses, mut shared) = (HashMap::new(), Vec::new());
        query.expressions().for_each(|sql| count_uses(sql, &mut uses, &mut shared));
        shared.retain(|sql| uses[sql] > 1);
        self.clause("WITH ", &shared, [",", ""], |own, sql| {
            own.operand(sql, 5);
            own.named += 1;
            let name = format!("{}e{}", query.prefix, own.named);
            own.put(&format!(" AS {name}"));
            own.names.insert(sql.clone(), name);
        });
        if !shared.is_empty() {
            self.line(" ");
        }
        // A block needs a column to have rows.
        self.put(if query.items.is_empty() { "SELECT 1" } else { "" });
        self.clause("SELECT ", &query.items, [",", ""], |own, (sql, name)| {
            own.expression(sql);
            own.put(" AS ");
            own.name(name);
        });
        if query.from != FromItem::OneRow {
            self.line(" ");
            self.put("FROM ");
            self.source(&query.from);
        }
        query.filter.iter().for_each(|filter| self.condition("WHERE ", filter));
        self.list("GROUP BY ", &query.group_by, Self::expression);
        if !query.grouping_sets.is_empty() {
            self.line(" ");
            self.put("GROUP BY GROUPING SETS (");
            self.separated(&query.grouping_sets, ", ", |own, set| own.enclosed(["(", ")"], set));
            self.put(")");
        }
        self.list("ORDER BY ", &query.order_by, Self::order);
        self.list("LIMIT ", query.limit.as_slice(), |own, rows| own.put(&rows.to_string()));
        self.list("OFFSET ", (query.offset > 0).then_some(query.offset).as_slice(), |own, rows| {
            own.put(&rows.to_string())
        });
        self.names = outer;
    }

    /// Names that we give begin with an underscore, and so are no keyword.
    fn name(&mut self, name: &str) {
        let is_plain = name.starts_with('_') && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        self.put(&if is_plain { name.to_owned() } else { quote::identifier(name) });
    }

    fn order(&mut self, Order { key, options, is_nullable }: &Order) {
        self.expression(key);
        self.put(if options.descending { " DESC" } else { " ASC" });
        if *is_nullable {
            self.put(if options.nulls_first { " NULLS FIRST" } else { " NULLS LAST" });
        }
    }

    fn in_parentheses(&mut self, print: impl FnOnce(&mut Self)) {
        self.put("(");
        self.indent += 1;
        self.line("");
        print(self);
        self.indent -= 1;
        self.line("");
        self.put(")");
    }

    fn source(&mut self, source: &FromItem) {
        match source {
            FromItem::OneRow => {}
            FromItem::External(name) => self.name(name),
            FromItem::Table { relation, alias, columns, is_final, .. } => {
                self.put(&format!("{relation} AS {alias}"));
                if !columns.is_empty() {
                    self.put(" (");
                    self.separated(columns, ", ", |own, name| own.put(&quote::identifier(name)));
                    self.put(")");
                }
                self.put(if *is_final { " FINAL" } else { "" });
            }
            FromItem::Queries(queries, alias) => {
                self.in_parentheses(|own| match &queries[..] {
                    [only] => own.query(only),
                    _ => own.separated(queries, " UNION ALL ", |own, query| own.in_parentheses(|own| own.query(query))),
                });
                self.put(&format!(" AS {alias}"));
            }
            FromItem::Join { sides, kind, is_global, on } => {
                self.source(&sides[0]);
                self.line(" ");
                self.put(if *is_global { "GLOBAL " } else { "" });
                self.put(&format!("{kind} JOIN "));
                self.source(&sides[1]);
                on.iter().for_each(|on| self.condition("ON ", on));
            }
        }
    }

    /// In parentheses if it holds together less tightly than `least`.
    fn operand(&mut self, sql: &Sql, least: u8) {
        let is_loose = precedence(sql.node()) < least && !self.names.contains_key(sql);
        self.put(if is_loose { "(" } else { "" });
        self.expression(sql);
        self.put(if is_loose { ")" } else { "" });
    }

    /// One of the terms of AND or OR. The server would make an `IN` list of equalities with one left side.
    fn term(&mut self, term: &Sql, all: &[Sql]) {
        let tested = |term: &Sql| match term.node() {
            Node::Binary("=" | "!=", [left, right]) if right.is_constant() => Some(left.clone()),
            _ => None,
        };
        let left = tested(term).filter(|left| self.guards_lists && left.mixes_in_typed_constant());
        match left.is_some() && all.iter().filter(|other| tested(other) == left).nth(1).is_some() {
            true => self.enclosed(["identity(", ")"], std::slice::from_ref(term)),
            false => self.operand(term, 1),
        }
    }

    fn enclosed(&mut self, [open, close]: [&str; 2], items: &[Sql]) {
        // Spaces count against the size of a long list.
        let separator = if items.len() > 16 { "," } else { ", " };
        self.put(open);
        self.separated(items, separator, Self::expression);
        self.put(close);
    }

    fn expression(&mut self, sql: &Sql) {
        if let Some(name) = self.names.get(sql) {
            return self.out.push_str(name);
        }
        match sql.node() {
            Node::Column(table, name) => self.put(&format!("{table}.{}", quote::identifier(name))),
            Node::Name(name) => self.name(name),
            Node::Printed(text) => self.put(&format!("({text})")),
            Node::Null => self.put("NULL"),
            Node::Bool(truth) if self.casts_booleans => self.put(&format!("toBool({})", u8::from(*truth))),
            Node::Bool(truth) => self.put(&truth.to_string()),
            Node::Integer(number) => self.put(&number.to_string()),
            Node::Float(bits) => self.put(&format!("{:?}", f64::from_bits(*bits))),
            Node::Text(bytes) => self.put(&quote::bytes(bytes)),
            Node::Call(name, arguments) => {
                self.put(name);
                self.enclosed(["(", ")"], arguments);
            }
            Node::Binary(operator @ ("IN" | "NOT IN"), [left, list])
                if self.guards_lists && left.mixes_in_typed_constant() =>
            {
                self.put(&format!("arrayExists(_member -> _member {operator} "));
                self.expression(list);
                self.enclosed([", [", "])"], std::slice::from_ref(left));
            }
            Node::Binary(operator, [left, right]) => {
                let own = precedence(sql.node());
                self.operand(left, own.max(3));
                self.put(&format!(" {operator} "));
                self.operand(right, own + 1);
            }
            Node::Chain(operator, terms) => {
                self.separated(terms, &format!(" {operator} "), |own, term| own.term(term, terms))
            }
            Node::Not(term) => {
                self.put("NOT ");
                self.enclosed(["(", ")"], std::slice::from_ref(term));
            }
            Node::IsNull(value, wanted) => {
                self.operand(value, 5);
                self.put(if *wanted { " IS NULL" } else { " IS NOT NULL" });
            }
            Node::Array(elements) => self.enclosed(["[", "]"], elements),
            Node::List(members) => self.enclosed(["(", ")"], members),
            Node::Over(call, window) => {
                self.expression(call);
                self.put(if window.partition_by.is_empty() { " OVER (" } else { " OVER (PARTITION BY " });
                self.separated(&window.partition_by, ", ", Self::expression);
                self.put(if window.order_by.is_empty() { "" } else { " ORDER BY " });
                self.separated(&window.order_by, ", ", Self::order);
                self.put(&format!(" {})", window.frame));
            }
            Node::Lambda(parts) => {
                let (variables, body) = parts.split_at(parts.len() - 1);
                self.enclosed(["(", ") -> "], variables);
                self.enclosed(["", ""], body);
            }
            Node::Variable(number) => self.put(&format!("_element{number}")),
            Node::Volatile(call) => self.expression(call),
            Node::Subquery(query) => self.in_parentheses(|own| own.query(query)),
        }
    }
}
