//! Reads as plain bytes the columns that the `parquet` crate would refuse or misread by their marks.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, IntervalUnit, Schema};
use parquet::basic::{ConvertedType, Type as Physical};
use parquet::errors::Result;
use parquet::file::metadata::{FileMetaData, ParquetMetaData};
use parquet::schema::types::{SchemaDescriptor, Type, TypePtr};

use crate::TYPE_METADATA_KEY;
use crate::convert::is_json;
use crate::convert::reshape;
use crate::convert::reshape::PARQUET_INTERVAL_BYTES;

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
    let columns = Arc::new(SchemaDescriptor::new(unmarked(&file.schema_descr().root_schema_ptr(), &mut leaves)?));
    let file = FileMetaData::new(file.version(), file.num_rows(), None, None, columns, None);
    Ok(Arc::new(ParquetMetaData::new(file, footer.row_groups().to_vec())))
}

fn leaves(data_type: &DataType) -> Vec<&DataType> {
    match &reshape::children(data_type)[..] {
        [] => vec![data_type],
        children => children.iter().flat_map(|child| leaves(child.data_type())).collect(),
    }
}

fn unmarked(ty: &TypePtr, leaves: &mut dyn Iterator<Item = &DataType>) -> Result<TypePtr> {
    if let Type::GroupType { basic_info, fields } = ty.as_ref() {
        let fields = fields.iter().map(|field| unmarked(field, leaves)).collect::<Result<_>>()?;
        return Ok(Arc::new(Type::GroupType { basic_info: basic_info.clone(), fields }));
    }
    let bytes = match leaves.next() {
        Some(DataType::Binary) => Type::primitive_type_builder(ty.name(), Physical::BYTE_ARRAY),
        Some(DataType::FixedSizeBinary(len)) if ty.get_basic_info().converted_type() == ConvertedType::INTERVAL => {
            Type::primitive_type_builder(ty.name(), Physical::FIXED_LEN_BYTE_ARRAY).with_length(*len)
        }
        _ => return Ok(ty.clone()),
    };
    Ok(Arc::new(bytes.with_repetition(ty.get_basic_info().repetition()).build()?))
}
