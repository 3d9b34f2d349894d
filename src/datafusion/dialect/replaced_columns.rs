//! The planner matches the columns of `* REPLACE` letter for letter, and passes over one that matches nothing.

use std::ops::ControlFlow;

use datafusion::common::{DataFusionError, Result, plan_err};
use datafusion::logical_expr::LogicalPlan;
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast::{Select, SelectItem, Visitor};

use crate::datafusion::steps::has_step;
use crate::datafusion::walk::{flow, visit};

pub(super) fn check(statement: &Statement, plan: &LogicalPlan) -> Result<()> {
    visit(statement, &mut Check(plan))
}

struct Check<'a>(&'a LogicalPlan);

impl Visitor for Check<'_> {
    type Break = DataFusionError;

    fn pre_visit_select(&mut self, select: &Select) -> ControlFlow<Self::Break> {
        let replaced = select.projection.iter().filter_map(|item| match item {
            SelectItem::Wildcard(options) | SelectItem::QualifiedWildcard(_, options) => options.opt_replace.as_ref(),
            _ => None,
        });
        flow(replaced.flat_map(|replace| &replace.items).try_for_each(|item| {
            let name = &item.column_name.value;
            match has_step(self.0, |step| step.schema().has_column_with_unqualified_name(name))? {
                true => Ok(()),
                false => plan_err!("REPLACE names {name}, and no column is spelt so"),
            }
        }))
    }
}
