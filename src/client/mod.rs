//! The client: connections, their pool, queries and inserts.

pub(crate) mod catalog;
mod config;
mod exchange;
pub(crate) mod net;
mod pool;
mod prepared;
pub(crate) mod ranges;
mod read;
mod settings;
pub(crate) mod write;

pub use self::catalog::listing::{ColumnInfo, Listing, Sizes, TableInfo, TableKind};
pub use self::exchange::cancel::CancelHandle;
pub use self::exchange::parameter::Parameter;
pub use self::exchange::summary::Summary;
pub use self::pool::client::{Client, Session};
pub use self::ranges::partition::Partition;
pub use self::read::batches::Batches;
pub use self::read::query::Query;
pub use self::write::create::CreateTable;
pub use self::write::insert::Insert;
pub use self::write::inserter::{Inserter, InserterOptions};
pub use self::write::rows::InsertSummary;
pub use crate::sql::script::ScriptStatement;
pub use crate::sql::table_name::TableName;
pub use config::Config;
pub use prepared::Prepared;

#[cfg(feature = "datafusion")]
pub(crate) use self::{
    config::url::{Url, decode},
    settings::overrides::RESHAPING,
};

pub(crate) use self::exchange::cancel::{cancelled, commit, unless_cancelled};
pub(crate) use self::pool::admission::Purpose;
pub(crate) use self::read::text::number;
pub(crate) use self::settings::inserts::WAITING_FOR_SHARDS;
pub(crate) use self::settings::{Settings, TOKEN_SETTING};
pub(crate) use self::write::create::{Layout, is_merge_tree, without_key};
pub(crate) use self::write::deduplication::part_token;
pub(crate) use self::write::rows::from_source;
