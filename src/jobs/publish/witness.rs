//! Finds out from the target whether it has a partition of an append that was cut off.

use super::Publisher;
use super::append::blocks;
use super::mark::Mark;
use crate::client::catalog::{ColumnFacts, ColumnKind, Folding};
use crate::client::number;
use crate::error::error;
use crate::jobs::host::{Part, partition, row_hash};
use crate::sql::quote;
use crate::{Error, Result, TableName};

const SAMPLE_ROWS: usize = 1000;
/// A merge may change the bytes of such a value.
const UNSTABLE_TYPES: [&str; 4] = ["JSON", "Object", "Dynamic", "AggregateFunction"];

pub(super) enum Verdict {
    Published,
    Missing,
    /// Handing a replicated target the same parts again is safe.
    KnownIfPublished,
    Unknown,
}

/// How much of a sample of the staged rows is in the parts that the target has gained.
#[derive(PartialEq)]
enum Found {
    All,
    Some,
    None,
    /// There is no column to compare, or a mutation may have changed the rows.
    Unclear,
}

/// A try that was cut off, and what has become of the target since.
pub(super) struct Earlier<'a> {
    publisher: &'a Publisher<'a>,
    mark: &'a Mark,
    pub table: TableName,
    own_parts: Vec<Part>,
    target_parts: Vec<Part>,
    age: u64,
    /// After a crash, a part that was moved may be in both tables.
    has_restarted: bool,
}

/// One partition of the target.
struct Since<'a> {
    last_block: i64,
    rows_before: u64,
    /// The parts that it had at the mark.
    old: Vec<&'a Part>,
    /// Those that hold anything later.
    new: Vec<&'a Part>,
}

fn rows(parts: &[&Part]) -> u64 {
    parts.iter().map(|part| part.rows).sum()
}

impl<'a> Earlier<'a> {
    pub(super) async fn new(publisher: &'a Publisher<'a>, name: &str, mark: &'a Mark) -> Result<Self> {
        let (host, table) = (publisher.host(), publisher.staging.scratch.table(name));
        let clock = host.query("SELECT toString(toUnixTimestamp(now())), toString(uptime())");
        let [now, uptime] = clock.numbers().await?;
        let age = now.saturating_sub(mark.time);
        let own_parts = host.parts(&table).await?;
        let target_parts = host.parts(&publisher.target.name).await?;
        Ok(Self { publisher, mark, table, own_parts, target_parts, age, has_restarted: uptime <= age + 1 })
    }

    pub(super) async fn verdict(&self, id: &str) -> Result<Verdict> {
        if self.mark.table_uuid != self.publisher.target.uuid {
            return Ok(Verdict::Missing);
        }
        let (last_block, rows_before, _) = self.mark.partitions[id];
        let there = self.target_parts.iter().filter(|part| part.partition == id);
        let (new, old) = there.partition(|part| part.last_block > last_block);
        let since = Since { last_block, rows_before, old, new };
        let own: Vec<_> = self.own_parts.iter().filter(|part| part.partition == id).collect();
        match own.is_empty() {
            true => self.whether_it_stayed(id, &since).await,
            false => self.whether_it_arrived(id, &since, &own).await,
        }
    }

    /// For a partition that was published. The table may have been emptied since.
    async fn whether_it_stayed(&self, id: &str, since: &Since<'_>) -> Result<Verdict> {
        let may_have_cancelled = self.folding() == Folding::Cancels && since.rows_before > 0;
        let has_old_rows = since.old.iter().chain(&since.new).any(|part| part.first_block <= since.last_block);
        if may_have_cancelled && has_old_rows {
            return Ok(Verdict::Published);
        }
        let is_gone =
            since.new.is_empty() || self.find(id, since, &self.publisher.staging.table()).await? == Found::None;
        Ok(match (is_gone, may_have_cancelled) {
            (false, _) => Verdict::Published,
            (true, false) => Verdict::Missing,
            (true, true) => Verdict::Unknown,
        })
    }

