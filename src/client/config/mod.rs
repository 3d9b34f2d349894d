//! Where to connect, as whom, and how.

pub(crate) mod url;

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use crate::error::{bail, error};
use crate::options::flag;
use crate::protocol::hello::ChunkDemand;
use crate::protocol::revision::Revision;
use crate::protocol::settings::{self, Setting};
use crate::{Compression, Limits, ReadOptions, Result};

/// Stands in for a timeout of 0, which means none.
const NEVER: Duration = Duration::from_secs(30 * 365 * 86_400);

/// A client's options. It is parsed from a URL, and never prints a secret.
///
#[doc = include_str!("../../../docs/url.md")]
///
/// ```
/// let config: arrowhouse::Config = "clickhouse://reader@db1,db2/logs?compression=zstd".parse()?;
/// let config = config.with_password("secret").with_option("pool_size", 4)?;
/// assert_eq!(config.hosts()[1], ("db2".to_owned(), 9000));
/// # Ok::<(), arrowhouse::Error>(())
/// ```
#[derive(Clone, PartialEq)]
pub struct Config {
    pub(super) hosts: Vec<(String, Option<u16>)>,
    pub(super) user: String,
    pub(super) password: String,
    named: Named,
    pub(super) database: Option<String>,
    pub(super) settings: Vec<Setting>,
    pub(super) compression: Option<Compression>,
    pub(super) read_options: ReadOptions,
    pub(super) limits: Limits,
    pub(super) secure: Option<bool>,
    pub(super) tls: TlsOptions,
    pub(super) ssh_key_file: Option<PathBuf>,
    pub(super) ssh_key_passphrase: String,
    pub(super) access_token: Option<String>,
    pub(super) cluster: Option<String>,
    pub(super) cluster_secret: Option<String>,
    pub(super) connect_timeout: Duration,
    pub(super) handshake_timeout: Duration,
    /// Until `handshake_timeout` is given.
    waits_for_waking: bool,
    pub(super) send_timeout: Duration,
    pub(super) receive_timeout: Duration,
    pub(super) pool_timeout: Duration,
    pub(super) pool_size: usize,
    pub(super) connections: usize,
    reads_shards: bool,
    pub(super) keepalive: Option<Duration>,
    pub(super) retries: usize,
    pub(super) in_order: bool,
    pub(super) chunked_send: ChunkDemand,
    pub(super) chunked_receive: ChunkDemand,
    pub(super) revision: Revision,
    pub(super) client_name: String,
    pub(super) quota_key: String,
}

#[derive(Clone, Default, PartialEq)]
pub(crate) struct TlsOptions {
    pub ca_file: Option<PathBuf>,
    pub cert_file: Option<PathBuf>,
    pub key_file: Option<PathBuf>,
    pub server_name: Option<String>,
}

/// Which parts of the login were given, and are not defaults.
#[derive(Clone, Copy, Default)]
struct Named {
    user: bool,
    password: bool,
}

/// A default and the same value spelt out are one login.
impl PartialEq for Named {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

pub(super) const PLAIN_PORT: u16 = 9000;
pub(super) const TLS_PORT: u16 = 9440;
const HTTP_PORTS: [u16; 4] = [80, 443, 8123, 8443];
/// An idle service of ClickHouse Cloud takes a connection at once, and answers when it has woken.
const WAKING_TIME: Duration = Duration::from_secs(120);

impl Config {
    pub(super) fn new(hosts: Vec<(String, Option<u16>)>) -> Self {
        Self {
            hosts,
            user: "default".into(),
            password: String::new(),
            named: Named::default(),
            database: None,
            settings: Vec::new(),
            compression: None,
            read_options: ReadOptions::default(),
            limits: Limits::default(),
            secure: None,
            tls: TlsOptions::default(),
            ssh_key_file: None,
            ssh_key_passphrase: String::new(),
            access_token: None,
            cluster: None,
            cluster_secret: None,
            connect_timeout: Duration::from_secs(10),
            handshake_timeout: Duration::from_secs(10),
            waits_for_waking: true,
            send_timeout: Duration::from_secs(300),
            receive_timeout: Duration::from_secs(300),
            pool_timeout: Duration::from_secs(300),
            pool_size: 16,
            connections: 1,
            reads_shards: false,
            keepalive: Some(Duration::from_secs(60)),
            retries: 2,
            in_order: false,
            chunked_send: None,
            chunked_receive: None,
            revision: Revision::NEWEST,
            client_name: "arrowhouse".into(),
            quota_key: String::new(),
        }
    }

    /// The hosts with their ports.
    pub fn hosts(&self) -> Vec<(String, u16)> {
        let default_port = if self.is_secure() { TLS_PORT } else { PLAIN_PORT };
        self.hosts.iter().map(|(host, port)| (host.clone(), port.unwrap_or(default_port))).collect()
    }

    /// The user's name.
    pub fn user(&self) -> &str {
        &self.user
    }

    /// The database, if one is named.
    pub fn database(&self) -> Option<&str> {
        self.database.as_deref()
    }

