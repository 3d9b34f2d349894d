//! Other names for the parameters that an older server would take for settings, such as `limit`.

use crate::sql::tokens::{Placed, Token, tokens};

/// All other settings have an underscore inside their names, and none has one at either end.
const SETTINGS_OF_ONE_WORD: [&str; 18] = [
    "compatibility",
    "compression",
    "database",
    "dialect",
    "extremes",
    "filter",
    "final",
    "format",
    "limit",
    "offset",
    "order",
    "page",
    "priority",
    "readonly",
    "select",
    "sort",
    "weight",
    "workload",
];

/// Adds an underscore to each name that may be a setting's, in `parameters` and in the SQL that it returns.
pub(crate) fn unlike_settings(sql: &str, parameters: &mut [(String, String)]) -> String {
    let is_renamed = |name: &str| may_be_setting(name) && parameters.iter().any(|(given, _)| given == name);
    let mut renamed = String::with_capacity(sql.len());
    let mut copied = 0;
    if parameters.iter().any(|(name, _)| may_be_setting(name)) {
        for placed in filled_now(&tokens(sql)) {
            if let Token::Placeholder(name, ty) = placed.token
                && is_renamed(name)
            {
                renamed.push_str(&sql[copied..placed.span.start]);
                renamed.push_str(&format!("{{{name}_:{ty}}}"));
                copied = placed.span.end;
            }
        }
    }
    for (name, _) in parameters.iter_mut().filter(|(name, _)| may_be_setting(name)) {
        name.push('_');
    }
    renamed + &sql[copied..]
}

fn may_be_setting(name: &str) -> bool {
    SETTINGS_OF_ONE_WORD.contains(&name) || (name.contains('_') && !name.starts_with('_'))
}

/// Leaves out the query of a view, which keeps its placeholders, and the data of an insert, which has none.
fn filled_now<'t, 'a>(tokens: &'t [Placed<'a>]) -> &'t [Placed<'a>] {
    let outer = |keyword: &str| tokens.iter().position(|it| it.depth == 0 && it.is(keyword));
    let mut words = tokens.iter().filter(|it| !it.is_any(&["OR", "REPLACE", "TEMPORARY"]));
    let end = match (words.next(), words.next()) {
        (Some(verb), Some(object)) if verb.is_any(&["CREATE", "ATTACH"]) && object.is("VIEW") => outer("AS"),
        (Some(verb), _) if verb.is("INSERT") => outer("FORMAT")
            .filter(|&at| outer("SELECT").is_none_or(|select| select > at))
            .filter(|at| tokens.get(at + 1).is_some_and(is_data_format)),
        _ => None,
    };
    &tokens[..end.unwrap_or(tokens.len())]
}

/// After a table that is called `format`, there is no such name.
fn is_data_format(name: &Placed<'_>) -> bool {
    name.name().is_some() && !name.is_any(&["VALUES", "SELECT", "WITH", "SETTINGS"])
}
