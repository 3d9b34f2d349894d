//! Splits a script into its statements, as `clickhouse-client` does.

use std::ops::Range;

use super::statement::{Kind, Statement};
use super::tokens::{Lexer, Placed, Token, span, trimmed};
use crate::Result;
use crate::error::bail;

/// After these, `format` is the name of a column or a table.
const BEFORE_A_NAME: [&str; 24] = [
    "SELECT", "DISTINCT", "FROM", "JOIN", "AS", "BY", "WHERE", "PREWHERE", "HAVING", "AND", "OR", "NOT", "ON", "USING",
    "IN", "WITH", "INTO", "TABLE", "DATABASE", "VIEW", "COLUMN", "EXISTS", "THEN", "ELSE",
];
/// Before these it is one too.
const AFTER_A_NAME: [&str; 5] = ["FORMAT", "SETTINGS", "ASC", "DESC", "FINAL"];
const STATEMENT_STARTS: [&str; 14] = [
    "SELECT", "WITH", "INSERT", "CREATE", "ALTER", "DROP", "TRUNCATE", "OPTIMIZE", "DELETE", "RENAME", "EXCHANGE",
    "SET", "SHOW", "SYSTEM",
];
/// How the names begin of the settings that shape a written result.
const OUTPUT_SETTINGS: [&str; 6] =
    ["output_format_", "format_csv_", "format_tsv_", "date_time_output_format", "bool_true_", "bool_false_"];

/// One statement of a script in ClickHouse's SQL. A [`Session`](crate::Session) runs them with their state intact.
///
/// ```
/// let script = arrowhouse::ScriptStatement::split("SET max_threads = 1;\nSELECT ';' FORMAT CSV; -- done")?;
/// assert_eq!(script.len(), 2);
/// assert_eq!((script[1].sql(), script[1].line(), script[1].format()), ("SELECT ';' FORMAT CSV", 2, Some("CSV")));
/// # Ok::<(), arrowhouse::Error>(())
/// ```
#[derive(Clone)]
pub struct ScriptStatement<'a> {
    sql: &'a str,
    line: usize,
    kind: Kind,
    /// The name in a trailing `FORMAT`, and where that clause lies.
    format: Option<(String, Range<usize>)>,
}

impl<'a> ScriptStatement<'a> {
    /// Splits at the semicolons outside quotes and comments, and leaves out empty statements.
    ///
    /// The data of an `INSERT` ends at a semicolon if it is `VALUES` or JSON. In any other format it takes the rest of
    /// the script, and it is an error if a blank line and a statement seem to follow.
    pub fn split(script: &'a str) -> Result<Vec<Self>> {
        let (mut statements, mut rest, mut line) = (Vec::new(), script, 1);
        while let Some(first) = Lexer::new(rest).next() {
            let first_line = line + lines(&rest[..first.span.start]);
            let (statement, after) = Self::first_of(rest.trim_start(), first_line)?;
            if !first.is_symbol(";") {
                statements.push(statement);
            }
            line += lines(&rest[..rest.len() - after.len()]);
            rest = after;
        }
        Ok(statements)
    }

    /// The first statement, and what follows it.
    fn first_of(text: &'a str, line: usize) -> Result<(Self, &'a str)> {
        let (mut sql, mut after) = (text, "");
        let mut outer = Vec::new();
        for token in Lexer::new(text) {
            let (before, rest) = text.split_at(token.span.end);
            if token.is_symbol(";") {
                (sql, after) = (&text[..token.span.start], rest);
                break;
            }
            if token.depth > 0 {
                continue;
            }
            outer.push(token);
            if let Some(name) = format_name(&outer).filter(|name| has_free_text(before, &outer, name)) {
                refuse_statement_in(rest, name, line)?;
                break;
            }
        }
        let kind = Statement::new(sql).kind;
        let format = format_clause(&outer).filter(|_| kind != Kind::Insert);
        Ok((Self { sql, line, kind, format }, after))
    }

