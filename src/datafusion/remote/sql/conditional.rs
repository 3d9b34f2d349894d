//! Choosing between values. DataFusion turns COALESCE and NVL into CASE.

use arrow::datatypes::DataType;
use datafusion::logical_expr::Case;

use super::compare::{Comparison, compare};
use super::decimal;
use super::literal::literal;
use super::logic::Renderer;
use super::value::{Operand, Value};
use crate::types::Type;

impl Renderer<'_> {
    pub(super) fn case(self, case: &Case, to: &DataType) -> Option<Value> {
        let subject = match &case.expr {
            Some(subject) => Some(self.operand(subject)?),
            None => None,
        };
        let (mut tests, mut branches) = (Vec::new(), Vec::new());
        for (when, then) in &case.when_then_expr {
            tests.push(match &subject {
                Some(subject) if is_float(subject) => return None,
                Some(subject) => compare(subject, Comparison::Eq, &self.operand(when)?)?,
                None => self.is(when, true)?,
            });
            branches.push(self.value(then)?);
        }
        branches.push(match &case.else_expr {
            Some(otherwise) => self.value(otherwise)?,
            None => literal(&to.try_into().ok()?)?,
        });
        let branches = alike(branches, to)?;
        let (otherwise, nullable) = (branches.last()?, branches.iter().any(|branch| branch.nullable));
        let pairs: Vec<_> = tests.iter().zip(&branches).map(|(test, then)| format!("{test}, {}", then.sql)).collect();
        let sql = format!("multiIf({}, {})", pairs.join(", "), otherwise.sql);
        Some(Value { sql, nullable, ..otherwise.clone() })
    }
}

pub(super) fn null_if(operand: &Operand, other: &Operand) -> Option<Value> {
    let equal = compare(operand, Comparison::Eq, other).filter(|_| !is_float(operand))?;
    let value = operand.clone().value()?.plain()?;
    Some(Value { sql: format!("if({equal}, NULL, {})", value.sql), nullable: true, ..value })
}

/// GREATEST or LEAST. Whether the server's skip NULL depends on a setting.
pub(super) fn extreme(name: &str, values: Vec<Value>, to: &DataType) -> Option<Value> {
    if to.is_floating() || *to == DataType::Boolean {
        return None;
    }
    let values = alike(values, to)?;
    // A NULL is replaced by any argument that is not.
    let any = values.iter().map(|value| value.sql.as_str()).collect::<Vec<_>>().join(", ");
    let filled =
        |value: &Value| if value.nullable { format!("coalesce({}, {any})", value.sql) } else { value.sql.clone() };
    let sql = format!("{name}({})", values.iter().map(filled).collect::<Vec<_>>().join(", "));
    Some(Value { sql, nullable: values.iter().all(|value| value.nullable), ..values.first()?.clone() })
}

/// In one server type. For several the server would pick a wider one, or a Variant.
fn alike(values: Vec<Value>, to: &DataType) -> Option<Vec<Value>> {
    if values.iter().any(|value| value.data_type != *to) {
        return None;
    }
    let digits = |value: &Value| if let Type::Decimal { precision, .. } = value.ty { Some(precision) } else { None };
    match values.iter().map(digits).collect::<Option<Vec<_>>>().and_then(|digits| digits.into_iter().max()) {
        Some(digits) => values.iter().map(|value| decimal::reshape(value, digits, value.ty.scale())).collect(),
        None => values.into_iter().map(Value::plain).collect(),
    }
}

/// CASE and NULLIF match floats by other rules than `=` does.
fn is_float(operand: &Operand) -> bool {
    match operand {
        Operand::Literal(literal) => literal.data_type().is_floating(),
        Operand::Value(value) => value.result_type().is_floating(),
    }
}
