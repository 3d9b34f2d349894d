//! The clauses that name a file on the client's machine. The server parses them, and leaves them to `clickhouse-client`.

use super::tokens::Token;
use crate::Error;
use crate::error::error;

const INTO_OUTFILE: &str = "INTO OUTFILE would write no file, since only clickhouse-client acts on it; \
                            use the command's --output, or a result's `export`";
const FROM_INFILE: &str =
    "FROM INFILE would read no file, since only clickhouse-client acts on it; load the file with `insert`";

/// Holds the reason for refusing it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct FileClause(&'static str);

impl FileClause {
    /// `outer` are the tokens of a statement that lie outside all brackets.
    pub(crate) fn find(is_insert: bool, outer: &[Token<'_>]) -> Option<Self> {
        let has = |tokens: &[Token<'_>], first, second| {
            tokens.windows(3).any(|it| it[0].is(first) && it[1].is(second) && matches!(it[2], Token::Quoted(_)))
        };
        if !is_insert {
            return has(outer, "INTO", "OUTFILE").then_some(Self(INTO_OUTFILE));
        }
        let starts_rows = |token: &Token<'_>| ["FORMAT", "VALUES", "SELECT"].iter().any(|word| token.is(word));
        let head = outer.split(starts_rows).next()?;
        has(head, "FROM", "INFILE").then_some(Self(FROM_INFILE))
    }

    pub(crate) fn refusal(self) -> Error {
        error!(Usage, "{}", self.0)
    }
}
