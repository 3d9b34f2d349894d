//! One of DataFusion's scalar functions, with a part of it replaced.

use std::fmt::Debug;
use std::hash::Hash;
use std::sync::Arc;

use arrow::datatypes::{DataType, FieldRef};
use datafusion::common::Result;
use datafusion::logical_expr::simplify::{ExprSimplifyResult, SimplifyContext};
use datafusion::logical_expr::{
    ColumnarValue, Documentation, Expr, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature,
    Volatility,
};

/// The parts that can be replaced. Each is that of `stock` unless it is.
pub(super) trait Patch: Debug + Eq + Hash + Send + Sync + Sized + 'static {
    /// Whether `coerce_types` decides which arguments fit, in the place of the signature of `stock`.
    const HAS_OWN_TYPES: bool = false;

    fn on(self, stock: Arc<ScalarUDF>) -> Arc<ScalarUDF> {
        let signature = Self::HAS_OWN_TYPES.then(|| Signature::user_defined(Volatility::Immutable));
        Arc::new(Patched { stock, signature, patch: self }.into())
    }

    fn coerce_types(stock: &ScalarUDF, types: &[DataType]) -> Result<Vec<DataType>> {
        stock.coerce_types(types)
    }

    fn simplify(stock: &ScalarUDF, args: Vec<Expr>, context: &SimplifyContext) -> Result<ExprSimplifyResult> {
        stock.simplify(args, context)
    }

    fn invoke(stock: &ScalarUDF, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        stock.invoke_with_args(call)
    }
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct Patched<P> {
    pub stock: Arc<ScalarUDF>,
    signature: Option<Signature>,
    patch: P,
}

impl<P: Patch> ScalarUDFImpl for Patched<P> {
    fn signature(&self) -> &Signature {
        self.signature.as_ref().unwrap_or(self.stock.signature())
    }

    fn coerce_types(&self, types: &[DataType]) -> Result<Vec<DataType>> {
        P::coerce_types(&self.stock, types)
    }

    fn simplify(&self, args: Vec<Expr>, context: &SimplifyContext) -> Result<ExprSimplifyResult> {
        P::simplify(&self.stock, args, context)
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        P::invoke(&self.stock, call)
    }

    fn name(&self) -> &str {
        self.stock.name()
    }

    fn aliases(&self) -> &[String] {
        self.stock.aliases()
    }

    fn return_type(&self, types: &[DataType]) -> Result<DataType> {
        self.stock.return_type(types)
    }

    fn return_field_from_args(&self, args: ReturnFieldArgs) -> Result<FieldRef> {
        self.stock.return_field_from_args(args)
    }

    fn conditional_arguments<'a>(&self, args: &'a [Expr]) -> Option<(Vec<&'a Expr>, Vec<&'a Expr>)> {
        self.stock.conditional_arguments(args)
    }

    fn short_circuits(&self) -> bool {
        self.stock.short_circuits()
    }

    fn documentation(&self) -> Option<&Documentation> {
        self.stock.documentation()
    }
}
