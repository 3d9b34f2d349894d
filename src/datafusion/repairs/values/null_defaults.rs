//! DataFusion's `nvl` and `ifnull` know only a few types, and take a UInt64 beside 0 for a Float32, a decimal for a
//! float and a time for text. `nvl2` lets the value that it tests decide its type. Here they choose as `coalesce` does.

use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::common::{Result, plan_err};
use datafusion::functions::core::{nvl, nvl2};
use datafusion::logical_expr::ScalarUDF;

use super::text_defaults::coalesce;
use crate::datafusion::patched::Patch;

pub(super) fn functions() -> [Arc<ScalarUDF>; 2] {
    [nvl(), nvl2()].map(|stock| AsCoalesce.on(stock))
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct AsCoalesce;

impl Patch for AsCoalesce {
    const HAS_OWN_TYPES: bool = true;

    fn coerce_types(stock: &ScalarUDF, types: &[DataType]) -> Result<Vec<DataType>> {
        let tested_count = usize::from(stock.name() == "nvl2");
        let Some((tested, choices @ [_, _])) = types.split_at_checked(tested_count) else {
            return plan_err!("{} takes {} arguments", stock.name(), tested_count + 2);
        };
        let is_plain = |own: &DataType| own.is_numeric() || *own == DataType::Boolean;
        let common = match choices.iter().find(|own| own.is_string()) {
            // As in `ifnull(n, 'none')`.
            Some(text) if choices.iter().any(is_plain) => vec![text.clone(); 2],
            _ => coalesce().coerce_types(choices)?,
        };
        Ok([tested, &common].concat())
    }
}

#[cfg(test)]
mod tests {
    #[tokio::test]
    async fn datafusion_takes_a_float_for_an_integer() {
        let sql = "SELECT ifnull(arrow_cast(100000001, 'UInt64'), 0)";
        assert_eq!(super::super::unrepaired(sql).await, "100000000.0");
    }
}
