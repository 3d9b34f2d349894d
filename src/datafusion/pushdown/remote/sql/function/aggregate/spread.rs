//! Variance and deviation. Both engines use Welford's method, whose last digits depend on the order of the rows.

use arrow::datatypes::DataType;

use super::super::super::reason::{OrLocal, Rendered};
use super::super::super::tree::{Comparison, Sql, call, choose, to};
use super::super::super::value::Value;
use super::{Aggregation, Rows};
use crate::types::Type;

pub(super) fn variance(call: &Aggregation, of_sample: bool) -> Rendered<Value> {
    let (value, count) = (call.argument()?, call.count()?);
    (value.data_type == DataType::Float64 && !call.distinct).or_types()?;
    let variance = call.apply(if of_sample { "varSampStable" } else { "varPopStable" }, &value, Type::Float64);
    let sql = match (of_sample, &call.rows) {
        (true, _) => choose(count.is(Comparison::Lt, 2), Sql::null(), &variance),
        // In a group, the variance of one NaN or infinity is NaN. The server's is 0.
        (false, Rows::Group | Rows::GroupOfSet) => {
            let only = call.apply("any", &value, Type::Float64).sql;
            choose(count.is(Comparison::Eq, 1), call!("minus", &only, &only), &variance)
        }
        (false, _) => choose(count.is(Comparison::Eq, 1), to("Float64", 0), &variance),
    };
    Ok(Value { sql, nullable: true, ..variance })
}

pub(super) fn deviation(call: &Aggregation, of_sample: bool) -> Rendered<Value> {
    let variance = variance(call, of_sample)?;
    Ok(variance.with_sql(call!("sqrt", &variance)))
}
