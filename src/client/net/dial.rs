//! Opens connections: the choice of host, the socket and the handshake.

use std::net::SocketAddr;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use socket2::{SockRef, TcpKeepalive};
use tokio::net::{TcpStream, lookup_host};
use tokio::time::timeout;

use super::connection::{Connection, Phase, Receiver};
use super::login::Login;
use super::profile;
use super::tls::Tls;
use crate::client::Config;
use crate::client::settings::Assigned;
use crate::error::code::{REFUSED_LOGIN, TOO_MANY_QUERIES};
use crate::error::{bail, error};
use crate::io::{Input, Origin, Sender};
use crate::native::Dialect;
use crate::protocol::hello::{addendum, agree_on_chunks};
use crate::protocol::revision::Gate;
use crate::protocol::{Packet, PacketReader, ServerInfo};
use crate::tasks::lock;
use crate::{Compression, Error, ErrorKind, Result};

/// For this long, a host that failed is tried after the others.
const SHUNNED_FOR: Duration = Duration::from_secs(30);
const PROFILE_KEPT_FOR: Duration = Duration::from_secs(5);

pub(super) struct Host {
    name: String,
    port: u16,
    failed_at: Mutex<Option<Instant>>,
    /// In seconds, and when it was asked for.
    pub lag: Mutex<Option<(Instant, u64)>>,
    /// What the host last said when it was asked for the profile, and when.
    profile: tokio::sync::Mutex<Option<(Instant, Arc<ServerInfo>)>>,
}

impl Host {
    pub(super) fn is_shunned(&self) -> bool {
        lock(&self.failed_at).is_some_and(|then| then.elapsed() <= SHUNNED_FOR)
    }

    /// Adds what Hello leaves out. Connections that open close together share one answer.
    async fn complete(&self, mut connection: Connection, config: &Config) -> Result<Connection> {
        if !profile::is_unknown(&connection) {
            return Ok(connection);
        }
        let mut known = self.profile.lock().await;
        let is_same =
            |server: &ServerInfo| server.version() == connection.server.version() && connection.signer.is_none();
        match known.as_ref().filter(|(_, server)| is_same(server)).cloned() {
            Some((then, server)) if then.elapsed() < PROFILE_KEPT_FOR => connection.server = server,
            earlier => match (profile::ask(&mut connection, config, earlier.is_none()).await, earlier) {
                (Ok(()), _) => *known = Some((Instant::now(), connection.server.clone())),
                (Err(error), Some((_, server))) if error.code() == Some(TOO_MANY_QUERIES) => connection.server = server,
                (Err(error), _) => return Err(error),
            },
        }
        Ok(connection)
    }
}

impl std::fmt::Display for Host {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { name, port, .. } = self;
        if name.contains(':') { write!(f, "[{name}]:{port}") } else { write!(f, "{name}:{port}") }
    }
}

pub(crate) struct Dialer {
    pub config: Config,
    pub(super) hosts: Vec<Host>,
    turn: AtomicUsize,
    tls: Option<Tls>,
    login: Login,
}

impl Dialer {
    pub(crate) fn new(config: Config) -> Result<Self> {
        let hosts = config.hosts().into_iter().map(|(name, port)| Host {
            name,
            port,
            failed_at: Mutex::default(),
            lag: Mutex::default(),
            profile: Default::default(),
        });
        Ok(Self {
            hosts: hosts.collect(),
            // A random start spreads short-lived programs too.
            turn: AtomicUsize::new(uuid::Uuid::new_v4().as_fields().0 as usize),
            tls: config.is_secure().then(|| Tls::new(&config.tls)).transpose()?,
            login: Login::new(&config)?,
            config,
        })
    }

    pub(crate) async fn connect(&self) -> Result<Connection> {
        self.connect_among(None).await
    }

    pub(super) async fn connect_among(&self, only: Option<&str>) -> Result<Connection> {
        let takes_turn = !self.config.in_order && only.is_none();
        self.connect_from(if takes_turn { self.turn.fetch_add(1, Ordering::Relaxed) } else { 0 }, only).await
    }

    /// Begins with the host at `first`, among those that have not failed lately.
    pub(crate) async fn connect_from(&self, first: usize, only: Option<&str>) -> Result<Connection> {
        let hosts = self.hosts.iter().filter(|host| only.is_none_or(|only| only == host.to_string()));
        let (shunned, mut order): (Vec<_>, Vec<_>) = hosts.partition(|host| host.is_shunned());
        let first = first % order.len().max(1);
        order.rotate_left(first);
        let mut failures = Vec::new();
        for host in order.into_iter().chain(shunned) {
            let outcome = self.connect_to(host).await;
            *lock(&host.failed_at) = outcome.is_err().then(Instant::now);
            let error = match outcome {
                Ok(connection) => return Ok(connection),
                Err(error) => error.context(format_args!("cannot connect to {host}")),
            };
            tracing::debug!("{error}");
            if is_refused_login(&error) {
                return Err(error);
            }
            failures.push(error);
        }
        Err(failures.into_iter().rev().reduce(Error::also).unwrap_or_else(|| error!(Usage, "no host is named")))
    }

