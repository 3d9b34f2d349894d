//! The handshake: the client's Hello, the server's, and the client's addendum.

use std::collections::HashMap;

use super::release::Release;
use super::revision::{Gate, Revision};
use super::settings::{self, BinaryForm, Setting};
use super::{CLIENT_VERSION, code};
use crate::bytes::{Cursor, Put};
use crate::error::bail;
use crate::limits::within;
use crate::{Limits, Result};

/// Any version passes that the server still supports. This client never takes part.
const PARALLEL_REPLICAS_VERSION: u64 = 7;

/// `login` is the user, the password and whatever the kind of login adds.
pub(crate) fn client_hello(client_name: &str, revision: Revision, database: &str, login: &[&[u8]]) -> Vec<u8> {
    let mut out = vec![code::HELLO];
    out.put_string(client_name);
    [CLIENT_VERSION[0], CLIENT_VERSION[1], revision.0].into_iter().for_each(|number| out.put_varint(number));
    out.put_string(database);
    login.iter().for_each(|field| out.put_string(field));
    out
}

/// It has no packet code, and is never in chunks itself.
pub(crate) fn addendum(revision: Revision, quota_key: &str, send_chunks: bool, receive_chunks: bool) -> Vec<u8> {
    let mut out = Vec::new();
    out.put_string(quota_key);
    if revision.has(Gate::ChunkedFraming) {
        for chunked in [send_chunks, receive_chunks] {
            out.put_string(if chunked { "chunked" } else { "notchunked" });
        }
    }
    if revision.has(Gate::ParallelReplicasVersion) {
        out.put_varint(PARALLEL_REPLICAS_VERSION);
    }
    out
}

/// What one side demands of one direction: chunks, no chunks, or nothing.
pub(crate) type ChunkDemand = Option<bool>;

/// Whether a direction is in chunks. `option` names the client's demand.
pub(crate) fn agree_on_chunks(client: ChunkDemand, server: ChunkDemand, option: &str) -> Result<bool> {
    match (client, server) {
        (Some(client), Some(server)) if client != server => {
            bail!(Unsupported, "the server's framing does not allow {option}={client}")
        }
        _ => Ok(client.or(server).unwrap_or(false)),
    }
}

/// What a server says about itself when a connection opens.
#[derive(Clone)]
pub struct ServerInfo {
    display_name: String,
    version: (u64, u64, u64),
    pub(crate) revision: Revision,
    pub(crate) timezone: String,
    pub(crate) sends_chunks: ChunkDemand,
    pub(crate) receives_chunks: ChunkDemand,
    pub(crate) nonce: Option<u64>,
    pub(crate) settings: Vec<Setting>,
    /// Settings that the profile changes, to values that the server does not show.
    pub(crate) hidden_settings: Vec<String>,
    /// Filled in after the handshake, for the revisions that need it.
    pub(crate) binary_forms: HashMap<String, BinaryForm>,
}

impl ServerInfo {
    /// The name that the server goes by, which is usually its host name.
    pub fn display_name(&self) -> &str {
        &self.display_name
    }

    /// The release, as major, minor and patch.
    pub fn version(&self) -> (u64, u64, u64) {
        self.version
    }

    pub(crate) fn release(&self) -> Release {
        Release(self.version.0, self.version.1)
    }

    /// The protocol revision that both sides agreed on.
    pub fn revision(&self) -> u64 {
        self.revision.0
    }

    /// The server's own time zone.
    pub fn timezone(&self) -> &str {
        &self.timezone
    }

    /// The value of a setting that the user's profile changes. Some servers do not show `limit` and `offset`.
    pub fn setting(&self, name: &str) -> Option<&str> {
        settings::last(&self.settings, name)
    }

    /// Whether the user's profile forbids writing.
    pub fn is_read_only(&self) -> bool {
        self.setting("readonly").is_some_and(|level| level != "0")
    }

    pub(super) fn read(bytes: &mut Cursor<'_>, announced: Revision, limits: &Limits) -> Result<Self> {
        let (name, major, minor, newest) = (bytes.message()?, bytes.varint()?, bytes.varint()?, bytes.varint()?);
        let revision = announced.min(Revision(newest));
        if revision < Revision::OLDEST {
            bail!(
                Unsupported,
                "the server speaks revision {newest}, and the oldest supported is {}",
                Revision::OLDEST.0
            );
        }
        if revision.has(Gate::ParallelReplicasVersion) {
            bytes.varint()?;
        }
        let timezone = if revision.has(Gate::ServerTimezone) { bytes.message()? } else { String::new() };
        let display_name = if revision.has(Gate::DisplayName) { bytes.message()? } else { name };
        let patch = if revision.has(Gate::VersionPatch) { bytes.varint()? } else { 0 };
        let (sends_chunks, receives_chunks) = (read_demand(bytes, revision)?, read_demand(bytes, revision)?);
        if revision.has(Gate::PasswordRules) {
            for _ in 0..within(bytes.varint()?, limits.max_list_entries, "max_list_entries")? {
                let (_pattern, _message) = (bytes.string()?, bytes.string()?);
            }
        }
        let nonce = revision.has(Gate::InterserverNonce).then(|| bytes.u64()).transpose()?;
        let settings = if revision.has(Gate::ServerSettings) { settings::read(bytes, limits)? } else { Vec::new() };
        for gate in [Gate::QueryPlanVersion, Gate::ClusterFunctionVersion] {
            if revision.has(gate) {
                bytes.varint()?;
            }
        }
        let (version, binary_forms) = ((major, minor, patch), HashMap::new());
        Ok(Self {
            display_name,
            version,
            revision,
            timezone,
            sends_chunks,
            receives_chunks,
            nonce,
            settings,
            hidden_settings: Vec::new(),
            binary_forms,
        })
    }
}

/// A profile's settings may hold secrets, so they are left out.
impl std::fmt::Debug for ServerInfo {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("ServerInfo")
            .field("display_name", &self.display_name)
            .field("version", &self.version)
            .field("revision", &self.revision.0)
            .field("timezone", &self.timezone)
            .finish_non_exhaustive()
    }
}

fn read_demand(bytes: &mut Cursor<'_>, revision: Revision) -> Result<ChunkDemand> {
    if !revision.has(Gate::ChunkedFraming) {
        return Ok(Some(false));
    }
    match bytes.string()? {
        b"chunked" => Ok(Some(true)),
        b"notchunked" => Ok(Some(false)),
        b"chunked_optional" | b"notchunked_optional" => Ok(None),
        _ => bail!(Malformed, "the server's Hello names an unknown framing"),
    }
}
