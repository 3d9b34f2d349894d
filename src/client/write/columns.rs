//! Gives a batch the columns that a table has: without unknown ones, and with a Nested column taken apart.
//!
//! ```text
//! items: [{a: 1, b: "x"}]    →    items.a: [1], items.b: ["x"]
//! ```

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, ListArray, RecordBatch, make_array};
use arrow::buffer::NullBuffer;
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, FieldRef, Schema};

use super::defaults::DefaultsForNulls;
use crate::Result;
use crate::client::catalog::ColumnFacts;
use crate::convert::{OMITS_KEY, list_element};
use crate::error::bail;

pub(crate) struct TableColumns {
    pub described: Vec<ColumnFacts>,
    pub skips_unknown: bool,
}

/// What is done to each batch before it is encoded.
#[derive(Default)]
pub(super) struct BatchChanges {
    pub columns: Option<TableColumns>,
    pub defaults: Option<DefaultsForNulls>,
}

impl BatchChanges {
    pub(super) fn apply(&self, batch: RecordBatch) -> Result<RecordBatch> {
        let batch = self.columns.iter().try_fold(batch, |batch, columns| columns.fit(&batch))?;
        self.defaults.iter().try_fold(batch, |batch, defaults| defaults.flag(&batch))
    }
}

/// Whether a field could be meant for a Nested column.
pub(crate) fn is_list_of_structs(field: &FieldRef) -> bool {
    list_element(field.data_type()).is_some_and(|item| matches!(item.data_type(), DataType::Struct(_)))
}

/// `items.price` is a part of the Nested column `items`.
pub(crate) fn is_part_of(column: &str, nested: &str) -> bool {
    column.strip_prefix(nested).is_some_and(|rest| rest.starts_with('.'))
}

impl TableColumns {
    fn has(&self, name: &str) -> bool {
        self.described.iter().any(|column| column.name == name && !column.is_computed())
    }

    pub(crate) fn fit(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        let mut columns = Vec::new();
        for (field, array) in batch.schema_ref().fields().iter().zip(batch.columns()) {
            let is_nested = || self.described.iter().any(|column| is_part_of(&column.name, field.name()));
            match is_list_of_structs(field) && !self.has(field.name()) && is_nested() {
                true => columns.extend(taken_apart(field, array)?),
                false => columns.push((field.clone(), array.clone())),
            }
        }
        columns.retain(|(field, _)| {
            !self.skips_unknown || self.has(field.name()) || field.metadata().contains_key(OMITS_KEY)
        });
        if columns.is_empty() {
            bail!(Usage, "the table has none of the input's columns");
        }
        let (fields, arrays): (Vec<_>, _) = columns.into_iter().unzip();
        Ok(RecordBatch::try_new(Schema::new(fields).into(), arrays)?)
    }
}

fn taken_apart(field: &Field, array: &ArrayRef) -> Result<Vec<(FieldRef, ArrayRef)>> {
    let item = list_element(field.data_type()).cloned().unwrap_or_else(|| field.clone());
    let list = cast(array, &DataType::List(item.into()))?;
    let (list, rows) = (list.as_list::<i32>(), list.as_list::<i32>().values().as_struct());
    let part = |(inner, values): (&FieldRef, &ArrayRef)| {
        // The parts of a NULL struct are NULL.
        let nulls = NullBuffer::union(rows.nulls(), values.nulls());
        let values = match rows.null_count() > 0 && !values.data_type().is_null() {
            true => make_array(values.to_data().into_builder().nulls(nulls).build()?),
            false => values.clone(),
        };
        let item = Arc::new(inner.as_ref().clone().with_nullable(true));
        let array = ListArray::try_new(item, list.offsets().clone(), values, list.nulls().cloned())?;
        let field =
            Field::new(format!("{}.{}", field.name(), inner.name()), array.data_type().clone(), field.is_nullable());
        Ok((Arc::new(field), Arc::new(array) as ArrayRef))
    };
    rows.fields().iter().zip(rows.columns()).map(part).collect()
}
