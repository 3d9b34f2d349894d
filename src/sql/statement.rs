//! What the client needs to know about a statement, found without parsing it.

use super::connection_state::ConnectionState;
use super::file_clause::FileClause;
use super::quote::unquote;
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

#[derive(Debug, PartialEq)]
pub(crate) enum Token<'a> {
    Word(&'a str),
    Quoted(String),
    Placeholder(&'a str, &'a str),
    Symbol(char),
}

impl Token<'_> {
    pub(crate) fn is(&self, keyword: &str) -> bool {
        matches!(self, Self::Word(word) if word.eq_ignore_ascii_case(keyword))
    }

    pub(crate) fn text(&self) -> Option<&str> {
        match self {
            Self::Word(word) => Some(word),
            Self::Quoted(text) => Some(text),
            _ => None,
        }
    }
}

impl Statement {
    pub(crate) fn new(sql: &str) -> Self {
        let (mut first, mut outer, mut placeholders, mut depth) = (None, Vec::new(), Vec::new(), 0_usize);
        let (mut rest, mut reads_input, mut is_open) = (sql, false, false);
        let mut has_returning = false;
        while let Some(token) = next_token(&mut rest) {
            has_returning |= depth == 0 && token.is("RETURNING") && begins_with_subquery(rest);
            reads_input |= token.is("input") && rest.trim_start().starts_with('(');
            if token != Token::Symbol(';') {
                is_open = token.is("VALUES")
                    || (token.text().is_some() && outer.last().is_some_and(|last: &Token| last.is("FORMAT")));
            }
            match token {
                Token::Symbol('(' | '[') => depth += 1,
                Token::Symbol(')' | ']') => depth = depth.saturating_sub(1),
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
        let takes_rows = kind == Kind::Insert && (is_open || reads_input);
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
            file_clause: FileClause::find(kind, &outer),
        }
    }
}

fn begins_with_subquery(mut rest: &str) -> bool {
    let mut tokens = std::iter::from_fn(|| next_token(&mut rest));
    let is_bracket = |token: &Token<'_>| *token == Token::Symbol('(');
    tokens.next().as_ref().is_some_and(is_bracket)
        && tokens
            .find(|token| !is_bracket(token))
            .is_some_and(|word| ["SELECT", "WITH", "FROM"].iter().any(|it| word.is(it)))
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

pub(crate) fn next_token<'a>(rest: &mut &'a str) -> Option<Token<'a>> {
    skip_blanks(rest);
    let text = *rest;
    let first = text.chars().next()?;
    let word_len = |text: &str| text.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(text.len());
    let (token, after) = match first {
        '\'' | '"' | '`' => unquote(text).map(|(quoted, after)| (Token::Quoted(quoted), after))?,
        '$' if text[1 + word_len(&text[1..])..].starts_with('$') => {
            let (tag, body) = text.split_at(word_len(&text[1..]) + 2);
            body.split_once(tag).map(|(quoted, after)| (Token::Quoted(quoted.to_owned()), after))?
        }
        '{' => {
            let inner = text[1..].trim_start();
            let (name, after) = inner.split_at(word_len(inner));
            match after.trim_start().strip_prefix(':').and_then(|after| after.split_once('}')) {
                Some((ty, after)) if !name.is_empty() => (Token::Placeholder(name, ty.trim()), after),
                _ => (Token::Symbol(first), &text[1..]),
            }
        }
        _ => match word_len(text) {
            0 => (Token::Symbol(first), &text[first.len_utf8()..]),
            len => (Token::Word(&text[..len]), &text[len..]),
        },
    };
    *rest = after;
    Some(token)
}

pub(crate) fn skip_blanks(rest: &mut &str) {
    loop {
        *rest = rest.trim_start();
        if ["--", "//", "# ", "#!"].iter().any(|start| rest.starts_with(start)) {
            *rest = rest.split_once('\n').map_or("", |(_, after)| after);
        } else if rest.starts_with("/*") {
            // These comments nest.
            let (bytes, mut at, mut depth) = (rest.as_bytes(), 2, 1);
            while depth > 0 && at < bytes.len() {
                match bytes.get(at..at + 2) {
                    Some(b"/*") => (at, depth) = (at + 2, depth + 1),
                    Some(b"*/") => (at, depth) = (at + 2, depth - 1),
                    _ => at += 1,
                }
            }
            *rest = &rest[at..];
        } else {
            return;
        }
    }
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
