//! Asking the server for the size, the engine and the structure of tables.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::shards::ShardTables;
use super::sql::statement::{BaseTable, Facts, Spread};
use super::{Profile, Relation, RemoteQuery};
use crate::client::catalog::{Fact, TableFacts, TableLookup};
use crate::sql::quote;
use crate::sql::structure::{Outline, Structure};
use crate::{Result, TableName};

/// A table's facts guide the plans of this long before they are asked for again.
pub(super) const FRESH: Duration = Duration::from_secs(60);
/// A statement that has just opened a table is planned within this time, and needs no second listing.
const JUST_OPENED: Duration = Duration::from_millis(100);
/// Counting the rows of a Distributed table is given up if its shards have to read more than this.
const COUNTED_ROWS: u64 = 10_000;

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

/// A table as the server listed it when it was opened.
#[derive(Debug)]
pub(super) struct Listing {
    pub table: TableFacts,
    at: Instant,
}

impl Listing {
    pub(super) async fn of(profile: &Profile, relation: &Relation) -> Option<Self> {
        let table = match relation {
            Relation::Table(name) => {
                let found = listed(profile, &[name]).await.inspect_err(|error| tracing::debug!(%error, "no listing"));
                found.ok()?.pop()?
            }
            Relation::Query(sql) => unlisted_query(sql),
        };
        Some(Self { table, at: Instant::now() })
    }
}

fn unlisted_query(sql: &str) -> TableFacts {
    TableFacts { definition: sql.to_owned(), ..TableFacts::named(TableName::bare("")) }
}

pub(super) async fn ask(profile: &Profile, queries: &[RemoteQuery]) -> Result<()> {
    let (mut found, mut unknown) = (Vec::new(), Vec::new());
    for (query, (name, _)) in queries.iter().filter_map(|query| Some((query, query.table()?))) {
        match query.listing.as_ref().filter(|listing| listing.at.elapsed() < JUST_OPENED) {
            Some(listing) => found.push(listing.table.clone()),
            None => unknown.push(name),
        }
    }
    found.extend(listed(profile, &unknown).await?);
    for (query, table) in queries.iter().filter_map(|query| Some((query, query.select.base()?))) {
        let mut facts = match &table.relation {
            Relation::Table(name) => facts_among(&found, query, name, table).await,
            Relation::Query(sql) => bare(unlisted_query(sql)),
        };
        if facts.is_opaque() {
            let mut outline = Outline::new(&facts.table.definition);
            outline.names.extend(query.profile.shards().names.iter().cloned());
            if table.needs_sources(&outline) {
                facts.structure = structure_of_sources(profile, &outline).await?.into();
            }
            facts.outline = outline.into();
        }
        table.learn(facts);
    }
    Ok(())
}

async fn listed(profile: &Profile, names: &[&TableName]) -> Result<Vec<TableFacts>> {
    if names.is_empty() {
        return Ok(Vec::new());
    }
    let mut wanted = vec![Fact::IS_IN_CURRENT_DATABASE, Fact::ROWS, Fact::ENGINE, Fact::SOURCES];
    wanted.push(Fact::range_key(profile.settings().release()));
    wanted.extend(Fact::STRUCTURE);
    TableLookup::among(names).all(&wanted, |sql| profile.query(sql)).await
}

/// The facts before anything has been made of them.
fn bare(table: TableFacts) -> Facts {
    Facts {
        rows: table.rows,
        storing_engine: table.engine.clone(),
        table: table.into(),
        totals: Vec::new(),
        structure: Arc::default(),
        outline: Arc::default(),
        asked_at: Instant::now(),
    }
}

async fn facts_among(found: &[TableFacts], query: &RemoteQuery, name: &TableName, base: &BaseTable) -> Facts {
    let is_own = |table: &&TableFacts| {
        table.name == *name || (table.is_in_current_database && TableName::bare(table.name.table()) == *name)
    };
    let table = found.iter().find(is_own).cloned().unwrap_or_else(|| TableFacts::named(name.clone()));
    let profile = &query.profile;
    let on_shards = ShardTables::of(profile, &table).await;
    let rows = match table.rows.or(on_shards.as_ref().and_then(|shards| shards.rows)) {
        None if profile.shards().spread == Spread::Distributed && !profile.settings().are_fixed() => {
            count_on_shards(profile, name).await
        }
        None if matches!(&*table.engine, "Distributed" | "View" | "MaterializedView" | "Merge") => {
            query.explain_estimate().await.ok().flatten().map(|(rows, _)| rows)
        }
        rows => rows,
    };
    let storing = on_shards.as_ref().map_or(std::slice::from_ref(&table), |shards| &shards.tables);
    let mut structure = Structure::default();
    if let Some((first, others)) = storing.split_first().filter(|(first, _)| first.is_merge_tree()) {
        structure = structure_of(first);
        for other in others.iter().filter(|other| other.definition != first.definition).map(structure_of) {
            structure.indexes.extend(other.indexes);
            structure.projections.extend(other.projections);
        }
    }
    if !structure.projections.is_empty() {
        let cluster = on_shards.as_ref().and_then(|shards| shards.cluster.as_deref());
        learn_resets(profile, &storing[0].name, cluster, &mut structure).await;
    }
    let (totals, storing_engine) = (base.totals_in(&table.definition), storing[0].engine.clone());
    Facts { rows, totals, storing_engine, structure: structure.into(), ..bare(table) }
}

fn structure_of(table: &TableFacts) -> Structure {
    Structure::new(&table.partition_key, &table.sorting_key, &table.definition)
}

async fn learn_resets(profile: &Profile, table: &TableName, cluster: Option<&str>, structure: &mut Structure) {
    let on_cluster = |cluster| format!("cluster({}, system.mutations)", quote::string(cluster));
    let resets = format!(
        "SELECT DISTINCT toValidUTF8(command) FROM {} \
         WHERE {} AND multiSearchAny(command, ['CLEAR COLUMN', 'DROP COLUMN'])",
        cluster.map_or("system.mutations".to_owned(), on_cluster),
        table.is_in("table")
    );
    // To assume the worst for a user without the grant would cost ordinary tables their projections.
    for [command] in profile.query(resets).text_rows().await.unwrap_or_default() {
        structure.add_reset(&command);
    }
}

/// The keys and indexes of the tables that merge their rows, among those that a text may name.
async fn structure_of_sources(profile: &Profile, outline: &Outline) -> Result<Structure> {
    let sources = TableLookup::named_by(outline.names.iter()).only_if("engine LIKE '%ingMergeTree'");
    let mut structure = Structure::default();
    for table in sources.all(&Fact::STRUCTURE, |sql| profile.query(sql)).await? {
        structure.join(structure_of(&table));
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

    /// Whether its table is an ordinary view, which stores no rows.
    pub(crate) async fn is_view(&self) -> Result<bool> {
        let Some((name, _)) = self.table() else { return Ok(false) };
        let table = TableLookup::named(name).one(&[Fact::ENGINE], |sql| self.profile.query(sql)).await?;
        Ok(table.is_some_and(|table| table.engine == "View"))
    }

    /// Whether the way around a fault of the server depends on the facts of its table.
    pub(crate) fn needs_facts(&self) -> bool {
        self.select.base().is_some_and(|table| table.needs_facts())
    }
}
