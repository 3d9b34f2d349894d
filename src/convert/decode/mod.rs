//! Native columns into Arrow arrays. The schema, made once per result, says what each becomes.

mod compact;
mod json;
mod scalar;
mod text;
mod union;

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, DictionaryArray, FixedSizeListArray, Int32Array, ListArray, MapArray, NullArray,
    RecordBatch, RecordBatchOptions, StructArray, make_array, new_null_array,
};
use arrow::buffer::{NullBuffer, ScalarBuffer};
use arrow::datatypes::{DataType, FieldRef, Fields, Schema, SchemaRef};

use super::{Mapping, TYPE_METADATA_KEY, json_struct};
use crate::error::{bail, error};
use crate::io::vector;
use crate::limits::{Budget, Depth};
use crate::native::column::{Column, DEFAULT_ROW, Dynamic, Fixed, mismatch};
use crate::native::{Block, Header};
use crate::types::{Type, Zone};
use crate::value::json_text::JsonText;
use crate::{ErrorKind, Limits, ReadOptions, Result};

/// Turns the blocks of one result into batches.
pub(crate) struct BatchDecoder {
    mapping: Mapping,
    headers: Vec<Arc<Header>>,
    schema: SchemaRef,
    depth: Depth,
    /// Whether `%2E` in a JSON path stands for a dot inside a key.
    pub escaped_dots: bool,
}

impl BatchDecoder {
    pub(crate) fn new(mapping: Mapping, headers: &[Arc<Header>], limits: &Limits) -> Result<Self> {
        let field = |header: &Arc<Header>| {
            let mut field = mapping.field(&header.name, &header.ty)?;
            if let Some(name) = field.metadata_mut().get_mut(TYPE_METADATA_KEY) {
                name.clone_from(&header.type_name);
            }
            Ok(field)
        };
        let schema = Arc::new(Schema::new(headers.iter().map(field).collect::<Result<Fields>>()?));
        Ok(Self { mapping, headers: headers.to_vec(), schema, depth: Depth::new(limits), escaped_dots: false })
    }

    pub(crate) fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    /// Decodes columns that the client made itself, which need no budget.
    pub(crate) fn batch(&self, columns: Vec<Column>, rows: usize) -> Result<RecordBatch> {
        self.decode(Block { rows, headers: self.headers.clone(), columns, budget: Budget::unlimited() })
    }

    pub(crate) fn decode(&self, mut block: Block) -> Result<RecordBatch> {
        let same = |(a, b): (&Arc<Header>, &Arc<Header>)| Arc::ptr_eq(a, b) || a == b;
        if block.headers.len() != self.headers.len() || !block.headers.iter().zip(&self.headers).all(same) {
            bail!(Malformed, "a block has other columns than the first");
        }
        if block.rows == 0 {
            return Ok(RecordBatch::new_empty(self.schema.clone()));
        }
        let json =
            JsonText { depth: self.depth, escaped_dots: self.escaped_dots, ..JsonText::new(&self.mapping.session) };
        let mut decoder =
            Decoder { mapping: &self.mapping, json, json_paths: self.mapping.json_paths(), budget: &mut block.budget };
        let arrays =
            block.columns.into_iter().zip(&self.headers).zip(self.schema.fields()).map(|((column, header), field)| {
                compact::decode(&mut decoder, &header.ty, column, field.data_type())
                    .map_err(|e| e.in_column(&header.name))
            });
        let options = RecordBatchOptions::new().with_row_count(Some(block.rows));
        Ok(RecordBatch::try_new_with_options(self.schema.clone(), arrays.collect::<Result<_>>()?, &options)?)
    }
}

/// One column in types that hold all of its values.
pub(super) fn array_of(ty: &Type, column: Column, session: &Zone) -> Result<(FieldRef, ArrayRef)> {
    array_as(Header::new("", ty.clone()), column, Mapping::new(&ReadOptions::for_any_value(), session.clone()))
}

pub(crate) fn array_as(header: Arc<Header>, column: Column, mapping: Mapping) -> Result<(FieldRef, ArrayRef)> {
    let rows = column.len();
    let batch = BatchDecoder::new(mapping, &[header], &Limits::default())?.batch(vec![column], rows)?;
    Ok((batch.schema_ref().fields()[0].clone(), batch.column(0).clone()))
}

struct Decoder<'a> {
    mapping: &'a Mapping,
    /// Those that were asked for. They do not apply inside another JSON.
    json_paths: &'a [(String, Type)],
    json: JsonText<'a>,
    budget: &'a mut Budget,
}

