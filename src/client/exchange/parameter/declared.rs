//! The type of a placeholder, as people write it.

use crate::limits::Depth;
use crate::sql::tokens::tokens;
use crate::types::Type;

/// Names that the server takes in any letter case, and prints otherwise.
const TIME_NAMES: [(&str, &str); 6] = [
    ("date", "Date"),
    ("date32", "Date32"),
    ("datetime", "DateTime"),
    ("datetime32", "DateTime"),
    ("timestamp", "DateTime"),
    ("datetime64", "DateTime64"),
];

/// `None` for a type that only the server knows.
pub(super) fn parse(declared: &str) -> Option<Type> {
    let tokens = tokens(declared);
    let mut printed = declared.to_owned();
    for (at, token) in tokens.iter().enumerate().rev() {
        let Some((_, name)) = TIME_NAMES.iter().find(|(alias, _)| token.is(alias)) else { continue };
        let name = match (*name, &tokens[at + 1..]) {
            // It names an element of a tuple.
            (_, [next, ..]) if next.name().is_some() => continue,
            ("DateTime", [open, scale, ..]) if open.is_symbol("(") && scale.name().is_some() => "DateTime64",
            ("DateTime64", rest) if !rest.first().is_some_and(|next| next.is_symbol("(")) => "DateTime64(3)",
            (name, _) => name,
        };
        printed.replace_range(token.span.clone(), name);
    }
    Type::parse(&printed, Depth::default()).ok()
}
