//! Asking the server for the size, the engine and the structure of tables.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::sql::statement::{BaseTable, Facts};
use super::{Profile, Relation, RemoteQuery};
use crate::client::read::ranges::key_to_cut;
use crate::sql::quote;
use crate::sql::structure::{Outline, Structure};
use crate::{Result, TableName};

/// A table's facts guide the plans of this long before they are asked for again.
const FRESH: Duration = Duration::from_secs(60);
/// Counting the rows of a Distributed table is given up if its shards have to read more than this.
const COUNTED_ROWS: u64 = 10_000;
/// The arguments of [`Structure::new`]. A definition is long, so it comes only if the keys do not tell all.
const STRUCTURE: &str = "toValidUTF8(partition_key), toValidUTF8(sorting_key), toValidUTF8(if(\
    engine NOT LIKE '%MergeTree' OR multiSearchAny(create_table_query, [' INDEX ', ' PROJECTION ', ' DESC']), \
    create_table_query, ''))";

/// Asks about the tables that nothing recent is known of, in one round trip for each server.
pub(crate) async fn learn_facts(mut tables: Vec<RemoteQuery>) {
    tables.retain(|query| query.select.base().is_some() && query.fresh_facts().is_none());
    while let Some(profile) = tables.first().map(|query| query.profile.clone()) {
        let own: Vec<_> = tables.extract_if(.., |query| query.profile == profile).collect();
        if let Err(error) = ask(&profile, &own).await {
            tracing::debug!(%error, "no statistics");
        }
    }
}

pub(super) async fn ask(profile: &Profile, queries: &[RemoteQuery]) -> Result<()> {
    let found = listed(profile, &Vec::from_iter(queries.iter().filter_map(|query| Some(query.table()?.0)))).await?;
    for (query, table) in queries.iter().filter_map(|query| Some((query, query.select.base()?))) {
        let (mut facts, text) = match &table.relation {
            Relation::Table(name) => facts_among(&found, query, name, table).await,
            Relation::Query(sql) => (unlisted(), sql.clone()),
        };
        if facts.reads_other_tables() {
            facts.outline = Outline::new(&text).into();
            if table.needs_sources(&facts.outline) {
                facts.structure = structure_of_sources(profile, &facts.outline).await?.into();
            }
        }
        table.learn(facts);
    }
    Ok(())
}

async fn listed(profile: &Profile, names: &[&TableName]) -> Result<Vec<[String; 9]>> {
    if names.is_empty() {
        return Ok(Vec::new());
    }
    let list = |item: fn(&TableName) -> String| Vec::from_iter(names.iter().map(|name| item(name))).join(", ");
    let sql = format!(
        "SELECT currentDatabase(), database, name, ifNull(toString(total_rows), ''), engine, {}, {STRUCTURE} \
         FROM system.tables WHERE database IN ({}) AND name IN ({})",
        key_to_cut(profile.settings().release()),
        list(TableName::database_sql),
        list(|name| quote::string(name.table()))
    );
    profile.query(sql).text_rows().await
}

fn unlisted() -> Facts {
    Facts {
        rows: None,
        engine: String::new(),
        key: String::new(),
        totals: Vec::new(),
        structure: Arc::default(),
        outline: Arc::default(),
        asked_at: Instant::now(),
    }
}

/// The facts of one table, and its definition.
async fn facts_among(
    found: &[[String; 9]],
    query: &RemoteQuery,
    name: &TableName,
    table: &BaseTable,
) -> (Facts, String) {
    let is_own = |[current, database, table, ..]: &&[String; 9]| {
        table == name.table() && database == name.database().unwrap_or(current)
    };
    let [.., rows, engine, key, partition_key, sorting_key, definition] =
        found.iter().find(is_own).cloned().unwrap_or_default();
    let profile = &query.profile;
    let rows = match (rows.parse().ok(), engine.as_str()) {
        (None, "Distributed" | "Proxy") if !profile.settings().are_fixed() => count_on_shards(profile, name).await,
        (None, "Distributed" | "View" | "MaterializedView" | "Merge") => {
            query.explain_estimate().await.ok().flatten().map(|(rows, _)| rows)
        }
        (rows, _) => rows,
    };
    let mut facts = Facts { rows, engine, key, totals: table.totals_in(&definition), ..unlisted() };
    if facts.is_merge_tree() {
        let mut structure = Structure::new(&partition_key, &sorting_key, &definition);
        if !structure.projections.is_empty() {
            learn_resets(profile, name, &mut structure).await;
        }
        facts.structure = structure.into();
    }
    (facts, definition)
}

async fn learn_resets(profile: &Profile, table: &TableName, structure: &mut Structure) {
    let resets = format!(
        "SELECT DISTINCT toValidUTF8(command) FROM system.mutations \
         WHERE {} AND multiSearchAny(command, ['CLEAR COLUMN', 'DROP COLUMN'])",
        table.is_in("table")
    );
    // To assume the worst for a user without the grant would cost ordinary tables their projections.
    for [command] in profile.query(resets).text_rows().await.unwrap_or_default() {
        structure.add_reset(&command);
    }
}

/// The keys and indexes of the tables that merge their rows, among those that a text may name.
async fn structure_of_sources(profile: &Profile, outline: &Outline) -> Result<Structure> {
    let names = Vec::from_iter(outline.names.iter().map(|name| quote::string(name))).join(", ");
    let sql = format!(
        "SELECT {STRUCTURE} FROM system.tables WHERE (database = currentDatabase() OR has([{names}], database)) \
         AND has([{names}], name) AND engine LIKE '%ingMergeTree'"
    );
    let mut structure = Structure::default();
    for [partition_key, sorting_key, definition] in profile.query(sql).text_rows().await? {
        structure.join(Structure::new(&partition_key, &sorting_key, &definition));
    }
    Ok(structure)
}

/// A MergeTree knows its count without reading.
async fn count_on_shards(profile: &Profile, table: &TableName) -> Option<u64> {
    let count =
        profile.query(format!("SELECT toString(count()) FROM {table}")).setting("max_rows_to_read", COUNTED_ROWS);
    count.text_rows::<1>().await.ok()?.first()?[0].parse().ok()
}

impl RemoteQuery {
    pub(super) fn fresh_facts(&self) -> Option<Facts> {
        self.select.base()?.facts().filter(|facts| facts.asked_at.elapsed() < FRESH)
    }

    /// Whether the way around a fault of the server depends on the facts of its table.
    pub(crate) fn needs_facts(&self) -> bool {
        self.select.base().is_some_and(|table| table.needs_facts())
    }
}
