//! The server's `config.xml` and `users.xml`.

use std::collections::BTreeMap;
use std::io;
use std::net::{Ipv4Addr, TcpListener};

use super::package::Package;
use crate::Result;
use crate::error::bail;

#[derive(Clone, Copy, Debug)]
pub(super) struct Ports {
    pub native: u16,
    pub http: u16,
}

/// They are all bound at once, so no two are the same.
pub(super) fn free_ports(count: usize) -> io::Result<Vec<u16>> {
    let listeners = (0..count).map(|_| TcpListener::bind((Ipv4Addr::LOCALHOST, 0))).collect::<io::Result<Vec<_>>>()?;
    listeners.iter().map(|listener| Ok(listener.local_addr()?.port())).collect()
}

#[derive(Clone, Default)]
pub(super) struct User {
    pub password: String,
    pub settings: Vec<(String, String)>,
}

/// A whole server that stays in its folder, sends nothing out and keeps few threads.
const WHOLE_SERVER: &str = "
    <path>data/</path>
    <access_control_path>data/access/</access_control_path>
    <logger><level>error</level><errorlog>server.log</errorlog><console>0</console></logger>
    <send_crash_reports><enabled>false</enabled></send_crash_reports>
    <mlock_executable>false</mlock_executable>
    <disable_internal_dns_cache>1</disable_internal_dns_cache>
    <background_schedule_pool_size>16</background_schedule_pool_size>";

pub(super) fn server_xml(Ports { native, http }: Ports, package: &Package, extra: &str) -> String {
    let own = if package.is_whole_server { WHOLE_SERVER } else { "" };
    format!(
        "<clickhouse>
            <listen_host>127.0.0.1</listen_host>
            <tcp_port>{native}</tcp_port>
            <http_port>{http}</http_port>
            <users_config>users.xml</users_config>
            <query_log><database>system</database><table>query_log</table></query_log>
            {own}{extra}
        </clickhouse>"
    )
}

/// Every user gets a profile of the same name.
pub(super) fn users_xml(users: &BTreeMap<String, User>, package: &Package) -> Result<String> {
    let (mut profiles, mut accounts) = (String::new(), String::new());
    for (name, user) in users {
        let settings = user.settings.iter().map(|(setting, value)| element(setting, &escape(value)));
        profiles += &element(name, &settings.collect::<Result<String>>()?)?;
        let mut account = format!(
            "<password>{}</password><profile>{name}</profile><networks><ip>127.0.0.1</ip></networks>",
            escape(&user.password)
        );
        if package.is_whole_server && name == super::DEFAULT_USER {
            account += "<access_management>1</access_management>";
        }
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
