//! ClickHouse marks every String in its Parquet as UTF-8, whatever the bytes. Only without that mark can they be read.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use parquet::basic::Type as Physical;
use parquet::errors::Result;
use parquet::file::metadata::{FileMetaData, ParquetMetaData};
use parquet::schema::types::{SchemaDescriptor, Type, TypePtr};

use crate::TYPE_METADATA_KEY;
use crate::convert::is_json;
use crate::store::reshape;

pub(super) fn strings_as_bytes(schema: &Schema, footer: &ParquetMetaData) -> Result<(SchemaRef, Arc<ParquetMetaData>)> {
    let (schema, file) = (reshape::schema(schema, as_bytes), footer.file_metadata());
    let mut leaves = schema.fields().iter().flat_map(|field| leaves(field.data_type()));
    let columns = Arc::new(SchemaDescriptor::new(unmarked(&file.schema_descr().root_schema_ptr(), &mut leaves)?));
    drop(leaves);
    let file = FileMetaData::new(file.version(), file.num_rows(), None, None, columns, None);
    Ok((schema, Arc::new(ParquetMetaData::new(file, footer.row_groups().to_vec()))))
}

fn as_bytes(mut field: Field) -> Field {
    if *field.data_type() == DataType::Utf8 && !is_json(&field) {
        field.set_data_type(DataType::Binary);
        field.metadata_mut().insert(TYPE_METADATA_KEY.into(), "String".into());
    }
    field
}

fn leaves(data_type: &DataType) -> Vec<&DataType> {
    match &reshape::children(data_type)[..] {
        [] => vec![data_type],
        children => children.iter().flat_map(|child| leaves(child.data_type())).collect(),
    }
}

fn unmarked(ty: &TypePtr, leaves: &mut dyn Iterator<Item = &DataType>) -> Result<TypePtr> {
    Ok(Arc::new(match ty.as_ref() {
        Type::GroupType { basic_info, fields } => Type::GroupType {
            basic_info: basic_info.clone(),
            fields: fields.iter().map(|field| unmarked(field, leaves)).collect::<Result<_>>()?,
        },
        leaf if leaves.next() == Some(&DataType::Binary) => {
            let bytes = Type::primitive_type_builder(leaf.name(), Physical::BYTE_ARRAY);
            bytes.with_repetition(leaf.get_basic_info().repetition()).build()?
        }
        leaf => leaf.clone(),
    }))
}
