//! A temporary folder that is removed even if this process is killed.

use std::fs;
use std::io::{self, PipeWriter};
use std::path::Path;
use std::process::{Child, Stdio};

use tempfile::TempDir;

use super::{failed, no_python, python};
use crate::Result;

/// Stdin ends once every process that holds the pipe's other end is gone.
const JANITOR: &str = "
import shutil, sys
sys.stdin.buffer.read()
shutil.rmtree(sys.argv[1], ignore_errors=True)
";

pub(super) struct Home {
    // Fields drop in order: the janitor ends only after the pipe has closed.
    pipe: PipeWriter,
    _janitor: Janitor,
    folder: TempDir,
}

impl Home {
    pub(super) fn new() -> Result<Self> {
        let folder = TempDir::with_prefix("arrowhouse-server-").map_err(failed("cannot create the server's folder"))?;
        let (stdin, pipe) = io::pipe().map_err(failed("cannot create a pipe"))?;
        let janitor =
            python(JANITOR).arg(folder.path()).stdin(stdin).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
        Ok(Self { pipe, _janitor: Janitor(janitor.map_err(no_python)?), folder })
    }

    pub(super) fn path(&self) -> &Path {
        self.folder.path()
    }

    pub(super) fn write(&self, name: &str, contents: &str) -> Result<()> {
        let path = self.path().join(name);
        fs::write(&path, contents).map_err(failed(path.display()))
    }

    /// The folder stays for as long as a process has this as its stdout.
    pub(super) fn lease(&self) -> Result<PipeWriter> {
        self.pipe.try_clone().map_err(failed("cannot share a pipe"))
    }
}

struct Janitor(Child);

impl Drop for Janitor {
    fn drop(&mut self) {
        let _ = self.0.wait();
    }
}
