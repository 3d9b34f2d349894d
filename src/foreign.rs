//! Takes in the batches of another library, over Arrow's C interface.
//!
//! Arrow's own import refuses the unused buffer that Polars gives a column of nulls. It panics at a stream's error
//! without a message, and at a slice of a struct that lies in another array.

use std::ffi::{CStr, c_int};
use std::sync::Arc;

use arrow::array::{ArrayData, RecordBatch, RecordBatchOptions, RecordBatchReader, StructArray};
use arrow::datatypes::{DataType, Schema, SchemaRef, UnionMode};
use arrow::error::ArrowError;
use arrow::ffi::{FFI_ArrowArray, FFI_ArrowSchema, from_ffi_and_data_type};
use arrow::ffi_stream::FFI_ArrowArrayStream;

use crate::Result;
use crate::error::{bail, error};

/// Reads a C stream.
pub struct ForeignStream {
    stream: FFI_ArrowArrayStream,
    layout: FFI_ArrowSchema,
    pub schema: SchemaRef,
}

impl ForeignStream {
    /// # Safety
    ///
    /// The stream keeps the rules of the C stream interface.
    pub unsafe fn new(mut stream: FFI_ArrowArrayStream) -> Result<Self> {
        let get_schema = stream.release.and(stream.get_schema);
        let get_schema = get_schema.ok_or_else(|| error!(Usage, "the stream has been read"))?;
        let mut layout = FFI_ArrowSchema::empty();
        // SAFETY: the stream is not released.
        let status = unsafe { get_schema(&mut stream, &mut layout) };
        check(&mut stream, status)?;
        Ok(Self { stream, schema: schema_of(&layout)?, layout })
    }

    pub fn read(&mut self) -> Result<Option<RecordBatch>> {
        let (get_next, mut array) = (self.stream.get_next, FFI_ArrowArray::empty());
        // SAFETY: the stream is not released.
        let status = get_next.map_or(-1, |get_next| unsafe { get_next(&mut self.stream, &mut array) });
        check(&mut self.stream, status)?;
        if array.is_released() {
            return Ok(None);
        }
        // SAFETY: each array of a stream has the stream's schema.
        unsafe { import(array, &self.layout, self.schema.clone()) }.map(Some)
    }
}

impl Iterator for ForeignStream {
    type Item = Result<RecordBatch, ArrowError>;

    fn next(&mut self) -> Option<Self::Item> {
        self.read().map_err(ArrowError::from).transpose()
    }
}

impl RecordBatchReader for ForeignStream {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }
}

/// The batch in a struct array.
///
/// # Safety
///
/// `array` has this `layout`, and both keep the rules of the C data interface.
pub unsafe fn batch(array: FFI_ArrowArray, layout: &FFI_ArrowSchema) -> Result<RecordBatch> {
    // SAFETY: the schema is that of the layout.
    unsafe { import(array, layout, schema_of(layout)?) }
}

fn schema_of(layout: &FFI_ArrowSchema) -> Result<SchemaRef> {
    Schema::try_from(layout).map(Arc::new).map_err(|error| error!(Usage, "the data is no table: {error}"))
}

/// # Safety
///
/// As for [`batch`], with the `schema` of that layout.
unsafe fn import(mut array: FFI_ArrowArray, layout: &FFI_ArrowSchema, schema: SchemaRef) -> Result<RecordBatch> {
    drop_buffers_of_nulls(&mut array, layout);
    // SAFETY: the array is a struct of these fields.
    let data = unsafe { from_ffi_and_data_type(array, DataType::Struct(schema.fields().clone())) }?;
    if data.null_count() > 0 {
        bail!(Usage, "a whole row is NULL; give a struct array without nulls");
    }
    let options = RecordBatchOptions::new().with_row_count(Some(data.len()));
    let (_, columns, _) = StructArray::from(window(&data, 0, data.len())?).into_parts();
    Ok(RecordBatch::try_new_with_options(schema, columns, &options)?)
}

/// `len` rows from `start`, without a copy. An offset that also counts for an array's children is handed down to them,
/// since Arrow would apply it to a struct among them twice.
fn window(data: &ArrayData, start: usize, len: usize) -> Result<ArrayData> {
    if len == 0 {
        // Arrow imports no bytes for an empty slice of strings, wherever its offset points.
        return Ok(ArrayData::new_empty(data.data_type()));
    }
    if start + len > data.len() {
        bail!(Malformed, "an array has fewer values than the one that holds it");
    }
    let (offset, mut buffers) = (data.offset() + start, data.buffers().to_vec());
    let values_per_row = match data.data_type() {
        DataType::Struct(_) => Some(1),
        DataType::FixedSizeList(_, size) => Some(*size as usize),
        DataType::Union(_, UnionMode::Sparse) => {
            buffers[0] = buffers[0].slice(offset);
            Some(1)
        }
        _ => None,
    };
    let child = |child: &ArrayData| match values_per_row {
        Some(count) => window(child, offset * count, len * count),
        None => window(child, 0, child.len()),
    };
    let builder = ArrayData::builder(data.data_type().clone())
        .len(len)
        .offset(if values_per_row.is_some() { 0 } else { offset })
        .nulls(data.nulls().map(|nulls| nulls.slice(start, len)))
        .buffers(buffers)
        .child_data(data.child_data().iter().map(child).collect::<Result<_>>()?);
    // SAFETY: these are rows of a valid array, in its own buffers. A check would read every string.
    Ok(unsafe { builder.build_unchecked() })
}

fn check(stream: &mut FFI_ArrowArrayStream, status: c_int) -> Result<()> {
    if status == 0 {
        return Ok(());
    }
    // SAFETY: the message is null, or a C string that lasts until the stream's next call.
    let message = unsafe {
        let message = stream.get_last_error.map(|get| get(stream)).filter(|message| !message.is_null());
        message.map(|message| CStr::from_ptr(message).to_string_lossy())
    };
    bail!(Source, "the stream failed: {}", message.as_deref().unwrap_or("no message"))
}

fn drop_buffers_of_nulls(array: &mut FFI_ArrowArray, layout: &FFI_ArrowSchema) {
    if layout.format() == "n" {
        array.n_buffers = 0;
    }
    for (at, child) in layout.children().enumerate().take(array.num_children()) {
        // SAFETY: the array has this child, and nothing else uses it yet.
        drop_buffers_of_nulls(unsafe { &mut **array.children.add(at) }, child);
    }
}
