//! DataFusion's grouped `min` and `max` of floats give any value of a group that has a NaN, and miss an infinity that
//! is alone in its group. Here they order floats as a sort does, and as they do without groups.

use std::cmp::Ordering;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray, Float64Array};
use arrow::compute::{cast, nullif};
use arrow::datatypes::{DataType, Float64Type};
use datafusion::common::Result;
use datafusion::common::tree_node::Transformed;
use datafusion::functions_aggregate::min_max::{Max, Min};
use datafusion::logical_expr::expr::AggregateFunction;
use datafusion::logical_expr::function::AccumulatorArgs;
use datafusion::logical_expr::utils::AggregateOrderSensitivity;
use datafusion::logical_expr::{
    Accumulator, AggregateUDF, AggregateUDFImpl, EmitTo, Expr, ExprSchemable, GroupsAccumulator, LogicalPlan, Signature,
};

use crate::datafusion::hooks::Rewritten;
use crate::datafusion::steps::map_values;

pub(super) fn order_totally(step: LogicalPlan) -> Rewritten {
    let schema = match &step {
        LogicalPlan::Aggregate(aggregate) if !aggregate.group_expr.is_empty() => aggregate.input.schema().clone(),
        _ => return Ok(Transformed::no(step)),
    };
    map_values(step, |expr| match expr {
        Expr::AggregateFunction(ref call) if expr.get_type(&schema)?.is_floating() => {
            let Some(func) = Extreme::instead_of(&call.func) else { return Ok(Transformed::no(expr)) };
            let call = AggregateFunction { func, params: call.params.clone() };
            Ok(Transformed::yes(Expr::AggregateFunction(call)))
        }
        other => Ok(Transformed::no(other)),
    })
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub(in crate::datafusion) struct Extreme {
    stock: Arc<AggregateUDF>,
    /// How a better value compares with the best so far.
    wanted: Ordering,
}

impl Extreme {
    /// Nothing unless `stock` is DataFusion's `min` or `max`.
    pub(in crate::datafusion) fn instead_of(stock: &Arc<AggregateUDF>) -> Option<Arc<AggregateUDF>> {
        let wanted = match stock.inner() {
            function if function.is::<Min>() => Ordering::Less,
            function if function.is::<Max>() => Ordering::Greater,
            _ => return None,
        };
        Some(Arc::new(AggregateUDF::new_from_impl(Self { stock: stock.clone(), wanted })))
    }
}

impl AggregateUDFImpl for Extreme {
    fn name(&self) -> &str {
        self.stock.name()
    }

    fn signature(&self) -> &Signature {
        self.stock.signature()
    }

    fn coerce_types(&self, types: &[DataType]) -> Result<Vec<DataType>> {
        self.stock.coerce_types(types)
    }

    fn return_type(&self, types: &[DataType]) -> Result<DataType> {
        self.stock.return_type(types)
    }

    fn order_sensitivity(&self) -> AggregateOrderSensitivity {
        self.stock.order_sensitivity()
    }

    fn accumulator(&self, arguments: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        self.stock.accumulator(arguments)
    }

    fn groups_accumulator_supported(&self, _: AccumulatorArgs) -> bool {
        true
    }

    fn create_groups_accumulator(&self, arguments: AccumulatorArgs) -> Result<Box<dyn GroupsAccumulator>> {
        Ok(Box::new(Extremes { best: Vec::new(), wanted: self.wanted, data_type: arguments.return_type().clone() }))
    }
}

struct Extremes {
    best: Vec<Option<f64>>,
    wanted: Ordering,
    data_type: DataType,
}

impl GroupsAccumulator for Extremes {
    fn update_batch(
        &mut self,
        values: &[ArrayRef],
        groups: &[usize],
        filter: Option<&BooleanArray>,
        group_count: usize,
    ) -> Result<()> {
        self.merge_batch(&self.convert_to_state(values, filter)?, groups, group_count)
    }

    fn merge_batch(&mut self, values: &[ArrayRef], groups: &[usize], group_count: usize) -> Result<()> {
        self.best.resize(group_count, None);
        let values = cast(&values[0], &DataType::Float64)?;
        for (value, group) in values.as_primitive::<Float64Type>().iter().zip(groups) {
            let best = &mut self.best[*group];
            if value.is_some_and(|value| best.is_none_or(|best| value.total_cmp(&best) == self.wanted)) {
                *best = value;
            }
        }
        Ok(())
    }

    fn convert_to_state(&self, values: &[ArrayRef], filter: Option<&BooleanArray>) -> Result<Vec<ArrayRef>> {
        let Some(filter) = filter else { return Ok(values.to_vec()) };
        let left_out: BooleanArray = filter.iter().map(|passes| Some(passes != Some(true))).collect();
        Ok(vec![nullif(&values[0], &left_out)?])
    }

    fn evaluate(&mut self, emit_to: EmitTo) -> Result<ArrayRef> {
        Ok(cast(&Float64Array::from(emit_to.take_needed(&mut self.best)), &self.data_type)?)
    }

    fn state(&mut self, emit_to: EmitTo) -> Result<Vec<ArrayRef>> {
        Ok(vec![self.evaluate(emit_to)?])
    }

    fn size(&self) -> usize {
        self.best.capacity() * size_of::<Option<f64>>()
    }
}

#[cfg(test)]
mod tests {
    #[tokio::test]
    async fn datafusion_loses_nan_in_a_group() {
        let sql = "SELECT max(CAST(v AS DOUBLE)) FROM (VALUES (1, 'NaN'), (1, '1')) t(k, v) GROUP BY k";
        super::super::plain::assert_wrong(sql, "NaN").await;
    }
}
