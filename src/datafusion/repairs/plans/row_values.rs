//! DataFusion refuses `(a, b) IN (SELECT x, y …)`. It takes one struct on each side, which `subqueries` takes apart
//! again. It also refuses a row that begins with a computed value, as in `count(DISTINCT (a + 1, b))`.

use datafusion::sql::sqlparser::ast::{
    Expr, Function, FunctionArg, FunctionArgExpr, FunctionArguments, Query, SelectItem, SetExpr,
};

use crate::datafusion::templates::{around_subquery, call_named};

pub(super) fn as_structs(expr: &mut Expr) {
    if let Expr::InSubquery { expr: row, subquery, .. } = expr
        && let Expr::Tuple(values) = row.as_ref()
        && !has_one_column(&subquery.body)
        && let Some(rows) = structs_from(subquery, values.len())
    {
        **row = call_named("row", values.clone());
        *subquery = rows;
    }
    if let Expr::Function(Function { args: FunctionArguments::List(list), .. }) = expr
        && let [FunctionArg::Unnamed(FunctionArgExpr::Expr(row))] = &mut list.args[..]
        && let Expr::Tuple(values) = row
        && !matches!(values.first(), Some(Expr::Identifier(_) | Expr::CompoundIdentifier(_) | Expr::Value(_)))
    {
        *row = call_named("row", values.clone());
    }
}

fn has_one_column(body: &SetExpr) -> bool {
    match body {
        SetExpr::Select(select) => {
            matches!(select.projection[..], [SelectItem::UnnamedExpr(_) | SelectItem::ExprWithAlias { .. }])
        }
        SetExpr::Query(query) => has_one_column(&query.body),
        SetExpr::SetOperation { left, .. } => has_one_column(left),
        _ => false,
    }
}

fn structs_from(rows: &Query, width: usize) -> Option<Box<Query>> {
    let names = (0..width).map(|at| format!("c{at}")).collect::<Vec<_>>().join(", ");
    around_subquery(&format!("SELECT row({names}) FROM (SELECT 1) AS __row ({names})"), |inner| *inner = rows.clone())
}

#[cfg(test)]
mod tests {
    #[tokio::test]
    async fn datafusion_refuses_several_columns() {
        let sql = "SELECT x FROM a WHERE (k, x) IN (SELECT k, y FROM b)";
        super::super::plain::assert_fails(sql).await;
    }
}
