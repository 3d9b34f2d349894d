//! Calls of aggregates and of window functions.

use arrow::compute::SortOptions;
use arrow::datatypes::DataType;
use datafusion::logical_expr::expr::{AggregateFunction, AggregateFunctionParams, NullTreatment, WindowFunction};
use datafusion::logical_expr::{AggregateUDF, Expr, SortExpr, WindowFunctionDefinition};

use super::super::compute::keys::{self, SortKey};
use super::super::function::aggregate::{self, Aggregation, Rows};
use super::super::function::server::ServerFunction;
use super::super::function::window::{self, WindowCall};
use super::super::reason::{OrLocal, Rendered};
use super::super::tree::Window;
use super::super::value::{Value, without_dictionary};
use super::Scope;

impl Scope {
    pub(crate) fn sort_key(&self, key: &SortExpr) -> Rendered<SortKey> {
        SortKey::new(self.expression(&key.expr)?, SortOptions::new(!key.asc, key.nulls_first))
            .map_err(|reason| reason.in_expression(&key.expr))
    }

    /// The value of the call `expr`, whose type is `result`. Its `keys` are the same in all rows of a group.
    pub(crate) fn aggregate(&self, expr: &Expr, result: &DataType, rows: Rows, keys: &[Expr]) -> Rendered<Value> {
        let Expr::AggregateFunction(AggregateFunction { func, params }) = expr else { return None.or_types() };
        let mut params = params.clone();
        params.order_by.retain(|order| !keys.contains(&order.expr) || func.supports_within_group_clause());
        self.aggregation(func, &params, result, rows).map_err(|reason| reason.in_expression(expr))
    }

    fn aggregation(
        &self,
        function: &AggregateUDF,
        params: &AggregateFunctionParams,
        result: &DataType,
        rows: Rows,
    ) -> Rendered<Value> {
        let own = function.inner().downcast_ref::<ServerFunction>();
        let render = own.is_none().then(|| aggregate::renderer(function)).transpose()?;
        let call = Aggregation {
            arguments: if own.is_some() {
                self.renderer().stored_operands(&params.args)?
            } else {
                self.renderer().operands(&params.args)?
            },
            filter: params.filter.as_deref().map(|filter| self.condition(filter)).transpose()?,
            distinct: params.distinct,
            order: params.order_by.iter().map(|key| self.sort_key(key)).collect::<Rendered<_>>()?,
            ignores_nulls: params.null_treatment == Some(NullTreatment::IgnoreNulls),
            rows,
            server: self.server,
            to: without_dictionary(result).clone(),
        };
        own.map_or_else(|| render.or_types()?(&call), |own| own.aggregate(&call))
    }

    /// The value of the window function `expr`, whose type is `result`.
    pub(crate) fn over_window(&self, expr: &Expr, result: &DataType) -> Rendered<Value> {
        let Expr::WindowFunction(call) = expr else { return None.or_types() };
        self.window_call(call, result).map_err(|reason| reason.in_expression(expr))
    }

    fn window_call(&self, WindowFunction { fun, params }: &WindowFunction, result: &DataType) -> Rendered<Value> {
        let partition_key = |expr| {
            let key = self.expression(expr)?;
            keys::equals_by_bits(&key).map(|()| key.sql)
        };
        let order = params.order_by.iter().map(|key| self.sort_key(key)).collect::<Rendered<Vec<_>>>()?;
        let window = Window {
            partition_by: params.partition_by.iter().map(partition_key).collect::<Rendered<_>>()?,
            order_by: order.iter().filter(|key| !key.value.sql.is_constant()).map(SortKey::order).collect(),
            frame: window::frame(&params.window_frame)?,
        };
        (params.null_treatment != Some(NullTreatment::IgnoreNulls) && !params.distinct)
            .or_local("IGNORE NULLS and DISTINCT over a window have no translation")?;
        match fun {
            WindowFunctionDefinition::WindowUDF(function) => {
                let (render, to) = (window::renderer(function)?, without_dictionary(result).clone());
                render(&WindowCall { arguments: self.renderer().operands(&params.args)?, window, to })
            }
            WindowFunctionDefinition::AggregateUDF(function) => {
                let (args, filter) = (params.args.clone(), params.filter.clone());
                let params = AggregateFunctionParams {
                    args,
                    filter,
                    distinct: false,
                    order_by: Vec::new(),
                    null_treatment: None,
                };
                self.aggregation(function, &params, result, Rows::Window(window))
            }
        }
    }
}
