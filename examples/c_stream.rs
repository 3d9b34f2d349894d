//! Hands a result to another Arrow library through the C stream interface, without a copy.
//!
//! ```text
//! cargo run --example c_stream -- clickhouse://localhost 'SELECT * FROM events'
//! ```

use arrowhouse::BoxError;
use arrowhouse::arrow::ffi_stream::{ArrowArrayStreamReader, FFI_ArrowArrayStream};
use arrowhouse::blocking::Client;

fn main() -> Result<(), BoxError> {
    let [_, url, sql] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("give a server's URL and a query".into());
    };
    let stream = FFI_ArrowArrayStream::new(Box::new(Client::connect(url)?.query(sql)?));

    // `stream` is C's `struct ArrowArrayStream`, whose address pyarrow, Polars and DuckDB take. Here Arrow itself does.
    for batch in ArrowArrayStreamReader::try_new(stream)? {
        println!("received {} rows", batch?.num_rows());
    }
    Ok(())
}