impl Decoder<'_> {
    fn array(&mut self, ty: &Type, column: &Column, target: &DataType) -> Result<ArrayRef> {
        self.masked(ty, column, target, None)
    }

    /// `mask` has the NULLs of the parents. An Enum under one of them needs no label.
    fn masked(&mut self, ty: &Type, column: &Column, target: &DataType, mask: Option<&NullBuffer>) -> Result<ArrayRef> {
        Ok(match (ty.storage(), column, target) {
            (_, _, DataType::Null) => Arc::new(NullArray::new(column.len())),
            (Type::Nullable(inner), Column::Nullable(nulls, values), _) => with_nulls(
                self.under_nulls(inner, values, target, NullBuffer::union(mask, Some(nulls)))?,
                nulls.clone(),
            ),
            (Type::LowCardinality(inner), Column::Dictionary(keys, values), _) => {
                self.low_cardinality(inner, keys, values, target)?
            }
            (Type::Json(json), _, DataType::Struct(fields)) => {
                let (layout, parts) =
                    (json_struct::layout(json, self.json_paths), json::parts(self, ty, json, column)?);
                let parts = layout.elements().iter().zip(&parts).zip(fields).enumerate();
                let arrays = parts.map(|(at, ((element, part), field))| {
                    let json = JsonText { is_untyped: at + 1 == fields.len(), ..self.json };
                    let mut inside = Decoder { mapping: self.mapping, json, json_paths: &[], budget: self.budget };
                    inside.masked(&element.ty, part, field.data_type(), mask)
                });
                Arc::new(StructArray::try_new(fields.clone(), arrays.collect::<Result<_>>()?, None)?)
            }
            (Type::Json(_), ..) => self.json_text(ty, column, target, mask)?,
            (_, Column::Strings(strings), _) => text::decode(strings, target, self.budget)?,
            (Type::Array(inner), Column::Array(offsets, values), DataType::List(item)) => {
                let values = self.array(inner, values, item.data_type())?;
                let offsets = offsets.to_arrow().ok_or_else(|| mismatch(ty))?;
                Arc::new(ListArray::try_new(item.clone(), offsets, values, None)?)
            }
            (Type::Map(entry), Column::Array(offsets, values), DataType::Map(field, _)) => {
                let entries = self.array(entry, values, field.data_type())?.as_struct().clone();
                let offsets = offsets.to_arrow().ok_or_else(|| mismatch(ty))?;
                Arc::new(MapArray::try_new(field.clone(), offsets, entries, None, false)?)
            }
            (Type::Tuple(_), Column::Fixed(_), DataType::Struct(_)) => {
                Arc::new(StructArray::new_empty_fields(column.len(), None))
            }
            (Type::Tuple(_), Column::Fixed(_), _) => self.json_text(ty, column, target, mask)?,
            (Type::Tuple(elements), Column::Tuple(columns), DataType::Struct(fields)) => {
                let children = elements.iter().zip(columns).zip(fields);
                let arrays = children
                    .map(|((element, column), field)| self.masked(&element.ty, column, field.data_type(), mask));
                Arc::new(StructArray::try_new(fields.clone(), arrays.collect::<Result<_>>()?, None)?)
            }
            (Type::QBit { element, .. }, Column::Fixed(vectors), DataType::FixedSizeList(item, len)) => {
                let values = Fixed { width: vectors.width / *len as usize, bytes: vectors.bytes.clone() };
                let values = scalar::decode(self, element, &values, item.data_type(), None)?;
                Arc::new(FixedSizeListArray::try_new(item.clone(), *len, values, None)?)
            }
            (Type::Variant(members), Column::Variant(variant), DataType::Union(fields, _)) => {
                union::from_variant(self, members, variant, fields)?
            }
            (_, Column::Dynamic(dynamic), DataType::Union(fields, _)) => union::from_dynamic(self, dynamic, fields)?,
            (_, Column::Variant(variant) | Column::Dynamic(Dynamic { variant, .. }), _) => {
                let texts = self.json_text(ty, column, target, mask)?;
                with_nulls(texts, (0..column.len()).map(|row| variant.locate(row).is_some()).collect())
            }
            (scalar, Column::Fixed(fixed), _) => scalar::decode(self, scalar, fixed, target, mask)?,
            _ => return Err(mismatch(ty)),
        })
    }

    fn json_text(
        &mut self,
        ty: &Type,
        column: &Column,
        target: &DataType,
        mask: Option<&NullBuffer>,
    ) -> Result<ArrayRef> {
        let texts = self.json.column(ty, column, mask, self.budget)?;
        text::decode(&texts, target, self.budget).map_err(|error| match error.kind() {
            // Its text is UTF-8 under every layout of strings, so the advice for those would not help.
            ErrorKind::Value => error!(Value, "JSON text is not valid UTF-8; select toString(…) with strings=binary"),
            _ => error,
        })
    }

    /// What lies under a NULL is arbitrary. It is rarely invalid, so it is cleared only then.
    fn under_nulls(
        &mut self,
        ty: &Type,
        values: &Column,
        target: &DataType,
        nulls: Option<NullBuffer>,
    ) -> Result<ArrayRef> {
        match (self.masked(ty, values, target, nulls.as_ref()), &nulls) {
            (Err(error), Some(nulls)) if error.kind() == ErrorKind::Value => {
                let rows: Vec<i32> =
                    nulls.iter().zip(0..).map(|(valid, row)| if valid { row } else { DEFAULT_ROW }).collect();
                let cleared = values.take(&rows, self.budget)?;
                self.masked(ty, &cleared, target, Some(nulls))
            }
            (result, _) => result,
        }
    }

    /// The server begins a dictionary with a slot for NULL, if the type has one, and then with the type's default.
    /// Readers take every entry for a value, so those that no row uses are left out.
    ///
    /// ```text
    /// ["", "", "a"] with the keys 2 0 2    →    ["a"] with the keys 0 NULL 0
    /// ```
    fn low_cardinality(
        &mut self,
        inner: &Type,
        keys: &ScalarBuffer<i32>,
        values: &Column,
        target: &DataType,
    ) -> Result<ArrayRef> {
        let array = match target {
            DataType::Dictionary(_, value_type) => {
                let values = self.array(inner.base(), values, value_type)?;
                let default = i32::from(inner.holds_null());
                let unused = default as usize + usize::from(vector::all(keys, |key| key != default));
                let unused = unused.min(values.len());
                match values.slice(unused, values.len() - unused) {
                    // Several of DataFusion's kernels fail on a dictionary without entries.
                    none if none.is_empty() && !keys.is_empty() && self.mapping.is_for_sql() => {
                        keyed(vector::map(keys, |_| 0), new_null_array(value_type, 1))?
                    }
                    none if none.is_empty() => return Ok(new_null_array(target, keys.len())),
                    all if unused == 0 => keyed(keys.clone(), all)?,
                    used => keyed(vector::map(keys, |key| (key - unused as i32).max(0)), used)?,
                }
            }
            _ => self.dictionary(inner.base(), keys, values, target)?,
        };
        if !inner.holds_null() {
            return Ok(array);
        }
        let is_set = vector::map(keys, |key| u8::from(key != 0));
        Ok(with_nulls(array, NullBuffer::new(vector::pack_bits(&is_set, true))))
    }

    fn dictionary(
        &mut self,
        ty: &Type,
        keys: &ScalarBuffer<i32>,
        values: &Column,
        target: &DataType,
    ) -> Result<ArrayRef> {
        match target {
            DataType::Dictionary(_, value_type) => keyed(keys.clone(), self.array(ty, values, value_type)?),
            _ => {
                let plain = values.take(keys, self.budget)?;
                self.array(ty, &plain, target)
            }
        }
    }
}

/// A dictionary array. Its keys are checked in one vectorised pass.
fn keyed(keys: ScalarBuffer<i32>, values: ArrayRef) -> Result<ArrayRef> {
    let size = u32::try_from(values.len()).unwrap_or(u32::MAX).min(1 << 31);
    if !vector::all(&keys, |key| (key as u32) < size) {
        return Err(error!(Malformed, "a key lies outside its dictionary"));
    }
    // SAFETY: every key has just been seen to lie inside the values.
    Ok(Arc::new(unsafe { DictionaryArray::new_unchecked(Int32Array::new(keys, None), values) }))
}

fn with_nulls(array: ArrayRef, nulls: NullBuffer) -> ArrayRef {
    if nulls.null_count() == 0 || matches!(array.data_type(), DataType::Null | DataType::Union(..)) {
        return array;
    }
    assert_eq!(array.len(), nulls.len(), "a null map is read with its values");
    let nulls = NullBuffer::union(array.nulls(), Some(&nulls));
    // SAFETY: the array is valid, its type allows a null buffer, and this one has its length.
    make_array(unsafe { array.into_data().into_builder().nulls(nulls).build_unchecked() })
}
