//! `COPY … PARTITIONED BY`. DataFusion alone would file a NULL key under `0` or the empty string, add to any
//! partition, and leave a part of its files when it fails.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::sync::{Arc, Mutex};

use arrow::compute::take_record_batch;
use arrow::datatypes::{DataType, SchemaRef};
use async_trait::async_trait;
use datafusion::catalog::Session;
use datafusion::common::runtime::SpawnedTask;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{Column, Result, exec_datafusion_err, internal_datafusion_err, plan_err};
use datafusion::datasource::file_format::csv::CsvSink;
use datafusion::datasource::file_format::json::JsonSink;
use datafusion::datasource::file_format::parquet::ParquetSink;
use datafusion::datasource::listing::ListingTableUrl;
use datafusion::datasource::physical_plan::{FileSink, FileSinkConfig};
use datafusion::datasource::sink::{DataSink, DataSinkExec};
use datafusion::execution::context::QueryPlanner;
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::execution::runtime_env::RuntimeEnv;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::dml::CopyTo;
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, Operator, binary_expr, cast, ident, lit, when};
use datafusion::physical_plan::metrics::MetricsSet;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan};
use futures::TryStreamExt;
use object_store::path::{Path, PathPart};
use tokio::sync::mpsc;

use super::in_sql;
use crate::datafusion::steps::replace;
use crate::store::export::{Folder, ForeignFiles, IfOccupied};
use crate::store::folders::{self, Keys, Value};
use crate::store::{Export, Location};
use crate::tasks::lock;

/// Between the values of a partition's keys, where they are compared as one text.
const KEY_SEPARATOR: &str = "\u{1f}";

/// Plans with `planner`, and sees to it that a partitioned `COPY` follows the rules of an export.
pub(in crate::datafusion) async fn plan_with_our_folders(
    planner: &(dyn QueryPlanner + Send + Sync),
    plan: LogicalPlan,
    session: &dyn Session,
) -> Result<Arc<dyn ExecutionPlan>> {
    let mut found = None;
    let without_our_options = |node| match node {
        LogicalPlan::Copy(mut copy) if !copy.partition_by.is_empty() => {
            found = Some((take_if_occupied(&mut copy)?, copy.output_url.clone(), copy.partition_by.clone()));
            Ok(Transformed::yes(LogicalPlan::Copy(copy)))
        }
        other => Ok(Transformed::no(other)),
    };
    let plan = plan.transform_down(without_our_options)?.data;
    let physical = planner.create_physical_plan(&plan, session).await?;
    let Some((if_occupied, url, keys)) = found.filter(|_| !matches!(plan, LogicalPlan::Explain(_))) else {
        return Ok(physical);
    };
    let ours = replace(physical, |step| with_our_sink(step, if_occupied))?;
    if ours.transformed {
        return Ok(ours.data);
    }
    // On a cluster, or in another format, the writer is out of reach.
    let occupied = match if_occupied {
        IfOccupied::Replace => {
            return plan_err!(
                "COPY replaces partitions only in Parquet, CSV and JSON, and not on a cluster; use an export"
            );
        }
        IfOccupied::Append => HashSet::new(),
        IfOccupied::Refuse => {
            let location = location(&ListingTableUrl::parse(url)?, session.runtime_env())?;
            Folder::new(location, &keys, if_occupied)?.occupied().await?
        }
    };
    let guarded = plan.transform_up(|node| with_guarded_keys(node, &occupied))?.data;
    planner.create_physical_plan(&guarded, session).await
}

/// DataFusion puts `format.` before the name of an option.
fn take_if_occupied(copy: &mut CopyTo) -> Result<IfOccupied> {
    let mut export = Export::to(copy.output_url.as_str()).partition_by(copy.partition_by.clone());
    for name in ["replace", "append"] {
        if let Some(value) = copy.options.remove(&format!("format.{name}")) {
            export = export.with_option(name, value.to_lowercase())?;
        }
    }
    Ok(export.if_occupied()?)
}

fn location(url: &ListingTableUrl, runtime: &RuntimeEnv) -> Result<Location> {
    if url.scheme() == "file" {
        return Ok(url.get_url().to_file_path().map_err(|()| exec_datafusion_err!("{url} is no path"))?.into());
    }
    let text = format!("{}{}", url.object_store().as_str(), url.prefix());
    Ok(Location::from(text).with_store(runtime.object_store(url)?))
}

fn with_our_sink(step: &Arc<dyn ExecutionPlan>, if_occupied: IfOccupied) -> Option<Arc<dyn ExecutionPlan>> {
    let exec = step.downcast_ref::<DataSinkExec>().filter(|exec| file_sink(exec).is_some())?;
    let sink = Arc::new(FolderSink(exec.clone(), if_occupied));
    Some(Arc::new(DataSinkExec::new(exec.input().clone(), sink, exec.sort_order().clone())))
}

