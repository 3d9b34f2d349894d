//! Bulk ingest.

use adbc_core::error::Status;
use arrowhouse::error_code::NO_SUCH_COLUMN;
use arrowhouse::{ErrorKind, IngestMode, TableName};

use super::Values;
use super::choices::{CATALOG, Choices, SCHEMA, TEMPORARY};
use crate::connection::{Call, check_catalog};
use crate::error::{Error, Result, bail};

/// Returns the number of rows.
pub(super) fn ingest(call: &Call<'_>, table: &str, choices: &Choices, values: Values) -> Result<u64> {
    let (is_temporary, mode) = (choices.is_on(TEMPORARY), choices.mode()?);
    if is_temporary && (choices.get(CATALOG).is_some() || choices.get(SCHEMA).is_some()) {
        bail!(InvalidState, "a temporary table has no catalog and no schema");
    }
    check_catalog(choices.get(CATALOG))?;
    let database = choices.get(SCHEMA).filter(|name| !name.is_empty());
    let name = database.map_or_else(|| TableName::bare(table), |database| TableName::new(database, table));
    let table = call.session.run(async |client| client.create_table(&name, values.schema()));
    let table = if is_temporary { table.temporary() } else { table };
    let insert = call.session.run(async |client| choices.insert(client.insert(&name)))?;
    let insert = insert.cancel_with(&call.operation.handle);
    match call.session.feed(values, |batches| table.ingest(mode, batches, move |_| insert)) {
        Ok(summary) => Ok(summary.rows),
        // ADBC's status for rows that do not match the table that they are added to.
        Err(error)
            if matches!(mode, IngestMode::Append | IngestMode::CreateAppend)
                && (error.code() == Some(NO_SUCH_COLUMN) || error.kind() == ErrorKind::Unsupported) =>
        {
            Err(Error::from(error).with_status(Status::AlreadyExists))
        }
        Err(error) => Err(error.into()),
    }
}
