//! A port that serves only those who have the secret.

use std::io;
use std::net::SocketAddr;

use axum::serve::{Listener, ListenerExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_rustls::server::TlsStream;

use super::secret::Secret;
use super::{ACCEPT_PAUSE, HANDSHAKE_TIMEOUT, tune};
use crate::error::error;
use crate::{BoxError, Error, ErrorKind, Result};

type Member = (TlsStream<TcpStream>, SocketAddr);

pub(crate) struct Port {
    listener: TcpListener,
    secret: Secret,
    /// They run side by side, so that a silent stranger holds up nobody.
    handshakes: JoinSet<Option<Member>>,
}

impl Port {
    /// Listens at `host:port`.
    pub(crate) async fn bind(address: &str, secret: Secret) -> Result<Self> {
        let listener = TcpListener::bind(address).await;
        let listener = listener.map_err(|cause| error!(Connection, "cannot listen on {address}: {cause}"))?;
        Ok(Self { listener, secret, handshakes: JoinSet::new() })
    }

    pub(crate) fn number(&self) -> Result<u16> {
        Ok(self.local_addr().map_err(|cause| Error::wrap(ErrorKind::Connection, cause))?.port())
    }

    pub(crate) async fn serve(self, routes: axum::Router) -> Result<()> {
        // The scheduler needs its peer's address, which axum passes on only from a tapped listener.
        let service = routes.into_make_service_with_connect_info::<SocketAddr>();
        axum::serve(self.tap_io(|_| {}), service).await.map_err(|cause| Error::wrap(ErrorKind::Connection, cause))
    }
}

impl Listener for Port {
    type Io = TlsStream<TcpStream>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> Member {
        loop {
            tokio::select! {
                arrival = self.listener.accept() => match arrival {
                    Ok((socket, peer)) => drop(self.handshakes.spawn(admit(socket, peer, self.secret.clone()))),
                    Err(cause) => {
                        tracing::warn!("cannot accept a connection: {cause}");
                        sleep(ACCEPT_PAUSE).await;
                    }
                },
                Some(outcome) = self.handshakes.join_next() => {
                    if let Ok(Some(member)) = outcome {
                        return member;
                    }
                }
            }
        }
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        self.listener.local_addr()
    }
}

async fn admit(socket: TcpStream, peer: SocketAddr, secret: Secret) -> Option<Member> {
    let handshake = async {
        tune(&socket)?;
        let handshake = secret.tls()?.acceptor.accept(socket);
        Ok::<_, BoxError>(timeout(HANDSHAKE_TIMEOUT, handshake).await??)
    };
    match handshake.await {
        Ok(stream) => Some((stream, peer)),
        Err(cause) => {
            tracing::warn!("refused {peer}, which did not show that it has the cluster's secret: {cause}");
            None
        }
    }
}
