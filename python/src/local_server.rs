//! A real ClickHouse on loopback.

use std::sync::Mutex;

use arrowhouse::local_server::{LocalServer, LocalServerBuilder};
use pyo3::prelude::*;
use tokio::task::spawn_blocking;

use crate::error::Result;
use crate::process::Owned;
use crate::task::{Task, lock};

#[pyclass(frozen, module = "arrowhouse._native")]
pub struct Server {
    #[pyo3(get)]
    url: String,
    running: Mutex<Option<Owned<LocalServer>>>,
}

#[pyfunction]
pub fn start_server(py: Python<'_>, release: Option<String>, config: String) -> Result<Task> {
    let builder = release.into_iter().fold(LocalServer::builder().config(config), LocalServerBuilder::version);
    Task::spawn(py, async {
        let server = spawn_blocking(|| builder.start()).await??;
        Ok(Server { url: server.url(), running: Mutex::new(Some(Owned::new(server))) })
    })
}

#[pymethods]
impl Server {
    fn stop(&self, py: Python<'_>) {
        let running = lock(&self.running).take();
        py.detach(|| drop(running));
    }
}
