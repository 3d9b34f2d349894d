//! Sends small local inputs to the server, where that lets it run the step that uses them.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::compute::concat_batches;
use arrow::datatypes::{Field, Schema};
use datafusion::catalog::{MemTable, Session};
use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::datasource::listing::ListingTable;
use datafusion::datasource::source_as_provider;
use datafusion::functions_table::generate_series::GenerateSeriesTable;
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, Projection, Subquery};
use datafusion::physical_plan::execute_stream;
use datafusion::physical_planner::{DefaultPhysicalPlanner, PhysicalPlanner};
use futures::TryStreamExt;

use super::disclosure::LocalRows;
use super::{operands, pushable, remote, tables_of};
use crate::datafusion::TableOptions;
use crate::datafusion::files::FileTable;
use crate::datafusion::pushdown::remote::{External, OrLocal, Reason, RemoteQuery, Rendered, learn_facts};
use crate::datafusion::steps::{all_columns, has_step, with_names};

const MAX_ROWS: usize = 100_000;
const MAX_BYTES: usize = 8 << 20;
const NAME_START: &str = "_rows_";

/// The steps that stay local although they have such an input, and why.
#[derive(Default)]
pub(super) struct Refusals(Vec<(LogicalPlan, Reason)>);

impl Refusals {
    /// A partial aggregate may have replaced the step's input from the server since.
    pub(super) fn of(&self, step: &LogicalPlan) -> Option<Reason> {
        let is_same = |refused: &LogicalPlan| match (refused, step) {
            (LogicalPlan::Join(a), LogicalPlan::Join(b)) => a.on == b.on && (a.left == b.left || a.right == b.right),
            (LogicalPlan::Filter(a), LogicalPlan::Filter(b)) => a.predicate == b.predicate,
            _ => refused == step,
        };
        self.0.iter().find(|(refused, _)| is_same(refused)).map(|(_, reason)| reason.clone())
    }
}

/// The plan with each such input in the place where its rows are known.
///
/// An input is first tried without rows. It runs only if that shows that the server could take the step.
pub(super) async fn sent(plan: &LogicalPlan, session: &dyn Session) -> Result<(LogicalPlan, Refusals)> {
    if !has_step(plan, is_local_source)? {
        return Ok((plan.clone(), Refusals::default()));
    }
    if has_step(plan, |step| matches!(step, LogicalPlan::Subquery(_)))? {
        learn_facts(tables_of(plan)?).await;
    }
    let mut inputs = Inputs::default();
    loop {
        inputs.refusals.0.clear();
        let rewritten = plan.clone().transform_up_with_subqueries(|step| inputs.send_for(step))?.data;
        if inputs.wanted.is_empty() {
            return Ok((rewritten, inputs.refusals));
        }
        for input in std::mem::take(&mut inputs.wanted) {
            // An operand may fail on a row that the join never reaches. Any other failure comes again when the plan runs.
            let rows =
                run(&input, session).await.unwrap_or(Err(Reason::new("its local input could not be read ahead")));
            inputs.known.push((input, rows));
        }
    }
}

/// Whether all values of the plan's local rows may be sent, if it has such rows. Its strictest table decides.
pub(super) fn permission(plan: &LogicalPlan) -> Rendered<Option<bool>> {
    let has = |test: &dyn Fn(&LogicalPlan) -> bool| has_step(plan, test).unwrap_or(true);
    let has_table = |test: fn(&RemoteQuery, &TableOptions) -> bool| {
        has(
            &|step| matches!(step, LogicalPlan::TableScan(scan) if pushable(scan).is_ok_and(|(query, options)| test(&query, &options))),
        )
    };
    let is_read = |step: &LogicalPlan| LocalRows::of(step).is_some();
    if !has(&is_read) {
        return Ok(None);
    }
    (!has_table(|_, options| options.sends_local_rows == Some(false))).or_local("sending local rows is forbidden")?;
    let sends_all = !has_table(|_, options| options.sends_local_rows.is_none());
    let is_local_subquery =
        |step: &LogicalPlan| matches!(step, LogicalPlan::Subquery(_)) && has_step(step, is_read).unwrap_or(true);
    (sends_all || !has(&is_local_subquery) || !has_table(|query, _| !query.answers_alone()))
        .or_local("its table may pass a local value on to other servers, in the text of a query")?;
    Ok(Some(sends_all))
}

#[derive(Default)]
struct Inputs {
    /// Each with its rows, or the reason why they cannot be sent.
    known: Vec<(LogicalPlan, Rendered<Arc<LocalRows>>)>,
    wanted: Vec<LogicalPlan>,
    refusals: Refusals,
}

