//! Gives the columns of an Arrow or Parquet file the types that they would have in a ClickHouse table.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions};
use arrow::datatypes::{Field, Schema, SchemaRef};

use crate::convert::json_struct::typed_fields;
use crate::convert::{Encoder, Mapping, array_as, column_type, is_json};
use crate::native::Header;
use crate::types::{Type, Zone};
use crate::{ReadOptions, Result};

#[derive(Debug)]
pub(in crate::datafusion) struct SqlTypes {
    schema: SchemaRef,
    /// For each column that SQL would misread as it is, its ClickHouse type.
    headers: Vec<Option<Arc<Header>>>,
}

impl SqlTypes {
    pub(in crate::datafusion) fn new(stored: &Schema) -> Result<Self> {
        let is_text_in_sql = |ty: &Type| {
            use Type::{Dynamic, Int, Ipv4, Ipv6, Uuid, Variant};
            matches!(ty, Uuid | Ipv4 | Ipv6 | Int { bytes: 32.., .. } | Variant(_) | Dynamic { .. })
        };
        let (mut fields, mut headers) = (Vec::new(), Vec::new());
        for field in stored.fields() {
            let alone = Schema::new([field.clone()]);
            let has_objects = alone.flattened_fields().iter().any(|part| typed_fields(part.data_type()).is_some());
            let ty =
                column_type(field).ok().filter(|ty| has_objects || !is_json(field) && ty.contains(&is_text_in_sql));
            fields.push(match &ty {
                Some(ty) => mapping().field(field.name(), ty)?,
                None => Field::new(field.name(), field.data_type().clone(), field.is_nullable()),
            });
            headers.push(ty.map(|ty| Header::new(field.name(), ty)));
        }
        Ok(Self { schema: Arc::new(Schema::new(fields)), headers })
    }

    pub(super) fn unchanged(schema: SchemaRef) -> Self {
        Self { headers: vec![None; schema.fields().len()], schema }
    }

    pub(super) fn project(&self, columns: &[usize]) -> Result<Self> {
        let schema = Arc::new(self.schema.project(columns)?);
        Ok(Self { schema, headers: columns.iter().map(|&at| self.headers[at].clone()).collect() })
    }

    pub(super) fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    pub(super) fn converts(&self) -> bool {
        self.headers.iter().any(Option::is_some)
    }

    pub(super) fn convert(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        let column = |(index, header): (usize, &Option<Arc<Header>>)| match header {
            Some(header) => through_native(header, &batch.project(&[index])?),
            None => Ok(batch.column(index).clone()),
        };
        let columns = self.headers.iter().enumerate().map(column).collect::<Result<_>>()?;
        let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
        Ok(RecordBatch::try_new_with_options(self.schema.clone(), columns, &options)?)
    }
}

fn mapping() -> Mapping {
    Mapping::new(&ReadOptions::default().for_sql(), Zone::utc())
}

fn through_native(header: &Arc<Header>, column: &RecordBatch) -> Result<ArrayRef> {
    let column = Encoder::new(Zone::utc()).batch(std::slice::from_ref(header), column, 0)?.remove(0);
    Ok(array_as(header.clone(), column, mapping())?.1)
}
