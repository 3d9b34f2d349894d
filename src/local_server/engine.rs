//! The process that serves.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::path::Path;
use std::process::{Child, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use super::config::Ports;
use super::home::Home;
use super::package::Package;
use super::{failed, no_python, python};
use crate::Result;
use crate::error::bail;

/// Exits as soon as the parent's end of stdin closes.
const PREAMBLE: &str = "
import os, sys, threading
package, statements = sys.argv[1:]
def leave_with_parent() -> None:
    os.read(0, 1)
    os._exit(0)
threading.Thread(target=leave_with_parent, daemon=True).start()
";

const RUN_STATEMENTS: &str = "
sys.path.insert(0, package)
import chdb
sys.exit(chdb._chdb.query(statements, 'TabSeparated', path=os.path.abspath('data')).error_message())
";

/// Calls `mainEntryClickHouseServer(int, char**)`. Some builds keep their calls into Python in a library of its own.
const RUN_SERVER: &str = "
import ctypes, pathlib
folder = pathlib.Path(package, 'chdb')
for bridge in folder.glob(f'libpybind11*_3.{sys.version_info.minor}.*'):
    ctypes.CDLL(str(bridge), os.RTLD_GLOBAL)
server = ctypes.CDLL(str(next(folder.glob('_chdb*.so'))), os.RTLD_LAZY)['_Z25mainEntryClickHouseServeriPPc']
words = [b'clickhouse-server', b'--config-file', b'config.xml']
os._exit(server(len(words), (ctypes.c_char_p * (len(words) + 1))(*words)))
";

const READY_FILE: &str = "ready";
const LOG_FILE: &str = "server.log";
const START_TIMEOUT: Duration = Duration::from_secs(120);
const POLL_INTERVAL: Duration = Duration::from_millis(20);

/// Killed when dropped.
pub(super) struct Engine(Child);

impl Engine {
    pub(super) fn start(package: &Package, folder: &Path, home: &Home, ports: Ports, zone: &str) -> Result<Self> {
        // The engine serves only while a statement runs, so the last one never ends.
        let statements = format!(
            "SYSTEM START LISTEN TCP; SYSTEM START LISTEN HTTP;
             INSERT INTO FUNCTION file('{READY_FILE}', TSV) SELECT 1;
             SELECT sleepEachRow(1) FROM system.zeros SETTINGS max_block_size = 1, log_queries = 0 FORMAT Null"
        );
        home.write(READY_FILE, "")?;
        let child = python(&[PREAMBLE, if package.is_whole_server { RUN_SERVER } else { RUN_STATEMENTS }].concat())
            .arg(folder)
            .arg(statements)
            .current_dir(home.path())
            // Only a whole server reads a zone from its configuration.
            .env("TZ", zone)
            .env("CLICKHOUSE_WATCHDOG_ENABLE", "0")
            .env("AWS_EC2_METADATA_DISABLED", "true")
            .stdin(Stdio::piped())
            .stdout(home.lease()?)
            .stderr(log_file(home)?)
            .spawn();
        let mut engine = Self(child.map_err(no_python)?);
        wait_until(&mut engine.0, home.path(), || match package.is_whole_server {
            true => answers(ports.http).is_ok(),
            false => fs::metadata(home.path().join(READY_FILE)).is_ok_and(|file| file.len() > 0),
        })?;
        Ok(engine)
    }
}

pub(super) fn log_file(home: &Home) -> Result<File> {
    File::create(home.path().join(LOG_FILE)).map_err(failed("cannot create the server's log"))
}

pub(super) fn wait_until(process: &mut Child, folder: &Path, is_ready: impl Fn() -> bool) -> Result<()> {
    let started = Instant::now();
    while !is_ready() {
        if let Some(status) = process.try_wait().map_err(failed("cannot watch the local server"))? {
            let log = fs::read(folder.join(LOG_FILE)).unwrap_or_default();
            bail!(Connection, "the local server did not start ({status}): {}", String::from_utf8_lossy(&log).trim());
        }
        if started.elapsed() > START_TIMEOUT {
            bail!(Timeout, "the local server did not listen within {START_TIMEOUT:?}");
        }
        sleep(POLL_INTERVAL);
    }
    Ok(())
}

/// The server binds its ports well before it serves them.
fn answers(http_port: u16) -> io::Result<()> {
    let mut socket = TcpStream::connect((Ipv4Addr::LOCALHOST, http_port))?;
    socket.set_read_timeout(Some(Duration::from_secs(1)))?;
    socket.write_all(b"GET /ping HTTP/1.0\r\n\r\n")?;
    socket.read_exact(&mut [0])
}

impl Drop for Engine {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
