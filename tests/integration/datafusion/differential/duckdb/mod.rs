//! DuckDB as the second witness. It gets the tables' rows from the server's own JSON, so none of our code is between.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::{Mutex, PoisonError};

use serde_json::{Value, json};

use super::generator::DuckDbQuery;
use super::rows::{Cell, Rows};
use super::tables::TABLES;
use crate::support::{Scratch, cache_folder};

const VERSION: &str = "2.0.1";
const DIALECT: &str = include_str!("dialect.sql");

/// DuckDB's type for each column that it can hold.
const COLUMNS: [(&str, &str); 15] = [
    ("BIGINT", "id k j wide i8 u8 i32"),
    ("DOUBLE", "ratio score"),
    ("DECIMAL(15, 2)", "price"),
    ("DECIMAL(9, 2)", "d9"),
    ("DECIMAL(18, 4)", "d18"),
    ("DECIMAL(20, 10)", "rate"),
    ("VARCHAR", "name lc e fs u ip4 ip6 i256"),
    ("DATE", "day d d32"),
    ("TIMESTAMPTZ", "dt t1 ny ny3"),
    ("BOOLEAN", "b nb"),
    ("BIGINT[]", "list"),
    ("BIGINT[]", "nums"),
    ("VARCHAR[]", "words"),
    ("MAP(VARCHAR, BIGINT)", "dict"),
    ("STRUCT(x BIGINT, y VARCHAR)", "pair"),
];
/// Whole values as text, read with none of the server's short cuts.
const DUMP: &str = "SETTINGS date_time_output_format = 'iso', output_format_json_quote_denormals = 1, \
    output_format_json_quote_decimals = 1, output_format_json_quote_64bit_integers = 1, optimize_use_projections = 0 \
    FORMAT JSONEachRow";

pub struct DuckDb(Mutex<(Child, BufReader<ChildStdout>)>);

impl DuckDb {
    pub async fn with_tables_of(db: &Scratch) -> Self {
        let mut python = Command::new("python3");
        python.args(["-c", include_str!("serve.py")]).env("PYTHONPATH", installed());
        let mut process = python.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let replies = BufReader::new(process.stdout.take().unwrap());
        let duckdb = Self(Mutex::new((process, replies)));

        let folder = tempfile::tempdir().unwrap();
        let columns = || COLUMNS.iter().flat_map(|(ty, names)| names.split(' ').map(move |name| (name, ty)));
        let names = Vec::from_iter(columns().map(|(name, _)| name)).join(", ");
        let types = Vec::from_iter(columns().map(|(name, ty)| format!("{name}: '{ty}'"))).join(", ");
        let mut script = DIALECT.to_owned();
        for table in TABLES.map(|table| table.name) {
            let merged = if table == "replaced" { "FINAL" } else { "" };
            let path = folder.path().join(table);
            fs::write(&path, db.bytes(&format!("SELECT {names} FROM {table} {merged} {DUMP}")).await).unwrap();
            let rows = format!("read_json('{}', format = 'newline_delimited', columns = {{{types}}})", path.display());
            script += &format!("CREATE TABLE {table} AS FROM {rows};");
        }
        duckdb.ask(&script, "CREATE TABLE in_memory AS FROM small; SELECT 1").unwrap();
        duckdb
    }

    pub fn answer(&self, query: &DuckDbQuery) -> Result<Rows, String> {
        self.ask(&format!("SET TimeZone = '{}'; PRAGMA enable_optimizer", query.zone), &query.sql)
    }

    /// DuckDB's optimizer has faults of its own.
    pub fn unoptimized_answer(&self, query: &DuckDbQuery) -> Result<Rows, String> {
        self.ask(&format!("SET TimeZone = '{}'; PRAGMA disable_optimizer", query.zone), &query.sql)
    }

    fn ask(&self, before: &str, query: &str) -> Result<Rows, String> {
        let (process, replies) = &mut *self.0.lock().unwrap();
        writeln!(process.stdin.as_mut().unwrap(), "{}", json!({"before": before, "query": query})).unwrap();
        let line = replies.lines().next().unwrap_or_else(|| panic!("DuckDB ended at {query}")).unwrap();
        let reply: Value = serde_json::from_str(&line).unwrap();
        if let Some(error) = reply["error"].as_str() {
            return Err(error.to_owned());
        }
        let types = reply["types"].as_array().unwrap();
        let cell = |(value, ty): (&Value, &Value)| match (value.as_str(), ty.as_str().unwrap()) {
            (None, _) => Cell::Null,
            (Some(text), "DOUBLE" | "FLOAT") => Cell::Float(text.parse().unwrap()),
            (Some(text), ty) if ty.contains("INT") || ty.starts_with("DECIMAL") => Cell::exact(text),
            (Some(text), ty) if ty.starts_with("TIMESTAMP") => match text.split_once(' ') {
                Some((instant, wall)) => Cell::Time { instant: Some(instant.into()), wall: Some(wall.into()) },
                None => Cell::Time { instant: None, wall: Some(text.into()) },
            },
            (Some(text), _) => Cell::Text(text.to_owned()),
        };
        let row = |row: &Value| row.as_array().unwrap().iter().zip(types).map(cell).collect();
        Ok(Rows(reply["rows"].as_array().unwrap().iter().map(row).collect()))
    }
}

impl Drop for DuckDb {
    fn drop(&mut self) {
        let (process, _) = self.0.get_mut().unwrap_or_else(PoisonError::into_inner);
        let _ = process.kill();
        let _ = process.wait();
    }
}

/// The folder that holds the Python package.
fn installed() -> PathBuf {
    let folder = cache_folder().join(format!("duckdb-{VERSION}"));
    let lock = File::create(cache_folder().join("duckdb.lock")).unwrap();
    lock.lock().unwrap();
    if !folder.exists() {
        let staging = tempfile::tempdir_in(cache_folder()).unwrap();
        let mut pip = Command::new("python3");
        pip.args(["-m", "pip", "install", "--quiet", "--no-user", &format!("duckdb=={VERSION}"), "--target"]);
        assert!(pip.arg(staging.path()).status().unwrap().success(), "pip could not install DuckDB");
        fs::rename(staging.keep(), &folder).unwrap();
    }
    folder
}

#[test]
fn the_docs_show_each_difference_of_dialect() {
    let docs = include_str!("../../../../../docs/dialect.md");
    for difference in DIALECT.lines().filter_map(|line| line.strip_prefix("-- # ")) {
        assert!(docs.contains(&format!("| {difference} |")), "docs/dialect.md has no row for {difference}");
    }
}
