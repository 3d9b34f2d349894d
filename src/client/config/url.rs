//! URLs as people type them. No message quotes a part that could belong to a password.

use std::net::Ipv6Addr;
use std::str::FromStr;

use percent_encoding::percent_decode_str;

use crate::client::Config;
use crate::error::{bail, error};
use crate::sql::tokens::Lexer;
use crate::{Error, Result};

const SHAPE: &str = "clickhouse://user:password@host:9000/database";

/// The parts of a URL, still percent-encoded. Any text splits, so that even a wrong URL shows where its secrets are.
///
/// ```text
/// scheme://user:password@hosts/path?name=value&name=value
/// ```
#[derive(Clone)]
pub(crate) struct Url<'a> {
    scheme: Option<&'a str>,
    user: &'a str,
    password: &'a str,
    hosts: &'a str,
    pub path: &'a str,
    pub options: Vec<(&'a str, &'a str)>,
}

impl<'a> Url<'a> {
    pub(crate) fn split(url: &'a str) -> Self {
        let is_scheme = |text: &str| text.chars().all(|c| c.is_ascii_alphanumeric() || "+:".contains(c));
        let (scheme, rest) = match url.trim().split_once("://").filter(|(scheme, _)| is_scheme(scheme)) {
            Some((scheme, rest)) => (Some(scheme), rest),
            None => (None, url.trim()),
        };
        let (head, options) = rest.split_once('?').unwrap_or((rest, ""));
        // A password may hold a slash or an `@`.
        let (login, place) = head.rsplit_once('@').unwrap_or(("", head));
        let (hosts, path) = place.split_once('/').unwrap_or((place, ""));
        let (user, password) = login.split_once(':').unwrap_or((login, ""));
        let options = options.split('&').filter(|option| !option.is_empty());
        let options = options.map(|option| option.split_once('=').unwrap_or((option, ""))).collect();
        Self { scheme, user, password, hosts, path: path.trim_end_matches('/'), options }
    }

    pub(crate) fn config(&self) -> Result<Config> {
        let secure = demands_tls(self.scheme)?;
        let parsed = self.parse(secure);
        if parsed.is_err() && self.options.iter().any(|(name, value)| name.contains('@') || value.contains('@')) {
            bail!(Usage, "the URL has a wrong host or option; in a password, write `?` as %3F and `@` as %40");
        }
        parsed
    }

    fn parse(&self, secure: bool) -> Result<Config> {
        let mut config = Config::new(self.hosts.split(',').map(host).collect::<Result<_>>()?);
        config.secure = secure.then_some(true);
        for (name, value) in [("user", self.user), ("password", self.password), ("database", self.path)] {
            if !value.is_empty() {
                config = config.with_option(name, decode(value)?)?;
            }
        }
        let mut after_secret = false;
        for (name, value) in &self.options {
            config = config.with_option(&decode(name)?, decode(value)?).map_err(|error| match after_secret {
                true => error!(Usage, "an option after the secret is wrong or unknown; in a secret, write `&` as %26"),
                false => error,
            })?;
            after_secret = names_secret(name);
        }
        Ok(config)
    }
}

impl FromStr for Config {
    type Err = Error;

    fn from_str(url: &str) -> Result<Self> {
        Url::split(url).config()
    }
}

impl Config {
    /// Masks the secrets of `url` wherever `message` quotes it. The URL need not be valid.
    ///
    /// ```
    /// let url = "clickhouse://ann:hunter2@db";
    /// assert_eq!(arrowhouse::Config::hide_secrets(url, url), "clickhouse://ann:***@db");
    /// ```
    #[doc(hidden)]
    pub fn hide_secrets(message: &str, url: &str) -> String {
        let mut message = message.to_owned();
        // A `?` in a password splits the URL in the wrong place.
        let whole = url.replace('?', "\0");
        for parts in [Url::split(url), Url::split(&whole)].iter().filter(|parts| !parts.password.is_empty()) {
            message = message.replace(&format!(":{}@", parts.password.replace('\0', "?")), ":***@");
        }
        for (name, secret) in Url::split(url).options.into_iter().filter(|(name, _)| names_secret(name)) {
            message = message.replace(&format!("{name}={secret}"), &format!("{name}=***"));
        }
        message
    }

