//! Searching and rewriting trees. A shared operand is visited once, and a subquery is not entered.

use std::collections::{HashMap, HashSet};

use super::{Node, Order, Query, Sql, Window};

struct Rewriter<'a> {
    rule: &'a mut dyn FnMut(Sql) -> Sql,
    done: HashMap<Sql, Sql>,
}

impl Rewriter<'_> {
    fn all(&mut self, operands: &[Sql]) -> Vec<Sql> {
        operands.iter().map(|operand| self.one(operand)).collect()
    }

    fn order(&mut self, order: &[Order]) -> Vec<Order> {
        order.iter().map(|order| Order { key: self.one(&order.key), ..order.clone() }).collect()
    }

    fn one(&mut self, sql: &Sql) -> Sql {
        if let Some(done) = sql.is_constant().then_some(sql).or_else(|| self.done.get(sql)) {
            return done.clone();
        }
        let rebuilt = match sql.node() {
            Node::Call(name, arguments) => Node::Call(name.clone(), self.all(arguments)).into(),
            Node::Binary(operator, [left, right]) => self.one(left).binary(operator, self.one(right)),
            Node::Chain(operator, terms) => Node::Chain(operator, self.all(terms)).into(),
            Node::Not(term) => !self.one(term),
            Node::IsNull(operand, wanted) => self.one(operand).is_null(*wanted),
            Node::Array(elements) => Sql::array(self.all(elements)),
            Node::List(members) => Sql::list(self.all(members)),
            Node::Lambda(parts) => Node::Lambda(self.all(parts)).into(),
            Node::Volatile(call) => Node::Volatile(self.one(call)).into(),
            Node::Over(call, window) => {
                let (partition_by, order_by) = (self.all(&window.partition_by), self.order(&window.order_by));
                let window = Window { partition_by, order_by, frame: window.frame.clone() };
                Node::Over(self.one(call), Box::new(window)).into()
            }
            _ => sql.clone(),
        };
        let rewritten = (self.rule)(rebuilt);
        self.done.insert(sql.clone(), rewritten.clone());
        rewritten
    }
}

impl Sql {
    /// With `rule` applied to each node, from the leaves up.
    pub(crate) fn rewritten(&self, rule: &mut dyn FnMut(Self) -> Self) -> Self {
        Rewriter { rule, done: HashMap::new() }.one(self)
    }

    /// Whether any of its nodes passes `test`.
    pub(crate) fn contains(&self, test: &mut dyn FnMut(&Self) -> bool) -> bool {
        let (mut pending, mut seen) = (vec![self], HashSet::new());
        while let Some(sql) = pending.pop() {
            if !seen.insert(sql) {
                continue;
            }
            if test(sql) {
                return true;
            }
            if let Node::Over(call, window) = sql.node() {
                pending.push(call);
                pending.extend(window.partition_by.iter().chain(window.order_by.iter().map(|order| &order.key)));
            }
            pending.extend(sql.node().children());
        }
        false
    }
}

impl Query {
    /// Applies `rule` to each node of its own scope.
    pub(crate) fn rewrite(&mut self, rule: &mut dyn FnMut(Sql) -> Sql) {
        let mut rewriter = Rewriter { rule, done: HashMap::new() };
        let items = self.items.iter_mut().map(|(sql, _)| sql);
        let keys = self.group_by.iter_mut().chain(self.grouping_sets.iter_mut().flatten());
        let order = self.order_by.iter_mut().map(|order| &mut order.key);
        for sql in items.chain(self.from.conditions_mut()).chain(&mut self.filter).chain(keys).chain(order) {
            *sql = rewriter.one(sql);
        }
    }
}
