//! DataFusion cannot read a time without seconds, such as `'2024-01-05 10:00'`, and `TRY_CAST` makes it NULL.

use std::borrow::Cow;

use arrow::datatypes::DataType;
use datafusion::logical_expr::{Cast, Expr, TryCast, lit};

use super::instants::text;
use super::scope::{Operand, Scope};
use super::wrapper::{Wrapper, map_texts};

const MINUTES_END: usize = "2024-01-05 10:00".len();

pub(super) static WITH_SECONDS: Wrapper = Wrapper::new("arrowhouse_seconds")
    .computing(|_| DataType::Utf8, |texts| map_texts(texts, |text| Ok(with_seconds(text))));

fn with_seconds(text: &str) -> Cow<'_, str> {
    match text.as_bytes().split_at_checked(MINUTES_END) {
        Some(([.., b' ' | b'T', _, _, b':', _, b'0'..=b'9'], [] | [b' ' | b'Z' | b'+' | b'-', ..])) => {
            format!("{}:00{}", &text[..MINUTES_END], &text[MINUTES_END..]).into()
        }
        _ => text.into(),
    }
}

fn complete_literal(expr: &mut Expr) {
    if let Some(Cow::Owned(whole)) = text(expr).map(with_seconds) {
        *expr = lit(whole);
    }
}

pub(super) fn meet(operands: &mut [Operand]) {
    if operands.iter().any(|operand| matches!(operand.data_type, DataType::Timestamp(..))) {
        operands.iter_mut().for_each(|operand| complete_literal(operand.expr));
    }
}

pub(super) fn in_cast(expr: &mut Expr, scope: &Scope) {
    let (Expr::Cast(Cast { expr, field }) | Expr::TryCast(TryCast { expr, field })) = expr else { return };
    if !matches!(field.data_type(), DataType::Timestamp(..)) || !scope.type_of(expr).is_string() {
        return;
    }
    if expr.any_column_refs() && WITH_SECONDS.argument(expr).is_none() {
        WITH_SECONDS.wrap(expr);
    }
    complete_literal(expr);
}

#[cfg(test)]
mod tests {
    #[tokio::test]
    async fn datafusion_needs_seconds() {
        assert_eq!(super::super::unrepaired("SELECT TRY_CAST('2024-01-05 10:00' AS TIMESTAMP)").await, "NULL");
    }
}
