//! The functions of `adbc.h`.
//!
//! They use the structs of `adbc_ffi`, but not its exporter. That one drops the server's code from an error, gives a
//! stream's error no status, counts no rows beside a result, lets `GetOption` wait for a running query, and after one
//! panic fails every later call in the process.
//!
//! Each function trusts its caller to pass what `adbc.h` asks for, but checks for null pointers.

mod boundary;
mod connection;
mod options;
mod statement;
mod stream;

use std::ffi::{c_char, c_int, c_void};
use std::mem::{ManuallyDrop, offset_of};
use std::path::Path;
use std::ptr;
use std::sync::Arc;

use adbc_core::constants::{ADBC_VERSION_1_0_0, ADBC_VERSION_1_1_0};
use adbc_core::error::AdbcStatusCode;
use adbc_ffi::{
    FFI_AdbcConnection, FFI_AdbcDatabase, FFI_AdbcDriver, FFI_AdbcError, FFI_AdbcErrorDetail, FFI_AdbcStatement,
};

use self::boundary::{Handle, guarded, maybe_text, object, release, required, store, text};
use crate::error::{bail, error};

/// Fills in the table of functions for ADBC 1.0.0 or 1.1.0.
///
/// # Safety
///
/// `driver` points to an `AdbcDriver` of that version, and `error` is null or points to an initialized `AdbcError`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn AdbcDriverArrowhouseInit(
    version: c_int,
    driver: *mut c_void,
    error: *mut FFI_AdbcError,
) -> AdbcStatusCode {
    // SAFETY: `size` is that of the caller's version of the table, whose fields are the first of ours.
    unsafe {
        guarded(error, || {
            let size = match version {
                ADBC_VERSION_1_0_0 => offset_of!(FFI_AdbcDriver, ErrorGetDetailCount),
                ADBC_VERSION_1_1_0 => size_of::<FFI_AdbcDriver>(),
                _ => bail!(NotImplemented, "this driver has ADBC 1.0.0 and 1.1.0, and not {version}"),
            };
            let table = ManuallyDrop::new(table());
            ptr::copy_nonoverlapping(ptr::from_ref(&table).cast::<u8>(), required(driver)?.cast(), size);
            Ok(())
        })
    }
}

/// The name that a driver manager falls back on.
///
/// # Safety
///
/// As for [`AdbcDriverArrowhouseInit`].
#[unsafe(no_mangle)]
pub unsafe extern "C" fn AdbcDriverInit(
    version: c_int,
    driver: *mut c_void,
    error: *mut FFI_AdbcError,
) -> AdbcStatusCode {
    // SAFETY: both functions ask the same of their caller.
    unsafe { AdbcDriverArrowhouseInit(version, driver, error) }
}

/// [`install_manifest`](crate::install_manifest) for other languages. It leaves the manifest's path in `report`, or else
/// the error, cut to `capacity` bytes with the NUL.
///
/// # Safety
///
/// `library` is a C string, `folder` is one or null, and `report` has room for `capacity` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn AdbcDriverArrowhouseInstall(
    library: *const c_char,
    folder: *const c_char,
    report: *mut c_char,
    capacity: usize,
) -> AdbcStatusCode {
    // SAFETY: the strings are C strings, and the message is cut to leave `report` room for the NUL.
    unsafe {
        guarded(ptr::null_mut(), || {
            let install = || {
                let manifest = crate::install_manifest(Path::new(text(library)?), maybe_text(folder)?.map(Path::new));
                manifest.map(|path| path.display().to_string()).map_err(|cause| error!(IO, "{cause}"))
            };
            let outcome: crate::error::Result<_> = install();
            let message = outcome.as_ref().unwrap_or_else(|error| &error.0.message);
            if let Some(room) = capacity.checked_sub(1) {
                let len = message.len().min(room);
                ptr::copy_nonoverlapping(message.as_ptr().cast(), required(report)?, len);
                report.add(len).write(0);
            }
            outcome.map(drop)
        })
    }
}

