//! Makes a plan's ClickHouse tables final, and hands the plan to Ballista.

use std::sync::Arc;

use async_trait::async_trait;
use ballista_core::extension::SessionConfigExt;
use ballista_core::planner::BallistaQueryPlanner;
use datafusion::catalog::streaming::StreamingTable;
use datafusion::catalog::{MemTable, Session, TableProvider};
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, Result, TableReference, not_impl_err};
use datafusion::datasource::{provider_as_source, source_as_provider};
use datafusion::execution::context::QueryPlanner;
use datafusion::logical_expr::dml::InsertOp;
use datafusion::logical_expr::{DmlStatement, Expr, LogicalPlan, LogicalPlanBuilder, TableScan, WriteOp};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_planner::{DefaultPhysicalPlanner, PhysicalPlanner};
use datafusion_proto::logical_plan::LogicalExtensionCodec;
use datafusion_proto::protobuf::LogicalPlanNode;

use super::fallback::{Fallback, PinnedScan};
use super::job::JobExec;
use super::net::dial::check_scheduler;
use super::publish::Publisher;
use super::repairs::{with_dictionaries, with_empty_columns};
use super::scan::RangeScan;
use super::staging::StagedInsert;
use super::{LogicalCodec, SCHEDULER_PATIENCE, Secret};
use crate::client::ranges::Distribution;
use crate::datafusion::ClickHouseTable;
use crate::datafusion::pushdown::planner::scan_in_place_of;
use crate::datafusion::pushdown::remote::RemoteQuery;
use crate::datafusion::scan::Narrowed;
use crate::datafusion::tables::table::{refuse, replaced_by};

#[derive(Debug)]
pub(super) struct ClusterPlanner {
    /// As `host:port`.
    pub scheduler: String,
    pub secret: Secret,
}

impl ClusterPlanner {
    fn scheduler_url(&self) -> String {
        format!("http://{}", self.scheduler)
    }

    /// Ballista's plan, with `scans` in the place of those of ClickHouse tables.
    async fn job(
        &self,
        plan: &LogicalPlan,
        scans: Vec<LogicalPlan>,
        publisher: Option<&Publisher>,
        session: &dyn Session,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let mut scans = scans.into_iter();
        let shipped = replace(plan.clone(), |node| match (node, publisher) {
            (LogicalPlan::Dml(statement), Some(publisher)) => staged_insert(statement, publisher),
            (node, _) => Ok(scans.next().unwrap_or(node)),
        })?;
        let shipped = shipped.transform_up_with_subqueries(with_empty_columns)?.data;
        let config = session.config();
        let codec = Arc::new(LogicalCodec::over(config.ballista_logical_extension_codec()));
        shipped.apply_with_subqueries(|node| check_travels(node, &codec))?;
        let ballista = BallistaQueryPlanner::<LogicalPlanNode>::with_extension(
            self.scheduler_url(),
            config.ballista_config(),
            codec,
        );
        ballista.create_physical_plan(&shipped, session).await
    }
}

#[async_trait]
impl QueryPlanner for ClusterPlanner {
    async fn create_physical_plan(&self, plan: &LogicalPlan, session: &dyn Session) -> Result<Arc<dyn ExecutionPlan>> {
        // Ballista would drop its columns.
        if matches!(plan, LogicalPlan::EmptyRelation(_)) {
            return DefaultPhysicalPlanner::default().create_physical_plan(plan, session).await;
        }
        check_scheduler(&self.scheduler, &self.secret, SCHEDULER_PATIENCE).await?;
        let mut leaves = Vec::new();
        replace(plan.clone(), |node| {
            leaves.push(node.clone());
            Ok(node)
        })?;
        // What a job has written cannot be taken back if its ranges turn out not to agree.
        let may_split = !plan.exists(|step| Ok(matches!(step, LogicalPlan::Dml(_) | LogicalPlan::Copy(_))))?;
        let mut scans = Scans::default();
        let mut publisher = None;
        for leaf in &leaves {
            match leaf {
                LogicalPlan::TableScan(scan) => scans.add(scan, may_split, session).await?,
                LogicalPlan::Dml(_) if matches!(plan, LogicalPlan::Analyze(_)) => {
                    return not_impl_err!("EXPLAIN ANALYZE of an INSERT is not supported on a cluster");
                }
                LogicalPlan::Dml(statement) => publisher = Some(prepare_insert(statement).await?),
                _ => {}
            }
        }
        let Scans { split, whole, pinned, has_shards } = scans;
        let inner = self.job(plan, split, publisher.as_ref(), session).await?;
        let fallback = match pinned.is_empty() && !has_shards {
            true => None,
            false => Some(Arc::new(Fallback { pinned, plan: self.job(plan, whole, None, session).await? })),
        };
        let publisher = publisher.filter(|_| matches!(plan, LogicalPlan::Dml(_)));
        let job =
            JobExec { inner, scheduler_url: self.scheduler_url(), secret: self.secret.clone(), publisher, fallback };
        with_dictionaries(Arc::new(job))
    }
}

