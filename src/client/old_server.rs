//! Asks an older server for what its Hello leaves out: the time zone and the profile's settings.
//!
//! A login with a cluster's secret asks too. Its Hello names no user, and only a query shows that the secret is right.

use std::sync::Arc;

use super::Config;
use super::connection::{Connection, Phase};
use super::records::Records;
use crate::protocol::query::QueryPacket;
use crate::protocol::settings::{BinaryForm, Setting};
use crate::protocol::{Packet, Stage};
use crate::revision::Gate;
use crate::{Compression, Result};

pub(super) async fn complete(mut connection: Connection, config: &Config) -> Result<Connection> {
    let revision = connection.server.revision;
    if revision.has(Gate::ServerSettings) && connection.signer.is_none() {
        return Ok(connection);
    }
    let codec = std::mem::replace(&mut connection.codec, Compression::None);
    let mut server = (*connection.server).clone();
    server.settings.clear();
    let needs_forms = !revision.has(Gate::SettingsAsStrings);
    let sql = if needs_forms { "SELECT * FROM system.settings" } else { "SELECT * FROM system.settings WHERE changed" };
    for records in fetch(&mut connection, config, sql).await? {
        let (names, values) = (records.texts("name")?, records.texts("value")?);
        let (changed, types) = (records.numbers("changed")?, records.texts("type").ok());
        for (row, (name, value)) in names.into_iter().zip(values).enumerate() {
            if needs_forms {
                let form = BinaryForm::of(&name, &value, types.as_ref().map(|types| types[row].as_str()));
                server.binary_forms.insert(name.clone(), form);
            }
            if changed[row] != 0 {
                server.settings.push(Setting::new(name, value));
            }
        }
    }
    if !revision.has(Gate::ServerTimezone) {
        for records in fetch(&mut connection, config, "SELECT timezone() AS zone").await? {
            server.timezone = records.texts("zone")?.concat();
        }
    }
    (connection.server, connection.codec) = (Arc::new(server), codec);
    Ok(connection)
}

async fn fetch(connection: &mut Connection, config: &Config, sql: &str) -> Result<Vec<Records>> {
    let packet = QueryPacket {
        id: "",
        sql,
        user: &config.user,
        client_name: &config.client_name,
        quota_key: &config.quota_key,
        trace: None,
        settings: &[],
        parameters: &[],
        stage: Stage::Complete,
        secondary: false,
        compressed: false,
        signer: connection.signer.as_ref(),
    };
    connection.sender.queue(&packet.encode(&connection.server)?);
    connection.phase = Phase::Replying;
    connection.end_data().await?;
    let mut all = Vec::new();
    loop {
        match connection.receiver.next().await? {
            Packet::Data(block) if block.rows > 0 => all.push(Records::new(block, &config.limits)?),
            Packet::EndOfStream => break,
            Packet::Exception(error) => return Err(error),
            _ => {}
        }
    }
    connection.phase = Phase::Idle;
    Ok(all)
}
