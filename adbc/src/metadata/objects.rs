//! `GetObjects` and `GetTableTypes`.

use std::collections::BTreeMap;

use adbc_core::options::ObjectDepth;
use adbc_core::schemas::{GET_OBJECTS_SCHEMA, GET_TABLE_TYPES_SCHEMA};
use arrowhouse::arrow::array::RecordBatch;
use arrowhouse::{Client, Listing, TableInfo, TableKind};

use super::cell::{Cell, batch, record};
use super::column::column;
use crate::connection::Connection;
use crate::error::Result;

const TABLE_TYPES: [(TableKind, &str); 5] = [
    (TableKind::Table, "TABLE"),
    (TableKind::View, "VIEW"),
    (TableKind::MaterializedView, "MATERIALIZED VIEW"),
    (TableKind::Dictionary, "DICTIONARY"),
    (TableKind::Temporary, "LOCAL TEMPORARY"),
];

/// Search patterns. `None` is any name.
pub(crate) struct Filter<'a> {
    pub catalog: Option<&'a str>,
    pub database: Option<&'a str>,
    pub table: Option<&'a str>,
}

impl Filter<'_> {
    /// Whether it matches the one catalog, whose name is empty.
    pub(super) fn has_catalog(&self) -> bool {
        self.catalog.is_none_or(|pattern| pattern.chars().all(|c| c == '%'))
    }

    pub(super) fn listing(&self, client: &Client) -> Listing {
        client.listing().databases_like(self.database.unwrap_or("%")).tables_like(self.table.unwrap_or("%"))
    }
}

pub(crate) fn table_types() -> Result<RecordBatch> {
    Ok(batch(&GET_TABLE_TYPES_SCHEMA, TABLE_TYPES.map(|(_, name)| record![name]))?)
}

impl Connection {
    pub(crate) fn objects(
        &self,
        depth: ObjectDepth,
        filter: &Filter<'_>,
        types: Option<&[&str]>,
        columns: Option<&str>,
    ) -> Result<RecordBatch> {
        let call = self.call()?;
        if !filter.has_catalog() || depth == ObjectDepth::Catalogs {
            return Ok(batch(&GET_OBJECTS_SCHEMA, filter.has_catalog().then(|| record!["", Cell::Null]))?);
        }
        let has_tables = depth != ObjectDepth::Schemas;
        let has_columns = has_tables && depth != ObjectDepth::Tables;
        let (names, tables) = call.run(async |client| {
            let listing = filter.listing(client);
            let listing = if has_columns { listing.columns_like(columns.unwrap_or("%")) } else { listing };
            Ok((listing.databases().await?, if has_tables { listing.tables().await? } else { Vec::new() }))
        })?;
        let mut databases: BTreeMap<_, _> = names.into_iter().map(|name| (name, Vec::new())).collect();
        for info in tables {
            let (_, kind) = TABLE_TYPES.into_iter().find(|(kind, _)| *kind == info.kind).unwrap_or(TABLE_TYPES[0]);
            if types.is_none_or(|types| types.iter().any(|wanted| wanted.eq_ignore_ascii_case(kind))) {
                let database = databases.entry(info.name.database().unwrap_or_default().to_owned()).or_default();
                database.push(table(info, kind, has_columns));
            }
        }
        let databases =
            databases.into_iter().map(|(name, tables)| record![name, has_tables.then_some(Cell::Many(tables))]);
        Ok(batch(&GET_OBJECTS_SCHEMA, [record!["", Cell::many(databases)]])?)
    }
}

fn table(TableInfo { name, columns, primary_key, .. }: TableInfo, kind: &str, has_columns: bool) -> Cell {
    let key = Some(primary_key).filter(|key| !key.is_empty());
    let key = key.map(|key| record![Cell::Null, "PRIMARY KEY", Cell::many(key.into_iter().map(Cell::from))]);
    let columns = Cell::many(columns.into_iter().map(column));
    record![name.table(), kind, has_columns.then_some(columns), has_columns.then(|| Cell::many(key))]
}
