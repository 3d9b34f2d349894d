//! Batches into and out of Python, through Arrow's PyCapsule interface and so without a copy.

use std::ffi::CStr;
use std::time::Duration;

use arrowhouse::ErrorKind;
use arrowhouse::arrow::array::{RecordBatch, RecordBatchIterator};
use arrowhouse::arrow::datatypes::SchemaRef;
use arrowhouse::arrow::error::ArrowError;
use arrowhouse::arrow::ffi::FFI_ArrowSchema;
use arrowhouse::arrow::ffi_stream::FFI_ArrowArrayStream;
use arrowhouse::foreign::ForeignStream;
use arrowhouse::frames::Audience;
use futures::{StreamExt, stream};
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyList};
use tokio::task::spawn_blocking;

use crate::error::{Failure, Result, failure};
use crate::rows;
use crate::stream::{Cursor, Source, Stream};

const STREAM: &CStr = c"arrow_array_stream";
const SCHEMA: &CStr = c"arrow_schema";
/// How long Ctrl-C may go unnoticed.
const SLICE: Duration = Duration::from_millis(50);

/// Batches in memory.
#[pyclass(frozen, module = "arrowhouse._native")]
pub struct Batches {
    pub schema: SchemaRef,
    pub batches: Vec<RecordBatch>,
}

impl Batches {
    pub fn new(schema: SchemaRef, batches: Vec<RecordBatch>) -> Self {
        Self { schema, batches }
    }
}

#[pymethods]
impl Batches {
    #[pyo3(signature = (requested_schema=None))]
    fn __arrow_c_stream__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<Bound<'py, PyAny>>,
    ) -> Result<Bound<'py, PyCapsule>> {
        // The interface lets a producer ignore the request.
        drop(requested_schema);
        export(py, self.schema.clone(), self.batches.clone().into_iter().map(Ok))
    }

    fn __arrow_c_schema__<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyCapsule>> {
        Ok(PyCapsule::new_with_value(py, FFI_ArrowSchema::try_from(&*self.schema)?, SCHEMA)?)
    }

    #[getter]
    fn names(&self) -> Vec<&str> {
        self.schema.fields().iter().map(|field| field.name().as_str()).collect()
    }

    fn rows<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyList>> {
        rows::of_batches(py, &self.batches)
    }
}

/// The capsule's destructor releases a stream that nobody took, which stops its query.
fn export(
    py: Python<'_>,
    schema: SchemaRef,
    batches: impl Iterator<Item = Result<RecordBatch, ArrowError>> + Send + 'static,
) -> Result<Bound<'_, PyCapsule>> {
    let stream = FFI_ArrowArrayStream::new(Box::new(RecordBatchIterator::new(batches, schema)));
    Ok(PyCapsule::new_with_value(py, stream, STREAM)?)
}

/// A consumer may call from any thread, with or without the GIL.
pub fn of_cursor(py: Python<'_>, schema: SchemaRef, cursor: Cursor) -> Result<Bound<'_, PyCapsule>> {
    let next = move || {
        let next = Python::try_attach(|py| next_batch(py, &cursor).map_err(ArrowError::from));
        next.unwrap_or_else(|| Err(failure(ErrorKind::Cancelled, "Python is shutting down").into())).transpose()
    };
    export(py, schema, std::iter::from_fn(next))
}

fn next_batch(py: Python<'_>, cursor: &Cursor) -> Result<Option<RecordBatch>> {
    let task = cursor.next(py)?;
    loop {
        if let Err(interrupt) = py.check_signals() {
            if !interrupt.is_instance_of::<pyo3::exceptions::PyKeyboardInterrupt>(py) {
                return Err(interrupt.into());
            }
            // The stream carries only a message, so Python gets its KeyboardInterrupt again afterwards. Printing the
            // exception as that message would use the signal up.
            // SAFETY: it has no preconditions.
            unsafe { pyo3::ffi::PyErr_SetInterrupt() };
            return Err(failure(ErrorKind::Cancelled, "interrupted"));
        }
        if task.ends_within(py, SLICE)? {
            let held = task.result(py)?.into_bound(py);
            return Ok(held.cast::<Batches>().ok().and_then(|held| held.get().batches.first().cloned()));
        }
    }
}

/// The batches of one of our own results, or of any stream's capsule.
pub fn import(data: &Bound<'_, PyAny>) -> Result<Source> {
    if let Ok(own) = data.cast::<Stream>() {
        return own.get().take(Audience::Arrow);
    }
    let pointer = data.cast::<PyCapsule>().map_err(PyErr::from)?.pointer_checked(Some(STREAM))?;
    // SAFETY: a capsule of this name holds a stream. Moving it out leaves a released one behind.
    let stream = unsafe { FFI_ArrowArrayStream::from_raw(pointer.as_ptr().cast()) };
    // SAFETY: its producer keeps the interface's rules.
    let reader = data.py().detach(|| unsafe { ForeignStream::new(stream) })?;
    let schema = reader.schema.clone();
    // The producer may block, or wait for the GIL.
    let batches = stream::try_unfold(reader, async |mut reader| {
        spawn_blocking(move || Ok::<_, Failure>(reader.read()?.map(|batch| (batch, reader)))).await?
    });
    Ok(Source { schema, batches: batches.boxed() })
}