    /// The statement as it was written, without its semicolon.
    pub fn sql(&self) -> &'a str {
        self.sql
    }

    /// The same without a trailing `FORMAT Null`, under which the server sends no rows. It ignores any other format.
    #[doc(hidden)]
    pub fn sql_for_rows(&self) -> String {
        match self.format() {
            Some(name) if name.eq_ignore_ascii_case("Null") => without_format(self.sql),
            _ => self.sql.to_owned(),
        }
    }

    /// The line of the script on which it begins, counted from 1.
    pub fn line(&self) -> usize {
        self.line
    }

    /// The name in a trailing `FORMAT`. That of an `INSERT` is about its data, and does not count.
    pub fn format(&self) -> Option<&str> {
        self.format.as_ref().map(|(name, _)| name.as_str())
    }

    /// The names in its own `SETTINGS` that say how `clickhouse-client` would write the result, if it is a query.
    #[doc(hidden)]
    pub fn output_settings(&self) -> Vec<String> {
        let is_for_output = |name: &String| {
            OUTPUT_SETTINGS.iter().any(|start| name.starts_with(start)) && !name.starts_with("output_format_native_")
        };
        let names = Statement::new(self.sql).settings.into_iter().map(|setting| setting.name);
        names.filter(|name| self.is_query() && is_for_output(name)).collect()
    }

    /// Whether it only reads, as `SELECT`, `SHOW`, `DESCRIBE` and `EXPLAIN` do.
    pub fn is_query(&self) -> bool {
        self.kind == Kind::Read
    }

    /// Whether it is a `SHOW CREATE` or an `EXPLAIN`, whose result is text that is laid out in lines.
    #[doc(hidden)]
    pub fn gives_lines(&self) -> bool {
        let mut lexer = Lexer::new(self.sql);
        let is_object = |word: Placed<'_>| word.is_any(&["CREATE", "TABLE", "VIEW", "DICTIONARY", "DATABASE"]);
        lexer.next().is_some_and(|verb| verb.is("EXPLAIN") || (verb.is("SHOW") && lexer.next().is_some_and(is_object)))
    }
}

impl std::fmt::Debug for ScriptStatement<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        // SQL can hold credentials.
        f.debug_struct("ScriptStatement").field("line", &self.line).finish_non_exhaustive()
    }
}

fn lines(text: &str) -> usize {
    text.matches('\n').count()
}

/// A user's query as it can stand in parentheses: without its `FORMAT`, and the semicolons and comments at its end.
pub(crate) fn as_subquery(sql: &str) -> String {
    let sql = without_format(sql);
    let outer: Vec<_> = Lexer::new(&sql).filter(|it| it.depth == 0).collect();
    // Only a whole statement may end like `… UNION ALL (SELECT …) SETTINGS …`.
    let is_bracketed_query = |before: &[Placed<'_>]| match before {
        [.., operator, open, _] => open.is_symbol("(") && operator.is_any(&["UNION", "INTERSECT", "ALL", "DISTINCT"]),
        [open, _] => open.is_symbol("("),
        _ => false,
    };
    match outer.iter().rposition(|it| it.is("SETTINGS")).filter(|at| is_bracketed_query(&outer[..*at])) {
        Some(at) => format!("SELECT * FROM ({}) {}", &sql[..outer[at - 1].span.end], &sql[outer[at].span.start..]),
        None => sql,
    }
}

fn without_format(sql: &str) -> String {
    let sql = trimmed(sql);
    let outer: Vec<_> = Lexer::new(sql).filter(|it| it.depth == 0).collect();
    match format_clause(&outer) {
        Some((_, clause)) => trimmed(&[&sql[..clause.start], &sql[clause.end..]].concat()).to_owned(),
        None => sql.to_owned(),
    }
}

