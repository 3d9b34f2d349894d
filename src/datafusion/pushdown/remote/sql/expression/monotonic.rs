//! Comparisons of a function of a column, as ranges of the bare column, which indexes and partitions can use.
//!
//! `CAST(ts AS DATE) = '2026-02-03'` → `ts >= 1770076800 AND ts < 1770163200`
//!
//! If the function never falls, the range's ends are found by bisection with DataFusion's own function.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, Field, Schema, i256};
use chrono::{DateTime, Datelike};
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::logical_expr::execution_props::ExecutionProps;
use datafusion::logical_expr::{BinaryExpr, Expr, Operator, ident};
use datafusion::physical_expr::{PhysicalExpr, create_physical_expr};

use super::super::compute::cast::keeps_order;
use super::super::function::{self, Period, Rise};
use super::super::reason::Rendered;
use super::super::time::calendar::{second_of, seconds_reached};
use super::super::time::clock::{Clock, DAY};
use super::super::tree::{Comparison, call};
use super::super::value::discrete::{self, is_utc};
use super::super::value::{Condition, Family, Operand, Value, text, ticks, without_dictionary};
use super::{Renderer, unwrapped};
use crate::datafusion::steps::map_columns;
use crate::types::Type;

/// From 1750 to 2200. Further out DataFusion's functions overflow, so a range's end is not looked for there.
const SEARCHED_DAYS: Range<i64> = -80_353..84_006;
/// The longest interval that keeps those days within its reach.
const MAX_SHIFT_DAYS: i64 = 20_000;

/// A function of one column that never falls, except where the clocks are set back.
struct Rising {
    column: Value,
    /// The zone whose wall it reads, if that is not UTC.
    zone: Option<Arc<str>>,
    /// It rises only within one of these.
    period: Option<Period>,
    /// Whether it is only casts, which keep each instant where it is.
    is_cast: bool,
}

/// Filters are rendered in this order, so that `year = 2026` has narrowed a column before `month = 2` needs that.
pub(crate) fn turn_of(filter: &Expr) -> impl Ord + use<> {
    let mut latest = None;
    let _ = filter.apply(|expr| {
        if let Expr::ScalarFunction(call) = expr {
            latest = latest.max(function::rise(call).map(|rise| rise.within));
        }
        Ok(TreeNodeRecursion::Continue)
    });
    latest
}

