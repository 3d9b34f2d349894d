//! Functions whose result can be far larger than their arguments. They ask for room before they build it.

use std::sync::Arc;

use arrow::array::{Array, AsArray};
use arrow::compute::cast;
use arrow::compute::kernels::length::length;
use arrow::datatypes::{DataType, Int64Type, IntervalMonthDayNanoType, TimeUnit};
use datafusion::common::Result;
use datafusion::logical_expr::{ColumnarValue, ScalarFunctionArgs, ScalarUDF};
use datafusion::prelude::SessionContext;

use super::super::memory;
use crate::datafusion::patched::{Patch, Patched};

const NAMES: [&str; 8] =
    ["repeat", "lpad", "rpad", "replace", "array_repeat", "array_resize", "range", "generate_series"];
const NANOS_IN_A_DAY: f64 = 86_400e9;
const ELEMENT_BYTES: f64 = 8.0;

pub(in crate::datafusion) fn guard_functions(context: &SessionContext) {
    let state = context.state();
    for stock in NAMES.iter().filter_map(|name| state.scalar_functions().get(*name)) {
        context.register_udf(Arc::unwrap_or_clone(Growing.on(stock.clone())));
    }
}

/// DataFusion's own function, if this is a guarded one.
pub(in crate::datafusion) fn unguarded(function: &Arc<ScalarUDF>) -> &Arc<ScalarUDF> {
    function.inner().downcast_ref::<Patched<Growing>>().map_or(function, |guarded| &guarded.stock)
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Growing;

impl Patch for Growing {
    fn invoke(stock: &ScalarUDF, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let sizes = call.args.iter().map(sizes).collect::<Result<Vec<_>>>()?;
        let bytes = (0..call.number_rows).map(|row| {
            // A constant has one size for all rows.
            let size = |argument: usize| sizes.get(argument).and_then(|all| all.get(row).or(all.first())).copied();
            let [first, second, third] = [0, 1, 2].map(size);
            let bytes = match (stock.name(), first.unwrap_or(0.0), second) {
                ("repeat", text, Some(count)) => text * count,
                ("lpad" | "rpad", _, Some(characters)) => characters,
                ("replace", text, Some(from)) => text / from.max(1.0) * third.unwrap_or(0.0),
                ("array_repeat", _, Some(count)) => count * bytes_in_a_row(&call.args[0]),
                ("array_resize", _, Some(count)) => count * ELEMENT_BYTES,
                (_, stop, None) => stop * ELEMENT_BYTES,
                (_, start, Some(stop)) => (stop - start) / third.unwrap_or(1.0) * ELEMENT_BYTES,
            };
            if bytes.is_finite() { bytes.max(0.0) } else { 0.0 }
        });
        memory::check_room(bytes.sum::<f64>() as usize, stock.name())?;
        stock.invoke_with_args(call)
    }
}

fn bytes_in_a_row(argument: &ColumnarValue) -> f64 {
    argument.to_array(1).map_or(0.0, |array| super::row_bytes::on_average(&array) as f64)
}

/// The bytes of text, the value of an integer, and the nanoseconds of a time. NULL is NaN, and other types have none.
fn sizes(argument: &ColumnarValue) -> Result<Vec<f64>> {
    let array = argument.to_array(1)?;
    let (counts, unit) = match array.data_type() {
        text if text.is_string() => (length(&array)?, 1.0),
        integer if integer.is_integer() => (array, 1.0),
        DataType::Timestamp(TimeUnit::Nanosecond, _) => (array, 1.0),
        DataType::Date32 => (array, NANOS_IN_A_DAY),
        _ => {
            let spans = array.as_primitive_opt::<IntervalMonthDayNanoType>().into_iter().flat_map(|all| all.values());
            let nanos = |days: f64, nanos: i64| days * NANOS_IN_A_DAY + nanos as f64;
            let days = |months: i32, days: i32| f64::from(months) * 30.0 + f64::from(days);
            return Ok(spans.map(|span| nanos(days(span.months, span.days), span.nanoseconds)).collect());
        }
    };
    let counts = cast(&counts, &DataType::Int64)?;
    let size = |count: Option<i64>| count.map_or(f64::NAN, |count| count as f64 * unit);
    Ok(counts.as_primitive::<Int64Type>().iter().map(size).collect())
}
