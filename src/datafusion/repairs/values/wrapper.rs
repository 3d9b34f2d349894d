//! Functions of one argument that a repair puts around an expression. Most leave its name as it is.

use std::borrow::Cow;
use std::fmt::{self, Debug, Formatter};
use std::hash::{Hash, Hasher};
use std::sync::{Arc, OnceLock};

use arrow::array::{ArrayRef, AsArray, StringArray};
use arrow::datatypes::{DataType, FieldRef};
use datafusion::common::utils::take_function_args;
use datafusion::common::{Result, ScalarValue};
use datafusion::logical_expr::expr::ScalarFunction;
use datafusion::logical_expr::{
    ColumnarValue, Expr, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};

use super::scope::as_call;

/// Around a cast that was added while SQL was planned, by types that may still change.
pub(super) static PROVISIONAL: Wrapper = Wrapper::new("arrowhouse_provisional");

pub(crate) struct Wrapper {
    name: &'static str,
    volatility: Volatility,
    result_type: fn(&DataType) -> DataType,
    compute: fn(ArrayRef) -> Result<ArrayRef>,
    column_name: fn(&Expr) -> String,
    function: OnceLock<Arc<ScalarUDF>>,
}

impl Wrapper {
    /// One that gives its argument.
    pub(super) const fn new(name: &'static str) -> Self {
        Self {
            name,
            volatility: Volatility::Immutable,
            result_type: DataType::clone,
            compute: Ok,
            column_name: |argument| argument.schema_name().to_string(),
            function: OnceLock::new(),
        }
    }

    pub(super) const fn computing(
        mut self,
        result_type: fn(&DataType) -> DataType,
        compute: fn(ArrayRef) -> Result<ArrayRef>,
    ) -> Self {
        self.result_type = result_type;
        self.compute = compute;
        self
    }

    /// One that can be a join's key needs a name that its column does not have.
    pub(super) const fn naming(mut self, column_name: fn(&Expr) -> String) -> Self {
        self.column_name = column_name;
        self
    }

    pub(super) const fn volatile(mut self) -> Self {
        self.volatility = Volatility::Volatile;
        self
    }

    pub(super) fn name(&self) -> &'static str {
        self.name
    }

    pub(super) fn function(&'static self) -> Arc<ScalarUDF> {
        let create = || Arc::new(Function { wrapper: self, signature: Signature::any(1, self.volatility) }.into());
        self.function.get_or_init(create).clone()
    }

    pub(super) fn around(&'static self, argument: Expr) -> Expr {
        Expr::ScalarFunction(ScalarFunction::new_udf(self.function(), vec![argument]))
    }

    pub(super) fn wrap(&'static self, expr: &mut Expr) {
        *expr = self.around(std::mem::take(expr));
    }

    /// The argument, if `expr` is a call of this function.
    pub(crate) fn argument<'a>(&self, expr: &'a Expr) -> Option<&'a Expr> {
        let (name, arguments) = as_call(expr)?;
        arguments.first().filter(|_| name == self.name)
    }

    /// Replaces a call of this function by its argument. Tells whether there was one.
    pub(super) fn strip(&self, expr: &mut Expr) -> bool {
        let argument = match expr {
            Expr::ScalarFunction(call) if call.name() == self.name => call.args.pop(),
            _ => None,
        };
        argument.map(|argument| *expr = argument).is_some()
    }
}

/// The computation of a wrapper that changes each text, and gives `Utf8`.
pub(super) fn map_texts(texts: ArrayRef, change: impl Fn(&str) -> Result<Cow<'_, str>>) -> Result<ArrayRef> {
    let texts = arrow::compute::cast(&texts, &DataType::Utf8)?;
    let changed = texts.as_string::<i32>().iter().map(|text| text.map(&change).transpose());
    Ok(Arc::new(changed.collect::<Result<StringArray>>()?))
}

struct Function {
    wrapper: &'static Wrapper,
    signature: Signature,
}

impl ScalarUDFImpl for Function {
    fn name(&self) -> &str {
        self.wrapper.name
    }

    fn schema_name(&self, args: &[Expr]) -> Result<String> {
        let [argument] = take_function_args(self.name(), args)?;
        Ok((self.wrapper.column_name)(argument))
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, types: &[DataType]) -> Result<DataType> {
        let [argument] = take_function_args(self.name(), types)?;
        Ok((self.wrapper.result_type)(argument))
    }

    fn return_field_from_args(&self, args: ReturnFieldArgs) -> Result<FieldRef> {
        let [field] = take_function_args(self.name(), args.arg_fields)?;
        Ok(Arc::new(field.as_ref().clone().with_data_type((self.wrapper.result_type)(field.data_type()))))
    }

    fn invoke_with_args(&self, args: ScalarFunctionArgs) -> Result<ColumnarValue> {
        Ok(match take_function_args(self.name(), args.args)? {
            [ColumnarValue::Array(array)] => (self.wrapper.compute)(array)?.into(),
            [ColumnarValue::Scalar(scalar)] => {
                ScalarValue::try_from_array(&(self.wrapper.compute)(scalar.to_array()?)?, 0)?.into()
            }
        })
    }
}

impl PartialEq for Function {
    fn eq(&self, other: &Self) -> bool {
        self.name() == other.name()
    }
}

impl Eq for Function {}

impl Hash for Function {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name().hash(state);
    }
}

impl Debug for Function {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