impl Renderer<'_> {
    pub(super) fn rises(self, expr: &Expr) -> bool {
        self.rising(expr).is_some_and(|rising| !rising.is_cast)
    }

    /// The comparison as a range, or as the `exact` condition beside whatever helps an index.
    pub(super) fn on_bare_column(
        self,
        expr: &Expr,
        comparison: Comparison,
        literal: &ScalarValue,
        exact: impl FnOnce() -> Rendered<Condition>,
    ) -> Rendered<Condition> {
        let rising = self.rising(expr).filter(|rising| !rising.is_cast);
        let Some((rising, (equal, slack))) =
            rising.and_then(|rising| rising.locate(expr, literal).map(|found| (rising, found)))
        else {
            let prefix = self.prefix_of(expr, literal).filter(|_| comparison == Comparison::Eq);
            return Ok(Condition::all(prefix).and(exact()?));
        };
        let (start, end) = (equal.start, equal.end);
        let widened = match comparison {
            _ if slack == i256::ZERO => return Ok(discrete::relative_to(&rising.column, comparison, equal)),
            Comparison::NotEq => return exact(),
            Comparison::Eq => start - slack..end + slack,
            Comparison::Lt | Comparison::LtEq => start + slack..end + slack,
            Comparison::Gt | Comparison::GtEq => start - slack..end - slack,
        };
        Ok(discrete::relative_to(&rising.column, comparison, widened).and(exact()?))
    }

    /// `left(s, 3) = 'abc'` implies `startsWith(s, 'abc')`.
    fn prefix_of(self, expr: &Expr, literal: &ScalarValue) -> Option<Condition> {
        let Operand::Value(value) = self.operand(expr).ok()? else { return None };
        let text = match (value.sql.arguments_of("leftUTF8"), value.sql.arguments_of("substringUTF8")) {
            (Some([text, _]), _) => text,
            (_, Some([text, start, _])) if *start == 1.into() => text,
            _ => return None,
        };
        let prefix = text::bytes(literal).filter(|prefix| text.is_stored() && !prefix.is_empty())?;
        Some(call!("startsWith", text, prefix).into())
    }

    fn rising(self, expr: &Expr) -> Option<Rising> {
        let (inner, type_of) = (self.deeper().ok()?, |expr| self.type_of(expr).ok());
        let (argument, reads_wall, within) = match unwrapped(expr) {
            Expr::Column(column) => {
                let column = self.scope.value(column).ok().filter(|value| value.family() == Some(Family::Discrete))?;
                return Some(Rising { column, zone: None, period: None, is_cast: true });
            }
            Expr::Cast(cast) => match (type_of(&cast.expr)?, without_dictionary(cast.field.data_type())) {
                (DataType::Timestamp(_, zone), DataType::Date32) if !is_utc(zone.as_deref()) => {
                    (&*cast.expr, true, None)
                }
                // That reads it as a time on the wall.
                (DataType::Date32 | DataType::Timestamp(_, None), DataType::Timestamp(_, zone))
                    if !is_utc(zone.as_deref()) =>
                {
                    return None;
                }
                (DataType::Timestamp(..), DataType::Int64) | (DataType::Int64, DataType::Timestamp(_, None)) => {
                    (&*cast.expr, false, None)
                }
                (from, to) if keeps_order(&from, to) => {
                    let rising = inner.rising(&cast.expr)?;
                    return (!matches!(to, DataType::Date32) || rising.zone.is_none()).then_some(rising);
                }
                _ => return None,
            },
            Expr::BinaryExpr(binary) => (self.rising_operand(binary)?, false, None),
            Expr::ScalarFunction(call) => {
                let Rise { argument, reads_wall, within } = function::rise(call)?;
                let mut others = call.args.iter().enumerate().filter(|(at, _)| *at != argument);
                (
                    call.args.get(argument).filter(|_| others.all(|(_, other)| other.as_literal().is_some()))?,
                    reads_wall,
                    within,
                )
            }
            _ => return None,
        };
        let rising = inner.rising(argument)?;
        let zone = if let DataType::Timestamp(_, zone) = type_of(argument)? { zone } else { None };
        let zone = zone.filter(|zone| reads_wall && !is_utc(Some(zone)));
        // Where the clocks change, and where a period ends, is known only in the column's own time.
        let is_in_own_time = rising.is_cast && rising.column.data_type.is_temporal();
        if rising.zone.is_some() || ((zone.is_some() || within.is_some()) && !is_in_own_time) {
            return None;
        }
        Some(Rising { zone, period: within.or(rising.period), is_cast: false, ..rising })
    }

    /// The operand that is not a constant, if the result rises with it and cannot wrap.
    fn rising_operand(self, BinaryExpr { left, op, right }: &BinaryExpr) -> Option<&Expr> {
        let (constant, data_type) = (right.as_literal()?, self.type_of(left).ok()?);
        let is_narrow =
            |expr: &Expr| self.type_of(expr).is_ok_and(|ty| ty.is_integer() && ty.primitive_width() <= Some(4));
        let has_room = data_type.is_decimal()
            || (data_type == DataType::Int64 && matches!(&**left, Expr::Cast(cast) if is_narrow(&cast.expr)));
        let number = ticks::small(constant).filter(|_| data_type.is_numeric());
        let rises = match (op, constant, &data_type) {
            (Operator::Plus | Operator::Minus, ScalarValue::IntervalMonthDayNano(Some(interval)), _) => {
                let is_utc = !matches!(&data_type, DataType::Timestamp(_, zone) if !is_utc(zone.as_deref()));
                let days = i64::from(interval.months).abs() * 31 + i64::from(interval.days).abs();
                // A month after January 30, 23:00 is later than a month after January 31, 01:00.
                (interval.months == 0 || data_type == DataType::Date32)
                    && (days == 0 || is_utc)
                    && days <= MAX_SHIFT_DAYS
            }
            (Operator::Plus | Operator::Minus, ..) => has_room && number.is_some(),
            (Operator::Multiply, ..) => has_room && number > Some(0),
            (Operator::Divide, ..) => number > Some(0),
            _ => false,
        };
        rises.then_some(left)
    }
}

