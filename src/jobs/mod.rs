//! Whole jobs that can be run again: loads that show no row until all have arrived, and copies.
//!
//! ```text
//! create a staging table → fill it → hold the target → publish → drop the staging table
//! ```
//!
//! Only publishing changes the target. `publish/` has a file for each way to do that.

mod copy;
#[cfg(feature = "store")]
mod export;
mod host;
#[cfg(feature = "store")]
mod import;
mod ingest;
mod load;
mod lock;
mod new_columns;
mod new_table;
mod order;
mod publish;
mod rejecting;
mod scratch;
mod shards;
mod staging;
mod table;

#[cfg(feature = "ballista")]
pub(crate) use self::{load::Change, staging::Blueprint, staging::Staging};
pub use copy::{CopyProgress, CopySummary, CopyTable};
pub use ingest::IngestMode;
#[cfg(feature = "store")]
pub(crate) use publish::{FolderKey, Scope};
pub use scratch::wait_for_clean_up;
