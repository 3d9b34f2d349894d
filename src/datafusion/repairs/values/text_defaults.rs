//! DataFusion's `coalesce` finds no type for a date or a timestamp beside text, as in `coalesce(day, '2024-01-01')`.

use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::common::Result;
use datafusion::logical_expr::ScalarUDF;

use crate::datafusion::patched::Patch;

pub(super) fn coalesce() -> Arc<ScalarUDF> {
    TextAsTime.on(datafusion::functions::core::coalesce())
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct TextAsTime;

impl Patch for TextAsTime {
    fn coerce_types(stock: &ScalarUDF, types: &[DataType]) -> Result<Vec<DataType>> {
        let time = types.iter().find(|own| matches!(own, DataType::Date32 | DataType::Timestamp(..)));
        let as_time = |own: &DataType| time.filter(|_| own.is_string()).unwrap_or(own).clone();
        stock.coerce_types(&types.iter().map(as_time).collect::<Vec<_>>())
    }
}

#[cfg(test)]
mod tests {
    #[tokio::test]
    async fn datafusion_finds_no_type() {
        let sql = "SELECT coalesce(DATE '2024-01-01', '2024-01-02')";
        assert!(super::super::unrepaired(sql).await.contains("coercion failed"));
    }
}
