//! Whole jobs that can be run again: loads that show no row until all have arrived, and copies.
//!
//! ```text
//! create a staging table → fill it → hold the target → publish → drop the staging table
//! ```
//!
//! Only publishing changes the target. `publish/` has a file for each way to do that.

mod content;
mod copy;
mod host;
pub(crate) mod import;
mod ingest;
mod load;
mod lock;
mod new_table;
mod order;
mod publish;
mod scratch;
mod staging;
mod table;

#[cfg(feature = "ballista")]
pub(crate) use self::{content::Content, load::Change, staging::Blueprint, staging::Staging};
pub(crate) use content::Tally;
pub use copy::{CopyProgress, CopySummary, CopyTable};
pub use ingest::IngestMode;
pub use load::Replace;
pub(crate) use load::{LoadOptions, Staged};
#[cfg(feature = "store")]
pub(crate) use publish::{FolderKey, Scope};
pub use scratch::wait_for_clean_up;
