//! In a window's frame, the planner refuses `INTERVAL 7 DAY` and drops the word `INTERVAL` of `INTERVAL '7'`.

use datafusion::sql::sqlparser::ast::{
    DateTimeField, Expr, Interval, Value, WindowFrameBound, WindowFrameUnits, WindowType,
};

pub(super) fn in_frame(expr: &mut Expr) {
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
