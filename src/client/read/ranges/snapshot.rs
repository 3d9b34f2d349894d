//! Makes the queries of a scan's key ranges give one state of their table.
//!
//! The server has no snapshot that queries can share, but its parts never change. So the ranges are pinned to the large
//! parts, by name, and one more query reads all other parts, which inserts and their merges keep replacing. A pinned
//! part that is merged or mutated vanishes with no error, so they are listed again once every query has its parts.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::key::required;
use crate::Result;
use crate::client::{Query, Settings, TableName};
use crate::error::code::ACCESS_DENIED;
use crate::sql::quote;

/// The virtual column that names a row's part.
pub(super) const PART: &str = "_part";
/// Their names have to fit in a query.
const MAX_PINNED: usize = 2000;
/// One address can lead to several replicas, which need not have the same parts.
const SERVER: &str = "concat(hostName(), ':', toString(tcpPort()), ' ', toString(serverUUID()))";
/// What a query fails on if it has reached another one.
pub(crate) const ANOTHER_SERVER: &str = "this_is_another_server";
/// Under these, a part's name does not say which rows it gives.
const AGAINST_PINS: [&str; 3] =
    ["apply_mutations_on_fly", "allow_experimental_parallel_reading_from_replicas", "enable_parallel_replicas"];
/// A table takes lightweight updates only with this setting.
const UPDATABLE: &str = "enable_block_offset_column";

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
    state: State,
}

#[derive(Clone, Debug, Default)]
pub(super) struct State {
    server: String,
    /// It differs once the table has been altered or replaced.
    definition: String,
    /// With their rows.
    pub parts: BTreeMap<String, u64>,
    /// Lightweight updates, which change a part's rows and not its name. `None` if the user may not list them.
    patches: Option<BTreeSet<String>>,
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
        let Some(mut state) = State::list(&self.table, whole).await? else { return Ok(None) };
        let listed_parts = state.parts.len();
        // FINAL has to see all versions of a row in one query.
        if !self.reads_final(whole) {
            state.parts = large(state.parts, self.conditions.len());
        }
        if !(1..=MAX_PINNED).contains(&state.parts.len()) {
            return Ok(None);
        }
        let names = state.parts.keys().map(|name| quote::string(name)).collect::<Vec<_>>().join(", ");
        let same_server = required(&format!("{SERVER} = {}", quote::string(&state.server)), ANOTHER_SERVER);
        let pinned = self.conditions.iter().map(|range| format!("{range} AND {PART} IN ({names})"));
        let others = (state.parts.len() < listed_parts).then(|| format!("{PART} NOT IN ({names})"));
        let conditions = pinned.chain(others).map(|rows| format!("({rows} AND {same_server})")).collect();
        Ok(Some(Snapshot { conditions, table: self.table.clone(), state }))
    }
}

impl Snapshot {
    /// Whether the queries that have begun by now give one state. A part that has gone never comes back.
    pub(crate) async fn holds(&self, whole: &Query) -> Result<bool> {
        let then = &self.state;
        let now = State::ask(&self.table, whole, then.patches.is_some()).await?;
        Ok(now.is_some_and(|now| {
            now.server == then.server
                && now.definition == then.definition
                && now.patches == then.patches
                && then.parts.keys().all(|name| now.parts.contains_key(name))
        }))
    }
}

pub(super) fn reads_by_parts(settings: &Settings) -> bool {
    !AGAINST_PINS.iter().any(|name| settings.differs_from(name, "0"))
}

impl State {
    /// With the lightweight updates, if the user may list them.
    pub(super) async fn list(table: &TableName, whole: &Query) -> Result<Option<Self>> {
        match Self::ask(table, whole, true).await {
            Err(refusal) if refusal.code() == Some(ACCESS_DENIED) => Self::ask(table, whole, false).await,
            outcome => outcome,
        }
    }

    pub(super) fn takes_updates(&self) -> bool {
        self.definition.contains(UPDATABLE) || self.patches.as_ref().is_some_and(|patches| !patches.is_empty())
    }

    /// `None` if the names of the parts do not settle the table's rows.
    async fn ask(table: &TableName, whole: &Query, lists_patches: bool) -> Result<Option<Self>> {
        let mut lookup = whole.beside(Self::sql(table, lists_patches));
        lookup.client = whole.client.clone();
        lookup.request.external_tables.clear();
        let mut state = Self { patches: lists_patches.then(BTreeSet::new), ..Self::default() };
        let mut parts_and_patches = None;
        for [kind, name, count] in lookup.text_rows().await? {
            match (kind.as_str(), &mut state.patches) {
                ("part", _) => drop(state.parts.insert(name, count.parse().unwrap_or_default())),
                ("patch", Some(patches)) => drop(patches.insert(name)),
                ("server", _) => state.server = name,
                ("table", _) => {
                    state.definition = name;
                    parts_and_patches = count.parse().ok();
                }
                // A column hides the virtual one.
                _ => return Ok(None),
            }
        }
        // The server's configuration can make every table updatable, which only the count gives away.
        let may_be_patched = state.definition.contains(UPDATABLE) || parts_and_patches != Some(state.parts.len());
        Ok((lists_patches || !may_be_patched).then_some(state))
    }

    /// Only `system.parts` needs a grant of its own.
    fn sql(table: &TableName, lists_patches: bool) -> String {
        let index = table.index_sql();
        let definition = "concat(toString(uuid), toString(metadata_modification_time), create_table_query)";
        let is_own = table.is_in("table");
        let mut selects = vec![
            format!("'part', toString(part_name), toString(sum(rows_in_granule)) FROM {index} GROUP BY part_name"),
            format!("'server', {SERVER}, ''"),
            format!("'table', {definition}, toString(active_parts) FROM system.tables WHERE {}", table.is_in("name")),
            format!("'column', name, '' FROM system.columns WHERE {is_own} AND name = '{PART}'"),
        ];
        if lists_patches {
            selects.push(format!(
                "'patch', name, '' FROM system.parts WHERE {is_own} AND active AND startsWith(name, 'patch-')"
            ));
        }
        format!("SELECT {}", selects.join(" UNION ALL SELECT "))
    }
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
