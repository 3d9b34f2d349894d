//! Which server a connection has reached. Behind a load balancer, its address does not say.

use std::sync::Arc;

use super::connection::Connection;
use super::profile;
use crate::Result;
use crate::client::Config;

/// The SQL for the name of the server that computes it.
pub(crate) const SERVER: &str = "concat(hostName(), ':', toString(tcpPort()), ' ', toString(serverUUID()))";

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ServerId {
    /// The address that was dialled, with its port.
    pub host: String,
    /// Its [`SERVER`]. It is empty if the server would not say, and then only the address counts.
    pub name: Arc<str>,
}

impl Connection {
    /// Asks once in the connection's life.
    pub(crate) async fn server_id(&mut self, config: &Config) -> Result<ServerId> {
        if self.server_name.is_none() {
            let name = profile::ask_value(self, config, &format!("SELECT {SERVER} AS value")).await?;
            self.server_name = Some(name.unwrap_or_default().into());
        }
        Ok(ServerId { host: self.host.clone(), name: self.server_name.clone().unwrap_or_default() })
    }

    pub(crate) async fn has_reached(&mut self, wanted: &ServerId, config: &Config) -> Result<bool> {
        if self.host != wanted.host || wanted.name.is_empty() {
            return Ok(self.host == wanted.host);
        }
        let own = self.server_id(config).await?.name;
        Ok(own.is_empty() || own == wanted.name)
    }
}
