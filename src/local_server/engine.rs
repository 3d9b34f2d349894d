//! The process that serves.

use std::fs::{self, File};
use std::path::Path;
use std::process::{Child, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use super::home::Home;
use super::{failed, no_python, python};
use crate::Result;
use crate::error::bail;

/// Runs the statements in the second argument, and exits as soon as the parent's end of stdin closes.
const SCRIPT: &str = "
import os, sys, threading
package, statements = sys.argv[1:]
def leave_with_parent() -> None:
    os.read(0, 1)
    os._exit(0)
threading.Thread(target=leave_with_parent, daemon=True).start()
sys.path.insert(0, package)
import chdb
sys.exit(chdb._chdb.query(statements, 'TabSeparated', path=os.path.abspath('data')).error_message())
";

const READY_FILE: &str = "ready";
const LOG_FILE: &str = "server.log";
const START_TIMEOUT: Duration = Duration::from_secs(120);
const POLL_INTERVAL: Duration = Duration::from_millis(20);

/// Killed when dropped.
pub(super) struct Engine(Child);

impl Engine {
    pub(super) fn start(package: &Path, home: &Home) -> Result<Self> {
        // The engine serves only while a statement runs, so the last one never ends.
        let statements = format!(
            "SYSTEM START LISTEN TCP; SYSTEM START LISTEN HTTP;
             INSERT INTO FUNCTION file('{READY_FILE}', TSV) SELECT 1;
             SELECT sleepEachRow(1) FROM system.zeros SETTINGS max_block_size = 1, log_queries = 0 FORMAT Null"
        );
        home.write(READY_FILE, "")?;
        let log = File::create(home.path().join(LOG_FILE)).map_err(failed("cannot create the server's log"))?;
        let child = python(SCRIPT)
            .arg(package)
            .arg(statements)
            .current_dir(home.path())
            .env("TZ", "UTC")
            .stdin(Stdio::piped())
            .stdout(home.lease()?)
            .stderr(log)
            .spawn();
        let mut engine = Self(child.map_err(no_python)?);
        engine.wait_until_ready(home.path())?;
        Ok(engine)
    }

    fn wait_until_ready(&mut self, folder: &Path) -> Result<()> {
        let started = Instant::now();
        while !fs::metadata(folder.join(READY_FILE)).is_ok_and(|file| file.len() > 0) {
            if let Some(status) = self.0.try_wait().map_err(failed("cannot watch the local server"))? {
                let log = fs::read(folder.join(LOG_FILE)).unwrap_or_default();
                bail!(
                    Connection,
                    "the local server did not start ({status}): {}",
                    String::from_utf8_lossy(&log).trim()
                );
            }
            if started.elapsed() > START_TIMEOUT {
                bail!(Timeout, "the local server did not listen within {START_TIMEOUT:?}");
            }
            sleep(POLL_INTERVAL);
        }
        Ok(())
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
