//! A statement on a Distributed table, as one on a shard's own table.

use super::functions::{begins_with, functions, is_clock};
use super::plain_scan::{CLAUSES, is_row_by_row};
use super::quote;
use super::table_name::TableName;
use super::tokens::{Placed, Token, table_name, tokens};

/// How the names begin of the functions that tell of the server or the session, or read what is kept there.
const OF_THE_SERVER: [&str; 33] = [
    "buildId",
    "catboost",
    "connection",
    "current",
    "database",
    "defaultProfiles",
    "defaultRoles",
    "dict",
    "displayName",
    "enabled",
    "file",
    "fqdn",
    "fullHostName",
    "generateSerialID",
    "getClient",
    "getMacro",
    "getMax",
    "getMergeTree",
    "getOS",
    "getServer",
    "getSetting",
    "hasColumnInTable",
    "hostName",
    "joinGet",
    "region",
    "revision",
    "schema",
    "server",
    "shard",
    "tcpPort",
    "transaction",
    "version",
    "zookeeper",
];
/// The virtual columns that a shard's table lacks, or has with other values.
const OF_THE_TABLE: [&str; 3] = ["_shard_num", "_table", "_database"];
const CONSTANTS: [&str; 5] = ["NULL", "true", "false", "nan", "inf"];

/// Whether a `SELECT` makes the same of a row on any server. `is_sent` knows the tables that travel with it.
pub(crate) fn is_portable(sql: &str, is_sent: impl Fn(&str) -> bool) -> bool {
    let tokens = tokens(sql);
    is_row_by_row(&tokens)
        && !tells_of_its_server(&tokens)
        && (0..tokens.len()).filter_map(|at| named_set(&tokens[at..])).all(is_sent)
}

/// Whether a function or a column among these tokens may have another value on each server.
pub(crate) fn tells_of_its_server(tokens: &[Placed<'_>]) -> bool {
    let is_bound = |it: &Placed<'_>| match it.token {
        Token::Placeholder(_, ty) => ty == "Identifier",
        _ => it.name().is_some_and(|name| OF_THE_TABLE.contains(&name)),
    };
    let is_own = |name: &str| !is_clock(name) && begins_with(name, &OF_THE_SERVER);
    functions(tokens).any(is_own) || tokens.iter().any(is_bound)
}

/// The name that may be a table's, if these tokens begin as `IN name`, `IN (name)` or `notIn(x, name)` do.
fn named_set<'t>(tokens: &'t [Placed<'_>]) -> Option<&'t str> {
    let [keyword, first, rest @ ..] = tokens else { return None };
    let is_call = first.is_symbol("(");
    if !(keyword.is("IN") || (is_call && keyword.name()?.trim_end_matches("IgnoreSet").ends_with("In"))) {
        return None;
    }
    let last = match is_call {
        true => rest.iter().take_while(|it| it.depth > first.depth).filter(|it| !it.is_symbol(")")).last()?,
        false if rest.first().is_some_and(|next| next.is_symbol("(")) => return None,
        false => first,
    };
    let is_number = matches!(last.token, Token::Word(word) if word.starts_with(|c: char| c.is_ascii_digit()));
    last.name().filter(|_| !is_number && !last.is_any(&CONSTANTS))
}

/// The statement with the table `own` in the place of `distributed`, whose name stays as an alias.
pub(crate) fn reading(sql: &str, distributed: &TableName, own: &TableName) -> String {
    let tokens = tokens(sql);
    let mut text = sql.to_owned();
    for (at, from) in tokens.iter().enumerate().rev().filter(|(_, it)| it.is("FROM")) {
        let Some((_, rest)) = table_name(&tokens[at + 1..]).filter(|(name, _)| name == distributed) else { continue };
        let has_alias = rest.first().is_some_and(|it| it.name().is_some() && !it.is_any(&CLAUSES) && !it.is("FINAL"));
        let name = from.span.end..tokens[tokens.len() - rest.len() - 1].span.end;
        // Without an alias and within brackets it is a column, as in `extract(year FROM day)`.
        if has_alias {
            text.replace_range(name, &format!(" {own}"));
        } else if from.depth == 0 {
            text.replace_range(name, &format!(" {own} AS {}", quote::identifier(distributed.table())));
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_table_is_replaced() {
        let on_shard = |sql| reading(sql, &"t".into(), &"d.p".into());
        assert_eq!(on_shard("SELECT t.a FROM`t` FINAL"), "SELECT t.a FROM `d`.`p` AS `t` FINAL");
        assert_eq!(on_shard("SELECT extract(day FROM t) FROM t x"), "SELECT extract(day FROM t) FROM `d`.`p` x");
    }

    #[test]
    fn what_depends_on_the_server_is_found() {
        let passes = |filter| is_portable(&format!("SELECT 1 FROM t WHERE {filter}"), |name| name == "sent");
        for filter in ["a IN (1, NULL)", "a IN sent", "a IN tuple('b')", "a IN [1.5]", "a IN {p:Array(Int8)}", "shard"]
        {
            assert!(passes(filter), "{filter}");
        }
        for filter in ["a IN d.b", "a IN ((b))", "notIn(a, b)", "`_shard_num`", "HOSTNAME()", "now()", "{p:Identifier}"]
        {
            assert!(!passes(filter), "{filter}");
        }
    }
}
