//! From a session's client to a plan's server, and from there to an executor's client.

use std::sync::Mutex;

use super::messages::{Named, Server};
use crate::datafusion::pushdown::remote::Profile;
use crate::error::{bail, error};
use crate::tasks::lock;
use crate::{Client, Config, Result};

impl Server {
    pub(super) fn of(profile: &Profile) -> Result<Self> {
        if profile.client().is_session() {
            bail!(Unsupported, "executors cannot see the state of a Session; open the table from a Client");
        }
        let config = profile.client().config();
        let named = |(name, value): (&str, &str)| Named { name: name.into(), value: value.into() };
        Ok(Self {
            hosts: profile.client().own_hosts().iter().map(address).collect(),
            user: config.user().into(),
            database: config.database().unwrap_or_default().into(),
            settings: profile.all_settings().map(named).collect(),
        })
    }

    pub(super) fn settings(&self) -> Vec<(String, String)> {
        self.settings.iter().map(|setting| (setting.name.clone(), setting.value.clone())).collect()
    }
}

fn address((name, port): &(String, u16)) -> String {
    format!("{name}:{port}")
}

/// The servers that an executor was given, and its pools for them.
#[derive(Debug, Default)]
pub(super) struct Credentials {
    configs: Vec<Config>,
    clients: Mutex<Vec<Client>>,
}

impl Credentials {
    pub(super) fn new(configs: Vec<Config>) -> Self {
        Self { configs, clients: Mutex::default() }
    }

    /// A client for those of the plan's hosts that a configuration names too. `turn` picks the one to try first.
    pub(super) async fn client(&self, server: &Server, turn: u32) -> Result<Client> {
        let config = self.config(server, turn)?;
        if let Some(client) = lock(&self.clients).iter().find(|client| *client.config() == config) {
            return Ok(client.clone());
        }
        let client = Client::with_config(config).await?;
        lock(&self.clients).push(client.clone());
        Ok(client)
    }

    fn config(&self, server: &Server, turn: u32) -> Result<Config> {
        let is_named = |own: &(String, u16)| server.hosts.iter().any(|host| host.eq_ignore_ascii_case(&address(own)));
        let shared_hosts = |config: &Config| Vec::from_iter(config.hosts().into_iter().filter(is_named));
        let candidates = self.configs.iter().map(|config| (config, shared_hosts(config)));
        let best =
            candidates.filter(|(_, hosts)| !hosts.is_empty()).min_by_key(|(config, _)| config.user() != server.user);
        let (config, mut hosts) = best.ok_or_else(|| {
            let names = server.hosts.join(", ");
            error!(Usage, "an executor has no credentials for {names}; give it a URL with that host and port")
        })?;
        let first = turn as usize % hosts.len();
        hosts.rotate_left(first);
        Ok(config.clone().with_hosts_in_order(hosts).with_database(&server.database))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_serve_only_their_own_hosts() {
        let urls = ["admin:x@a,b,c/own", "reader:y@a,b", "other:z@d:9001"];
        let credentials = Credentials::new(urls.map(|url| url.parse().unwrap()).into());
        let chosen = |user: &str, hosts: &[&str], turn| {
            let hosts = hosts.iter().map(|name| format!("{name}:9000")).collect();
            let config = credentials.config(&Server { hosts, user: user.into(), ..Server::default() }, turn)?;
            let hosts: Vec<_> = config.hosts().into_iter().map(|(name, _)| name).collect();
            Result::<_>::Ok(format!("{}@{} {:?}", config.user(), hosts.join(","), config.database()))
        };
        assert_eq!(chosen("reader", &["A", "b", "elsewhere"], 3).unwrap(), "reader@b,a None");
        assert_eq!(chosen("reader", &["c"], 0).unwrap(), "admin@c None");
        assert!(chosen("other", &["d"], 0).unwrap_err().to_string().contains("no credentials for d:9000"));
    }
}