impl Inputs {
    fn send_for(&mut self, step: LogicalPlan) -> Result<Transformed<LogicalPlan>> {
        let mut unknown = Vec::new();
        let mut failure = None;
        let mut replace = |input: LogicalPlan| {
            if has_step(&input, is_not_local)? {
                return Ok(Transformed::no(input));
            }
            let rows = match self.known.iter().find(|(known, _)| *known == input) {
                Some((_, Err(reason))) => {
                    failure = Some(reason.clone());
                    return Ok(Transformed::no(input));
                }
                Some((_, Ok(rows))) => rows.clone(),
                None => {
                    unknown.push(input.clone());
                    named(&input, &[])?
                }
            };
            in_place_of(&input, rows).map(Transformed::yes)
        };
        let changed = with_local_operands(&step)?.map_subqueries(|subquery| match subquery {
            LogicalPlan::Subquery(Subquery { subquery, outer_ref_columns, spans }) => {
                let inner = replace(Arc::unwrap_or_clone(subquery))?;
                Ok(inner.update_data(|inner| {
                    LogicalPlan::Subquery(Subquery { subquery: inner.into(), outer_ref_columns, spans })
                }))
            }
            other => Ok(Transformed::no(other)),
        })?;
        let is_join = matches!(step, LogicalPlan::Join(_));
        let changed = if is_join { changed.transform_data(|join| join.map_children(&mut replace))? } else { changed };
        if !changed.transformed && failure.is_none() {
            return Ok(Transformed::no(step));
        }
        let mut changed = changed.data;
        if changed.schema().fields().len() > step.schema().fields().len() {
            let narrower = Projection::try_new_with_schema(all_columns(&step), changed.into(), step.schema().clone())?;
            changed = LogicalPlan::Projection(narrower);
        }
        if let Some(mut reason) = failure.or_else(|| remote(&changed).err()) {
            // The scan that stands for the rows is in no plan that the user sees, and neither are the operands.
            reason.step.take_if(|step| step.contains(NAME_START) || step.contains(operands::NAME_START));
            self.refusals.0.push((step.clone(), reason));
            return Ok(Transformed::no(step));
        }
        for input in unknown {
            if !self.wanted.contains(&input) {
                self.wanted.push(input);
            }
        }
        Ok(Transformed::yes(changed))
    }
}

fn with_local_operands(step: &LogicalPlan) -> Result<LogicalPlan> {
    let LogicalPlan::Join(join) = step else { return Ok(step.clone()) };
    let changed = match (has_step(&join.left, is_not_local)?, has_step(&join.right, is_not_local)?) {
        (false, true) => operands::computed_locally(join, true)?,
        (true, false) => operands::computed_locally(join, false)?,
        _ => None,
    };
    Ok(changed.map_or_else(|| step.clone(), LogicalPlan::Join))
}

/// Whether the step reads anything but files and memory, or would give other rows a second time.
fn is_not_local(step: &LogicalPlan) -> bool {
    match step {
        LogicalPlan::TableScan(scan) => !source_as_provider(&scan.source).is_ok_and(|table| {
            table.is::<MemTable>()
                || table.is::<ListingTable>()
                || table.is::<FileTable>()
                || table.is::<GenerateSeriesTable>()
        }),
        LogicalPlan::Extension(_) => true,
        // Two inputs that look alike share their rows.
        other => other.contains_outer_reference() || other.expressions().iter().any(Expr::is_volatile),
    }
}

fn is_local_source(step: &LogicalPlan) -> bool {
    step.inputs().is_empty() && !is_not_local(step)
}

async fn run(input: &LogicalPlan, session: &dyn Session) -> Result<Rendered<Arc<LocalRows>>> {
    let plan = DefaultPhysicalPlanner::default().create_physical_plan(input, session).await?;
    let (mut stream, mut batches) = (execute_stream(plan, session.task_ctx())?, Vec::new());
    let (mut rows, mut bytes) = (0, 0);
    while let Some(batch) = stream.try_next().await? {
        rows += batch.num_rows();
        bytes += crate::convert::size::of_batch(&batch);
        if rows > MAX_ROWS || bytes > MAX_BYTES {
            return Ok(Err(Reason::new("its local input has too many rows or bytes to be sent")));
        }
        batches.push(batch);
    }
    named(input, &batches).map(Ok)
}

/// Its columns are named by their positions, since two may share a name.
fn named(input: &LogicalPlan, batches: &[RecordBatch]) -> Result<Arc<LocalRows>> {
    let fields = input.schema().fields().iter().enumerate();
    let fields: Vec<_> =
        fields.map(|(at, field)| Field::new(format!("c{at}"), field.data_type().clone(), true)).collect();
    let batch = concat_batches(&Arc::new(Schema::new(fields)), batches)?;
    LocalRows::new(External { name: format!("{NAME_START}{}", uuid::Uuid::new_v4().simple()), batch }).map(Arc::new)
}

fn in_place_of(input: &LogicalPlan, local: Arc<LocalRows>) -> Result<LogicalPlan> {
    let scan = LogicalPlanBuilder::scan(local.rows.name.clone(), local, None)?.build()?;
    with_names(input.schema(), all_columns(&scan), scan)
}
