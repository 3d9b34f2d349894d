//! The connections of a cluster. Each is TLS, in which both ends prove that they hold the cluster's secret.

pub(super) mod dial;
pub(super) mod listen;
pub(super) mod secret;
pub(super) mod tunnel;

use std::io;
use std::time::Duration;

use socket2::SockRef;
use tokio::net::TcpStream;

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(20);
/// After a failure to accept, as when the process has too many open files.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

fn tune(socket: &TcpStream) -> io::Result<()> {
    socket.set_nodelay(true)?;
    SockRef::from(socket).set_keepalive(true)
}
