//! `FROM t FINAL`. DataFusion's parser takes the word for an alias, and after a real alias for a mistake.

use std::collections::VecDeque;
use std::sync::Arc;

use datafusion::common::{Result, TableReference, plan_err};
use datafusion::datasource::{provider_as_source, source_as_provider};
use datafusion::logical_expr::planner::{PlannedRelation, RelationPlanner, RelationPlannerContext, RelationPlanning};
use datafusion::logical_expr::{LogicalPlan, LogicalPlanBuilder};
use datafusion::sql::parser::{DFParserBuilder, Statement};
use datafusion::sql::sqlparser::ast::{Expr, Ident, TableFactor};
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::parser::ParserError;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan, Tokenizer};

use crate::datafusion::ClickHouseTable;

/// Parses statements as DataFusion does, and also takes `FROM t AS alias FINAL`.
///
/// `SessionContext::sql` takes `FROM t FINAL`, and after an alias only `FROM t AS alias WITH (FINAL)`.
pub fn parse_sql(sql: &str) -> Result<VecDeque<Statement>> {
    let (mut tokens, mut seen) = (Vec::new(), Vec::new());
    for token in Tokenizer::new(&GenericDialect, sql).tokenize_with_location().map_err(ParserError::from)? {
        let spelt = match is_word(&token.token, Keyword::FINAL) && ends_with_alias(&seen) {
            true => vec![Token::make_keyword("WITH"), Token::LParen, token.token.clone(), Token::RParen],
            false => vec![token.token.clone()],
        };
        tokens.extend(spelt.into_iter().map(|part| TokenWithSpan::new(part, token.span)));
        seen.extend((!matches!(token.token, Token::Whitespace(_))).then_some(token.token));
    }
    let mut statements = DFParserBuilder::new(tokens).build()?.parse_statements()?;
    statements.iter_mut().for_each(crate::datafusion::repairs::respell);
    Ok(statements)
}

fn is_word(token: &Token, keyword: Keyword) -> bool {
    matches!(token, Token::Word(word) if word.keyword == keyword && word.quote_style.is_none())
}

/// `FROM db.t AS alias`, `JOIN t alias`
fn ends_with_alias(tokens: &[Token]) -> bool {
    let mut table = match tokens {
        [table @ .., word, Token::Word(_)] if is_word(word, Keyword::AS) => table,
        [table @ .., Token::Word(alias)] if alias.keyword == Keyword::NoKeyword => table,
        _ => return false,
    };
    while let [rest @ .., Token::Period, Token::Word(_)] = table {
        table = rest;
    }
    matches!(table, [.., start, Token::Word(_)] if *start == Token::Comma || is_word(start, Keyword::FROM) || is_word(start, Keyword::JOIN))
}

#[derive(Debug)]
pub(in crate::datafusion) struct FinalPlanner;

impl RelationPlanner for FinalPlanner {
    fn plan_relation(
        &self,
        relation: TableFactor,
        context: &mut dyn RelationPlannerContext,
    ) -> Result<RelationPlanning> {
        let is_final = |word: &Ident| word.quote_style.is_none() && word.value.eq_ignore_ascii_case("final");
        let mut bare = relation.clone();
        let TableFactor::Table { alias, with_hints, .. } = &mut bare else {
            return Ok(RelationPlanning::Original(relation.into()));
        };
        let is_hinted = matches!(&with_hints[..], [Expr::Identifier(hint)] if is_final(hint));
        let alias = match alias.take() {
            alias if is_hinted => alias,
            Some(alias) if !alias.explicit && is_final(&alias.name) => None,
            _ => return Ok(RelationPlanning::Original(relation.into())),
        };
        with_hints.clear();
        let plan = context.plan(bare)?;
        let merged = match &plan {
            LogicalPlan::TableScan(scan) => source_as_provider(&scan.source)?
                .downcast_ref()
                .and_then(ClickHouseTable::with_final)
                .map(|table| (scan, table)),
            _ => None,
        };
        let Some((scan, table)) = merged else {
            return if is_hinted {
                plan_err!("FINAL applies only to a ClickHouse table")
            } else {
                Ok(RelationPlanning::Original(relation.into()))
            };
        };
        // Scans compare by name, and this one has other rows.
        let name = TableReference::bare(format!("{} FINAL", scan.table_name));
        let plan = LogicalPlanBuilder::scan(name, provider_as_source(Arc::new(table)), None)?
            .alias(scan.table_name.clone())?;
        Ok(RelationPlanning::Planned(PlannedRelation::new(plan.build()?, alias).into()))
    }
}
