//! The server's `config.xml` and `users.xml`.

use std::collections::BTreeMap;
use std::io;
use std::net::{Ipv4Addr, TcpListener};

use crate::Result;
use crate::error::bail;

#[derive(Clone, Copy, Debug)]
pub(super) struct Ports {
    pub native: u16,
    pub http: u16,
}

impl Ports {
    pub(super) fn free() -> io::Result<Self> {
        let bind = || TcpListener::bind((Ipv4Addr::LOCALHOST, 0));
        let (native, http) = (bind()?, bind()?);
        Ok(Self { native: native.local_addr()?.port(), http: http.local_addr()?.port() })
    }
}

#[derive(Clone, Default)]
pub(super) struct User {
    pub password: String,
    pub settings: Vec<(String, String)>,
}

pub(super) fn server_xml(Ports { native, http }: Ports, extra: &str) -> String {
    format!(
        "<clickhouse>
            <listen_host>127.0.0.1</listen_host>
            <tcp_port>{native}</tcp_port>
            <http_port>{http}</http_port>
            <users_config>users.xml</users_config>
            <query_log><database>system</database><table>query_log</table></query_log>
            {extra}
        </clickhouse>"
    )
}

/// Every user gets a profile of the same name.
pub(super) fn users_xml(users: &BTreeMap<String, User>) -> Result<String> {
    let (mut profiles, mut accounts) = (String::new(), String::new());
    for (name, user) in users {
        let settings = user.settings.iter().map(|(setting, value)| element(setting, &escape(value)));
        profiles += &element(name, &settings.collect::<Result<String>>()?)?;
        let account = format!(
            "<password>{}</password><profile>{name}</profile><networks><ip>127.0.0.1</ip></networks>",
            escape(&user.password)
        );
        accounts += &element(name, &account)?;
    }
    Ok(format!("<clickhouse><profiles>{profiles}</profiles><users>{accounts}</users></clickhouse>"))
}

fn element(name: &str, content: &str) -> Result<String> {
    let starts_well = name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_');
    if !starts_well || !name.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '_' | '-')) {
        bail!(Usage, "`{name}` cannot name a user or a setting: use a letter, then letters, digits, `_` and `-`");
    }
    Ok(format!("<{name}>{content}</{name}>"))
}

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
