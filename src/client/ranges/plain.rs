//! Cutting a caller's own statement into key ranges.

use futures::future::{BoxFuture, join3};

use super::index::{Index, SMALL_TABLE_ROWS, estimate};
use super::snapshot::Ranges;
use crate::client::catalog::{Fact, PART, TableFacts, TableLookup, columns_of};
use crate::client::settings::overflow;
use crate::client::settings::overrides::RESHAPING;
use crate::client::{Query, Settings};
use crate::sql::plain_scan::PlainScan;
use crate::sql::quote;
use crate::{Result, Stage};

/// Where the caller sets one of these, each part would apply it by itself.
const FOR_THE_WHOLE: [&str; 5] =
    ["extremes", "max_result_rows", "max_result_bytes", "max_rows_to_read", "max_bytes_to_read"];
/// The steps of a plan that combine rows without a clause that says so.
const COMBINING_STEPS: [&str; 3] = ["Aggregating", "MergingAggregated", "Window"];

impl Query {
    /// The statement as a plain scan, and from two to `most` ranges of it.
    ///
    /// The look-ups only make a read faster, and a user may lack the right to them. So none of them fails it.
    pub(crate) fn key_ranges(&self, most: usize) -> BoxFuture<'_, Option<(PlainScan<'_>, Ranges)>> {
        Box::pin(async move {
            let split = self.try_key_ranges(most).await.inspect_err(|error| tracing::debug!(%error, "not split"));
            split.ok().flatten().filter(|(_, ranges)| ranges.conditions.len() > 1)
        })
    }

    async fn try_key_ranges(&self, most: usize) -> Result<Option<(PlainScan<'_>, Ranges)>> {
        let (sql, settings) = (&self.request.sql, self.settings());
        let may_split = most > 1 && self.request.stage == Stage::default() && !applies_to_the_whole(&settings);
        let Some(scan) = may_split.then(|| PlainScan::new(sql)).flatten() else { return Ok(None) };
        let is_external = |name: &str| self.request.external_tables.iter().any(|(external, _)| external == name);
        if is_external(scan.table.table()) || !self.temporary_tables().await?.is_empty() {
            return Ok(None);
        }
        let ask = |sql: String| self.beside(sql);
        let lookup = TableLookup::named(&scan.table).only_if(&has_only_built_in(scan.functions()));
        let facts = [Fact::ENGINE, Fact::range_key(settings.release())];
        let plan = ask(format!("EXPLAIN PLAN optimize = 0 {sql}")).text_rows::<1>();
        let (table, plan, estimate) = join3(lookup.one(&facts, ask), plan, estimate(sql, ask)).await;
        let key = table?.filter(TableFacts::is_merge_tree).map(|table| table.range_key).filter(|key| !key.is_empty());
        let (Some(key), plan, Some((rows, granules))) = (key, plan?, estimate?) else { return Ok(None) };
        let count = most.min((rows / SMALL_TABLE_ROWS) as usize);
        let is_hidden = scan.hides(&key) || scan.hides(PART);
        if count < 2 || combines_rows(&plan) || !has_step(&plan, "ReadFromMergeTree") || is_hidden {
            return Ok(None);
        }
        let index = Index { table: scan.table.clone(), key, granules };
        let Some(sample) = index.sample(&settings, ask).await? else { return Ok(None) };

        let names = || sample.columns.iter().map(|column| column.name.clone()).collect::<Vec<_>>();
        let (stored, columns) = (names(), columns_of(&scan.table, ask).await?);
        let terms = scan.terms(|name| stored.iter().any(|it| it == name) || columns.iter().all(|it| it.name != name));
        let wanted = format!("SELECT * FROM ({}) WHERE ({})", sample.sql, terms.join(") AND ("));
        // A term can still name what the index lacks, such as an alias.
        let guided = if terms.is_empty() { None } else { sample.ranges(&wanted, names(), count, ask).await.ok() };
        let conditions = match guided.filter(|ranges| ranges.len() > 1) {
            Some(ranges) => ranges,
            None => sample.ranges(&sample.sql, names(), count, ask).await?,
        };
        // The longer statement may pass a limit on its size, or a column may be named like a clause.
        if let Some(longest) = conditions.iter().max_by_key(|range| range.len()).map(|range| scan.narrowed(range)) {
            ask(format!("EXPLAIN PLAN optimize = 0 {longest}")).execute().await?;
        }
        let ranges = Ranges { table: scan.table.clone(), conditions, is_final: scan.is_final };
        Ok(Some((scan, ranges)))
    }
}

/// The condition that none of `functions` is a user's own, which can hide anything.
pub(super) fn has_only_built_in<'a>(functions: impl Iterator<Item = &'a str>) -> String {
    let names = quote::strings(functions.chain([""]));
    format!("(SELECT count() FROM system.functions WHERE origin != 'System' AND name IN ({names})) = 0")
}

pub(super) fn combines_rows(plan: &[[String; 1]]) -> bool {
    COMBINING_STEPS.into_iter().any(|step| has_step(plan, step))
}

fn has_step(plan: &[[String; 1]], step: &str) -> bool {
    plan.iter().any(|[line]| line.split(|c: char| !c.is_alphabetic()).any(|it| it == step))
}

pub(super) fn applies_to_the_whole(settings: &Settings) -> bool {
    RESHAPING.iter().any(|(name, neutral)| settings.differs_from(name, neutral))
        || FOR_THE_WHOLE.iter().any(|name| settings.is_chosen(name) && settings.differs_from(name, "0"))
        || settings.flag("extremes") == Some(true)
        || overflow::modes().any(|mode| settings.is_chosen(mode) && settings.differs_from(mode, "throw"))
}
