//! The server that a client has written to. Its statements stay there for a while, so that they see those writes.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use crate::client::net::connection::Connection;
use crate::client::net::dial::Dialer;
use crate::client::net::identity::ServerId;
use crate::tasks::lock;
use crate::{ErrorKind, Result};

/// After the last write. A replica that is further behind counts as stale for the server too.
const KEPT_FOR: Duration = Duration::from_secs(300);

#[derive(Default)]
pub(super) struct Home(Mutex<Option<(ServerId, Instant)>>);

impl Home {
    pub(super) fn get(&self) -> Option<ServerId> {
        lock(&self.0).clone().filter(|(_, then)| then.elapsed() < KEPT_FOR).map(|(server, _)| server)
    }

    /// Records a write, and returns the home. `server` becomes that if there is none.
    pub(super) fn written(&self, server: ServerId) -> ServerId {
        let mut home = lock(&self.0);
        let server = home.take().filter(|(_, then)| then.elapsed() < KEPT_FOR).map_or(server, |(home, _)| home);
        *home = Some((server.clone(), Instant::now()));
        server
    }

    /// Exchanges `connection` for another if it has not reached the server that a statement belongs on.
    ///
    /// Work that is bound to the `only` server fails without it. Any other moves on if its home is gone.
    pub(super) async fn steer(
        &self,
        dialer: &Dialer,
        connection: &mut Connection,
        only: Option<&ServerId>,
        writes: bool,
    ) -> Result<()> {
        let config = &dialer.config;
        let wanted = match (only.cloned().or_else(|| self.get()), writes) {
            (Some(server), _) => server,
            (None, true) => self.written(connection.server_id(config).await?),
            (None, false) => return dialer.pass_over_lag(connection).await,
        };
        if !connection.has_reached(&wanted, config).await? {
            match dialer.connect_to_server(&wanted).await {
                Ok(other) => *connection = other,
                Err(error) if only.is_none() && matches!(error.kind(), ErrorKind::Connection | ErrorKind::Timeout) => {
                    tracing::debug!("leaving the server of the last write: {error}");
                    *lock(&self.0) = None;
                }
                Err(error) => return Err(error),
            }
        }
        if writes {
            self.written(connection.server_id(config).await?);
        }
        Ok(())
    }
}
