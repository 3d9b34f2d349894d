//! Asks a server for what its Hello leaves out: the profile's settings and, on the oldest, the time zone.
//!
//! Hello lists no settings on the long-term releases, or under a profile that pins `compatibility`. A login with a
//! cluster's secret asks too. Its Hello names no user, and only a query shows that the secret is right.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::connection::{Connection, Phase};
use super::records::Records;
use crate::client::Config;
use crate::client::settings::overrides::CACHE_SETTING;
use crate::error::bail;
use crate::error::code::TOO_MANY_QUERIES;
use crate::native::Dialect;
use crate::protocol::data::DataPacket;
use crate::protocol::query::QueryPacket;
use crate::protocol::release::Feature;
use crate::protocol::revision::Gate;
use crate::protocol::settings::{BinaryForm, Setting, is_on};
use crate::protocol::{Packet, ServerInfo, Stage};
use crate::{Compression, Result};

/// The setting that switches to another profile.
pub(crate) const PROFILE_SETTING: &str = "profile";
/// A query clears these before it runs, so it sees that they were changed but not to what.
const HIDDEN: [&str; 2] = ["limit", "offset"];
/// What a profile could keep the answer back with.
const OBSTACLES: [&str; 3] = ["offset", "max_rows_to_read", "max_bytes_to_read"];

pub(crate) fn is_unknown(connection: &Connection) -> bool {
    connection.server.settings.is_empty() || connection.signer.is_some()
}

/// Fills in the connection's [`ServerInfo`]. With `waits`, a user at the cap on concurrent queries gets some time.
pub(crate) async fn ask(connection: &mut Connection, config: &Config, waits: bool) -> Result<()> {
    let patience = if waits { config.handshake_timeout } else { Duration::ZERO };
    let mut server = (*connection.server).clone();
    let outcome = Asker { connection, config, patience }.fill(&mut server).await;
    outcome.map_err(|error| error.context("cannot read the profile's settings"))?;
    connection.server = Arc::new(server);
    Ok(())
}

/// The column `value` of a small query. `None` if the server or the profile withholds it.
pub(super) async fn ask_value(connection: &mut Connection, config: &Config, sql: &str) -> Result<Option<String>> {
    let is_cached = connection.server.setting(CACHE_SETTING).is_some_and(is_on);
    let answer =
        Asker { connection: &mut *connection, config, patience: Duration::ZERO }.fetch(sql, &[], is_cached).await;
    match answer {
        Ok(answer) => answer.first().map(|records| Ok(records.texts("value")?.concat())).transpose(),
        Err(error) if error.code().is_some() => connection.ping().await.map(|()| None),
        Err(error) => Err(error),
    }
}

struct Asker<'a> {
    connection: &'a mut Connection,
    config: &'a Config,
    patience: Duration,
}

impl Asker<'_> {
    async fn fill(&mut self, server: &mut ServerInfo) -> Result<()> {
        (server.settings, server.hidden_settings) = Default::default();
        if server.revision.has(Gate::SettingsAsStrings) {
            self.changed_settings(server).await?;
        } else {
            self.all_settings(server).await?;
        }
        if !server.revision.has(Gate::ServerTimezone) {
            for records in self.fetch("SELECT timezone() AS zone", &[], false).await? {
                server.timezone = records.texts("zone")?.concat();
            }
        }
        Ok(())
    }

    async fn changed_settings(&mut self, server: &mut ServerInfo) -> Result<()> {
        let mut hidden = HIDDEN.to_vec();
        // One row, so that neither `limit` nor `max_result_rows` cuts it. Under `aggregate_functions_null_for_empty`
        // an aggregate that gives an array is an error.
        let list = match server.release().has(Feature::GroupConcat) {
            true => r"groupConcat('\0')(concat(name, '=', value))",
            false => r"arrayStringConcat(groupArray(concat(name, '=', value)), '\0')",
        };
        let sql = format!("SELECT {list} AS list FROM system.settings WHERE changed");
        let answer = match self.fetch(&sql, &[], false).await {
            Ok(answer) if !answer.is_empty() => answer,
            Err(error) if error.code().is_none_or(|code| code == TOO_MANY_QUERIES) => return Err(error),
            // The query cache refuses system tables. It leaves a secondary query alone, also for a read-only user.
            _ => {
                hidden.extend(OBSTACLES);
                let settings = OBSTACLES.map(|name| Setting::optional(name, 0));
                self.connection.ping().await?;
                self.fetch(&sql, &settings, true).await?
            }
        };
        let Some(records) = answer.first() else { bail!(Usage, "the profile's own settings withhold the answer") };
        for (name, value) in records.texts("list")?.concat().split('\0').filter_map(|entry| entry.split_once('=')) {
            match hidden.contains(&name) {
                true => server.hidden_settings.push(name.into()),
                false => server.settings.push(Setting::new(name, value)),
            }
        }
        Ok(())
    }

    /// Where settings travel in binary form, the client needs the type of each.
    async fn all_settings(&mut self, server: &mut ServerInfo) -> Result<()> {
        for records in self.fetch("SELECT * FROM system.settings", &[], false).await? {
            let (names, values) = (records.texts("name")?, records.texts("value")?);
            let (changed, types) = (records.numbers("changed")?, records.texts("type").ok());
            for (row, (name, value)) in names.into_iter().zip(values).enumerate() {
                let form = BinaryForm::of(&name, &value, types.as_ref().map(|types| types[row].as_str()));
                server.binary_forms.insert(name.clone(), form);
                if changed[row] != 0 {
                    server.settings.push(Setting::new(name, value));
                }
            }
        }
        Ok(())
    }

    async fn fetch(&mut self, sql: &str, settings: &[Setting], secondary: bool) -> Result<Vec<Records>> {
        let started = Instant::now();
        loop {
            match self.fetch_once(sql, settings, secondary).await {
                Err(error) if error.code() == Some(TOO_MANY_QUERIES) && started.elapsed() < self.patience => {
                    tokio::time::sleep(Duration::from_millis(50)).await;
                }
                outcome => return outcome,
            }
        }
    }

    async fn fetch_once(&mut self, sql: &str, settings: &[Setting], secondary: bool) -> Result<Vec<Records>> {
        let Self { connection, config, .. } = self;
        let packet = QueryPacket {
            id: "",
            sql,
            user: &config.user,
            client_name: &config.client_name,
            quota_key: &config.quota_key,
            trace: None,
            settings,
            parameters: &[],
            stage: Stage::Complete,
            secondary,
            compressed: false,
            signer: connection.signer.as_ref(),
        };
        connection.sender.queue(&packet.encode(&connection.server)?);
        connection.receiver.reader()?.expect(Dialect::new(connection.server.revision), false);
        connection.phase = Phase::Replying;
        let end = DataPacket::end(Dialect::new(connection.server.revision))?;
        connection.sender.send_with_block(&end.head, &end.block, Compression::None).await?;
        let mut all = Vec::new();
        let outcome = loop {
            match connection.receiver.next().await? {
                Packet::Data(block) if block.rows > 0 => all.push(Records::new(block, &config.limits)?),
                Packet::EndOfStream => break Ok(all),
                Packet::Exception(error) => break Err(error),
                _ => {}
            }
        };
        connection.phase = Phase::Idle;
        outcome
    }
}
