//! DataFusion has no type for 512-bit numbers, and would compare their text: '10' before '9', and '1.5' unlike '1.50'.
//!
//! The text of such a column is the one spelling of its number, so for equality only the other side is respelt.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, StringViewArray};
use arrow::compute::cast;
use arrow::datatypes::DataType;
use datafusion::common::tree_node::Transformed;
use datafusion::common::{Result, exec_datafusion_err, plan_err};
use datafusion::functions_aggregate::first_last::first_value_udaf;
use datafusion::logical_expr::expr::{AggregateFunction, InSubquery, SetComparison};
use datafusion::logical_expr::{Between, BinaryExpr, Distinct, Expr, LogicalPlan, Operator, SortExpr, lit};

use super::decimal_literals::WRITTEN;
use super::origin::{stems_from_table, stored_type};
use super::scope::{Scope, as_call, change_nodes, column_of, input_schema, is_comparison, literal, replace_column};
use super::wrapper::Wrapper;
use crate::datafusion::steps::has_step;
use crate::types::Type;
use crate::value::wide::Numeral;

/// Gives a number the text that such a column has for it.
pub(super) static PLAIN: Wrapper = Wrapper::new("arrowhouse_plain_number")
    .computing(|_| DataType::Utf8View, plain)
    .naming(|argument| format!("plain({})", argument.schema_name()));

/// Gives text that sorts as the number does.
pub(super) static IN_ORDER: Wrapper = Wrapper::new("arrowhouse_number_order")
    .computing(|_| DataType::Utf8View, in_order)
    .naming(|argument| format!("in_order({})", argument.schema_name()));

/// The functions whose result is one of their arguments' values.
const PICKERS: [&str; 12] = [
    "coalesce",
    "nvl",
    "nvl2",
    "nullif",
    "min",
    "max",
    "any_value",
    "first_value",
    "last_value",
    "nth_value",
    "lag",
    "lead",
];

fn plain(values: ArrayRef) -> Result<ArrayRef> {
    map_texts(&values, |text| Ok(Numeral::read(text).map_or_else(|| text.to_owned(), |number| number.to_string())))
}

fn in_order(values: ArrayRef) -> Result<ArrayRef> {
    map_texts(&values, |text| {
        let key = Numeral::read(text).map(|number| number.sort_key());
        key.ok_or_else(|| exec_datafusion_err!("{text:.60?} is compared with a 512-bit number, and is no number"))
    })
}

fn map_texts(values: &ArrayRef, change: impl Fn(&str) -> Result<String>) -> Result<ArrayRef> {
    let texts = cast(values, &DataType::Utf8View)?;
    let changed = texts.as_string_view().iter().map(|text| text.map(&change).transpose());
    Ok(Arc::new(changed.collect::<Result<StringViewArray>>()?))
}

pub(super) fn repair(plan: LogicalPlan) -> Result<LogicalPlan> {
    let reads_such_column = |step: &LogicalPlan| {
        let LogicalPlan::TableScan(scan) = step else { return false };
        scan.projected_schema
            .fields()
            .iter()
            .filter_map(|field| stored_type(scan, field.name()))
            .any(Type::has_512_bits)
    };
    if !has_step(&plan, reads_such_column)? {
        return Ok(plan);
    }
    Ok(plan.transform_up_with_subqueries(|plan| step(plan).map(Transformed::yes))?.data)
}

/// Whether it is the text of such a number. A cast to text makes it ordinary text.
fn is_number(expr: &Expr, scope: &Scope) -> bool {
    let passes_on = |expr: &Expr, _: &Scope| {
        let is_source = matches!(expr, Expr::Column(_) | Expr::Alias(_) | Expr::Case(_) | Expr::ScalarSubquery(_));
        let picks = as_call(expr).is_some_and(|(name, _)| PICKERS.contains(&name));
        (!is_source && !picks).then_some(false)
    };
    scope.type_of(expr).is_string() && stems_from_table(expr, scope, passes_on, Type::has_512_bits)
}

fn step(plan: LogicalPlan) -> Result<LogicalPlan> {
    let schema = input_schema(&plan)?;
    let inputs: Vec<_> = plan.inputs().into_iter().cloned().collect();
    let scope = Scope { schema: &schema, inputs: &inputs.iter().collect::<Vec<_>>() };
    let mut plan = change_nodes(plan, |expr| node(expr, &scope))?;
    match &mut plan {
        LogicalPlan::Sort(sort) => sort_by_value(&mut sort.expr, &scope),
        LogicalPlan::Distinct(Distinct::On(distinct)) => {
            // Its sort has to begin with its keys.
            for key in distinct.on_expr.iter_mut().filter(|key| is_number(key, &scope)) {
                IN_ORDER.wrap(key);
            }
            sort_by_value(distinct.sort_expr.as_deref_mut().unwrap_or_default(), &scope);
        }
        LogicalPlan::Join(join) => join.on.iter_mut().for_each(|(left, right)| equate(vec![left, right], &scope)),
        _ => {}
    }
    Ok(plan)
}

