//! Choosing among servers that hold the same data: a certain one, or one that does not lag.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use super::connection::Connection;
use super::dial::{Dialer, Host};
use super::identity::ServerId;
use super::profile;
use crate::Result;
use crate::error::bail;
use crate::tasks::lock;

/// A balancer that picks at random misses a server this often in a row about once in 10,000 times.
const TRIES_FOR_EACH_SERVER: usize = 8;
const LAG_KEPT_FOR: Duration = Duration::from_secs(5);
/// For how many seconds a replica has owed rows. A fetch that has only just been queued does not count.
const LAG: &str = "SELECT toString(if(count() = 0, 0, now() - min(create_time) + 1)) AS value \
                   FROM system.replication_queue \
                   WHERE type IN ('GET_PART', 'ATTACH_PART', 'REPLACE_RANGE', 'DROP_RANGE') \
                   AND (num_postponed > 0 OR num_tries > 1 OR create_time < now() - 5)";

impl Dialer {
    /// Dials a server's address until that leads to it.
    pub(crate) async fn connect_to_server(&self, wanted: &ServerId) -> Result<Connection> {
        // They stay open meanwhile, for a balancer that picks the server with the fewest connections.
        let (mut misses, mut others) = (Vec::new(), HashSet::new());
        while misses.len() < TRIES_FOR_EACH_SERVER * (1 + others.len().min(16)) {
            let mut connection = self.connect_among(Some(&wanted.host)).await?;
            if connection.has_reached(wanted, &self.config).await? {
                return Ok(connection);
            }
            others.insert(connection.server_name.clone());
            misses.push(connection);
        }
        bail!(Connection, "{} now leads only to other servers than the one that this work began on", wanted.host)
    }

    /// Exchanges a connection to a host that lags for one to the host that lags least.
    pub(crate) async fn pass_over_lag(&self, connection: &mut Connection) -> Result<()> {
        if self.hosts.len() == 1 {
            return Ok(());
        }
        let mut least = self.lag_of(connection).await?;
        for host in &self.hosts {
            if least == 0 || host.is_shunned() || host.known_lag().is_some_and(|lag| lag >= least) {
                continue;
            }
            if let Ok(mut other) = self.connect_among(Some(&host.to_string())).await
                && let Ok(lag) = self.lag_of(&mut other).await
                && lag < least
            {
                (*connection, least) = (other, lag);
            }
        }
        Ok(())
    }

    async fn lag_of(&self, connection: &mut Connection) -> Result<u64> {
        let Some(host) = self.hosts.iter().find(|host| host.to_string() == connection.host) else { return Ok(0) };
        if let Some(lag) = host.known_lag() {
            return Ok(lag);
        }
        let lag = profile::ask_value(connection, &self.config, LAG).await?;
        let lag = lag.and_then(|seconds| seconds.parse().ok()).unwrap_or(0);
        *lock(&host.lag) = Some((Instant::now(), lag));
        Ok(lag)
    }
}

impl Host {
    fn known_lag(&self) -> Option<u64> {
        lock(&self.lag).filter(|(then, _)| then.elapsed() < LAG_KEPT_FOR).map(|(_, lag)| lag)
    }
}
