//! Recognises a statement that reads one table row by row, and adds a condition to it.
//!
//! ```text
//! SELECT items FROM table [[AS] alias] [FINAL] [PREWHERE …] [WHERE …] [SETTINGS …] [FORMAT …]
//! ```

use std::ops::Range;

use super::functions::{begins_with, functions, is_clock};
use super::table_name::TableName;
use super::tokens::{Placed, Token, span, table_name, tokens};

pub(super) const CLAUSES: [&str; 4] = ["PREWHERE", "WHERE", "SETTINGS", "FORMAT"];
/// A column that has one of these names only keeps its statement whole.
const OTHER_CLAUSES: [&str; 17] = [
    "JOIN",
    "SAMPLE",
    "GROUP",
    "HAVING",
    "WINDOW",
    "QUALIFY",
    "ORDER",
    "LIMIT",
    "OFFSET",
    "FETCH",
    "WITH",
    "UNION",
    "INTERSECT",
    "EXCEPT",
    "INTO",
    "PARALLEL",
    "STREAM",
];
/// How the names begin of the functions besides clocks that see other rows, or give each query a value of its own.
const NOT_BY_ROW: [&str; 13] = [
    "rowNumberIn",
    "block",
    "neighbor",
    "running",
    "lowCardinalityIndices",
    "lowCardinalityKeys",
    "randConstant",
    "queryID",
    "query_id",
    "initialQuery",
    "initial_query",
    "currentQuery",
    "uptime",
];

pub(crate) struct PlainScan<'a> {
    sql: &'a str,
    tokens: Vec<Placed<'a>>,
    pub table: TableName,
    pub is_final: bool,
    /// The position of the first token after the table and its alias.
    clauses: usize,
}

impl<'a> PlainScan<'a> {
    /// The server still has to say that it has no aggregate or window.
    pub(crate) fn new(sql: &'a str) -> Option<Self> {
        let tokens = tokens(sql);
        let [select, first, ..] = &tokens[..] else { return None };
        if !select.is("SELECT") || first.is_any(&["DISTINCT", "TOP"]) {
            return None;
        }
        let from = tokens.iter().position(|it| it.depth == 0 && it.is("FROM"))?;
        let (table, mut rest) = table_name(&tokens[from + 1..])?;
        let after_table = rest;
        match rest {
            [keyword, _, after @ ..] if keyword.is("AS") => rest = after,
            [alias, after @ ..] if alias.name().is_some() && !alias.is_any(&CLAUSES) && !alias.is("FINAL") => {
                rest = after;
            }
            _ => {}
        }
        let is_final = rest.first().is_some_and(|it| it.is("FINAL"));
        rest = &rest[usize::from(is_final)..];
        // A subquery could give each part other rows.
        let has_subquery = tokens[1..].iter().any(|it| it.is("SELECT"))
            || tokens.windows(2).any(|pair| pair[0].is_symbol("(") && pair[1].is("FROM"));
        let is_plain = rest.first().is_none_or(|it| it.is_any(&CLAUSES))
            && !after_table.iter().any(|it| it.depth == 0 && (it.is_any(&OTHER_CLAUSES) || it.is_symbol(";|")))
            && !has_subquery;
        let clauses = tokens.len() - rest.len();
        let scan = Self { sql, tokens, table, is_final, clauses };
        (is_plain && is_row_by_row(&scan.tokens)).then_some(scan)
    }

    pub(crate) fn functions(&self) -> impl Iterator<Item = &str> {
        functions(&self.tokens)
    }

    /// Whether an alias may hide a column of `key`, as in `SELECT rand() AS id`. A condition would see the alias.
    pub(crate) fn hides(&self, key: &str) -> bool {
        let key = tokens(key);
        let is_in_key =
            |it: &Placed<'_>| key.iter().any(|part| part.name().is_some() && part.name() == it.token.text());
        (0..self.tokens.len()).any(|at| is_in_key(&self.tokens[at]) && self.may_be_alias(at))
    }

