//! Splits a script into its statements, as `clickhouse-client` does.

use std::ops::Range;

use super::statement::{Kind, Statement, Token, next_token, skip_blanks};
use crate::Result;
use crate::error::bail;

/// After these, `format` is the name of a column or a table.
const BEFORE_A_NAME: [&str; 24] = [
    "SELECT", "DISTINCT", "FROM", "JOIN", "AS", "BY", "WHERE", "PREWHERE", "HAVING", "AND", "OR", "NOT", "ON", "USING",
    "IN", "WITH", "INTO", "TABLE", "DATABASE", "VIEW", "COLUMN", "EXISTS", "THEN", "ELSE",
];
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
        while !rest.is_empty() {
            let text = rest.trim_start();
            let mut code = text;
            skip_blanks(&mut code);
            let first_line = line + lines(&rest[..rest.len() - code.len()]);
            let (statement, after) = Self::first_of(text, first_line)?;
            if !code.is_empty() && !code.starts_with(';') {
                statements.push(statement);
            }
            (line, rest) = (line + lines(&rest[..rest.len() - after.len()]), after);
        }
        Ok(statements)
    }

    /// The first statement, and what follows it.
    fn first_of(text: &'a str, line: usize) -> Result<(Self, &'a str)> {
        // The tokens outside parentheses, with where they lie.
        let (mut outer, mut depth, mut rest) = (Vec::<(Token<'_>, Range<usize>)>::new(), 0_usize, text);
        let (sql, after) = loop {
            skip_blanks(&mut rest);
            let start = text.len() - rest.len();
            let token = match next_token(&mut rest) {
                Some(Token::Symbol(';')) => break (&text[..start], rest),
                Some(token) => token,
                None => break (text, ""),
            };
            match token {
                Token::Symbol('(' | '[') => depth += 1,
                Token::Symbol(')' | ']') => depth = depth.saturating_sub(1),
                _ => {}
            }
            if depth == 0 {
                outer.push((token, start..text.len() - rest.len()));
            }
            if depth == 0
                && let Some(name) = format_name(&outer)
                && has_free_text(&text[..text.len() - rest.len()], &outer, name)
            {
                refuse_statement_in(rest, name, line)?;
                break (text, "");
            }
        };
        let kind = Statement::new(sql).kind;
        let is_last = |end: &usize| outer.get(*end).is_none_or(|(next, _)| next.is("SETTINGS"));
        let clause =
            |end: usize| Some((format_name(&outer[..end])?.to_owned(), outer[end - 2].1.start..outer[end - 1].1.end));
        let format = (0..=outer.len()).rev().filter(is_last).find_map(clause).filter(|_| kind != Kind::Insert);
        Ok((Self { sql, line, kind, format }, after))
    }

    /// The statement as it was written, without its semicolon.
    pub fn sql(&self) -> &'a str {
        self.sql
    }

    /// The same without a trailing `FORMAT Null`, under which the server sends no rows. It ignores any other format.
    pub fn sql_for_rows(&self) -> String {
        match self.format() {
            Some(name) if name.eq_ignore_ascii_case("Null") => self.sql_without_format(),
            _ => self.sql.to_owned(),
        }
    }

    pub(crate) fn sql_without_format(&self) -> String {
        self.format
            .as_ref()
            .map_or(self.sql.to_owned(), |(_, at)| [&self.sql[..at.start], &self.sql[at.end..]].concat())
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
    pub fn gives_lines(&self) -> bool {
        let mut rest = self.sql;
        let mut next_is = |keywords: &[&'static str]| {
            next_token(&mut rest).and_then(|token| keywords.iter().copied().find(|keyword| token.is(keyword)))
        };
        match next_is(&["EXPLAIN", "SHOW"]) {
            Some("SHOW") => next_is(&["CREATE", "TABLE", "VIEW", "DICTIONARY", "DATABASE"]).is_some(),
            first => first.is_some(),
        }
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

/// The name, if these tokens end with a `FORMAT` clause.
fn format_name<'t>(tokens: &'t [(Token<'_>, Range<usize>)]) -> Option<&'t str> {
    let [.., (before, _), (keyword, _), (name, _)] = tokens else { return None };
    if !keyword.is("FORMAT") {
        return None;
    }
    let is_a_name = match before {
        Token::Symbol(symbol) => !matches!(symbol, ')' | ']' | '}' | '*'),
        word => BEFORE_A_NAME.iter().any(|keyword| word.is(keyword)),
    };
    name.text().filter(|_| !is_a_name && !name.is("FORMAT") && !name.is("SETTINGS"))
}

/// Whether `start` is an `INSERT` up to its data, in a format where quotes and semicolons do not follow SQL's rules.
fn has_free_text(start: &str, tokens: &[(Token<'_>, Range<usize>)], format: &str) -> bool {
    let (statement, format) = (Statement::new(start), format.to_ascii_lowercase());
    let mut after_insert = tokens.iter().skip_while(|(token, _)| !token.is("INSERT"));
    let selects = after_insert.any(|(token, _)| token.is("SELECT"));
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
