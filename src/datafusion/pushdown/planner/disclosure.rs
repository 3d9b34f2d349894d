//! Decides which local values a query takes to the server: those that a join or a filter compares.
//!
//! A [`StandIn`] travels for each other column. A step may pass it on, test it for NULL, and group and sort by it.
//! Any step that needs more of it stays local.

use std::any::Any;
use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::SchemaRef;
use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::expr::AggregateFunction;
use datafusion::logical_expr::utils::grouping_set_to_exprlist;
use datafusion::logical_expr::{
    Aggregate, Expr, Join, JoinType, LogicalPlan, LogicalPlanBuilder, TableSource, Window, WindowFrameBound,
    WindowFrameUnits,
};

use super::stand_in::StandIn;
use crate::datafusion::dialect::server_function;
use crate::datafusion::pushdown::remote::{External, OrLocal, Reason, Rendered, SentRows};

/// Bounds the recursion. The server would refuse a deeper statement anyway.
const MAX_STEPS: usize = 128;
const NEEDS_VALUES: &str = "it needs local values that no join or filter compares, which only send_local_rows sends";

/// Stands in a plan for a local input that has been read. It is never scanned.
pub(super) struct LocalRows {
    pub rows: External,
    stand_ins: Vec<Arc<StandIn>>,
}

impl LocalRows {
    pub(super) fn new(rows: External) -> Result<Self> {
        let stand_ins = rows.batch.columns().iter().map(|column| StandIn::of(column).map(Arc::new));
        Ok(Self { stand_ins: stand_ins.collect::<Result<_, _>>()?, rows })
    }

    pub(super) fn of(step: &LogicalPlan) -> Option<&Self> {
        let LogicalPlan::TableScan(scan) = step else { return None };
        (scan.source.as_ref() as &dyn Any).downcast_ref()
    }
}

impl TableSource for LocalRows {
    fn schema(&self) -> SchemaRef {
        self.rows.batch.schema()
    }
}

/// The plan as the server gets it, and for each column that is a stand-in there, the values of its numbers.
pub(super) fn for_server(plan: &LogicalPlan, sends_all: bool) -> Rendered<(LogicalPlan, Vec<Option<ArrayRef>>)> {
    let mut disclosure = Disclosure { sends_all, compared: HashSet::new(), refusal: None };
    // A step can compare a column that the steps beneath it have already treated as a number.
    loop {
        let known = disclosure.compared.len();
        let (rewritten, columns) = disclosure.step(plan.clone(), 0).ok().or_types()?;
        let refusal = disclosure.refusal.take();
        if disclosure.compared.len() == known {
            let values = columns.into_iter().map(|column| Some(column?.stand_in.values.clone())).collect();
            return refusal.map_or(Ok((rewritten, values)), Err);
        }
    }
}

/// A column that holds numbers in the place of local values.
#[derive(Clone)]
struct WithheldColumn {
    stand_in: Arc<StandIn>,
    /// Whether an aggregate has picked some of the values. To compare those is no reason to send all.
    is_picked: bool,
}

type Columns = Vec<Option<WithheldColumn>>;

/// The inputs of a step, each with its columns.
struct Inputs(Vec<(LogicalPlan, Columns)>);

struct Disclosure {
    sends_all: bool,
    compared: HashSet<*const StandIn>,
    refusal: Option<Reason>,
}

impl Disclosure {
    fn step(&mut self, step: LogicalPlan, depth: usize) -> Result<(LogicalPlan, Columns)> {
        if let Some(rows) = LocalRows::of(&step) {
            return self.scan(rows);
        }
        let width = step.schema().fields().len();
        if depth > MAX_STEPS {
            self.refusal = Some(Reason::new("the plan is too deep for the server"));
            return Ok((step, vec![None; width]));
        }
        let mut inputs = Inputs(Vec::new());
        let mut of_subqueries = Vec::new();
        let rewritten = step.clone().map_children(|input| {
            let (input, columns) = self.step(input, depth + 1)?;
            inputs.0.push((input.clone(), columns));
            Ok(Transformed::yes(input))
        })?;
        let rewritten = rewritten.data.map_subqueries(|subquery| {
            let (subquery, columns) = self.step(subquery, depth + 1)?;
            of_subqueries.extend(columns.into_iter().flatten());
            Ok(Transformed::yes(subquery))
        })?;
        if of_subqueries.is_empty() && inputs.columns().iter().all(Option::is_none) {
            return Ok((rewritten.data, vec![None; width]));
        }
        let compares = matches!(step, LogicalPlan::Filter(_) | LogicalPlan::Join(_));
        let has_subqueries = of_subqueries.is_empty() || (compares && self.disclose(&of_subqueries));
        let columns = self.columns(&step, &inputs).filter(|_| has_subqueries);
        let retyped = rewritten.data.recompute_schema();
        match (retyped, columns) {
            (Ok(retyped), Some(mut columns)) => {
                columns.resize(width, None);
                Ok((retyped, columns))
            }
            _ => {
                self.refusal.get_or_insert_with(|| Reason::new(NEEDS_VALUES).in_step(step.display()));
                // The steps above may still compare what this one passes on.
                let mut columns = passed_on(&step, &inputs);
                columns.resize(width, None);
                Ok((step, columns))
            }
        }
    }

