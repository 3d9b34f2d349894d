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
        let schema = Schema::try_from(&layout).map_err(|error| usage(format!("the stream holds no table: {error}")))?;
        Ok(Self { stream, layout, schema: Arc::new(schema) })
    }

    pub fn read(&mut self) -> Result<Option<RecordBatch>> {
        let (get_next, mut array) = (self.stream.get_next, FFI_ArrowArray::empty());
        // SAFETY: the stream is not released.
        let status = get_next.map_or(-1, |get_next| unsafe { get_next(&mut self.stream, &mut array) });
        check(&mut self.stream, status)?;
        if array.is_released() {
            return Ok(None);
        }
        drop_buffers_of_nulls(&mut array, &self.layout);
        // SAFETY: each array of a stream has the stream's schema.
        let data = unsafe { from_ffi_and_data_type(array, DataType::Struct(self.schema.fields().clone())) }?;
        let options = RecordBatchOptions::new().with_row_count(Some(data.len()));
        Ok(Some(RecordBatch::try_new_with_options(
            self.schema.clone(),
            StructArray::from(data).into_parts().1,
            &options,
        )?))
    }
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