    fn may_be_alias(&self, at: usize) -> bool {
        let (it, starts_item) = (&self.tokens[at], |it: &Placed<'_>| it.is("SELECT") || it.is_symbol(","));
        let is_table = |it: &Placed<'_>| it.name().is_some_and(|name| !name.starts_with(|c: char| c.is_ascii_digit()));
        match &self.tokens[..at] {
            // `id AS id` and `t.id AS id` change nothing.
            [.., start, own, keyword] if keyword.is("AS") && starts_item(start) => own.name() != it.token.text(),
            [.., start, _, dot, own, keyword] if keyword.is("AS") && starts_item(start) && dot.is_symbol(".") => {
                own.name() != it.token.text()
            }
            [.., keyword] if keyword.is("AS") => true,
            // Without `AS`, an alias follows a value in the list or the table.
            _ if at >= self.clauses || it.depth > 0 => false,
            [.., star, keyword] if star.is_symbol("*") && keyword.is("EXCEPT") => false,
            [.., table, dot] if dot.is_symbol(".") => !is_table(table),
            [_, .., before] => {
                !before.is("FROM") && (before.is_symbol(")]}") || !matches!(before.token, Token::Symbol(_)))
            }
            _ => false,
        }
    }

    /// The positions of the tokens of a clause, without its keyword. If it is missing, the place for it.
    fn clause(&self, keyword: &str) -> Range<usize> {
        let starts = |at: &usize, keywords: &[&str]| {
            let is_call = self.tokens.get(at + 1).is_some_and(|next| next.is_symbol("("));
            self.tokens[*at].depth == 0
                && self.tokens[*at].is_any(keywords)
                && !(is_call && self.tokens[*at].is("FORMAT"))
        };
        let later = &CLAUSES[CLAUSES.iter().position(|clause| *clause == keyword).map_or(0, |at| at + 1)..];
        let end = (self.clauses..self.tokens.len()).find(|at| starts(at, later)).unwrap_or(self.tokens.len());
        (self.clauses..end).find(|at| starts(at, &[keyword])).map_or(end, |at| at + 1)..end
    }

    /// The statement for those of its rows that pass `condition`.
    pub(crate) fn narrowed(&self, condition: &str) -> String {
        let filter = self.clause("WHERE");
        let (head, tail) = self.sql.split_at(self.tokens[filter.end - 1].span.end);
        match span(&self.tokens[filter]) {
            Some(own) => format!("{}({}) AND {condition}{tail}", &head[..own.start], &head[own.start..]),
            None => format!("{head} WHERE {condition}{tail}"),
        }
    }

    /// The terms of its filters that name no column but those which `is_known`. They only guide the bounds.
    pub(crate) fn terms(&self, is_known: impl Fn(&str) -> bool) -> Vec<&str> {
        let mut terms = Vec::new();
        for filter in ["PREWHERE", "WHERE"].map(|keyword| &self.tokens[self.clause(keyword)]) {
            let (has_or, mut in_between) = (filter.iter().any(|it| it.depth == 0 && it.is("OR")), false);
            terms.extend(filter.split(|it| {
                in_between |= it.depth == 0 && it.is("BETWEEN");
                it.depth == 0 && it.is("AND") && !has_or && !std::mem::take(&mut in_between)
            }));
        }
        terms.retain(|term| term.iter().filter_map(Placed::name).all(&is_known));
        terms.into_iter().filter_map(|term| Some(&self.sql[span(term)?])).collect()
    }
}

pub(super) fn is_row_by_row(tokens: &[Placed<'_>]) -> bool {
    !functions(tokens).any(|name| is_clock(name) || begins_with(name, &NOT_BY_ROW))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_condition_joins_the_filter() {
        for (sql, narrowed) in [
            ("select * from t -- all", "select * from t WHERE c -- all"),
            ("SELECT a FROM `d`.t x FINAL PREWHERE b;", "SELECT a FROM `d`.t x FINAL PREWHERE b WHERE c;"),
            ("SELECT a FROM t WHERE a OR b SETTINGS s = 1", "SELECT a FROM t WHERE (a OR b) AND c SETTINGS s = 1"),
            ("SELECT a FROM t WHERE format('') FORMAT CSV", "SELECT a FROM t WHERE (format('')) AND c FORMAT CSV"),
        ] {
            assert_eq!(PlainScan::new(sql).unwrap().narrowed("c"), narrowed);
        }
    }

    #[test]
    fn aliases_and_terms_are_found() {
        let hides = |items| PlainScan::new(&format!("SELECT {items} FROM t WHERE id")).unwrap().hides("f(id)");
        assert!(
            ["rand() AS id", "rand() id", "1. `id`", "a AS id", "rand() + t.id AS id", "* REPLACE (1 AS id)"]
                .into_iter()
                .all(hides)
        );
        assert!(
            !["id", "a, t.id", "1 + id AS b", "f(id)", "2 * id", "* EXCEPT id", "id AS id", "t.id AS id"]
                .into_iter()
                .any(hides)
        );
        let scan =
            PlainScan::new("SELECT * FROM t PREWHERE a OR a AND b WHERE a BETWEEN 1 AND 2 AND b AND (a)").unwrap();
        assert_eq!(scan.terms(|name| name != "b"), ["a BETWEEN 1 AND 2", "(a)"]);
    }
}
