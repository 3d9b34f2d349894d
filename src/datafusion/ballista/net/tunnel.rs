//! Leads the connections that Ballista makes through TLS.
//!
//! Ballista lets us replace an endpoint, but not the way to connect to it. So each endpoint becomes a Unix socket that
//! serves this process alone, and passes the bytes on.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use ballista_core::config::BallistaConfig;
use ballista_core::extension::EndpointOverrideFn;
use ballista_core::utils::{GrpcClientConfig, create_grpc_client_endpoint};
use tempfile::TempDir;
use tokio::io::copy_bidirectional_with_sizes;
use tokio::net::{UnixListener, UnixStream};
use tokio::runtime::Handle;
use tokio::time::sleep;
use tonic::transport::Endpoint;
use uuid::Uuid;

use super::secret::Secret;
use super::{ACCEPT_PAUSE, dial};
use crate::BoxError;
use crate::tasks::Task;

const BUFFER_BYTES: usize = 64 << 10;
/// An executor whose scheduler has gone would otherwise try, and log, twenty times a second.
const FAILURE_PAUSE: Duration = Duration::from_secs(1);

/// Ballista's hook for its endpoints.
pub(crate) fn hook(secret: &Secret) -> EndpointOverrideFn {
    let secret = secret.clone();
    Arc::new(move |endpoint| endpoint_for(&endpoint, &secret))
}

/// An endpoint that leads where `plain` does.
pub(crate) fn endpoint_for(plain: &Endpoint, secret: &Secret) -> Result<Endpoint, BoxError> {
    let address = plain.uri().authority().ok_or("an endpoint has no host")?.to_string();
    let runtime = Handle::try_current()?;
    let (path, folder) = socket_path()?;
    let listener = UnixListener::bind(&path)?;
    let entrance = Task(runtime.spawn(accept(listener, address, secret.clone())));
    // An endpoint does not tell its options. Ballista gives timeouts to all but those for results.
    let options = GrpcClientConfig::from(&BallistaConfig::default());
    let endpoint = create_grpc_client_endpoint(format!("unix:{path}"), plain.get_connect_timeout().map(|_| &options))?;
    let endpoint = endpoint
        .initial_connection_window_size(options.initial_connection_window_size)
        .initial_stream_window_size(options.initial_stream_window_size);
    Ok(endpoint.executor(Tunnel { runtime, _entrance: entrance, _folder: folder }))
}

/// Linux has names that need no file, so that even a process that is killed leaves nothing behind.
fn socket_path() -> io::Result<(String, Option<TempDir>)> {
    if cfg!(target_os = "linux") {
        return Ok((format!("\0arrowhouse-{}", Uuid::new_v4()), None));
    }
    let folder = TempDir::with_prefix("arrowhouse-")?;
    Ok((folder.path().join("socket").display().to_string(), Some(folder)))
}

/// As the executor of an endpoint's tasks, it lives as long as a channel may want to connect again.
struct Tunnel {
    runtime: Handle,
    _entrance: Task<()>,
    _folder: Option<TempDir>,
}

type Work = Pin<Box<dyn Future<Output = ()> + Send>>;

impl hyper::rt::Executor<Work> for Tunnel {
    fn execute(&self, work: Work) {
        self.runtime.spawn(work);
    }
}

async fn accept(listener: UnixListener, address: String, secret: Secret) {
    loop {
        match listener.accept().await {
            Ok((near, _)) if is_this_process(&near) => drop(tokio::spawn(relay(near, address.clone(), secret.clone()))),
            Ok(_) => tracing::warn!("refused another process the use of a connection to {address}"),
            Err(_) => sleep(ACCEPT_PAUSE).await,
        }
    }
}

fn is_this_process(peer: &UnixStream) -> bool {
    peer.peer_cred().is_ok_and(|peer| peer.pid() == Some(std::process::id().cast_signed()))
}

async fn relay(mut near: UnixStream, address: String, secret: Secret) {
    match dial::connect(&address, &secret).await {
        // Whoever uses the connection reports that it broke.
        Ok(mut far) => drop(copy_bidirectional_with_sizes(&mut near, &mut far, BUFFER_BYTES, BUFFER_BYTES).await),
        Err(error) => {
            tracing::warn!("{error}");
            sleep(FAILURE_PAUSE).await;
        }
    }
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    #[tokio::test]
    async fn only_this_process_is_let_into_a_tunnel() {
        let folder = TempDir::new().unwrap();
        let path = folder.path().join("socket");
        let listener = UnixListener::bind(&path).unwrap();
        let _own = UnixStream::connect(&path).await.unwrap();
        assert!(is_this_process(&listener.accept().await.unwrap().0));
        let script = "import socket, sys; socket.socket(socket.AF_UNIX).connect(sys.argv[1])";
        assert!(Command::new("python3").args(["-c", script]).arg(&path).status().unwrap().success());
        assert!(!is_this_process(&listener.accept().await.unwrap().0));
    }
}
