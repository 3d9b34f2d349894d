//! Pointers on their way in, and errors and panics on their way out.

use std::ffi::{CStr, CString, c_char, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::{process, ptr, slice};

use adbc_core::constants::{ADBC_ERROR_VENDOR_CODE_PRIVATE_DATA, ADBC_STATUS_OK};
use adbc_core::error::AdbcStatusCode;
use adbc_ffi::{FFI_AdbcConnection, FFI_AdbcDatabase, FFI_AdbcError, FFI_AdbcStatement};
use arrowhouse::arrow::datatypes::Schema;
use arrowhouse::arrow::ffi::FFI_ArrowSchema;

use crate::connection::Connection;
use crate::database::Database;
use crate::error::{Error, Result, bail, error};
use crate::options::Options;
use crate::statement::Statement;

/// Runs `work`, and makes a panic its error.
pub(super) fn caught<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let cause = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        bail!(Internal, "the driver panicked: {}", cause.unwrap_or("no reason given"))
    })
}

/// # Safety
///
/// `out` is null, or points to an initialized error.
pub(super) unsafe fn guarded(out: *mut FFI_AdbcError, work: impl FnOnce() -> Result<()>) -> AdbcStatusCode {
    let Err(error) = caught(work) else { return ADBC_STATUS_OK };
    if !out.is_null() {
        // SAFETY: `out` is not null, so it points to an initialized error.
        unsafe { write_error(out, &error) };
    }
    error.0.status.into()
}

/// Touches only the fields that ADBC 1.0.0 has, since the caller's struct may end there.
///
/// # Safety
///
/// `out` points to an initialized error.
pub(super) unsafe fn write_error(out: *mut FFI_AdbcError, Error(error): &Error) {
    // SAFETY: `out` is an initialized error, whose own `release` frees what it held.
    unsafe {
        let is_extended = (*out).vendor_code == ADBC_ERROR_VENDOR_CODE_PRIVATE_DATA;
        if let Some(release) = (*out).release {
            release(out);
        }
        (*out).message = c_string(&error.message).into_raw();
        (*out).vendor_code = match error.vendor_code {
            0 if is_extended => ADBC_ERROR_VENDOR_CODE_PRIVATE_DATA,
            code => code,
        };
        (*out).sqlstate = error.sqlstate;
        (*out).release = Some(release_error);
    }
}

unsafe extern "C" fn release_error(error: *mut FFI_AdbcError) {
    // SAFETY: only `write_error` sets this function, with a message from `into_raw`. Taking `release` frees it once.
    unsafe {
        if !error.is_null() && (*error).release.take().is_some() {
            drop(CString::from_raw(ptr::replace(&raw mut (*error).message, ptr::null_mut())));
        }
    }
}

pub(super) fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "\\0")).unwrap_or_default()
}

pub(super) fn required<T>(pointer: *mut T) -> Result<*mut T> {
    if pointer.is_null() { Err(error!(InvalidArguments, "a pointer that is required is null")) } else { Ok(pointer) }
}

/// # Safety
///
/// `text` is null, or a C string that lasts for `'a`.
pub(super) unsafe fn text<'a>(text: *const c_char) -> Result<&'a str> {
    // SAFETY: the pointer is not null, so it is a C string.
    utf8(unsafe { CStr::from_ptr(required(text.cast_mut())?) }.to_bytes())
}

/// # Safety
///
/// As for [`text`].
pub(super) unsafe fn maybe_text<'a>(pointer: *const c_char) -> Result<Option<&'a str>> {
    // SAFETY: this function asks what `text` does.
    (!pointer.is_null()).then(|| unsafe { text(pointer) }).transpose()
}

pub(super) fn utf8(bytes: &[u8]) -> Result<&str> {
    str::from_utf8(bytes).map_err(|_| error!(InvalidArguments, "a string is not UTF-8"))
}

/// # Safety
///
/// `first` is null, or points to `len` values that last for `'a`.
pub(super) unsafe fn items<'a, T>(first: *const T, len: usize) -> Result<&'a [T]> {
    // SAFETY: the pointer is not null, so it has `len` values.
    Ok(if len == 0 { &[] } else { unsafe { slice::from_raw_parts(required(first.cast_mut())?, len) } })
}

/// # Safety
///
/// `out` is null, or has room for a schema.
pub(super) unsafe fn write_schema(out: *mut FFI_ArrowSchema, schema: &Schema) -> Result<()> {
    // Arrow panics on these.
    if let Some(field) = schema.flattened_fields().into_iter().find(|field| field.name().contains('\0')) {
        bail!(
            InvalidData,
            "the name of the column `{}` has a NUL, which C cannot take; give it an alias",
            field.name()
        );
    }
    // SAFETY: `out` is not null, so it has room. `write` does not drop what was there.
    unsafe { required(out)?.write(schema.try_into()?) };
    Ok(())
}

/// Something that belongs to the process that made it. A child of `fork` lacks its threads, and shares its sockets.
pub(super) struct Owned<T> {
    value: Option<Arc<T>>,
    process: u32,
}

impl<T> Owned<T> {
    pub(super) fn new(value: Arc<T>) -> Self {
        Self { value: Some(value), process: process::id() }
    }

    pub(super) fn get(&self) -> Result<Arc<T>> {
        let value = self.value.clone().filter(|_| self.process == process::id());
        value.ok_or_else(|| error!(InvalidState, "this was opened before a fork; open a new database in this process"))
    }
}

impl<T> Drop for Owned<T> {
    fn drop(&mut self) {
        if self.process != process::id() {
            std::mem::forget(self.value.take());
        }
    }
}

/// A struct whose first field is `private_data`.
pub(super) trait Handle {
    type Object: Options;
}

impl Handle for FFI_AdbcDatabase {
    type Object = Database;
}

impl Handle for FFI_AdbcConnection {
    type Object = Connection;
}

impl Handle for FFI_AdbcStatement {
    type Object = Statement;
}

fn slot<H: Handle>(handle: *mut H) -> Result<*mut *mut c_void> {
    Ok(required(handle)?.cast())
}

/// # Safety
///
/// `handle` is null, or points to its struct.
pub(super) unsafe fn store<H: Handle>(handle: *mut H, object: Arc<H::Object>) -> Result<()> {
    // SAFETY: the handle is not null, and starts with `private_data`.
    unsafe { slot(handle)?.write(Box::into_raw(Box::new(Owned::new(object))).cast()) };
    Ok(())
}

/// # Safety
///
/// `handle` is null, or points to its struct, which is zeroed or has been passed to [`store`].
pub(super) unsafe fn object<H: Handle>(handle: *mut H) -> Result<Arc<H::Object>> {
    // SAFETY: `private_data` is null, or the box that `store` left for this kind of handle.
    unsafe { slot(handle)?.read().cast::<Owned<H::Object>>().as_ref() }.ok_or_else(missing)?.get()
}

pub(super) unsafe extern "C" fn release<H: Handle>(handle: *mut H, error: *mut FFI_AdbcError) -> AdbcStatusCode {
    // SAFETY: `private_data` is null or the box from `store`, and the null that replaces it frees the box once.
    unsafe {
        guarded(error, || {
            let owned = required(slot(handle)?.replace(ptr::null_mut())).map_err(|_| missing())?;
            drop(Box::from_raw(owned.cast::<Owned<H::Object>>()));
            Ok(())
        })
    }
}

fn missing() -> Error {
    error!(InvalidState, "the object was never made, or is released already")
}