fn node(expr: &mut Expr, scope: &Scope) -> Result<()> {
    let has_number = |arguments: &[Expr]| arguments.iter().any(|argument| is_number(argument, scope));
    match expr {
        Expr::BinaryExpr(BinaryExpr { left, op, right }) if orders(*op) => order(vec![left, right], scope),
        Expr::BinaryExpr(BinaryExpr { left, op, right }) if is_comparison(*op) => equate(vec![left, right], scope),
        Expr::Between(Between { expr, low, high, .. }) => order(vec![expr, low, high], scope),
        Expr::InList(list) => equate([&mut *list.expr].into_iter().chain(&mut list.list).collect(), scope),
        Expr::Case(case) => {
            if let Some(subject) = &mut case.expr {
                let tests = case.when_then_expr.iter_mut().map(|(when, _)| &mut **when);
                equate(tests.chain([&mut **subject]).collect(), scope);
            }
        }
        Expr::InSubquery(InSubquery { expr, subquery, .. }) => {
            compare_with_set(&PLAIN, expr, scope, &mut subquery.subquery)?;
        }
        Expr::SetComparison(SetComparison { expr, subquery, .. }) => {
            compare_with_set(&IN_ORDER, expr, scope, &mut subquery.subquery)?;
        }
        Expr::ScalarFunction(call) if call.name() == "nullif" => equate(call.args.iter_mut().collect(), scope),
        Expr::ScalarFunction(call) if matches!(call.name(), "greatest" | "least") && has_number(&call.args) => {
            return refuse(call.name());
        }
        Expr::AggregateFunction(call) if is_extreme(call.func.name()) && has_number(&call.params.args) => {
            as_first_value(call);
        }
        Expr::AggregateFunction(call) => sort_by_value(&mut call.params.order_by, scope),
        Expr::WindowFunction(call) if is_extreme(call.fun.name()) && has_number(&call.params.args) => {
            return refuse(&format!("{} over a window", call.fun.name()));
        }
        Expr::WindowFunction(call) => sort_by_value(&mut call.params.order_by, scope),
        _ => {}
    }
    Ok(())
}

fn orders(operator: Operator) -> bool {
    matches!(operator, Operator::Lt | Operator::LtEq | Operator::Gt | Operator::GtEq)
}

fn is_extreme(function: &str) -> bool {
    matches!(function, "min" | "max")
}

fn refuse(what: &str) -> Result<()> {
    plan_err!("{what} would compare 512-bit numbers as text: cast them, or compute it in ClickHouse's own SQL")
}

fn equate(mut operands: Vec<&mut Expr>, scope: &Scope) {
    let count = operands.len();
    operands.retain(|operand| !is_number(operand, scope));
    if operands.len() < count {
        operands.into_iter().for_each(|other| wrap(&PLAIN, other));
    }
}

fn order(operands: Vec<&mut Expr>, scope: &Scope) {
    if operands.iter().any(|operand| is_number(operand, scope)) {
        operands.into_iter().for_each(|operand| wrap(&IN_ORDER, operand));
    }
}

fn wrap(function: &'static Wrapper, operand: &mut Expr) {
    if let Some(digits) = written_digits(operand) {
        *operand = lit(digits);
    }
    function.wrap(operand);
}

/// Those of a literal that a float would round.
fn written_digits(expr: &Expr) -> Option<String> {
    match expr {
        Expr::Negative(inner) => Some(format!("-{}", written_digits(inner)?)),
        _ => Some(literal(WRITTEN.argument(expr)?)?.try_as_str()??.to_owned()),
    }
}

fn compare_with_set(
    function: &'static Wrapper,
    member: &mut Expr,
    scope: &Scope,
    set: &mut Arc<LogicalPlan>,
) -> Result<()> {
    if set.schema().fields().len() != 1 {
        return Ok(());
    }
    let column = column_of(set, 0);
    if !is_number(member, scope) && !is_number(&column, &Scope { schema: set.schema(), inputs: &[set] }) {
        return Ok(());
    }
    wrap(function, member);
    replace_column(set, 0, function.around(column))
}

fn sort_by_value(keys: &mut [SortExpr], scope: &Scope) {
    for key in keys.iter_mut().filter(|key| is_number(&key.expr, scope)) {
        IN_ORDER.wrap(&mut key.expr);
    }
}

/// `max(x)` → `first_value(x ORDER BY x DESC NULLS LAST)`
fn as_first_value(call: &mut AggregateFunction) {
    let ascends = call.func.name() == "min";
    let key = |value: &Expr| IN_ORDER.around(value.clone()).sort(ascends, false);
    call.params.order_by = call.params.args.iter().map(key).collect();
    call.params.distinct = false;
    call.func = first_value_udaf();
}
