//! Gives expressions SQL's types, before DataFusion's coercion picks its own.

use std::cell::Cell;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{Column, DFSchema, Result, TableReference};
use datafusion::logical_expr::expr::{InSubquery, SetComparison};
use datafusion::logical_expr::expr_rewriter::coerce_plan_expr_for_schema;
use datafusion::logical_expr::planner::{PlannerResult, RawBinaryExpr};
use datafusion::logical_expr::type_coercion::other::get_coerce_type_for_case_expression;
use datafusion::logical_expr::{
    Between, BinaryExpr, Case, Expr, ExprSchemable, LogicalPlan, Operator, Projection, Subquery, Union, WriteOp,
};
use datafusion::optimizer::analyzer::type_coercion::coerce_union_schema;
use datafusion::sql::sqlparser::ast::BinaryOperator;

use super::mistaken_types;
use super::scope::{
    Meeting, Operand, Scope, branches, branches_mut, cast_in_place, change_nodes, column_of, input_schema,
    is_comparison, replace_column,
};
use super::wrapper::PROVISIONAL;
use super::{
    any_of_array, decimal_literals, decimal_overflow, decimals_beside_floats, dictionaries, dollar_signs, durations,
    fine_intervals, float_zeros, instants, integers_beside_floats, intervals, literal_columns, lost_offsets,
    mixed_times, narrow_integers, null_arrays, nulls_in_sorted_arrays, numbers_as_text, quoted_decimals, quotients,
    rounded_literals, rounded_types, row_comparisons, shifted_groups, short_times, similar_to, spelt_identifiers,
    stored_floats, time_formats, times_in_arrays, unix_seconds, unsigned_counts, unsigned_elements, wall_casts,
    wall_times, whole_decimals, whole_logarithms,
};
use crate::datafusion::steps::all_columns;

/// Repairs arithmetic while SQL is planned, so that a frame's schema has the types of its result.
///
/// Until coercion, a union or a `CASE` has the type of its first branch. So [`give_types`] decides on each cast anew.
pub(super) fn give_early_types(mut raw: RawBinaryExpr, schema: &DFSchema) -> Result<PlannerResult<RawBinaryExpr>> {
    let scope = Scope { schema, inputs: &[] };
    let operator = match raw.op {
        BinaryOperator::Plus => Operator::Plus,
        BinaryOperator::Minus => Operator::Minus,
        BinaryOperator::Multiply => Operator::Multiply,
        BinaryOperator::Divide => Operator::Divide,
        BinaryOperator::Modulo => Operator::Modulo,
        BinaryOperator::BitwiseAnd | BinaryOperator::BitwiseOr | BinaryOperator::BitwiseXor => {
            dictionaries::in_bits([&mut raw.left, &mut raw.right], &scope);
            return Ok(PlannerResult::Original(raw));
        }
        _ => return Ok(PlannerResult::Original(raw)),
    };
    let before = [casts_around(&raw.left), casts_around(&raw.right)];
    let mut operands = [&mut raw.left, &mut raw.right].map(|expr| Operand::new(expr, &scope));
    arithmetic(operator, &mut operands)?;
    // DataFusion would refuse two zones before the analyzer runs.
    if operands.iter().all(|operand| matches!(operand.data_type, DataType::Timestamp(_, Some(_)))) {
        wall_times::in_arithmetic(operator, &mut operands);
    }
    for (operand, before) in operands.into_iter().zip(before) {
        let added = casts_around(operand.expr).saturating_sub(before);
        mark_provisional(operand.expr, added);
    }
    Ok(PlannerResult::Original(raw))
}

fn casts_around(expr: &Expr) -> usize {
    if let Expr::Cast(cast) = expr { 1 + casts_around(&cast.expr) } else { 0 }
}

fn mark_provisional(expr: &mut Expr, casts: usize) {
    if let (Expr::Cast(cast), 1..) = (&mut *expr, casts) {
        mark_provisional(&mut cast.expr, casts - 1);
        PROVISIONAL.wrap(expr);
    }
}

