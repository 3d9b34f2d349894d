//! The getters and setters of options, for any kind of object.

use std::ffi::c_char;
use std::ptr;
use std::str::FromStr;

use adbc_core::error::AdbcStatusCode;
use adbc_ffi::FFI_AdbcError;

use super::boundary::{Handle, c_string, guarded, items, maybe_text, object, required, text, utf8};
use crate::error::{Result, error};
use crate::options::Options;

pub(super) unsafe extern "C" fn set<H: Handle>(
    handle: *mut H,
    key: *const c_char,
    value: *const c_char,
    error: *mut FFI_AdbcError,
) -> AdbcStatusCode {
    // SAFETY: `adbc.h` asks for a valid handle and error, and for C strings.
    unsafe { guarded(error, || object(handle)?.set(text(key)?, maybe_text(value)?)) }
}

pub(super) unsafe extern "C" fn set_bytes<H: Handle>(
    handle: *mut H,
    key: *const c_char,
    value: *const u8,
    len: usize,
    error: *mut FFI_AdbcError,
) -> AdbcStatusCode {
    // SAFETY: as in `set`, and `value` has `len` bytes.
    unsafe { guarded(error, || object(handle)?.set(text(key)?, Some(utf8(items(value, len)?)?))) }
}

pub(super) unsafe extern "C" fn set_number<H: Handle, N: ToString>(
    handle: *mut H,
    key: *const c_char,
    value: N,
    error: *mut FFI_AdbcError,
) -> AdbcStatusCode {
    // SAFETY: as in `set`.
    unsafe { guarded(error, || object(handle)?.set(text(key)?, Some(&value.to_string()))) }
}

pub(super) unsafe extern "C" fn get<H: Handle>(
    handle: *mut H,
    key: *const c_char,
    out: *mut c_char,
    len: *mut usize,
    error: *mut FFI_AdbcError,
) -> AdbcStatusCode {
    // SAFETY: as in `set`, and `out` has the room that `len` states.
    unsafe { guarded(error, || copy(c_string(&value(handle, key)?).as_bytes_with_nul(), out.cast(), len)) }
}

pub(super) unsafe extern "C" fn get_bytes<H: Handle>(
    handle: *mut H,
    key: *const c_char,
    out: *mut u8,
    len: *mut usize,
    error: *mut FFI_AdbcError,
) -> AdbcStatusCode {
    // SAFETY: as in `get`.
    unsafe { guarded(error, || copy(value(handle, key)?.as_bytes(), out, len)) }
}

pub(super) unsafe extern "C" fn get_number<H: Handle, N: FromStr>(
    handle: *mut H,
    key: *const c_char,
    out: *mut N,
    error: *mut FFI_AdbcError,
) -> AdbcStatusCode {
    // SAFETY: as in `set`, and `out` has room for the number.
    unsafe {
        guarded(error, || {
            let (name, number) = (text(key)?, value(handle, key)?.parse());
            required(out)?.write(number.map_err(|_| error!(NotFound, "the option `{name}` is not such a number"))?);
            Ok(())
        })
    }
}

/// # Safety
///
/// As for [`object`] and [`text`].
unsafe fn value<H: Handle>(handle: *mut H, key: *const c_char) -> Result<String> {
    // SAFETY: this function asks what these two do.
    let (object, key) = unsafe { (object(handle)?, text(key)?) };
    object.get(key).ok_or_else(|| error!(NotFound, "the option `{key}` is unknown, unset or secret"))
}

/// Writes nothing if there is too little room. Either way `len` becomes the room that is needed.
///
/// # Safety
///
/// Each pointer is null or valid, and `out` has room for `*len` bytes.
unsafe fn copy(bytes: &[u8], out: *mut u8, len: *mut usize) -> Result<()> {
    // SAFETY: neither pointer is null, and the bytes are copied only if they fit the room that `len` stated.
    unsafe {
        if required(len)?.replace(bytes.len()) >= bytes.len() && !bytes.is_empty() {
            ptr::copy_nonoverlapping(bytes.as_ptr(), required(out)?, bytes.len());
        }
    }
    Ok(())
}
