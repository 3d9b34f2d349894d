//! DataFusion lets some functions of text take an array, and gives them its printed form: `length([1, 2])` is 6.

use arrow::datatypes::FieldRef;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::Transformed;
use datafusion::common::{DFSchema, DataFusionError, Result, plan_datafusion_err, plan_err};
use datafusion::logical_expr::type_coercion::functions::fields_with_udf;
use datafusion::logical_expr::{Expr, ExprSchemable};

/// It runs before types are coerced, after which such a cast cannot be told from one that was written.
pub(super) fn check(expr: Expr, schema: &DFSchema, _: &ConfigOptions) -> Result<Transformed<Expr>> {
    if let Expr::ScalarFunction(call) = &expr
        && let Some(given) = with_a_nested_one(&call.args, schema)
        && let Ok(taken) = fields_with_udf(&given, call.func.as_ref())
        && given.iter().zip(&taken).any(|(given, taken)| given.data_type().is_nested() && taken.data_type().is_string())
    {
        return match call.name() {
            "character_length" => plan_err!("length takes text: for an array or a map, write cardinality(…)"),
            name => {
                plan_err!("{name} takes text, and not an array, a map or a struct: write an array function or a CAST")
            }
        };
    }
    Ok(Transformed::no(expr))
}

/// With a map or a struct, planning itself fails, and calls that a bug of DataFusion's.
pub(super) fn with_cause(error: DataFusionError) -> DataFusionError {
    if error.to_string().contains("Unavailable default cast for native type String") {
        plan_datafusion_err!(
            "a function of text, such as length, takes no map or struct: cardinality(…) counts entries"
        )
    } else {
        error
    }
}

fn with_a_nested_one(args: &[Expr], schema: &DFSchema) -> Option<Vec<FieldRef>> {
    let fields = args.iter().map(|arg| Some(arg.to_field(schema).ok()?.1)).collect::<Option<Vec<_>>>()?;
    fields.iter().any(|field| field.data_type().is_nested()).then_some(fields)
}
