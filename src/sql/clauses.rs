//! Takes apart the statements that a server prints, in which the spelling and the spaces are fixed.

use super::quote::unquote;

/// The positions that lie outside all quotes and brackets. Those of the outermost brackets are among them.
fn outer_positions(text: &str) -> impl Iterator<Item = usize> {
    let (mut at, mut depth) = (0, 0_usize);
    std::iter::from_fn(move || {
        loop {
            let (start, first) = (at, text[at..].chars().next()?);
            at = unquote(&text[at..]).map_or(at + first.len_utf8(), |(_, rest)| text.len() - rest.len());
            depth = depth.saturating_sub(matches!(first, ')' | ']').into());
            let is_outer = depth == 0;
            depth += usize::from(matches!(first, '(' | '['));
            if is_outer {
                return Some(start);
            }
        }
    })
}

/// `a, f(b, c), ', '` → `a`, `f(b, c)` and `', '`
pub(crate) fn split<'a>(text: &'a str, separator: &str) -> Vec<&'a str> {
    let (mut parts, mut start) = (Vec::new(), 0);
    for at in outer_positions(text) {
        if at >= start && text[at..].starts_with(separator) {
            parts.push(&text[start..at]);
            start = at + separator.len();
        }
    }
    parts.push(&text[start..]);
    parts
}

/// What stands before, inside and after the first parentheses.
pub(crate) fn call(text: &str) -> Option<(&str, &str, &str)> {
    let mut positions = outer_positions(text);
    let open = positions.find(|at| text[*at..].starts_with('('))?;
    let close = positions.next()?;
    Some((&text[..open], &text[open + 1..close], &text[close + 1..]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotes_and_brackets_hide_separators() {
        assert_eq!(split(r"a, f(b, [c, d]), '\', é', `, `", ", "), ["a", "f(b, [c, d])", r"'\', é'", "`, `"]);
        assert_eq!(
            call("TABLE `a(b` (x T(')'), y U) ENGINE = E()"),
            Some(("TABLE `a(b` ", "x T(')'), y U", " ENGINE = E()"))
        );
        assert_eq!(call("Memory"), None);
    }
}
