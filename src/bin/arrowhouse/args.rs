//! Arguments that several verbs share.

use arrowhouse::{Client, Config};
use clap::Args;

use crate::Result;

pub const NO_URL: &str = "no server is named: pass --url clickhouse://host or set CLICKHOUSE_URL";

#[derive(Args)]
pub struct Server {
    /// The server, as clickhouse://user:password@host:9000/database?option=value
    #[arg(long, env = "CLICKHOUSE_URL", hide_env_values = true)]
    url: Option<String>,

    /// A ClickHouse setting (repeatable)
    #[arg(long = "setting", value_name = "NAME=VALUE", value_parser = assignment)]
    settings: Vec<(String, String)>,
}

impl Server {
    pub fn url(&self) -> Option<&str> {
        self.url.as_deref().filter(|url| !url.is_empty())
    }

    pub async fn connect(&self) -> Result<Client> {
        let config: Config = self.url().ok_or(NO_URL)?.parse()?;
        let config = self.settings.iter().fold(config, |config, (name, value)| config.with_setting(name, value));
        Ok(Client::with_config(config).await?)
    }
}

/// Splits `NAME=VALUE` at its first `=`.
pub fn assignment(text: &str) -> Result<(String, String)> {
    let (name, value) = text.split_once('=').filter(|(name, _)| !name.is_empty()).ok_or("expected a name and `=`")?;
    Ok((name.to_owned(), value.to_owned()))
}
