//! The marks of a file's columns that the `parquet` crate would refuse, misread or miss.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef, IntervalUnit, Schema, SchemaRef};
use parquet::basic::{ConvertedType, LogicalType, Type as Physical};
use parquet::errors::Result;
use parquet::file::metadata::{FileMetaData, ParquetMetaData};
use parquet::schema::types::{PrimitiveTypeBuilder, SchemaDescriptor, Type, TypePtr};

use crate::TYPE_METADATA_KEY;
use crate::convert::reshape;
use crate::convert::reshape::PARQUET_INTERVAL_BYTES;
use crate::convert::{VARIANT_EXTENSION, is_json, with_extension};

const SPARK_SCHEMA_KEY: &str = "org.apache.spark.sql.parquet.row.metadata";

/// ClickHouse marks every String as UTF-8, whatever the bytes.
pub(super) fn strings_as_bytes(mut field: Field) -> Field {
    if *field.data_type() == DataType::Utf8 && !is_json(&field) {
        field.set_data_type(DataType::Binary);
        field.metadata_mut().insert(TYPE_METADATA_KEY.into(), "String".into());
    }
    field
}

/// The crate drops an interval's months.
pub(super) fn intervals_as_bytes(field: Field) -> Field {
    replace_interval(field, DataType::FixedSizeBinary(PARQUET_INTERVAL_BYTES))
}

pub(super) fn intervals_with_months(field: Field) -> Field {
    replace_interval(field, DataType::Interval(IntervalUnit::MonthDayNano))
}

fn replace_interval(field: Field, by: DataType) -> Field {
    if matches!(field.data_type(), DataType::Interval(_)) { field.with_data_type(by) } else { field }
}

/// The footer without the marks of those columns that are bytes in `schema`.
pub(super) fn unmarked_footer(schema: &Schema, footer: &ParquetMetaData) -> Result<Arc<ParquetMetaData>> {
    let file = footer.file_metadata();
    let mut leaves = schema.fields().iter().flat_map(|field| leaves(field.data_type()));
    let columns = Arc::new(with_leaves(file.schema_descr(), &mut |ty| match leaves.next() {
        Some(DataType::Binary) => Some(Type::primitive_type_builder(ty.name(), Physical::BYTE_ARRAY)),
        Some(DataType::FixedSizeBinary(len)) if ty.get_basic_info().converted_type() == ConvertedType::INTERVAL => {
            Some(Type::primitive_type_builder(ty.name(), Physical::FIXED_LEN_BYTE_ARRAY).with_length(*len))
        }
        _ => None,
    })?);
    let file = FileMetaData::new(file.version(), file.num_rows(), None, None, columns, None);
    Ok(Arc::new(ParquetMetaData::new(file, footer.row_groups().to_vec())))
}

fn leaves(data_type: &DataType) -> Vec<&DataType> {
    match &reshape::children(data_type)[..] {
        [] => vec![data_type],
        children => children.iter().flat_map(|child| leaves(child.data_type())).collect(),
    }
}

/// Gives the column that takes the place of a leaf.
type Replace<'a> = dyn FnMut(&Type) -> Option<PrimitiveTypeBuilder<'_>> + 'a;

pub(super) fn with_leaves(columns: &SchemaDescriptor, replace: &mut Replace<'_>) -> Result<SchemaDescriptor> {
    replaced(&columns.root_schema_ptr(), replace).map(SchemaDescriptor::new)
}

fn replaced(ty: &TypePtr, replace: &mut Replace<'_>) -> Result<TypePtr> {
    if let Type::GroupType { basic_info, fields } = ty.as_ref() {
        let fields = fields.iter().map(|field| replaced(field, replace)).collect::<Result<_>>()?;
        return Ok(Arc::new(Type::GroupType { basic_info: basic_info.clone(), fields }));
    }
    let Some(leaf) = replace(ty) else { return Ok(ty.clone()) };
    Ok(Arc::new(leaf.with_repetition(ty.get_basic_info().repetition()).build()?))
}

/// Marks the structs that the file calls Variant. The crate does that only under an experimental feature.
pub(super) fn with_variants(schema: &Schema, file: &FileMetaData) -> SchemaRef {
    /// For each leaf, whether it is the first of a Variant.
    fn find(ty: &Type, firsts: &mut Vec<bool>) {
        let Type::GroupType { basic_info, fields } = ty else { return firsts.push(false) };
        let at = firsts.len();
        fields.iter().for_each(|field| find(field, firsts));
        if let (Some(first), Some(LogicalType::Variant(_))) = (firsts.get_mut(at), basic_info.logical_type_ref()) {
            *first = true;
        }
    }
    let (mut firsts, mut leaf) = (Vec::new(), 0);
    find(file.schema(), &mut firsts);
    // Before 4.1, Spark names the type only in its own schema.
    let is_sparks = file.key_value_metadata().into_iter().flatten().any(|entry| {
        entry.key == SPARK_SCHEMA_KEY && entry.value.as_ref().is_some_and(|schema| schema.contains(r#"":"variant""#))
    });
    reshape::schema(schema, |field| {
        let children = reshape::children(field.data_type());
        let has_metadata = children.iter().any(|child| child.name() == "metadata" && child.data_type().is_binary());
        leaf += usize::from(children.is_empty());
        let is_encoding = |child: &&FieldRef| ["metadata", "value", "typed_value"].contains(&child.name().as_str());
        let is_marked =
            firsts.get(leaf) == Some(&true) || is_sparks && children.len() > 1 && children.iter().all(is_encoding);
        if has_metadata && is_marked { with_extension(field, VARIANT_EXTENSION) } else { field }
    })
}
