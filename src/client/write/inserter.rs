//! A long-lived inserter that gathers batches and flushes them by rows, bytes or time.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use arrow::array::{Array, RecordBatch};
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinHandle;
use tokio::time::{Instant, timeout_at};

use super::gate::{Gate, is_transient, pause};
use crate::client::Insert;
use crate::error::error;
use crate::tasks::lock;
use crate::{Error, Result};

/// When an [`Inserter`] flushes, and how it meets a broken connection.
#[derive(Clone, Copy, Debug)]
pub struct InserterOptions {
    max_rows: usize,
    max_bytes: usize,
    max_delay: Duration,
    retries: u32,
    table_deduplicates: bool,
}

impl Default for InserterOptions {
    fn default() -> Self {
        Self {
            max_rows: 1 << 20,
            max_bytes: 64 << 20,
            max_delay: Duration::from_secs(1),
            retries: 8,
            table_deduplicates: false,
        }
    }
}

impl InserterOptions {
    /// Flushes once this many rows wait. The default is 1,048,576.
    #[must_use]
    pub fn max_rows(mut self, rows: usize) -> Self {
        self.max_rows = rows;
        self
    }

    /// Flushes once this many bytes of Arrow data wait. The default is 64 MiB.
    #[must_use]
    pub fn max_bytes(mut self, bytes: usize) -> Self {
        self.max_bytes = bytes;
        self
    }

    /// Flushes once a row has waited this long. The default is a second.
    #[must_use]
    pub fn max_delay(mut self, delay: Duration) -> Self {
        self.max_delay = delay;
        self
    }

    /// How often a flush is tried again after a broken connection or a timeout, with pauses that double from 0.1 to
    /// 12.8 seconds. The default is 8.
    #[must_use]
    pub fn retries(mut self, retries: u32) -> Self {
        self.retries = retries;
        self
    }

    /// Says that the table deduplicates inserts. Only then, and if the server agrees, is a flush repeated that may have
    /// stored rows.
    #[must_use]
    pub fn table_deduplicates(mut self, deduplicates: bool) -> Self {
        self.table_deduplicates = deduplicates;
        self
    }
}

/// Gathers small batches into few inserts, on a task of its own. It comes from [`Insert::inserter`].
///
/// [`write`](Self::write) refuses a batch that does not fit the table, and the inserter carries on without it.
/// Each flush is one `INSERT` with a deduplication token of its own, and holds a connection only while it runs. Once a
/// flush fails, every call gives its error, and [`into_unacknowledged`](Self::into_unacknowledged) gives the batches
/// back. Dropping the inserter discards what is not yet flushed.
///
/// ```no_run
/// # async fn example(client: arrowhouse::Client, source: Vec<arrowhouse::arrow::array::RecordBatch>) -> arrowhouse::Result<()> {
/// let inserter = client.insert("events").inserter(arrowhouse::InserterOptions::default().max_rows(100_000));
/// for batch in source {
///     inserter.write(batch).await?;
/// }
/// let rows = inserter.flush().await?;
/// # Ok(())
/// # }
/// ```
#[derive(Debug)]
#[must_use = "dropping the inserter discards what is not yet flushed"]
pub struct Inserter {
    commands: mpsc::Sender<Command>,
    state: Arc<Mutex<State>>,
    task: JoinHandle<()>,
    gate: tokio::sync::Mutex<Gate>,
}

#[derive(Debug)]
enum Command {
    /// One more batch of the state is the task's to send.
    Take,
    Flush(oneshot::Sender<()>),
}

#[derive(Debug, Default)]
struct State {
    unacknowledged: Vec<RecordBatch>,
    acknowledged_rows: u64,
    failure: Option<Error>,
}

impl Insert {
    /// Starts a long-lived inserter with this insert's table and options.
    ///
    /// # Panics
    ///
    /// Outside a Tokio runtime.
    pub fn inserter(self, options: InserterOptions) -> Inserter {
        let ((commands, received), state) = (mpsc::channel(1), Arc::<Mutex<State>>::default());
        let gate = Gate::new(self.clone(), options.retries).into();
        let task = Task { insert: self, options, state: state.clone(), waiting: Waiting::default() };
        Inserter { commands, state, task: tokio::spawn(task.run(received)), gate }
    }
}

impl Inserter {
    /// Hands a batch over, and waits while an earlier flush holds things up. If this fails or is dropped, the batch was
    /// not taken.
    ///
    /// A value, a type or a column that does not fit the table fails this call alone. What only the server can refuse,
    /// such as a row that breaks a constraint, fails the flush.
    pub async fn write(&self, batch: RecordBatch) -> Result<()> {
        lock(&self.state).failure.clone().map_or(Ok(()), Err)?;
        if batch.num_rows() > 0 {
            let admitted = self.gate.lock().await.admit(&batch).await;
            admitted.map_err(|error| error.without_effect("the batch was not taken"))?;
        }
        let permit = self.commands.reserve().await.map_err(|_| self.failure())?;
        let mut state = lock(&self.state);
        state.failure.clone().map_or(Ok(()), Err)?;
        if batch.num_rows() > 0 {
            state.unacknowledged.push(batch);
            permit.send(Command::Take);
        }
        Ok(())
    }

