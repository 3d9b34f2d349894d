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
use datafusion::logical_expr::{LogicalPlan, LogicalPlanBuilder, Subquery};
use datafusion::physical_plan::execute_stream;
use datafusion::physical_planner::{DefaultPhysicalPlanner, PhysicalPlanner};
use futures::TryStreamExt;

use super::plans::{all_columns, has_step, with_names};
use super::{pushable, remote};
use crate::datafusion::files::FileTable;
use crate::datafusion::remote::{External, Reason, SentRows};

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
    let mut inputs = Inputs::default();
    loop {
        inputs.refusals.0.clear();
        let rewritten = plan.clone().transform_up_with_subqueries(|step| inputs.send_for(step))?.data;
        if inputs.wanted.is_empty() {
            return Ok((rewritten, inputs.refusals));
        }
        for input in std::mem::take(&mut inputs.wanted) {
            let rows = run(&input, session).await?;
            inputs.known.push((input, rows));
        }
    }
}

#[derive(Default)]
struct Inputs {
    /// Each with its rows, unless they are too many.
    known: Vec<(LogicalPlan, Option<External>)>,
    wanted: Vec<LogicalPlan>,
    refusals: Refusals,
}

impl Inputs {
    fn send_for(&mut self, step: LogicalPlan) -> Result<Transformed<LogicalPlan>> {
        let (mut unknown, is_join) = (Vec::new(), matches!(step, LogicalPlan::Join(_)));
        let mut is_too_large = false;
        let mut replace = |input: LogicalPlan| {
            if has_step(&input, is_not_local)? {
                return Ok(Transformed::no(input));
            }
            let rows = match self.known.iter().find(|(known, _)| *known == input) {
                Some((_, None)) => {
                    is_too_large = true;
                    return Ok(Transformed::no(input));
                }
                Some((_, Some(rows))) => rows.clone(),
                None => {
                    unknown.push(input.clone());
                    named(&input, &[])?
                }
            };
            in_place_of(&input, rows).map(Transformed::yes)
        };
        let changed = step.clone().map_subqueries(|subquery| match subquery {
            LogicalPlan::Subquery(Subquery { subquery, outer_ref_columns, spans }) => {
                let inner = replace(Arc::unwrap_or_clone(subquery))?;
                Ok(inner.update_data(|inner| {
                    LogicalPlan::Subquery(Subquery { subquery: inner.into(), outer_ref_columns, spans })
                }))
            }
            other => Ok(Transformed::no(other)),
        })?;
        let changed = if is_join { changed.transform_data(|join| join.map_children(&mut replace))? } else { changed };
        let outcome = match () {
            () if is_too_large => Err(Reason::new("its local input has too many rows or bytes to be sent")),
            () if !changed.transformed => return Ok(Transformed::no(step)),
            () if has_step(&changed.data, forbids_sending)? => Err(Reason::new("sending local rows is forbidden")),
            () => remote(&changed.data),
        };
        if let Err(mut reason) = outcome {
            // The scan that stands for the rows is in no plan that the user sees.
            reason.step.take_if(|step| step.contains(NAME_START));
            self.refusals.0.push((step.clone(), reason));
            return Ok(Transformed::no(step));
        }
        self.wanted.extend(unknown);
        Ok(Transformed::yes(changed.data))
    }
}

/// Whether the step reads anything but files and memory, which can be read again.
fn is_not_local(step: &LogicalPlan) -> bool {
    match step {
        LogicalPlan::TableScan(scan) => !source_as_provider(&scan.source).is_ok_and(|table| {
            table.is::<MemTable>()
                || table.is::<ListingTable>()
                || table.is::<FileTable>()
                || table.is::<GenerateSeriesTable>()
        }),
        LogicalPlan::Extension(_) => true,
        other => other.contains_outer_reference(),
    }
}

fn is_local_source(step: &LogicalPlan) -> bool {
    step.inputs().is_empty() && !is_not_local(step)
}

fn forbids_sending(step: &LogicalPlan) -> bool {
    matches!(step, LogicalPlan::TableScan(scan) if pushable(scan).is_ok_and(|(_, options)| !options.sends_local_rows))
}

/// Nothing if there are too many rows.
async fn run(input: &LogicalPlan, session: &dyn Session) -> Result<Option<External>> {
    let plan = DefaultPhysicalPlanner::default().create_physical_plan(input, session).await?;
    let (mut stream, mut batches) = (execute_stream(plan, session.task_ctx())?, Vec::new());
    let (mut rows, mut bytes) = (0, 0);
    while let Some(batch) = stream.try_next().await? {
        rows += batch.num_rows();
        bytes += crate::store::size::of_batch(&batch);
        if rows > MAX_ROWS || bytes > MAX_BYTES {
            return Ok(None);
        }
        batches.push(batch);
    }
    named(input, &batches).map(Some)
}

/// Its columns are named by their positions, since two may share a name.
fn named(input: &LogicalPlan, batches: &[RecordBatch]) -> Result<External> {
    let fields = input.schema().fields().iter().enumerate();
    let fields: Vec<_> =
        fields.map(|(at, field)| Field::new(format!("c{at}"), field.data_type().clone(), true)).collect();
    let batch = concat_batches(&Arc::new(Schema::new(fields)), batches)?;
    Ok(External { name: format!("{NAME_START}{}", uuid::Uuid::new_v4().simple()), batch })
}

fn in_place_of(input: &LogicalPlan, rows: External) -> Result<LogicalPlan> {
    let scan = LogicalPlanBuilder::scan(rows.name.clone(), Arc::new(SentRows(rows)), None)?.build()?;
    with_names(input.schema(), all_columns(&scan), scan)
}
