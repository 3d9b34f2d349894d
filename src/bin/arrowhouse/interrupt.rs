//! Ctrl-C and SIGTERM.
//!
//! Exiting closes the connections, at which the server stops a query and abandons an insert. Exports, staged loads
//! and jobs on a cluster have to clean up first.

use std::io::{self, IsTerminal, Write};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{LazyLock, OnceLock};
use std::time::Duration;
use std::{process, thread};

use arrowhouse::CancelHandle;
use tokio::runtime::Builder;
use tokio::sync::watch;

use crate::Result;

const CLEAN_UP_TIME: Duration = Duration::from_secs(5);

static STATUS: OnceLock<u8> = OnceLock::new();
static INTERRUPTED: LazyLock<watch::Sender<bool>> = LazyLock::new(watch::Sender::default);
/// How many parts of the work are waiting to clean up after themselves.
static TIDY_PARTS: AtomicUsize = AtomicUsize::new(0);

/// The wait has its own thread because the main one may be blocked on a full pipe.
pub fn watch() -> Result {
    let runtime = Builder::new_current_thread().enable_io().build()?;
    thread::spawn(move || {
        let Ok(status) = runtime.block_on(signal()) else { return };
        STATUS.get_or_init(|| status);
        if TIDY_PARTS.load(Ordering::SeqCst) > 0 {
            INTERRUPTED.send_replace(true);
            thread::sleep(CLEAN_UP_TIME);
        }
        if io::stderr().is_terminal() {
            let _ = writeln!(io::stderr());
        }
        process::exit(status.into());
    });
    Ok(())
}

/// Waits for a signal, and returns what shells report for a command that it ended.
async fn signal() -> io::Result<u8> {
    #[cfg(unix)]
    let mut terminate = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate())?;
    #[cfg(unix)]
    let terminated = terminate.recv();
    #[cfg(not(unix))]
    let terminated = std::future::pending::<()>();
    tokio::select! {
        outcome = tokio::signal::ctrl_c() => outcome.map(|()| 130),
        _ = terminated => Ok(143),
    }
}

/// Waits for a signal, which from now on leaves the caller some time to clean up and return.
pub fn with_time_to_clean_up() -> impl Future<Output = ()> {
    TIDY_PARTS.fetch_add(1, Ordering::SeqCst);
    async { drop(INTERRUPTED.subscribe().wait_for(|interrupted| *interrupted).await) }
}

/// Drops `work` at a signal and returns, unless it has begun a part that cleans up after itself.
#[cfg(feature = "datafusion")]
pub async fn or_drop(work: impl Future<Output = Result>) -> Result {
    let (signal, mut work) = (with_time_to_clean_up(), std::pin::pin!(work));
    let parts = TIDY_PARTS.load(Ordering::SeqCst);
    tokio::select! {
        outcome = &mut work => outcome,
        () = signal => if TIDY_PARTS.load(Ordering::SeqCst) > parts { work.await } else { Err("interrupted".into()) },
    }
}

/// Stops `work` through its handle at a signal, and waits for it to clean up.
pub async fn or_cancel<T>(handle: &CancelHandle, work: impl Future<Output = T>) -> T {
    let (signal, mut work) = (with_time_to_clean_up(), std::pin::pin!(work));
    tokio::select! {
        outcome = &mut work => return outcome,
        () = signal => handle.cancel(),
    }
    work.await
}

/// The exit status, if a signal has come.
pub fn status() -> Option<u8> {
    STATUS.get().copied()
}