    /// Waits until the server has acknowledged all that was written, and returns the rows since the start.
    pub async fn flush(&self) -> Result<u64> {
        let (done, is_done) = oneshot::channel();
        self.commands.send(Command::Flush(done)).await.map_err(|_| self.failure())?;
        is_done.await.map_err(|_| self.failure())?;
        Ok(self.acknowledged_rows())
    }

    /// The rows that the server has acknowledged so far.
    pub fn acknowledged_rows(&self) -> u64 {
        lock(&self.state).acknowledged_rows
    }

    /// Stops, and returns the batches that the server has not acknowledged. A flush that failed or was under way may
    /// have stored some of their rows.
    pub async fn into_unacknowledged(mut self) -> Vec<RecordBatch> {
        self.task.abort();
        let _ = (&mut self.task).await;
        std::mem::take(&mut lock(&self.state).unacknowledged)
    }

    fn failure(&self) -> Error {
        lock(&self.state).failure.clone().unwrap_or_else(|| error!(Cancelled, "the inserter's task has ended"))
    }
}

impl Drop for Inserter {
    fn drop(&mut self) {
        self.task.abort();
        let rows: usize = lock(&self.state).unacknowledged.iter().map(RecordBatch::num_rows).sum();
        if rows > 0 {
            tracing::warn!("an inserter was dropped with {rows} rows that were not flushed");
        }
    }
}

/// The batches of the next flush.
#[derive(Default)]
struct Waiting {
    batches: Vec<RecordBatch>,
    rows: usize,
    bytes: usize,
    deadline: Option<Instant>,
}

struct Task {
    insert: Insert,
    options: InserterOptions,
    state: Arc<Mutex<State>>,
    waiting: Waiting,
}

impl Task {
    async fn run(mut self, mut commands: mpsc::Receiver<Command>) {
        loop {
            let command = match self.waiting.deadline {
                Some(deadline) if deadline <= Instant::now() => None,
                Some(deadline) => timeout_at(deadline, commands.recv()).await.ok(),
                None => Some(commands.recv().await),
            };
            let outcome = match command {
                Some(None) => return,
                Some(Some(Command::Take)) => self.take().await,
                _ => self.flush().await,
            };
            if let Err(error) = outcome {
                tracing::warn!("an inserter has stopped: {error}");
                lock(&self.state).failure = Some(error);
                return;
            }
            if let Some(Some(Command::Flush(done))) = command {
                let _ = done.send(());
            }
        }
    }

    async fn take(&mut self) -> Result<()> {
        let batch = lock(&self.state).unacknowledged[self.waiting.batches.len()].clone();
        // One statement has one list of columns.
        if self.waiting.batches.first().is_some_and(|first| first.schema_ref().fields() != batch.schema_ref().fields())
        {
            self.flush().await?;
        }
        let waiting = &mut self.waiting;
        waiting.rows += batch.num_rows();
        for column in batch.columns() {
            waiting.bytes +=
                column.to_data().get_slice_memory_size().unwrap_or_else(|_| column.get_buffer_memory_size());
        }
        waiting.deadline = waiting.deadline.or_else(|| Instant::now().checked_add(self.options.max_delay));
        waiting.batches.push(batch);
        if waiting.rows >= self.options.max_rows || waiting.bytes >= self.options.max_bytes {
            self.flush().await?;
        }
        Ok(())
    }

    async fn flush(&mut self) -> Result<()> {
        let batches = std::mem::take(&mut self.waiting).batches;
        if batches.is_empty() {
            return Ok(());
        }
        let (mut insert, has_token) = self.insert.clone().with_fresh_token();
        let may_repeat = has_token && self.options.table_deduplicates;
        if may_repeat {
            insert.request = insert.as_query().with_settings_for_repeats().request;
        }
        // A caller who gave a token relies on deduplication, although each flush has another.
        insert.request.needs.has_own_token = self.insert.settings().token().is_none();
        let (mut tries, mut may_have_stored) = (0, false);
        let summary = loop {
            let error = match insert.clone().batches(batches.clone()).await {
                Ok(summary) => break summary,
                Err(error) => error,
            };
            may_have_stored |= error.may_have_taken_effect();
            if !is_transient(&error) || (may_have_stored && !may_repeat) || tries == self.options.retries {
                return Err(match may_have_stored && !error.may_have_taken_effect() {
                    true => error.with_possible_effect("but an earlier try may have stored rows"),
                    false => error,
                });
            }
            // Before rows are sent again, the table has to show that it deduplicates.
            insert.request.needs.has_own_token &= !may_have_stored;
            pause(tries).await;
            tries += 1;
        };
        let mut state = lock(&self.state);
        state.unacknowledged.drain(..batches.len());
        state.acknowledged_rows += summary.rows;
        Ok(())
    }
}
