//! `GetStatistics` and `GetStatisticNames`.

use adbc_core::constants::ADBC_STATISTIC_ROW_COUNT_KEY;
use adbc_core::schemas::{GET_STATISTIC_NAMES_SCHEMA, GET_STATISTICS_SCHEMA};
use arrowhouse::arrow::array::RecordBatch;
use arrowhouse::{Sizes, TableInfo};

use super::Filter;
use super::cell::{Cell, batch, record};
use crate::connection::Connection;
use crate::error::Result;

/// The first key that ADBC leaves to drivers.
const BYTES_KEY: i16 = 1024;

pub(crate) fn statistic_names() -> Result<RecordBatch> {
    Ok(batch(&GET_STATISTIC_NAMES_SCHEMA, [record!["arrowhouse.statistic.stored_bytes", BYTES_KEY]])?)
}

impl Connection {
    pub(crate) fn statistics(&self, filter: &Filter<'_>, approximate: bool) -> Result<RecordBatch> {
        let (call, sizes) = (self.call()?, if approximate { Sizes::Stored } else { Sizes::Counted });
        if !filter.has_catalog() {
            return Ok(RecordBatch::new_empty(GET_STATISTICS_SCHEMA.clone()));
        }
        let tables = call.run(async |client| filter.listing(client).sizes(sizes).tables().await)?;
        let databases = tables.chunk_by(|a, b| a.name.database() == b.name.database()).map(|tables| {
            record![tables[0].name.database().unwrap_or_default(), Cell::many(tables.iter().flat_map(statistics))]
        });
        Ok(batch(&GET_STATISTICS_SCHEMA, [record!["", Cell::many(databases)]])?)
    }
}

fn statistics(table: &TableInfo) -> impl Iterator<Item = Cell> {
    let all = [(ADBC_STATISTIC_ROW_COUNT_KEY, table.rows, table.is_counted), (BYTES_KEY, table.bytes, false)];
    all.into_iter().filter_map(|(key, value, is_exact)| {
        let value =
            if is_exact { Cell::member("int64", value? as i64) } else { Cell::member("float64", value? as f64) };
        Some(record![table.name.table(), Cell::Null, key, value, !is_exact])
    })
}
