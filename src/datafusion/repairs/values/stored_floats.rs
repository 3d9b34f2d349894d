//! DataFusion casts a float to a decimal by its binary value, and one that is too large for 32 bits to infinity. Here an
//! `INSERT` stores the digits that the float prints as, and refuses the overflow.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, StringArray};
use arrow::compute::cast;
use arrow::datatypes::{DECIMAL256_MAX_SCALE, DataType, Float32Type, Float64Type};
use datafusion::common::{Result, exec_err};
use datafusion::logical_expr::{Expr, LogicalPlan};

use super::scope::Scope;
use super::wrapper::Wrapper;

/// The shortest text that gives a float back.
pub(super) static SHORTEST: Wrapper = Wrapper::new("arrowhouse_digits").computing(|_| DataType::Utf8, digits);
pub(super) static SINGLE: Wrapper = Wrapper::new("arrowhouse_single").computing(|_| DataType::Float32, narrow);

fn digits(floats: ArrayRef) -> Result<ArrayRef> {
    let texts: StringArray = match floats.as_primitive_opt::<Float32Type>() {
        Some(singles) => singles.iter().map(|single| single.map(plain)).collect(),
        None => {
            cast(&floats, &DataType::Float64)?.as_primitive::<Float64Type>().iter().map(|it| it.map(plain)).collect()
        }
    };
    Ok(Arc::new(texts))
}

/// Arrow parses no exponent, and no more digits after the point than a decimal can have.
fn plain(float: impl ToString) -> String {
    let mut text = float.to_string();
    if let Some(point) = text.find('.') {
        text.truncate(point + 1 + DECIMAL256_MAX_SCALE as usize);
    }
    text
}

fn narrow(floats: ArrayRef) -> Result<ArrayRef> {
    let doubles = cast(&floats, &DataType::Float64)?;
    let overflows = |double: &f64| double.is_finite() && (*double as f32).is_infinite();
    match doubles.as_primitive::<Float64Type>().iter().flatten().find(overflows) {
        Some(double) => exec_err!("{double:e} is out of range for Float32"),
        None => Ok(cast(&doubles, &DataType::Float32)?),
    }
}

/// Repairs the casts that give an `INSERT` its columns.
pub(super) fn repair(rows: &mut Arc<LogicalPlan>) {
    match Arc::make_mut(rows) {
        LogicalPlan::Projection(projection) => {
            let scope = Scope { schema: projection.input.schema(), inputs: &[] };
            projection.expr.iter_mut().for_each(|expr| in_cast(expr, &scope));
            repair(&mut projection.input);
        }
        LogicalPlan::Values(values) => {
            let scope = Scope { schema: &values.schema, inputs: &[] };
            values.values.iter_mut().flatten().for_each(|cell| in_cast(cell, &scope));
        }
        _ => {}
    }
}

fn in_cast(expr: &mut Expr, scope: &Scope) {
    match expr {
        Expr::Alias(alias) => in_cast(&mut alias.expr, scope),
        Expr::Cast(cast) => match (scope.type_of(&cast.expr), cast.field.data_type()) {
            (DataType::Float64, DataType::Float32) => SINGLE.wrap(&mut cast.expr),
            (from, to) if from.is_floating() && to.is_decimal() => SHORTEST.wrap(&mut cast.expr),
            _ => {}
        },
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    #[tokio::test]
    async fn datafusion_casts_the_binary_value() {
        assert_eq!(super::super::unrepaired("SELECT CAST(1.005 AS DECIMAL(10, 2))").await, "1.00");
    }
}
