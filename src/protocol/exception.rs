//! Exception. Old servers chain its causes behind it.
//!
//! ```text
//! i32 code | str name | str message | str stack trace | u8 has nested | [exception]
//! ```

use crate::bytes::Cursor;
use crate::limits::within;
use crate::{Error, Limits, Result};

pub(super) fn read(bytes: &mut Cursor<'_>, limits: &Limits) -> Result<Error> {
    let (code, mut messages, mut nested) = read_one(bytes)?;
    let mut count = 1;
    while nested {
        count += 1;
        within(count, limits.max_list_entries, "max_list_entries")?;
        let (_, cause, more) = read_one(bytes)?;
        messages.extend(["; caused by: ", &cause]);
        nested = more;
    }
    Ok(Error::server(code, messages))
}

fn read_one(bytes: &mut Cursor<'_>) -> Result<(i32, String, bool)> {
    let code = i32::from_le_bytes(bytes.array()?);
    let (name, message, _stack_trace) = (bytes.message()?, bytes.message()?, bytes.string()?);
    let message = message.strip_prefix(&format!("{name}: ")).unwrap_or(&message);
    Ok((code, message.trim_end().trim_end_matches('.').to_owned(), bytes.u8()? != 0))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bytes::Put;

    #[test]
    fn causes_are_chained_up_to_a_limit() {
        let mut bytes = Vec::new();
        for (code, message, nested) in [(60_i32, "DB::Exception: outer.", 1), (1, "inner", 0)] {
            bytes.put(&code.to_le_bytes());
            ["DB::Exception", message, "trace"].iter().for_each(|text| bytes.put_string(text));
            bytes.put_u8(nested);
        }
        let error = read(&mut Cursor::new(&bytes), &Limits::default()).unwrap();
        assert_eq!(error.to_string(), "ClickHouse error 60: outer; caused by: inner");
        assert!(read(&mut Cursor::new(&bytes), &Limits { max_list_entries: 1, ..Limits::default() }).is_err());
        assert!((0..bytes.len()).all(|len| read(&mut Cursor::new(&bytes[..len]), &Limits::default()).is_err()));
    }
}
