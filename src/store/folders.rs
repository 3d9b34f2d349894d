//! The names of Hive-style folders, such as `day=2026-01-01/k=a%2Fb`, and the rows that belong in each.

use std::collections::HashMap;
use std::fmt::Write;

use arrow::array::{RecordBatch, UInt32Array};
use arrow::datatypes::{DataType, Schema};
use percent_encoding::percent_decode_str;

use crate::Result;
use crate::convert::is_json;
use crate::convert::print::{Column, Style, Wrote};
use crate::error::bail;

/// The first is written, and both are read.
const NULL_VALUES: [&str; 2] = ["__HIVE_DEFAULT_PARTITION__", "NULL"];

/// A key's value as text, which may be any bytes. `None` is NULL.
pub(crate) type Value = Option<Vec<u8>>;

/// Whether readers would take a value's plain name for NULL. DuckDB ignores the letter case.
pub(crate) fn spells_null(text: &[u8]) -> bool {
    NULL_VALUES.iter().any(|null| null.as_bytes().eq_ignore_ascii_case(text))
}

/// `k` and `a/b` → `k=a%2Fb`. Readers pass over a name that begins with `.` or `_`.
pub(crate) fn name(column: &str, value: Option<&[u8]>) -> String {
    let value = value.map_or(NULL_VALUES[0].into(), |text| escaped(text, spells_null(text)));
    format!("{}={value}", escaped(column.as_bytes(), column.starts_with(['.', '_'])))
}

/// Letters beyond ASCII stay as they are, because Spark decodes each `%XX` as a character of its own.
fn escaped(text: &[u8], also_first: bool) -> String {
    let mut out = String::new();
    let escape = |bytes: &[u8], out: &mut String| bytes.iter().for_each(|byte| _ = write!(out, "%{byte:02X}"));
    for chunk in text.utf8_chunks() {
        for c in chunk.valid().chars() {
            let is_plain =
                c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.') || !(c.is_ascii() || c.is_control());
            match is_plain && !(also_first && out.is_empty()) {
                true => out.push(c),
                false => escape(c.encode_utf8(&mut [0; 4]).as_bytes(), &mut out),
            }
        }
        escape(chunk.invalid(), &mut out);
    }
    out
}

/// The column and the value of each such folder in the path of a file.
pub(crate) fn pairs(path: &str) -> Vec<(String, Value)> {
    let folders = path.rsplit_once('/').map_or("", |(folders, _)| folders);
    let pairs = folders.split('/').filter_map(|folder| folder.split_once('=')).filter(|(name, _)| !name.is_empty());
    let decode = |(name, value)| {
        let value = (!NULL_VALUES.contains(&value)).then(|| percent_decode_str(value).collect());
        (percent_decode_str(name).decode_utf8_lossy().into_owned(), value)
    };
    pairs.map(decode).collect()
}

/// Which columns of a schema name the folders, and which go into the files.
#[derive(Clone, Debug)]
pub(crate) struct Keys {
    keys: Vec<usize>,
    pub others: Vec<usize>,
}

impl Keys {
    pub(crate) fn new(schema: &Schema, names: &[String]) -> Result<Self> {
        let mut keys = Vec::new();
        for name in names {
            let mut found = schema.fields().iter().enumerate().filter(|(_, field)| field.name() == name);
            let Some((at, field)) = found.next().filter(|_| !name.is_empty()) else {
                let all: Vec<_> = schema.fields().iter().map(|field| field.name().as_str()).collect();
                bail!(Usage, "the partition key `{name}` is not among the result's columns: {:.300}", all.join(", "));
            };
            if found.next().is_some() || keys.contains(&at) {
                bail!(Usage, "the partition key `{name}` occurs twice");
            }
            if is_json(field) || is_nested(field.data_type()) {
                bail!(Usage, "the partition key `{name}` is nested or JSON, and a folder's name holds one plain value");
            }
            keys.push(at);
        }
        Ok(Self { others: (0..schema.fields().len()).filter(|at| !keys.contains(at)).collect(), keys })
    }

    /// The values of each partition in a batch, with its rows in their order.
    pub(crate) fn groups(&self, batch: &RecordBatch) -> Result<Vec<(Vec<Value>, UInt32Array)>> {
        let keys = batch.project(&self.keys)?;
        let mut columns = Column::all(keys.schema_ref(), &keys, Style::PORTABLE_CELL.with_raw_bytes())?;
        let mut groups: HashMap<Vec<Value>, Vec<u32>, ahash::RandomState> = HashMap::default();
        let mut values: Vec<Value> = vec![None; columns.len()];
        for row in 0..batch.num_rows() {
            for (column, value) in columns.iter_mut().zip(&mut values) {
                let mut text = value.take().unwrap_or_default();
                text.clear();
                *value = (column.write(row, &mut text)? == Wrote::Value).then_some(text);
            }
            match groups.get_mut(&values) {
                Some(rows) => rows.push(row as u32),
                None => drop(groups.insert(values.clone(), vec![row as u32])),
            }
        }
        Ok(groups.into_iter().map(|(values, rows)| (values, rows.into())).collect())
    }
}

fn is_nested(data_type: &DataType) -> bool {
    match data_type {
        DataType::RunEndEncoded(_, values) => is_nested(values.data_type()),
        other => other.is_nested(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_value_has_a_safe_name_that_reads_back() {
        let cases: [(Option<&[u8]>, &str); 8] = [
            (Some(b"../c"), "k=..%2Fc"),
            (Some(b""), "k="),
            (None, "k=__HIVE_DEFAULT_PARTITION__"),
            (Some(b"NULL"), "k=%4EULL"),
            (Some(b"null"), "k=%6Eull"),
            (Some(b"__HIVE_DEFAULT_PARTITION__"), "k=%5F_HIVE_DEFAULT_PARTITION__"),
            (Some("é =%41\\*".as_bytes()), "k=é%20%3D%2541%5C%2A"),
            (Some(b"\xff\0\n"), "k=%FF%00%0A"),
        ];
        for (value, folder) in cases {
            assert_eq!(name("k", value), folder);
            assert_eq!(pairs(&format!("{folder}/file")), [("k".to_owned(), value.map(<[u8]>::to_vec))]);
        }
        assert_eq!(name("../a=b", Some(b"1")), "%2E.%2Fa%3Db=1");
    }
}