    fn scan(&self, LocalRows { rows, stand_ins }: &LocalRows) -> Result<(LogicalPlan, Columns)> {
        let mut arrays = Vec::new();
        let mut columns = Vec::new();
        for ((field, values), stand_in) in
            rows.batch.schema_ref().fields().iter().zip(rows.batch.columns()).zip(stand_ins)
        {
            let is_sent = self.sends_all || self.compared.contains(&Arc::as_ptr(stand_in));
            arrays.push((field.name(), if is_sent { values } else { &stand_in.numbers }.clone(), true));
            columns.push((!is_sent).then(|| WithheldColumn { stand_in: stand_in.clone(), is_picked: false }));
        }
        let batch =
            if arrays.is_empty() { rows.batch.clone() } else { RecordBatch::try_from_iter_with_nullable(arrays)? };
        let sent = SentRows(External { name: rows.name.clone(), batch });
        Ok((LogicalPlanBuilder::scan(rows.name.clone(), Arc::new(sent), None)?.build()?, columns))
    }

    /// The first columns of the step's result, or `None` if numbers will not do for it.
    fn columns(&mut self, step: &LogicalPlan, inputs: &Inputs) -> Option<Columns> {
        let will_do = match step {
            LogicalPlan::SubqueryAlias(_) | LogicalPlan::Subquery(_) | LogicalPlan::Limit(_) => true,
            LogicalPlan::Projection(projection) => projection.expr.iter().all(|expr| inputs.can_pass(expr)),
            LogicalPlan::Sort(sort) => sort.expr.iter().all(|key| inputs.can_order(&key.expr)),
            LogicalPlan::Window(window) => inputs.can_frame(window),
            LogicalPlan::Aggregate(aggregate) => return inputs.aggregated(aggregate),
            LogicalPlan::Filter(filter) => self.compare(&filter.predicate, inputs),
            LogicalPlan::Join(join) => self.join(join, inputs),
            _ => false,
        };
        will_do.then(|| passed_on(step, inputs))
    }

    fn join(&mut self, join: &Join, inputs: &Inputs) -> bool {
        let mut will_do = join.filter.as_ref().is_none_or(|filter| self.compare(filter, inputs));
        for (left, right) in &join.on {
            for (key, side) in [left, right].into_iter().zip(&inputs.0) {
                will_do &= self.compare(key, &Inputs(vec![side.clone()]));
            }
        }
        will_do
    }

    /// `md5(email) = hash` compares the hash, and is no reason to send the address.
    fn compare(&mut self, condition: &Expr, inputs: &Inputs) -> bool {
        let is_local_call = |expr: &Expr| {
            matches!(expr, Expr::ScalarFunction(_))
                && server_function(expr).is_none()
                && expr.any_column_refs()
                && expr.column_refs().into_iter().all(|column| inputs.bare(&Expr::Column(column.clone())).is_some())
        };
        condition.exists(|expr| Ok(is_local_call(expr))).is_ok_and(|found| !found)
            && self.disclose(&inputs.read_by(condition))
    }

    fn disclose(&mut self, columns: &[WithheldColumn]) -> bool {
        let may = columns.iter().all(|column| !column.is_picked);
        self.compared.extend(columns.iter().filter(|_| may).map(|column| Arc::as_ptr(&column.stand_in)));
        may
    }
}

