//! Recognises the tables whose files mean nothing without their log: it says which of them, and which rows, still count.

use futures::{StreamExt, TryStreamExt, future};
use object_store::path::Path as Key;

use super::Object;
use crate::error::error;
use crate::{Error, Result};

/// A folder of such a table's log, the end of a file's name in it, and the table's kind.
const LOGS: [(&str, &str, &str); 3] =
    [("_delta_log", "", "a Delta Lake"), ("metadata", ".metadata.json", "an Iceberg"), (".hoodie", "", "a Hudi")];
/// Iceberg's metadata files lie among many manifests.
const LISTED_ENTRIES: usize = 5000;

/// `found` are all files below a folder. The folder may also be a partition, or the `data`, of such a table.
pub(super) async fn refuse_tables(found: &[Object], folder: Option<&Key>) -> Result<()> {
    for object in found {
        let is_log = |(name, end, _): &&(&str, &str, &str)| {
            object.below.split('/').rev().skip(1).any(|folder| folder == *name) && is_entry(&object.below, end)
        };
        if let Some((name, _, kind)) = LOGS.iter().find(is_log) {
            return Err(refusal(kind, object.name.rsplit_once(name).map_or("", |(table, _)| table)));
        }
    }
    let (Some(first), Some(folder)) = (found.first(), folder) else { return Ok(()) };
    let mut parts: Vec<_> = folder.parts().collect();
    while parts.pop().is_some_and(|part| part.as_ref().contains('=') || part.as_ref() == "data") {
        let parent: Key = parts.iter().cloned().collect();
        for (name, end, kind) in LOGS {
            // What this user may not list is taken not to be there.
            let log = first.bucket.store.list(Some(&parent.clone().join(name))).take(LISTED_ENTRIES);
            if log.try_any(|entry| future::ready(is_entry(entry.location.as_ref(), end))).await.unwrap_or(false) {
                return Err(refusal(kind, &format!("{}/{parent}/", first.bucket.url.trim_start_matches("file://"))));
            }
        }
    }
    Ok(())
}

fn is_entry(path: &str, end: &str) -> bool {
    path.trim_end_matches(".gz").ends_with(end)
}

fn refusal(kind: &str, table: &str) -> Error {
    error!(
        Unsupported,
        "{} is {kind} table, whose files also hold deleted and replaced rows; read it with an engine that follows its \
         log, or give a pattern such as {table}**/*.parquet to load the loose files",
        if table.is_empty() { "this folder" } else { table.trim_end_matches('/') }
    )
}
