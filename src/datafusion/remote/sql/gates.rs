//! Expressions that stay local on some releases.

use datafusion::common::tree_node::TreeNode;
use datafusion::logical_expr::{BinaryExpr, Expr, Operator};

use super::compare::Comparison;
use crate::release::{Feature, Release};

/// A function, the number of arguments from which it is gated, and what the server needs for it.
const FUNCTIONS: [(&str, usize, Feature); 6] = [
    ("upper", 1, Feature::UnicodeCase),
    ("lower", 1, Feature::UnicodeCase),
    ("reverse", 1, Feature::ReverseOfAnyText),
    ("btrim", 2, Feature::TrimCharacters),
    ("ltrim", 2, Feature::TrimCharacters),
    ("rtrim", 2, Feature::TrimCharacters),
];

pub(super) fn runs_function(release: Release, name: &str, arguments: usize) -> bool {
    FUNCTIONS.iter().all(|(gated, least, feature)| *gated != name || arguments < *least || release.has(*feature))
}

/// A release that was never compared gets only comparisons of columns with literals.
pub(super) fn runs_filter(release: Release, filter: &Expr) -> bool {
    let is_literal = |expr: &Expr| expr.as_literal().is_some();
    let is_more = |expr: &Expr| match expr {
        Expr::BinaryExpr(BinaryExpr { op: Operator::And | Operator::Or, .. }) => false,
        Expr::BinaryExpr(BinaryExpr { left, op, right }) => {
            Comparison::of(*op).is_none() || !(is_literal(left) || is_literal(right))
        }
        Expr::InList(list) => !list.list.iter().all(is_literal),
        Expr::Cast(cast) => !matches!(*cast.expr, Expr::Column(_)),
        other => {
            !matches!(other, Expr::Column(_) | Expr::Literal(..) | Expr::Not(_) | Expr::IsNull(_) | Expr::IsNotNull(_))
        }
    };
    release.has(Feature::Expressions) || filter.exists(|expr| Ok(is_more(expr))).is_ok_and(|found| !found)
}
