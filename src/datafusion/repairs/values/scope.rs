//! The columns that an expression can see, and small helpers for changing it in place.

use std::sync::Arc;

use arrow::datatypes::DataType::{self, Decimal32, Decimal64, Decimal128, Decimal256};
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{DFSchema, DFSchemaRef, Result, ScalarValue};
use datafusion::logical_expr::expr::InList;
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::utils::merge_schema;
use datafusion::logical_expr::{Case, Expr, ExprSchemable, LogicalPlan, Projection, Values, cast};

use crate::datafusion::steps::{all_columns, without_dictionary};
pub(super) use crate::datafusion::steps::{as_call, as_call_mut, is_comparison};

pub(super) struct Scope<'a> {
    pub schema: &'a DFSchema,
    /// The steps that compute those columns, where they are known.
    pub inputs: &'a [&'a LogicalPlan],
}

impl Scope<'_> {
    /// Without a dictionary. It is `Null` where DataFusion finds none, which is left for DataFusion to report.
    pub(super) fn type_of(&self, expr: &Expr) -> DataType {
        expr.get_type(self.schema).map_or(DataType::Null, |own| without_dictionary(&own).clone())
    }

    pub(super) fn is_nullable(&self, expr: &Expr) -> bool {
        expr.nullable(self.schema).unwrap_or(true)
    }
}

/// One of several values that have to take one type, as those of a comparison or the branches of a `CASE` do.
pub(super) struct Operand<'a> {
    pub expr: &'a mut Expr,
    pub data_type: DataType,
    pub scope: &'a Scope<'a>,
}

impl<'a> Operand<'a> {
    pub(super) fn new(expr: &'a mut Expr, scope: &'a Scope<'a>) -> Self {
        Self { data_type: scope.type_of(expr), expr, scope }
    }

    pub(super) fn set(&mut self, expr: Expr) {
        self.data_type = self.scope.type_of(&expr);
        *self.expr = expr;
    }

    pub(super) fn cast(&mut self, to: &DataType) {
        if self.data_type != *to {
            cast_in_place(self.expr, to);
            self.data_type = to.clone();
        }
    }
}

/// What becomes of operands that meet.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Meeting {
    Compared,
    /// Their common type reaches the result.
    Combined,
}

pub(super) fn cast_in_place(expr: &mut Expr, to: &DataType) {
    *expr = cast(std::mem::take(expr), to.clone());
}

/// Whether it is the same for all rows.
pub(super) fn is_constant(expr: &Expr) -> bool {
    let varies = |expr: &Expr| {
        Ok(matches!(
            expr,
            Expr::Column(_)
                | Expr::OuterReferenceColumn(..)
                | Expr::ScalarSubquery(_)
                | Expr::AggregateFunction(_)
                | Expr::WindowFunction(_)
                | Expr::LambdaVariable(_)
        ))
    };
    expr.exists(varies).is_ok_and(|varies| !varies)
}

/// A literal, also under the casts that coercion adds.
pub(super) fn literal(expr: &Expr) -> Option<ScalarValue> {
    match expr {
        Expr::Literal(value, _) => Some(value.clone()),
        Expr::Cast(cast) => literal(&cast.expr)?.cast_to(cast.field.data_type()).ok(),
        _ => None,
    }
}

pub(super) fn branches(case: &Case) -> impl Iterator<Item = &Expr> {
    case.when_then_expr.iter().map(|(_, then)| then).chain(&case.else_expr).map(AsRef::as_ref)
}

pub(super) fn branches_mut(case: &mut Case) -> impl Iterator<Item = &mut Expr> {
    case.when_then_expr.iter_mut().map(|(_, then)| then).chain(&mut case.else_expr).map(AsMut::as_mut)
}

pub(super) fn column_of(plan: &LogicalPlan, index: usize) -> Expr {
    Expr::Column(plan.schema().qualified_field(index).into())
}