impl Rising {
    /// The ticks for which `expr` equals `literal`, and by how many ticks their ends may be off.
    fn locate(&self, expr: &Expr, literal: &ScalarValue) -> Option<(Range<i256>, i256)> {
        let column = &self.column;
        let reached = ticks::intersection(&discrete::readable_range(column), &column.reach());
        let (searched, clock) = match column.data_type.is_temporal() {
            true => {
                let [start, end] = [SEARCHED_DAYS.start, SEARCHED_DAYS.end].map(|days| self.ticks_in(days * DAY));
                (
                    ticks::intersection(&reached, &(start..end)),
                    Some(Clock::new(self.zone.as_deref(), i64::MIN..=i64::MAX)?),
                )
            }
            false => (reached.clone(), None),
        };
        if searched.is_empty() || self.period.is_some_and(|period| self.is_in_one(period, clock.as_ref()) != Some(true))
        {
            return None;
        }
        let function = Function::new(expr, column)?;
        let order = |tick| {
            discrete::ordering(&function.at(tick).filter(|value| value.data_type() == literal.data_type())?, literal)
        };
        // A value that DataFusion fails on must not be passed over.
        order(searched.start).and(order(searched.end - i256::ONE))?;
        let equal = discrete::search(&searched, order)?;
        let lies_beyond =
            |end: i256| (end == searched.start && end > reached.start) || (end == searched.end && end < reached.end);
        if lies_beyond(equal.start) || lies_beyond(equal.end) {
            return None;
        }
        let Some(clock) = clock else { return Some((equal, i256::ZERO)) };
        // A truncated time that the clocks repeat has two instants, and a literal may lie between them.
        if let DataType::Timestamp(unit, _) = literal.data_type() {
            let second = ticks::of(literal)?.to_i128()?.div_euclid(10_i128.pow(ticks::digits(unit).into()));
            (clock.setback_near(second.try_into().ok()?) == 0).then_some(())?;
        }
        let setback =
            [equal.start, equal.end].map(|end| clock.setback_near(second_of(column, end))).into_iter().max()?;
        Some((equal, if setback == 0 { i256::ZERO } else { self.ticks_in(2 * setback + DAY) }))
    }

    fn ticks_in(&self, seconds: i64) -> i256 {
        match self.column.ty {
            Type::Date | Type::Date32 => i256::from(seconds / DAY),
            _ => i256::from(seconds) * ticks::power_of_ten(self.column.ty.scale()),
        }
    }

    /// Whether the filters have left only one year, month or day.
    fn is_in_one(&self, period: Period, clock: Option<&Clock>) -> Option<bool> {
        let (clock, (first, last)) = (clock?, seconds_reached(&self.column).into_inner());
        let parts = |instant| {
            let date =
                DateTime::from_timestamp(clock.wall_at(instant), 0).filter(|_| clock.setback_near(instant) == 0)?;
            Some([date.year(), date.month() as i32, date.day() as i32])
        };
        Some(parts(first)?[..=period as usize] == parts(last)?[..=period as usize])
    }
}

/// An expression of one column, as DataFusion computes it.
struct Function<'a> {
    column: &'a Value,
    schema: Arc<Schema>,
    physical: Arc<dyn PhysicalExpr>,
}

impl<'a> Function<'a> {
    fn new(expr: &Expr, column: &'a Value) -> Option<Self> {
        let schema = Arc::new(Schema::new(vec![Field::new("x", column.data_type.clone(), false)]));
        let expr = map_columns(expr.clone(), |_| Ok(ident("x"))).ok()?;
        let physical = create_physical_expr(
            &expr,
            &DFSchema::try_from(schema.clone()).ok()?,
            &ExecutionProps::new(),
            &Default::default(),
        )
        .ok()?;
        Some(Self { column, schema, physical })
    }

    fn at(&self, tick: i256) -> Option<ScalarValue> {
        let input =
            ticks::scalar(&self.column.data_type, tick * ticks::units_per_tick(self.column))?.to_array().ok()?;
        let output = self.physical.evaluate(&RecordBatch::try_new(self.schema.clone(), vec![input]).ok()?).ok()?;
        ScalarValue::try_from_array(&output.into_array(1).ok()?, 0).ok()
    }
}
