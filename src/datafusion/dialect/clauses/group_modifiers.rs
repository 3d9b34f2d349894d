//! `GROUP BY a, b WITH ROLLUP` is `GROUP BY ROLLUP (a, b)`, and likewise `WITH CUBE`.

use datafusion::sql::sqlparser::ast::{Expr, GroupByExpr, GroupByWithModifier, Select, SelectItem, Value};

pub(super) fn mend(select: &mut Select) {
    let GroupByExpr::Expressions(keys, modifiers) = &select.group_by else { return };
    let grouping = match &modifiers[..] {
        [GroupByWithModifier::Rollup] => Expr::Rollup,
        [GroupByWithModifier::Cube] => Expr::Cube,
        _ => return,
    };
    let sets = keys.iter().map(|key| Some(vec![without_position(key, &select.projection)?.clone()]));
    if let Some(sets) = sets.collect() {
        select.group_by = GroupByExpr::Expressions(vec![grouping(sets)], Vec::new());
    }
}

/// Inside `ROLLUP`, a number is no position.
fn without_position<'a>(key: &'a Expr, items: &'a [SelectItem]) -> Option<&'a Expr> {
    let Expr::Value(literal) = key else { return Some(key) };
    let Value::Number(position, _) = &literal.value else { return Some(key) };
    let values = items.iter().map_while(|item| match item {
        SelectItem::UnnamedExpr(expr) | SelectItem::ExprWithAlias { expr, .. } => Some(expr),
        _ => None,
    });
    values.into_iter().nth(position.parse::<usize>().ok()?.checked_sub(1)?)
}
