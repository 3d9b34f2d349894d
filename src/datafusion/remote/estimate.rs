//! How many rows a query may give, as far as the server knows without reading them.

use std::time::{Duration, Instant};

use super::sql::statement::Facts;
use super::{Profile, RemoteQuery};
use crate::client::ranges::{Index, SMALL_TABLE_ROWS, estimate};
use crate::{Result, TableName, quote};

/// A table's size guides the plans of this long before it is asked for again.
const FRESH: Duration = Duration::from_secs(60);
/// Counting the rows of a Distributed table is given up if its shards have to read more than this.
const COUNTED_ROWS: u64 = 10_000;

#[derive(Debug, Default)]
pub(crate) struct Estimate {
    pub rows: Option<u64>,
    pub(super) index: Option<Index>,
}

/// Asks about the tables that nothing recent is known of, in one round trip for each server.
pub(crate) async fn learn_facts(mut tables: Vec<RemoteQuery>) {
    tables.retain(|query| query.table().is_some() && query.fresh_facts().is_none());
    while let Some(profile) = tables.first().map(|query| query.profile.clone()) {
        let own: Vec<_> = tables.extract_if(.., |query| query.profile == profile).collect();
        if let Err(error) = ask(&profile, &own).await {
            tracing::debug!(%error, "no statistics");
        }
    }
}

async fn ask(profile: &Profile, queries: &[RemoteQuery]) -> Result<()> {
    let tables = || queries.iter().filter_map(|query| Some((query, query.table()?)));
    let list =
        |item: fn(&TableName) -> String| tables().map(|(_, (name, _))| item(name)).collect::<Vec<_>>().join(", ");
    let sql = format!(
        "SELECT currentDatabase(), database, name, ifNull(toString(total_rows), ''), engine, primary_key, \
         if(create_table_query LIKE '% TYPE minmax% PROJECTION %', create_table_query, '') \
         FROM system.tables WHERE database IN ({}) AND name IN ({})",
        list(TableName::database_sql),
        list(|name| quote::string(name.table()))
    );
    let found = profile.query(sql).text_rows::<7>().await?;
    for (query, (name, table)) in tables() {
        let is_own = |[current, database, table, ..]: &&[String; 7]| {
            table == name.table() && database == name.database().unwrap_or(current)
        };
        let [.., rows, engine, key, definition] = found.iter().find(is_own).cloned().unwrap_or_default();
        let rows = match (rows.parse().ok(), engine.as_str()) {
            (None, "Distributed" | "Proxy") if !profile.settings().are_fixed() => count_on_shards(profile, name).await,
            (None, "Distributed" | "View" | "MaterializedView" | "Merge") => {
                query.explain_estimate().await.ok().flatten().map(|(rows, _)| rows)
            }
            (rows, _) => rows,
        };
        table.learn(Facts { rows, engine, key, totals: table.totals_in(&definition), asked_at: Instant::now() });
    }
    Ok(())
}

/// A MergeTree knows its count without reading.
async fn count_on_shards(profile: &Profile, table: &TableName) -> Option<u64> {
    let count =
        profile.query(format!("SELECT toString(count()) FROM {table}")).setting("max_rows_to_read", COUNTED_ROWS);
    count.text_rows::<1>().await.ok()?.first()?[0].parse().ok()
}

impl RemoteQuery {
    fn fresh_facts(&self) -> Option<Facts> {
        self.table()?.1.facts().filter(|facts| facts.asked_at.elapsed() < FRESH)
    }

    pub(crate) async fn estimate(&self) -> Result<Estimate> {
        let Some((name, table)) = self.table().filter(|_| self.select.is_row_by_row()) else {
            let limit = self.select.row_limit().map(|rows| rows as u64);
            return Ok(Estimate { rows: limit.into_iter().chain(self.guessed_rows).min(), index: None });
        };
        let is_large = |facts: &Facts| facts.is_merge_tree() && facts.rows >= Some(SMALL_TABLE_ROWS);
        // A small table may have grown, and a view's estimate depends on the filters.
        if !self.fresh_facts().as_ref().is_some_and(is_large) {
            ask(&self.profile, std::slice::from_ref(self)).await?;
        }
        let Some(Facts { key, .. }) = table.facts().filter(is_large) else {
            return Ok(Estimate { rows: table.facts().and_then(|facts| facts.rows), index: None });
        };
        let (rows, granules) = self.explain_estimate().await?.unwrap_or_default();
        Ok(Estimate {
            rows: Some(rows),
            index: (!key.is_empty()).then(|| Index { table: name.clone(), key, granules }),
        })
    }

    /// The rows and the granules that it reads from MergeTree tables, if it reads any.
    async fn explain_estimate(&self) -> Result<Option<(u64, u64)>> {
        estimate(&self.sql(), |sql| self.task().request(sql)).await
    }
}
