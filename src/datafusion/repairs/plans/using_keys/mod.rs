//! After `USING (k)` or a natural join, SQL's `k` is the key of whichever side has a row. DataFusion takes that of one
//! side, which an outer join can leave NULL, and in `WHERE` or after a further join it finds the name ambiguous.
//!
//! It offers no hook for joins, only for a part of `FROM`. So `syntax` makes the whole clause one such part, which
//! `planner` then plans. Where a statement reaches DataFusion as text, `planned` mends the finished plan, or refuses it.

mod planned;
mod planner;
mod syntax;

use datafusion::common::Column;
use datafusion::functions::core::expr_fn::coalesce;
use datafusion::logical_expr::{Expr, JoinType};

pub(super) use self::planned::{keep_spans, merge_planned_keys};
pub(super) use self::planner::plan_joins;
pub(super) use self::syntax::Parenthesize;

/// Columns that joins have merged under their common name.
struct Key {
    /// From left to right.
    members: Vec<Column>,
    value: Expr,
}

impl Key {
    fn name(&self) -> &str {
        &self.members[0].name
    }

    /// Takes the key of `column` out of `keys`. A column without one is its own.
    fn take(keys: &mut Vec<Self>, column: &Column) -> Self {
        match keys.iter().position(|key| key.members.contains(column)) {
            Some(at) => keys.remove(at),
            None => Self { members: vec![column.clone()], value: Expr::Column(column.clone()) },
        }
    }

    fn merge(self, right: Self, kind: JoinType) -> Self {
        let value = match kind {
            JoinType::Right => right.value,
            JoinType::Full => coalesce(vec![self.value, right.value]),
            _ => self.value,
        };
        Self { members: [self.members, right.members].concat(), value }
    }

    fn is_leftmost(&self) -> bool {
        self.value.try_as_col() == self.members.first()
    }
}

fn gives_both_sides(kind: JoinType) -> bool {
    matches!(kind, JoinType::Inner | JoinType::Left | JoinType::Right | JoinType::Full)
}

#[cfg(test)]
mod tests {
    #[tokio::test]
    async fn datafusion_takes_the_left_key() {
        let sql = "SELECT k FROM a RIGHT JOIN b USING (k) ORDER BY y";
        super::super::plain::assert_wrong(sql, "2;2;3;NULL").await;
    }
}