pub(super) fn replace_column(plan: &mut Arc<LogicalPlan>, index: usize, expr: Expr) -> Result<()> {
    if !matches!(expr, Expr::Column(_)) {
        let (table, field) = plan.schema().qualified_field(index);
        let mut columns = all_columns(plan);
        columns[index] = expr.alias_qualified(table.cloned(), field.name());
        *plan = Arc::new(LogicalPlan::Projection(Projection::try_new(columns, plan.clone())?));
    }
    Ok(())
}

pub(super) fn retype(values: &mut Values, index: usize, to: DataType) -> Result<()> {
    let mut fields: Vec<_> = values.schema.iter().map(|(table, field)| (table.cloned(), field.clone())).collect();
    Arc::make_mut(&mut fields[index].1).set_data_type(to);
    values.schema = Arc::new(DFSchema::new_with_metadata(fields, values.schema.metadata().clone())?);
    Ok(())
}

/// The columns that a step's expressions refer to.
pub(super) fn input_schema(plan: &LogicalPlan) -> Result<DFSchemaRef> {
    Ok(match (plan, &plan.inputs()[..]) {
        (LogicalPlan::TableScan(scan), _) => {
            Arc::new(DFSchema::try_from_qualified_schema(scan.table_name.clone(), &scan.source.schema())?)
        }
        (_, [input]) => input.schema().clone(),
        (_, inputs) => Arc::new(merge_schema(inputs)),
    })
}

/// Changes each node of a step's expressions, from the leaves up. Its columns keep their names.
pub(super) fn change_nodes(plan: LogicalPlan, mut change: impl FnMut(&mut Expr) -> Result<()>) -> Result<LogicalPlan> {
    let names = NamePreserver::new(&plan);
    let mut change_tree = |expr: Expr| {
        if matches!(expr, Expr::Column(_)) {
            return Ok(Transformed::no(expr));
        }
        let name = names.save(&expr);
        let changed = expr.transform_up(|mut node| change(&mut node).map(|()| Transformed::yes(node)))?;
        Ok(changed.update_data(|expr| name.restore(expr)))
    };
    let changed = plan.map_expressions(|expr| match expr {
        Expr::GroupingSet(_) => expr.map_children(&mut change_tree),
        _ => change_tree(expr),
    });
    Ok(changed?.data)
}

/// Gives each node of a step's expressions to all `repairs` in turn.
pub(super) fn repair_nodes(plan: LogicalPlan, repairs: &[fn(&mut Expr, &Scope)]) -> Result<LogicalPlan> {
    let schema = input_schema(&plan)?;
    let scope = Scope { schema: &schema, inputs: &[] };
    change_nodes(plan, |expr| {
        repairs.iter().for_each(|repair| repair(expr, &scope));
        Ok(())
    })
}

/// The list as a comparison with each of `singles`, and with the members that it still has.
pub(super) fn compared_singly(InList { expr, list, negated }: &mut InList, singles: Vec<Expr>) -> Expr {
    let rest = (!list.is_empty()).then(|| expr.clone().in_list(std::mem::take(list), *negated));
    let compare = if *negated { Expr::not_eq } else { Expr::eq };
    let terms = singles.into_iter().map(|member| compare((**expr).clone(), member));
    balanced(terms.chain(rest).collect(), if *negated { Expr::and } else { Expr::or })
}

/// A chain of many terms would be too deep for the stack.
fn balanced(mut terms: Vec<Expr>, join: fn(Expr, Expr) -> Expr) -> Expr {
    if terms.len() <= 1 {
        return terms.pop().unwrap_or_default();
    }
    let later = terms.split_off(terms.len() / 2);
    join(balanced(terms, join), balanced(later, join))
}

/// The precision and the scale, if it is a decimal.
pub(super) fn decimal_shape(data_type: &DataType) -> Option<(u8, i8)> {
    match *data_type {
        Decimal32(digits, scale) | Decimal64(digits, scale) | Decimal128(digits, scale) | Decimal256(digits, scale) => {
            Some((digits, scale))
        }
        _ => None,
    }
}
