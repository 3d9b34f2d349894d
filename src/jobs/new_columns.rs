//! Adding the columns that a load's input has and its table lacks.
//!
//! Others can write to a column from the moment that it exists, so a load that fails does not take it back.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{Schema, SchemaRef};

use super::host::Host;
use super::load::Change;
use super::staging::Staging;
use crate::client::catalog::{ColumnFacts, TableFacts};
use crate::client::unless_cancelled;
use crate::client::write::columns::{TableColumns, is_part_of};
use crate::client::write::defaults::is_flag;
use crate::convert::headers_on;
use crate::error::bail;
use crate::native::Header;
use crate::sql::quote;
use crate::{Error, Insert, Result, TableName};

/// A column of such a name would hide what staged jobs read of a table's parts.
const VIRTUAL_COLUMNS: [&str; 2] = ["_part", "_partition_id"];

impl Insert {
    /// Runs `load`, after the table has gained the new columns of `schema` if the options ask for that.
    pub(super) async fn widening<T, F: Future<Output = Result<T>>>(
        mut self,
        schema: Option<SchemaRef>,
        load: impl FnOnce(Self) -> F,
    ) -> Result<T> {
        let mut added = Vec::new();
        if let (true, Some(schema)) = (std::mem::take(&mut self.load.adds_columns), schema) {
            let cancel = self.request.cancel.clone();
            added = unless_cancelled(cancel.as_ref(), Box::pin(self.widen(schema))).await?;
        }
        load(self).await.map_err(|error| match &added[..] {
            [] => error,
            _ => error.note(format_args!("the table keeps its new columns: {}", added.join(", "))),
        })
    }

    /// Returns the names of the new columns.
    async fn widen(&mut self, schema: SchemaRef) -> Result<Vec<String>> {
        let new = self.new_columns(schema).await.map_err(Error::without_stored_rows)?;
        if new.is_empty() {
            return Ok(Vec::new());
        }
        let host = Host::of(&self.client, self.request.settings.clone()).await?;
        self.client = host.caller.clone();
        // What the load would refuse at its start has to leave the table as it is.
        if self.is_staged() {
            let change = Change::of(self.staged.replace, self.staged.condition.as_deref())?;
            Staging::prepare(&self.client, self.request.settings.clone(), &self.table, change)
                .await?
                .scratch
                .discard()
                .await;
        } else if !self.request.needs.has_own_token {
            drop(self.as_query().honouring_token().await?);
        }
        add(host, &self.table, &new)
            .await
            .map_err(|error| error.context(format_args!("adding columns to {}", self.table)).without_stored_rows())?;
        Ok(new.iter().map(|column| column.name.clone()).collect())
    }

    async fn new_columns(&self, schema: SchemaRef) -> Result<Vec<Arc<Header>>> {
        if schema.fields().is_empty() {
            return Ok(Vec::new());
        }
        let table = TableColumns { described: self.described().await?, skips_unknown: false };
        let (schema, mut new) = (table.fit(&RecordBatch::new_empty(schema))?.schema(), Vec::new());
        for field in schema.fields().iter().filter(|field| !is_flag(field)) {
            match table.described.iter().find(|column| column.name == *field.name()) {
                Some(column) if column.is_computed() => {
                    bail!(Usage, "the table computes the column `{}` itself, so leave it out", column.name)
                }
                Some(_) => {}
                None => new.push(field.clone()),
            }
        }
        for (at, field) in new.iter().enumerate() {
            check_name(field.name(), &table.described)?;
            if new[..at].iter().any(|earlier| earlier.name() == field.name()) {
                bail!(Usage, "the input has the column `{}` twice", field.name());
            }
        }
        let release = self.client.server().release();
        // The table's own rows have no value for them.
        let optional = |header: &Arc<Header>| Header::new(&header.name, header.ty.clone().optional_on(release));
        Ok(headers_on(&Schema::new(new), release)?.iter().map(optional).collect())
    }
}

fn check_name(name: &str, columns: &[ColumnFacts]) -> Result<()> {
    if name.is_empty() || VIRTUAL_COLUMNS.contains(&name) {
        bail!(Usage, "a new column cannot be called `{name}`; rename it in the input");
    }
    let is_alike = |own: &&ColumnFacts| {
        own.name.to_lowercase() == name.trim().to_lowercase()
            || is_part_of(name, &own.name)
            || is_part_of(&own.name, name)
    };
    match columns.iter().find(is_alike) {
        Some(own) => bail!(
            Usage,
            "the input's `{name}` may be meant for the table's `{}`; rename it, or add it yourself",
            own.name
        ),
        None => Ok(()),
    }
}

async fn add(mut host: Host, name: &TableName, new: &[Arc<Header>]) -> Result<()> {
    let clause = |it: &Arc<Header>| format!("ADD COLUMN IF NOT EXISTS {} {}", quote::identifier(&it.name), it.ty);
    let clauses = new.iter().map(clause).collect::<Vec<_>>().join(", ");
    if host.caller.is_temporary(Some(name)).await? {
        return host.caller.query(format!("ALTER TABLE {name} {clauses}")).define().await;
    }
    let table = TableFacts::of(&host, name).await?;
    host.has_replicated_database = table.database_engine == "Replicated";
    let mut names = vec![table.name.to_string()];
    let mut stored = table.clone();
    if table.engine == "Distributed" {
        stored = host.reach_shards(&table).await?;
        // A shard would convert the values to its own type, without a check.
        for own in ColumnFacts::of(&host, &table.name).await? {
            if new.iter().any(|it| it.name == own.name && (it.ty.to_string() != own.type_name || own.is_computed())) {
                bail!(Unsupported, "its shards have another column `{}`, of the type {}", own.name, own.type_name);
            }
        }
        // The shards come first, since a Distributed table drops the values of a column that they lack.
        names = vec![host.everywhere(&host.stored(&table.name)), host.wherever_it_is(&table).await?];
    }
    if !stored.holds_rows() {
        bail!(Unsupported, "the engine {} keeps no rows of its own, so their values would be lost", stored.engine);
    }
    for name in names {
        host.query(format!("ALTER TABLE {name} {clauses}")).define().await?;
    }
    Ok(())
}
