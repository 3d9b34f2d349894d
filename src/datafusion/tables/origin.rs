//! Follows a column of a plan back to its ClickHouse table.

use datafusion::common::Column;
use datafusion::logical_expr::{Expr, LogicalPlan};

use crate::datafusion::ClickHouseTable;
use crate::datafusion::steps::unaliased;
use crate::types::Type;

/// That of the table's column, if the plan only passes on its values or elements. DataFusion's own type says
/// less, as of a UUID.
pub(crate) fn stored_type(plan: &LogicalPlan, column: &Column) -> Option<Type> {
    let at = plan.schema().maybe_index_of_column(column)?;
    match plan {
        LogicalPlan::TableScan(scan) => ClickHouseTable::behind(&scan.source)?.stored_type(&column.name).cloned(),
        LogicalPlan::Projection(step) => match unaliased(&step.expr[at]) {
            Expr::ScalarFunction(call) if call.name() == "emptyarraytosingle" => {
                stored_type(&step.input, call.args.first()?.try_as_col()?)
            }
            other => stored_type(&step.input, other.try_as_col()?),
        },
        LogicalPlan::SubqueryAlias(step) => at_place(&step.input, at),
        LogicalPlan::Union(step) => {
            step.inputs.iter().map(|input| at_place(input, at)).reduce(|a, b| a.filter(|a| Some(a) == b.as_ref()))?
        }
        LogicalPlan::Unnest(step) if step.struct_type_columns.is_empty() => {
            let source = *step.dependency_indices.get(at)?;
            match (at_place(&step.input, source)?, step.list_type_columns.iter().find(|(list, _)| *list == source)) {
                (ty, None) => Some(ty),
                (Type::Array(element), Some((_, list))) if list.depth == 1 => Some(Type::clone(&element)),
                _ => None,
            }
        }
        LogicalPlan::RecursiveQuery(_) | LogicalPlan::Unnest(_) => None,
        _ => plan.inputs().into_iter().find_map(|input| stored_type(input, column)),
    }
}

fn at_place(plan: &LogicalPlan, at: usize) -> Option<Type> {
    stored_type(plan, &plan.schema().qualified_field(at).into())
}
