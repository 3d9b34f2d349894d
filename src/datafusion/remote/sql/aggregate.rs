//! Aggregate functions.

use arrow::datatypes::DataType;
use datafusion::functions_aggregate::{average, bool_and_or, count, min_max, sum};
use datafusion::logical_expr::Expr;
use datafusion::logical_expr::expr::{AggregateFunction, AggregateFunctionParams};

use super::value::{Family, Value, without_dictionary};
use super::{Scope, keys};
use crate::types::Type;

/// The most digits with which DataFusion adds up the terms of an average in 128 bits.
const NARROW_AVERAGE_DIGITS: u8 = 25;

impl Scope {
    /// The value of the call `expr`, whose type is `result`. Without `grouped`, there may be no row to aggregate.
    pub(crate) fn aggregate(&self, expr: &Expr, result: &DataType, grouped: bool) -> Option<Value> {
        let Expr::AggregateFunction(AggregateFunction { func, params }) = expr else { return None };
        let AggregateFunctionParams { args, distinct, filter, order_by, null_treatment: None } = params else {
            return None;
        };
        let ([argument], []) = (args.as_slice(), order_by.as_slice()) else { return None };
        // By identity, since a session can register another function under a built-in name.
        let is_count = *func == count::count_udaf();
        let mut argument = match argument.as_literal() {
            Some(literal) if is_count && !literal.is_null() => {
                Value::new("toUInt8(1)".into(), Type::uint(1), DataType::UInt8, false)
            }
            _ => self.expression(argument)?,
        };
        if let Some(filter) = filter {
            let sql = format!("if({}, {}, NULL)", self.condition(filter)?, argument.sql);
            argument = argument.is_scalar().then_some(Value { sql, nullable: true, ..argument })?;
        }
        let may_be_empty = argument.nullable || !grouped;
        let call = Call { argument, distinct: *distinct, may_be_empty };
        let result = without_dictionary(result);
        let (sql, ty) = match func {
            _ if is_count => (format!("toInt64({})", call.count()?), Type::int(8)),
            func if *func == sum::sum_udaf() => call.sum(matches!(result, DataType::Decimal256(..)))?,
            func if *func == average::avg_udaf() => call.average(result)?,
            func if *func == min_max::min_udaf() || *func == bool_and_or::bool_and_udaf() => {
                call.extreme("min", "argMin", grouped)?
            }
            func if *func == min_max::max_udaf() || *func == bool_and_or::bool_or_udaf() => {
                call.extreme("max", "argMax", grouped)?
            }
            _ => return None,
        };
        Some(Value::new(sql, ty, result.clone(), may_be_empty && !is_count))
    }
}

struct Call {
    argument: Value,
    distinct: bool,
    /// Whether a group can be without values, for which the server would give a default and not NULL.
    may_be_empty: bool,
}

impl Call {
    /// A UInt64. `ifNull` undoes `aggregate_functions_null_for_empty`, and `count(DISTINCT)` may be approximate.
    fn count(&self) -> Option<String> {
        let count = match &self.argument {
            value if self.distinct => keys::equals_by_bits(value).then(|| format!("uniqExact({})", value.sql))?,
            value if value.nullable => format!("count({})", value.sql),
            _ => "count()".into(),
        };
        Some(format!("ifNull({count}, 0)"))
    }

    /// Integers wrap in both engines. A decimal is added up in 256 bits if `wide`, or else in 128.
    fn sum(&self, wide: bool) -> Option<(String, Type)> {
        let Value { sql, ty, data_type, .. } = &self.argument;
        let function =
            if self.distinct { keys::equals_by_bits(&self.argument).then_some("sumDistinct")? } else { "sum" };
        match data_type {
            DataType::Int64 | DataType::UInt64 | DataType::Float64 => Some((self.apply(function, sql), ty.clone())),
            DataType::Decimal128(_, scale) | DataType::Decimal256(_, scale) => {
                let scale = u8::try_from(*scale).ok()?;
                let terms = match ty {
                    Type::Decimal { precision, .. } if (*precision > 38) == wide => sql.clone(),
                    _ => to_decimal(sql, wide, scale).0,
                };
                Some((self.apply(function, &terms), to_decimal(sql, wide, scale).1))
            }
            _ => None,
        }
    }

    /// The server's own `avg` of decimals is a float.
    fn average(&self, result: &DataType) -> Option<(String, Type)> {
        let count = if self.may_be_empty { format!("nullIf({}, 0)", self.count()?) } else { self.count()? };
        let (wide, scale) = match (&self.argument.data_type, result) {
            (DataType::Float64, _) => return Some((format!("({} / {count})", self.sum(false)?.0), Type::Float64)),
            (DataType::Decimal128(digits, _), DataType::Decimal128(_, scale)) => {
                (*digits > NARROW_AVERAGE_DIGITS, scale)
            }
            (DataType::Decimal256(..), DataType::Decimal256(_, scale)) => (true, scale),
            _ => return None,
        };
        let scale = u8::try_from(*scale).ok()?;
        let quotient = format!("{} / {count}", to_decimal(&self.sum(wide)?.0, wide, scale).0);
        Some(to_decimal(&quotient, matches!(result, DataType::Decimal256(..)), scale))
    }

    fn extreme(&self, function: &str, by_key: &str, grouped: bool) -> Option<(String, Type)> {
        let (value, key) = (&self.argument, keys::in_order(&self.argument));
        Some(match value.family()? {
            // In a group, what DataFusion makes of a NaN or an infinity depends on the order of the rows.
            Family::Float if grouped => return None,
            Family::Float => (format!("{by_key}OrNull({}, {key})", value.sql), value.ty.clone()),
            Family::Text if key != value.sql => (self.apply(function, &key), Type::String),
            _ if value.ty == Type::Bool => (format!("toBool({})", self.apply(function, &key)), Type::Bool),
            _ => (self.apply(function, &key), value.ty.clone()),
        })
    }

    fn apply(&self, function: &str, argument: &str) -> String {
        let or_null = if self.may_be_empty { "OrNull" } else { "" };
        // The server moves arithmetic out of an aggregate, which changes how it wraps and rounds.
        if argument.ends_with(')') {
            format!("{function}{or_null}(identity({argument}))")
        } else {
            format!("{function}{or_null}({argument})")
        }
    }
}

fn to_decimal(sql: &str, wide: bool, scale: u8) -> (String, Type) {
    let (bits, precision) = if wide { (256, 76) } else { (128, 38) };
    (format!("toDecimal{bits}({sql}, {scale})"), Type::Decimal { precision, scale })
}
