//! A logical plan as one statement. Each step gives `None` if it has no faithful form, and the plan then stays local.

mod join;
mod operands;

use std::sync::Arc;

use arrow::compute::SortOptions;
use arrow::datatypes::{Field, Schema};
use datafusion::logical_expr::{
    Aggregate, Expr, FetchType, Filter, Limit, LogicalPlan, Projection, SkipType, Sort, TableScan, Union,
};

use super::sql::{Select, SortKey, Value, keys, without_dictionary};
use super::{Profile, RemoteQuery};
use crate::convert::unique_names;

/// Bounds the recursion. The server would refuse a deeper statement anyway.
const MAX_STEPS: usize = 128;

/// The query behind a scan, if it is one that may be built on.
pub(crate) type Tables<'a> = &'a mut dyn FnMut(&TableScan) -> Option<RemoteQuery>;

impl RemoteQuery {
    /// The query that computes `plan`. Sort keys that are not among its columns follow them.
    pub(crate) fn of_plan(plan: &LogicalPlan, tables: Tables<'_>) -> Option<Self> {
        let mut translator = Translator { tables, profile: None, steps: 0 };
        let mut select = translator.select(plan)?;
        let profile = translator.profile?;
        select.expose_order();

        let mut fields: Vec<Field> = plan.schema().fields().iter().map(|field| (**field).clone()).collect();
        let sort_keys = &select.values[fields.len()..];
        fields.extend(sort_keys.iter().map(|key| Field::new("sort_key", key.data_type.clone(), true)));
        let names = unique_names(&fields.iter().map(|field| field.name().as_str()).collect::<Vec<_>>());
        let fields: Vec<_> = fields.into_iter().zip(names).map(|(field, name)| field.with_name(name)).collect();
        let schema = Arc::new(Schema::new(fields));
        select.fits(profile.size_limit()).then_some(Self { profile, select, schema, layouts: None })
    }
}

struct Translator<'a> {
    tables: Tables<'a>,
    /// That of the first table, which all others must share.
    profile: Option<Profile>,
    steps: usize,
}

impl Translator<'_> {
    /// A statement with one value for each field of `plan`.
    fn select(&mut self, plan: &LogicalPlan) -> Option<Select> {
        let fields = plan.schema().fields();
        // Metadata means something to DataFusion or to the sink, and would be lost.
        if self.steps == MAX_STEPS || fields.iter().any(|field| !field.metadata().is_empty()) {
            return None;
        }
        self.steps += 1;
        let select = match plan {
            LogicalPlan::TableScan(scan) => self.scan(scan),
            LogicalPlan::SubqueryAlias(alias) => self.select(&alias.input),
            LogicalPlan::Projection(projection) => self.projection(projection),
            LogicalPlan::Filter(filter) => self.filter(filter),
            LogicalPlan::Aggregate(aggregate) => self.aggregate(aggregate),
            LogicalPlan::Sort(sort) => self.sort(sort),
            LogicalPlan::Limit(limit) => self.limit(limit),
            LogicalPlan::Join(join) => self.join(join),
            LogicalPlan::Union(union) => self.union(union),
            _ => None,
        }?;
        self.steps -= 1;
        let mut types = select.values.iter().zip(fields);
        let agree = types.all(|(value, field)| value.data_type.equals_datatype(without_dictionary(field.data_type())));
        (agree && select.values.len() == fields.len()).then_some(select)
    }

    fn scan(&mut self, scan: &TableScan) -> Option<Select> {
        let mut query = (self.tables)(scan)?;
        let shared = self.profile.get_or_insert_with(|| query.profile.clone());
        let usable = *shared == query.profile && shared.runs_plans();
        if !usable || !scan.filters.iter().all(|filter| query.try_filter(filter)) {
            return None;
        }
        if let Some(projection) = &scan.projection {
            query = query.project(projection).ok()?;
        }
        let RemoteQuery { mut select, schema, .. } = query.limit(scan.fetch);
        select.guard(schema.fields().iter().map(|field| field.name().as_str()));
        Some(select)
    }

    fn projection(&mut self, Projection { expr, input, .. }: &Projection) -> Option<Select> {
        let select = self.select(input)?;
        let position = |expr: &Expr| input.schema().maybe_index_of_column(operands::unaliased(expr).try_as_col()?);
        if let Some(positions) = expr.iter().map(position).collect::<Option<Vec<_>>>() {
            return Some(select.pick(&positions));
        }
        let mut select = select.open();
        select.values = self.over(&mut select, input.schema(), expr, |scope, expr| match expr {
            Expr::Column(column) => scope.stored(column).cloned(),
            computed => scope.expression(computed),
        })?;
        Some(select)
    }

    fn filter(&mut self, Filter { predicate, input, .. }: &Filter) -> Option<Select> {
        let mut select = self.select(input)?.open();
        let conditions = self.over(&mut select, input.schema(), [predicate], |scope, expr| scope.condition(expr))?;
        select.filters.extend(conditions);
        Some(select)
    }

    fn aggregate(&mut self, Aggregate { input, group_expr, aggr_expr, schema, .. }: &Aggregate) -> Option<Select> {
        let mut select = self.select(input)?.open();
        let mut fields = schema.fields().iter();
        let mut values = self.over(&mut select, input.schema(), group_expr, |scope, expr| {
            keys::group(scope.expression(expr)?, fields.next()?.data_type())
        })?;
        let group_by: Vec<_> = values.iter().map(|key| key.sql.clone()).collect();
        values.extend(self.over(&mut select, input.schema(), aggr_expr, |scope, expr| {
            scope.aggregate(expr, fields.next()?.data_type(), !group_by.is_empty())
        })?);
        select.order.clear();
        (select.values, select.group_by) = (values, Some(group_by));
        (!select.values.is_empty()).then_some(select)
    }

    fn sort(&mut self, Sort { expr, input, fetch }: &Sort) -> Option<Select> {
        let mut select = self.select(input)?;
        if select.is_sliced() {
            select = select.wrap();
        }
        let mut options = expr.iter().map(|key| SortOptions::new(!key.asc, key.nulls_first));
        select.order = self.over(&mut select, input.schema(), expr.iter().map(|key| &key.expr), |scope, expr| {
            SortKey::new(scope.expression(expr)?, options.next()?)
        })?;
        select.slice(0, *fetch);
        Some(select)
    }

    fn limit(&mut self, limit: &Limit) -> Option<Select> {
        let (Ok(SkipType::Literal(skip)), Ok(FetchType::Literal(fetch))) =
            (limit.get_skip_type(), limit.get_fetch_type())
        else {
            return None;
        };
        let mut select = self.select(&limit.input)?;
        select.slice(skip, fetch);
        Some(select)
    }

    fn union(&mut self, union: &Union) -> Option<Select> {
        let mut branches = union.inputs.iter().map(|input| self.select(input)).collect::<Option<Vec<_>>>()?;
        for at in 0..union.schema.fields().len() {
            let column: Option<Vec<Value>> = branches.iter().map(|branch| branch.values.get(at).cloned()).collect();
            for (branch, value) in branches.iter_mut().zip(keys::of_one_type(column?)?) {
                branch.values[at] = value;
            }
        }
        Select::union(branches)
    }
}