    /// The most connections that the pool holds.
    pub fn pool_size(&self) -> usize {
        self.pool_size
    }

    /// The most connections that [one query reads over](crate::Query::connections).
    pub fn connections(&self) -> usize {
        self.connections
    }

    /// The value of a setting that goes with every query.
    pub fn setting(&self, name: &str) -> Option<&str> {
        settings::last(&self.settings, name)
    }

    /// How results are read unless a query says otherwise.
    pub fn read_options(&self) -> &ReadOptions {
        &self.read_options
    }

    /// The bounds on what a reply may claim.
    pub fn limits(&self) -> &Limits {
        &self.limits
    }

    /// Sets the password.
    #[must_use]
    pub fn with_password(mut self, password: impl Into<String>) -> Self {
        (self.password, self.named.password) = (password.into(), true);
        self
    }

    /// Takes the user from `CLICKHOUSE_USER` and the password from `CLICKHOUSE_PASSWORD`, where none was given.
    #[must_use]
    pub fn or_login_from_environment(self) -> Self {
        let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
        self.or_login(variable("CLICKHOUSE_USER"), variable("CLICKHOUSE_PASSWORD"))
    }

    pub(super) fn or_login(mut self, user: Option<String>, password: Option<String>) -> Self {
        let has_secret = self.named.password
            || self.ssh_key_file.is_some()
            || self.cluster_secret.is_some()
            || self.access_token.is_some();
        self.user = user.filter(|_| !self.named.user).unwrap_or(self.user);
        self.password = password.filter(|_| !has_secret).unwrap_or(self.password);
        self
    }

    /// Sets the database that bare table names belong to.
    #[must_use]
    pub fn with_database(mut self, database: impl Into<String>) -> Self {
        self.database = Some(database.into()).filter(|name| !name.is_empty());
        self
    }

    /// Adds a ClickHouse setting to every query.
    #[must_use]
    pub fn with_setting(mut self, name: impl Into<String>, value: impl ToString) -> Self {
        self.settings.push(Setting::new(name, value));
        self
    }

    /// Sets how results are read unless a query says otherwise.
    #[must_use]
    pub fn with_read_options(mut self, options: ReadOptions) -> Self {
        self.read_options = options;
        self
    }

    /// Sets the bounds on what a reply may claim.
    #[must_use]
    pub fn with_limits(mut self, limits: Limits) -> Self {
        self.limits = limits;
        self
    }

    /// Sets any of the URL's options. The value is not percent-encoded.
    pub fn with_option(mut self, name: &str, value: impl ToString) -> Result<Self> {
        let (name, value) = (name.trim(), value.to_string());
        if let Some((prefix, setting)) = name.split_once('.')
            && prefix.eq_ignore_ascii_case("setting")
        {
            return Ok(self.with_setting(setting, value));
        }
        match self.set(&name.to_ascii_lowercase(), &value) {
            Ok(true) => Ok(self),
            Ok(false) => bail!(
                Usage,
                "the option `{name}` is unknown; for a ClickHouse setting write `setting.{name}`. Common options are \
                 user, password, database, secure, ca_file, compression, strings, pool_size and receive_timeout"
            ),
            Err(error) => Err(error.context(format_args!("the option `{name}`"))),
        }
    }

    /// The same login for only these hosts, tried in this order.
    #[cfg_attr(not(feature = "ballista"), allow(dead_code))]
    pub(crate) fn with_hosts_in_order(self, hosts: Vec<(String, u16)>) -> Self {
        let hosts = hosts.into_iter().map(|(host, port)| (host, Some(port))).collect();
        Self { hosts, secure: Some(self.is_secure()), in_order: true, ..self }
    }

    /// Whether the login may go to the shards that the server names.
    pub(crate) fn reads_shards(&self) -> bool {
        self.reads_shards
    }

    /// The same login and TLS for the replicas of one shard, which need not have the database.
    pub(super) fn for_shard(&self, replicas: &[(String, u16)]) -> Self {
        let hosts = replicas.iter().map(|(host, port)| (host.clone(), Some(*port))).collect();
        Self { hosts, secure: Some(self.is_secure()), database: None, reads_shards: false, ..self.clone() }
    }

    #[cfg(feature = "datafusion")]
    pub(crate) fn without_database_and_settings(self) -> Self {
        Self { database: None, settings: Vec::new(), ..self }
    }

    #[cfg(feature = "datafusion")]
    pub(crate) fn settings(&self) -> impl Iterator<Item = (&str, &str)> {
        self.settings.iter().map(|setting| (setting.name.as_str(), setting.value.as_str()))
    }

