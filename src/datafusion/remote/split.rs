//! Cutting a scan into ranges of the sorting key, at quantiles of the primary index.
//!
//! The ranges cover every key once, whatever the bounds are, so merges and inserts affect only their balance.

use arrow::array::AsArray;
use datafusion::logical_expr::Expr;
use futures::future::try_join;

use super::describe::describe;
use super::estimate::{Estimate, Index};
use super::sql::statement::key_range::{Bound, KeyPart, ranges};
use super::sql::tree::{Layout, Query, Source, Sql};
use super::{Relation, RemoteQuery};
use crate::client::clauses;
use crate::{ReadOptions, Result, StringLayout, quote};

/// About this many entries of the index are fetched.
const SAMPLE: u64 = 2048;
const MAX_KEY_PARTS: usize = 4;
/// A further part of the key is compared, and so read, only while there are fewer values than this for each range.
const VALUES_PER_RANGE: usize = 8;

impl RemoteQuery {
    /// At most `count` queries that together give this one's rows. `filters` are those that it has.
    pub(crate) async fn split(&self, estimate: &Estimate, filters: &[Expr], count: usize) -> Result<Vec<Self>> {
        let whole = || vec![self.clone()];
        let Some(index) = estimate.index.as_ref().filter(|_| count > 1) else { return Ok(whole()) };
        let (mut entries, key) = self.open_index(index).await?;
        if key.is_empty() {
            return Ok(whole());
        }
        // Those that name only key columns apply, and put the bounds among the rows that are wanted.
        entries.filter_by(filters);
        let bounds = quantiles(&entries.sorted_keys(&key).await?, count);
        let part = |range| {
            let mut part = self.clone();
            part.select.filter(range);
            part.select.check_size(self.profile.abilities().size).ok().map(|()| part)
        };
        let parts: Option<Vec<_>> = ranges(&key, &bounds).into_iter().map(part).collect();
        Ok(parts.filter(|parts| parts.len() > 1).unwrap_or_else(whole))
    }

    /// A sample of the index as a query, and the leading parts of the key that ranges can use.
    async fn open_index(&self, index: &Index) -> Result<(Self, Vec<KeyPart>)> {
        let (profile, table) = (self.profile(), &index.table);
        let sample = Relation::query(&format!(
            "SELECT * EXCEPT (part_name, mark_number, rows_in_granule) FROM mergeTreeIndex({}, {}) \
             WHERE rows_in_granule > 0 AND cityHash64(part_name, mark_number) % {} = 0",
            table.database_sql(),
            quote::string(table.table()),
            index.granules / SAMPLE + 1
        ));
        let computed = Relation::query(&format!("SELECT {} FROM {table}", index.key));
        let (stored, computed) = try_join(describe(profile, &sample), describe(profile, &computed)).await?;
        let expressions = clauses::split(&index.key, ", ");

        // The index holds an expression's values under the server's own settings. If this user's give other values, a
        // granule could be skipped by the range that its rows belong to.
        let has_own_zone = profile.settings().own_zone().is_some();
        let mut key = Vec::new();
        if expressions.len() == stored.len() {
            for ((sql, stored), computed) in expressions.into_iter().zip(&stored).zip(&computed).take(MAX_KEY_PARTS) {
                let is_column = sql == quote::identifier(stored.name())
                    || sql.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
                let agrees = stored.ty.base() == computed.ty.base() && (is_column || !has_own_zone);
                let Some(part) = KeyPart::new(sql, &computed.ty, &computed.type_name).filter(|_| agrees) else { break };
                key.push(part);
            }
        }
        Ok((Self::new(profile.clone(), sample, stored, false), key))
    }

    /// The rows of an index, in the order in which [`ranges`] compares them.
    async fn sorted_keys(self, key: &[KeyPart]) -> Result<Vec<Bound>> {
        let entries = self.project(&Vec::from_iter(0..key.len()))?;
        let sample = |(at, part): (usize, &KeyPart)| {
            let (text, order) = part.sample(&Sql::name(entries.select.output_name(at)));
            ((text, format!("_bound{at}")), order)
        };
        let (items, order_by) = key.iter().enumerate().map(sample).unzip();
        let from = Source::Queries(vec![entries.select.to_query()], "_index".into());
        let sql = Query { items, from, order_by, prefix: "_".into(), ..Query::default() }.text(Layout::OneLine);
        let request = entries.task().request(sql).read_options(ReadOptions::default().strings(StringLayout::Binary));
        let mut keys = Vec::new();
        for batch in request.collect().await? {
            let columns: Vec<_> = batch.columns().iter().map_while(|column| column.as_binary_opt::<i32>()).collect();
            let mut columns: Vec<_> = columns.iter().map(|column| column.iter()).collect();
            for _ in 0..batch.num_rows() {
                keys.push(columns.iter_mut().map(|column| column.next()?.map(<[u8]>::to_vec)).collect());
            }
        }
        Ok(keys)
    }
}

/// Up to `count - 1` bounds, all as long as each other, that cut `sorted` evenly.
fn quantiles(sorted: &[Bound], count: usize) -> Vec<Bound> {
    let Some(least) = sorted.first().filter(|least| !least.is_empty()) else { return Vec::new() };
    let values = |len: &usize| sorted.chunk_by(|left, right| left[..*len] == right[..*len]).count();
    let len = (1..least.len()).find(|len| values(len) >= count * VALUES_PER_RANGE).unwrap_or(least.len());
    let mut bounds: Vec<_> = (0..count).map(|at| sorted[at * sorted.len() / count][..len].to_vec()).collect();
    bounds.dedup();
    bounds.split_off(1)
}
