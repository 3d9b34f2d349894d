//! Query, with the ClientInfo inside it.

use std::net::SocketAddr;
use std::time::{SystemTime, UNIX_EPOCH};

use ring::digest::{Context, SHA256};

use super::revision::{Gate, Revision};
use super::settings::{self, Setting};
use super::{CLIENT_VERSION, ServerInfo, code};
use crate::Result;
use crate::bytes::Put;
use crate::error::{bail, error};

/// A serialized list with no entries.
const NO_ROLES: &[u8] = &[0];
const TCP_INTERFACE: u8 = 1;

/// How far the server takes a query. The early stages are what one server asks of another.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stage {
    /// Only the columns that the query reads.
    FetchColumns = 0,
    /// Up to where the results of several servers can be merged.
    WithMergeableState = 1,
    /// The final result.
    #[default]
    Complete = 2,
    /// Mergeable, with aggregation finished.
    AfterAggregation = 3,
    /// Mergeable, with aggregation finished and `LIMIT` applied.
    AfterAggregationAndLimit = 4,
}

/// The OpenTelemetry span that a query's spans on the server belong to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TraceContext {
    trace_id: u128,
    span_id: u64,
    flags: u8,
    state: String,
}

impl TraceContext {
    /// From the values of the W3C headers `traceparent` and `tracestate`. The latter may be empty.
    pub fn new(traceparent: &str, tracestate: &str) -> Result<Self> {
        let parse = || {
            let [version, trace, span, flags] = traceparent.trim().split('-').collect::<Vec<_>>().try_into().ok()?;
            ([version, trace, span, flags].map(str::len) == [2, 32, 16, 2]).then_some(Self {
                trace_id: u128::from_str_radix(trace, 16).ok()?,
                span_id: u64::from_str_radix(span, 16).ok()?,
                flags: u8::from_str_radix(flags, 16).ok()?,
                state: tracestate.to_owned(),
            })
        };
        parse()
            .ok_or_else(|| error!(Usage, "a traceparent is four groups of 2, 32, 16 and 2 hex digits, joined by `-`"))
    }

    fn write(&self, out: &mut Vec<u8>) {
        [(self.trace_id >> 64) as u64, self.trace_id as u64, self.span_id].into_iter().for_each(|id| out.put_u64(id));
        out.put_string(&self.state);
        out.put_u8(self.flags);
    }
}

/// What signs the queries of a connection that logged in with a cluster's secret.
pub(crate) struct Signer {
    pub salt: [u8; 32],
    pub secret: String,
    /// Our end of the connection, which the server checks against the networks that the user may come from.
    pub origin: SocketAddr,
}

pub(crate) struct QueryPacket<'a> {
    pub id: &'a str,
    pub sql: &'a str,
    pub user: &'a str,
    pub client_name: &'a str,
    pub quota_key: &'a str,
    pub trace: Option<&'a TraceContext>,
    pub settings: &'a [Setting],
    pub parameters: &'a [(String, String)],
    pub stage: Stage,
    pub secondary: bool,
    pub compressed: bool,
    pub signer: Option<&'a Signer>,
}

impl QueryPacket<'_> {
    pub(crate) fn encode(&self, server: &ServerInfo) -> Result<Vec<u8>> {
        let revision = server.revision;
        let mut out = Vec::with_capacity(256 + self.sql.len());
        out.put_u8(code::QUERY);
        out.put_string(self.id);
        self.write_client_info(&mut out, revision);
        if revision.has(Gate::SettingsAsStrings) {
            settings::write(&mut out, self.settings)?;
        } else {
            settings::write_binary(&mut out, self.settings, &server.binary_forms)?;
        }
        if revision.has(Gate::ExternalRoles) {
            out.put_string(NO_ROLES);
        }
        if revision.has(Gate::InterserverSecret) {
            out.put_string(self.signer.map(|signer| self.signature(signer, server)).unwrap_or_default());
        }
        out.put(&[self.stage as u8, self.compressed.into()]);
        out.put_string(self.sql);
        if revision.has(Gate::Parameters) {
            settings::write_parameters(&mut out, self.parameters)?;
        } else if !self.parameters.is_empty() {
            bail!(
                Unsupported,
                "parameters need revision {}, and the server speaks {}",
                Gate::Parameters as u64,
                revision.0
            );
        }
        Ok(out)
    }

    fn write_client_info(&self, out: &mut Vec<u8>, revision: Revision) {
        out.put_u8(if self.secondary || self.signer.is_some() { 2 } else { 1 });
        let origin = self.signer.map_or("0.0.0.0:0".into(), |signer| signer.origin.to_string());
        [self.user, self.id, &origin].iter().for_each(|initial| out.put_string(initial));
        if revision.has(Gate::QueryStartTime) {
            out.put_u64(SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_micros() as u64);
        }
        out.put_u8(TCP_INTERFACE);
        // The system's user and host name are nothing that the server needs.
        ["", "", self.client_name].iter().for_each(|name| out.put_string(name));
        [CLIENT_VERSION[0], CLIENT_VERSION[1], revision.0].into_iter().for_each(|number| out.put_varint(number));
        let zeros = |out: &mut Vec<u8>, gate, count| out.resize(out.len() + usize::from(revision.has(gate)) * count, 0);
        if revision.has(Gate::QuotaKey) {
            out.put_string(self.quota_key);
        }
        zeros(out, Gate::DistributedDepth, 1);
        if revision.has(Gate::VersionPatch) {
            out.put_varint(CLIENT_VERSION[2]);
        }
        if revision.has(Gate::OpenTelemetry) {
            out.put_u8(self.trace.is_some().into());
            self.trace.inspect(|trace| trace.write(out));
        }
        zeros(out, Gate::ParallelReplicas, 3);
        zeros(out, Gate::ScriptPosition, 2);
        for gate in [Gate::Jwt, Gate::ClientAgent, Gate::InternalFlag, Gate::CurrentRoles] {
            zeros(out, gate, 1);
        }
    }

    fn signature(&self, signer: &Signer, server: &ServerInfo) -> Vec<u8> {
        let mut hash = Context::new(&SHA256);
        hash.update(&signer.salt);
        let nonce = server.nonce.map(|nonce| nonce.to_string()).unwrap_or_default();
        [&nonce, &signer.secret, self.sql, self.id, self.user].iter().for_each(|part| hash.update(part.as_bytes()));
        if server.revision.has(Gate::ExternalRoles) {
            hash.update(NO_ROLES);
        }
        hash.finish().as_ref().to_vec()
    }
}
