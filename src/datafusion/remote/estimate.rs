//! How many rows a query may give, as far as the server knows without reading them.

use arrow::array::AsArray;
use arrow::datatypes::UInt64Type;

use super::RemoteQuery;
use crate::{Result, TableName, quote};

/// Below this, the index has too few granules to be worth another round trip.
const SMALL_TABLE_ROWS: u64 = 16_384;

#[derive(Debug, Default)]
pub(crate) struct Estimate {
    pub rows: Option<u64>,
    pub(super) index: Option<Index>,
}

/// The primary index of a MergeTree table.
#[derive(Debug)]
pub(super) struct Index {
    pub table: TableName,
    /// The key's expressions, with commas between them.
    pub key: String,
    /// The granules that the query reads.
    pub granules: u64,
}

impl RemoteQuery {
    pub(crate) async fn estimate(&self) -> Result<Estimate> {
        let Some(table) = self.sole_table() else {
            return Ok(Estimate { rows: self.row_limit().map(|rows| rows as u64), index: None });
        };
        let sql = format!(
            "SELECT ifNull(toString(total_rows), ''), engine, primary_key FROM system.tables \
             WHERE database = {} AND name = {}",
            table.database_sql(),
            quote::string(table.table())
        );
        let [rows, engine, key] = self.profile().query(sql).text_rows().await?.pop().unwrap_or_default();
        let rows = rows.parse().ok();
        if !engine.ends_with("MergeTree") || rows < Some(SMALL_TABLE_ROWS) {
            return Ok(Estimate { rows, index: None });
        }
        let selected = self.task().request(format!("EXPLAIN ESTIMATE {}", self.sql())).collect().await?;
        let total = |name| {
            let columns =
                selected.iter().filter_map(|batch| batch.column_by_name(name)?.as_primitive_opt::<UInt64Type>());
            columns.flat_map(|column| column.values()).sum()
        };
        let index = (!key.is_empty()).then(|| Index { table: table.clone(), key, granules: total("marks") });
        Ok(Estimate { rows: Some(total("rows")), index })
    }
}
