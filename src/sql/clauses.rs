//! Takes apart the statements that a server prints, in which the spelling and the spaces are fixed.

use super::tokens::Lexer;

/// `a, f(b, c), ', '` → `a`, `f(b, c)` and `', '`
pub(crate) fn split<'a>(text: &'a str, separator: &str) -> Vec<&'a str> {
    let leading_spaces = separator.len() - separator.trim_start().len();
    let (mut parts, mut start) = (Vec::new(), 0);
    for token in Lexer::new(text).filter(|it| it.depth == 0) {
        let at = token.span.start.saturating_sub(leading_spaces);
        if at >= start && text.get(at..).is_some_and(|rest| rest.starts_with(separator)) {
            parts.push(&text[start..at]);
            start = at + separator.len();
        }
    }
    parts.push(&text[start..]);
    parts
}

/// What stands before, inside and after the first parentheses.
pub(crate) fn call(text: &str) -> Option<(&str, &str, &str)> {
    let mut outer = Lexer::new(text).filter(|it| it.depth == 0);
    let open = outer.find(|it| it.is_symbol("("))?.span;
    let close = outer.next()?.span;
    Some((&text[..open.start], &text[open.end..close.start], &text[close.end..]))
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
        assert_eq!(split("E(' TTL ') ORDER BY é TTL d", " TTL "), ["E(' TTL ') ORDER BY é", "d"]);
    }
}
