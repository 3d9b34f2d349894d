//! DataFusion's Parquet reader skips rows by a float's least and greatest value, which leave NaN out.

use arrow::datatypes::{FieldRef, Schema};
use datafusion::common::Result;
use datafusion::config::ConfigOptions;

use crate::datafusion::files::ParquetScan;
use crate::datafusion::hooks::{Hooks, Plan, hook};
use crate::datafusion::steps::replace;

/// The rule comes first, since later ones answer `min` and `max` from the bounds.
pub(super) fn install(hooks: &mut Hooks) {
    let rule = hook("no_bounds_of_floats", |plan, _: &ConfigOptions| without_bounds_of_floats(plan));
    hooks.physical_rules.insert(0, rule);
}

pub(in crate::datafusion) fn without_bounds_of_floats(plan: Plan) -> Result<Plan> {
    Ok(replace(plan, guarded)?.data)
}

fn guarded(step: &Plan) -> Option<Plan> {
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
