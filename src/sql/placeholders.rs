//! Finds the placeholders of a statement.

use std::ops::Range;

use super::tokens::{Placed, Token};

/// A value follows these words, so a `?` after one is not that of `a ? b : c`.
const BEFORE_A_VALUE: [&str; 22] = [
    "SELECT", "DISTINCT", "WITH", "WHERE", "PREWHERE", "HAVING", "QUALIFY", "ON", "BY", "AND", "OR", "NOT", "IN",
    "LIKE", "ILIKE", "REGEXP", "BETWEEN", "CASE", "WHEN", "THEN", "ELSE", "FROM",
];

/// A place for one value.
pub(crate) struct Placeholder {
    /// The name and the type of a `{name:Type}`.
    pub declared: Option<(String, String)>,
    /// A name can stand in several places.
    pub spans: Vec<Range<usize>>,
}

/// Each `?` in order, or if there is none, each name in the order of its first use.
pub(crate) fn placeholders(tokens: &[Placed<'_>]) -> Vec<Placeholder> {
    let (mut positional, mut named, mut after_value) = (Vec::new(), Vec::<Placeholder>::new(), false);
    for (at, it) in tokens.iter().enumerate() {
        let is_placeholder = it.is_symbol("?") && !(after_value && has_colon(&tokens[at..]));
        if is_placeholder {
            positional.push(Placeholder { declared: None, spans: vec![it.span.clone()] });
        }
        if let Token::Placeholder(name, ty) = it.token {
            match named
                .iter_mut()
                .find(|placeholder| placeholder.declared.as_ref().is_some_and(|(known, _)| known == name))
            {
                Some(placeholder) => placeholder.spans.push(it.span.clone()),
                None => {
                    named.push(Placeholder { declared: Some((name.into(), ty.into())), spans: vec![it.span.clone()] })
                }
            }
        }
        after_value = is_placeholder
            || it.is_symbol(")]}.")
            || !(matches!(it.token, Token::Symbol(_)) || it.is_any(&BEFORE_A_VALUE));
    }
    if positional.is_empty() { named } else { positional }
}

/// Whether the expression that goes on with `tokens` has a `:`, which is not half of a cast's `::`.
fn has_colon(tokens: &[Placed<'_>]) -> bool {
    let depth = tokens[0].depth;
    let end = tokens.iter().position(|it| it.depth < depth || (it.depth == depth && it.is_symbol(",")));
    let mut runs = tokens[..end.unwrap_or(tokens.len())].chunk_by(|a, b| a.is_symbol(":") && b.is_symbol(":"));
    runs.any(|run| matches!(run, [only] if only.is_symbol(":") && only.depth == depth))
}

/// A part of `sql`, with the text for each placeholder in its places.
pub(crate) fn filled(sql: &str, part: Range<usize>, placeholders: &[Placeholder], texts: &[String]) -> String {
    let mut places: Vec<_> = placeholders
        .iter()
        .zip(texts)
        .flat_map(|(placeholder, text)| placeholder.spans.iter().map(move |span| (span, text)))
        .collect();
    places.sort_by_key(|(span, _)| span.start);
    let (mut out, mut from) = (String::new(), part.start);
    for (span, text) in places.into_iter().filter(|(span, _)| part.contains(&span.start)) {
        // The spaces keep `LIMIT?` two words.
        out.extend([&sql[from..span.start], " ", text, " "]);
        from = span.end;
    }
    out + &sql[from..part.end]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sql::tokens::tokens;

    #[test]
    fn only_a_question_mark_in_the_place_of_a_value_is_a_placeholder() {
        for (sql, expected) in [
            ("SELECT ?,'?', `?`, $a$?$a$ /* ? */ LIMIT? -- ?", "SELECT x ,'?', `?`, $a$?$a$ /* ? */ LIMIT x -- ?"),
            ("SELECT a ? 1 : 2, f(a) ? ? : ?", "SELECT a ? 1 : 2, f(a) ? x : x"),
            ("SELECT ? ? a : b WHERE c AND ? = 1 ? d : e", "SELECT x ? a : b WHERE c AND x = 1 ? d : e"),
            ("SELECT INTERVAL ?::Int8 DAY, {a:Int8}", "SELECT INTERVAL x ::Int8 DAY, {a:Int8}"),
            ("SELECT {a:Int8} ? {b:Int8} : {a:Int8}", "SELECT x ? x : x"),
        ] {
            let found = placeholders(&tokens(sql));
            let filled = filled(sql, 0..sql.len(), &found, &vec!["x".into(); found.len()]);
            assert_eq!(filled.split_whitespace().collect::<Vec<_>>().join(" "), expected);
        }
    }
}
