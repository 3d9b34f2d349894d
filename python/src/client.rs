//! A client that outlives a `fork`.

use std::sync::{Arc, Mutex};

use arrowhouse::Config;
use pyo3::prelude::*;
use tokio::sync::OnceCell;

use crate::error::{Result, usage};
use crate::keywords::Keywords;
use crate::process::Owned;
use crate::task::{Task, lock};

type Connected = Arc<OnceCell<arrowhouse::Client>>;

#[pyclass(frozen, module = "arrowhouse._native")]
pub struct Client {
    pub config: Config,
    /// Nothing once it is closed. Only a thread that holds the GIL takes this lock.
    connected: Mutex<Option<Owned<Connected>>>,
    #[pyo3(get)]
    is_session: bool,
    #[pyo3(get)]
    server_version: (u64, u64, u64),
}

#[pyfunction]
pub fn connect(py: Python<'_>, url: &str, keywords: Keywords<'_>) -> Result<Task> {
    let settings = keywords.texts("settings")?.into_iter();
    let config = settings.fold(url.parse::<Config>()?, |config, (name, value)| config.with_setting(name, value));
    let config =
        keywords.rest()?.into_iter().try_fold(config, |config, (name, value)| config.with_option(&name, value))?;
    let config = config.or_login_from_environment();
    Task::spawn(py, async { Ok(Client::new(arrowhouse::Client::with_config(config).await?, false)) })
}

impl Client {
    fn new(client: arrowhouse::Client, is_session: bool) -> Self {
        let (config, server_version) = (client.config().clone(), client.server().version());
        Self { config, connected: Mutex::new(Some(Owned::new(Arc::new(client.into())))), is_session, server_version }
    }

    /// The library's client. A child process connects anew, but cannot have its parent's session.
    pub fn get(&self) -> Result<impl Future<Output = Result<arrowhouse::Client>> + use<>> {
        let mut connected = lock(&self.connected);
        let connected = connected.as_mut().ok_or_else(|| usage("the client is closed"))?;
        if connected.get().is_err() && !self.is_session {
            *connected = Owned::new(Connected::default());
        }
        let (connected, config) = (connected.get()?.clone(), self.config.clone());
        Ok(async move { Ok(connected.get_or_try_init(|| arrowhouse::Client::with_config(config)).await?.clone()) })
    }
}

#[pymethods]
impl Client {
    fn session(&self, py: Python<'_>) -> Result<Task> {
        let client = self.get()?;
        Task::spawn(py, async { Ok(Self::new(arrowhouse::Client::clone(&*client.await?.session().await?), true)) })
    }

    fn ping(&self, py: Python<'_>) -> Result<Task> {
        let client = self.get()?;
        Task::spawn(py, async { Ok(client.await?.ping().await?) })
    }

    fn close(&self) {
        lock(&self.connected).take();
    }

    /// `user@host:9000/database`, without any secret.
    #[getter]
    fn address(&self) -> String {
        let hosts: Vec<_> = self.config.hosts().iter().map(|(host, port)| format!("{host}:{port}")).collect();
        format!("{}@{}/{}", self.config.user(), hosts.join(","), self.config.database().unwrap_or_default())
    }
}
