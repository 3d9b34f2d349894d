//! From text to checked statements.

use std::collections::{HashSet, VecDeque};
use std::sync::LazyLock;

use datafusion::common::{Result, plan_err};
use datafusion::execution::SessionStateDefaults;
use datafusion::sql::parser::{DFParserBuilder, Statement};
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::parser::ParserError;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan, Tokenizer};

use super::{check, clauses, final_rows, mend, size};
use crate::datafusion::walk::Queries;
use crate::datafusion::{repairs, stack};

static BUILT_IN_SCALARS: LazyLock<HashSet<String>> = LazyLock::new(|| {
    let mut names = HashSet::new();
    for function in SessionStateDefaults::default_scalar_functions() {
        names.insert(function.name().to_owned());
        names.extend(function.aliases().iter().cloned());
    }
    names
});

pub(super) fn is_built_in_scalar(name: &str) -> bool {
    BUILT_IN_SCALARS.contains(name)
}

/// Parses statements as DataFusion does, and also takes ClickHouse's own clauses, which need
/// [`run_sql`](crate::datafusion::run_sql) or a [`SqlSession`](crate::datafusion::SqlSession) to be planned.
///
/// It refuses a clause that DataFusion's planner would pass over, such as `WITH FILL`, and a statement that is too
/// large to plan.
pub fn parse_sql(sql: &str) -> Result<VecDeque<Statement>> {
    let tokens = Tokenizer::new(&GenericDialect, sql).tokenize_with_location().map_err(ParserError::from)?;
    refuse_split_numbers(&tokens)?;
    let bare: Vec<_> =
        tokens.iter().map(|token| &token.token).filter(|token| !matches!(token, Token::Whitespace(_))).collect();
    bare.split(|token| **token == Token::SemiColon).try_for_each(size::of_tokens)?;
    stack::call_with_room(|| {
        let tokens = clauses::respell(final_rows::as_hints(tokens))?;
        let mut statements = DFParserBuilder::new(tokens).build()?.parse_statements()?;
        for statement in &mut statements {
            size::of_statement(statement)?;
            clauses::mend(statement);
            mend::all(&mut Queries(statement))?;
            check::statement(statement, &is_built_in_scalar)?;
            repairs::respell(&mut Queries(statement));
        }
        Ok(statements)
    })
}

/// The parser reads `1_000` as 1 with the alias `_000`, and `0b11` likewise.
fn refuse_split_numbers(tokens: &[TokenWithSpan]) -> Result<()> {
    for pair in tokens.windows(2) {
        if let (Token::Number(number, _), Token::Word(word)) = (&pair[0].token, &pair[1].token)
            && word.quote_style.is_none()
            && word.keyword == Keyword::NoKeyword
        {
            return plan_err!("{number}{word} is not a number: write plain digits, and a space before an alias");
        }
    }
    Ok(())
}
