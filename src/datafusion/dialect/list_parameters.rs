//! `x IN ($ids)`, where the parameter is a list. Each of its elements becomes a parameter.

use std::collections::HashMap;

use datafusion::common::{Result, ScalarValue};
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast::{Expr, Value};

use crate::datafusion::walk::{Queries, change_expressions, placeholder};

pub(in crate::datafusion) fn spread_lists(
    statement: &mut Statement,
    parameters: &mut HashMap<String, ScalarValue>,
) -> Result<()> {
    let mut lists = HashMap::new();
    for (name, value) in &*parameters {
        if let ScalarValue::List(list) = value
            && !value.is_null()
        {
            let elements = list.value(0);
            let named = |at| Ok((format!("{name}[{at}]"), ScalarValue::try_from_array(&elements, at)?));
            lists.insert(format!("${name}"), (0..elements.len()).map(named).collect::<Result<Vec<_>>>()?);
        }
    }
    change_expressions(&mut Queries(statement), |expr| {
        let Expr::InList { list, negated, .. } = expr else { return };
        for member in std::mem::take(list) {
            match placeholder(&member).and_then(|name| lists.get(name)) {
                Some(elements) => {
                    list.extend(elements.iter().map(|(name, _)| Expr::value(Value::Placeholder(format!("${name}")))));
                    parameters.extend(elements.iter().cloned());
                }
                None => list.push(member),
            }
        }
        if list.is_empty() {
            *expr = Expr::value(Value::Boolean(*negated));
        }
    });
    Ok(())
}
