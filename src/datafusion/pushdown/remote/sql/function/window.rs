//! Window functions that are no aggregates, and the frames of all.

use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::functions_window::{lead_lag, nth_value, rank, row_number};
use datafusion::logical_expr::{WindowFrame, WindowFrameBound, WindowFrameUnits, WindowUDF};

use super::super::reason::{OrLocal, Rendered};
use super::super::tree::{Comparison, Node, Sql, Window, call, choose, to};
use super::super::value::{Operand, Value, ticks};

const WHOLE_PARTITION: &str = "ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING";
const UP_TO_PEERS: &str = "RANGE BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW";

type BuiltIn = fn() -> Arc<WindowUDF>;
type Render = fn(&WindowCall) -> Rendered<Value>;

pub(crate) const WINDOW_FUNCTIONS: &[(BuiltIn, Render)] = &[
    (row_number::row_number_udwf, |call| call.number(call.over(call!("row_number"), UP_TO_PEERS))),
    (rank::rank_udwf, |call| call.number(call.over(call!("rank"), UP_TO_PEERS))),
    (rank::dense_rank_udwf, |call| call.number(call.over(call!("dense_rank"), UP_TO_PEERS))),
    (rank::percent_rank_udwf, WindowCall::percent_rank),
    (lead_lag::lag_udwf, |call| call.neighbour(["lagInFrame", "leadInFrame"])),
    (lead_lag::lead_udwf, |call| call.neighbour(["leadInFrame", "lagInFrame"])),
    (nth_value::first_value_udwf, |call| call.nth(Some(1))),
    (nth_value::last_value_udwf, |call| call.nth(None)),
    (nth_value::nth_value_udwf, |call| call.nth(Some(call.offset(1).filter(|position| *position > 0).or_types()?))),
];

pub(crate) struct WindowCall {
    pub arguments: Vec<Operand>,
    pub window: Window,
    pub to: DataType,
}

pub(crate) fn renderer(function: &WindowUDF) -> Rendered<Render> {
    let row = WINDOW_FUNCTIONS.iter().find(|(known, _)| *known() == *function);
    row.map(|(_, render)| *render).or_local("the server has no window function that gives just the same")
}

pub(crate) fn frame(frame: &WindowFrame) -> Rendered<String> {
    let units = match frame.units {
        WindowFrameUnits::Rows => "ROWS",
        WindowFrameUnits::Range => "RANGE",
        WindowFrameUnits::Groups => return None.or_local("the server has no frames of GROUPS"),
    };
    // Its place, in rows from the current one, and its text.
    let bound = |bound: &WindowFrameBound| {
        let (rows, sign, side) = match bound {
            WindowFrameBound::CurrentRow => return Ok((0, "CURRENT ROW".to_owned())),
            WindowFrameBound::Preceding(rows) => (rows, -1, "PRECEDING"),
            WindowFrameBound::Following(rows) => (rows, 1, "FOLLOWING"),
        };
        if rows.is_null() {
            return Ok((sign * i32::MAX, format!("UNBOUNDED {side}")));
        }
        let rows = ticks::small(rows).filter(|rows| units == "ROWS" && *rows < i32::MAX);
        let rows = rows.or_local("the engines measure a RANGE with an offset differently")?;
        Ok(if rows == 0 { (0, "CURRENT ROW".to_owned()) } else { (sign * rows, format!("{rows} {side}")) })
    };
    let ((first, start), (last, end)) = (bound(&frame.start_bound)?, bound(&frame.end_bound)?);
    (first <= last)
        .then(|| format!("{units} BETWEEN {start} AND {end}"))
        .or_local("the server refuses a frame that ends before it starts")
}

impl WindowCall {
    fn over(&self, call: Sql, frame: &str) -> Sql {
        Node::Over(call, Box::new(Window { frame: frame.into(), ..self.window.clone() })).into()
    }

    fn number(&self, sql: Sql) -> Rendered<Value> {
        Value::typed(to(&self.to, sql), &self.to, false).or_types()
    }

    fn percent_rank(&self) -> Rendered<Value> {
        let rows = self.over(call!("count"), WHOLE_PARTITION);
        self.number((self.over(call!("rank"), UP_TO_PEERS) - 1) / call!("greatest", call!("ifNull", rows, 1) - 1, 1))
    }

    fn offset(&self, at: usize) -> Option<i32> {
        let Operand::Literal(offset) = self.arguments.get(at)? else { return None };
        ticks::small(offset)
    }

    /// The server has NULL for a missing row only if the value is Nullable.
    fn value(&self) -> Rendered<Value> {
        let value = self.arguments.first().or_types()?.clone().value()?;
        value.is_scalar().or_local("the server has no NULL for an array or a map")?;
        Ok(Value { sql: super::super::tree::cast(&value, &value.ty.clone().nullable()), nullable: true, ..value })
    }

    fn neighbour(&self, [forward, backward]: [&'static str; 2]) -> Rendered<Value> {
        let offset = if self.arguments.len() > 1 { self.offset(1).or_local(super::NOT_CONSTANT)? } else { 1 };
        let at = |value: Sql| {
            self.over(call!(if offset < 0 { backward } else { forward }, value, offset.unsigned_abs()), WHOLE_PARTITION)
        };
        let value = self.value()?;
        let found = value.with_sql(at(value.sql.clone()));
        let Some(default) = self.arguments.get(2) else { return Ok(found) };
        let Operand::Literal(default) = default else { return None.or_local(super::NOT_CONSTANT) };
        let default = Operand::Literal(default.cast_to(&self.to).ok().or_types()?).value()?;
        super::conditional::case(vec![at(to("UInt8", 1)).is(Comparison::Eq, 1).into()], vec![found, default], &self.to)
    }

    /// Counted from 1, or else the last.
    fn nth(&self, position: Option<i32>) -> Rendered<Value> {
        let (value, frame) = (self.value()?, &self.window.frame);
        Ok(value.with_sql(match position {
            Some(position) => self.over(call!("nth_value", &value, position), frame),
            None => {
                let last = self.over(call!("last_value_respect_nulls", &value), frame);
                choose(self.over(call!("count"), frame).is(Comparison::Gt, 0), last, Sql::null())
            }
        }))
    }
}
