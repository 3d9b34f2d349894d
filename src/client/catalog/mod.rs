//! What a server says about its tables. No other code reads `system.tables` or `system.columns`.
//!
//! A caller passes the function that turns SQL into a query, and so decides on the connection and the settings.

mod cluster;
mod columns;
#[cfg(feature = "datafusion")]
mod directory;
mod engine;
pub(crate) mod listing;
mod lookup;
pub(crate) mod replicas;
mod schema;
mod state;
mod table;

pub(crate) use self::cluster::{Environment, ShardFacts, tls_port};
pub(crate) use self::columns::{ColumnFacts, ColumnKind, columns_of};
pub(crate) use self::lookup::{Fact, TableLookup, unless_denied};
pub(crate) use self::state::{PART, TableState};
pub(crate) use self::table::{Folding, TableFacts};
#[cfg(feature = "datafusion")]
pub(crate) use self::{columns::types_of_columns_named, directory::Directory};
