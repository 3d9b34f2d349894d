//! A real ClickHouse on loopback, or a [cluster](LocalCluster) of them, for examples, tests and benchmarks.
//!
//! The server comes from ClickHouse's packages `chdb-core` and `chdb`, which need Linux or macOS and Python 3 with pip.
//! The first start of a version installs it under `$XDG_CACHE_HOME/arrowhouse`, or `~/.cache/arrowhouse`.
//!
//! ```no_run
//! use arrowhouse::local_server::LocalServer;
//!
//! let server = LocalServer::builder().user("reader", "secret", &[("readonly", "1")]).start()?;
//! println!("listening at {}", server.url());
//! # Ok::<(), arrowhouse::Error>(())
//! ```

mod cluster;
mod config;
mod debian;
mod engine;
mod home;
mod install;
mod keeper;
mod package;

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::process::Command;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

pub use self::cluster::LocalCluster;
use self::config::{Ports, User};
pub use self::debian::debian_packages;
use self::engine::Engine;
use self::home::Home;
use self::package::Package;
use crate::error::error;
use crate::{Error, ErrorKind, Result};

const DEFAULT_VERSION: &str = "26.11.1";
const DEFAULT_USER: &str = "default";
/// Another process can take a free port before the server binds it.
const PORT_ATTEMPTS: usize = 3;

/// A running server, with `system.query_log`.
///
/// It stops and its data is removed when this value is dropped, or when the process ends in any way.
pub struct LocalServer {
    // Declared before `home`, whose drop waits for the engine to be gone.
    engine: Option<Engine>,
    home: Home,
    package: Package,
    installed: PathBuf,
    ports: Ports,
    zone: String,
    password: String,
}

impl LocalServer {
    /// Starts a server with the default options, and blocks until it listens.
    pub fn start() -> Result<Self> {
        Self::builder().start()
    }

    /// Chooses the version, configuration and users of a server.
    pub fn builder() -> LocalServerBuilder {
        LocalServerBuilder {
            version: DEFAULT_VERSION.to_owned(),
            zone: "UTC".to_owned(),
            config: String::new(),
            users: BTreeMap::from([(DEFAULT_USER.to_owned(), User::default())]),
        }
    }

    /// The URL for the user `default`. It names no database and no option, so both can be appended.
    pub fn url(&self) -> String {
        let login = match self.password.as_str() {
            "" => String::new(),
            password => format!("{DEFAULT_USER}:{}@", utf8_percent_encode(password, NON_ALPHANUMERIC)),
        };
        format!("clickhouse://{login}127.0.0.1:{}", self.port())
    }

    /// The port of the native protocol, on 127.0.0.1.
    pub fn port(&self) -> u16 {
        self.ports.native
    }

    /// The port of the HTTP interface, on 127.0.0.1.
    pub fn http_port(&self) -> u16 {
        self.ports.http
    }

    /// The folder with the server's configuration, log and data.
    pub fn folder(&self) -> &Path {
        self.home.path()
    }

    /// Ends the server as a crash would. Its data stays for [`restart`](Self::restart).
    pub fn kill(&mut self) {
        self.engine = None;
    }

    /// Kills the server if it runs, and starts it again with the same ports and data.
    pub fn restart(&mut self) -> Result<()> {
        self.kill();
        self.engine = Some(Engine::start(&self.package, &self.installed, &self.home, self.ports, &self.zone)?);
        Ok(())
    }
}

impl fmt::Debug for LocalServer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LocalServer").field("ports", &self.ports).field("folder", &self.folder()).finish()
    }
}

/// The options of a [`LocalServer`].
#[derive(Clone)]
#[must_use]
pub struct LocalServerBuilder {
    version: String,
    zone: String,
    config: String,
    users: BTreeMap<String, User>,
}

impl LocalServerBuilder {
    /// The long-term release `24.8` or `25.8`, or a version of `chdb-core` after 26.5. It is 26.11.1 by default.
    ///
    /// Only the long-term releases are whole servers, with a TLS listener, users and grants in SQL, a queue for
    /// asynchronous inserts and replication.
    pub fn version(mut self, version: impl Into<String>) -> Self {
        self.version = version.into();
        self
    }

    /// The server's time zone, such as `Europe/Berlin`. It is UTC by default.
    pub fn timezone(mut self, zone: impl Into<String>) -> Self {
        self.zone = zone.into();
        self
    }

    /// Adds XML elements to the `<clickhouse>` element of the server's `config.xml`.
    pub fn config(mut self, xml: impl AsRef<str>) -> Self {
        self.config += xml.as_ref();
        self
    }

    /// Adds a user whose profile has these settings, or replaces the user of that name.
    pub fn user(mut self, name: &str, password: &str, settings: &[(&str, &str)]) -> Self {
        let settings = settings.iter().map(|&(name, value)| (name.to_owned(), value.to_owned())).collect();
        self.users.insert(name.to_owned(), User { password: password.to_owned(), settings });
        self
    }

    /// Starts the server, and blocks until it listens.
    pub fn start(self) -> Result<LocalServer> {
        until_ports_are_free(|| {
            let ports = config::free_ports(2).map_err(failed("cannot find a free port"))?;
            self.start_at(Ports { native: ports[0], http: ports[1] })
        })
    }

    fn start_at(&self, ports: Ports) -> Result<LocalServer> {
        let package = Package::of(&self.version)?;
        let users = config::users_xml(&self.users, &package)?;
        let (installed, home) = (install::folder(&package)?, Home::new()?);
        home.write("users.xml", &users)?;
        home.write("config.xml", &config::server_xml(ports, &package, &self.config))?;
        let engine = Engine::start(&package, &installed, &home, ports, &self.zone)?;
        let password = self.users[DEFAULT_USER].password.clone();
        Ok(LocalServer { engine: Some(engine), home, package, installed, ports, zone: self.zone.clone(), password })
    }
}

impl fmt::Debug for LocalServerBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let users = self.users.keys();
        f.debug_struct("LocalServerBuilder").field("version", &self.version).field("users", &users).finish()
    }
}

/// Another process may take a port between our finding it free and the server's binding it.
fn until_ports_are_free<T>(start: impl Fn() -> Result<T>) -> Result<T> {
    for _ in 1..PORT_ATTEMPTS {
        match start() {
            // Only the server's log says so, which the error of a start quotes.
            Err(error) if error.to_string().contains("already in use") => {}
            outcome => return outcome,
        }
    }
    start()
}

/// Python running `script` in a process group of its own, so that Ctrl-C does not keep it from cleaning up.
fn python(script: &str) -> Command {
    let mut command = Command::new("python3");
    command.args(["-I", "-c", script]);
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(&mut command, 0);
    command
}

fn no_python(cause: std::io::Error) -> Error {
    error!(Unsupported, "the local server needs Python 3 with pip, and `python3` did not start: {cause}")
}

fn failed(what: impl fmt::Display) -> impl FnOnce(std::io::Error) -> Error {
    move |cause| Error::wrap(ErrorKind::Storage, cause).context(what)
}
