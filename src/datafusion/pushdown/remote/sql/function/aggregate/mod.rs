//! Aggregate functions. Over a stored column each has its plain form, which projections and short cuts know.

mod ordered;
mod pairs;
mod spread;

use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::functions_aggregate::{
    array_agg, average, bit_and_or_xor, bool_and_or, count, covariance, first_last, median, min_max, percentile_cont,
    regr, stddev, string_agg, sum, variance,
};
use datafusion::logical_expr::AggregateUDF;

use self::pairs::statistic;
use super::super::compute::keys::{self, SortKey};
use super::super::reason::{OrLocal, Rendered};
use super::super::tree::{Comparison, Node, Sql, Window, call, choose, to};
use super::super::value::{Condition, Family, Operand, Value, decimal, float, server_type};
use super::Server;
use crate::protocol::release::Feature;
use crate::types::Type;

/// The most digits with which DataFusion adds up the terms of an average in 128 bits.
const NARROW_AVERAGE_DIGITS: u8 = 25;

type BuiltIn = fn() -> Arc<AggregateUDF>;
type Render = fn(&Aggregation) -> Rendered<Value>;

/// They are known by identity, since a session can register another function under a built-in name.
pub(crate) const AGGREGATES: &[(BuiltIn, Render)] = &[
    (count::count_udaf, |call| Ok(Value::new(to("Int64", call.count()?), Type::int(8), call.to.clone(), false))),
    (sum::sum_udaf, Aggregation::sum),
    (average::avg_udaf, Aggregation::average),
    (min_max::min_udaf, |call| call.extreme("min", "argMinOrNull")),
    (min_max::max_udaf, |call| call.extreme("max", "argMaxOrNull")),
    (bool_and_or::bool_and_udaf, |call| call.extreme("min", "argMinOrNull")),
    (bool_and_or::bool_or_udaf, |call| call.extreme("max", "argMaxOrNull")),
    (bit_and_or_xor::bit_and_udaf, |call| call.bits("groupBitAnd")),
    (bit_and_or_xor::bit_or_udaf, |call| call.bits("groupBitOr")),
    (first_last::first_value_udaf, |call| ordered::first(call, false)),
    (first_last::last_value_udaf, |call| ordered::first(call, true)),
    (median::median_udaf, ordered::median),
    (percentile_cont::percentile_cont_udaf, ordered::percentile),
    (variance::var_samp_udaf, |call| spread::variance(call, true)),
    (variance::var_pop_udaf, |call| spread::variance(call, false)),
    (stddev::stddev_udaf, |call| spread::deviation(call, true)),
    (stddev::stddev_pop_udaf, |call| spread::deviation(call, false)),
    (covariance::covar_pop_udaf, |call| statistic(call, 1, |it| it.covariance.clone())),
    (covariance::covar_samp_udaf, |call| statistic(call, 2, |it| &it.covariance * &it.count / (&it.count - 1))),
    (regr::regr_count_udaf, pairs::count),
    (regr::regr_avgx_udaf, |call| statistic(call, 1, |it| it.mean_x.clone())),
    (regr::regr_avgy_udaf, |call| statistic(call, 1, |it| it.mean_y.clone())),
    (regr::regr_sxx_udaf, |call| statistic(call, 1, |it| &it.variance_x * &it.count)),
    (regr::regr_syy_udaf, |call| statistic(call, 1, |it| &it.variance_y * &it.count)),
    (regr::regr_sxy_udaf, |call| statistic(call, 1, |it| &it.covariance * &it.count)),
    (regr::regr_slope_udaf, |call| statistic(call, 2, |it| it.slope())),
    (regr::regr_intercept_udaf, |call| statistic(call, 2, |it| &it.mean_y - it.slope() * &it.mean_x)),
    (regr::regr_r2_udaf, |call| {
        statistic(call, 2, |it| it.slope() * &it.covariance / call!("nullIf", &it.variance_y, 0))
    }),
    (array_agg::array_agg_udaf, ordered::list),
    (string_agg::string_agg_udaf, ordered::joined),
];

/// What one result is computed from.
#[derive(Clone)]
pub(crate) enum Rows {
    /// All rows, which may be none.
    All,
    Group,
    /// A group of one of several grouping sets, which has no rows if the set has no keys.
    GroupOfSet,
    Window(Window),
}

