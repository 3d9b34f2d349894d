//! A logical plan as one statement.

use std::sync::Arc;

use arrow::datatypes::Field;
use datafusion::common::{DFSchema, NullHandling};
use datafusion::logical_expr::utils::split_conjunction;
use datafusion::logical_expr::{
    Expr, Filter, JoinType, Limit, LogicalPlan, Projection, Sort, TableScan, Union, Unnest, Window,
};

use super::super::compute::cast::cast;
use super::super::compute::keys;
use super::super::expression::turn_of;
use super::super::predicate::external::External;
use super::super::reason::{OrLocal, Reason, Rendered};
use super::super::tree::{Servers, SizeLimit, call};
use super::super::value::{OnOverflow, Operand, Value, decimal, without_dictionary};
use super::select::{Clause, MAX_REPEATED_WEIGHT, Select};
use crate::datafusion::steps::{constant_bounds, unaliased};
use crate::protocol::release::{Feature, Release};
use crate::types::Type;

/// Bounds the recursion. The server would refuse a deeper statement anyway.
const MAX_STEPS: usize = 128;
/// Each join nests a subquery. Counting them is far quicker than translating a plan that proves too deep.
const MAX_STACKED_JOINS: usize = 40;

/// What a server can do for one user.
#[derive(Clone, Copy)]
pub(crate) struct Abilities {
    /// The oldest among the servers that the statement runs on.
    pub release: Release,
    pub has_shards: bool,
    pub size: SizeLimit,
    /// Whether it may use the hash join, which alone knows every kind of join.
    pub hashes_joins: bool,
    pub loops_joins: bool,
    /// Whether an aggregate may give an array.
    pub collects_arrays: bool,
    /// The setting `aggregate_functions_null_for_empty`.
    pub aggregates_with_nulls: bool,
    /// The setting `join_use_nulls`.
    pub joins_with_nulls: bool,
    /// Whether `IN` takes a value that the type of its set cannot hold.
    pub mixes_signs_in_sets: bool,
}

impl Abilities {
    pub(crate) fn servers(self) -> Servers {
        Servers { oldest: self.release, has_shards: self.has_shards, gathers: false }
    }
}

/// The tables that a statement may be built on.
pub(crate) trait Tables {
    /// The scan's table, before its filters and its projection.
    fn open(&mut self, scan: &TableScan) -> Rendered<(Select, Abilities)>;

    fn rows(&self, scan: &TableScan) -> Option<u64>;

    /// The local rows that the scan stands for, if it is to send some.
    fn sent(&self, scan: &TableScan) -> Option<External>;
}

pub(crate) struct Translator<'a> {
    pub(super) tables: &'a mut dyn Tables,
    abilities: Option<Abilities>,
    steps: usize,
    /// The joins that have been put in order.
    pub(super) ordered: Vec<Arc<LogicalPlan>>,
}

impl<'a> Translator<'a> {
    pub(crate) fn new(tables: &'a mut dyn Tables) -> Self {
        Self { tables, abilities: None, steps: 0, ordered: Vec::new() }
    }

    /// The statement, and the fields of its result. Sort keys that are not among the plan's columns follow them.
    pub(crate) fn statement(&mut self, plan: &LogicalPlan) -> Rendered<(Select, Vec<Field>)> {
        if stacked_joins(plan) > MAX_STACKED_JOINS {
            return Err(Reason::new("the plan is too deep for the server").in_step(plan.display()));
        }
        let mut select = self.select(plan)?;
        select.values.iter().try_for_each(Value::check_unboxed).map_err(|reason| reason.in_step(plan.display()))?;
        select.expose_order();
        let mut fields: Vec<Field> = plan.schema().fields().iter().map(|field| (**field).clone()).collect();
        let sort_keys = &select.values[fields.len()..];
        fields.extend(sort_keys.iter().map(|key| Field::new("sort_key", key.data_type.clone(), true)));
        select.check_size(self.abilities()?).map_err(|reason| reason.in_step(plan.display()))?;
        Ok((select, fields))
    }

    /// They are known once a table has been opened.
    pub(super) fn abilities(&self) -> Rendered<Abilities> {
        self.abilities.or_local("it reads no ClickHouse table")
    }

