//! Reads another library's C stream.
//!
//! Arrow's own reader refuses the unused buffer that Polars gives a column of nulls, and panics at an error without a
//! message.

use std::ffi::{CStr, c_int};
use std::sync::Arc;

use arrowhouse::ErrorKind;
use arrowhouse::arrow::array::{RecordBatch, RecordBatchOptions, StructArray};
use arrowhouse::arrow::datatypes::{DataType, Schema, SchemaRef};
use arrowhouse::arrow::ffi::{FFI_ArrowArray, FFI_ArrowSchema, from_ffi_and_data_type};
use arrowhouse::arrow::ffi_stream::FFI_ArrowArrayStream;

use crate::error::{Result, failure, usage};

pub struct ForeignStream {
    stream: FFI_ArrowArrayStream,
    layout: FFI_ArrowSchema,
    pub schema: SchemaRef,
    rows: usize,
}

impl ForeignStream {
    /// # Safety
    ///
    /// The stream keeps the rules of the C stream interface.
    pub unsafe fn new(mut stream: FFI_ArrowArrayStream) -> Result<Self> {
        let get_schema = stream.release.and(stream.get_schema).ok_or_else(|| usage("the stream has been read"))?;
        let mut layout = FFI_ArrowSchema::empty();
        // SAFETY: the stream is not released.
        let status = unsafe { get_schema(&mut stream, &mut layout) };
        check(&mut stream, status)?;
        Ok(Self { stream, schema: schema(&layout)?, layout, rows: 0 })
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
        let batch = unsafe { batch(array, &self.layout, &self.schema, self.rows) }?;
        self.rows += batch.num_rows();
        Ok(Some(batch))
    }
}

pub fn schema(layout: &FFI_ArrowSchema) -> Result<SchemaRef> {
    let schema =
        if layout.release.is_some() { Schema::try_from(layout) } else { return Err(usage("it has been read")) };
    Ok(Arc::new(schema.map_err(|error| usage(format!("the input holds no table: {error}")))?))
}

/// # Safety
///
/// `array` has this `layout`, whose schema is `schema`.
pub unsafe fn batch(
    mut array: FFI_ArrowArray,
    layout: &FFI_ArrowSchema,
    schema: &SchemaRef,
    first_row: usize,
) -> Result<RecordBatch> {
    if array.is_released() {
        return Err(usage("the array has been read"));
    }
    drop_buffers_of_nulls(&mut array, layout);
    // SAFETY: the caller vouches for the type.
    let data = unsafe { from_ffi_and_data_type(array, DataType::Struct(schema.fields().clone())) }?;
    // What lies under such a row is arbitrary.
    if let Some(row) = data.nulls().and_then(|nulls| nulls.iter().position(|is_valid| !is_valid)) {
        return Err(failure(ErrorKind::Value, "is NULL as a whole, and has no values").at_row(first_row + row));
    }
    let options = RecordBatchOptions::new().with_row_count(Some(data.len()));
    Ok(RecordBatch::try_new_with_options(schema.clone(), StructArray::from(data).into_parts().1, &options)?)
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
    Err(failure(ErrorKind::Source, format_args!("the stream failed: {}", message.as_deref().unwrap_or("no message"))))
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
