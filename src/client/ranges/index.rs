//! Cutting a scan into ranges of the sorting key, at quantiles of the primary index.
//!
//! The ranges cover every key once, whatever the bounds are, so merges and inserts affect only their balance.

use arrow::array::AsArray;
use arrow::datatypes::UInt64Type;
use futures::future::join;

use super::key::{self, Bound, KeyPart};
use crate::client::catalog::ColumnFacts;
use crate::client::{Query, Settings, TableName};
use crate::limits::Depth;
use crate::sql::clauses;
use crate::sql::quote;
use crate::types::Type;
use crate::{ReadOptions, Result, StringLayout};

/// Below this, the index has too few granules to be worth another round trip.
pub(crate) const SMALL_TABLE_ROWS: u64 = 16_384;
/// About this many entries of the index are fetched.
const SAMPLE: u64 = 2048;
const MAX_KEY_PARTS: usize = 4;
/// A further part of the key is compared, and so read, only while there are fewer values than this for each range.
const VALUES_PER_RANGE: usize = 8;

/// The primary index of a MergeTree table.
#[derive(Debug)]
pub(crate) struct Index {
    pub table: TableName,
    /// The key's expressions, with commas between them.
    pub key: String,
    /// The granules that the query reads.
    pub granules: u64,
}

/// Some entries of an index.
pub(crate) struct Sample {
    /// The query that gives them.
    pub sql: String,
    pub columns: Vec<ColumnFacts>,
    /// The leading parts of the key that ranges can use.
    key: Vec<KeyPart>,
}

impl Index {
    /// `None` if the key cannot be cut.
    pub(crate) async fn sample(&self, settings: &Settings, query: impl Fn(String) -> Query) -> Result<Option<Sample>> {
        let Self { table, key, granules } = self;
        let sql = format!(
            "SELECT * EXCEPT (part_name, mark_number, rows_in_granule) FROM {} \
             WHERE rows_in_granule > 0 AND cityHash64(part_name, mark_number) % {} = 0",
            table.index_sql(),
            granules / SAMPLE + 1
        );
        let describe = |sql: &str| query(format!("DESCRIBE TABLE ({sql})")).described();
        let (columns, computed) = join(describe(&sql), describe(&format!("SELECT {key} FROM {table}"))).await;
        let (columns, computed) = (columns?, computed?);
        let expressions = clauses::split(key, ", ");
        if expressions.len() != columns.len() {
            return Ok(None);
        }
        // The index holds an expression's values under the server's own settings. If this user's give other values, a
        // granule could be skipped by the range that its rows belong to.
        let part = |((sql, stored), computed): ((&str, &ColumnFacts), &ColumnFacts)| {
            let parse = |column: &ColumnFacts| Type::parse(&column.type_name, Depth::default()).ok();
            let is_column =
                sql == quote::identifier(&stored.name) || sql.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
            let ty = parse(computed)?;
            let agrees = parse(stored)?.base() == ty.base() && (is_column || settings.own_zone().is_none());
            KeyPart::new(sql, is_column, &ty, &computed.type_name).filter(|_| agrees)
        };
        let key: Vec<_> =
            expressions.into_iter().zip(&columns).zip(&computed).take(MAX_KEY_PARTS).map_while(part).collect();
        Ok((!key.is_empty()).then_some(Sample { sql, columns, key }))
    }
}

impl Sample {
    /// At most `count` conditions, of which each row of the table passes exactly one.
    ///
    /// `entries` is a query for those entries that are to be shared out evenly, and `names` are its columns.
    pub(crate) async fn ranges(
        &self,
        entries: &str,
        names: impl IntoIterator<Item = String>,
        count: usize,
        query: impl FnOnce(String) -> Query,
    ) -> Result<Vec<String>> {
        let sample = |(part, name): (&KeyPart, String)| part.sample(&quote::identifier(&name));
        let (texts, order): (Vec<_>, Vec<_>) = self.key.iter().zip(names).map(sample).unzip();
        let sql = format!("SELECT {} FROM ({entries}) ORDER BY {}", texts.join(", "), order.join(", "));
        let mut sorted = Vec::new();
        for batch in query(sql).read_options(ReadOptions::default().strings(StringLayout::Binary)).collect().await? {
            let columns: Vec<_> = batch.columns().iter().map_while(|column| column.as_binary_opt::<i32>()).collect();
            let mut columns: Vec<_> = columns.iter().map(|column| column.iter()).collect();
            for _ in 0..batch.num_rows() {
                sorted.push(columns.iter_mut().map(|column| column.next()?.map(<[u8]>::to_vec)).collect());
            }
        }
        Ok(key::ranges(&self.key, &quantiles(&sorted, count)))
    }
}

/// The rows and the granules that `sql` reads from MergeTree tables, if it reads any.
pub(crate) async fn estimate(sql: &str, query: impl FnOnce(String) -> Query) -> Result<Option<(u64, u64)>> {
    let selected = query(format!("EXPLAIN ESTIMATE {sql}")).collect().await?;
    let total = |name| {
        let columns = selected.iter().filter_map(|batch| batch.column_by_name(name)?.as_primitive_opt::<UInt64Type>());
        columns.flat_map(|column| column.values()).sum()
    };
    Ok((!selected.is_empty()).then(|| (total("rows"), total("marks"))))
}

/// Up to `count - 1` bounds, all as long as each other, that cut `sorted` evenly.
fn quantiles(sorted: &[Bound], count: usize) -> Vec<Bound> {
    let Some(least) = sorted.first().filter(|least| !least.is_empty()) else { return Vec::new() };
    let values = |len: &usize| sorted.chunk_by(|left, right| left[..*len] == right[..*len]).count();
    let len = (1..least.len()).find(|len| values(len) >= count * VALUES_PER_RANGE).unwrap_or(least.len());
    let mut bounds: Vec<_> = (0..count).map(|at| sorted[at * sorted.len() / count][..len].to_vec()).collect();
    bounds.dedup();
    bounds.split_off(1)
}