    /// A statement with one value for each field of `plan`.
    pub(super) fn select(&mut self, plan: &LogicalPlan) -> Rendered<Select> {
        self.steps += 1;
        let select = self.step(plan);
        self.steps -= 1;
        select.map_err(|reason| reason.in_step(plan.display()))
    }

    fn step(&mut self, plan: &LogicalPlan) -> Rendered<Select> {
        let fields = plan.schema().fields();
        (self.steps <= MAX_STEPS).or_local("the plan is too deep for the server")?;
        let mut select = match plan {
            LogicalPlan::TableScan(scan) => self.scan(scan),
            LogicalPlan::SubqueryAlias(alias) => self.select(&alias.input),
            LogicalPlan::Projection(projection) => self.projection(projection),
            LogicalPlan::Filter(filter) => self.filter(filter),
            LogicalPlan::Aggregate(aggregate) => self.aggregate(aggregate),
            LogicalPlan::Window(window) => self.window(window),
            LogicalPlan::Unnest(unnest) => self.unnest(unnest),
            LogicalPlan::Sort(sort) => self.sort(sort),
            LogicalPlan::Limit(limit) => self.limit(limit),
            LogicalPlan::Join(join) if join.join_type == JoinType::Inner => self.inner_joins(plan, join),
            LogicalPlan::Join(join) => self.join(join),
            LogicalPlan::Union(union) => self.union(union),
            _ => Err(Reason::new("this kind of step has no translation")),
        }?;
        fields.iter().all(|field| field.metadata().is_empty()).or_local("a column's metadata would be lost")?;
        let mut types = select.values.iter().zip(fields);
        let agree = types.all(|(value, field)| value.data_type.equals_datatype(without_dictionary(field.data_type())));
        (agree && select.values.len() == fields.len()).or_types()?;
        select.names = fields.iter().map(|field| field.name().clone()).collect();
        Ok(select)
    }

    fn scan(&mut self, scan: &TableScan) -> Rendered<Select> {
        if let Some(rows) = self.tables.sent(scan) {
            return Select::of_rows(rows);
        }
        let (mut select, abilities) = self.tables.open(scan)?;
        self.abilities = Some(abilities);
        let schema = DFSchema::try_from_qualified_schema(scan.table_name.clone(), &scan.source.schema());
        let schema = schema.ok().or_types()?.into();
        select.filter_by(&scan.filters, &schema, abilities).into_iter().collect::<Rendered<()>>()?;
        if let Some(projection) = &scan.projection {
            select = select.pick(projection);
        }
        select.slice(0, scan.fetch);
        select.guard(scan.projected_schema.fields().iter().map(|field| field.name()));
        Ok(select)
    }

    fn projection(&mut self, Projection { expr, input, .. }: &Projection) -> Rendered<Select> {
        let select = self.select(input)?;
        let position = |expr: &Expr| input.schema().maybe_index_of_column(unaliased(expr).try_as_col()?);
        if let Some(positions) = expr.iter().map(position).collect::<Option<Vec<_>>>() {
            return Ok(select.pick(&positions));
        }
        let mut select = select.at(Clause::Rows);
        let mut render = |select: &mut Select, exprs: Vec<&Expr>| {
            self.over(select, input.schema(), exprs, |scope, expr| match expr {
                Expr::Column(column) => scope.stored(column).cloned(),
                computed => scope.expression(computed),
            })
        };
        let values = render(&mut select, expr.iter().collect())?;
        // A cast checks its operand several times over, so a heavy one gets the operand from a subquery.
        let casts = expr.iter().zip(&values).map(|(expr, value)| match unaliased(expr) {
            Expr::Cast(cast) if value.sql.weight() > MAX_REPEATED_WEIGHT => Some(cast),
            _ => None,
        });
        let casts: Vec<_> = casts.collect();
        if casts.iter().all(Option::is_none) {
            select.values = values;
            return Ok(select);
        }
        let operands = expr.iter().zip(&casts).map(|(expr, cast)| cast.map_or(expr, |cast| &cast.expr)).collect();
        (select.values, select.names) = (render(&mut select, operands)?, Vec::new());
        let mut select = select.wrap();
        for (value, to) in select.values.iter_mut().zip(casts) {
            if let Some(to) = to {
                let result = cast(Operand::Value(value.clone()), to.field.data_type(), OnOverflow::Error)?;
                *value = decimal::in_arrow_width(result.value()?);
            }
        }
        Ok(select)
    }

