//! `EXECUTE` casts each value to the type that `PREPARE` guessed from the column beside it, so `price = $1` finds 8.21
//! for 8.214. Here a value keeps its own type, and a declared type is an ordinary cast.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::tree_node::Transformed;
use datafusion::logical_expr::{Expr, Prepare};

use super::scope::{cast_in_place, change_nodes};

pub(super) fn repair(mut prepare: Prepare, declares_types: bool) -> Result<Prepare> {
    let fields = std::mem::take(&mut prepare.fields);
    if !declares_types {
        return Ok(prepare);
    }
    let cast_to_declared = |expr: &mut Expr| {
        let Expr::Placeholder(placeholder) = expr else { return Ok(()) };
        let position = placeholder.id.trim_start_matches('$').parse::<usize>().ok();
        if let Some(field) = position.and_then(|position| fields.get(position.checked_sub(1)?)) {
            cast_in_place(expr, field.data_type());
        }
        Ok(())
    };
    let plan = Arc::unwrap_or_clone(prepare.input);
    let plan = plan.transform_up_with_subqueries(|step| change_nodes(step, cast_to_declared).map(Transformed::yes))?;
    Ok(Prepare { input: Arc::new(plan.data), ..prepare })
}

#[cfg(test)]
mod tests {
    #[tokio::test]
    async fn datafusion_cuts_a_parameter() {
        let context = datafusion::prelude::SessionContext::new();
        context.sql("PREPARE p AS SELECT x FROM (VALUES (2)) AS v (x) WHERE x = $1").await.unwrap();
        assert_eq!(context.sql("EXECUTE p(2.5)").await.unwrap().count().await.unwrap(), 1);
    }
}