    /// Masks the URLs' secrets and the passwords that `sql` has in quotes, wherever `message` repeats them.
    ///
    /// ```
    /// let sql = "OPTIONS (password 'hunter2')";
    /// assert_eq!(arrowhouse::Config::hide_secrets_of_sql("found 'hunter2'", sql), "found '***'");
    /// ```
    #[doc(hidden)]
    pub fn hide_secrets_of_sql(message: &str, sql: &str) -> String {
        let mut message = sql.split('\'').fold(message.to_owned(), |message, url| Self::hide_secrets(&message, url));
        // In DataFusion's SQL, a backslash is no escape and `//` begins no comment.
        for reading in [sql, &sql.replace('\\', "_").replace("//", "__")] {
            let tokens: Vec<_> = Lexer::new(reading).filter(|it| !it.is_symbol("=>")).collect();
            for pair in tokens.windows(2).filter(|pair| pair[0].token.text().is_some_and(names_secret)) {
                let literal = &sql[pair[1].span.clone()];
                if pair[1].is_string && literal != "''" {
                    message = message.replace(literal, "'***'").replace(&literal.replace("''", "'"), "'***'");
                }
            }
        }
        message
    }
}

pub(crate) fn names_secret(name: &str) -> bool {
    let name = percent_decode_str(name).decode_utf8_lossy().to_lowercase();
    ["password", "passphrase", "secret", "access_token"].iter().any(|word| name.contains(word))
}

fn demands_tls(scheme: Option<&str>) -> Result<bool> {
    let scheme = scheme.unwrap_or("clickhouse");
    match scheme.to_ascii_lowercase().as_str() {
        "clickhouse" | "tcp" | "clickhouse+native" | "arrowhouse" => Ok(false),
        "clickhouses" => Ok(true),
        jdbc if jdbc.starts_with("jdbc:") => {
            bail!(Usage, "that is a JDBC URL, which goes to the HTTP port; write {SHAPE}, with the native port")
        }
        // It could be a user and a password.
        other if other.contains(':') => bail!(Usage, "the URL's scheme is unknown; write {SHAPE}"),
        "http" | "clickhouse+http" => {
            bail!(Usage, "this client speaks the native protocol and not HTTP; write {SHAPE}, with the native port")
        }
        "https" => bail!(
            Usage,
            "this client speaks the native protocol and not HTTP; write clickhouses://user:password@host:9440/database"
        ),
        _ => bail!(Usage, "the scheme {scheme}:// is unknown; write {SHAPE}"),
    }
}

fn host(text: &str) -> Result<(String, Option<u16>)> {
    let text = text.trim();
    let (name, port) = match text.rsplit_once(':') {
        Some((name, port)) if !text.ends_with(']') => (name, Some(port)),
        _ => (text, None),
    };
    let name = match name.strip_prefix('[').and_then(|name| name.strip_suffix(']')) {
        Some(address) if address.parse::<Ipv6Addr>().is_ok() => address,
        _ if name.is_empty() => bail!(Usage, "the URL names no host; write {SHAPE}"),
        _ if name.chars().all(|c| c.is_alphanumeric() || "-._".contains(c)) => name,
        _ => bail!(Usage, "the URL's host is not valid; write {SHAPE}, and an IPv6 address in brackets"),
    };
    let port = port.map(|port| port.parse().ok().filter(|port| *port > 0).ok_or(()));
    let port = port.transpose().map_err(|()| error!(Usage, "the URL's port is not a number from 1 to 65535"))?;
    Ok((name.to_owned(), port))
}

