//! A result as an `ArrowArrayStream` whose errors keep their status and their code.

use std::ffi::{CString, c_char, c_int};
use std::ptr;
use std::sync::Arc;

use adbc_core::constants::ADBC_STATUS_OK;
use adbc_core::error::{AdbcStatusCode, Status};
use adbc_ffi::FFI_AdbcError;
use arrowhouse::arrow::array::{Array, StructArray};
use arrowhouse::arrow::ffi::{FFI_ArrowArray, FFI_ArrowSchema};
use arrowhouse::arrow::ffi_stream::FFI_ArrowArrayStream;

use super::boundary::{Owned, c_string, caught, required, write_error, write_schema};
use crate::error::{Error, Result};
use crate::output::Output;

struct Stream {
    output: Owned<Output>,
    failure: Option<(Error, CString)>,
    /// The failure as `AdbcErrorFromArrayStream` lends it out.
    lent: FFI_AdbcError,
}

/// Checks `out` before it runs `work`, which may have effects.
///
/// # Safety
///
/// `out` is null, or has room for a stream.
pub(super) unsafe fn write_stream(
    out: *mut FFI_ArrowArrayStream,
    work: impl FnOnce() -> Result<Arc<Output>>,
) -> Result<()> {
    let out = required(out)?;
    let stream = Stream { output: Owned::new(work()?), failure: None, lent: FFI_AdbcError::default() };
    // SAFETY: `out` is not null, so it has room. `write` does not drop what was there.
    unsafe {
        out.write(FFI_ArrowArrayStream {
            get_schema: Some(get_schema),
            get_next: Some(get_next),
            get_last_error: Some(get_last_error),
            release: Some(release),
            private_data: Box::into_raw(Box::new(stream)).cast(),
        });
    }
    Ok(())
}

/// # Safety
///
/// `stream` is null or comes from [`write_stream`], and nothing else uses it during `'a`.
unsafe fn own<'a>(stream: *mut FFI_ArrowArrayStream) -> Option<&'a mut Stream> {
    // SAFETY: `private_data` is the box from `write_stream`, or null after `release`.
    unsafe { stream.as_ref()?.private_data.cast::<Stream>().as_mut() }
}

/// Returns an `errno`. A stream that has failed stays so.
///
/// # Safety
///
/// As for [`own`].
unsafe fn step(stream: *mut FFI_ArrowArrayStream, work: impl FnOnce(&Output) -> Result<()>) -> c_int {
    // SAFETY: this function asks what `own` does.
    let Some(stream) = (unsafe { own(stream) }) else { return libc::EINVAL };
    let Err(error) = caught(|| work(&*stream.output.get()?)) else { return 0 };
    let _ = caught(|| stream.output.get().map(|output| output.fail(error.clone())));
    let (status, message) = (error.0.status, c_string(&error.0.message));
    stream.failure = Some((error, message));
    match status {
        Status::Cancelled => libc::ECANCELED,
        Status::Timeout => libc::ETIMEDOUT,
        Status::NotImplemented => libc::ENOSYS,
        Status::InvalidArguments | Status::InvalidState | Status::InvalidData => libc::EINVAL,
        _ => libc::EIO,
    }
}

unsafe extern "C" fn get_schema(stream: *mut FFI_ArrowArrayStream, out: *mut FFI_ArrowSchema) -> c_int {
    // SAFETY: only our streams have this callback, their calls never overlap, and `out` has room for a schema.
    unsafe { step(stream, |output| write_schema(out, &output.schema)) }
}

unsafe extern "C" fn get_next(stream: *mut FFI_ArrowArrayStream, out: *mut FFI_ArrowArray) -> c_int {
    // SAFETY: as in `get_schema`, with room for an array.
    unsafe {
        step(stream, |output| {
            let (out, batch) = (required(out)?, output.next()?);
            out.write(
                batch.map_or_else(FFI_ArrowArray::empty, |it| FFI_ArrowArray::new(&StructArray::from(it).into_data())),
            );
            Ok(())
        })
    }
}

unsafe extern "C" fn get_last_error(stream: *mut FFI_ArrowArrayStream) -> *const c_char {
    // SAFETY: only our streams have this callback, and the text lasts until their next call.
    unsafe { own(stream) }.and_then(|stream| stream.failure.as_ref()).map_or(ptr::null(), |(_, text)| text.as_ptr())
}

unsafe extern "C" fn release(stream: *mut FFI_ArrowArrayStream) {
    // SAFETY: the caller passes null, or the stream that has this callback.
    if let Some(stream) = unsafe { stream.as_mut() }
        && stream.release.take().is_some()
    {
        let own = std::mem::replace(&mut stream.private_data, ptr::null_mut());
        let _ = caught(|| {
            // SAFETY: it is the box from `write_stream`, and taking `release` frees it once.
            drop(unsafe { Box::from_raw(own.cast::<Stream>()) });
            Ok(())
        });
    }
}

pub(super) unsafe extern "C" fn error(
    stream: *mut FFI_ArrowArrayStream,
    status: *mut AdbcStatusCode,
) -> *const FFI_AdbcError {
    // SAFETY: `stream` and `status` are null or valid, and `private_data` is read only if `release` shows it to be
    // ours.
    unsafe {
        let is_ours = stream
            .as_ref()
            .and_then(|stream| stream.release)
            .is_some_and(|theirs| ptr::fn_addr_eq(theirs, release as unsafe extern "C" fn(*mut FFI_ArrowArrayStream)));
        let Some(Stream { failure, lent, .. }) = is_ours.then(|| own(stream)).flatten() else { return ptr::null() };
        if let Some(status) = status.as_mut() {
            *status = failure.as_ref().map_or(ADBC_STATUS_OK, |(error, _)| error.0.status.into());
        }
        // It is written each time, since some callers release it.
        failure.iter().for_each(|(error, _)| write_error(lent, error));
        lent
    }
}
