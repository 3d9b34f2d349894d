//! The form of a query in which shards only filter, and the first server computes the rest from their columns.

use std::collections::BTreeMap;

use super::{FromItem, Node, Query, Sql, call};

impl FromItem {
    fn leftmost(&mut self) -> &mut Self {
        match self {
            Self::Join { sides, .. } => sides[0].leftmost(),
            other => other,
        }
    }
}

impl Query {
    /// A Merge table fails at a constant column from a shard, also at the one that stands for none.
    pub(crate) fn materialize_constants(&mut self) {
        if self.items.is_empty() {
            self.items.push((1.into(), format!("{}row", self.prefix)));
        }
        for (item, _) in self.items.iter_mut().filter(|(item, _)| item.is_constant()) {
            *item = call!("materialize", &*item);
        }
    }

    /// `None` if it sends nothing to shards. Its subqueries stay as they are.
    pub(super) fn gathered(&self) -> Option<Self> {
        let mut outer = self.clone();
        let FromItem::Table { alias, has_shards: has_shards @ true, .. } = outer.from.leftmost() else { return None };
        *has_shards = false;
        let alias = alias.clone();
        let terms = outer.filter.take().map(Sql::into_terms).unwrap_or_default();
        let is_joined = |term: &Sql| term.contains(&mut |sql| matches!(sql.node(), Node::Name(_)));
        let (joined, own): (Vec<_>, Vec<_>) = terms.into_iter().partition(is_joined);
        outer.filter = Sql::all_of(joined);
        let mut columns = BTreeMap::new();
        for expression in outer.expressions() {
            expression.contains(&mut |sql| {
                if let Node::Column(_, name) = sql.node() {
                    columns.insert(name.clone(), sql.clone());
                }
                false
            });
        }
        let mut inner = Self {
            items: columns.into_iter().map(|(name, column)| (column, name)).collect(),
            from: std::mem::take(outer.from.leftmost()),
            filter: Sql::all_of(own),
            // No filter passes beneath a limit.
            limit: Some(isize::MAX as usize),
            prefix: self.prefix.clone(),
            ..Self::default()
        };
        inner.materialize_constants();
        *outer.from.leftmost() = FromItem::Queries(vec![inner], alias);
        Some(outer)
    }
}
