//! Columns that a partitioned dataset keeps in the names of its folders, as in `day=2026-01-01/0.parquet`.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, StringArray, UInt32Array};
use arrow::compute::{cast, take};
use arrow::datatypes::{DataType, Field, FieldRef, Schema};
use futures::StreamExt;
use percent_encoding::percent_decode_str;

use super::{Object, Reader};
use crate::Result;

const NULL_VALUES: [&str; 2] = ["__HIVE_DEFAULT_PARTITION__", "NULL"];

/// Each field with its one value for a file.
#[derive(Clone, Debug, Default)]
pub(super) struct FolderColumns(Vec<(FieldRef, ArrayRef)>);

impl FolderColumns {
    /// A column has the first type that spells all of its values as they are.
    pub(super) fn of_all(objects: &[Object]) -> Vec<Self> {
        let pairs: Vec<_> = objects.iter().map(|object| pairs(&object.below)).collect();
        let mut all = vec![Self::default(); objects.len()];
        let mut names: Vec<&str> = Vec::new();
        for (name, _) in pairs.iter().flatten() {
            if !names.contains(&name.as_str()) {
                names.push(name);
            }
        }
        for name in names {
            let texts =
                pairs.iter().map(|pairs| pairs.iter().find(|pair| pair.0 == name).and_then(|pair| pair.1.as_deref()));
            let texts: ArrayRef = Arc::new(texts.collect::<StringArray>());
            let exact = |ty| {
                cast(&texts, ty)
                    .ok()
                    .filter(|typed| cast(typed, &DataType::Utf8).is_ok_and(|back| back == texts.clone()))
            };
            let values =
                [DataType::Int64, DataType::Date32, DataType::Boolean].iter().find_map(exact).unwrap_or(texts.clone());
            let field = Arc::new(Field::new(name, values.data_type().clone(), values.null_count() > 0));
            for (file, columns) in all.iter_mut().enumerate() {
                columns.0.push((field.clone(), values.slice(file, 1)));
            }
        }
        all
    }

    /// Adds the columns that the file does not hold itself.
    pub(super) fn add_to(&self, reader: Reader) -> Reader {
        let own = reader.schema();
        let (fields, values): (Vec<_>, Vec<_>) =
            self.0.iter().filter(|(field, _)| own.fields().find(field.name()).is_none()).cloned().unzip();
        if fields.is_empty() || own.fields().is_empty() {
            return reader;
        }
        let schema = Arc::new(Schema::new([own.fields().to_vec(), fields].concat()));
        let widened = schema.clone();
        let widen = move |batch: Result<RecordBatch>| {
            let (_, mut columns, rows) = batch?.into_parts();
            let first = UInt32Array::from_value(0, rows);
            for value in &values {
                columns.push(take(value, &first, None)?);
            }
            Ok(RecordBatch::try_new(widened.clone(), columns)?)
        };
        Reader::new(schema, reader.map(widen))
    }
}

fn pairs(path: &str) -> Vec<(String, Option<String>)> {
    let decode = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let folders = path.rsplit_once('/').map_or("", |(folders, _)| folders);
    let pairs = folders.split('/').filter_map(|folder| folder.split_once('=')).filter(|(name, _)| !name.is_empty());
    pairs.map(|(name, value)| (decode(name), (!NULL_VALUES.contains(&value)).then(|| decode(value)))).collect()
}