/// The name and the place of a `FORMAT` clause that ends a statement, or that only `SETTINGS` follows.
fn format_clause(outer: &[Placed<'_>]) -> Option<(String, Range<usize>)> {
    let is_last = |end: &usize| outer.get(*end).is_none_or(|next| next.is("SETTINGS"));
    let clause = |end: usize| Some((format_name(&outer[..end])?.to_owned(), span(&outer[end - 2..end])?));
    (0..=outer.len()).rev().filter(is_last).find_map(clause)
}

/// The name, if these tokens end with a `FORMAT` clause.
fn format_name<'t>(tokens: &'t [Placed<'_>]) -> Option<&'t str> {
    let [.., before, keyword, name] = tokens else { return None };
    if !keyword.is("FORMAT") || name.is_any(&AFTER_A_NAME) {
        return None;
    }
    let is_a_name = match before.token {
        Token::Symbol(_) => !before.is_symbol(")]}*"),
        _ => before.is_any(&BEFORE_A_NAME),
    };
    name.token.text().filter(|_| !is_a_name)
}

/// Whether `start` is an `INSERT` up to its data, in a format where quotes and semicolons do not follow SQL's rules.
fn has_free_text(start: &str, tokens: &[Placed<'_>], format: &str) -> bool {
    let (statement, format) = (Statement::new(start), format.to_ascii_lowercase());
    let mut after_insert = tokens.iter().skip_while(|token| !token.is("INSERT"));
    let selects = after_insert.any(|token| token.is("SELECT"));
    statement.kind == Kind::Insert
        && (statement.reads_input || !selects)
        && format != "values"
        && !format.contains("json")
}

/// `clickhouse-client` ends the data at a blank line. Here a statement after one would be stored as rows.
fn refuse_statement_in(data: &str, format: &str, line: usize) -> Result<()> {
    let lines: Vec<_> = data.lines().skip(1).map(str::trim).collect();
    let ends_as_sql = data.trim_end().ends_with(';');
    let is_statement = |text: &str| {
        let word = text.split(' ').next().unwrap_or_default();
        STATEMENT_STARTS.iter().any(|start| *start == word || (ends_as_sql && start.eq_ignore_ascii_case(word)))
    };
    let code: Vec<_> = lines.into_iter().filter(|text| !text.starts_with("--")).collect();
    if code.windows(2).any(|pair| (pair[0].is_empty() || pair[0].ends_with(';')) && is_statement(pair[1])) {
        bail!(
            Usage,
            "line {line}: the {format} data of this INSERT runs to the end of the script, but a statement seems to follow; \
             put the INSERT last, or write its rows as VALUES"
        );
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn split(script: &str) -> Vec<&str> {
        ScriptStatement::split(script).unwrap().iter().map(ScriptStatement::sql).collect()
    }

    #[test]
    fn only_bare_semicolons_split() {
        let first = r#"SELECT ';\';', `;`, ";", $a$;$a$ /* ; */ -- ;
            "#;
        assert_eq!(split(&format!("{first};; /* none */ ; SELECT 2; -- end")), [first, "SELECT 2"]);
        assert_eq!(split("SELECT 1; SELECT 'open; SELECT 3"), ["SELECT 1", "SELECT 'open; SELECT 3"]);
        let lines: Vec<_> = ScriptStatement::split("\nA;B;\n-- c\n\nC").unwrap().iter().map(|it| it.line()).collect();
        assert_eq!(lines, [2, 2, 5]);
    }

    #[test]
    fn the_data_of_an_insert_is_left_alone() {
        for insert in [
            "INSERT INTO t VALUES ('a;b')",
            "INSERT INTO format VALUES (1)",
            "INSERT INTO t FORMAT Values (';')",
            r#"INSERT INTO t FORMAT JSONEachRow {"a":"it's;\""}"#,
            "INSERT INTO t SELECT 1 FORMAT CSV",
        ] {
            assert_eq!(split(&format!("{insert};SELECT 1")), [insert, "SELECT 1"]);
            assert_eq!(ScriptStatement::split(insert).unwrap()[0].format(), None);
        }
        for insert in [
            "INSERT INTO t (a) FORMAT CSV\nit's;a\n\nb; \n",
            "INSERT INTO t SELECT * FROM input('a String') FORMAT TSV a;b",
        ] {
            assert_eq!(split(&format!("SELECT 1;{insert}")), ["SELECT 1", insert]);
        }
        for script in ["INSERT INTO t FORMAT CSV\na\n\nSELECT 1", "INSERT INTO t FORMAT CSV\na;\nselect 1;"] {
            assert!(ScriptStatement::split(script).unwrap_err().to_string().contains("a statement seems to follow"));
        }
    }

    #[test]
    fn a_subquery_loses_only_what_cannot_stand_in_parentheses() {
        for (sql, subquery) in [
            ("SELECT ';--' /* a */ ; -- b\n; # c", "SELECT ';--'"),
            ("SELECT 1 -- a\nFORMAT CSV;", "SELECT 1"),
            ("SELECT 1 FORMAT CSV SETTINGS a = 1", "SELECT 1  SETTINGS a = 1"),
            ("SELECT ‘--’ AS “;”, 1 AS a$b$c;", "SELECT ‘--’ AS “;”, 1 AS a$b$c"),
            ("SELECT 1 ORDER BY 2 * format DESC", "SELECT 1 ORDER BY 2 * format DESC"),
            ("(SELECT 1) SETTINGS a = 1", "SELECT * FROM ((SELECT 1)) SETTINGS a = 1"),
            ("SELECT f(1) SETTINGS a = 1", "SELECT f(1) SETTINGS a = 1"),
            ("SELECT 1 'open;", "SELECT 1 'open;"),
            ("SELECT 1 /* open;", "SELECT 1 /* open;"),
        ] {
            assert_eq!(as_subquery(sql), subquery);
        }
    }

    #[test]
    fn a_trailing_format_is_told_from_a_name() {
        for (sql, format) in [
            ("SELECT 1 format csv -- c", Some("csv")),
            ("(SELECT 1) FORMAT `TSV` SETTINGS a = 1", Some("TSV")),
            ("SELECT 1 SETTINGS a = 1 FORMAT Null", Some("Null")),
            ("SELECT format FORMAT CSV", Some("CSV")),
            ("SELECT a, format f", None),
            ("SELECT a FROM t ORDER BY format DESC", None),
            ("SELECT a FROM db.format FINAL", None),
            ("SELECT 'FORMAT CSV', format('{}', 1)", None),
        ] {
            assert_eq!(ScriptStatement::split(sql).unwrap()[0].format(), format, "{sql}");
        }
    }
}