    async fn connect_to(&self, host: &Host) -> Result<Connection> {
        let (connect_limit, handshake_limit) = (self.config.connect_timeout, self.config.time_for_hello());
        let too_slow = |_| error!(Timeout, "timed out after {connect_limit:?} (connect_timeout)");
        let addresses = timeout(connect_limit, lookup_host((&*host.name, host.port))).await.map_err(too_slow)?;
        let mut failure = error!(Connection, "the name has no address");
        for address in addresses.map_err(unreachable)? {
            let attempt = async {
                let socket =
                    timeout(connect_limit, self.open(address)).await.map_err(too_slow)?.map_err(unreachable)?;
                timeout(handshake_limit, self.greet(host, socket, address)).await.map_err(|_| {
                    error!(
                        Timeout,
                        "the handshake timed out after {handshake_limit:?} (handshake_timeout); {PORT_HINT}"
                    )
                })?
            };
            match attempt.await {
                Ok(connection) => {
                    return host.complete(connection, &self.config).await.map_err(|error| {
                        let may_be_refused = self.config.cluster.is_some() && error.kind() == ErrorKind::Connection;
                        if may_be_refused { error.note(CLUSTER_HINT) } else { error }
                    });
                }
                Err(error) if error.kind() == ErrorKind::Server => return Err(error),
                Err(error) => failure = error,
            }
        }
        Err(failure)
    }

    async fn open(&self, address: SocketAddr) -> std::io::Result<TcpStream> {
        let socket = TcpStream::connect(address).await?;
        socket.set_nodelay(true)?;
        if let Some(idle) = self.config.keepalive {
            SockRef::from(&socket).set_tcp_keepalive(&TcpKeepalive::new().with_time(idle))?;
        }
        Ok(socket)
    }

    async fn greet(&self, host: &Host, socket: TcpStream, address: SocketAddr) -> Result<Connection> {
        let config = &self.config;
        let origin = socket.local_addr().map_err(unreachable)?;
        let (input, mut sender) = if let Some(tls) = &self.tls {
            let (reader, writer) = tokio::io::split(tls.connect(&host.name, socket).await?);
            (Input::new(reader, Origin::Server, config.limits), Sender::new(writer, config.send_timeout))
        } else {
            let (reader, writer) = socket.into_split();
            (Input::new(reader, Origin::Server, config.limits), Sender::new(writer, config.send_timeout))
        };
        let mut receiver = Receiver::new(PacketReader::new(input, Dialect::new(config.revision)));
        let signer = self.login.run(config, origin, &mut sender, &mut receiver).await?;
        let server = match receiver.next().await {
            Ok(Packet::Hello(server)) => *server,
            Ok(other) => return Err(other.unexpected()),
            Err(error) if matches!(error.kind(), ErrorKind::Malformed | ErrorKind::Connection) => {
                return Err(error.note(match (&signer, &self.tls) {
                    (Some(_), _) => CLUSTER_HINT,
                    (None, Some(_)) => TLS_HINT,
                    (None, None) => PORT_HINT,
                }));
            }
            Err(error) => return Err(error),
        };
        if signer.is_some() && !server.revision.has(Gate::InterserverSecret) {
            bail!(Unsupported, "cluster_secret needs revision {}", Gate::InterserverSecret as u64);
        }
        let send_chunks = agree_on_chunks(config.chunked_send, server.receives_chunks, "chunked_send")?;
        let receive_chunks = agree_on_chunks(config.chunked_receive, server.sends_chunks, "chunked_receive")?;
        if server.revision.has(Gate::Addendum) {
            sender.send(&addendum(server.revision, &config.quota_key, send_chunks, receive_chunks)).await?;
        }
        let reader = receiver.reader()?;
        reader.expect(Dialect::new(server.revision), false);
        reader.input.set_timeout(Some(config.receive_timeout));
        if send_chunks {
            sender.use_chunks();
        }
        if receive_chunks {
            reader.input.expect_chunks();
        }
        let is_local = address.ip().to_canonical().is_loopback();
        Ok(Connection {
            sender,
            receiver,
            host: host.to_string(),
            server_name: None,
            server: Arc::new(server),
            codec: config.compression.unwrap_or(if is_local { Compression::None } else { Compression::Lz4 }),
            signer,
            phase: Phase::Idle,
            sound_at: Some(Instant::now()),
            has_state: false,
            assigned: Assigned::default(),
            has_new_profile: false,
            assignments: Vec::new(),
        })
    }
}

const PORT_HINT: &str =
    "is this the native port (9000, or 9440 with secure=true) and not the HTTP port (8123 or 8443)?";
const TLS_HINT: &str = "is this the native port (9440, not 8443), and does it want a client certificate (cert_file)?";
const CLUSTER_HINT: &str = "a server hangs up on a wrong cluster, cluster_secret or user, and only its log says which";

fn is_refused_login(error: &Error) -> bool {
    error.code().is_some_and(|code| REFUSED_LOGIN.contains(&code))
}

fn unreachable(error: std::io::Error) -> Error {
    Error::wrap(ErrorKind::Connection, error)
}
