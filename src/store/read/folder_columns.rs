//! Columns that a partitioned dataset keeps in the names of its folders, as in `day=2026-01-01/0.parquet`.

use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryArray, RecordBatch, StringArray, UInt32Array};
use arrow::compute::{cast, take};
use arrow::datatypes::{DataType, Field, FieldRef, Schema};
use futures::StreamExt;

use super::{Object, Reader, Target};
use crate::Result;
use crate::convert::array_as;
use crate::convert::parse::{Builder, mapping};
use crate::native::Header;
use crate::store::folders::pairs;
use crate::types::Type;

/// Each field with its one value for a file. A value that does not parse matters only if the file lacks the column.
#[derive(Clone, Debug, Default)]
pub(super) struct FolderColumns(Vec<(FieldRef, Result<ArrayRef>)>);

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
            let bytes: BinaryArray = texts.collect();
            let texts: ArrayRef = match StringArray::try_from_binary(bytes.clone()) {
                Ok(texts) => Arc::new(texts),
                Err(_) => Arc::new(bytes),
            };
            let exact = |ty| {
                cast(&texts, ty)
                    .ok()
                    .filter(|typed| cast(typed, &DataType::Utf8).is_ok_and(|back| back == texts.clone()))
            };
            let values =
                [DataType::Int64, DataType::Date32, DataType::Boolean].iter().find_map(exact).unwrap_or(texts.clone());
            let field = Arc::new(Field::new(name, values.data_type().clone(), values.null_count() > 0));
            for (file, columns) in all.iter_mut().enumerate() {
                columns.0.push((field.clone(), Ok(values.slice(file, 1))));
            }
        }
        all
    }

    pub(super) fn may_be_in(object: &Object) -> bool {
        !pairs(&object.identity).is_empty() || !pairs(&object.below).is_empty()
    }

    /// Parses the table's columns as their types, and takes them from the whole path: the nearest folder counts.
    pub(super) fn for_target(mut self, object: &Object, target: &Target) -> Self {
        let mut seen = Vec::new();
        for (name, text) in pairs(&object.below).into_iter().chain(pairs(&object.identity).into_iter().rev()) {
            let Some(column) = target.column(&name).filter(|_| !seen.contains(&name)) else { continue };
            seen.push(name.clone());
            let position = self.0.iter().position(|(field, _)| *field.name() == name);
            let value = match parsed(&name, text.as_deref(), &column.ty, target) {
                Ok((field, value)) => (field, Ok(value)),
                // The insert converts `k=1` from a number, or says why it cannot.
                Err(_) if position.is_some_and(|at| !is_text(self.0[at].0.data_type())) => continue,
                Err(error) => {
                    let error = error.context(format_args!("{}: the folder for column `{name}`", object.name));
                    (Field::new(&name, DataType::Utf8, true).into(), Err(error))
                }
            };
            match position {
                Some(at) => self.0[at] = value,
                None => self.0.push(value),
            }
        }
        self
    }

    pub(super) fn names(&self) -> Vec<String> {
        self.0.iter().map(|(field, _)| field.name().clone()).collect()
    }

    pub(super) fn fields(&self) -> Result<Vec<FieldRef>> {
        self.0.iter().map(|(field, value)| value.clone().map(|_| field.clone())).collect()
    }

    /// Those that a file does not hold itself.
    pub(super) fn beside(&self, own: &Schema) -> Self {
        Self(self.0.iter().filter(|(field, _)| own.fields().find(field.name()).is_none()).cloned().collect())
    }

    pub(super) fn add_to(self, reader: Reader) -> Reader {
        let (own, (fields, values)): (_, (Vec<_>, Vec<_>)) = (reader.schema(), self.0.into_iter().unzip());
        if fields.is_empty() {
            return reader;
        }
        let schema = Arc::new(Schema::new([own.fields().to_vec(), fields].concat()));
        let widened = schema.clone();
        let widen = move |batch: Result<RecordBatch>| {
            let (_, mut columns, rows) = batch?.into_parts();
            let first = UInt32Array::from_value(0, rows);
            for value in &values {
                columns.push(take(&value.clone()?, &first, None)?);
            }
            Ok(RecordBatch::try_new(widened.clone(), columns)?)
        };
        Reader::new(schema, reader.map(widen))
    }
}

fn is_text(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Utf8 | DataType::Binary)
}

fn parsed(name: &str, text: Option<&[u8]>, ty: &Type, target: &Target) -> Result<(FieldRef, ArrayRef)> {
    let ty = ty.unpacked();
    let ty = if text.is_none() && !ty.holds_null() { Type::Nullable(Box::new(ty)) } else { ty };
    let mut builder = Builder::new(&ty, 1)?;
    match text {
        Some(text) => builder.push_text(text, &target.rules.with_point())?,
        None => builder.push_default(),
    }
    array_as(
        Header::new(name, ty),
        builder.finish()?,
        mapping(&crate::ReadOptions::for_any_value(), &target.rules.zone),
    )
}
