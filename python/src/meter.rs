//! How far some work has come. Python asks while it waits, so the runtime never calls into it.

use std::sync::{Arc, Mutex};

use pyo3::prelude::*;

use crate::task::lock;

#[derive(Clone, Copy, Default, IntoPyObject)]
pub struct Reading {
    pub rows: u64,
    pub total_rows: u64,
    pub bytes: u64,
    pub total_bytes: u64,
}

impl From<arrowhouse::Progress> for Reading {
    fn from(now: arrowhouse::Progress) -> Self {
        Self { rows: now.read_rows, total_rows: now.total_rows, bytes: now.read_bytes, total_bytes: now.total_bytes }
    }
}

type Gauge = Box<dyn Fn() -> Reading + Send>;

#[pyclass(frozen, from_py_object, module = "arrowhouse._native")]
#[derive(Clone, Default)]
pub struct Meter(Arc<Mutex<Option<Gauge>>>);

impl Meter {
    pub fn follow(&self, gauge: impl Fn() -> Reading + Send + 'static) {
        *lock(&self.0) = Some(Box::new(gauge));
    }

    pub fn set(&self, reading: Reading) {
        self.follow(move || reading);
    }
}

#[pymethods]
impl Meter {
    #[new]
    fn new() -> Self {
        Self::default()
    }

    fn read(&self) -> Reading {
        lock(&self.0).as_ref().map(|gauge| gauge()).unwrap_or_default()
    }
}
