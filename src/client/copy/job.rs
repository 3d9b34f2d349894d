//! Runs a copy.

use std::sync::atomic::{AtomicU64, Ordering};

use cityhash_rs::cityhash_102_128;
use futures::{StreamExt, TryStreamExt, stream};

use super::columns::Columns;
use super::plan::{End, Piece, have_same_partitions, pieces};
use super::{CopyProgress, CopySummary, CopyTable, definition};
use crate::client::cancel::unless_cancelled;
use crate::client::exchange::Exchange;
use crate::client::request::Request;
use crate::client::retry::Retries;
use crate::client::rows::{self, Conversions, Rows};
use crate::client::staging::{Content, Host, Staging, TableFacts};
use crate::client::statement::Statement;
use crate::client::{Summary, TableName};
use crate::error::bail;
use crate::protocol::Packet;
use crate::protocol::settings::Setting;
use crate::{Error, Result};

/// Blocks are written as they were read, which takes the usual layouts.
const READ_SETTINGS: [(&str, u8); 2] = [
    ("output_format_native_use_flattened_dynamic_and_json_serialization", 0),
    ("output_format_native_write_json_as_string", 0),
];
/// Rows are stored as they come, so that they can be counted.
const WRITE_SETTINGS: [(&str, u8); 4] = [
    ("insert_allow_materialized_columns", 1),
    ("optimize_on_insert", 0),
    ("async_insert", 0),
    ("max_partitions_per_insert_block", 0),
];

struct Job<'a> {
    copy: &'a CopyTable,
    source: End,
    target: End,
    columns: Columns,
    /// The source's.
    pieces: Vec<Piece>,
    rows_read: AtomicU64,
    total_rows: AtomicU64,
}

pub(super) async fn run(copy: &CopyTable) -> Result<CopySummary> {
    if copy.appends && (copy.replace.is_some() || copy.skips_existing) {
        bail!(Usage, "a copy that appends can neither replace nor skip rows");
    }
    let (job, omitted_settings) = unless_cancelled(copy.cancel.as_ref(), Box::pin(Job::new(copy))).await?;
    let End { host, table } = &job.target;
    let summary = if table.obstacle_to_staging().is_some() && copy.replace.is_none() {
        Box::pin(job.directly()).await?
    } else {
        let staging = Staging::on(host.clone(), table.clone()).await?;
        match have_same_partitions(job.ends(), &job.columns) && !copy.appends {
            true => Box::pin(job.by_partitions(&staging)).await?,
            false => Box::pin(job.at_once(&staging)).await?,
        }
    };
    Ok(CopySummary { omitted_settings, ..summary })
}

impl<'a> Job<'a> {
    async fn new(copy: &'a CopyTable) -> Result<(Self, Vec<String>)> {
        let (from, to) = (Host::of(&copy.source, Vec::new()).await?, Host::of(&copy.target, Vec::new()).await?);
        let source = End { table: TableFacts::of(&from, &copy.table).await?, host: from };
        let pieces = pieces(&source, copy).await?;
        let omitted =
            if copy.creates { definition::create(&source.table, &to, &copy.target_table).await? } else { Vec::new() };
        let table = TableFacts::of(&to, &copy.target_table).await.map_err(|error| error.context("the target"))?;
        let target = End { table, host: to };
        definition::refuse_replicas([&source, &target].map(|end| (&end.host, &end.table))).await?;
        target.table.catch_up(&target.host).await?;
        let columns = Columns::of([&source, &target].map(|end| (&end.host, &end.table.name))).await?;
        Ok((Self { copy, source, target, columns, pieces, rows_read: 0.into(), total_rows: 0.into() }, omitted))
    }

    fn ends(&self) -> [&End; 2] {
        [&self.source, &self.target]
    }

