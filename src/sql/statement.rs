//! What the client needs to know about a statement, found without parsing it.

use super::connection_state::ConnectionState;
use super::file_clause::FileClause;
use super::tokens::{Lexer, Placed, Token};
use crate::protocol::settings::Setting;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Kind {
    /// Changes nothing, so it may run twice.
    Read,
    Insert,
    Set,
    /// Anything else. It may leave state in its connection.
    Other,
}

#[derive(Debug)]
pub(crate) struct Statement {
    pub kind: Kind,
    /// Whether it is an `INSERT` whose rows the client has to send.
    pub takes_rows: bool,
    /// Whether it calls the table function `input`.
    pub reads_input: bool,
    /// Whether it is an `INSERT … RETURNING`, which has a result.
    pub returns_rows: bool,
    /// Whether it does several things in turn, so that any error may come after the first is done.
    pub has_steps: bool,
    pub connection_state: Option<ConnectionState>,
    /// From a `SET`, or a `SETTINGS` clause outside any parentheses.
    pub settings: Vec<Setting>,
    /// The name and the type of each `{name:Type}`.
    pub placeholders: Vec<(String, String)>,
    pub file_clause: Option<FileClause>,
}

impl Statement {
    pub(crate) fn new(sql: &str) -> Self {
        // `outer` has the tokens outside all brackets, after the first word.
        let (mut first, mut outer, mut placeholders) = (None, Vec::new(), Vec::new());
        let (mut has_returning, mut reads_input, mut ends_before_rows) = (false, false, false);
        let mut lexer = Lexer::new(sql);
        while let Some(Placed { token, depth, .. }) = lexer.next() {
            has_returning |= depth == 0 && token.is("RETURNING") && begins_with_subquery(lexer.clone());
            reads_input |= token.is("input") && lexer.clone().next().is_some_and(|next| next.is_symbol("("));
            if token != Token::Symbol(';') {
                ends_before_rows = token.is("VALUES")
                    || (token.text().is_some() && outer.last().is_some_and(|last: &Token| last.is("FORMAT")));
            }
            match token {
                Token::Symbol('(' | '[' | ')' | ']') => {}
                Token::Placeholder(name, ty) => placeholders.push((name.to_owned(), ty.to_owned())),
                Token::Word(word) if first.is_none() => first = Some(word.to_ascii_uppercase()),
                token if depth == 0 => outer.push(token),
                _ => {}
            }
        }
        let has = |a, b| outer.windows(2).any(|pair| pair[0].is(a) && pair[1].is(b));
        let kind = match first.as_deref().unwrap_or_default() {
            _ if has("PARALLEL", "WITH") => Kind::Other,
            "INSERT" => Kind::Insert,
            "WITH" if has("INSERT", "INTO") => Kind::Insert,
            "SELECT" | "WITH" | "FROM" | "SHOW" | "DESCRIBE" | "DESC" | "EXISTS" | "EXPLAIN" => Kind::Read,
            "SET" if !has("DEFAULT", "ROLE") => Kind::Set,
            _ => Kind::Other,
        };
        let mut settings = if kind == Kind::Set { assignments(&outer) } else { Vec::new() };
        for (at, _) in outer.iter().enumerate().filter(|(_, token)| token.is("SETTINGS")) {
            settings.extend(assignments(&outer[at + 1..]));
        }
        let takes_rows = kind == Kind::Insert && (ends_before_rows || reads_input);
        let returns_rows = kind == Kind::Insert && has_returning;
        let takes_lists =
            matches!(first.as_deref(), Some("ALTER" | "DROP" | "DETACH" | "RENAME" | "EXCHANGE" | "TRUNCATE"));
        let is_spread = kind == Kind::Other && (has("PARALLEL", "WITH") || has("ON", "CLUSTER"));
        Self {
            kind,
            takes_rows,
            reads_input,
            returns_rows,
            has_steps: returns_rows || is_spread || (takes_lists && outer.contains(&Token::Symbol(','))),
            connection_state: ConnectionState::changed_by(sql),
            settings,
            placeholders,
            file_clause: FileClause::find(kind == Kind::Insert, &outer),
        }
    }
}

fn begins_with_subquery(mut tokens: Lexer<'_>) -> bool {
    tokens.next().is_some_and(|it| it.is_symbol("("))
        && tokens.find(|it| !it.is_symbol("(")).is_some_and(|word| word.is_any(&["SELECT", "WITH", "FROM"]))
}

/// The `name = value` pairs of a list. A name alone means 1.
fn assignments(tokens: &[Token<'_>]) -> Vec<Setting> {
    let assignment = |item: &[Token<'_>]| match item {
        [name, Token::Symbol('='), value, ..] => Some(Setting::new(name.text()?, value.text()?)),
        [name] | [name, Token::Symbol(';')] => Some(Setting::new(name.text()?, 1)),
        _ => None,
    };
    tokens.split(|token| *token == Token::Symbol(',')).filter_map(assignment).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn kinds_are_found_behind_comments() {
        for (sql, kind) in [
            ("-- SET\n/* a /* é */ USE */ (select 1);", Kind::Read),
            ("WITH 'INSERT INTO' AS a SELECT $x$ INSERT INTO $x$", Kind::Read),
            ("WITH a AS (SELECT 1) INSERT INTO t SELECT * FROM a", Kind::Insert),
            ("# note\nset max_threads = 1", Kind::Set),
            ("SELECT 1 PARALLEL WITH DROP TABLE t", Kind::Other),
            ("CREATE TEMPORARY TABLE t AS SELECT 1", Kind::Other),
            ("/* open é", Kind::Other),
        ] {
            assert_eq!(Statement::new(sql).kind, kind, "{sql}");
        }
    }

    #[test]
    fn settings_and_placeholders_are_found() {
        let sql = "SELECT { a : Array(String) }, '{b:X}' FROM (SELECT 1 SETTINGS c = 1) SETTINGS d = 'x,y', e, f=2;";
        let statement = Statement::new(sql);
        assert_eq!(statement.placeholders, [("a".to_owned(), "Array(String)".to_owned())]);
        assert_eq!(statement.settings, [Setting::new("d", "x,y"), Setting::new("e", 1), Setting::new("f", 2)]);
    }
}
