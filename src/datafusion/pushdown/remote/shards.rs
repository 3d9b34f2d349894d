//! Finding the other servers that have a table's rows, their releases, and their own tables.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;
use std::time::Instant;

use super::facts::FRESH;
use super::sql::statement::Spread;
use super::{Profile, Relation};
use crate::client::catalog::{Fact, TableFacts, TableLookup};
use crate::protocol::release::{Feature, Release};
use crate::sql::quote;
use crate::sql::structure::Outline;
use crate::sql::tokens::tokens;
use crate::tasks::lock;
use crate::{Result, TableName};

/// The table functions whose first argument is a cluster.
const OF_CLUSTERS: [&str; 2] = ["cluster", "clusterAllReplicas"];
/// Those whose first argument is an address.
const OF_ADDRESSES: [&str; 2] = ["remote", "remoteSecure"];
/// The settings with which replicas share a query as shards do.
const PARALLEL_REPLICAS: [&str; 2] = ["enable_parallel_replicas", "allow_experimental_parallel_reading_from_replicas"];
/// Bounds the round trips for views that are built on views.
const MAX_FOLLOWED: usize = 16;

/// The hosts that were asked, and the name of a cluster.
type Cluster = (Vec<(String, u16)>, String);

/// To ask a replica that is down takes seconds, which not every statement should pay.
static RELEASES: Mutex<BTreeMap<Cluster, (Option<Release>, Instant)>> = Mutex::new(BTreeMap::new());

#[derive(Clone, Debug, Default)]
pub(crate) struct Shards {
    pub(super) spread: Spread,
    pub(super) oldest: Option<Release>,
    /// The names of the shards' own tables and their databases are among them.
    pub(super) names: BTreeSet<String>,
}

impl Shards {
    /// `table` is the relation as the server lists it.
    pub(super) async fn of(profile: &Profile, relation: &Relation, table: Option<&TableFacts>) -> Self {
        let mut search = Search::default();
        if let Some(table) = table.filter(|table| table.reads_other_tables()) {
            search.follow(profile, table).await;
            if search.is_unsure && !search.has_shards {
                search.has_shards = reads_remotely(profile, relation).await;
            }
        }
        let is_on = |name: &&str| profile.settings().get(name).is_some_and(|value| !matches!(value, "0" | "false"));
        let spread = match table {
            Some(table) if search.has_shards && is_distributed(table) => Spread::Distributed,
            _ if search.has_shards && search.has_view => Spread::View { is_sorted: search.is_sorted },
            _ if search.has_shards || PARALLEL_REPLICAS.iter().any(is_on) => Spread::PassedOn,
            _ => Spread::None,
        };
        Self { spread, oldest: search.releases.into_iter().min(), names: search.names }
    }

    /// For a statement that reads the other table too.
    pub(super) fn add(&mut self, other: &Self) {
        self.oldest = self.oldest.into_iter().chain(other.oldest).min();
        if self.spread == Spread::None {
            self.spread = other.spread;
        }
    }
}

/// Follows the names in definitions. A name that only looks like a table's costs no more than a careful form.
#[derive(Default)]
struct Search {
    has_shards: bool,
    has_view: bool,
    is_sorted: bool,
    /// Whether a definition calls a table function, or may name tables that this user cannot see.
    is_unsure: bool,
    releases: Vec<Release>,
    names: BTreeSet<String>,
}

impl Search {
    async fn follow(&mut self, profile: &Profile, first: &TableFacts) {
        let (mut tables, mut done) = (vec![first.clone()], 0);
        while let Some(table) = tables.get(done).filter(|_| done < MAX_FOLLOWED) {
            for source in self.visit(profile, table).await {
                if source.reads_other_tables() && tables.iter().all(|known| known.name != source.name) {
                    tables.push(source);
                }
            }
            done += 1;
        }
        self.is_unsure |= done < tables.len();
    }

    /// Gives the tables on this server that it may read.
    async fn visit(&mut self, profile: &Profile, table: &TableFacts) -> Vec<TableFacts> {
        let outline = Outline::new(&table.definition);
        if is_distributed(table) {
            self.has_shards = true;
            self.releases.push(oldest_behind(profile, table).await);
            self.names.extend(outline.names);
            return Vec::new();
        }
        let tokens = tokens(&table.definition);
        self.has_view |= matches!(&*table.engine, "" | "View") || table.is_proxy();
        self.is_sorted |= tokens.iter().any(|token| token.is("ORDER"));
        self.is_unsure |= tokens.iter().any(|token| token.is("DEFINER") || token.is("NONE"));
        for call in tokens.windows(3).filter(|call| call[1].is_symbol("(")) {
            self.is_unsure |= call[0].is_any(&OF_CLUSTERS) || call[0].is_any(&OF_ADDRESSES) || call[0].is("merge");
            if let Some(cluster) = call[2].token.text().filter(|_| call[0].is_any(&OF_CLUSTERS)) {
                self.releases.extend(oldest_of(profile, cluster).await);
            }
        }
        let lookup = match table.engine.as_str() {
            "Merge" => TableLookup::merged_by(&table.engine_clause),
            _ => (!outline.names.is_empty()).then(|| TableLookup::named_by(outline.names.iter())),
        };
        let Some(lookup) = lookup else { return Vec::new() };
        let facts = [&[Fact::ENGINE, Fact::SOURCES][..], &Fact::STRUCTURE].concat();
        let sources = lookup.only_if("engine NOT LIKE '%MergeTree'").all(&facts, |sql| profile.query(sql)).await;
        self.is_unsure |= sources.is_err();
        sources.unwrap_or_default()
    }
}

