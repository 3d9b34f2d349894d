//! Batches into and out of Python, through Arrow's PyCapsule interface and so without a copy.

use std::collections::HashMap;
use std::ffi::CStr;
use std::time::Duration;

use arrowhouse::ErrorKind;
use arrowhouse::arrow::array::{ArrayRef, MutableArrayData, RecordBatch, RecordBatchIterator, make_array};
use arrowhouse::arrow::datatypes::{Field, SchemaRef};
use arrowhouse::arrow::error::ArrowError;
use arrowhouse::arrow::ffi::{FFI_ArrowArray, FFI_ArrowSchema};
use arrowhouse::arrow::ffi_stream::FFI_ArrowArrayStream;
use arrowhouse::foreign::{self, ForeignStream};
use arrowhouse::frames::{self, Adapter, Audience};
use futures::{StreamExt, stream};
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyList};
use tokio::task::spawn_blocking;

use crate::error::{Failure, Result, failure, usage};
use crate::numpy::{self, Packed};
use crate::process::reader_token;
use crate::rows;
use crate::stream::{Cursor, Source, Stream};

const STREAM: &CStr = c"arrow_array_stream";
const ARRAY: &CStr = c"arrow_array";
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

    fn field(&self, at: usize) -> Result<&Field> {
        self.schema.fields().get(at).map(AsRef::as_ref).ok_or_else(|| usage("there is no such column"))
    }

    fn chunks(&self, at: usize) -> Vec<&ArrayRef> {
        self.batches.iter().map(|batch| batch.column(at)).collect()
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

    /// The values of one column.
    fn values<'py>(&self, py: Python<'py>, at: usize) -> Result<Bound<'py, PyList>> {
        rows::of_column(py, self.field(at)?, &self.chunks(at))
    }

    fn numbers<'py>(&self, py: Python<'py>, at: usize) -> Result<Option<Packed<'py>>> {
        numpy::packed(py, self.field(at)?, &self.chunks(at))
    }

    /// The columns that pandas has a dtype for, and the values of the others by their positions.
    fn without_objects<'py>(&self, py: Python<'py>) -> Result<(Self, HashMap<usize, Bound<'py, PyList>>)> {
        let (objects, typed): (Vec<_>, Vec<_>) =
            (0..self.schema.fields().len()).partition(|at| frames::needs_objects(self.schema.field(*at)));
        let adapter = Adapter::new(self.schema.project(&typed)?.into(), Audience::Pandas);
        let adapted = self.batches.iter().map(|batch| Ok(adapter.adapt(&batch.project(&typed)?)?));
        let adapted = py.detach(|| adapted.collect::<Result<_>>())?;
        let objects = objects.into_iter().map(|at| Ok((at, self.values(py, at)?)));
        Ok((Self::new(adapter.schema(), adapted), objects.collect::<Result<_>>()?))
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

/// The batches of one of our own results, of any stream's capsule, or of the two capsules of an array.
pub fn import(data: &Bound<'_, PyAny>) -> Result<Source> {
    if let Ok(own) = data.cast::<Stream>() {
        return own.get().take(Audience::Arrow);
    }
    if let Ok((layout, array)) = data.extract::<(Bound<'_, PyCapsule>, Bound<'_, PyCapsule>)>() {
        let (layout_at, array_at) = (layout.pointer_checked(Some(SCHEMA))?, array.pointer_checked(Some(ARRAY))?);
        // SAFETY: capsules of these names hold a schema and its array. Moving that out leaves a released one behind.
        let (layout, array) = unsafe {
            (layout_at.cast::<FFI_ArrowSchema>().as_ref(), FFI_ArrowArray::from_raw(array_at.as_ptr().cast()))
        };
        if layout.release.is_none() || array.is_released() {
            return Err(usage("the array has been read"));
        }
        // SAFETY: their producer keeps the interface's rules.
        let batch = unsafe { foreign::batch(array, layout) }?;
        return Ok(Source { schema: batch.schema(), batches: stream::iter([Ok(batch)]).boxed() });
    }
    let reader = foreign_stream(data)?;
    let schema = reader.schema.clone();
    // The producer may block, or wait for the GIL.
    let batches = stream::try_unfold((reader, reader_token(data.py())), async |mut reading| {
        spawn_blocking(move || Ok::<_, Failure>(reading.0.read()?.map(|batch| (batch, reading)))).await?
    });
    Ok(Source { schema, batches: batches.boxed() })
}

/// All of a stream's batches, in buffers that its producer cannot write to.
#[pyfunction]
pub fn copied(stream: Bound<'_, PyAny>) -> Result<Batches> {
    let copy = |column: &ArrayRef| {
        let data = column.to_data();
        let mut copy = MutableArrayData::new(vec![&data], false, data.len());
        copy.try_extend(0, 0, data.len()).map(|()| make_array(copy.freeze()))
    };
    let mut reader = foreign_stream(&stream)?;
    stream.py().detach(|| {
        let mut batches = Vec::new();
        while let Some(batch) = reader.read()? {
            let columns = batch.columns().iter().map(copy).collect::<Result<_, _>>()?;
            batches.push(RecordBatch::try_new(batch.schema(), columns)?);
        }
        Ok(Batches::new(reader.schema.clone(), batches))
    })
}

fn foreign_stream(capsule: &Bound<'_, PyAny>) -> Result<ForeignStream> {
    let pointer = capsule.cast::<PyCapsule>().map_err(PyErr::from)?.pointer_checked(Some(STREAM))?;
    // SAFETY: a capsule of this name holds a stream. Moving it out leaves a released one behind.
    let stream = unsafe { FFI_ArrowArrayStream::from_raw(pointer.as_ptr().cast()) };
    // SAFETY: its producer keeps the interface's rules.
    Ok(capsule.py().detach(|| unsafe { ForeignStream::new(stream) })?)
}
