//! The native module of the Python package. Its Python half has the types and the documentation.
//!
//! No call here waits for a server. Each returns a [`task::Task`], on which the Python half waits or awaits.

mod capsule;
mod client;
mod copy;
mod error;
mod export;
mod insert;
mod keywords;
mod local_server;
mod meter;
mod numpy;
mod objects;
mod parts;
mod process;
mod query;
mod rows;
#[cfg(feature = "datafusion")]
mod sql;
mod stream;
mod summary;
mod task;
mod value;

// The wheel is an ADBC driver too.
use adbc_driver_arrowhouse as _;

#[pyo3::pymodule]
mod _native {
    #[cfg(feature = "datafusion")]
    #[pymodule_export]
    use crate::sql::{scan, sql};
    #[pymodule_export]
    use crate::{
        capsule::{Batches, copied},
        client::{Client, connect},
        copy::copy,
        export::export,
        insert::{insert, load},
        local_server::{Server, start_server},
        meter::Meter,
        parts::{Feed, Part, inferred},
        process::clean_up,
        query::query,
        stream::{Cursor, Stream},
        task::Task,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
