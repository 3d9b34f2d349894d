//! The hidden files of exports that are under way, or were killed.
//!
//! ```text
//! .arrowhouse-DESTINATION-ID.owner     locked for as long as a local export runs
//! .arrowhouse-DESTINATION-ID.draft7    one of its files, until that is published
//! .arrowhouse-DESTINATION-ID.claim     see `claim`
//! ```
//!
//! They lie in the destination's top folder and have no format's extension, so readers pass over them.

use std::fs::{self, File};
use std::io::{self, ErrorKind as IoKind};
use std::path::{Path, PathBuf};

const START: &str = ".arrowhouse-";
const OWNER: &str = "owner";
pub(super) const CLAIM: &str = "claim";
/// How often a rival may remove a folder or a file just as it is made.
const TRIES: usize = 8;

/// The names that belong to the exports into one destination.
#[derive(Clone)]
pub(super) struct HiddenNames {
    pub prefix: String,
}

impl HiddenNames {
    /// `file` is the name of a file or a series. It is empty for the folder itself.
    pub(super) fn new(file: &str) -> Self {
        let hash = cityhash_rs::cityhash_102_128(file.as_bytes()) as u64;
        Self { prefix: format!("{START}{hash:016x}-") }
    }

    /// A name that has never been used.
    pub(super) fn fresh(&self, extension: &str) -> String {
        format!("{}{}.{extension}", self.prefix, uuid::Uuid::new_v4().simple())
    }

    pub(super) fn is_claim(&self, name: &str) -> bool {
        name.starts_with(&self.prefix) && Path::new(name).extension().is_some_and(|extension| extension == CLAIM)
    }

    pub(super) fn found_in(&self, folder: &Path) -> io::Result<Vec<String>> {
        let mut names = Vec::new();
        for entry in fs::read_dir(folder)? {
            names.extend(entry?.file_name().into_string().ok().filter(|name| name.starts_with(&self.prefix)));
        }
        Ok(names)
    }
}

/// A file that is locked until it is dropped or its process dies.
pub(super) struct HeldFile {
    pub path: PathBuf,
    pub file: File,
}

impl HeldFile {
    pub(super) fn create(folder: &Path, names: &HiddenNames, extension: &str) -> io::Result<Self> {
        for _ in 0..TRIES {
            let path = folder.join(names.fresh(extension));
            let file = match fs::create_dir_all(folder).and_then(|()| File::create_new(&path)) {
                Err(error) if error.kind() == IoKind::NotFound => continue,
                file => file?,
            };
            // Where the file system has no locks, others cannot test them either, and take the file for held.
            let _ = file.lock();
            // Before it was locked, it looked abandoned.
            if path.exists() {
                return Ok(Self { path, file });
            }
        }
        Err(IoKind::NotFound.into())
    }
}

/// What has become of a [`HeldFile`].
pub(super) enum Holder {
    Alive,
    /// It removed the file.
    Done,
    /// Nobody can come to hold the file while this handle is open.
    Dead(File),
}

impl Holder {
    pub(super) fn of(path: &Path) -> Self {
        match File::open(path) {
            Err(error) if error.kind() == IoKind::NotFound => Self::Done,
            // A holder removes its file before it lets go.
            Ok(file) if file.try_lock_shared().is_ok() => {
                if path.exists() {
                    Self::Dead(file)
                } else {
                    Self::Done
                }
            }
            _ => Self::Alive,
        }
    }
}

/// Where one export keeps its local drafts. Dropping it removes those that are left.
pub(super) struct Workspace {
    owner: HeldFile,
    drafts: usize,
}

impl Workspace {
    /// Also removes the drafts of the dead exports into the same destination.
    pub(super) fn open(folder: &Path, names: &HiddenNames) -> io::Result<Self> {
        let owner = HeldFile::create(folder, names, OWNER)?;
        // What this user may not list or remove does not stand in the way.
        for name in names.found_in(folder).unwrap_or_default().iter().filter(|name| !names.is_claim(name)) {
            let path = folder.join(name);
            let holder = Holder::of(&path.with_extension(OWNER));
            if !matches!(holder, Holder::Alive) && path != owner.path {
                let _ = fs::remove_file(path);
            }
        }
        Ok(Self { owner, drafts: 0 })
    }

    pub(super) fn new_draft(&mut self) -> PathBuf {
        self.drafts += 1;
        self.draft(self.drafts)
    }

    fn draft(&self, number: usize) -> PathBuf {
        self.owner.path.with_extension(format!("draft{number}"))
    }
}

impl Drop for Workspace {
    fn drop(&mut self) {
        for number in 1..=self.drafts {
            let _ = fs::remove_file(self.draft(number));
        }
        let _ = fs::remove_file(&self.owner.path);
    }
}