/// Ballista would report a table that it cannot serialize as a bug of DataFusion's.
fn check_travels(node: &LogicalPlan, codec: &LogicalCodec) -> Result<TreeNodeRecursion> {
    if let LogicalPlan::TableScan(TableScan { table_name, source, .. }) = node
        && table_name.schema() != Some("information_schema")
        && let Ok(table) = source_as_provider(source)
        && (table.is::<StreamingTable>() || table.is::<MemTable>())
        && codec.try_encode_table_provider(table_name, table, &mut Vec::new()).is_err()
    {
        return not_impl_err!("the table {table_name} cannot travel to a cluster, as ClickHouse tables and files can");
    }
    Ok(TreeNodeRecursion::Continue)
}

/// Passes each node that reads or writes a ClickHouse table through `change`, always in the same order.
fn replace(plan: LogicalPlan, mut change: impl FnMut(LogicalPlan) -> Result<LogicalPlan>) -> Result<LogicalPlan> {
    let is_ours = |source| source_as_provider(&source).is_ok_and(|provider| provider.is::<ClickHouseTable>());
    let changed = plan.transform_up_with_subqueries(|node| match &node {
        LogicalPlan::TableScan(TableScan { source, .. }) | LogicalPlan::Dml(DmlStatement { target: source, .. })
            if is_ours(source.clone()) =>
        {
            change(node).map(Transformed::yes)
        }
        _ => Ok(Transformed::no(node)),
    });
    Ok(changed?.data)
}

fn table(provider: &Arc<dyn TableProvider>) -> &ClickHouseTable {
    provider.downcast_ref().expect("only ClickHouse tables are replaced")
}

/// What takes the place of each scan of a ClickHouse table.
#[derive(Default)]
struct Scans {
    split: Vec<LogicalPlan>,
    /// With one query each.
    whole: Vec<LogicalPlan>,
    pinned: Vec<PinnedScan>,
    has_shards: bool,
}

impl Scans {
    async fn add(&mut self, scan: &TableScan, may_split: bool, session: &dyn Session) -> Result<()> {
        let provider = source_as_provider(&scan.source)?;
        let projection = scan.projection.clone().unwrap_or_else(|| (0..provider.schema().fields().len()).collect());
        let (steps, query) = table(&provider).steps(session, &scan.filters);
        let narrowed = steps.narrow(query, projection, scan.fetch)?;
        let (ranges, rows) = steps.split(&narrowed.query, if may_split { usize::MAX } else { 1 }).await;
        let number = self.whole.len();
        let reading = |parts: &[RemoteQuery], shards: Option<&Distribution>| {
            final_scan(scan, number, &narrowed, RangeScan::of(parts, shards, rows)?)
        };
        let whole = reading(std::slice::from_ref(&narrowed.query), None)?;
        if may_split && let Some(distribution) = steps.shards_of(&narrowed).await {
            self.split.push(reading(&vec![narrowed.query.clone(); distribution.shards.len()], Some(&distribution))?);
            self.has_shards = true;
        } else if let Some(ranges) = ranges
            && let Some((pinned, parts)) = PinnedScan::of(&narrowed.query, &ranges).await
        {
            self.split.push(reading(&parts, None)?);
            self.pinned.push(pinned);
        } else {
            self.split.push(whole.clone());
        }
        self.whole.push(whole);
        Ok(())
    }
}

fn final_scan(scan: &TableScan, number: usize, narrowed: &Narrowed, ranges: RangeScan) -> Result<LogicalPlan> {
    let columns = Some(narrowed.columns.clone());
    let shape = LogicalPlanBuilder::scan(scan.table_name.clone(), scan.source.clone(), columns)?.build()?;
    // Scans compare by name, and the filters that told these apart are now inside them.
    let name = TableReference::bare(format!("clickhouse_ranges_{number}"));
    let plan = scan_in_place_of(&shape, name, Arc::new(ranges), &[])?;
    let Some(predicate) = narrowed.left_over.clone() else { return Ok(plan) };
    let columns = scan.projected_schema.columns().into_iter().map(Expr::Column);
    LogicalPlanBuilder::from(plan).filter(predicate)?.project(columns)?.build()
}

async fn prepare_insert(statement: &DmlStatement) -> Result<Publisher> {
    let WriteOp::Insert(operation) = statement.op else { return refuse(&statement.op.to_string().to_uppercase()) };
    let provider = source_as_provider(&statement.target)?;
    let target = table(&provider).target(operation)?;
    Ok(Publisher::prepare(&target.profile(), &target.table, replaced_by(operation)).await?)
}

/// The insert of only the columns that were given, so that the server fills in the rest.
fn staged_insert(statement: DmlStatement, publisher: &Publisher) -> Result<LogicalPlan> {
    let (provider, DmlStatement { table_name, op, input, .. }) = (source_as_provider(&statement.target)?, statement);
    let given = table(&provider).target(InsertOp::Append)?.given_columns(input.schema().as_arrow())?;
    let columns: Vec<_> =
        given.into_iter().map(|at| Expr::Column(Column::from(input.schema().qualified_field(at)))).collect();
    let input = LogicalPlanBuilder::from(input).project(columns)?.build()?;
    let (message, schema) = (publisher.message.clone(), input.schema().inner().clone());
    let target = provider_as_source(Arc::new(StagedInsert { message, schema, credentials: Arc::default() }));
    Ok(LogicalPlan::Dml(DmlStatement::new(table_name, target, op, Arc::new(input))))
}
