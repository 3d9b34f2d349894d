//! The columns that an expression can name.

use std::cell::RefCell;
use std::collections::BTreeSet;

use arrow::array::RecordBatch;
use datafusion::common::{Column, DFSchema, DFSchemaRef};

use super::value::Value;
use crate::release::{Feature, Release};
use crate::types::Type;

/// A table that travels with the query.
#[derive(Clone, Debug)]
pub(crate) struct External {
    /// Equal names mean equal rows.
    pub name: String,
    pub batch: RecordBatch,
}

/// The SQL for each field of a schema. It notes what the expressions rendered in it rely on.
#[derive(Debug)]
pub(crate) struct Scope {
    pub release: Release,
    schema: DFSchemaRef,
    values: Vec<Value>,
    used: RefCell<BTreeSet<usize>>,
    externals: RefCell<Vec<External>>,
}

impl Scope {
    pub(crate) fn new(schema: DFSchemaRef, values: Vec<Value>, release: Release) -> Self {
        Self { release, schema, values, used: RefCell::default(), externals: RefCell::default() }
    }

    pub(crate) fn schema(&self) -> &DFSchema {
        &self.schema
    }

    /// A column as it is stored, of any type.
    pub(crate) fn stored(&self, column: &Column) -> Option<&Value> {
        let position = self.schema.maybe_index_of_column(column)?;
        self.used.borrow_mut().insert(position);
        self.values.get(position)
    }

    /// A column as an operand. What DataFusion sees as JSON text is none.
    pub(super) fn value(&self, column: &Column) -> Option<Value> {
        let mut value = self.stored(column)?.clone();
        if matches!(value.ty, Type::Float32 | Type::Float64 | Type::BFloat16)
            && !self.release.has(Feature::NanInIndexes)
        {
            // No index sees through this.
            let wide = if value.ty == Type::Float64 { Type::Float64 } else { Type::Float32 };
            (value.sql, value.ty) = (format!("reinterpretAs{wide}(to{wide}({}))", value.sql), wide);
        }
        match value.ty {
            Type::BFloat16 => Some(Value { sql: format!("toFloat32({})", value.sql), ty: Type::Float32, ..value }),
            Type::Variant(_) | Type::Dynamic { .. } | Type::Json(_) | Type::QBit { .. } => None,
            _ => Some(value),
        }
    }

    /// The positions of the columns that were asked for.
    pub(crate) fn used(&self) -> impl Iterator<Item = usize> {
        self.used.take().into_iter()
    }

    pub(super) fn attach(&self, external: External) {
        self.externals.borrow_mut().push(external);
    }

    pub(crate) fn into_externals(self) -> Vec<External> {
        self.externals.into_inner()
    }
}
