//! Runs a copy, which holds its target from its first look at it to its end.

use cityhash_rs::cityhash_102_128;

use super::columns::Columns;
use super::plan::{End, Piece, have_same_partitions};
use super::source::current_replica;
use super::transfer::Transfer;
use super::{CopySummary, CopyTable, definition};
use crate::Replace;
use crate::client::catalog::{ColumnFacts, TableFacts};
use crate::client::{Layout, unless_cancelled};
use crate::error::bail;
use crate::jobs::host::{Host, partition, rows_in};
use crate::jobs::load::Change;
use crate::jobs::lock::Hold;
use crate::jobs::publish::{Input, Publisher, Scope, obstacle};
use crate::jobs::scratch::Scratch;
use crate::jobs::staging::Staging;
use crate::{Error, ErrorKind, Result};

struct Job<'a> {
    copy: &'a CopyTable,
    transfer: Transfer<'a>,
    /// The source's.
    pieces: Vec<Piece>,
    omitted_settings: Vec<String>,
}

pub(super) async fn run(copy: &CopyTable) -> Result<CopySummary> {
    let change = Change::of(copy.replace, copy.condition.as_deref())?;
    if copy.appends && (copy.replaces() || copy.skips_existing) {
        bail!(Usage, "a copy that appends can neither replace nor skip rows");
    }
    if !copy.creates && copy.layout != Layout::default() {
        bail!(Usage, "an engine and a cluster describe a new table"; "give <create=true> too");
    }
    let (job, hold) = unless_cancelled(copy.cancel.as_ref(), Box::pin(Job::new(copy))).await?;
    let End { host, table, .. } = &job.transfer.target;
    if let Some(obstacle) = obstacle(host, table).filter(|_| change == Change::Append) {
        job.refuse_half_published(&hold, &obstacle).await?;
        return Box::pin(job.directly()).await;
    }
    let is_piecemeal = match &change {
        Change::Append => !copy.appends,
        Change::Replace(what) => *what == Replace::Partitions || copy.skips_existing,
        Change::ReplaceWhere(_) => false,
    };
    let scope = copy.filter.clone().map_or(Scope::All, Scope::Filter);
    let staging = Staging { scope, ..Staging::on(host, table.clone(), change, Some(hold)).await? };
    match &staging.hold {
        Some(hold) if is_piecemeal && have_same_partitions(job.transfer.ends(), &job.transfer.columns) => {
            Box::pin(job.by_partitions(&staging, hold)).await
        }
        _ => Box::pin(job.at_once(&staging)).await,
    }
}

impl<'a> Job<'a> {
    async fn new(copy: &'a CopyTable) -> Result<(Self, Hold)> {
        let (from, table) = current_replica(&copy.source, &copy.table).await?;
        from.deliver_queued(&table).await?;
        let to = Host::of(&copy.target, Vec::new()).await?;
        let filter = copy.filter.as_deref().or(copy.condition.as_deref());
        let source = End::new(from, table, filter).await?;
        let pieces = source.pieces().await?;
        if copy.creates {
            Columns::check((&source.host, &source.table.name)).await?;
        }
        let omitted_settings = if copy.creates { definition::create(&source, &to, copy).await? } else { Vec::new() };
        let table = TableFacts::of(&to, &copy.target_table).await.map_err(|error| error.context("the target"))?;
        let (to, table) = match to.clone().reaching(table.clone()).await {
            // Plain inserts reach any table.
            Err(error) if error.kind() == ErrorKind::Unsupported && !copy.replaces() && table.cluster().is_some() => {
                (to, table)
            }
            outcome => outcome?,
        };
        if !copy.appends {
            to.deliver_queued(&table).await?;
        }
        // A replace removes the rows outside the filter too, so they count.
        let target = End::new(to, table, filter.filter(|_| copy.replace.is_none())).await?;
        definition::refuse_replicas([&source, &target].map(|end| (&end.host, &end.table))).await?;
        let hold = Hold::take(&target.host, &target.table).await?;
        target.table.catch_up(&target.host).await?;
        if target.table.is_merge_tree() && !copy.appends && (!copy.replaces() || copy.skips_existing) {
            target.host.refuse_hidden_rows(&target.table.name).await?;
        }
        let columns = Columns::of([&source, &target].map(|end| (&end.host, &end.table.name))).await?;
        let mut key = ColumnFacts::of(&target.host, &target.table.name).await?;
        key.retain(|column| column.is_in_sorting_key);
        let has_key_columns = !key.is_empty() && key.iter().all(|column| columns.has(&column.name));
        let transfer =
            Transfer { copy, source, target, columns, has_key_columns, rows_read: 0.into(), total_rows: 0.into() };
        Ok((Self { copy, transfer, pieces, omitted_settings }, hold))
    }

    /// Publishes each partition as soon as it has arrived. A repeat compares it with the source's.
    async fn by_partitions(&self, staging: &Staging, hold: &Hold) -> Result<CopySummary> {
        let (copy, transfer) = (self.copy, &self.transfer);
        let publisher = Publisher::new(staging, hold, copy.cancel.as_ref()).await?;
        let work = async {
            let missing = self.missing_pieces().await?;
            if copy.replace == Some(Replace::Partitions) {
                publisher.refuse_rows_beyond_scope(&ids(missing.iter().copied())).await?;
            }
            staging.create().await?;
            let each = missing.iter().map(|piece| Box::pin(self.copy_partition(piece, staging, &publisher))).collect();
            let rows = transfer.side_by_side(&missing, each).await?;
            if copy.replace == Some(Replace::Table) {
                publisher.drop_all_but(&ids(&self.pieces)).await?;
            }
            publisher.wait_for_quorum(&ids(&self.pieces)).await?;
            Ok(self.summary(rows, missing.len(), publisher.removed_rows()))
        };
        publisher.conclude(unless_cancelled(copy.cancel.as_ref(), Box::pin(work)).await).await
    }

