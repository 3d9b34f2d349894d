//! DataFusion takes the pattern of `SIMILAR TO` for a regular expression. In SQL `%` and `_` are wildcards, a point is
//! itself, and the pattern has to match the whole text.

use arrow::datatypes::DataType;
use datafusion::common::{Result, exec_err, not_impl_err};
use datafusion::logical_expr::{Expr, Like, Operator, binary_expr, lit};

use super::instants::text;
use super::wrapper::{Wrapper, map_texts};

const DEFAULT_ESCAPE: char = '\\';

pub(super) static AS_REGEX: Wrapper = Wrapper::new("arrowhouse_similar")
    .computing(|_| DataType::Utf8, |texts| map_texts(texts, |text| Ok(as_regex(text, DEFAULT_ESCAPE)?.into())));

pub(super) fn repair(expr: &mut Expr) -> Result<()> {
    let Expr::SimilarTo(Like { negated, expr: subject, pattern, escape_char, case_insensitive }) = expr else {
        return Ok(());
    };
    let regex = match (text(pattern), escape_char.unwrap_or(DEFAULT_ESCAPE)) {
        (Some(pattern), escape) => lit(as_regex(pattern, escape)?),
        (None, DEFAULT_ESCAPE) => AS_REGEX.around(std::mem::take(&mut **pattern)),
        (None, _) => return not_impl_err!("SIMILAR TO with ESCAPE needs a literal pattern"),
    };
    let operator = match (*negated, *case_insensitive) {
        (false, false) => Operator::RegexMatch,
        (false, true) => Operator::RegexIMatch,
        (true, false) => Operator::RegexNotMatch,
        (true, true) => Operator::RegexNotIMatch,
    };
    *expr = binary_expr(std::mem::take(&mut **subject), operator, regex);
    Ok(())
}

fn as_regex(pattern: &str, escape: char) -> Result<String> {
    let mut regex = String::from("(?s)^(?:");
    let mut characters = pattern.chars().peekable();
    // What the open brackets hold so far.
    let mut class: Option<String> = None;
    let mut depth = 0_usize;
    while let Some(character) = characters.next() {
        let is_first = class.as_deref().is_some_and(|class| matches!(class, "" | "^"));
        let Some(members) = class.as_mut().filter(|_| character != escape) else {
            match character {
                _ if character == escape => {
                    let Some(next) = characters.next() else {
                        return exec_err!("a SIMILAR TO pattern ends in its escape");
                    };
                    let out = class.as_mut().unwrap_or(&mut regex);
                    // As in PostgreSQL, these keep their meaning in a regular expression.
                    match next {
                        'd' | 'D' | 's' | 'S' | 'w' | 'W' | 'n' | 'r' | 't' => out.extend(['\\', next]),
                        _ => push_literal(out, next),
                    }
                }
                '%' => regex.push_str(".*"),
                '_' => regex.push('.'),
                '[' => class = Some(String::new()),
                '(' => {
                    depth += 1;
                    regex.push_str("(?:");
                }
                ')' if depth == 0 => return exec_err!("a SIMILAR TO pattern has a `)` without its `(`"),
                ')' => {
                    depth -= 1;
                    regex.push(')');
                }
                '|' | '*' | '+' | '?' | '{' | '}' => regex.push(character),
                _ => push_literal(&mut regex, character),
            }
            continue;
        };
        match character {
            ']' if !is_first => {
                regex.extend(["[", members.as_str(), "]"]);
                class = None;
            }
            '[' if characters.peek() == Some(&':') => {
                members.push('[');
                members.extend(characters.by_ref().take_while(|next| *next != ']'));
                members.push(']');
            }
            '^' if members.is_empty() => members.push('^'),
            '-' if !members.ends_with('-') => members.push('-'),
            _ => push_literal(members, character),
        }
    }
    if class.is_some() || depth > 0 {
        return exec_err!("a SIMILAR TO pattern has a `[` or `(` that is not closed");
    }
    Ok(regex + ")$")
}

fn push_literal(regex: &mut String, character: char) {
    regex_syntax::escape_into(character.encode_utf8(&mut [0; 4]), regex);
}

#[cfg(test)]
mod tests {
    #[tokio::test]
    async fn datafusion_has_no_wildcards() {
        let sql = "SELECT 'reed' SIMILAR TO 'r%d'";
        assert_eq!(super::super::unrepaired(sql).await, "false");
    }
}