    /// Returns whether the option exists.
    fn set(&mut self, name: &str, text: &str) -> Result<bool> {
        let value = text.trim();
        match name {
            "user" | "username" => (self.user, self.named.user) = (text.into(), true),
            "password" => (self.password, self.named.password) = (text.into(), true),
            "database" => self.database = Some(text.to_owned()).filter(|name| !name.is_empty()),
            "compression" => self.compression = Some(value.parse()?),
            "strings" => self.read_options = self.read_options.clone().strings(value.parse()?),
            "plain_dictionaries" => self.read_options = self.read_options.clone().plain_dictionaries(flag(value)?),
            "widen_decimals" => self.read_options = self.read_options.clone().widen_decimals(flag(value)?),
            "json" => self.read_options = self.read_options.clone().json(value.parse()?),
            "json_paths" => self.read_options = self.read_options.clone().json_paths(value)?,
            "portable" => self.read_options = self.read_options.clone().portable(flag(value)?),
            "secure" => self.secure = Some(flag(value)?),
            "ca_file" => self.tls.ca_file = Some(text.into()),
            "cert_file" => self.tls.cert_file = Some(text.into()),
            "key_file" => self.tls.key_file = Some(text.into()),
            "server_name" => self.tls.server_name = Some(value.into()),
            "ssh_key_file" => self.ssh_key_file = Some(text.into()),
            "ssh_key_passphrase" => self.ssh_key_passphrase = text.into(),
            "access_token" => self.access_token = Some(value.into()),
            "cluster" => self.cluster = Some(text.into()),
            "cluster_secret" => self.cluster_secret = Some(text.into()),
            "connect_timeout" => self.connect_timeout = seconds(value)?.unwrap_or(NEVER),
            "handshake_timeout" => {
                (self.handshake_timeout, self.waits_for_waking) = (seconds(value)?.unwrap_or(NEVER), false);
            }
            "send_timeout" => self.send_timeout = seconds(value)?.unwrap_or(NEVER),
            "receive_timeout" => self.receive_timeout = seconds(value)?.unwrap_or(NEVER),
            "pool_timeout" => self.pool_timeout = seconds(value)?.unwrap_or(NEVER),
            "pool_size" => self.pool_size = number(value, 1, 65_535)?,
            "connections" => self.connections = number(value, 1, 65_535)?,
            "shards" => self.reads_shards = is_second(value, ["server", "direct"])?,
            "keepalive" => {
                self.keepalive = Some(Duration::from_secs(number(value, 0, 32_767)?)).filter(|d| !d.is_zero())
            }
            "retries" => self.retries = number(value, 0, 1000)?,
            "load_balancing" => self.in_order = is_second(value, ["round_robin", "in_order"])?,
            "chunked_send" => self.chunked_send = Some(flag(value)?),
            "chunked_receive" => self.chunked_receive = Some(flag(value)?),
            "revision" => self.revision = Revision(number(value, Revision::OLDEST.0, Revision::NEWEST.0)?),
            "client_name" => self.client_name = text.into(),
            "quota_key" => self.quota_key = text.into(),
            "max_frame_bytes" => self.limits.max_frame_bytes = size(value)?,
            "max_block_bytes" => self.limits.max_block_bytes = size(value)?,
            "max_string_bytes" => self.limits.max_string_bytes = size(value)?,
            "max_row_bytes" => self.limits.max_row_bytes = size(value)?,
            "max_metadata_bytes" => self.limits.max_metadata_bytes = size(value)?,
            "max_type_depth" => self.limits.max_type_depth = size(value)?,
            "max_list_entries" => self.limits.max_list_entries = size(value)?,
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// Silence means something else where another host can be tried, or the port is one for HTTP.
    pub(super) fn time_for_hello(&self) -> Duration {
        match self.hosts()[..] {
            [(_, port)] if self.waits_for_waking && !HTTP_PORTS.contains(&port) => WAKING_TIME,
            _ => self.handshake_timeout,
        }
    }

    pub(super) fn is_secure(&self) -> bool {
        let on_tls_port = || self.hosts.iter().any(|(_, port)| *port == Some(TLS_PORT));
        self.secure.unwrap_or_else(|| self.tls != TlsOptions::default() || on_tls_port())
    }
}

impl fmt::Debug for Config {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Config")
            .field("hosts", &self.hosts())
            .field("user", &self.user)
            .field("database", &self.database)
            .field("secure", &self.is_secure())
            .finish_non_exhaustive()
    }
}

fn seconds(value: &str) -> Result<Option<Duration>> {
    let duration = value.trim_end_matches('s').parse().ok().and_then(|n| Duration::try_from_secs_f64(n).ok());
    let duration = duration.ok_or_else(|| error!(Usage, "write a number of seconds, such as 30 or 0.5"))?;
    Ok((!duration.is_zero()).then_some(duration.min(NEVER)))
}

fn number<T: FromStr + PartialOrd + fmt::Display + Copy>(value: &str, least: T, most: T) -> Result<T> {
    let number = value.parse().ok().filter(|number| (least..=most).contains(number));
    number.ok_or_else(|| error!(Usage, "write a whole number from {least} to {most}"))
}

/// Which of an option's two words `value` is.
fn is_second(value: &str, [first, second]: [&str; 2]) -> Result<bool> {
    let position = [first, second].iter().position(|word| word.eq_ignore_ascii_case(value));
    Ok(position.ok_or_else(|| error!(Usage, "write {first} or {second}"))? == 1)
}

fn size(value: &str) -> Result<usize> {
    number(value, 1, isize::MAX as usize)
}