    async fn missing_pieces(&self) -> Result<Vec<&Piece>> {
        let (found, mut missing) = (self.transfer.target.pieces().await?, Vec::new());
        for piece in &self.pieces {
            let found = found.iter().find(|other| other.partition == piece.partition).map_or(0, |other| other.rows);
            if piece.is_missing(found, self.transfer.ends(), self.copy, &self.transfer.columns).await? {
                missing.push(piece);
            }
        }
        Ok(missing)
    }

    async fn copy_partition(&self, piece: &Piece, staging: &Staging, publisher: &Publisher<'_>) -> Result<u64> {
        let (target, table) = (&self.transfer.target, staging.table());
        let id = piece.partition.as_deref().unwrap_or_default();
        let rows = self.transfer.one(piece, &table).await?;
        let stored = rows_in(&target.host.parts(&table).await?, id);
        check_stored(stored, rows).map_err(|error| error.context(format_args!("partition {id}")))?;
        if self.copy.replaces() {
            publisher.replace_partitions(&ids([piece]), &[]).await?;
        } else if target.count(piece).await? == 0 {
            publisher.attach_partition(id).await?;
        } else {
            bail!(Usage, "the target's partition {id} got other rows during the copy");
        }
        // Its files would otherwise keep their room after the target has merged them.
        let forget = target.host.query(format!("ALTER TABLE {table} DROP {}", partition(id)));
        forget.setting("max_partition_size_to_drop", 0).execute().await?;
        Ok(rows)
    }

    /// Publishes after all rows have arrived.
    async fn at_once(&self, staging: &Staging) -> Result<CopySummary> {
        let copy = self.copy;
        let work = async {
            let interrupted = staging.scratch.interrupted_try(&staging.target.name, &self.input()).await?;
            if !self.is_missing(interrupted.is_some()).await? {
                return Ok(None);
            }
            staging.create().await?;
            let rows = self.transfer.all(&self.pieces, &staging.table()).await?;
            staging.catch_up().await?;
            check_stored(staging.host().stored_rows(&staging.table()).await?, rows)?;
            Ok(Some(rows))
        };
        let Some(staged) = unless_cancelled(copy.cancel.as_ref(), Box::pin(work)).await.transpose() else {
            staging.scratch.discard().await;
            return Ok(self.summary(0, 0, 0));
        };
        let staged_input = staged.as_ref().map(|_| self.input()).map_err(Error::clone);
        let removed_rows = staging.finish(staged_input, copy.cancel.as_ref()).await?;
        Ok(self.summary(staged?, self.pieces.len(), removed_rows))
    }

    /// The target may have gained a view since a staged try, whose rows plain inserts would double.
    async fn refuse_half_published(&self, hold: &Hold, obstacle: &str) -> Result<()> {
        let End { host, table, .. } = &self.transfer.target;
        let scratch = Scratch::beside(host, &table.name, Some(hold)).await?;
        // It makes no table, so it has none to drop.
        scratch.keep();
        if let Some(staged) = scratch.interrupted_try(&table.name, &self.input()).await? {
            bail!(
                Unsupported,
                "an earlier try was cut off while it published to {}, and this one cannot finish that: {obstacle}; \
                 undo that change for one run, or else remove the copied rows and drop {staged}",
                table.name
            );
        }
        Ok(())
    }

    /// For a target that cannot take parts. What a failure leaves in it makes a repeat refuse.
    async fn directly(&self) -> Result<CopySummary> {
        if !self.is_missing(false).await? {
            return Ok(self.summary(0, 0, 0));
        }
        let copying = self.transfer.all(&self.pieces, &self.transfer.target.table.name);
        let outcome = unless_cancelled(self.copy.cancel.as_ref(), copying).await;
        let rows = outcome.map_err(|error| error.with_possible_effect("the target may have a part of the rows"))?;
        Ok(self.summary(rows, self.pieces.len(), 0))
    }

    /// For the table as one piece.
    async fn is_missing(&self, was_interrupted: bool) -> Result<bool> {
        let copy = self.copy;
        if copy.appends || was_interrupted || (copy.replaces() && !copy.skips_existing) {
            return Ok(true);
        }
        let whole = Piece { partition: None, rows: self.pieces.iter().map(|piece| piece.rows).sum() };
        let found = self.transfer.target.count(&whole).await?;
        whole.is_missing(found, self.transfer.ends(), copy, &self.transfer.columns).await
    }

    fn input(&self) -> Input {
        let source = &self.transfer.source.table;
        let origin = format!("{} {} {:?}", source.uuid, source.name, self.copy.filter);
        Input::Source(cityhash_102_128(origin.as_bytes()))
    }

    fn summary(&self, rows: u64, partitions: usize, removed_rows: u64) -> CopySummary {
        let skipped_partitions = self.pieces.len() - partitions;
        CopySummary {
            rows,
            removed_rows,
            partitions,
            skipped_partitions,
            omitted_settings: self.omitted_settings.clone(),
        }
    }
}

fn ids<'a>(pieces: impl IntoIterator<Item = &'a Piece>) -> Vec<String> {
    pieces.into_iter().filter_map(|piece| piece.partition.clone()).collect()
}

fn check_stored(stored: u64, sent: u64) -> Result<()> {
    if stored != sent {
        bail!(Storage, "the target stored {stored} of the {sent} rows that it was sent");
    }
    Ok(())
}
