//! Arguments that several verbs share.

use std::fs;
use std::io::{self, IsTerminal};
use std::path::PathBuf;

use arrowhouse::{Client, Config};
use clap::Args;

use crate::{Result, secrets};

pub const NO_URL: &str = "no server is named: pass --url clickhouse://host or set CLICKHOUSE_URL";

#[derive(Args)]
pub struct SqlText {
    /// The SQL; `-` or nothing reads it from stdin
    // A statement may begin with a `--` comment.
    #[arg(allow_hyphen_values = true)]
    sql: Option<String>,

    /// Read the SQL from a file
    #[arg(long, value_name = "PATH", conflicts_with = "sql")]
    file: Option<PathBuf>,
}

impl SqlText {
    pub fn read(&self) -> Result<String> {
        let text = match (self.sql.as_deref(), &self.file) {
            (_, Some(path)) if path != "-" => {
                fs::read_to_string(path).map_err(|e| format!("{}: {e}", path.display()))?
            }
            (None, None) if io::stdin().is_terminal() => String::new(),
            (None | Some("-"), _) => io::read_to_string(io::stdin()).map_err(|error| format!("stdin: {error}"))?,
            (Some(sql), _) => sql.to_owned(),
        };
        secrets::also_in(&text);
        match text.trim_start_matches('\u{feff}') {
            sql if sql.trim().is_empty() => Err("there is no statement: pass one, or --file, or pipe it in".into()),
            sql => Ok(sql.to_owned()),
        }
    }
}

#[derive(Args)]
#[command(next_help_heading = "Server")]
pub struct Server {
    /// The server, as clickhouse://user:password@host:9000/database?option=value. CLICKHOUSE_USER and
    /// CLICKHOUSE_PASSWORD fill in what it leaves out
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
        let config = config(self.url().ok_or(NO_URL)?)?;
        let config = self.settings.iter().fold(config, |config, (name, value)| config.with_setting(name, value));
        Ok(Client::with_config(config).await?)
    }
}

/// A URL, with the environment's user and password where it has none.
pub fn config(url: &str) -> Result<Config> {
    Ok(url.parse::<Config>()?.or_login_from_environment())
}

/// Splits `NAME=VALUE` at its first `=`.
pub fn assignment(text: &str) -> Result<(String, String)> {
    let (name, value) = text.split_once('=').filter(|(name, _)| !name.is_empty()).ok_or("expected a name and `=`")?;
    Ok((name.to_owned(), value.to_owned()))
}
