//! TLS, from the system's roots or the URL's files.

use std::path::Path;
use std::sync::Arc;

use tokio::io::BufReader;
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use tokio_rustls::rustls::{self, ClientConfig, RootCertStore, crypto};

use super::trust::Verifier;
use crate::client::config::TlsOptions;
use crate::error::{bail, error};
use crate::{Error, ErrorKind, Result};

/// On its own, rustls asks the socket for 4 KiB at a time.
const READ_BYTES: usize = 128 << 10;

pub(crate) struct Tls {
    connector: TlsConnector,
    server_name: Option<String>,
}

impl Tls {
    pub(crate) fn new(options: &TlsOptions) -> Result<Self> {
        let unusable = |error| Error::wrap(ErrorKind::Usage, error).context("TLS");
        #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds with only a C compiler")]
        let provider = Arc::new(crypto::ring::default_provider());
        let pinned = options.ca_file.as_deref().map(certificates).transpose()?;
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(
            pinned.clone().unwrap_or_else(|| rustls_native_certs::load_native_certs().certs),
        );
        let verifier = Verifier {
            roots,
            pinned: pinned.unwrap_or_default(),
            algorithms: provider.signature_verification_algorithms,
        };
        let builder = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .map_err(unusable)?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        let config = match (&options.cert_file, &options.key_file) {
            (None, None) => builder.with_no_client_auth(),
            (None, Some(_)) => bail!(Usage, "key_file needs cert_file"),
            (Some(certificate), key) => {
                let path = key.as_ref().unwrap_or(certificate);
                // The parser's own messages can quote the file.
                let key = PrivateKeyDer::from_pem_slice(&read(path)?)
                    .map_err(|_| error!(Usage, "{} holds no unencrypted PEM key (key_file)", path.display()))?;
                builder.with_client_auth_cert(certificates(certificate)?, key).map_err(unusable)?
            }
        };
        Ok(Self { connector: Arc::new(config).into(), server_name: options.server_name.clone() })
    }

    pub(crate) async fn connect(&self, host: &str, socket: TcpStream) -> Result<TlsStream<BufReader<TcpStream>>> {
        let name = self.server_name.as_deref().unwrap_or(host);
        let name = ServerName::try_from(name.to_owned()).map_err(|_| error!(Usage, "`{name}` is no name for TLS"))?;
        let stream = self.connector.connect(name, BufReader::with_capacity(READ_BYTES, socket)).await;
        stream.map_err(|error| explain(Error::wrap(ErrorKind::Connection, error).context("the TLS handshake failed")))
    }
}

/// Names the option that cures a failure of TLS.
fn explain(error: Error) -> Error {
    let cause = std::error::Error::source(&error).and_then(|source| source.downcast_ref::<std::io::Error>());
    match cause.and_then(|cause| cause.get_ref()?.downcast_ref()) {
        Some(rustls::Error::InvalidCertificate(rustls::CertificateError::UnknownIssuer)) => {
            error.note("to trust a private authority, name its certificate in ca_file")
        }
        Some(rustls::Error::InvalidCertificate(rustls::CertificateError::Other(_))) => {
            error.note("to trust a self-signed certificate, name it in ca_file")
        }
        Some(rustls::Error::InvalidCertificate(_)) => error,
        _ => error.note("does this port speak TLS, as 9440 usually does?"),
    }
}

fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let all: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(&read(path)?).collect();
    all.ok().filter(|all| !all.is_empty()).ok_or_else(|| error!(Usage, "{} holds no PEM certificate", path.display()))
}

pub(crate) fn read(path: &Path) -> Result<Vec<u8>> {
    std::fs::read(path).map_err(|error| Error::wrap(ErrorKind::Usage, error).context(path.display()))
}
