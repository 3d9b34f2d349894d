//! What `insert` and `convert` read.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use arrowhouse::store::{FileOptions, Files, Reader};

use crate::Result;
use crate::meter::{Meter, Reading, Verbosity, counted, note};

#[expect(clippy::large_enum_variant, reason = "a command has one")]
pub enum Input {
    Files(Files),
    /// What can be read only once.
    Pipe(Reader),
}

impl Input {
    pub async fn open(paths: &[PathBuf], options: FileOptions) -> Result<Self> {
        let is_stdin = |path: &Path| path == Path::new("-");
        let is_pipe = |path: &Path| is_stdin(path) || path.metadata().is_ok_and(|it| !it.is_file() && !it.is_dir());
        match paths {
            [path] if is_stdin(path) && io::stdin().is_terminal() => {
                Err("`-` needs an Arrow stream, or text and --input-format, on stdin".into())
            }
            [path] if is_stdin(path) => Ok(Self::Pipe(Reader::open("stdin", tokio::io::stdin(), options).await?)),
            [path] if is_pipe(path) => {
                let name = path.display().to_string();
                let pipe = tokio::fs::File::open(path).await.map_err(|error| format!("{name}: {error}"))?;
                Ok(Self::Pipe(Reader::open(&name, pipe, options).await?))
            }
            _ if paths.iter().any(|path| is_pipe(path)) => Err("stdin or a pipe must be the only input".into()),
            _ => {
                let files = Files::open_as(paths, options).await?;
                if let [first, rest @ ..] = files.skipped() {
                    let others =
                        (!rest.is_empty()).then(|| format!(" and {}", counted(rest.len() as u64, "other file")));
                    note(format_args!("skipped {first}{}; name a file to have it read", others.unwrap_or_default()));
                }
                Ok(Self::Files(files))
            }
        }
    }

    pub fn meter(&self, verbosity: &Verbosity) -> Meter {
        let files = if let Self::Files(files) = self { Some(files.clone()) } else { None };
        Meter::start(verbosity, move || files.as_ref().map(Reading::from).unwrap_or_default())
    }
}
