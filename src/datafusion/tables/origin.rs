//! Follows a column of a plan back to its ClickHouse table.

use datafusion::common::Column;
use datafusion::logical_expr::LogicalPlan;

use crate::datafusion::ClickHouseTable;
use crate::datafusion::steps::unaliased;
use crate::types::Type;

/// That of the table's column, if the plan only passes one on. DataFusion's own type says less, as of a UUID.
pub(crate) fn stored_type(plan: &LogicalPlan, column: &Column) -> Option<Type> {
    let at = plan.schema().maybe_index_of_column(column)?;
    match plan {
        LogicalPlan::TableScan(scan) => ClickHouseTable::behind(&scan.source)?.stored_type(&column.name).cloned(),
        LogicalPlan::Projection(step) => stored_type(&step.input, unaliased(&step.expr[at]).try_as_col()?),
        LogicalPlan::SubqueryAlias(step) => stored_type(&step.input, &step.input.schema().qualified_field(at).into()),
        LogicalPlan::Union(_) | LogicalPlan::RecursiveQuery(_) | LogicalPlan::Unnest(_) => None,
        _ => plan.inputs().into_iter().find_map(|input| stored_type(input, column)),
    }
}