    fn filter(&mut self, Filter { predicate, input, .. }: &Filter) -> Rendered<Select> {
        let (mut select, mut terms) = (self.select(input)?.at(Clause::Rows), split_conjunction(predicate));
        terms.sort_by_cached_key(|term| turn_of(term));
        for term in terms {
            let conditions = self.over(&mut select, input.schema(), [term], |scope, expr| scope.condition(expr))?;
            conditions.into_iter().for_each(|condition| select.filter(condition));
        }
        Ok(select)
    }

    fn window(&mut self, Window { input, window_expr, schema }: &Window) -> Rendered<Select> {
        let mut select = self.select(input)?.at(Clause::Rows);
        // If it needs no column, older releases compute a window over the first shard alone.
        if select.runs_on_shards() {
            select = select.wrap();
        }
        let mut types = schema.fields().iter().skip(select.values.len()).map(|field| field.data_type());
        let results = self.over(&mut select, input.schema(), window_expr, |scope, expr| {
            scope.over_window(expr, types.next().or_types()?)
        })?;
        select.values.extend(results);
        select.order.clear();
        select.has_windows = true;
        Ok(select)
    }

    fn unnest(&mut self, unnest: &Unnest) -> Rendered<Select> {
        let ([(at, list)], []) = (&unnest.list_type_columns[..], &unnest.struct_type_columns[..]) else {
            return Err(Reason::new("only one list at a time has a translation"));
        };
        (list.depth == 1 && unnest.options.null_handling != NullHandling::PreserveAndExpandEmpty).or_types()?;
        let mut select = self.select(&unnest.input)?.at(Clause::Rows);
        let list = &select.values[*at];
        list.check_unboxed()?;
        let Type::Array(element) = &list.ty else { return None.or_types() };
        select.values[*at] = Value::stored(call!("arrayJoin", list), element, unnest.schema.field(*at).data_type());
        select.order.clear();
        if !self.abilities()?.release.has(Feature::LimitsAboveArrayJoin) {
            // The server moves no sort beneath a limit.
            select.slice(0, Some(isize::MAX as usize));
        }
        // In a subquery it multiplies the rows even if nothing above uses its column.
        Ok(select.wrap())
    }

    fn sort(&mut self, Sort { expr, input, fetch }: &Sort) -> Rendered<Select> {
        let mut select = self.select(input)?.at(Clause::Order);
        let mut keys = expr.iter();
        select.order = self.over(&mut select, input.schema(), expr.iter().map(|key| &key.expr), |scope, expr| {
            scope.sort_key(&keys.next().or_types()?.with_expr(expr.clone()))
        })?;
        select.slice(0, *fetch);
        Ok(select)
    }

    fn limit(&mut self, limit: &Limit) -> Rendered<Select> {
        let (skip, fetch) = constant_bounds(limit).ok().flatten().or_local("the limit is not a constant")?;
        let mut select = self.select(&limit.input)?;
        select.slice(skip, fetch);
        Ok(select)
    }

    fn union(&mut self, union: &Union) -> Rendered<Select> {
        let mut branches = union.inputs.iter().map(|input| self.select(input)).collect::<Rendered<Vec<_>>>()?;
        for at in 0..union.schema.fields().len() {
            let column: Option<Vec<Value>> = branches.iter().map(|branch| branch.values.get(at).cloned()).collect();
            for (branch, value) in branches.iter_mut().zip(keys::of_one_type(column.or_types()?)?) {
                branch.values[at] = value;
            }
        }
        Ok(Select::union(branches))
    }
}

fn stacked_joins(plan: &LogicalPlan) -> usize {
    let (mut most, mut rest) = (0, vec![(plan, 0)]);
    while let Some((step, above)) = rest.pop() {
        let joins = above + usize::from(matches!(step, LogicalPlan::Join(_)));
        most = most.max(joins);
        rest.extend(step.inputs().into_iter().map(|input| (input, joins)));
    }
    most
}