/// Also if it was created `AS` a table function that stands for such a table.
fn is_distributed(table: &TableFacts) -> bool {
    let is_called = |function: &&str| Outline::new(&table.definition).aliases.contains(*function);
    table.engine == "Distributed" || (table.is_proxy() && OF_CLUSTERS.iter().chain(&OF_ADDRESSES).any(is_called))
}

/// The server's plan tells for certain, but making it runs the relation's scalar subqueries.
async fn reads_remotely(profile: &Profile, relation: &Relation) -> bool {
    let steps = profile.query(format!("EXPLAIN SELECT 1 FROM {relation}")).text_rows::<1>().await;
    steps.map_or(true, |steps| steps.iter().any(|[step]| step.contains("ReadFromRemote")))
}

/// Shards that cannot be asked count as the oldest release that runs plans.
async fn oldest_behind(profile: &Profile, table: &TableFacts) -> Release {
    if let Some(cluster) = table.cluster()
        && let Some(release) = oldest_of(profile, &cluster).await
    {
        return release;
    }
    oldest_with_rows(profile, &table.name).await.unwrap_or(Feature::Plans.since())
}

/// Among all replicas. It takes a grant, and that each of them is up.
async fn oldest_of(profile: &Profile, cluster: &str) -> Option<Release> {
    let key = (profile.client().config().hosts(), cluster.to_owned());
    let known = lock(&RELEASES).get(&key).copied().filter(|(_, at)| at.elapsed() < FRESH);
    if let Some((release, _)) = known {
        return release;
    }
    let sql = format!("SELECT materialize(version()) FROM clusterAllReplicas({}, system.one)", quote::string(cluster));
    let versions = profile.query(sql).text_rows::<1>().await.unwrap_or_default();
    let oldest = versions.iter().filter_map(|[version]| Release::parse(version)).min();
    let mut releases = lock(&RELEASES);
    releases.retain(|_, (_, at)| at.elapsed() < FRESH);
    releases.insert(key, (oldest, Instant::now()));
    oldest
}

/// Asks through the table itself. The filter is a constant on each shard, so only an older one reads anything.
async fn oldest_with_rows(profile: &Profile, table: &TableName) -> Result<Release> {
    let mut oldest = profile.settings().release();
    loop {
        let [year, month] = [1, 2].map(|at| format!("toUInt64(splitByChar('.', version())[{at}])"));
        let is_older = format!("{year} * 100 + {month} < {} * 100 + {}", oldest.0, oldest.1);
        let sql = format!("SELECT materialize(version()) FROM {table} WHERE {is_older} LIMIT 1");
        let found = profile.query(sql).text_rows::<1>().await?.pop().and_then(|[version]| Release::parse(&version));
        match found {
            Some(release) if release < oldest => oldest = release,
            _ => return Ok(oldest),
        }
    }
}

/// The tables that store the rows of a Distributed table, if they are MergeTrees with the same keys.
pub(super) struct ShardTables {
    /// At least one.
    pub tables: Vec<TableFacts>,
    /// `None` if the user may not ask it, and this server's own table stands for the others.
    pub cluster: Option<String>,
    pub rows: Option<u64>,
}

impl ShardTables {
    pub(super) async fn of(profile: &Profile, table: &TableFacts) -> Option<Self> {
        let (cluster, name) = (table.cluster()?, table.passes_rows_to()?);
        // Some ways around a key's faults have a subquery, which needs the shards' results merged.
        profile.check_runs_plans().ok()?;
        let facts = [&[Fact::ENGINE, Fact::ROWS][..], &Fact::STRUCTURE].concat();
        let query = |sql| profile.query(sql);
        let found = match TableLookup::named(&name).on_cluster(&cluster).all(&facts, query).await {
            Ok(tables) => Self { rows: tables.iter().map(|table| table.rows).sum(), tables, cluster: Some(cluster) },
            Err(_) => {
                Self { tables: TableLookup::named(&name).all(&facts, query).await.ok()?, cluster: None, rows: None }
            }
        };
        let first = found.tables.first()?;
        let is_alike = |other: &TableFacts| {
            other.is_merge_tree()
                && other.folding() == first.folding()
                && (&other.partition_key, &other.sorting_key) == (&first.partition_key, &first.sorting_key)
        };
        found.tables.iter().all(is_alike).then_some(found)
    }
}
