//! DataFusion takes each parameter that is a whole cell of `INSERT … VALUES` for a numbered one. Parentheses hide it.

use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast::{self, Expr, SetExpr};

use crate::datafusion::walk::placeholder;

pub(super) fn hide(statement: &mut Statement) {
    if let Statement::Statement(statement) = statement
        && let ast::Statement::Insert(insert) = &mut **statement
        && let Some(SetExpr::Values(values)) = insert.source.as_mut().map(|source| &mut *source.body)
    {
        for cell in values.rows.iter_mut().flat_map(|row| &mut row.content).filter(|cell| is_named(cell)) {
            *cell = Expr::Nested(Box::new(cell.clone()));
        }
    }
}

fn is_named(cell: &Expr) -> bool {
    placeholder(cell).is_some_and(|name| name.contains(char::is_alphabetic))
}

#[cfg(test)]
mod tests {
    #[tokio::test]
    async fn datafusion_wants_a_number() {
        let context = datafusion::prelude::SessionContext::new();
        context.sql("CREATE TABLE t (k INT)").await.unwrap();
        assert!(context.sql("INSERT INTO t VALUES ($k)").await.is_err());
    }
}
