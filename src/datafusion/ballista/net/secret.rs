//! The file that admits a process to a cluster.
//!
//! It holds a private key. Each process signs a certificate of its own with it, and trusts no other signature. So the
//! key never travels, and no certificate names a host or expires.

use std::fmt::{self, Formatter};
use std::fs::{self, DirBuilder, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use rcgen::{CertificateParams, KeyPair};
use tempfile::NamedTempFile;
use tokio_rustls::rustls::pki_types::PrivatePkcs8KeyDer;
use tokio_rustls::rustls::server::WebPkiClientVerifier;
use tokio_rustls::rustls::version::TLS13;
use tokio_rustls::rustls::{ClientConfig, RootCertStore, ServerConfig, crypto};
use tokio_rustls::{TlsAcceptor, TlsConnector};

use crate::error::{bail, error};
use crate::{BoxError, Result};

const VARIABLE: &str = "ARROWHOUSE_SECRET_FILE";
const MAX_FILE_BYTES: u64 = 64 << 10;
/// The name in every certificate.
pub(super) const MEMBER: &str = "arrowhouse";

/// The file with a cluster's secret. A scheduler makes it, and its executors and clients need the same one.
///
/// The default is the file that `ARROWHOUSE_SECRET_FILE` names, or else `arrowhouse/ballista.key` in `XDG_CONFIG_HOME`
/// or `~/.config`. It is read at the first connection, so it need not be there before the scheduler is.
#[derive(Clone)]
pub struct Secret {
    /// `None` for a user without a home folder.
    path: Option<PathBuf>,
    tls: Arc<OnceLock<Tls>>,
}

pub(super) struct Tls {
    pub acceptor: TlsAcceptor,
    pub connector: TlsConnector,
}

impl Default for Secret {
    fn default() -> Self {
        let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let folder = variable("XDG_CONFIG_HOME").filter(|folder| folder.is_absolute());
        let folder = folder.or_else(|| Some(std::env::home_dir()?.join(".config")));
        let path = variable(VARIABLE).or_else(|| Some(folder?.join("arrowhouse/ballista.key")));
        Self { path, tls: Arc::default() }
    }
}

impl Secret {
    /// The secret in another file than the default.
    pub fn at(path: impl Into<PathBuf>) -> Self {
        Self { path: Some(path.into()), tls: Arc::default() }
    }

    pub(super) fn path(&self) -> Result<&Path> {
        self.path
            .as_deref()
            .ok_or_else(|| error!(Usage, "there is no home folder for the cluster's secret: set {VARIABLE}"))
    }

    /// Makes the file unless it is there, and reads it.
    pub(crate) fn create(&self) -> Result<()> {
        let path = self.path()?;
        if !path.exists() {
            let failed = |cause| error!(Storage, "cannot make the cluster's secret at {}: {cause}", path.display());
            write_key(path).map_err(failed)?;
        }
        self.tls().map(drop)
    }

    pub(super) fn tls(&self) -> Result<&Tls> {
        if let Some(tls) = self.tls.get() {
            return Ok(tls);
        }
        let path = self.path()?;
        // The parser's own messages can quote the file.
        let tls = Tls::new(&read_private(path)?)
            .map_err(|_| error!(Usage, "{} is not a cluster's secret, as a scheduler makes it", path.display()))?;
        Ok(self.tls.get_or_init(|| tls))
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.debug_struct("Secret").field("path", &self.path).finish_non_exhaustive()
    }
}

/// The file appears whole, and of two schedulers that start at once, both use the first one's.
fn write_key(path: &Path) -> Result<(), BoxError> {
    let path = std::path::absolute(path)?;
    let folder = path.parent().ok_or("it is not the path of a file")?;
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    let mut file = NamedTempFile::new_in(folder)?;
    file.write_all(KeyPair::generate()?.serialize_pem().as_bytes())?;
    file.as_file().sync_all()?;
    match file.persist_noclobber(&path) {
        Err(failure) if failure.error.kind() != io::ErrorKind::AlreadyExists => Err(failure.error.into()),
        _ => Ok(()),
    }
}

fn read_private(path: &Path) -> Result<Vec<u8>> {
    let name = path.display();
    let unreadable = |cause: io::Error| match cause.kind() {
        io::ErrorKind::NotFound => error!(
            Usage,
            "the cluster's secret is not at {name}: copy the file that the scheduler made there, or name it in {VARIABLE}"
        ),
        _ => error!(Usage, "cannot read the cluster's secret at {name}: {cause}"),
    };
    // Opening a pipe would wait for its writer.
    if !fs::metadata(path).map_err(unreadable)?.is_file() {
        bail!(Usage, "the cluster's secret at {name} is not a file");
    }
    let file = File::open(path).map_err(unreadable)?;
    if file.metadata().map_err(unreadable)?.permissions().mode() & 0o077 != 0 {
        bail!(Usage, "the cluster's secret at {name} is open to other users: make it private with chmod 600");
    }
    let mut bytes = Vec::new();
    file.take(MAX_FILE_BYTES).read_to_end(&mut bytes).map_err(unreadable)?;
    Ok(bytes)
}

impl Tls {
    fn new(pem: &[u8]) -> Result<Self, BoxError> {
        let key = KeyPair::from_pem(str::from_utf8(pem)?)?;
        let certificate = CertificateParams::new([MEMBER.to_owned()])?.self_signed(&key)?.der().clone();
        let key = PrivatePkcs8KeyDer::from(key.serialize_der());
        let mut roots = RootCertStore::empty();
        roots.add(certificate.clone())?;
        let roots = Arc::new(roots);
        #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds with only a C compiler")]
        let provider = Arc::new(crypto::ring::default_provider());
        let members = WebPkiClientVerifier::builder_with_provider(roots.clone(), provider.clone()).build()?;
        let mut server = ServerConfig::builder_with_provider(provider.clone())
            .with_protocol_versions(&[&TLS13])?
            .with_client_cert_verifier(members)
            .with_single_cert(vec![certificate.clone()], key.clone_key().into())?;
        // Every connection shows the key anew.
        server.send_tls13_tickets = 0;
        let client = ClientConfig::builder_with_provider(provider)
            .with_protocol_versions(&[&TLS13])?
            .with_root_certificates(roots)
            .with_client_auth_cert(vec![certificate], key.into())?;
        Ok(Self { acceptor: Arc::new(server).into(), connector: Arc::new(client).into() })
    }
}