    /// Publishes each partition as soon as it has arrived. The source still has all rows, so a failure keeps nothing.
    async fn by_partitions(&self, staging: &Staging) -> Result<CopySummary> {
        let (copy, published) = (self.copy, AtomicU64::new(0));
        let work = async {
            let (found, mut missing) = (pieces(&self.target, copy).await?, Vec::new());
            for piece in &self.pieces {
                let found = found.iter().find(|other| other.partition == piece.partition).map_or(0, |other| other.rows);
                if piece.is_missing(found, self.ends(), copy, &self.columns).await? {
                    missing.push(piece);
                }
            }
            staging.create().await?;
            staging.stop_merges().await?;
            let each = missing.iter().map(|piece| Box::pin(self.copy_partition(piece, staging, &published))).collect();
            let rows = self.side_by_side(&missing, each).await?;
            let all: Vec<_> = self.pieces.iter().filter_map(|piece| piece.partition.clone()).collect();
            staging.complete(copy.replace, &all).await?;
            Ok(self.summary(rows, missing.len()))
        };
        let outcome = unless_cancelled(copy.cancel.as_ref(), Box::pin(work)).await;
        staging.discard().await;
        outcome.map_err(|error| match published.into_inner() {
            0 => error.without_effect("no rows were copied"),
            _ => error
                .without_effect("each partition is there whole or not at all")
                .with_possible_effect("run the copy again to finish it"),
        })
    }

    async fn copy_partition(&self, piece: &Piece, staging: &Staging, published: &AtomicU64) -> Result<u64> {
        let (table, id) = (staging.table(), piece.partition.as_deref().unwrap_or_default());
        let rows = self.transfer(piece, &table).await?;
        let staged = self.target.host.partitions(&table).await?.into_iter().find(|(other, _)| other == id);
        check_stored(staged.map_or(0, |(_, rows)| rows), rows)
            .map_err(|error| error.context(format_args!("partition {id}")))?;
        let replaces = self.copy.replace.is_some();
        // Another copy, or the last step of a killed one, may have been quicker.
        if !replaces && piece.count(&self.target, self.copy).await? > 0 {
            bail!(Usage, "the target's partition {id} got other rows during the copy");
        }
        published.fetch_add(1, Ordering::Relaxed);
        staging.publish_partition(&staging.name, id, replaces).await?;
        let may_be_known = !replaces && rows > 0 && self.target.table.is_replicated();
        if may_be_known && piece.count(&self.target, self.copy).await? == 0 {
            bail!(
                Storage,
                "the target had the rows of partition {id} before, and dropped them as duplicates; choose the option replace"
            );
        }
        Ok(rows)
    }

    /// Publishes after all rows have arrived, since any of the source's partitions may add to any of the target's.
    async fn at_once(&self, staging: &Staging) -> Result<CopySummary> {
        let copy = self.copy;
        let origin = format!("{:?} {}", self.source.host.client.config().hosts(), self.whole().of(&self.source, copy));
        let content = Content { rows: self.whole().rows, hash: cityhash_102_128(origin.as_bytes()) };
        let work = async {
            if copy.replace.is_none() && staging.interrupted(content).await?.is_some() {
                return Ok(Some(content.rows));
            }
            if !self.is_missing().await? {
                return Ok(None);
            }
            staging.create().await?;
            staging.stop_merges().await?;
            let rows = self.transfer_all(&staging.table()).await?;
            check_stored(
                self.target.host.partitions(&staging.table()).await?.iter().map(|(_, rows)| rows).sum(),
                rows,
            )?;
            Ok(Some(rows))
        };
        let Some(staged) = unless_cancelled(copy.cancel.as_ref(), Box::pin(work)).await.transpose() else {
            staging.discard().await;
            return Ok(self.summary(0, 0));
        };
        staging.finish(staged.clone().map(|_| content), copy.replace, copy.cancel.as_ref()).await?;
        Ok(self.summary(staged?, self.pieces.len()))
    }

    /// For a target that cannot take parts. What a failure leaves in it makes a repeat refuse.
    async fn directly(&self) -> Result<CopySummary> {
        if !self.is_missing().await? {
            return Ok(self.summary(0, 0));
        }
        let outcome = unless_cancelled(self.copy.cancel.as_ref(), self.transfer_all(&self.target.table.name)).await;
        let rows = outcome.map_err(|error| error.with_possible_effect("the target may have a part of the rows"))?;
        Ok(self.summary(rows, self.pieces.len()))
    }

    fn whole(&self) -> Piece {
        Piece { partition: None, rows: self.pieces.iter().map(|piece| piece.rows).sum() }
    }

    async fn is_missing(&self) -> Result<bool> {
        let (whole, copy) = (self.whole(), self.copy);
        Ok(copy.appends
            || whole.is_missing(whole.count(&self.target, copy).await?, self.ends(), copy, &self.columns).await?)
    }

