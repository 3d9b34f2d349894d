//! The progress bar and the closing line, which only a terminal gets.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use arrowhouse::arrow::array::RecordBatch;
use arrowhouse::store::Files;
use arrowhouse::{CopyProgress, Progress};
use clap::Args;
use indicatif::{HumanBytes, HumanCount, ProgressBar, ProgressDrawTarget, ProgressStyle};

/// Shorter work shows no bar.
const DELAY: Duration = Duration::from_millis(300);
const TICK: Duration = Duration::from_millis(100);

#[derive(Args)]
pub struct Verbosity {
    /// Show no progress bar and no closing line
    #[arg(short, long)]
    quiet: bool,
}

/// How far the work is. `total` is 0 while it is unknown.
#[derive(Default)]
pub struct Reading {
    done: u64,
    total: u64,
    text: String,
}

impl From<Progress> for Reading {
    fn from(Progress { read_rows, read_bytes, total_rows, .. }: Progress) -> Self {
        let text = format!("{} rows read, {}", HumanCount(read_rows), HumanBytes(read_bytes));
        Self { done: read_rows, total: total_rows, text }
    }
}

impl From<CopyProgress> for Reading {
    fn from(CopyProgress { rows, total_rows, .. }: CopyProgress) -> Self {
        Self { done: rows, total: total_rows, text: format!("{} of {}", HumanCount(rows), counted(total_rows, "row")) }
    }
}

impl From<&Files> for Reading {
    fn from(files: &Files) -> Self {
        let (done, total) = (files.bytes_read(), files.bytes());
        Self { done, total, text: format!("{} of {}", HumanBytes(done), HumanBytes(total)) }
    }
}

/// The rows that have passed, and their size in Arrow.
#[derive(Default)]
struct Tally {
    rows: AtomicU64,
    bytes: AtomicU64,
}

pub struct Meter {
    started: Instant,
    tally: Arc<Tally>,
    bar: ProgressBar,
    /// Dropping the sender ends the thread. There is none without a terminal.
    ticker: Option<(Sender<()>, JoinHandle<()>)>,
}

impl Meter {
    /// While `read` has nothing to tell, the bar shows the rows that were [counted](Self::count).
    pub fn start(verbosity: &Verbosity, read: impl Fn() -> Reading + Send + 'static) -> Self {
        let (started, tally, bar) = (Instant::now(), Arc::<Tally>::default(), ProgressBar::hidden());
        let ticker = (io::stderr().is_terminal() && !verbosity.quiet).then(|| {
            let ((running, stopped), bar, tally) = (mpsc::channel(), bar.clone(), tally.clone());
            let tick = move || {
                let mut pause = DELAY;
                while stopped.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
                    if pause == DELAY {
                        bar.set_draw_target(ProgressDrawTarget::stderr());
                    }
                    draw(&bar, read(), &tally);
                    pause = TICK;
                }
                bar.finish_and_clear();
            };
            (running, thread::spawn(tick))
        });
        Self { started, tally, bar, ticker }
    }

    pub fn count(&self, batch: &RecordBatch) {
        if self.ticker.is_some() {
            let bytes = batch.columns().iter().filter_map(|column| column.to_data().get_slice_memory_size().ok());
            self.tally.bytes.fetch_add(bytes.sum::<usize>() as u64, Ordering::Relaxed);
            self.tally.rows.fetch_add(batch.num_rows() as u64, Ordering::Relaxed);
        }
    }

    /// Takes the bar off the screen while something else is printed there.
    pub fn suspend<T>(&self, print: impl FnOnce() -> T) -> T {
        if io::stdout().is_terminal() { self.bar.suspend(print) } else { print() }
    }

    pub fn bytes(&self) -> u64 {
        self.tally.bytes.load(Ordering::Relaxed)
    }

    /// Prints the closing line for what was counted.
    pub fn finish(self, note: &str) {
        let (rows, bytes) = (self.tally.rows.load(Ordering::Relaxed), self.bytes());
        self.finish_with(rows, bytes, note);
    }

    pub fn finish_with(self, rows: u64, bytes: u64, place: &str) {
        self.finish_saying(&format!("{}, {}{place}", counted(rows, "row"), HumanBytes(bytes)));
    }

    pub fn finish_saying(self, what: &str) {
        let (is_shown, seconds) = (self.ticker.is_some(), self.started.elapsed().as_secs_f64());
        drop(self);
        if is_shown {
            let _ = writeln!(io::stderr(), "{what} in {seconds:.2} s");
        }
    }
}

impl Drop for Meter {
    fn drop(&mut self) {
        if let Some((running, thread)) = self.ticker.take() {
            drop(running);
            let _ = thread.join();
        }
    }
}

pub fn note(text: impl Display) {
    let _ = writeln!(io::stderr(), "note: {text}");
}

pub fn counted(count: u64, thing: &str) -> String {
    format!("{} {thing}{}", HumanCount(count), if count == 1 { "" } else { "s" })
}

/// The clause for the rows that a replace has removed, if it has removed any.
pub fn removed(rows: u64) -> String {
    if rows == 0 { String::new() } else { format!(", {} removed,", counted(rows, "row")) }
}

fn draw(bar: &ProgressBar, Reading { done, total, text }: Reading, tally: &Tally) {
    let template = if total > 0 { "{wide_bar} {percent:>3}%  {msg}  {elapsed}" } else { "{spinner} {msg}  {elapsed}" };
    if let Ok(style) = ProgressStyle::with_template(template) {
        bar.set_style(style.progress_chars("━╸─"));
    }
    let rows = tally.rows.load(Ordering::Relaxed);
    bar.set_message(if done > 0 { text } else { counted(rows, "row") });
    bar.update(|state| {
        state.set_len(total.max(done));
        state.set_pos(done);
    });
}