pub(crate) struct Aggregation {
    pub arguments: Vec<Operand>,
    pub filter: Option<Condition>,
    pub distinct: bool,
    pub order: Vec<SortKey>,
    pub ignores_nulls: bool,
    pub rows: Rows,
    pub server: Server,
    /// The type of the result.
    pub to: DataType,
}

pub(crate) fn renderer(function: &AggregateUDF) -> Rendered<Render> {
    let row = AGGREGATES.iter().find(|(known, _)| *known() == *function);
    row.map(|(_, render)| *render).or_local("the server has no aggregate that gives just the same")
}

impl Aggregation {
    /// A call of one of the server's aggregates.
    ///
    /// A computed argument is hidden from the server's rewrites. They move arithmetic out of the aggregate, which changes
    /// how it wraps and rounds, and on older releases `count(if(c, NULL, x))` loses the rows where `c` is NULL.
    pub(super) fn over_rows(&self, call: Sql) -> Sql {
        let is_exposed = |argument: &Sql| !argument.is_column() && argument.arguments_of("identity").is_none();
        let call = match call.node() {
            Node::Call(function, arguments) if matches!(&arguments[..], [only] if is_exposed(only)) => {
                call!(function.clone(), call!("identity", &arguments[0]))
            }
            _ => call,
        };
        match &self.rows {
            Rows::Window(window) => Node::Over(call, Box::new(window.clone())).into(),
            _ => call,
        }
    }

    /// Its first argument, which is NULL in the rows that the filter drops.
    fn argument(&self) -> Rendered<Value> {
        let [argument, ..] = &self.arguments[..] else { return None.or_types() };
        self.filtered(decimal::in_arrow_width(argument.clone().value()?))
    }

    /// The argument before the cast that DataFusion widens it by, if the server widens it alike.
    fn narrow_argument(&self, most_bytes: u8) -> Option<Value> {
        let [Operand::Value(value)] = &self.arguments[..] else { return None };
        let ([wide], Type::Int { bytes, signed }) = (&value.casts[..], &value.ty) else { return None };
        let is_alike =
            *bytes <= most_bytes && (wide.is_floating() || wide.is_signed_integer() == *signed) && !wide.is_decimal();
        self.filtered(value.with_sql(value.sql.clone())).ok().filter(|_| is_alike)
    }

    fn filtered(&self, value: Value) -> Rendered<Value> {
        let value = value.with_sql(float::unhidden(&value.sql).clone());
        let Some(filter) = &self.filter else { return Ok(value) };
        value.is_scalar().or_local("the server has no NULL for an array or a map")?;
        Ok(Value { sql: choose(filter, &value, Sql::null()), nullable: true, ..value })
    }

    /// A UInt64. `ifNull` undoes `aggregate_functions_null_for_empty`, and `count(DISTINCT)` may be approximate.
    fn count(&self) -> Rendered<Sql> {
        let value = match &self.arguments[..] {
            [Operand::Literal(literal)] if !literal.is_null() => self.filtered(Value::byte(to("UInt8", 1)))?,
            [_] => self.argument()?,
            _ => return None.or_local("a count of several arguments has no translation"),
        };
        let count = match value {
            _ if self.distinct && value.family() == Some(Family::Float) => {
                call!("uniqExact", float::bits(&value.sql, &value.data_type))
            }
            _ if self.distinct => keys::equals_by_bits(&value).map(|()| call!("uniqExact", &value))?,
            // 25.8 would count the column's null flags, and then not find them beneath the window.
            Value { nullable: true, .. } if matches!(self.rows, Rows::Window(_)) => {
                call!("count", call!("identity", &value))
            }
            Value { nullable: true, .. } => call!("count", &value),
            _ => call!("count"),
        };
        Ok(call!("ifNull", self.over_rows(count), 0))
    }

    /// Integers wrap in both engines.
    fn sum(&self) -> Rendered<Value> {
        let value = self.narrow_argument(4).filter(|_| self.to.is_integer()).map_or_else(|| self.argument(), Ok)?;
        self.total(&value, matches!(self.to, DataType::Decimal256(..)))
    }

