//! Makes the queries of a scan's key ranges give one state of their table.
//!
//! The server has no snapshot that queries can share, but its parts never change. So the ranges are pinned to the large
//! parts, by name, and one more query reads all other parts, which inserts and their merges keep replacing. A pinned
//! part that is merged or mutated vanishes with no error, so they are listed again once every query has its parts.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::key::required;
use crate::Result;
use crate::client::catalog::{PART, TableState};
use crate::client::net::identity::SERVER;
use crate::client::{Query, Settings, TableName};
use crate::sql::quote;

/// Their names have to fit in a query.
const MAX_PINNED: usize = 2000;
/// What a query fails on if it has reached another server.
pub(crate) const ANOTHER_SERVER: &str = "this_is_another_server";
/// Under these, a part's name does not say which rows it gives.
const AGAINST_PINS: [&str; 3] =
    ["apply_mutations_on_fly", "allow_experimental_parallel_reading_from_replicas", "enable_parallel_replicas"];

/// The key ranges of one scan.
#[derive(Clone, Debug)]
pub(crate) struct Ranges {
    pub table: TableName,
    /// Each row passes exactly one.
    pub conditions: Vec<String>,
    /// Whether the statement says `FINAL`.
    pub is_final: bool,
}

/// Queries that are tied to one state of a table.
#[derive(Clone, Debug)]
pub(crate) struct Snapshot {
    /// One for each range, and then one for the parts that are not pinned, if there are any.
    pub conditions: Vec<String>,
    table: TableName,
    /// With only the pinned parts.
    state: TableState,
}

impl Ranges {
    /// How many ranges can be read as one state, if the client has this many connections.
    pub(crate) fn most(connections: usize, settings: &Settings) -> usize {
        match reads_by_parts(settings) {
            false => 1,
            // The other parts and the check take a query each.
            true => connections.min(settings.most_at_once().saturating_sub(2)),
        }
    }

    pub(super) fn reads_final(&self, whole: &Query) -> bool {
        self.is_final || whole.settings().differs_from("final", "0")
    }

    /// `None` if the table's state cannot be pinned. `whole` is the scan in one query.
    pub(crate) async fn pin(&self, whole: &Query) -> Result<Option<Snapshot>> {
        let Some(mut state) = TableState::list(&self.table, whole).await? else { return Ok(None) };
        let listed_parts = state.parts.len();
        // FINAL has to see all versions of a row in one query.
        if !self.reads_final(whole) {
            state.parts = large(state.parts, self.conditions.len());
        }
        if !(1..=MAX_PINNED).contains(&state.parts.len()) {
            return Ok(None);
        }
        let names = quote::strings(state.parts.keys());
        let same_server = required(&format!("{SERVER} = {}", quote::string(&state.server)), ANOTHER_SERVER);
        let pinned = self.conditions.iter().map(|range| format!("{range} AND {PART} IN ({names})"));
        let others = (state.parts.len() < listed_parts).then(|| format!("{PART} NOT IN ({names})"));
        let conditions = pinned.chain(others).map(|rows| format!("({rows} AND {same_server})")).collect();
        Ok(Some(Snapshot { conditions, table: self.table.clone(), state }))
    }
}

impl Snapshot {
    /// Whether the queries that have begun by now give one state.
    pub(crate) async fn holds(&self, whole: &Query) -> Result<bool> {
        self.state.still_holds(&self.table, whole).await
    }
}

pub(super) fn reads_by_parts(settings: &Settings) -> bool {
    !AGAINST_PINS.iter().any(|name| settings.differs_from(name, "0"))
}

/// The largest parts. Those that are left out hold at most half as many rows as one of the `ranges`.
pub(super) fn large(parts: BTreeMap<String, u64>, ranges: usize) -> BTreeMap<String, u64> {
    let mut left = parts.values().fold(0, |sum: u64, rows| sum.saturating_add(*rows));
    let spared = left / (2 * ranges as u64);
    let mut parts = Vec::from_iter(parts);
    parts.sort_by_key(|(_, rows)| Reverse(*rows));
    let is_needed = |(_, rows): &(String, u64)| {
        let is_needed = left > spared;
        left = left.saturating_sub(*rows);
        is_needed
    };
    parts.into_iter().take_while(is_needed).take(MAX_PINNED).collect()
}
