//! The file that keeps the rows which a load leaves out, as JSON Lines.
//!
//! They go to a draft beside it before the good rows of their batch are sent, so a kill loses none. The draft is added
//! to the file once the load has stored rows. Nothing in that file is ever overwritten.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use cityhash_rs::cityhash_102_128;
use serde_json::Value;

use crate::error::{bail, error};
use crate::tasks::lock;
use crate::{Error, ErrorKind, Result};

/// Every line begins so, which tells this file from any other.
const START: &str = "{\"rejected_from\":";

/// Clones share the file.
#[derive(Clone)]
pub(crate) struct Rejects {
    shared: Arc<Shared>,
    /// The start of each line, which names the input.
    start: String,
}

struct Shared {
    path: PathBuf,
    draft_path: PathBuf,
    most: Option<u64>,
    /// The entry that tells a load under a token from others with the same rows.
    token: String,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    draft: Option<BufWriter<File>>,
    count: u64,
    /// The starts of the lines of those inputs that have stored nothing.
    withdrawn: Vec<String>,
}

impl Rejects {
    pub(crate) fn open(path: PathBuf, most: Option<u64>, token: Option<String>) -> Result<Self> {
        if path.to_string_lossy().contains("://") || path == Path::new("-") {
            bail!(Usage, "rejected rows go to a local file"; "give <rejects> a path");
        }
        if path.metadata().is_ok_and(|found| !found.is_file()) {
            bail!(Usage, "{} is no regular file, so it cannot keep rejected rows", path.display());
        }
        let mut first = Vec::new();
        let opened = path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| to_append(&path));
        opened.and_then(|file| file.take(START.len() as u64).read_to_end(&mut first)).map_err(failed(&path))?;
        if !first.is_empty() && first != START.as_bytes() {
            bail!(Usage, "{} holds something other than rejected rows", path.display(); "name another file with <rejects>");
        }
        let draft_path = path.with_added_extension(format!("{:.8}.partial", uuid::Uuid::new_v4().to_string()));
        let token = token.map(|token| format!("\"token\":{},", Value::from(token))).unwrap_or_default();
        let shared = Shared { path, draft_path, most, token, state: Mutex::default() };
        Ok(Self { shared: shared.into(), start: format!("{START}null,") })
    }

    #[cfg(feature = "store")]
    pub(crate) fn of_input(&self, name: &str) -> Self {
        Self { shared: self.shared.clone(), start: format!("{START}{},", Value::from(name)) }
    }

    /// Says that this input has stored nothing, so that its rejects come only with its repeat.
    #[cfg(feature = "store")]
    pub(crate) fn withdraw(&self) {
        lock(&self.shared.state).withdrawn.push(self.start.clone());
    }

    pub(crate) fn count(&self) -> u64 {
        lock(&self.shared.state).count
    }

    pub(super) fn add(&self, description: &str) -> Result<()> {
        let (Shared { draft_path, most, token, .. }, state) = (&*self.shared, &mut *lock(&self.shared.state));
        if *most == Some(state.count) {
            return Err(one_too_many(state.count, description));
        }
        let draft = match &mut state.draft {
            Some(draft) => draft,
            none => none.insert(BufWriter::new(File::create_new(draft_path).map_err(failed(draft_path))?)),
        };
        state.count += 1;
        writeln!(draft, "{}{token}{description}}}", self.start).map_err(failed(draft_path))
    }

    pub(super) fn flush(&self) -> Result<()> {
        lock(&self.shared.state).draft.iter_mut().try_for_each(Write::flush).map_err(failed(&self.shared.draft_path))
    }

    /// For a load that has stored nothing.
    pub(crate) fn discard(&self) {
        if lock(&self.shared.state).draft.take().is_some() {
            let _ = fs::remove_file(&self.shared.draft_path);
        }
    }

    /// Says where the rows are that have not reached the file.
    pub(crate) fn note_draft(&self, error: Error) -> Error {
        match self.count() {
            0 => error,
            _ => error.note(format_args!("its rejected rows are in {}", self.shared.draft_path.display())),
        }
    }

    /// Adds the draft to the file. A load that `may_be_repeat` leaves out the lines that are there already.
    pub(crate) fn keep(&self, may_be_repeat: bool) -> Result<()> {
        let (Shared { path, draft_path, .. }, state) = (&*self.shared, &mut *lock(&self.shared.state));
        let Some(mut draft) = state.draft.take() else { return Ok(()) };
        let mut append = || {
            draft.flush()?;
            let mut file = to_append(path)?;
            file.lock()?;
            let mut earlier = HashMap::<u128, u64>::new();
            for line in BufReader::new(&file).split(b'\n').take(if may_be_repeat { usize::MAX } else { 0 }) {
                *earlier.entry(cityhash_102_128(&line?)).or_default() += 1;
            }
            end_last_line(&mut file)?;
            let mut out = BufWriter::new(&file);
            for line in BufReader::new(File::open(draft_path)?).lines() {
                let line = line?;
                match earlier.get_mut(&cityhash_102_128(line.as_bytes())) {
                    _ if state.withdrawn.iter().any(|start| line.starts_with(start)) => {}
                    Some(times @ 1..) => *times -= 1,
                    _ => writeln!(out, "{line}")?,
                }
            }
            out.flush()?;
            file.sync_all()?;
            fs::remove_file(draft_path)
        };
        append().map_err(failed(path))
    }
}

fn to_append(path: &Path) -> io::Result<File> {
    File::options().read(true).append(true).create(true).open(path)
}

/// A load that was killed may have left half of one.
fn end_last_line(file: &mut File) -> io::Result<()> {
    let mut last = [b'\n'];
    if file.metadata()?.len() > 0 {
        file.seek(SeekFrom::End(-1))?;
        file.read_exact(&mut last)?;
    }
    if last == *b"\n" { Ok(()) } else { file.write_all(b"\n") }
}

fn one_too_many(most: u64, description: &str) -> Error {
    let facts: Value = serde_json::from_str(&format!("{{{description}}}")).unwrap_or_default();
    let places =
        ["line", "row"].map(|key| facts.get(key).map(|number| format!("{key} {number}: ")).unwrap_or_default());
    let (place, reason) = (places.concat(), facts["reason"].as_str().unwrap_or("a row does not fit"));
    error!(Value, "{place}{reason}; that makes more than {most} rejected rows"; "<max_rejects> sets that limit")
}

fn failed(path: &Path) -> impl Fn(io::Error) -> Error {
    move |cause| Error::wrap(ErrorKind::Storage, cause).context(path.display())
}
