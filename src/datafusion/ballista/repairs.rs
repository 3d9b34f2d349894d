//! Changes to a plan that keep its answer, each for something that Ballista 55 would lose or stall on.

use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::datatypes::{DataType, FieldRef};
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{Result, ScalarValue, TableReference};
use datafusion::datasource::memory::MemorySourceConfig;
use datafusion::logical_expr::{EmptyRelation, LogicalPlan, LogicalPlanBuilder, lit};
use datafusion::physical_expr::expressions::{CastExpr, Column};
use datafusion::physical_plan::empty::EmptyExec;
use datafusion::physical_plan::placeholder_row::PlaceholderRowExec;
use datafusion::physical_plan::projection::{ProjectionExec, ProjectionExpr};
use datafusion::physical_plan::union::UnionExec;

use crate::datafusion::hooks::Plan;

/// An empty relation is serialized without its columns, so a projection has to name them.
pub(super) fn with_empty_columns(plan: LogicalPlan) -> Result<Transformed<LogicalPlan>> {
    let LogicalPlan::EmptyRelation(EmptyRelation { produce_one_row: false, schema }) = &plan else {
        return Ok(Transformed::no(plan));
    };
    let column = |(table, field): (Option<&TableReference>, &FieldRef)| {
        Ok(lit(ScalarValue::try_from(field.data_type())?).alias_qualified(table.cloned(), field.name()))
    };
    let columns = schema.iter().map(column).collect::<Result<Vec<_>>>()?;
    LogicalPlanBuilder::empty(false).project(columns)?.build().map(Transformed::yes)
}

/// Ballista fetches a result through Arrow Flight, which replaces dictionaries by their values.
pub(super) fn with_dictionaries(job: Plan) -> Result<Plan> {
    let schema = job.schema();
    if !schema.flattened_fields().iter().any(|field| matches!(field.data_type(), DataType::Dictionary(..))) {
        return Ok(job);
    }
    let column = |(at, field): (usize, &FieldRef)| {
        let fetched = Arc::new(Column::new(field.name(), at));
        ProjectionExpr::new(Arc::new(CastExpr::new(fetched, field.data_type().clone(), None)), field.name())
    };
    Ok(Arc::new(ProjectionExec::try_new(schema.fields().iter().enumerate().map(column), job)?))
}

/// A job never ends if the tasks of a stage report different numbers of metrics. In a union, a leaf that has none is
/// replaced by one that has some in all tasks but its own, so here it gains them too.
pub(super) fn with_even_metrics(stage: Plan) -> Result<Plan> {
    if !stage.exists(|node| Ok(node.is::<UnionExec>()))? {
        return Ok(stage);
    }
    let changed = stage.transform_up(|node| {
        let (schema, mut batches) = (node.schema(), Vec::new());
        if node.is::<PlaceholderRowExec>() {
            let unread = |field: &FieldRef| ScalarValue::new_default(field.data_type())?.to_array();
            let columns = schema.fields().iter().map(unread).collect::<Result<_>>()?;
            let one_row = RecordBatchOptions::new().with_row_count(Some(1));
            batches.push(RecordBatch::try_new_with_options(schema.clone(), columns, &one_row)?);
        } else if !node.is::<EmptyExec>() {
            return Ok(Transformed::no(node));
        }
        let partitions = vec![batches; node.properties().partitioning.partition_count()];
        Ok(Transformed::yes(MemorySourceConfig::try_new_exec(&partitions, schema, None)? as Plan))
    });
    Ok(changed?.data)
}
