//! DataFusion's `percentile_cont` cuts the weight between two values to six digits. Here it has all of them.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray, Float64Array, RecordBatch};
use arrow::compute::cast;
use arrow::datatypes::{DataType, FieldRef, Float64Type, Schema};
use datafusion::common::tree_node::Transformed;
use datafusion::common::{Result, ScalarValue};
use datafusion::functions_aggregate::percentile_cont::PercentileCont;
use datafusion::logical_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion::logical_expr::{
    Accumulator, AggregateUDF, AggregateUDFImpl, EmitTo, Expr, GroupsAccumulator, LogicalPlan, Signature,
    WindowFunctionDefinition,
};

use crate::datafusion::hooks::Rewritten;
use crate::datafusion::steps::map_values;

pub(super) fn keep_digits(step: LogicalPlan) -> Rewritten {
    if !matches!(step, LogicalPlan::Aggregate(_) | LogicalPlan::Window(_)) {
        return Ok(Transformed::no(step));
    }
    map_values(step, |mut expr| {
        let function = match &mut expr {
            Expr::AggregateFunction(call) => Some(&mut call.func),
            Expr::WindowFunction(call) => match &mut call.fun {
                WindowFunctionDefinition::AggregateUDF(function) => Some(function),
                WindowFunctionDefinition::WindowUDF(_) => None,
            },
            _ => None,
        };
        let replaced = function.and_then(|function| Percentile::instead_of(function).map(|ours| *function = ours));
        Ok(Transformed::new_transformed(expr, replaced.is_some()))
    })
}

/// DataFusion's function collects the values, and this one picks among them.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(in crate::datafusion) struct Percentile {
    stock: Arc<AggregateUDF>,
}

impl Percentile {
    /// Nothing unless `stock` is DataFusion's `percentile_cont`.
    pub(in crate::datafusion) fn instead_of(stock: &Arc<AggregateUDF>) -> Option<Arc<AggregateUDF>> {
        let ours = || Arc::new(AggregateUDF::new_from_impl(Self { stock: stock.clone() }));
        stock.inner().is::<PercentileCont>().then(ours)
    }
}

impl AggregateUDFImpl for Percentile {
    fn name(&self) -> &str {
        self.stock.name()
    }

    fn signature(&self) -> &Signature {
        self.stock.signature()
    }

    fn return_type(&self, types: &[DataType]) -> Result<DataType> {
        self.stock.return_type(types)
    }

    fn state_fields(&self, arguments: StateFieldsArgs) -> Result<Vec<FieldRef>> {
        self.stock.state_fields(arguments)
    }

    fn supports_within_group_clause(&self) -> bool {
        true
    }

    fn accumulator(&self, arguments: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        let values = self.stock.accumulator(arguments.clone())?;
        if arguments.expr_fields[0].data_type().is_null() {
            return Ok(values);
        }
        Ok(Box::new(PercentilePicker::new(values, &arguments)?))
    }

    fn groups_accumulator_supported(&self, arguments: AccumulatorArgs) -> bool {
        self.stock.groups_accumulator_supported(arguments)
    }

    fn create_groups_accumulator(&self, arguments: AccumulatorArgs) -> Result<Box<dyn GroupsAccumulator>> {
        let values = self.stock.create_groups_accumulator(arguments.clone())?;
        Ok(Box::new(PercentilePicker::new(values, &arguments)?))
    }
}

#[derive(Debug)]
struct PercentilePicker<Values> {
    values: Values,
    /// Of the values in ascending order.
    share: f64,
    is_distinct: bool,
    data_type: DataType,
}

impl<Values> PercentilePicker<Values> {
    fn new(values: Values, arguments: &AccumulatorArgs) -> Result<Self> {
        let share = arguments.exprs[1].evaluate(&RecordBatch::new_empty(Schema::empty().into()))?.into_array(1)?;
        let share = cast(&share, &DataType::Float64)?.as_primitive::<Float64Type>().value(0);
        let descends = arguments.order_bys.first().is_some_and(|key| key.options.descending);
        Ok(Self {
            values,
            share: if descends { 1.0 - share } else { share },
            is_distinct: arguments.is_distinct,
            data_type: arguments.return_type().clone(),
        })
    }

    /// One result for each list of values.
    fn pick(&self, lists: &ArrayRef) -> Result<ArrayRef> {
        let lists = lists.as_list::<i32>();
        let mut values = cast(lists.values(), &DataType::Float64)?.as_primitive::<Float64Type>().values().to_vec();
        let spans = lists.offsets().windows(2).map(|ends| ends[0] as usize..ends[1] as usize);
        let results: Float64Array = spans.map(|span| percentile(&mut values[span], self.share)).collect();
        Ok(cast(&results, &self.data_type)?)
    }
}

fn percentile(values: &mut [f64], share: f64) -> Option<f64> {
    let index = share * values.len().checked_sub(1)? as f64;
    let (_, &mut low, above) = values.select_nth_unstable_by(index as usize, f64::total_cmp);
    Some(match above.iter().copied().min_by(f64::total_cmp) {
        Some(high) if index.fract() > 0.0 => low + (high - low) * index.fract(),
        _ => low,
    })
}

impl Accumulator for PercentilePicker<Box<dyn Accumulator>> {
    fn update_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        self.values.update_batch(values)
    }

    fn retract_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        self.values.retract_batch(values)
    }

    fn supports_retract_batch(&self) -> bool {
        self.values.supports_retract_batch()
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> Result<()> {
        self.values.merge_batch(states)
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        self.values.state()
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        let state = self.values.state()?.iter().map(ScalarValue::to_array).collect::<Result<Vec<_>>>()?;
        // Asking for the state has taken the values out, and a window goes on with them.
        if !self.is_distinct {
            self.values.merge_batch(&state)?;
        }
        ScalarValue::try_from_array(&self.pick(&state[0])?, 0)
    }

    fn size(&self) -> usize {
        self.values.size()
    }
}

impl GroupsAccumulator for PercentilePicker<Box<dyn GroupsAccumulator>> {
    fn update_batch(
        &mut self,
        values: &[ArrayRef],
        groups: &[usize],
        filter: Option<&BooleanArray>,
        group_count: usize,
    ) -> Result<()> {
        self.values.update_batch(values, groups, filter, group_count)
    }

    fn merge_batch(&mut self, states: &[ArrayRef], groups: &[usize], group_count: usize) -> Result<()> {
        self.values.merge_batch(states, groups, group_count)
    }

    fn convert_to_state(&self, values: &[ArrayRef], filter: Option<&BooleanArray>) -> Result<Vec<ArrayRef>> {
        self.values.convert_to_state(&values[..1], filter)
    }

    fn state(&mut self, emit_to: EmitTo) -> Result<Vec<ArrayRef>> {
        self.values.state(emit_to)
    }

    fn evaluate(&mut self, emit_to: EmitTo) -> Result<ArrayRef> {
        let state = self.values.state(emit_to)?;
        self.pick(&state[0])
    }

    fn size(&self) -> usize {
        self.values.size()
    }
}

#[cfg(test)]
mod tests {
    #[tokio::test]
    async fn datafusion_cuts_the_weight() {
        let sql = "SELECT percentile_cont(0.0000005) WITHIN GROUP (ORDER BY v) FROM (VALUES (0), (2000000)) t(v)";
        super::super::plain::assert_wrong(sql, "1.0").await;
    }
}