fn arithmetic(operator: Operator, operands: &mut [Operand; 2]) -> Result<()> {
    dictionaries::in_arithmetic(operands);
    unsigned_counts::meet(operands);
    narrow_integers::in_arithmetic(operator, operands);
    decimal_literals::in_arithmetic(operator, operands)?;
    quotients::in_arithmetic(operator, operands);
    integers_beside_floats::meet(operands);
    fine_intervals::in_arithmetic(operator, operands);
    Ok(())
}

pub(super) fn give_types(plan: LogicalPlan, config: &ConfigOptions) -> Result<LogicalPlan> {
    let session_zone = config.execution.time_zone.as_deref().unwrap_or("UTC");
    let plan = numbers_as_text::repair(plan)?;
    let loses_offsets = Cell::new(false);
    let plan = Analysis { session_zone, outer: Vec::new(), loses_offsets: &loses_offsets }.plan(plan)?;
    if loses_offsets.get() { lost_offsets::refuse(plan) } else { Ok(plan) }
}

struct Analysis<'a> {
    session_zone: &'a str,
    /// The columns of the queries around a subquery, from the innermost.
    outer: Vec<&'a DFSchema>,
    loses_offsets: &'a Cell<bool>,
}

impl Analysis<'_> {
    fn plan(&self, plan: LogicalPlan) -> Result<LogicalPlan> {
        Ok(plan.transform_up(|step| self.step(step).map(Transformed::yes))?.data)
    }

    fn step(&self, mut plan: LogicalPlan) -> Result<LogicalPlan> {
        for column in literal_columns::columns_beside_decimals(&plan)? {
            plan = change_input(plan, &column, |input, index| self.keep_digits(input, index))?;
        }
        for (column, zone) in mixed_times::columns_beside_zones(&plan)? {
            plan = change_input(plan, &column, |input, index| self.read_in_zone(input, index, &zone))?;
        }
        let schema = input_schema(&plan)?;
        let inputs: Vec<_> = plan.inputs().into_iter().cloned().collect();
        let scope = Scope { schema: &schema, inputs: &inputs.iter().collect::<Vec<_>>() };
        mistaken_types::in_step(&plan)?;
        let mut plan = change_nodes(plan, |expr| self.node(expr, &scope))?;
        match &mut plan {
            LogicalPlan::Join(join) => {
                let left = Scope { schema: join.left.schema(), inputs: &[&join.left] };
                let right = Scope { schema: join.right.schema(), inputs: &[&join.right] };
                for (first, second) in &mut join.on {
                    self.meet(Meeting::Compared, &mut [Operand::new(first, &left), Operand::new(second, &right)])?;
                }
            }
            LogicalPlan::Union(union) => self.union(union)?,
            // The types that these steps need were fixed before any was repaired.
            LogicalPlan::Values(values) => {
                for (cell, field) in values.values.iter_mut().flat_map(|row| row.iter_mut().zip(values.schema.fields()))
                {
                    if cell.get_type(&schema).is_ok_and(|own| !own.equals_datatype(field.data_type())) {
                        cast_in_place(cell, field.data_type());
                    }
                }
            }
            LogicalPlan::Dml(dml) if matches!(dml.op, WriteOp::Insert(_)) => {
                self.conform(&mut dml.input, &dml.target.schema().try_into()?)?;
                stored_floats::repair(&mut dml.input);
            }
            LogicalPlan::RecursiveQuery(query) => {
                self.conform(&mut query.static_term, &query.schema)?;
                self.conform(&mut query.recursive_term, &query.schema)?;
            }
            _ => {}
        }
        decimal_overflow::in_window(plan)?.recompute_schema()
    }

    fn node(&self, expr: &mut Expr, scope: &Scope) -> Result<()> {
        if PROVISIONAL.strip(expr) {
            if let Expr::Cast(cast) = expr {
                *expr = std::mem::take(&mut *cast.expr);
            }
            return Ok(());
        }
        any_of_array::mark_unchecked(expr, scope);
        // Each term of the result is repaired like any other comparison.
        if let Some(terms) = row_comparisons::term_by_term(expr, |term| self.node(term, scope))? {
            *expr = terms;
            return Ok(());
        }
        let meet = |meeting, exprs: Vec<&mut Expr>| {
            self.meet(meeting, &mut exprs.into_iter().map(|expr| Operand::new(expr, scope)).collect::<Vec<_>>())
        };
        match expr {
            Expr::BinaryExpr(BinaryExpr { left, op, right }) if op.is_numerical_operators() => {
                let mut operands = [&mut **left, &mut **right].map(|expr| Operand::new(expr, scope));
                arithmetic(*op, &mut operands)?;
                wall_times::in_arithmetic(*op, &mut operands);
                let is_lost = operands.iter().any(|operand| lost_offsets::in_cast(operand.expr, scope));
                self.loses_offsets.update(|loses| loses || is_lost);
            }
            Expr::BinaryExpr(BinaryExpr { left, op, right }) if is_comparison(*op) => {
                meet(Meeting::Compared, vec![left, right])?;
            }
            Expr::BinaryExpr(BinaryExpr {
                left,
                op: Operator::BitwiseAnd | Operator::BitwiseOr | Operator::BitwiseXor,
                right,
            }) => unsigned_counts::meet(&mut [Operand::new(left, scope), Operand::new(right, scope)]),
            Expr::Between(Between { expr, low, high, .. }) => meet(Meeting::Compared, vec![expr, low, high])?,
            Expr::InList(list) => {
                for fields in row_comparisons::fields_of(list) {
                    meet(Meeting::Compared, fields)?;
                }
                meet(Meeting::Compared, [&mut *list.expr].into_iter().chain(&mut list.list).collect())?
            }
            Expr::Case(case) => {
                if let Some(subject) = &mut case.expr {
                    let tests = case.when_then_expr.iter_mut().map(|(when, _)| &mut **when);
                    meet(Meeting::Compared, tests.chain([&mut **subject]).collect())?;
                }
                meet(Meeting::Combined, branches_mut(case).collect())?;
                coerce_branches(case, scope.schema);
            }
            Expr::ScalarFunction(call) => match call.func.name() {
                "coalesce" | "nvl" | "nullif" | "greatest" | "least" | "make_array" => {
                    meet(Meeting::Combined, call.args.iter_mut().collect())?;
                }
                "generate_series" | "range"
                    if call.args.iter().any(|bound| mixed_times::zone_of(bound, scope).is_some()) =>
                {
                    meet(Meeting::Combined, call.args.iter_mut().take(2).collect())?;
                }
                "nvl2" => meet(Meeting::Combined, call.args.iter_mut().skip(1).collect())?,
                _ => {}
            },
            Expr::InSubquery(InSubquery { expr, subquery, .. })
            | Expr::SetComparison(SetComparison { expr, subquery, .. }) => {
                self.subquery(subquery, scope.schema)?;
                self.member_of(expr, scope, &mut subquery.subquery)?;
            }
            Expr::ScalarSubquery(subquery) => self.subquery(subquery, scope.schema)?,
            Expr::Exists(exists) => self.subquery(&mut exists.subquery, scope.schema)?,
            Expr::OuterReferenceColumn(field, column) => renew_type(field, column, &self.outer),
            _ => {}
        }
        rounded_types::repair(expr);
        unsigned_elements::repair(expr);
        rounded_literals::repair(expr, scope)?;
        decimal_literals::in_call(expr, scope)?;
        decimal_literals::in_cast(expr, scope)?;
        dictionaries::repair(expr, scope);
        whole_decimals::repair(expr, scope);
        whole_logarithms::repair(expr, scope);
        short_times::in_cast(expr, scope);
        wall_casts::repair(expr, scope);
        unix_seconds::repair(expr, scope);
        mixed_times::in_cast(expr, scope);
        instants::in_cast(expr, scope);
        wall_times::in_cast(expr);
        wall_times::in_origin(expr, scope);
        self.loses_offsets.update(|loses| loses || lost_offsets::in_cast(expr, scope));
        narrow_integers::in_sign(expr, scope);
        quotients::in_call(expr, scope);
        durations::repair(expr, scope);
        float_zeros::in_choice(expr, scope);
        float_zeros::in_window(expr, scope);
        any_of_array::repair(expr, scope);
        null_arrays::repair(expr, scope);
        nulls_in_sorted_arrays::repair(expr);
        dollar_signs::repair(expr);
        shifted_groups::refuse(expr)?;
        time_formats::repair(expr)?;
        times_in_arrays::refuse(expr, scope)?;
        mistaken_types::repair(expr, scope)?;
        decimal_overflow::repair(expr, scope);
        similar_to::repair(expr)
    }

    fn meet(&self, meeting: Meeting, operands: &mut [Operand]) -> Result<()> {
        if operands.iter().any(|operand| operand.data_type.is_decimal()) {
            for operand in operands.iter_mut() {
                if let Expr::ScalarSubquery(subquery) = operand.expr {
                    self.keep_digits(&mut subquery.subquery, 0)?;
                    operand.data_type = operand.scope.type_of(operand.expr);
                }
            }
        }
        mistaken_types::meet(meeting, operands)?;
        if meeting == Meeting::Combined {
            unsigned_counts::meet(operands);
        }
        if meeting == Meeting::Compared {
            quoted_decimals::meet(operands);
            spelt_identifiers::meet(operands);
        }
        decimal_literals::meet(meeting, operands)?;
        decimals_beside_floats::meet(operands);
        integers_beside_floats::meet(operands);
        short_times::meet(operands);
        intervals::meet(meeting, operands);
        let has_zone = operands.iter().any(|operand| mixed_times::zone_of(operand.expr, operand.scope).is_some());
        wall_times::meet(meeting, operands, self.session_zone);
        self.loses_offsets.update(|loses| loses || (has_zone && lost_offsets::in_operands(operands)));
        Ok(())
    }

    fn subquery(&self, subquery: &mut Subquery, around: &DFSchema) -> Result<()> {
        let outer = [around].into_iter().chain(self.outer.iter().copied()).collect();
        let inner = Analysis { session_zone: self.session_zone, outer, loses_offsets: self.loses_offsets };
        for reference in &mut subquery.outer_ref_columns {
            if let Expr::OuterReferenceColumn(field, column) = reference {
                renew_type(field, column, &inner.outer);
            }
        }
        subquery.subquery = Arc::new(inner.plan(subquery.subquery.as_ref().clone())?);
        Ok(())
    }

    fn member_of(&self, member: &mut Expr, scope: &Scope, set: &mut Arc<LogicalPlan>) -> Result<()> {
        if set.schema().fields().len() != 1 {
            return Ok(());
        }
        if scope.type_of(member).is_decimal() {
            self.keep_digits(set, 0)?;
        }
        if let Some(zone) = mixed_times::zone_of(member, scope) {
            self.read_in_zone(set, 0, &zone)?;
        }
        let mut column = column_of(set, 0);
        let inner = Scope { schema: set.schema(), inputs: &[set] };
        self.meet(Meeting::Compared, &mut [Operand::new(member, scope), Operand::new(&mut column, &inner)])?;
        replace_column(set, 0, column)
    }

    fn union(&self, union: &mut Union) -> Result<()> {
        for index in 0..union.schema.fields().len() {
            let type_in = |input: &Arc<LogicalPlan>| input.schema().field(index).data_type().clone();
            if union.inputs.windows(2).all(|pair| type_in(&pair[0]) == type_in(&pair[1])) {
                continue;
            }
            if union.inputs.iter().any(|input| type_in(input).is_decimal()) {
                union.inputs.iter_mut().try_for_each(|input| self.keep_digits(input, index))?;
            }
            if let Some(zone) = union.inputs.iter().find_map(|input| match type_in(input) {
                DataType::Timestamp(_, zone) => zone,
                _ => None,
            }) {
                union.inputs.iter_mut().try_for_each(|input| self.read_in_zone(input, index, &zone))?;
            }
            let mut columns: Vec<_> = union.inputs.iter().map(|input| column_of(input, index)).collect();
            let inputs: Vec<_> = union.inputs.iter().map(|input| [input.as_ref()]).collect();
            let scopes: Vec<_> = inputs.iter().map(|inputs| Scope { schema: inputs[0].schema(), inputs }).collect();
            let operands = columns.iter_mut().zip(&scopes).map(|(column, scope)| Operand::new(column, scope));
            self.meet(Meeting::Combined, &mut operands.collect::<Vec<_>>())?;
            for (input, column) in union.inputs.iter_mut().zip(columns) {
                replace_column(input, index, column)?;
            }
        }
        // The steps above go by the types that coercion will give it.
        let coerced = coerce_union_schema(&union.inputs)?;
        let retyped = |((table, own), coerced): ((Option<&TableReference>, &FieldRef), &FieldRef)| {
            (table.cloned(), Arc::new(Field::clone(own).with_data_type(coerced.data_type().clone())))
        };
        let fields = union.schema.iter().zip(coerced.fields()).map(retyped).collect();
        union.schema = Arc::new(DFSchema::new_with_metadata(fields, union.schema.metadata().clone())?);
        Ok(())
    }

    /// Makes a column a decimal, if it is a float only because of literals.
    fn keep_digits(&self, plan: &mut Arc<LogicalPlan>, index: usize) -> Result<()> {
        if plan.schema().fields().get(index).is_some_and(|field| *field.data_type() == DataType::Float64)
            && let Some(exact) = literal_columns::exact_column(plan, index)
        {
            *plan = Arc::new(self.plan(exact)?);
        }
        Ok(())
    }

    /// Gives a column the zone, if it can hold both instants and times on the wall.
    fn read_in_zone(&self, plan: &mut Arc<LogicalPlan>, index: usize, zone: &Arc<str>) -> Result<()> {
        if let Some(zoned) = mixed_times::zoned_column(plan, index, zone) {
            *plan = Arc::new(self.plan(zoned)?);
        }
        Ok(())
    }

    fn conform(&self, plan: &mut Arc<LogicalPlan>, schema: &DFSchema) -> Result<()> {
        let (own, wanted) = (plan.schema().fields(), schema.fields());
        if own.len() == wanted.len()
            && own.iter().zip(wanted).any(|(own, wanted)| !own.data_type().equals_datatype(wanted.data_type()))
        {
            let all = LogicalPlan::Projection(Projection::try_new(all_columns(plan), plan.clone())?);
            *plan = Arc::new(self.step(coerce_plan_expr_for_schema(all, schema)?)?);
        }
        Ok(())
    }
}

