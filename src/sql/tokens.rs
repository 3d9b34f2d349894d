//! The tokens of a statement with their places, for code that rewrites it.

use std::ops::Range;

use super::statement::{Token, next_token, skip_blanks};
use crate::client::TableName;

#[derive(Debug)]
pub(crate) struct Placed<'a> {
    pub(crate) token: Token<'a>,
    pub span: Range<usize>,
    /// The brackets around it. A bracket is not inside itself.
    pub depth: usize,
    is_string: bool,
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

/// Without the semicolons at the end.
pub(crate) fn tokens(sql: &str) -> Vec<Placed<'_>> {
    let (mut all, mut rest, mut depth) = (Vec::new(), sql, 0_usize);
    loop {
        skip_blanks(&mut rest);
        let start = sql.len() - rest.len();
        let Some(token) = next_token(&mut rest) else { break };
        let opens = matches!(token, Token::Symbol('(' | '['));
        depth = depth.saturating_sub(matches!(token, Token::Symbol(')' | ']')).into());
        let is_string = sql[start..].starts_with(['\'', '$']);
        all.push(Placed { token, span: start..sql.len() - rest.len(), depth, is_string });
        depth += usize::from(opens);
    }
    while all.pop_if(|last| last.is_symbol(";")).is_some() {}
    all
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
