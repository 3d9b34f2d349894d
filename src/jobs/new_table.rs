//! Creating a table for a load, and taking it back if the load fails.
//!
//! Others can write to a table from the moment that it exists, and their rows look like the load's own. So it is
//! dropped only if it is empty and nobody is writing to it.

use super::host::Host;
use super::scratch::{PREFIX, lasting_name};
use crate::client::catalog::{ColumnFacts, TableFacts};
use crate::error::code::TABLE_ALREADY_EXISTS;
use crate::sql::quote;
use crate::sql::tokens::tokens;
use crate::{CreateTable, Insert, Result, TableName};

impl CreateTable {
    /// Creates the table and runs `load`. With `if_not_exists`, a table that is there is loaded as it is.
    pub(crate) async fn create_and_load<T, F: Future<Output = Result<T>>>(
        mut self,
        mut insert: Insert,
        load: impl FnOnce(Insert) -> F,
    ) -> Result<T> {
        self.qualify_in_session().await?;
        let may_exist = std::mem::take(&mut self.if_not_exists);
        if may_exist && self.exists().await? {
            return load(insert).await;
        }
        let host = Host::of(&self.client, Vec::new()).await?;
        self.client = host.caller.clone();
        insert.client = host.caller.clone();
        match self.clone().execute().await {
            Err(error) if may_exist && error.code() == Some(TABLE_ALREADY_EXISTS) => return load(insert).await,
            created => created?,
        }
        let load_id = insert.request.query_id.get_or_insert_with(|| uuid::Uuid::new_v4().to_string()).clone();
        let error = match load(insert).await {
            Err(error) => error,
            loaded => return loaded,
        };
        let dropped = match &self.layout.cluster {
            _ if self.is_temporary => Ok(self.discard().await),
            Some(_) => Ok(false),
            None => take_back(&host, &self.table, &load_id).await,
        };
        Err(match dropped {
            Ok(true) => error.without_stored_rows(),
            Ok(false) => error.note(format_args!("the new table {} stays, as it may hold rows", self.table)),
            Err(cause) => error.note(format_args!("the new table {} was not dropped: {cause}", self.table)),
        })
    }

    /// In a session, a bare name can also mean a temporary table.
    pub(super) async fn qualify_in_session(&mut self) -> Result<()> {
        if self.client.is_session() && !self.is_temporary {
            self.qualify().await?;
        }
        Ok(())
    }

    pub(super) async fn qualify(&mut self) -> Result<()> {
        if self.table.database().is_none() {
            self.table = TableName::new(self.client.current_database().await?, self.table.table());
        }
        Ok(())
    }
}

/// Returns whether the table is gone.
async fn take_back(host: &Host, table: &TableName, load_id: &str) -> Result<bool> {
    let Some(facts) = TableFacts::find(host, table).await? else { return Ok(true) };
    let table = &facts.name;
    // Other servers have writers that this one cannot see.
    if !facts.has_local_database() {
        return Ok(false);
    }
    if !facts.holds_rows() || has_other_writers(host, table, load_id).await? || host.count(table, "1").await? > 0 {
        return Ok(false);
    }
    // An insert that has begun succeeds even if its table is dropped. Under another name no further one can begin, so
    // a second look is final.
    let aside = TableName::new(table.database().unwrap_or_default(), lasting_name());
    host.query(format!("RENAME TABLE {table} TO {aside}")).execute().await?;
    if let Ok(false) = has_other_writers(host, table, load_id).await
        && host.query(format!("DROP TABLE IF EMPTY {aside}")).execute().await.is_ok()
    {
        return Ok(true);
    }
    let restored = host.query(format!("RENAME TABLE {aside} TO {table}")).execute().await;
    restored.map(|_| false).map_err(|error| error.context(format_args!("it is now called {aside}")))
}

/// Whether the server runs an `INSERT` or an `ALTER` for the table, apart from those of the load itself.
async fn has_other_writers(host: &Host, table: &TableName, load_id: &str) -> Result<bool> {
    let sql = format!(
        "SELECT current_database, toValidUTF8(query) FROM system.processes \
         WHERE query_kind IN ('Insert', 'AsyncInsertFlush', 'Alter') AND NOT startsWith(query_id || ':', {})",
        quote::string(&format!("{load_id}:"))
    );
    let database = table.database().unwrap_or_default();
    let columns = |table: TableName| async move { ColumnFacts::of(host, &table).await };
    for [current_database, statement] in host.query(sql).text_rows().await? {
        let words = tokens(&statement);
        let names: Vec<_> = words.iter().filter_map(|word| word.name()).collect();
        let is_in_database = current_database == database || names.contains(&database);
        // Only its columns show which table a staging table is for.
        let is_for_table = match names.iter().find(|name| name.starts_with(PREFIX)) {
            _ if names.contains(&table.table()) => true,
            Some(staging) => columns(TableName::new(database, *staging)).await? == columns(table.clone()).await?,
            None => false,
        };
        if is_in_database && is_for_table {
            return Ok(true);
        }
    }
    Ok(false)
}