fn table() -> FFI_AdbcDriver {
    FFI_AdbcDriver {
        private_data: ptr::null_mut(),
        private_manager: ptr::null(),
        release: Some(release_driver),
        ErrorGetDetailCount: Some(detail_count),
        ErrorGetDetail: Some(detail),
        ErrorFromArrayStream: Some(stream::error),

        DatabaseNew: Some(new::<FFI_AdbcDatabase>),
        DatabaseInit: Some(init_database),
        DatabaseRelease: Some(release::<FFI_AdbcDatabase>),
        DatabaseGetOption: Some(options::get::<FFI_AdbcDatabase>),
        DatabaseGetOptionBytes: Some(options::get_bytes::<FFI_AdbcDatabase>),
        DatabaseGetOptionDouble: Some(options::get_number::<FFI_AdbcDatabase, f64>),
        DatabaseGetOptionInt: Some(options::get_number::<FFI_AdbcDatabase, i64>),
        DatabaseSetOption: Some(options::set::<FFI_AdbcDatabase>),
        DatabaseSetOptionBytes: Some(options::set_bytes::<FFI_AdbcDatabase>),
        DatabaseSetOptionDouble: Some(options::set_number::<FFI_AdbcDatabase, f64>),
        DatabaseSetOptionInt: Some(options::set_number::<FFI_AdbcDatabase, i64>),

        ConnectionNew: Some(new::<FFI_AdbcConnection>),
        ConnectionInit: Some(connection::init),
        ConnectionRelease: Some(release::<FFI_AdbcConnection>),
        ConnectionCancel: Some(connection::cancel),
        ConnectionCommit: Some(connection::end_transaction),
        ConnectionRollback: Some(connection::end_transaction),
        ConnectionGetInfo: Some(connection::info),
        ConnectionGetObjects: Some(connection::objects),
        ConnectionGetTableSchema: Some(connection::table_schema),
        ConnectionGetTableTypes: Some(connection::table_types),
        ConnectionGetStatistics: Some(connection::statistics),
        ConnectionGetStatisticNames: Some(connection::statistic_names),
        ConnectionReadPartition: Some(connection::read_partition),
        ConnectionGetOption: Some(options::get::<FFI_AdbcConnection>),
        ConnectionGetOptionBytes: Some(options::get_bytes::<FFI_AdbcConnection>),
        ConnectionGetOptionDouble: Some(options::get_number::<FFI_AdbcConnection, f64>),
        ConnectionGetOptionInt: Some(options::get_number::<FFI_AdbcConnection, i64>),
        ConnectionSetOption: Some(options::set::<FFI_AdbcConnection>),
        ConnectionSetOptionBytes: Some(options::set_bytes::<FFI_AdbcConnection>),
        ConnectionSetOptionDouble: Some(options::set_number::<FFI_AdbcConnection, f64>),
        ConnectionSetOptionInt: Some(options::set_number::<FFI_AdbcConnection, i64>),

        StatementNew: Some(statement::new),
        StatementRelease: Some(release::<FFI_AdbcStatement>),
        StatementCancel: Some(statement::cancel),
        StatementSetSqlQuery: Some(statement::set_sql),
        StatementSetSubstraitPlan: Some(statement::set_plan),
        StatementPrepare: Some(statement::prepare),
        StatementGetParameterSchema: Some(statement::parameter_schema),
        StatementBind: Some(statement::bind),
        StatementBindStream: Some(statement::bind_stream),
        StatementExecuteQuery: Some(statement::execute),
        StatementExecuteSchema: Some(statement::schema),
        StatementExecutePartitions: Some(statement::partitions),
        StatementGetOption: Some(options::get::<FFI_AdbcStatement>),
        StatementGetOptionBytes: Some(options::get_bytes::<FFI_AdbcStatement>),
        StatementGetOptionDouble: Some(options::get_number::<FFI_AdbcStatement, f64>),
        StatementGetOptionInt: Some(options::get_number::<FFI_AdbcStatement, i64>),
        StatementSetOption: Some(options::set::<FFI_AdbcStatement>),
        StatementSetOptionBytes: Some(options::set_bytes::<FFI_AdbcStatement>),
        StatementSetOptionDouble: Some(options::set_number::<FFI_AdbcStatement, f64>),
        StatementSetOptionInt: Some(options::set_number::<FFI_AdbcStatement, i64>),
    }
}

unsafe extern "C" fn release_driver(driver: *mut FFI_AdbcDriver, error: *mut FFI_AdbcError) -> AdbcStatusCode {
    // SAFETY: `driver` is the table that was filled in, and `error` is null or initialized.
    unsafe {
        guarded(error, || {
            (*required(driver)?).release.take().map(drop).ok_or_else(|| error!(InvalidState, "it is released already"))
        })
    }
}

/// An error has either details or a vendor's code, and ours has the code.
extern "C" fn detail_count(_: *const FFI_AdbcError) -> c_int {
    0
}

extern "C" fn detail(_: *const FFI_AdbcError, _: c_int) -> FFI_AdbcErrorDetail {
    FFI_AdbcErrorDetail::default()
}

unsafe extern "C" fn new<H: Handle<Object: Default>>(handle: *mut H, error: *mut FFI_AdbcError) -> AdbcStatusCode {
    // SAFETY: `adbc.h` asks for a valid handle and error.
    unsafe { guarded(error, || store(handle, Arc::default())) }
}

unsafe extern "C" fn init_database(database: *mut FFI_AdbcDatabase, error: *mut FFI_AdbcError) -> AdbcStatusCode {
    // SAFETY: `adbc.h` asks for a valid handle and error.
    unsafe { guarded(error, || object(database)?.init()) }
}