    /// For a partition that is still staged. Its statement may have run all the same.
    async fn whether_it_arrived(&self, id: &str, since: &Since<'_>, own: &[&Part]) -> Result<Verdict> {
        if self.mark.moves && !self.has_restarted {
            return Ok(Verdict::Missing);
        }
        if since.new.iter().any(|part| own.iter().any(|own| own.checksum == part.checksum)) {
            return Ok(Verdict::Published);
        }
        let is_unmerged = since.new.iter().all(|part| part.first_block == part.last_block && part.mutation.is_none());
        let may_have_cancelled = self.folding() == Folding::Cancels && rows(&since.old) != since.rows_before;
        let verdict = match self.folding() {
            // Under FINAL, a second time changes nothing.
            Folding::Replaces => Verdict::Missing,
            Folding::None if since.new.is_empty() => Verdict::Missing,
            Folding::None => match self.find(id, since, &self.table).await? {
                Found::None => Verdict::Missing,
                Found::All if rows(&since.old) + rows(&since.new) >= since.rows_before + rows(own) => {
                    Verdict::Published
                }
                _ => Verdict::Unknown,
            },
            Folding::Aggregates | Folding::Cancels if is_unmerged && !may_have_cancelled => Verdict::Missing,
            Folding::Aggregates | Folding::Cancels => Verdict::Unknown,
        };
        Ok(match verdict {
            Verdict::Unknown if self.is_within_window().await? => Verdict::KnownIfPublished,
            verdict => verdict,
        })
    }

    fn folding(&self) -> Folding {
        self.publisher.target.folding()
    }

    pub(super) async fn is_within_window(&self) -> Result<bool> {
        let target = &self.publisher.target;
        if !target.shares_parts() {
            return Ok(false);
        }
        let window = [target.deduplication_window_setting(), "replicated_deduplication_window_seconds"];
        let [most_blocks, seconds] = target.settings(window, |sql| self.publisher.host().query(sql)).await?;
        let gained = (blocks(&self.target_parts) - self.mark.blocks).max(0).unsigned_abs();
        Ok(gained < number::<u64>(&most_blocks)? && self.age < number::<u64>(&seconds)?)
    }

    /// Looks for a sample of the rows of `staged`.
    async fn find(&self, id: &str, since: &Since<'_>, staged: &TableName) -> Result<Found> {
        let (host, target, id) = (self.publisher.host(), &self.publisher.target.name, quote::string(id));
        let Some(hash) = self.row_hash(staged).await? else { return Ok(Found::Unclear) };
        let sql =
            format!("SELECT DISTINCT toString({hash}) FROM {staged} WHERE _partition_id = {id} LIMIT {SAMPLE_ROWS}");
        let sample = host.query_stored(sql).texts().await?;
        if sample.is_empty() {
            return Ok(Found::Unclear);
        }
        let sql = format!(
            "SELECT toString(uniqExactIf({hash}, {hash} IN ({}))), toString(count()) FROM {target} \
             WHERE _partition_id = {id} AND toInt64(splitByChar('_', _part)[3]) > {}",
            sample.join(", "),
            since.last_block
        );
        let [found, visible] = host.query_stored(sql).numbers().await?;
        let is_mutated = since.new.iter().any(|part| part.mutation > Some(since.last_block));
        Ok(match found {
            0 if is_mutated && visible > 0 => Found::Unclear,
            0 => Found::None,
            _ if found == sample.len() as u64 => Found::All,
            _ => Found::Some,
        })
    }

    /// What a row of `staged` still has after a merge. A default, such as `now()`, differs from one try to the next.
    async fn row_hash(&self, staged: &TableName) -> Result<Option<String>> {
        let (host, target) = (self.publisher.host(), &self.publisher.target);
        let (own, targets) = (ColumnFacts::of(host, staged).await?, ColumnFacts::of(host, &target.name).await?);
        let is_same = |column: &ColumnFacts| {
            let is_published_value =
                if *staged == self.table { column.is_stored() } else { column.kind == ColumnKind::Plain };
            is_published_value && targets.contains(column)
        };
        if self.folding() != Folding::None {
            let has_same_key = own.iter().filter(|column| column.is_in_sorting_key).all(is_same);
            return Ok(has_same_key.then(|| target.key_hash()));
        }
        let is_stable = |column: &ColumnFacts| !UNSTABLE_TYPES.iter().any(|name| column.type_name.contains(name));
        let compared = own.iter().filter(|column| is_same(column) && is_stable(column));
        let names: Vec<_> = compared.map(|column| quote::identifier(&column.name)).collect();
        Ok((!names.is_empty()).then(|| row_hash(&names.join(", "))))
    }

    /// Says what to do about a partition whose verdict is [`Verdict::Unknown`].
    pub(super) fn doubt(&self, id: &str) -> Error {
        let (target, table, partition) = (&self.publisher.target.name, &self.table, partition(id));
        let way_out = match self.own_parts.iter().any(|part| part.partition == id) {
            true => format!(
                "if it lacks them, run `ALTER TABLE {target} ATTACH {partition} FROM {table}`, and in either case \
                 `ALTER TABLE {table} DROP {partition}` before the next try"
            ),
            false => format!("to store all of the rows anew, drop {table}"),
        };
        error!(
            Storage,
            "an earlier try was cut off while it published these rows, and {target} has changed since, so this one \
             cannot tell whether its partition {id} has them; {way_out}"
        )
    }
}
