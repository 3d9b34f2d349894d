//! `COPY … PARTITIONED BY`. DataFusion alone would file a NULL key under `0` or the empty string.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use arrow::compute::take_record_batch;
use arrow::datatypes::{DataType, SchemaRef};
use async_trait::async_trait;
use datafusion::catalog::Session;
use datafusion::common::runtime::SpawnedTask;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{Column, Result, exec_datafusion_err, internal_datafusion_err};
use datafusion::datasource::file_format::csv::CsvSink;
use datafusion::datasource::file_format::json::JsonSink;
use datafusion::datasource::file_format::parquet::ParquetSink;
use datafusion::datasource::physical_plan::{FileSink, FileSinkConfig};
use datafusion::datasource::sink::{DataSink, DataSinkExec};
use datafusion::execution::context::QueryPlanner;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, cast, lit, when};
use datafusion::physical_plan::metrics::MetricsSet;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan};
use futures::TryStreamExt;
use object_store::path::{Path, PathPart};
use tokio::sync::mpsc;

use crate::store::folders::{self, Keys, Value};

/// Plans with `planner`, and sees to it that a partitioned `COPY` keeps its NULL keys or else refuses them.
pub(in crate::datafusion) async fn plan_keeping_null_keys(
    planner: &(dyn QueryPlanner + Send + Sync),
    plan: LogicalPlan,
    session: &dyn Session,
) -> Result<Arc<dyn ExecutionPlan>> {
    let physical = planner.create_physical_plan(&plan, session).await?;
    let is_partitioned =
        |node: &LogicalPlan| Ok(matches!(node, LogicalPlan::Copy(copy) if !copy.partition_by.is_empty()));
    if matches!(plan, LogicalPlan::Explain(_)) || !plan.exists(is_partitioned)? {
        return Ok(physical);
    }
    match physical.transform_down(|node| Ok(with_our_folders(node)))? {
        ours if ours.transformed => Ok(ours.data),
        // On a cluster, or in another format, the writer is out of reach.
        _ => planner.create_physical_plan(&plan.transform_up(refusing_null_keys)?.data, session).await,
    }
}

fn with_our_folders(node: Arc<dyn ExecutionPlan>) -> Transformed<Arc<dyn ExecutionPlan>> {
    match node.downcast_ref::<DataSinkExec>().filter(|exec| file_sink(exec).is_some()) {
        Some(exec) => {
            let sink = Arc::new(FolderSink(exec.clone()));
            Transformed::yes(Arc::new(DataSinkExec::new(exec.input().clone(), sink, exec.sort_order().clone())))
        }
        None => Transformed::no(node),
    }
}

fn file_sink(exec: &DataSinkExec) -> Option<&dyn FileSink> {
    fn of_type<T: FileSink>(exec: &DataSinkExec) -> Option<&dyn FileSink> {
        exec.sink().downcast_ref::<T>().map(|sink| sink as _)
    }
    of_type::<ParquetSink>(exec).or_else(|| of_type::<CsvSink>(exec)).or_else(|| of_type::<JsonSink>(exec))
}

/// Only built-in expressions reach a cluster, so the refusal is a cast that fails with the message as its text.
fn refusing_null_keys(node: LogicalPlan) -> Result<Transformed<LogicalPlan>> {
    let LogicalPlan::Copy(mut copy) = node else { return Ok(Transformed::no(node)) };
    // A filter could be moved before the query's own, and see rows that are never written.
    let guarded = |column: Column| {
        let (name, key) = (column.name.clone(), Expr::Column(column));
        if !copy.partition_by.contains(&name) {
            return Ok(key);
        }
        let is_lost = key.clone().is_null().or(cast(key.clone(), DataType::Utf8).eq(lit("NULL")));
        let message = format!(
            "the partition key {name} is NULL, which COPY keeps only in Parquet, CSV and JSON, and not on a cluster"
        );
        let check = cast(when(is_lost, lit(message)).otherwise(lit("1"))?, DataType::Int32).eq(lit(1));
        Ok(when(check, key).end()?.alias(name))
    };
    let columns = copy.input.schema().columns().into_iter().map(guarded).collect::<Result<Vec<_>>>()?;
    copy.input = Arc::new(LogicalPlanBuilder::from(copy.input.clone()).project(columns)?.build()?);
    Ok(Transformed::yes(LogicalPlan::Copy(copy)))
}

/// Deals the rows out to files, which DataFusion's own sink then writes with the statement's options.
#[derive(Debug)]
struct FolderSink(DataSinkExec);

impl DisplayAs for FolderSink {
    fn fmt_as(&self, kind: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.sink().fmt_as(kind, f)
    }
}

#[async_trait]
impl DataSink for FolderSink {
    fn metrics(&self) -> Option<MetricsSet> {
        self.0.sink().metrics()
    }

    fn schema(&self) -> &SchemaRef {
        self.0.sink().schema()
    }

    async fn write_all(&self, mut batches: SendableRecordBatchStream, context: &Arc<TaskContext>) -> Result<u64> {
        let sink = file_sink(&self.0).ok_or_else(|| internal_datafusion_err!("the sink writes no files"))?;
        let config = sink.config().clone();
        let store = context.runtime_env().object_store(&config.object_store_url)?;
        let columns: Vec<_> = config.table_partition_cols.iter().map(|(name, _)| name.clone()).collect();
        let keys = Keys::new(&batches.schema(), &columns)?;
        let queue = context.session_config().options().execution.max_buffered_batches_per_output_file.get();
        let (new_files, files) = mpsc::unbounded_channel();
        let dealer = SpawnedTask::spawn(async move {
            let file_name = format!("{}.{}", uuid::Uuid::new_v4().simple(), config.file_extension);
            let (mut open, stopped) =
                (HashMap::new(), || exec_datafusion_err!("the writer of a partition has stopped"));
            while let Some(batch) = batches.try_next().await? {
                let kept =
                    if config.keep_partition_by_columns { batch.clone() } else { batch.project(&keys.others)? };
                for (values, rows) in keys.groups(&batch)? {
                    if !open.contains_key(&values) {
                        let (sender, receiver) = mpsc::channel(queue);
                        let path = folder(&config, &values)?.join(file_name.as_str());
                        new_files.send((path, receiver)).map_err(|_| stopped())?;
                        open.insert(values.clone(), sender);
                    }
                    open[&values].send(take_record_batch(&kept, &rows)?).await.map_err(|_| stopped())?;
                }
            }
            Ok(())
        });
        sink.spawn_writer_tasks_and_join(context, dealer, files, store).await
    }
}

/// Other values keep DataFusion's escapes, which are what its own reader looks for when it prunes folders.
fn folder(config: &FileSinkConfig, values: &[Value]) -> Result<Path> {
    let mut path = config.table_paths[0].prefix().clone();
    for ((column, _), value) in config.table_partition_cols.iter().zip(values) {
        let name = folders::name(column, value.as_deref());
        path = match value {
            Some(text) if !folders::spells_null(text) => {
                path.join(PathPart::from([column.as_bytes(), b"=", text].concat().as_slice()))
            }
            _ => path.join(PathPart::parse(&name).map_err(|cause| exec_datafusion_err!("{cause}"))?),
        };
    }
    Ok(path)
}
