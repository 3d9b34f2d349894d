//! The lexer. All code that reads SQL text goes through it, and it alone counts brackets.
//!
//! It knows quotes, comments and placeholders, and no grammar. So SQL that only the server understands passes through.

use std::ops::Range;

use super::quote::unquote;
use super::table_name::TableName;

#[derive(Debug, PartialEq)]
pub(crate) enum Token<'a> {
    Word(&'a str),
    /// A string or a name, without its quotes and escapes.
    Quoted(String),
    /// The name and the type of a `{name:Type}`.
    Placeholder(&'a str, &'a str),
    Symbol(char),
    /// A quote or a comment that is never closed, with the rest of the text.
    Unclosed,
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

/// A token with its place in the text.
#[derive(Debug)]
pub(crate) struct Placed<'a> {
    pub token: Token<'a>,
    pub span: Range<usize>,
    /// The brackets around it. A bracket is not inside itself.
    pub depth: usize,
    pub is_string: bool,
}

impl Placed<'_> {
    pub(crate) fn is(&self, keyword: &str) -> bool {
        self.token.is(keyword)
    }

    pub(crate) fn is_any(&self, keywords: &[&str]) -> bool {
        keywords.iter().any(|keyword| self.is(keyword))
    }

    pub(crate) fn is_symbol(&self, symbols: &str) -> bool {
        matches!(self.token, Token::Symbol(symbol) if symbols.contains(symbol))
    }

    /// A word, or a name in quotes.
    pub(crate) fn name(&self) -> Option<&str> {
        self.token.text().filter(|_| !self.is_string)
    }
}

/// The tokens of a text, one at a time. A clone looks ahead.
#[derive(Clone)]
pub(crate) struct Lexer<'a> {
    sql: &'a str,
    position: usize,
    depth: usize,
}

impl<'a> Lexer<'a> {
    pub(crate) fn new(sql: &'a str) -> Self {
        Self { sql, position: 0, depth: 0 }
    }
}

impl<'a> Iterator for Lexer<'a> {
    type Item = Placed<'a>;

    fn next(&mut self) -> Option<Placed<'a>> {
        let text = after_blanks(&self.sql[self.position..]);
        let first = text.chars().next()?;
        let (token, rest) = first_token(first, text).unwrap_or((Token::Unclosed, ""));
        self.position = self.sql.len() - rest.len();
        let depth = self.depth.saturating_sub(matches!(first, ')' | ']').into());
        self.depth = depth + usize::from(matches!(first, '(' | '['));
        let is_string = matches!(token, Token::Quoted(_)) && matches!(first, '\'' | '‘' | '$');
        Some(Placed { token, span: self.sql.len() - text.len()..self.position, depth, is_string })
    }
}

/// The token that `text` begins with, and what follows it. `None` if it is never closed.
fn first_token(first: char, text: &str) -> Option<(Token<'_>, &str)> {
    let after_first = &text[first.len_utf8()..];
    let symbol = (Token::Symbol(first), after_first);
    Some(match first {
        '\'' | '"' | '`' => unquote(text).map(|(inside, rest)| (Token::Quoted(inside), rest))?,
        '‘' => quoted_until("’", after_first)?,
        '“' => quoted_until("”", after_first)?,
        '/' if after_first.starts_with('*') => return None,
        '$' => heredoc(text).unwrap_or(symbol),
        '{' => placeholder(after_first).unwrap_or(symbol),
        _ if is_in_word(first) => {
            let (word, rest) = text.split_at(text.find(|c| !is_in_word(c) && c != '$').unwrap_or(text.len()));
            (Token::Word(word), rest)
        }
        _ => symbol,
    })
}

fn is_in_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

fn quoted_until<'a>(end: &str, text: &'a str) -> Option<(Token<'a>, &'a str)> {
    text.split_once(end).map(|(inside, rest)| (Token::Quoted(inside.to_owned()), rest))
}

/// `$tag$ … $tag$`
fn heredoc(text: &str) -> Option<(Token<'_>, &str)> {
    let inside = text[1..].trim_start_matches(is_in_word).strip_prefix('$')?;
    quoted_until(&text[..text.len() - inside.len()], inside)
}

/// `name:Type}`
fn placeholder(text: &str) -> Option<(Token<'_>, &str)> {
    let text = text.trim_start();
    let (name, rest) = text.split_at(text.find(|c| !is_in_word(c))?);
    let (ty, rest) = rest.trim_start().strip_prefix(':')?.split_once('}')?;
    (!name.is_empty()).then(|| (Token::Placeholder(name, ty.trim()), rest))
}

/// Skips spaces and comments.
fn after_blanks(mut text: &str) -> &str {
    loop {
        // The server passes over these marks without width too.
        text = text.trim_start_matches(|c: char| {
            c.is_whitespace() || matches!(c, '\u{200b}'..='\u{200d}' | '\u{2060}' | '\u{feff}')
        });
        if ["--", "//", "# ", "#!"].iter().any(|start| text.starts_with(start)) {
            text = text.split_once('\n').map_or("", |(_, rest)| rest);
        } else if let Some(rest) = text.strip_prefix("/*").and_then(after_block_comment) {
            text = rest;
        } else {
            return text;
        }
    }
}

/// These comments nest.
fn after_block_comment(text: &str) -> Option<&str> {
    let (mut at, mut open) = (0, 1);
    while open > 0 {
        match text.as_bytes().get(at..at + 2)? {
            b"/*" => (at, open) = (at + 2, open + 1),
            b"*/" => (at, open) = (at + 2, open - 1),
            _ => at += 1,
        }
    }
    Some(&text[at..])
}

/// All tokens but the semicolons at the end.
pub(crate) fn tokens(sql: &str) -> Vec<Placed<'_>> {
    let mut all: Vec<_> = Lexer::new(sql).collect();
    while all.pop_if(|last| last.is_symbol(";")).is_some() {}
    all
}

/// A user's SQL without the comments and semicolons at its end, so that more can follow it.
pub(crate) fn trimmed(sql: &str) -> &str {
    &sql[..Lexer::new(sql).filter(|it| !it.is_symbol(";")).last().map_or(0, |last| last.span.end)]
}

/// The values of the string literals.
pub(crate) fn strings(sql: &str) -> Vec<String> {
    Lexer::new(sql).filter(|it| it.is_string).filter_map(|it| it.token.text().map(str::to_owned)).collect()
}

/// From the start of the first to the end of the last.
pub(crate) fn span(tokens: &[Placed<'_>]) -> Option<Range<usize>> {
    Some(tokens.first()?.span.start..tokens.last()?.span.end)
}

/// The name of a table that `tokens` begin with, and what follows it.
pub(crate) fn table_name<'t, 'a>(tokens: &'t [Placed<'a>]) -> Option<(TableName, &'t [Placed<'a>])> {
    match tokens {
        [database, dot, table, rest @ ..] if dot.is_symbol(".") => {
            Some((TableName::new(database.name()?, table.name()?), rest))
        }
        [table, rest @ ..] => Some((TableName::bare(table.name()?), rest)),
        [] => None,
    }
}
