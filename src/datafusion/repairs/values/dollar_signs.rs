//! In the replacement of `regexp_replace`, DataFusion takes `$` and the word after it for a group, and drops both if
//! there is no such group. Here they are then plain text, and so is any `$` that comes from a column.

use arrow::datatypes::DataType;
use datafusion::logical_expr::{Expr, lit};
use regex::Regex;

use super::instants::text;
use super::scope::as_call_mut;
use super::wrapper::{Wrapper, map_texts};

pub(super) static ESCAPED: Wrapper = Wrapper::new("arrowhouse_dollars")
    .computing(|_| DataType::Utf8, |texts| map_texts(texts, |text| Ok(text.replace('$', "$$").into())));

pub(super) fn repair(expr: &mut Expr) {
    let Some(("regexp_replace", [_, pattern, replacement, ..])) = as_call_mut(expr) else { return };
    match (text(pattern), text(replacement)) {
        (_, None) if ESCAPED.argument(replacement).is_none() && replacement.any_column_refs() => {
            ESCAPED.wrap(replacement)
        }
        (pattern, Some(written)) if written.contains('$') => {
            let groups = pattern.and_then(|pattern| Regex::new(pattern).ok());
            *replacement = lit(with_plain_dollars(written, groups.as_ref()));
        }
        _ => {}
    }
}

/// `$$` is one such sign already, so a second pass changes nothing. Without a pattern, `$1` to `$9` count as groups.
fn with_plain_dollars(replacement: &str, pattern: Option<&Regex>) -> String {
    let names_group = |after: &str| {
        let mut words = after.trim_start_matches('{').split(|letter: char| !letter.is_alphanumeric() && letter != '_');
        let name = words.next().unwrap_or_default();
        match name.parse::<usize>() {
            Ok(number) => number < pattern.map_or(10, Regex::captures_len),
            Err(_) => pattern.is_some_and(|pattern| pattern.capture_names().any(|group| group == Some(name))),
        }
    };
    let escape = |part: &str| {
        let pieces = part.split('$').enumerate();
        let pieces =
            pieces.map(|(at, after)| if at > 0 && !names_group(after) { format!("${after}") } else { after.into() });
        pieces.collect::<Vec<_>>().join("$")
    };
    replacement.split("$$").map(escape).collect::<Vec<_>>().join("$$")
}

#[cfg(test)]
mod tests {
    #[tokio::test]
    async fn datafusion_drops_a_price() {
        assert_eq!(super::super::unrepaired("SELECT regexp_replace('cost: X', 'X', '$5')").await, "cost: ");
    }
}
