//! Where DataFusion takes the first sort key of a window for unique, its frame counts rows and not peers. It can be
//! wrong about that, as `assumed_uniqueness` tells, so the frame that SQL means is spelt out.

use datafusion::sql::sqlparser::ast::{Expr, WindowFrame, WindowFrameBound, WindowFrameUnits, WindowType};

pub(super) fn spell_out(expr: &mut Expr) {
    if let Expr::Function(call) = expr
        && let Some(WindowType::WindowSpec(window)) = &mut call.over
        && window.window_name.is_none()
        && !window.order_by.is_empty()
    {
        window.window_frame.get_or_insert(WindowFrame {
            units: WindowFrameUnits::Range,
            start_bound: WindowFrameBound::Preceding(None),
            end_bound: Some(WindowFrameBound::CurrentRow),
        });
    }
}

#[cfg(test)]
mod tests {
    #[tokio::test]
    async fn datafusion_sees_no_peers() {
        let sql = "SELECT count(*) OVER (ORDER BY y) FROM \
                   (SELECT y, unnest([1, 2]) AS v FROM (SELECT y FROM b GROUP BY y) u) w";
        super::super::plain::assert_wrong(sql, "2;2;4;4;6;6").await;
    }
}
