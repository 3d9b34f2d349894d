//! Covariance and the regressions, over the rows in which neither argument is NULL.

use arrow::datatypes::DataType;

use super::super::super::reason::{OrLocal, Rendered};
use super::super::super::tree::Comparison::{Eq, Lt};
use super::super::super::tree::{Sql, call, choose, to};
use super::super::super::value::{Condition, Operand, Value, float};
use super::Aggregation;
use crate::types::Type;

/// Each is without NULL, and means nothing for a group without pairs.
pub(super) struct Moments {
    pub count: Sql,
    pub mean_x: Sql,
    pub mean_y: Sql,
    pub variance_x: Sql,
    pub variance_y: Sql,
    pub covariance: Sql,
}

impl Moments {
    fn of(call: &Aggregation) -> Rendered<Self> {
        let [y, x] = &call.arguments[..] else { return None.or_types() };
        let is_pair = Condition::all([y.is_null(false), x.is_null(false)].into_iter().chain(call.filter.clone()));
        let paired = |operand: &Operand| {
            let value = Some(operand.clone().value()?).filter(|value| value.data_type == DataType::Float64);
            Ok(choose(&is_pair, float::unhidden(&value.filter(|_| !call.distinct).or_types()?.sql), Sql::null()))
        };
        let (y, x): (Sql, Sql) = (paired(y)?, paired(x)?);
        let over_rows = |aggregate: Sql| call!("ifNull", call.over_rows(aggregate), 0);
        // Where partial results are merged, the mean of a constant can be rounded.
        let variance = |value: &Sql| {
            let [least, most] = ["min", "max"].map(|end| over_rows(call!(end, value)));
            let spread = over_rows(call!("varPopStable", value));
            choose(least.is(Eq, most).and(!call!("isNaN", &spread)), to("Float64", 0), spread)
        };
        Ok(Self {
            count: over_rows(call!("count", &x)),
            mean_x: over_rows(call!("avg", &x)),
            mean_y: over_rows(call!("avg", &y)),
            variance_x: variance(&x),
            variance_y: variance(&y),
            covariance: over_rows(call!("covarPopStable", x, y)),
        })
    }

    /// NULL where `x` does not vary.
    pub(super) fn slope(&self) -> Sql {
        &self.covariance / call!("nullIf", &self.variance_x, 0)
    }
}

/// NULL for fewer than `least` pairs.
pub(super) fn statistic(call: &Aggregation, least: u8, compute: fn(&Moments) -> Sql) -> Rendered<Value> {
    let moments = Moments::of(call)?;
    let sql = choose(moments.count.is(Lt, least), Sql::null(), to("Float64", compute(&moments)));
    Ok(Value::new(sql, Type::Float64, call.to.clone(), true))
}

pub(super) fn count(call: &Aggregation) -> Rendered<Value> {
    Value::typed(to("UInt64", Moments::of(call)?.count), &call.to, false).or_types()
}
