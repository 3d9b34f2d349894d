//! In a window's frame, the planner refuses `INTERVAL 7 DAY` and drops the word `INTERVAL` of `INTERVAL '7'`.

use std::ops::ControlFlow;

use datafusion::common::DataFusionError;
use datafusion::sql::sqlparser::ast::{
    DateTimeField, Expr, Interval, Value, VisitorMut, WindowFrameBound, WindowFrameUnits, WindowType,
};

pub(super) struct FrameIntervals;

impl VisitorMut for FrameIntervals {
    type Break = DataFusionError;

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Self::Break> {
        if let Expr::Function(call) = expr
            && let Some(WindowType::WindowSpec(window)) = &mut call.over
            && let Some(frame) = window.window_frame.as_mut().filter(|frame| frame.units == WindowFrameUnits::Range)
        {
            for bound in [&mut frame.start_bound].into_iter().chain(&mut frame.end_bound) {
                if let WindowFrameBound::Preceding(Some(offset)) | WindowFrameBound::Following(Some(offset)) = bound
                    && let Expr::Interval(interval) = &mut **offset
                {
                    spell_out(interval);
                }
            }
        }
        ControlFlow::Continue(())
    }
}

fn spell_out(interval: &mut Interval) {
    if let Expr::Value(literal) = &mut *interval.value
        && let Value::Number(count, _) | Value::SingleQuotedString(count) = &literal.value
        && count.trim().parse::<f64>().is_ok()
    {
        literal.value = Value::SingleQuotedString(count.clone());
        interval.leading_field.get_or_insert(DateTimeField::Second);
    }
}
