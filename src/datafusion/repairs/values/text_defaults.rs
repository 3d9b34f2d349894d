//! DataFusion's `coalesce` finds no type for a date or a timestamp beside text, as in `coalesce(day, '2024-01-01')`.

use std::sync::Arc;

use arrow::datatypes::{DataType, FieldRef};
use datafusion::common::Result;
use datafusion::functions::core::coalesce::CoalesceFunc;
use datafusion::logical_expr::simplify::{ExprSimplifyResult, SimplifyContext};
use datafusion::logical_expr::{
    ColumnarValue, Documentation, Expr, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature,
};

pub(super) fn coalesce() -> Arc<ScalarUDF> {
    Arc::new(Coalesce(CoalesceFunc::new()).into())
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Coalesce(CoalesceFunc);

impl ScalarUDFImpl for Coalesce {
    fn coerce_types(&self, types: &[DataType]) -> Result<Vec<DataType>> {
        let time = types.iter().find(|own| matches!(own, DataType::Date32 | DataType::Timestamp(..)));
        let as_time = |own: &DataType| time.filter(|_| own.is_string()).unwrap_or(own).clone();
        self.0.coerce_types(&types.iter().map(as_time).collect::<Vec<_>>())
    }

    fn name(&self) -> &str {
        self.0.name()
    }

    fn signature(&self) -> &Signature {
        self.0.signature()
    }

    fn return_type(&self, types: &[DataType]) -> Result<DataType> {
        self.0.return_type(types)
    }

    fn return_field_from_args(&self, args: ReturnFieldArgs) -> Result<FieldRef> {
        self.0.return_field_from_args(args)
    }

    fn simplify(&self, args: Vec<Expr>, context: &SimplifyContext) -> Result<ExprSimplifyResult> {
        self.0.simplify(args, context)
    }

    fn invoke_with_args(&self, args: ScalarFunctionArgs) -> Result<ColumnarValue> {
        self.0.invoke_with_args(args)
    }

    fn conditional_arguments<'a>(&self, args: &'a [Expr]) -> Option<(Vec<&'a Expr>, Vec<&'a Expr>)> {
        self.0.conditional_arguments(args)
    }

    fn short_circuits(&self) -> bool {
        self.0.short_circuits()
    }

    fn documentation(&self) -> Option<&Documentation> {
        self.0.documentation()
    }
}

#[cfg(test)]
mod tests {
    #[tokio::test]
    async fn datafusion_finds_no_type() {
        let sql = "SELECT coalesce(DATE '2024-01-01', '2024-01-02')";
        assert!(super::super::unrepaired(sql).await.contains("coercion failed"));
    }
}