    /// A decimal is added up in 256 bits if `wide`, or else in 128.
    fn total(&self, value: &Value, wide: bool) -> Rendered<Value> {
        let function = if self.distinct { keys::equals_by_bits(value).map(|()| "sumDistinct")? } else { "sum" };
        match (&value.ty, &self.to) {
            (Type::Decimal { precision, scale }, _) if (*precision > 38) == wide => {
                Ok(self.apply(function, value, wide_decimal(wide, *scale)))
            }
            (_, DataType::Decimal128(..) | DataType::Decimal256(..)) => {
                let ty = wide_decimal(wide, value.ty.scale());
                Ok(self.apply(function, &value.with_sql(decimal::in_width(&ty, value, ty.scale()).or_types()?), ty))
            }
            (_, DataType::Int64 | DataType::UInt64 | DataType::Float64) => {
                Ok(self.apply(function, value, server_type(&self.to).or_types()?))
            }
            _ => None.or_types(),
        }
    }

    /// The server's own `avg` of decimals is a float, and that of 64-bit integers wraps.
    fn average(&self) -> Rendered<Value> {
        let value = self.narrow_argument(4).map_or_else(|| self.argument(), Ok)?;
        let (wide, scale) = match (&value.data_type, &self.to) {
            (_, DataType::Float64) => {
                (!self.distinct).or_local("DataFusion merges -0 with 0 in some plans and not in others")?;
                return Ok(self.apply("avg", &value, Type::Float64));
            }
            (DataType::Decimal128(digits, _), DataType::Decimal128(_, scale)) => {
                (*digits > NARROW_AVERAGE_DIGITS, scale)
            }
            (DataType::Decimal256(..), DataType::Decimal256(_, scale)) => (true, scale),
            _ => return None.or_types(),
        };
        let (total, scale) = (self.total(&value, wide)?, u8::try_from(*scale).ok().or_types()?);
        let count = if total.nullable { call!("nullIf", self.count()?, 0) } else { self.count()? };
        let quotient = decimal::in_width(&total.ty, &total, scale).or_types()? / count;
        let ty = wide_decimal(matches!(self.to, DataType::Decimal256(..)), scale);
        Ok(Value { sql: decimal::in_width(&ty, quotient, scale).or_types()?, ty, ..total })
    }

    fn bits(&self, function: &'static str) -> Rendered<Value> {
        let value = self.argument()?;
        (value.data_type.is_integer() && value.data_type == self.to && !self.distinct).or_types()?;
        Ok(self.apply(function, &value, value.ty.clone()))
    }

    fn extreme(&self, function: &'static str, by_key: &'static str) -> Rendered<Value> {
        let value = self.argument()?;
        let key = keys::in_order(&value);
        Ok(match value.family().or_types()? {
            Family::Float => Value::new(self.over_rows(call!(by_key, &value, key)), value.ty, self.to.clone(), true),
            Family::Text if key != value.sql => self.apply(function, &value.with_sql(key), Type::String),
            _ if value.ty == Type::Bool => {
                let extreme = self.apply(function, &value, Type::Bool);
                extreme.with_sql(to("Bool", &extreme))
            }
            _ => self.apply(function, &value, value.ty.clone()),
        })
    }

    /// NULL for a group without values, for which the server would give a default.
    fn apply(&self, function: &'static str, value: &Value, ty: Type) -> Value {
        let may_be_empty = value.nullable || !matches!(self.rows, Rows::Group);
        let hides_from_index =
            matches!(function, "min" | "max") && value.nullable && !self.server.release.has(Feature::NullInKeyBounds);
        let argument = if hides_from_index { call!("identity", value) } else { value.sql.clone() };
        let plain = self.over_rows(call!(function, &argument));
        let sql = match (may_be_empty, value.sql.is_stored(), value.nullable) {
            (false, ..) | (_, true, true) => plain,
            (_, true, false) => choose(self.over_rows(call!("count")).is(Comparison::Eq, 0), Sql::null(), plain),
            _ => self.over_rows(call!(format!("{function}OrNull"), argument)),
        };
        Value::new(sql, ty, self.to.clone(), may_be_empty)
    }
}

fn wide_decimal(wide: bool, scale: u8) -> Type {
    Type::Decimal { precision: if wide { 76 } else { 38 }, scale }
}