fn file_sink(exec: &DataSinkExec) -> Option<&dyn FileSink> {
    fn of_type<T: FileSink>(exec: &DataSinkExec) -> Option<&dyn FileSink> {
        exec.sink().downcast_ref::<T>().map(|sink| sink as _)
    }
    of_type::<ParquetSink>(exec).or_else(|| of_type::<CsvSink>(exec)).or_else(|| of_type::<JsonSink>(exec))
}

/// Only built-in expressions reach a cluster, so a refusal is a cast that fails with the message as its text.
fn unless(is_refused: Expr, message: String, value: Expr) -> Result<Expr> {
    let check = cast(when(is_refused, lit(message)).otherwise(lit("1"))?, DataType::Int32).eq(lit(1));
    when(check, value).end()
}

/// Whether a row belongs in one of these partitions.
fn is_in(partitions: &HashSet<Vec<Value>>, keys: &[String]) -> Option<Expr> {
    let text = |values: &Vec<Value>| {
        let values = values.iter().map(|value| Some(String::from_utf8_lossy(value.as_ref()?)));
        Some(lit(values.collect::<Option<Vec<_>>>()?.join(KEY_SEPARATOR)))
    };
    let list: Vec<_> = partitions.iter().filter_map(text).collect();
    let join = |left, right| binary_expr(left, Operator::StringConcat, right);
    let own = keys.iter().map(|key| cast(ident(key), DataType::Utf8));
    let own = own.reduce(|left, right| join(join(left, lit(KEY_SEPARATOR)), right))?;
    (!list.is_empty()).then(|| own.in_list(list, false))
}

/// Refuses a row with a NULL key, or for a partition that is `occupied`.
fn with_guarded_keys(node: LogicalPlan, occupied: &HashSet<Vec<Value>>) -> Result<Transformed<LogicalPlan>> {
    let LogicalPlan::Copy(mut copy) = node else { return Ok(Transformed::no(node)) };
    let mut is_occupied = is_in(occupied, &copy.partition_by);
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
        let key = match is_occupied.take() {
            Some(is_occupied) => unless(
                is_occupied,
                "a partition holds files already; write OPTIONS (append true) to keep them".into(),
                key,
            )?,
            None => key,
        };
        Ok(unless(is_lost, message, key)?.alias(name))
    };
    let columns = copy.input.schema().columns().into_iter().map(guarded).collect::<Result<Vec<_>>>()?;
    copy.input = Arc::new(LogicalPlanBuilder::from(copy.input.clone()).project(columns)?.build()?);
    Ok(Transformed::yes(LogicalPlan::Copy(copy)))
}

/// Deals the rows out to files, which DataFusion's own sink then writes with the statement's options. They are
/// drafts on this machine until all are written.
#[derive(Debug)]
struct FolderSink(DataSinkExec, IfOccupied);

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
        let store = context.runtime_env().object_store(ObjectStoreUrl::local_filesystem())?;
        let columns: Vec<_> = config.table_partition_cols.iter().map(|(name, _)| name.clone()).collect();
        let keys = Keys::new(&batches.schema(), &columns)?;
        let queue = context.session_config().options().execution.max_buffered_batches_per_output_file.get();
        let target = Folder::new(location(&config.table_paths[0], &context.runtime_env())?, &columns, self.1)?;
        let drafts = Arc::new(Mutex::new(Some(ForeignFiles::begin(target).await.map_err(in_sql)?)));
        let (shared, extension) = (drafts.clone(), format!(".{}", config.file_extension));
        let new_draft = move |partition: Path| -> Result<Path> {
            let mut drafts = lock(&shared);
            let drafts = drafts.as_mut().ok_or_else(|| exec_datafusion_err!("the COPY has ended"))?;
            Ok(Path::from_absolute_path(drafts.add(partition.as_ref(), &extension).map_err(in_sql)?)?)
        };
        let (new_files, files) = mpsc::unbounded_channel();
        let dealer = SpawnedTask::spawn(async move {
            let (mut open, stopped) =
                (HashMap::new(), || exec_datafusion_err!("the writer of a partition has stopped"));
            while let Some(batch) = batches.try_next().await? {
                let kept =
                    if config.keep_partition_by_columns { batch.clone() } else { batch.project(&keys.others)? };
                for (values, rows) in keys.groups(&batch)? {
                    if !open.contains_key(&values) {
                        let (sender, receiver) = mpsc::channel(queue);
                        let path = new_draft(folder(&config, &values)?)?;
                        new_files.send((path, receiver)).map_err(|_| stopped())?;
                        open.insert(values.clone(), sender);
                    }
                    open[&values].send(take_record_batch(&kept, &rows)?).await.map_err(|_| stopped())?;
                }
            }
            Ok(())
        });
        let written = sink.spawn_writer_tasks_and_join(context, dealer, files, store).await;
        let drafts = lock(&drafts).take();
        let rows = written?;
        drafts.ok_or_else(|| internal_datafusion_err!("the drafts are gone"))?.publish().await?;
        Ok(rows)
    }
}

/// Other values keep DataFusion's escapes, which are what its own reader looks for when it prunes folders.
fn folder(config: &FileSinkConfig, values: &[Value]) -> Result<Path> {
    let mut path = Path::default();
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
