//! Ties key ranges to one state of their table, for readers that come at any time and to any replica.
//!
//! A part's name has the numbers of the inserts that it holds. The ranges read the parts up to a cutoff in those
//! numbers, so later inserts and the merges on either side of it do no harm. Each query checks the rest by itself.

use std::collections::BTreeMap;

use super::key::required;
use super::snapshot::{Ranges, large, reads_by_parts};
use crate::Result;
use crate::client::catalog::{PART, TableState};
use crate::client::{Query, TableName};
use crate::sql::quote;

/// What a query fails on.
const CHANGED: &str = "the_table_has_changed_since_it_was_cut_into_partitions";
/// A table that has had more inserts will likely get further ones, and merge them with its newest parts.
const FEW_INSERTS: i64 = 100;
/// Their ids have to fit in a query.
const MAX_TABLE_PARTITIONS: usize = 2000;

pub(crate) struct Cutoff {
    /// Whether a row's part lies before it.
    is_before: String,
    /// It fails the query if those parts no longer hold the same rows.
    check: String,
    /// Whether some parts lie after it, and need a query of their own.
    pub has_rest: bool,
}

/// What `all_1_7_2_9` tells.
struct Part<'a> {
    partition: &'a str,
    last_insert: i64,
    mutation: i64,
    rows: u64,
}

impl<'a> Part<'a> {
    fn all(parts: &'a BTreeMap<String, u64>) -> Option<Vec<Self>> {
        parts.iter().filter(|(_, rows)| **rows > 0).map(|(name, rows)| Self::new(name, *rows)).collect()
    }

    fn new(name: &'a str, rows: u64) -> Option<Self> {
        let fields: Vec<_> = name.split('_').collect();
        let ([partition, _, last_insert, _], mutation) = fields.split_first_chunk()?;
        let mutation = mutation.first().map_or(Ok(0), |number| number.parse()).ok()?;
        Some(Self { partition, last_insert: last_insert.parse().ok()?, mutation, rows })
    }
}

impl Cutoff {
    /// `None` if the table's state cannot be held. `whole` is the scan in one query.
    pub(crate) async fn of(ranges: &Ranges, whole: &Query) -> Result<Option<Self>> {
        let table = &ranges.table;
        let identity = TableState::identity_sql(table);
        let Some([known]) = whole.beside(identity.clone()).text_rows().await?.pop() else { return Ok(None) };
        let is_same_table = format!("NOT ifNull((SELECT ({identity}) != {}), 0)", quote::string(&known));
        let state = TableState::list(table, whole).await?;
        let state = state.filter(|state| !state.takes_updates() && reads_by_parts(&whole.settings()));
        Ok(state.and_then(|state| Self::among(&state.parts, ranges, ranges.reads_final(whole), &is_same_table)))
    }

    fn among(parts: &BTreeMap<String, u64>, ranges: &Ranges, is_final: bool, is_same_table: &str) -> Option<Self> {
        let all = Part::all(parts)?;
        let is_growing = all.iter().any(|part| part.last_insert > FEW_INSERTS);
        let settled = match (is_growing, is_final) {
            // FINAL has to see all versions of a row in one query.
            (true, true) => return None,
            (true, false) => large(parts.clone(), ranges.conditions.len()),
            (false, _) => parts.clone(),
        };
        let mut bounds = BTreeMap::new();
        for part in Part::all(&settled)? {
            let bound = bounds.entry(part.partition).or_insert(part.last_insert);
            *bound = part.last_insert.max(*bound);
        }
        if !(1..=MAX_TABLE_PARTITIONS).contains(&bounds.len()) {
            return None;
        }
        let is_before = |part: &&Part| bounds.get(part.partition).is_some_and(|bound| part.last_insert <= *bound);
        let before: Vec<_> = all.iter().filter(is_before).collect();
        let has_changed = has_changed(&ranges.table, &bounds, &before, is_final);
        Some(Self {
            is_before: lies_before(PART, &bounds),
            check: required(&format!("{is_same_table} AND NOT ifNull(({has_changed}), 0)"), CHANGED),
            has_rest: before.len() < all.len(),
        })
    }

    /// One for each range, and then one for the parts after the cutoff, if there are any.
    pub(crate) fn conditions(&self, ranges: &Ranges) -> Vec<String> {
        let before = ranges.conditions.iter().map(|range| format!("{range} AND {}", self.is_before));
        let rest = self.has_rest.then(|| format!("NOT ({})", self.is_before));
        before.chain(rest).map(|rows| format!("({rows} AND {})", self.check)).collect()
    }
}

fn field(name: &str, position: usize) -> String {
    format!("splitByChar('_', toString({name}))[{position}]")
}

fn number(name: &str, position: usize) -> String {
    format!("toInt64OrZero({})", field(name, position))
}

fn lies_before(name: &str, bounds: &BTreeMap<&str, i64>) -> String {
    let partitions = quote::strings(bounds.keys());
    let inserts = Vec::from_iter(bounds.values().map(i64::to_string)).join(", ");
    format!("{} <= transform({}, [{partitions}], [{inserts}], toInt64(-1))", number(name, 3), field(name, 1))
}

/// A query for whether the parts before the cutoff have been mutated, dropped, or merged with later ones.
fn has_changed(table: &TableName, bounds: &BTreeMap<&str, i64>, before: &[&Part], is_final: bool) -> String {
    let name = "part_name";
    let (measure, total) = match is_final {
        // A merge drops only the rows that FINAL hides.
        true => (format!("max({})", number(name, 3)), bounds.values().map(|bound| i128::from(*bound)).sum()),
        false => ("sum(rows_in_granule)".to_owned(), before.iter().map(|part| i128::from(part.rows)).sum::<i128>()),
    };
    let mutation = before.iter().map(|part| part.mutation).max().unwrap_or(0);
    format!(
        "SELECT count() != {} OR sum(_measure) != {total} OR max(_mutation) != {mutation} FROM (\
         SELECT {measure} AS _measure, max({}) AS _mutation FROM {} WHERE rows_in_granule > 0 AND {} GROUP BY {})",
        bounds.len(),
        number(name, 5),
        table.index_sql(),
        lies_before(name, bounds),
        field(name, 1),
    )
}