    fn summary(&self, rows: u64, partitions: usize) -> CopySummary {
        CopySummary {
            rows,
            partitions,
            skipped_partitions: self.pieces.len() - partitions,
            omitted_settings: Vec::new(),
        }
    }

    async fn transfer_all(&self, table: &TableName) -> Result<u64> {
        let each = self.pieces.iter().map(|piece| Box::pin(self.transfer(piece, table))).collect();
        self.side_by_side(&Vec::from_iter(&self.pieces), each).await
    }

    /// Sums the rows that the work on each piece gives.
    async fn side_by_side(&self, pieces: &[&Piece], each: Vec<impl Future<Output = Result<u64>>>) -> Result<u64> {
        self.total_rows.store(pieces.iter().map(|piece| piece.rows).sum(), Ordering::Relaxed);
        // Both ends may be one server, where a piece takes two places.
        let room = self.ends().map(|end| end.host.client.most_at_once().saturating_sub(1) / 2);
        let at_once = self.copy.concurrency.min(room[0]).min(room[1]).max(1);
        Ok(stream::iter(each).buffer_unordered(at_once).try_collect::<Vec<_>>().await?.into_iter().sum())
    }

    async fn transfer(&self, piece: &Piece, table: &TableName) -> Result<u64> {
        let request = |sql, settings: &[(&str, u8)]| {
            let settings = settings.iter().map(|(name, value)| Setting::optional(name, value)).collect();
            Request { sql, settings, exact: true, allows_any_type: true, ..Request::default() }
        };
        let select = format!("SELECT {} FROM {}", self.columns.selected(), piece.of(&self.source, self.copy));
        let select = Request { allows_any_type: false, ..request(select, &READ_SETTINGS) };
        let source = self.start(select).await.map_err(|error| error.context("the source"))?;
        let blocks = stream::try_unfold(source, |(mut exchange, mut summary)| async move {
            let block =
                self.next_block(&mut exchange, &mut summary).await.map_err(|error| error.context("the source"))?;
            Ok::<_, Error>(block.map(|block| (block, (exchange, summary))))
        });
        let insert = request(self.columns.insert_into(table), &WRITE_SETTINGS);
        let rows = rows::send(&self.target.host.client, &insert, Conversions::default(), blocks.boxed()).await?.rows;
        // A table that is written to, or that merges rows, has a count from before and one from after.
        if rows != piece.rows {
            let now = piece.count(&self.source, self.copy).await?;
            if !(piece.rows.min(now)..=piece.rows.max(now)).contains(&rows) {
                bail!(Malformed, "the source gave {rows} rows, but counts {now}");
            }
        }
        Ok(rows)
    }

    async fn start(&self, mut select: Request) -> Result<(Exchange, Summary)> {
        let (client, mut summary) = (self.copy_source(), Summary::default());
        select.settings.retain(|_| !client.settings().are_fixed());
        let (statement, mut retries) = (Statement::new(&select.sql), Retries::new(&client));
        loop {
            let attempt = async {
                let mut exchange = Exchange::start(&client, &select, &statement, &mut summary, &mut false).await?;
                exchange.first_block(&mut summary).await.map(|_| exchange)
            };
            match attempt.await {
                Err(error) if retries.allow(&error, true).await => {}
                outcome => return Ok((outcome?, summary)),
            }
        }
    }

    /// It counts as a query in its pool, which may be the target's too.
    fn copy_source(&self) -> crate::Client {
        crate::Client { role: None, ..self.source.host.client.clone() }
    }

    async fn next_block(&self, exchange: &mut Exchange, summary: &mut Summary) -> Result<Option<Rows>> {
        loop {
            match exchange.packet(summary).await? {
                Packet::Data(block) if block.rows > 0 => {
                    let rows = self.rows_read.fetch_add(block.rows as u64, Ordering::Relaxed) + block.rows as u64;
                    let progress = CopyProgress { rows, total_rows: self.total_rows.load(Ordering::Relaxed) };
                    self.copy.on_progress.iter().for_each(|callback| callback(progress));
                    return Ok(Some(Rows::Native(block)));
                }
                Packet::Data(_) | Packet::Extremes(_) => {}
                Packet::EndOfStream => return Ok(None),
                other => return Err(other.unexpected()),
            }
        }
    }
}

fn check_stored(stored: u64, sent: u64) -> Result<()> {
    if stored != sent {
        bail!(Storage, "the target stored {stored} of the {sent} rows that it was sent");
    }
    Ok(())
}
