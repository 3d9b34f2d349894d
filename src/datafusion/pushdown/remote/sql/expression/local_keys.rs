//! Filters whose constants are local values. Those travel as external tables, since the server logs a query's text.

use datafusion::common::ScalarValue;
use datafusion::logical_expr::expr::InList;
use datafusion::logical_expr::{BinaryExpr, Expr, Operator};

use super::super::predicate::compare::comparison_of;
use super::super::predicate::external;
use super::super::reason::{OrLocal, Reason, Rendered};
use super::super::value::Condition;
use super::Scope;
use crate::protocol::release::Feature;

impl Scope {
    /// Like [`condition`](Self::condition), with no constant of `filter` in the SQL.
    pub(crate) fn condition_on_local_keys(&self, filter: &Expr) -> Rendered<Condition> {
        let (renderer, release) = (self.renderer(), self.server.release);
        Reason::unless(release, Feature::Expressions)?;
        let found = match filter {
            Expr::Literal(ScalarValue::Boolean(_), _) | Expr::IsNull(_) => return self.condition(filter),
            Expr::BinaryExpr(BinaryExpr { left, op: op @ (Operator::And | Operator::Or), right }) => {
                let sides = [self.condition_on_local_keys(left)?, self.condition_on_local_keys(right)?];
                return Ok(if *op == Operator::And { Condition::all(sides) } else { Condition::any(sides) });
            }
            // A table that passes a query on to others writes the result of a subquery into its text.
            Expr::BinaryExpr(BinaryExpr { left, op, right }) if self.server.holds_rows => external::is_bounded(
                &renderer.operand(left)?,
                comparison_of(*op).or_types()?,
                &renderer.operand(right)?,
            ),
            Expr::InList(InList { expr, list, negated: false }) => match &**expr {
                Expr::ScalarFunction(tuple) if tuple.name() == "struct" => {
                    external::is_tuple_member(&renderer.operands(&tuple.args)?, list, release)
                }
                key => external::is_member(&renderer.operand(key)?, &renderer.operands(list)?, true, release),
            },
            _ => None,
        };
        Ok(self.attach(found.or_local("these keys cannot travel as an external table")?))
    }
}
