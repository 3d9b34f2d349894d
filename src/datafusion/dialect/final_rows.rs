//! `FROM t FINAL`. DataFusion's parser takes the word for an alias, and after a real alias for a mistake.

use std::collections::BTreeMap;
use std::sync::Arc;

use datafusion::common::{Result, TableReference, plan_err};
use datafusion::datasource::{provider_as_source, source_as_provider};
use datafusion::logical_expr::planner::{PlannedRelation, RelationPlannerContext, RelationPlanning};
use datafusion::logical_expr::{LogicalPlan, LogicalPlanBuilder};
use datafusion::sql::sqlparser::ast::{Expr, Ident, TableFactor};
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan};

use crate::datafusion::ClickHouseTable;
use crate::datafusion::steps::each_step;

/// Ends the name of a scan with `FINAL`.
const SUFFIX: &str = " FINAL";

/// Spells `FINAL` after an alias as `WITH (FINAL)`, which the parser takes.
pub(super) fn as_hints(written: Vec<TokenWithSpan>) -> Vec<TokenWithSpan> {
    let (mut tokens, mut seen) = (Vec::new(), Vec::new());
    for token in written {
        let spelt = match is_word(&token.token, Keyword::FINAL) && ends_with_alias(&seen) {
            true => vec![Token::make_keyword("WITH"), Token::LParen, token.token.clone(), Token::RParen],
            false => vec![token.token.clone()],
        };
        tokens.extend(spelt.into_iter().map(|part| TokenWithSpan::new(part, token.span)));
        seen.extend((!matches!(token.token, Token::Whitespace(_))).then_some(token.token));
    }
    tokens
}

pub(super) fn is_final(word: &Ident) -> bool {
    word.quote_style.is_none() && word.value.eq_ignore_ascii_case("final")
}

pub(super) fn refuse_final<T>() -> Result<T> {
    plan_err!("FINAL applies only to a ClickHouse table, and as an alias it needs AS")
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

/// The server reads a view as if `FINAL` were not there. Asking what a table is has to wait until a plan runs.
pub(in crate::datafusion) async fn refuse_final_on_views(plan: &LogicalPlan) -> Result<()> {
    let mut tables = BTreeMap::new();
    each_step(plan, |step| {
        if let LogicalPlan::TableScan(scan) = step
            && let Some(name) = scan.table_name.table().strip_suffix(SUFFIX)
        {
            tables.extend(source_as_provider(&scan.source).map(|table| (name.to_owned(), table)));
        }
        Ok(())
    })?;
    for (name, table) in tables {
        if let Some(table) = table.downcast_ref::<ClickHouseTable>()
            && table.is_view().await?
        {
            return plan_err!("the server ignores FINAL on the view {name}; use the setting final = 1");
        }
    }
    Ok(())
}

pub(super) fn plan_table(mut bare: TableFactor, context: &mut dyn RelationPlannerContext) -> Result<RelationPlanning> {
    let TableFactor::Table { alias, with_hints, .. } = &mut bare else {
        return Ok(RelationPlanning::Original(bare.into()));
    };
    let is_hinted = matches!(&with_hints[..], [Expr::Identifier(hint)] if is_final(hint));
    let is_word =
        alias.as_ref().is_some_and(|alias| !alias.explicit && is_final(&alias.name) && alias.columns.is_empty());
    if !is_hinted && !is_word {
        return Ok(RelationPlanning::Original(bare.into()));
    }
    let alias = alias.take().filter(|_| !is_word);
    with_hints.retain(|_| !is_hinted);
    let plan = context.plan(bare)?;
    let LogicalPlan::TableScan(scan) = &plan else { return refuse_final() };
    let Some(table) = ClickHouseTable::behind(&scan.source).and_then(ClickHouseTable::with_final) else {
        return refuse_final();
    };
    // Scans compare by name, and this one has other rows.
    let name = TableReference::bare(format!("{}{SUFFIX}", scan.table_name));
    let plan =
        LogicalPlanBuilder::scan(name, provider_as_source(Arc::new(table)), None)?.alias(scan.table_name.clone())?;
    Ok(RelationPlanning::Planned(PlannedRelation::new(plan.build()?, alias).into()))
}
