//! Sends NULL as a column's default.
//!
//! A Native block has no way to say "default" for one value. So the rows go through `input()`, each column that may
//! need it with a flag beside it, and the server's `insert_null_as_default` does the rest. A list, map or tuple cannot
//! be NULL on the server, so its default is spelt out in the statement.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray, RecordBatch};
use arrow::buffer::BooleanBuffer;
use arrow::compute::{is_null, or};
use arrow::datatypes::{DataType, Field, Schema};

use crate::client::catalog::{ColumnFacts, ColumnKind};
use crate::client::exchange::request::Request;
use crate::convert::{IGNORE_NULLS_KEY, OMITS_KEY};
use crate::limits::Depth;
use crate::protocol::settings::Setting;
use crate::sql::quote;
use crate::types::Type;
use crate::{Limits, Result};

pub(crate) struct DefaultsForNulls {
    select: String,
    flags: Vec<Flag>,
}

/// A Boolean column that says in which rows another takes its default.
struct Flag {
    column: String,
    name: String,
    /// Whether it is also set where the column is NULL.
    covers_nulls: bool,
}

impl DefaultsForNulls {
    /// `None` if no row can need a default: the input omits no value, and no NULL has to be replaced.
    pub(crate) fn new(
        described: &[ColumnFacts],
        schema: &Schema,
        for_nulls: bool,
        limits: &Limits,
    ) -> Result<Option<Self>> {
        let (mut structure, mut items, mut flags) = (Vec::new(), Vec::new(), Vec::new());
        let mut spells_expression = false;
        for field in schema.fields().iter().filter(|field| !is_flag(field)) {
            let Some(column) = described.iter().find(|column| column.name == *field.name()) else {
                // The plain insert names the unknown column.
                return Ok(None);
            };
            let (name, type_name) = (quote::identifier(&column.name), &column.type_name);
            structure.push(format!("{name} {type_name}"));
            let ty = Type::parse(type_name, Depth::new(limits)).map_err(|error| error.in_column(&column.name))?;
            let covers_nulls = for_nulls && field.is_nullable() && !ty.holds_null();
            if !covers_nulls && omissions(schema, &column.name).is_none() {
                items.push(name);
                continue;
            }
            let mut flag = format!("{} is null", column.name);
            while described.iter().any(|column| column.name == flag) {
                flag.push('_');
            }
            let is_composite = matches!(ty.base(), Type::Array(_) | Type::Map(_) | Type::Tuple(_) | Type::QBit { .. });
            // The server puts no default in the place of an ephemeral column's NULL.
            let is_spelt_out = is_composite || ty.holds_null() || column.kind == ColumnKind::Ephemeral;
            spells_expression |= is_spelt_out && !column.default.is_empty();
            let default = if is_spelt_out { column.default_value() } else { "NULL".to_owned() };
            items.push(format!("if({}, {default}, {name})", quote::identifier(&flag)));
            structure.push(format!("{} Bool", quote::identifier(&flag)));
            flags.push(Flag { column: column.name.clone(), name: flag, covers_nulls });
        }
        let with = if spells_expression { stored_values(described, schema, &flags) } else { String::new() };
        let structure = quote::string(&structure.join(", "));
        let select = format!("{with}SELECT {} FROM input({structure}) FORMAT Native", items.join(", "));
        Ok((!flags.is_empty()).then_some(Self { select, flags }))
    }

    pub(crate) fn select(&self) -> &str {
        &self.select
    }

    pub(crate) fn prepare(&self, request: &mut Request) {
        request
            .settings
            .extend([Setting::new("insert_null_as_default", 1), Setting::new("prefer_column_name_to_alias", 0)]);
        // The server treats the structure of `input()` like that of a new table.
        request.needs.allows_any_type = true;
    }

    /// Adds the flags, and lets the flagged columns' NULLs pass as any value.
    pub(crate) fn flag(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        let (mut fields, mut columns) = (batch.schema_ref().fields().to_vec(), batch.columns().to_vec());
        for Flag { column, name, covers_nulls } in &self.flags {
            let (position, rows) = (batch.schema_ref().index_of(column)?, batch.num_rows());
            let mut flag = BooleanArray::new(BooleanBuffer::new_unset(rows), None);
            if *covers_nulls {
                Arc::make_mut(&mut fields[position]).metadata_mut().insert(IGNORE_NULLS_KEY.into(), String::new());
                flag = is_null(batch.column(position))?;
            }
            if let Some(omitted) =
                omissions(batch.schema_ref(), column).and_then(|at| batch.column(at).as_boolean_opt())
            {
                flag = or(&flag, omitted)?;
            }
            fields.push(Field::new(name, DataType::Boolean, false).into());
            columns.push(Arc::new(flag) as ArrayRef);
        }
        let (fields, columns): (Vec<_>, _) =
            fields.into_iter().zip(columns).filter(|(field, _)| !is_flag(field)).unzip();
        Ok(RecordBatch::try_new(Schema::new(fields).into(), columns)?)
    }
}

/// Whether a column only says where the input omits the value of another, as a row of JSON can.
pub(crate) fn is_flag(field: &Field) -> bool {
    field.metadata().contains_key(OMITS_KEY)
}

fn omissions(schema: &Schema, column: &str) -> Option<usize> {
    schema.fields().iter().position(|field| field.metadata().get(OMITS_KEY).is_some_and(|omitted| omitted == column))
}

/// A `WITH` clause under which each column's name stands for what will be stored, because a default may refer to a
/// column that is not sent, or that takes its own default.
fn stored_values(described: &[ColumnFacts], schema: &Schema, flags: &[Flag]) -> String {
    let alias = |column: &ColumnFacts| {
        let (name, default) = (quote::identifier(&column.name), column.default_value());
        match flags.iter().find(|flag| flag.column == column.name) {
            Some(flag) => Some(format!("if({}, {default}, {name}) AS {name}", quote::identifier(&flag.name))),
            None => schema.fields().find(&column.name).is_none().then(|| format!("{default} AS {name}")),
        }
    };
    format!("WITH {} ", described.iter().filter_map(alias).collect::<Vec<_>>().join(", "))
}

impl ColumnFacts {
    fn default_value(&self) -> String {
        let type_name = quote::string(&self.type_name);
        match self.default.as_str() {
            "" => format!("defaultValueOfTypeName({type_name})"),
            expression => format!("CAST(({expression}), {type_name})"),
        }
    }
}
