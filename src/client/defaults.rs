//! Sends NULL as a column's default.
//!
//! A Native block has no way to say "default" for one value. So the rows go through `input()`, each column that may
//! need it with a flag beside it, and the server's `insert_null_as_default` does the rest. A list, map or tuple cannot
//! be NULL on the server, so its default is spelt out in the statement.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::compute::is_null;
use arrow::datatypes::{DataType, Field, Schema};

use super::lookup::{Described, columns_of};
use super::request::Request;
use super::{Client, TableName};
use crate::convert::IGNORE_NULLS_KEY;
use crate::limits::Depth;
use crate::protocol::settings::Setting;
use crate::types::Type;
use crate::{Result, quote};

pub(super) struct DefaultsForNulls {
    select: String,
    /// The name of each column that gets a flag, and the flag's name.
    flags: Vec<(String, String)>,
}

impl DefaultsForNulls {
    /// `None` if no NULL can meet a column that holds none.
    pub(super) async fn new(client: &Client, table: &TableName, schema: &Schema) -> Result<Option<Self>> {
        let described = columns_of(table, |sql| client.for_insert().query(sql)).await?;
        let (mut structure, mut items, mut flags) = (Vec::new(), Vec::new(), Vec::new());
        let mut spells_expression = false;
        for field in schema.fields() {
            let Some(column) = described.iter().find(|column| column.name == *field.name()) else {
                // The plain insert names the unknown column.
                return Ok(None);
            };
            let (name, type_name) = (quote::identifier(&column.name), &column.type_name);
            structure.push(format!("{name} {type_name}"));
            let ty = Type::parse(type_name, Depth::new(client.config().limits()))?;
            if ty.holds_null() || !field.is_nullable() {
                items.push(name);
                continue;
            }
            let mut flag = format!("{} is null", column.name);
            while described.iter().any(|column| column.name == flag) {
                flag.push('_');
            }
            let is_composite = matches!(ty.base(), Type::Array(_) | Type::Map(_) | Type::Tuple(_) | Type::QBit { .. });
            spells_expression |= is_composite && !column.default.is_empty();
            let default = if is_composite { column.default_value() } else { "NULL".to_owned() };
            items.push(format!("if({}, {default}, {name})", quote::identifier(&flag)));
            structure.push(format!("{} Bool", quote::identifier(&flag)));
            flags.push((column.name.clone(), flag));
        }
        let with = if spells_expression { stored_values(&described, schema, &flags) } else { String::new() };
        let structure = quote::string(&structure.join(", "));
        let select = format!("{with}SELECT {} FROM input({structure}) FORMAT Native", items.join(", "));
        Ok((!flags.is_empty()).then_some(Self { select, flags }))
    }

    pub(super) fn select(&self) -> &str {
        &self.select
    }

    pub(super) fn prepare(&self, request: &mut Request) {
        request
            .settings
            .extend([Setting::new("insert_null_as_default", 1), Setting::new("prefer_column_name_to_alias", 0)]);
        // The server treats the structure of `input()` like that of a new table.
        request.allows_any_type = true;
    }

    /// Adds the flags, and lets the flagged columns' NULLs pass as any value.
    pub(super) fn flag(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        let (mut fields, mut columns) = (batch.schema_ref().fields().to_vec(), batch.columns().to_vec());
        for (name, flag) in &self.flags {
            let position = batch.schema_ref().index_of(name)?;
            Arc::make_mut(&mut fields[position]).metadata_mut().insert(IGNORE_NULLS_KEY.into(), String::new());
            fields.push(Field::new(flag, DataType::Boolean, false).into());
            columns.push(Arc::new(is_null(batch.column(position))?) as ArrayRef);
        }
        Ok(RecordBatch::try_new(Schema::new(fields).into(), columns)?)
    }
}

/// A `WITH` clause under which each column's name stands for what will be stored, because a default may refer to a
/// column that is not sent, or that takes its own default.
fn stored_values(described: &[Described], schema: &Schema, flags: &[(String, String)]) -> String {
    let alias = |column: &Described| {
        let (name, default) = (quote::identifier(&column.name), column.default_value());
        match flags.iter().find(|(flagged, _)| *flagged == column.name) {
            Some((_, flag)) => Some(format!("if({}, {default}, {name}) AS {name}", quote::identifier(flag))),
            None => schema.fields().find(&column.name).is_none().then(|| format!("{default} AS {name}")),
        }
    };
    format!("WITH {} ", described.iter().filter_map(alias).collect::<Vec<_>>().join(", "))
}

impl Described {
    fn default_value(&self) -> String {
        let type_name = quote::string(&self.type_name);
        match self.default.as_str() {
            "" => format!("defaultValueOfTypeName({type_name})"),
            expression => format!("CAST(({expression}), {type_name})"),
        }
    }
}