/// Changes the input of a step that has the column.
fn change_input(
    plan: LogicalPlan,
    column: &Column,
    change: impl Fn(&mut Arc<LogicalPlan>, usize) -> Result<()>,
) -> Result<LogicalPlan> {
    let changed = plan.map_children(|input| {
        let mut input = Arc::new(input);
        if let Some(index) = input.schema().maybe_index_of_column(column) {
            change(&mut input, index)?;
        }
        Ok(Transformed::yes(Arc::unwrap_or_clone(input)))
    });
    Ok(changed?.data)
}

fn renew_type(field: &mut FieldRef, column: &Column, outer: &[&DFSchema]) {
    let found = outer.iter().find_map(|schema| Some(schema.field(schema.maybe_index_of_column(column)?)));
    if let Some(found) = found {
        Arc::make_mut(field).set_data_type(found.data_type().clone());
    }
}

/// The expressions around a `CASE` of numbers or times have to see its final type.
pub(super) fn coerce_branches(case: &mut Case, schema: &DFSchema) {
    let Ok(types) = branches(case).map(|then| then.get_type(schema)).collect::<Result<Vec<_>>>() else { return };
    let Some(common) = get_coerce_type_for_case_expression(&types, None) else { return };
    if common.is_numeric() || common.is_temporal() || common.is_string() {
        for (then, _) in branches_mut(case).zip(types).filter(|(_, own)| *own != common && !own.is_null()) {
            cast_in_place(then, &common);
        }
    }
}
