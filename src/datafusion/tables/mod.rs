//! ClickHouse's databases and tables as DataFusion's catalogs, schemas and tables.

pub(crate) mod bare_names;
mod create;
pub(crate) mod databases;
pub(crate) mod ddl;
pub(crate) mod factory;
pub(crate) mod function;
pub(super) mod origin;
pub(crate) mod schema;
pub(crate) mod table;
