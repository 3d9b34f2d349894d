//! Local rows as a table of the statement.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, UInt8Array};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field};

use super::super::predicate::external::External;
use super::super::reason::{OrLocal, Rendered};
use super::super::tree::{FromItem, Sql};
use super::super::value::{Value, server_type, ticks, without_dictionary};
use super::Select;
use crate::types::Type;

impl Select {
    /// Dates and times travel as integers, since the server's types hold fewer of them than Arrow's.
    pub(super) fn of_rows(External { name, batch }: External) -> Rendered<Self> {
        // A block needs a column to have rows.
        let mut columns =
            vec![("_row".to_owned(), Arc::new(UInt8Array::from_value(0, batch.num_rows())) as ArrayRef, false)];
        let mut values = Vec::new();
        for (field, array) in batch.schema_ref().fields().iter().zip(batch.columns()) {
            let (name, data_type) = (format!("_v{}", values.len()), without_dictionary(field.data_type()));
            let nullable = (field.is_nullable() && !data_type.is_nested()) || array.logical_null_count() > 0;
            let (value, travels_as) = match data_type {
                DataType::Date32 | DataType::Timestamp(..) => {
                    (ticks::temporal(Sql::name(&name), data_type, nullable), &DataType::Int64)
                }
                DataType::Duration(_) => (Value::typed(Sql::name(&name), data_type, nullable), &DataType::Int64),
                DataType::List(element) => (list(&name, element, data_type).filter(|_| !nullable), data_type),
                _ => (Value::typed(Sql::name(&name), data_type, nullable), data_type),
            };
            values.push(value.or_local("a local column of this type cannot be sent")?);
            columns.push((name, cast(array, travels_as).ok().or_types()?, nullable));
        }
        let mut select = Self::default().reading(FromItem::External(name.clone()), values);
        select
            .attach(vec![External { name, batch: RecordBatch::try_from_iter_with_nullable(columns).ok().or_types()? }]);
        Ok(select)
    }
}

/// A list of integers or of text.
fn list(name: &str, element: &Field, data_type: &DataType) -> Option<Value> {
    let is_plain = element.data_type().is_integer() || element.data_type().is_string();
    let ty = server_type(element.data_type()).filter(|_| is_plain)?;
    let ty = Type::array(if element.is_nullable() { ty.nullable() } else { ty });
    Some(Value::new(Sql::name(name), ty, data_type.clone(), false))
}
