//! Connecting to another process of the cluster.

use std::io;
use std::time::Duration;

use tokio::net::TcpStream;
use tokio::time::{Instant, sleep, timeout};
use tokio_rustls::client::TlsStream;
use tokio_rustls::rustls;
use tokio_rustls::rustls::pki_types::ServerName;

use super::secret::{MEMBER, Secret};
use super::{HANDSHAKE_TIMEOUT, tune};
use crate::error::error;
use crate::{Error, ErrorKind, Result};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const RETRY_PAUSE: Duration = Duration::from_millis(100);

/// Connects to `host:port`.
pub(super) async fn connect(address: &str, secret: &Secret) -> Result<TlsStream<TcpStream>> {
    let socket = open(address).await.map_err(|cause| error!(Connection, "cannot reach {address}: {cause}"))?;
    shake_hands(socket, address, secret).await
}

/// Checks that the scheduler is there and has the same secret. It may take `patience` to start listening.
///
/// Ballista's own error would say neither whom it tried to reach nor why it failed.
pub(crate) async fn check_scheduler(address: &str, secret: &Secret, patience: Duration) -> Result<()> {
    let start = Instant::now();
    loop {
        match open(address).await {
            Ok(socket) => return shake_hands(socket, &format!("the scheduler at {address}"), secret).await.map(drop),
            Err(_) if start.elapsed() < patience => sleep(RETRY_PAUSE).await,
            Err(cause) => return Err(error!(Connection, "cannot reach the scheduler at {address}: {cause}")),
        }
    }
}

async fn open(address: &str) -> io::Result<TcpStream> {
    let socket = timeout(CONNECT_TIMEOUT, TcpStream::connect(address)).await??;
    tune(&socket)?;
    Ok(socket)
}

/// The secret is read only now, because a scheduler makes it before it listens.
async fn shake_hands(socket: TcpStream, peer: &str, secret: &Secret) -> Result<TlsStream<TcpStream>> {
    let name = ServerName::try_from(MEMBER).map_err(|cause| Error::wrap(ErrorKind::Usage, cause))?;
    let handshake = timeout(HANDSHAKE_TIMEOUT, secret.tls()?.connector.connect(name, socket));
    let cause = match handshake.await.unwrap_or_else(|elapsed| Err(elapsed.into())) {
        Ok(stream) => return Ok(stream),
        Err(cause) => cause,
    };
    let file = secret.path()?.display();
    Err(match cause.get_ref().and_then(|cause| cause.downcast_ref::<rustls::Error>()) {
        Some(rustls::Error::InvalidCertificate(_)) => {
            error!(Usage, "{peer} has another secret than {file}: use the file that the scheduler made")
        }
        Some(_) => error!(Usage, "{peer} does not ask for the cluster's secret, as this version of arrowhouse does"),
        None => error!(Connection, "{peer} did not show that it has the cluster's secret: {cause}"),
    })
}
