//! A database is a URL, with the pool and the thread that its connections share.

use std::collections::BTreeMap;
use std::sync::{Mutex, OnceLock};

use adbc_core::constants::{ADBC_OPTION_PASSWORD, ADBC_OPTION_URI, ADBC_OPTION_USERNAME};
use arrowhouse::Config;
use arrowhouse::blocking::Client;

use crate::error::{Result, bail, error};
use crate::operation::lock;
use crate::options::{Options, PREFIX, unknown};

#[derive(Default)]
pub(crate) struct Database {
    options: Mutex<BTreeMap<String, String>>,
    client: OnceLock<Client>,
}

impl Database {
    /// Connects, so that a wrong host or password shows at once.
    pub(crate) fn init(&self) -> Result<()> {
        self.check_new()?;
        let mut options = lock(&self.options).clone();
        let url = options.remove(ADBC_OPTION_URI).ok_or_else(|| error!(InvalidState, "the option `uri` is missing"))?;
        let with = |config: Config, (key, value): (&String, _)| {
            config.with_option(key.strip_prefix(PREFIX).unwrap_or(key), value)
        };
        let config = options.iter().try_fold(url.parse()?, with)?;
        let client = Client::with_config(config.or_login_from_environment())?;
        self.client.get_or_init(|| client);
        Ok(())
    }

    pub(crate) fn client(&self) -> Result<&Client> {
        self.client.get().ok_or_else(|| error!(InvalidState, "the database is not initialized"))
    }

    fn check_new(&self) -> Result<()> {
        if self.client.get().is_some() {
            bail!(InvalidState, "the database is initialized already");
        }
        Ok(())
    }
}

impl Options for Database {
    fn set(&self, key: &str, value: Option<&str>) -> Result<()> {
        if ![ADBC_OPTION_URI, ADBC_OPTION_USERNAME, ADBC_OPTION_PASSWORD].contains(&key) && !key.starts_with(PREFIX) {
            return Err(unknown(key));
        }
        self.check_new()?;
        match value {
            Some(value) => lock(&self.options).insert(key.into(), value.into()),
            None => lock(&self.options).remove(key),
        };
        Ok(())
    }

    /// No secret is given back.
    fn get(&self, key: &str) -> Option<String> {
        let value = lock(&self.options).get(key)?.clone();
        let url = if key == ADBC_OPTION_URI { value.clone() } else { format!("host?{key}=value") };
        let masked = Config::hide_secrets(&url, &url);
        if key == ADBC_OPTION_URI { Some(masked) } else { (masked == url).then_some(value) }
    }
}
