//! The functions of a connection.

use std::ffi::{c_char, c_int};

use adbc_core::error::{AdbcStatusCode, Status};
use adbc_core::options::ObjectDepth;
use adbc_ffi::{FFI_AdbcConnection, FFI_AdbcDatabase, FFI_AdbcError};
use arrowhouse::arrow::array::RecordBatch;
use arrowhouse::arrow::ffi::FFI_ArrowSchema;
use arrowhouse::arrow::ffi_stream::FFI_ArrowArrayStream;

use super::boundary::{guarded, items, maybe_text, object, text, write_schema};
use super::stream::write_stream;
use crate::connection::Connection;
use crate::error::{Error, Result};
use crate::metadata::{self, Filter};
use crate::output::Output;

pub(super) unsafe extern "C" fn init(
    connection: *mut FFI_AdbcConnection,
    database: *mut FFI_AdbcDatabase,
    error: *mut FFI_AdbcError,
) -> AdbcStatusCode {
    // SAFETY: `adbc.h` asks for valid handles and a valid error.
    unsafe { guarded(error, || object(connection)?.init(&*object(database)?)) }
}

pub(super) unsafe extern "C" fn cancel(
    connection: *mut FFI_AdbcConnection,
    error: *mut FFI_AdbcError,
) -> AdbcStatusCode {
    // SAFETY: `adbc.h` asks for a valid handle and error.
    unsafe { guarded(error, || object(connection)?.operations.cancel()) }
}

pub(super) unsafe extern "C" fn end_transaction(
    connection: *mut FFI_AdbcConnection,
    error: *mut FFI_AdbcError,
) -> AdbcStatusCode {
    // SAFETY: `adbc.h` asks for a valid handle and error.
    unsafe { guarded(error, || object(connection)?.end_transaction()) }
}

pub(super) unsafe extern "C" fn read_partition(
    connection: *mut FFI_AdbcConnection,
    descriptor: *const u8,
    len: usize,
    out: *mut FFI_ArrowArrayStream,
    error: *mut FFI_AdbcError,
) -> AdbcStatusCode {
    // SAFETY: `adbc.h` asks for a valid handle and error, `len` bytes of descriptor, and room for a stream.
    unsafe { guarded(error, || write_stream(out, || object(connection)?.read_partition(items(descriptor, len)?))) }
}

pub(super) unsafe extern "C" fn table_schema(
    connection: *mut FFI_AdbcConnection,
    catalog: *const c_char,
    database: *const c_char,
    table: *const c_char,
    out: *mut FFI_ArrowSchema,
    error: *mut FFI_AdbcError,
) -> AdbcStatusCode {
    // SAFETY: `adbc.h` asks for a valid handle and error, C strings, and room for a schema.
    unsafe {
        guarded(error, || {
            let schema = object(connection)?.table_schema(maybe_text(catalog)?, maybe_text(database)?, text(table)?)?;
            write_schema(out, &schema)
        })
    }
}

/// For a call whose result is one batch.
///
/// # Safety
///
/// As for [`object`], [`write_stream`] and [`guarded`].
unsafe fn answer(
    connection: *mut FFI_AdbcConnection,
    out: *mut FFI_ArrowArrayStream,
    error: *mut FFI_AdbcError,
    ask: impl FnOnce(&Connection) -> Result<RecordBatch>,
) -> AdbcStatusCode {
    // SAFETY: this function asks what these three do.
    unsafe { guarded(error, || write_stream(out, || ask(&*object(connection)?).map(Output::of))) }
}

/// # Safety
///
/// As for [`maybe_text`].
unsafe fn filter<'a>(catalog: *const c_char, database: *const c_char, table: *const c_char) -> Result<Filter<'a>> {
    // SAFETY: this function asks what `maybe_text` does.
    unsafe { Ok(Filter { catalog: maybe_text(catalog)?, database: maybe_text(database)?, table: maybe_text(table)? }) }
}

pub(super) unsafe extern "C" fn info(
    connection: *mut FFI_AdbcConnection,
    codes: *const u32,
    len: usize,
    out: *mut FFI_ArrowArrayStream,
    error: *mut FFI_AdbcError,
) -> AdbcStatusCode {
    // SAFETY: `adbc.h` asks what `answer` does, and for `len` codes.
    unsafe {
        answer(connection, out, error, |own| own.info((!codes.is_null()).then(|| items(codes, len)).transpose()?))
    }
}

pub(super) unsafe extern "C" fn objects(
    connection: *mut FFI_AdbcConnection,
    depth: c_int,
    catalog: *const c_char,
    database: *const c_char,
    table: *const c_char,
    types: *const *const c_char,
    column: *const c_char,
    out: *mut FFI_ArrowArrayStream,
    error: *mut FFI_AdbcError,
) -> AdbcStatusCode {
    // SAFETY: `adbc.h` asks what `answer` and `filter` do. `types` is read only up to the null that ends it.
    unsafe {
        answer(connection, out, error, |own| {
            let depth =
                ObjectDepth::try_from(depth).map_err(|it| Error::from(it).with_status(Status::InvalidArguments))?;
            let listed =
                || (0..).map_while(|at| maybe_text(types.add(at).read()).transpose()).collect::<Result<Vec<_>>>();
            let types = (!types.is_null()).then(listed).transpose()?;
            own.objects(depth, &filter(catalog, database, table)?, types.as_deref(), maybe_text(column)?)
        })
    }
}

pub(super) unsafe extern "C" fn table_types(
    connection: *mut FFI_AdbcConnection,
    out: *mut FFI_ArrowArrayStream,
    error: *mut FFI_AdbcError,
) -> AdbcStatusCode {
    // SAFETY: `adbc.h` asks what `answer` does.
    unsafe { answer(connection, out, error, |own| own.session().and(metadata::table_types())) }
}

pub(super) unsafe extern "C" fn statistics(
    connection: *mut FFI_AdbcConnection,
    catalog: *const c_char,
    database: *const c_char,
    table: *const c_char,
    approximate: c_char,
    out: *mut FFI_ArrowArrayStream,
    error: *mut FFI_AdbcError,
) -> AdbcStatusCode {
    // SAFETY: `adbc.h` asks what `answer` and `filter` do.
    unsafe {
        answer(connection, out, error, |own| own.statistics(&filter(catalog, database, table)?, approximate != 0))
    }
}

pub(super) unsafe extern "C" fn statistic_names(
    connection: *mut FFI_AdbcConnection,
    out: *mut FFI_ArrowArrayStream,
    error: *mut FFI_AdbcError,
) -> AdbcStatusCode {
    // SAFETY: `adbc.h` asks what `answer` does.
    unsafe { answer(connection, out, error, |own| own.session().and(metadata::statistic_names())) }
}
