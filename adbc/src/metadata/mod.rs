//! What a connection tells about the driver, the server and its tables.

mod cell;
mod column;
mod objects;
mod statistics;

use adbc_core::constants::*;
use adbc_core::schemas::GET_INFO_SCHEMA;
use arrowhouse::TableName;
use arrowhouse::arrow::ARROW_VERSION;
use arrowhouse::arrow::array::RecordBatch;
use arrowhouse::arrow::datatypes::SchemaRef;

use self::cell::{Cell, batch, record};
pub(crate) use self::objects::{Filter, table_types};
pub(crate) use self::statistics::statistic_names;
use crate::connection::{Connection, check_catalog};
use crate::error::Result;

impl Connection {
    pub(crate) fn info(&self, codes: Option<&[u32]>) -> Result<RecordBatch> {
        let (year, month, patch) = self.session()?.run(async |client| client.server().version());
        let text = |text: &str| Cell::member("string_value", text);
        // Tools choose their dialect of SQL by the vendor's name.
        let all = [
            (ADBC_INFO_VENDOR_NAME, text("ClickHouse")),
            (ADBC_INFO_VENDOR_VERSION, text(&format!("{year}.{month}.{patch}"))),
            (ADBC_INFO_VENDOR_SQL, Cell::member("bool_value", true)),
            (ADBC_INFO_VENDOR_SUBSTRAIT, Cell::member("bool_value", false)),
            (ADBC_INFO_DRIVER_NAME, text("arrowhouse")),
            (ADBC_INFO_DRIVER_VERSION, text(concat!("v", env!("CARGO_PKG_VERSION")))),
            (ADBC_INFO_DRIVER_ARROW_VERSION, text(&format!("v{ARROW_VERSION}"))),
            (ADBC_INFO_DRIVER_ADBC_VERSION, Cell::member("int64_value", ADBC_VERSION_1_1_0)),
        ];
        let wanted = all.into_iter().filter(|(code, _)| codes.is_none_or(|codes| codes.contains(code)));
        Ok(batch(&GET_INFO_SCHEMA, wanted.map(|(code, value)| record![code, value]))?)
    }

    pub(crate) fn table_schema(&self, catalog: Option<&str>, database: Option<&str>, table: &str) -> Result<SchemaRef> {
        check_catalog(catalog)?;
        let database = database.filter(|name| !name.is_empty());
        let name = database.map_or_else(|| TableName::bare(table), |database| TableName::new(database, table));
        self.call()?.run(async |client| client.table_schema(name).await)
    }
}
