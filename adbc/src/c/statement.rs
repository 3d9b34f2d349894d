//! The functions of a statement.

use std::ffi::c_char;

use adbc_core::error::AdbcStatusCode;
use adbc_ffi::{FFI_AdbcConnection, FFI_AdbcError, FFI_AdbcPartitions, FFI_AdbcStatement};
use arrowhouse::arrow::array::RecordBatchIterator;
use arrowhouse::arrow::error::ArrowError;
use arrowhouse::arrow::ffi::{FFI_ArrowArray, FFI_ArrowSchema};
use arrowhouse::arrow::ffi_stream::FFI_ArrowArrayStream;
use arrowhouse::foreign::{self, ForeignStream};

use super::boundary::{caught, guarded, object, required, store, text, write_schema};
use super::stream::write_stream;
use crate::error::{bail, error};
use crate::statement::Statement;

pub(super) unsafe extern "C" fn new(
    connection: *mut FFI_AdbcConnection,
    statement: *mut FFI_AdbcStatement,
    error: *mut FFI_AdbcError,
) -> AdbcStatusCode {
    // SAFETY: `adbc.h` asks for valid handles and a valid error.
    unsafe { guarded(error, || store(statement, Statement::new(object(connection)?)?.into())) }
}

pub(super) unsafe extern "C" fn cancel(statement: *mut FFI_AdbcStatement, error: *mut FFI_AdbcError) -> AdbcStatusCode {
    // SAFETY: `adbc.h` asks for a valid handle and error.
    unsafe { guarded(error, || object(statement)?.operations.cancel()) }
}

pub(super) unsafe extern "C" fn set_sql(
    statement: *mut FFI_AdbcStatement,
    sql: *const c_char,
    error: *mut FFI_AdbcError,
) -> AdbcStatusCode {
    // SAFETY: `adbc.h` asks for a valid handle and error, and for a C string.
    unsafe {
        guarded(error, || {
            object(statement)?.set_sql(text(sql)?);
            Ok(())
        })
    }
}

pub(super) unsafe extern "C" fn set_plan(
    _: *mut FFI_AdbcStatement,
    _: *const u8,
    _: usize,
    error: *mut FFI_AdbcError,
) -> AdbcStatusCode {
    // SAFETY: `error` is null or initialized, and nothing else is read.
    unsafe { guarded(error, || bail!(NotImplemented, "ClickHouse takes SQL, and no Substrait")) }
}

pub(super) unsafe extern "C" fn prepare(
    statement: *mut FFI_AdbcStatement,
    error: *mut FFI_AdbcError,
) -> AdbcStatusCode {
    // SAFETY: `adbc.h` asks for a valid handle and error.
    unsafe { guarded(error, || object(statement)?.prepare()) }
}

pub(super) unsafe extern "C" fn parameter_schema(
    statement: *mut FFI_AdbcStatement,
    out: *mut FFI_ArrowSchema,
    error: *mut FFI_AdbcError,
) -> AdbcStatusCode {
    // SAFETY: `adbc.h` asks for a valid handle and error, and for room for a schema.
    unsafe { guarded(error, || write_schema(out, &object(statement)?.parameter_schema()?)) }
}

pub(super) unsafe extern "C" fn bind(
    statement: *mut FFI_AdbcStatement,
    values: *mut FFI_ArrowArray,
    schema: *mut FFI_ArrowSchema,
    error: *mut FFI_AdbcError,
) -> AdbcStatusCode {
    // SAFETY: `adbc.h` asks for a valid handle and error, and for an array of that schema. Neither is released yet, and
    // moving them out leaves released ones to the caller.
    unsafe {
        guarded(error, || {
            let (statement, values, schema) = (object(statement)?, required(values)?, required(schema)?);
            if (*values).is_released() || (*schema).release.is_none() {
                bail!(InvalidArguments, "the values or their schema are released already");
            }
            let (values, schema) = (FFI_ArrowArray::from_raw(values), FFI_ArrowSchema::from_raw(schema));
            let batch = foreign::batch(values, &schema)?;
            let schema = batch.schema();
            statement.bind(Box::new(RecordBatchIterator::new([Ok(batch)], schema)));
            Ok(())
        })
    }
}

pub(super) unsafe extern "C" fn bind_stream(
    statement: *mut FFI_AdbcStatement,
    stream: *mut FFI_ArrowArrayStream,
    error: *mut FFI_AdbcError,
) -> AdbcStatusCode {
    // SAFETY: `adbc.h` asks for a valid handle and error, and for a stream. Moving it out leaves a released one.
    unsafe {
        guarded(error, || {
            let statement = object(statement)?;
            let reader = ForeignStream::new(FFI_ArrowArrayStream::from_raw(required(stream)?));
            let mut reader = reader.map_err(|cause| error!(InvalidArguments, "{cause}"))?;
            let schema = reader.schema.clone();
            // Arrow panics at an array that contradicts its schema. As an error, that lets a load clean up in time.
            let next = move || {
                let next = caught(|| Ok(reader.next()));
                next.unwrap_or_else(|_| Some(Err(ArrowError::CDataInterface("the bound stream failed".into()))))
            };
            statement.bind(Box::new(RecordBatchIterator::new(std::iter::from_fn(next), schema)));
            Ok(())
        })
    }
}

pub(super) unsafe extern "C" fn execute(
    statement: *mut FFI_AdbcStatement,
    out: *mut FFI_ArrowArrayStream,
    rows_affected: *mut i64,
    error: *mut FFI_AdbcError,
) -> AdbcStatusCode {
    // SAFETY: `adbc.h` asks for a valid handle and error. Each output is null or has room.
    unsafe {
        guarded(error, || {
            let (output, rows) = object(statement)?.execute(!out.is_null())?;
            write_count(rows_affected, rows);
            if out.is_null() { Ok(()) } else { write_stream(out, || Ok(output)) }
        })
    }
}

pub(super) unsafe extern "C" fn schema(
    statement: *mut FFI_AdbcStatement,
    out: *mut FFI_ArrowSchema,
    error: *mut FFI_AdbcError,
) -> AdbcStatusCode {
    // SAFETY: `adbc.h` asks for a valid handle and error, and for room for a schema.
    unsafe { guarded(error, || write_schema(out, &*object(statement)?.schema()?)) }
}

pub(super) unsafe extern "C" fn partitions(
    statement: *mut FFI_AdbcStatement,
    schema_out: *mut FFI_ArrowSchema,
    out: *mut FFI_AdbcPartitions,
    rows_affected: *mut i64,
    error: *mut FFI_AdbcError,
) -> AdbcStatusCode {
    // SAFETY: `adbc.h` asks for a valid handle and error. Each output is null or has room.
    unsafe {
        guarded(error, || {
            let (out, ((schema, descriptors), rows)) = (required(out)?, object(statement)?.partitions()?);
            if !schema_out.is_null() {
                write_schema(schema_out, &schema)?;
            }
            out.write(descriptors.into());
            write_count(rows_affected, rows);
            Ok(())
        })
    }
}

/// # Safety
///
/// `out` is null, or has room for a count.
unsafe fn write_count(out: *mut i64, rows: Option<u64>) {
    if !out.is_null() {
        // SAFETY: `out` is not null, so it has room.
        unsafe { out.write(rows.and_then(|rows| rows.try_into().ok()).unwrap_or(-1)) };
    }
}