/// The first columns of the step's result, as far as they are those of its inputs.
fn passed_on(step: &LogicalPlan, inputs: &Inputs) -> Columns {
    use JoinType::{LeftAnti, LeftMark, LeftSemi, RightAnti, RightMark, RightSemi};
    match step {
        LogicalPlan::Projection(projection) => projection.expr.iter().map(|expr| inputs.bare(expr)).collect(),
        LogicalPlan::Join(Join { join_type: LeftSemi | LeftAnti | LeftMark, .. }) => inputs.0[0].1.clone(),
        LogicalPlan::Join(Join { join_type: RightSemi | RightAnti | RightMark, .. }) => inputs.0[1].1.clone(),
        LogicalPlan::Join(_)
        | LogicalPlan::Filter(_)
        | LogicalPlan::Limit(_)
        | LogicalPlan::Sort(_)
        | LogicalPlan::Subquery(_)
        | LogicalPlan::SubqueryAlias(_)
        | LogicalPlan::Window(_) => inputs.columns(),
        _ => Vec::new(),
    }
}

impl Inputs {
    fn columns(&self) -> Columns {
        self.0.iter().flat_map(|(_, columns)| columns.iter().cloned()).collect()
    }

    /// The stand-in that `expr` is, under any alias.
    fn bare(&self, expr: &Expr) -> Option<WithheldColumn> {
        match expr {
            Expr::Alias(alias) => self.bare(&alias.expr),
            Expr::Column(column) => self
                .0
                .iter()
                .find_map(|(input, columns)| columns[input.schema().maybe_index_of_column(column)?].clone()),
            _ => None,
        }
    }

    /// The stand-ins whose values `expr` needs.
    fn read_by(&self, expr: &Expr) -> Vec<WithheldColumn> {
        let mut read = Vec::new();
        let _infallible = expr.apply(|expr| {
            if let Expr::IsNull(operand) | Expr::IsNotNull(operand) = expr
                && self.bare(operand).is_some()
            {
                return Ok(TreeNodeRecursion::Jump);
            }
            read.extend(self.bare(expr));
            Ok(TreeNodeRecursion::Continue)
        });
        read
    }

    fn can_compute(&self, expr: &Expr) -> bool {
        self.read_by(expr).is_empty()
    }

    fn can_pass(&self, expr: &Expr) -> bool {
        self.bare(expr).is_some() || self.can_compute(expr)
    }

    fn can_order(&self, key: &Expr) -> bool {
        self.bare(key).map_or_else(|| self.can_compute(key), |column| column.stand_in.is_ranked)
    }

    fn can_frame(&self, window: &Window) -> bool {
        window.window_expr.iter().all(|expr| {
            let Expr::WindowFunction(call) = expr.clone().unalias_nested().data else { return false };
            let params = &call.params;
            let frame = &params.window_frame;
            let is_distance =
                |bound: &WindowFrameBound| !bound.is_unbounded() && *bound != WindowFrameBound::CurrentRow;
            let measures = frame.units == WindowFrameUnits::Range
                && (is_distance(&frame.start_bound) || is_distance(&frame.end_bound));
            let can_order = |key: &Expr| if measures { self.can_compute(key) } else { self.can_order(key) };
            params.args.iter().chain(params.filter.as_deref()).all(|operand| self.can_compute(operand))
                && params.partition_by.iter().all(|key| self.can_order(key))
                && params.order_by.iter().all(|key| can_order(&key.expr))
        })
    }

    fn aggregated(&self, aggregate: &Aggregate) -> Option<Columns> {
        let keys = grouping_set_to_exprlist(&aggregate.group_expr).ok()?;
        let mut columns: Columns =
            keys.into_iter().map(|key| self.can_order(key).then(|| self.bare(key))).collect::<Option<_>>()?;
        // Grouping sets have one more column, for the set.
        columns.resize(aggregate.schema.fields().len() - aggregate.aggr_expr.len(), None);
        for call in &aggregate.aggr_expr {
            columns.push(self.result_of(call)?);
        }
        Some(columns)
    }

    fn result_of(&self, call: &Expr) -> Option<Option<WithheldColumn>> {
        if self.can_compute(call) {
            return Some(None);
        }
        let Expr::AggregateFunction(AggregateFunction { func, params }) = call.clone().unalias_nested().data else {
            return None;
        };
        let [argument] = &params.args[..] else { return None };
        let picked = self.bare(argument).map(|column| WithheldColumn { is_picked: true, ..column });
        let (will_do, result) = match func.name() {
            "count" if params.distinct => (self.can_order(argument), None),
            "count" => (self.can_pass(argument), None),
            "min" | "max" => (self.can_order(argument), picked),
            "first_value" | "last_value" => (self.can_pass(argument), picked),
            _ => (self.can_compute(argument), None),
        };
        let has_the_rest = params.filter.as_deref().is_none_or(|filter| self.can_compute(filter))
            && params.order_by.iter().all(|key| self.can_order(&key.expr));
        (will_do && has_the_rest).then_some(result)
    }
}
