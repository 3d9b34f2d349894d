//! Ctrl-C and SIGTERM.
//!
//! Exiting closes the connections, at which the server stops a query and abandons an insert. Only an export has to
//! clean up first.

use std::io::{self, IsTerminal, Write};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{process, thread};

use tokio::runtime::Builder;
use tokio::sync::Notify;

use crate::Result;

const CLEAN_UP_TIME: Duration = Duration::from_secs(5);

static STATUS: OnceLock<u8> = OnceLock::new();
static NEEDS_CLEAN_UP: AtomicBool = AtomicBool::new(false);
static INTERRUPTED: Notify = Notify::const_new();

/// The wait has its own thread because the main one may be blocked on a full pipe.
pub fn watch() -> Result {
    let runtime = Builder::new_current_thread().enable_io().build()?;
    thread::spawn(move || {
        let Ok(status) = runtime.block_on(signal()) else { return };
        STATUS.get_or_init(|| status);
        if NEEDS_CLEAN_UP.load(Ordering::SeqCst) {
            INTERRUPTED.notify_one();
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
    NEEDS_CLEAN_UP.store(true, Ordering::SeqCst);
    INTERRUPTED.notified()
}

/// The exit status, if a signal has come.
pub fn status() -> Option<u8> {
    STATUS.get().copied()
}
