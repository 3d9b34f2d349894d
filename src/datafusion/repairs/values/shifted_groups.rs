//! `regexp_match` leaves out a group that took no part in the match, so that those after it move up.

use datafusion::common::{Result, plan_err};
use datafusion::logical_expr::Expr;
use regex_syntax::hir::{Hir, HirKind};

use super::instants::text;
use super::scope::as_call;

pub(super) fn refuse(expr: &Expr) -> Result<()> {
    let Some(("regexp_match", [_, pattern, ..])) = as_call(expr) else { return Ok(()) };
    let Some(pattern) = text(pattern).and_then(|pattern| regex_syntax::parse(pattern).ok()) else { return Ok(()) };
    if may_skip_before(&pattern, pattern.properties().explicit_captures_len(), false) {
        return plan_err!(
            "regexp_match would leave out a group that does not match, and move the later ones up: \
             write ((?:x)?) for (x)?, and (x|y) for (x)|(y)"
        );
    }
    Ok(())
}

/// Whether a group before the `last` is in a part that may not match.
fn may_skip_before(part: &Hir, last: usize, is_optional: bool) -> bool {
    let is_optional = match part.kind() {
        HirKind::Capture(group) if is_optional && (group.index as usize) < last => return true,
        HirKind::Repetition(repetition) => is_optional || repetition.min == 0,
        other => is_optional || matches!(other, HirKind::Alternation(_)),
    };
    part.kind().subs().iter().any(|inner| may_skip_before(inner, last, is_optional))
}

#[cfg(test)]
mod tests {
    #[tokio::test]
    async fn datafusion_moves_a_group() {
        assert_eq!(super::super::unrepaired("SELECT regexp_match('n', '(x)?(n)')").await, "[n]");
    }
}
