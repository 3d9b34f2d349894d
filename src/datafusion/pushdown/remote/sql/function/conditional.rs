//! Choosing between values. DataFusion turns COALESCE and NVL into CASE.

use arrow::datatypes::DataType;

use super::super::predicate::compare::compare;
use super::super::reason::{OrLocal, Rendered};
use super::super::tree::{Comparison, Sql, choose, to};
use super::super::value::{Condition, Operand, Value, decimal, float};
use super::Call;
use crate::types::Type;

/// The test of `CASE left WHEN right` and of NULLIF.
pub(crate) fn matches(left: &Operand, right: &Operand) -> Rendered<Condition> {
    (!left.data_type().is_floating()).or_local("it matches NaN and -0 by rules of its own")?;
    compare(left, Comparison::Eq, right)
}

/// There is one branch more than there are tests.
pub(crate) fn case(tests: Vec<Condition>, branches: Vec<Value>, to: &DataType) -> Rendered<Value> {
    let branches = alike(branches, to)?;
    let (otherwise, nullable) = (branches.last().or_types()?, branches.iter().any(|branch| branch.nullable));
    let pairs = tests.iter().zip(&branches).flat_map(|(test, then)| [Sql::from(test), then.into()]);
    Ok(Value { sql: Sql::call("multiIf", pairs.chain([otherwise.into()])), nullable, ..otherwise.clone() })
}

pub(super) fn null_if(call: &Call) -> Rendered<Value> {
    let value = call.value(0)?.plain()?;
    let equal = match call.to.is_floating() {
        // It goes by the bits.
        true => float::bits(&value.sql, call.to).is(Comparison::Eq, float::bits(&call.value(1)?.sql, call.to)).into(),
        false => matches(&call.args[0], &call.args[1])?,
    };
    Ok(Value { sql: choose(equal, Sql::null(), &value), nullable: true, ..value })
}

/// GREATEST or LEAST. Whether the server's skip NULL depends on a setting.
pub(super) fn extreme(call: &Call) -> Rendered<Value> {
    let values = alike(call.values()?, call.to)?;
    let key = |value: &Value| match value.ty {
        Type::Float32 | Type::Float64 => float::sort_key(value),
        Type::Bool => to("UInt8", value),
        _ => value.sql.clone(),
    };
    // A NULL is replaced by any argument that is not.
    let filled = |value: &Value| match value.nullable {
        true => Sql::call("coalesce", [value].into_iter().chain(&values).map(key)),
        false => key(value),
    };
    let found = Sql::call(call.name, values.iter().map(filled));
    let sql = match values[0].ty {
        Type::Float32 | Type::Float64 => float::from_sort_key(&found, call.to),
        Type::Bool => to("Bool", found),
        _ => found,
    };
    Ok(Value { sql, nullable: values.iter().all(|value| value.nullable), ..values[0].clone() })
}

/// In one server type. For several the server would pick a wider one, or a Variant.
fn alike(values: Vec<Value>, to: &DataType) -> Rendered<Vec<Value>> {
    values.iter().all(|value| value.data_type == *to).or_types()?;
    let digits = |value: &Value| {
        if let Type::Decimal { precision: precision @ ..=76, .. } = value.ty { Some(precision) } else { None }
    };
    match values.iter().map(digits).collect::<Option<Vec<_>>>().and_then(|digits| digits.into_iter().max()) {
        Some(digits) => {
            values.iter().map(|value| decimal::reshape(value, digits, value.ty.scale()).or_types()).collect()
        }
        None => values.into_iter().map(Value::plain).collect(),
    }
}
