//! Walks DataFusion's expressions. What it does not know stays local.

mod aggregation;
mod local_keys;
mod logic;
mod monotonic;
mod operand;
mod scope;

use datafusion::common::Column;
use datafusion::logical_expr::Expr;

pub(crate) use self::monotonic::turn_of;
pub(crate) use self::scope::Scope;
use super::reason::{OrLocal, Rendered};
use super::value::Value;
use crate::datafusion::repairs::values::{CHECKED, KEPT};

/// Well within the server's `max_parser_depth`. A chain of one operator counts once.
const MAX_DEPTH: usize = 32;

#[derive(Clone, Copy)]
struct Renderer<'a> {
    scope: &'a Scope,
    depth: usize,
    /// A column in a box that counts as empty where it is NULL, because the expression around it is then NULL anyway.
    unboxes: Option<&'a Column>,
    /// Those of the lambdas around it, from the outermost.
    variables: &'a [(String, Value)],
}

/// Without the functions that only make DataFusion do what the server does anyway.
fn unwrapped(expr: &Expr) -> &Expr {
    KEPT.argument(expr).or(CHECKED.argument(expr)).map_or(expr, unwrapped)
}

impl Renderer<'_> {
    fn deeper(self) -> Rendered<Self> {
        (self.depth < MAX_DEPTH)
            .then_some(Self { depth: self.depth + 1, ..self })
            .or_local("it nests too deeply for the server")
    }
}
