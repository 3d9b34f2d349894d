//! DataFusion's Parquet reader skips rows by a float's least and greatest value, which leave NaN out.

use std::sync::Arc;

use arrow::datatypes::{FieldRef, Schema};
use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::config::ConfigOptions;
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::ExecutionPlan;

use crate::datafusion::files::ParquetScan;

/// The rule comes first, since later ones answer `min` and `max` from the bounds.
pub(super) fn install(state: SessionState) -> SessionState {
    let mut rules = state.physical_optimizers().to_vec();
    rules.insert(0, Arc::new(NoBoundsOfFloats));
    SessionStateBuilder::new_from_existing(state).with_physical_optimizer_rules(rules).build()
}

#[derive(Debug)]
struct NoBoundsOfFloats;

impl PhysicalOptimizerRule for NoBoundsOfFloats {
    fn optimize(&self, plan: Arc<dyn ExecutionPlan>, _: &ConfigOptions) -> Result<Arc<dyn ExecutionPlan>> {
        without_bounds_of_floats(plan)
    }

    fn name(&self) -> &str {
        "no_bounds_of_floats"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

pub(in crate::datafusion) fn without_bounds_of_floats(plan: Arc<dyn ExecutionPlan>) -> Result<Arc<dyn ExecutionPlan>> {
    plan.transform_up(|step| Ok(guarded(&step).map_or(Transformed::no(step), Transformed::yes))).data()
}

fn guarded(step: &Arc<dyn ExecutionPlan>) -> Option<Arc<dyn ExecutionPlan>> {
    let scan = ParquetScan::of(step)?;
    let fields = scan.file_schema().fields();
    let floats: Vec<_> = (0..fields.len()).filter(|&at| holds_float(&fields[at])).collect();
    (!floats.is_empty()).then(|| scan.without_bounds_of(&floats))
}

fn holds_float(field: &FieldRef) -> bool {
    Schema::new([field.clone()]).flattened_fields().iter().any(|part| part.data_type().is_floating())
}

#[cfg(test)]
mod tests {
    use datafusion::prelude::SessionContext;

    #[tokio::test]
    async fn datafusion_skips_the_file_that_has_the_nan() {
        let (context, folder) = (SessionContext::new().enable_url_table(), tempfile::tempdir().unwrap());
        let file = folder.path().join("levels.parquet").display().to_string();
        let levels = "SELECT CAST(v AS DOUBLE) AS level FROM (VALUES ('7.5'), ('NaN')) t(v)";
        context.sql(&format!("COPY ({levels}) TO '{file}'")).await.unwrap().collect().await.unwrap();
        let others = context.sql(&format!("SELECT * FROM '{file}' WHERE level <> 7.5")).await.unwrap();
        assert_eq!(others.count().await.unwrap(), 0, "DataFusion has fixed this: delete the repair");
    }
}