pub(crate) fn decode(text: &str) -> Result<String> {
    let decoded = percent_decode_str(text).decode_utf8();
    Ok(decoded.map_err(|_| error!(Usage, "the URL has a %-escape that is not UTF-8; write `%` as %25"))?.into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_password_in_sql_is_masked_whole() {
        for (sql, found) in [
            ("OPTIONS (password 'it''s')", "'it's'"),
            ("OPTIONS (password /* ann's */ 'pw')", "'pw'"),
            (r"OPTIONS (delimiter '\', 'password' 'pw')", "'pw'"),
            (r"SELECT f(password = 'p\'w')", r"'p\'w'"),
        ] {
            assert_eq!(Config::hide_secrets_of_sql(&format!("found {found}"), sql), "found '***'", "{sql}");
        }
    }

    fn parsed(url: &str) -> String {
        let config: Config = url.parse().unwrap();
        let hosts: Vec<_> = config.hosts().iter().map(|(host, port)| format!("{host} {port}")).collect();
        let (database, secure) = (config.database().unwrap_or("-"), config.is_secure());
        format!("{}|{}|{}|{database}|{secure}", config.user, config.password, hosts.join(","))
    }

    #[test]
    fn urls_as_people_type_them() {
        for (url, meaning) in [
            ("localhost", "default||localhost 9000|-|false"),
            ("  db:9001\n", "default||db 9001|-|false"),
            ("TCP://u@[::1]:1,[::2], b/logs/", "u||::1 1,::2 9000,b 9000|logs|false"),
            ("clickhouses://u:p%40%2F+@h", "u|p@/+|h 9440|-|true"),
            ("clickhouse://u:p@ss/w:r#d@h/d%20b", "u|p@ss/w:r#d|h 9000|d b|false"),
            ("clickhouse://:p@h:9440", "default|p|h 9440|-|true"),
            ("h?User=u&PASSWORD=a@b=c&Database=d&Secure=TRUE&", "u|a@b=c|h 9440|d|true"),
            ("h:1?ca_file=/a&Compression=LZ4&receive_timeout=0.5", "default||h 1|-|true"),
        ] {
            assert_eq!(parsed(url), meaning, "{url}");
        }
    }

    #[test]
    fn a_login_in_the_url_outranks_the_fallback_however_it_is_spelt() {
        for (url, login) in [
            ("h", "env|secret"),
            ("ann@h", "ann|secret"),
            ("default@h", "default|secret"),
            (":pw@h", "env|pw"),
            ("h?username=ann", "ann|secret"),
            ("h?%55ser=ann&Password=", "ann|"),
            ("h?quota_key=a@b&client_name=user=x", "env|secret"),
            ("h?ssh_key_file=key", "env|"),
        ] {
            let config = url.parse::<Config>().unwrap().or_login(Some("env".into()), Some("secret".into()));
            assert_eq!(format!("{}|{}", config.user, config.password), login, "{url}");
        }
    }

    #[test]
    fn mistakes_say_what_to_write_and_show_no_password() {
        for (url, advice) in [
            ("http://u:hunter2@h:8123", "clickhouse://"),
            ("https://u:hunter2@h", "clickhouses://"),
            ("jdbc:clickhouse://h?password=hunter2", "JDBC"),
            ("clickhouse://u:hunter2@h?max_threads=1", "setting.max_threads"),
            ("clickhouse://u:1?hunter2@h", "%3F"),
            ("clickhouse://h?password=a&hunter2", "%26"),
            ("clickhouse://u:hunter2", "port"),
            ("clickhouse://u:hunter2@", "no host"),
            ("clickhouse://::1:9000", "brackets"),
            ("h?secure=maybe", "true or false"),
            ("h?pool_size=0", "from 1"),
            ("h?receive_timeout=-1", "seconds"),
        ] {
            let message = url.parse::<Config>().unwrap_err().to_string();
            assert!(message.contains(advice) && !message.contains("hunter2"), "{url}: {message}");
        }
        assert!(!format!("{:?}", "u:hunter2@h?cluster_secret=hunter2".parse::<Config>()).contains("hunter2"));
    }
}
