//! The parts of a table at one moment, and what else decides the rows that they give.

use std::collections::{BTreeMap, BTreeSet};

use crate::Result;
use crate::client::net::identity::SERVER;
use crate::client::{Query, TableName};
use crate::error::code::ACCESS_DENIED;

/// The virtual column that names a row's part.
pub(crate) const PART: &str = "_part";
/// A table takes lightweight updates only with this setting.
const UPDATABLE: &str = "enable_block_offset_column";
/// It differs once the table has been replaced, and not among replicas.
const IDENTITY: &str = "toString(cityHash64(if(startsWith(engine, 'Replicated'), engine_full, toString(uuid))))";

#[derive(Clone, Debug, Default)]
pub(crate) struct TableState {
    pub server: String,
    /// It differs once the table has been altered or replaced.
    definition: String,
    /// With their rows.
    pub parts: BTreeMap<String, u64>,
    /// Lightweight updates, which change a part's rows and not its name. `None` if the user may not list them.
    patches: Option<BTreeSet<String>>,
}

impl TableState {
    /// With the lightweight updates, if the user may list them. It asks where the scan `whole` will run.
    pub(crate) async fn list(table: &TableName, whole: &Query) -> Result<Option<Self>> {
        match Self::ask(table, whole, true).await {
            Err(refusal) if refusal.code() == Some(ACCESS_DENIED) => Self::ask(table, whole, false).await,
            outcome => outcome,
        }
    }

    /// Whether the table is as it was, and has all these parts. A part that has gone never comes back.
    pub(crate) async fn still_holds(&self, table: &TableName, whole: &Query) -> Result<bool> {
        let now = Self::ask(table, whole, self.patches.is_some()).await?;
        Ok(now.is_some_and(|now| {
            now.server == self.server
                && now.definition == self.definition
                && now.patches == self.patches
                && self.parts.keys().all(|name| now.parts.contains_key(name))
        }))
    }

    /// A query for the table's [`IDENTITY`], which another can hold as a subquery.
    pub(crate) fn identity_sql(table: &TableName) -> String {
        format!("SELECT {IDENTITY} FROM system.tables WHERE {}", table.is_in("name"))
    }

    pub(crate) fn takes_updates(&self) -> bool {
        self.definition.contains(UPDATABLE) || self.patches.as_ref().is_some_and(|patches| !patches.is_empty())
    }

    /// `None` if the names of the parts do not settle the table's rows.
    async fn ask(table: &TableName, whole: &Query, lists_patches: bool) -> Result<Option<Self>> {
        let mut lookup = whole.beside_without_tables(Self::sql(table, lists_patches));
        lookup.client = whole.client.clone();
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
