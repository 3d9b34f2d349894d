//! A file that nobody sees until it is published.

use std::fs;
use std::io::{self, ErrorKind as IoKind};
use std::path::{Path, PathBuf};

use object_store::ObjectStoreExt;

use super::hidden::{HiddenNames, Workspace};
use super::local::LocalFile;
use super::upload::Upload;
use crate::Result;
use crate::error::{bail, error};
use crate::io::Pooled;
use crate::store::location::{Bucket, Place, key};
use crate::store::storage;

pub(super) enum Staged {
    /// The draft belongs to a [`Workspace`].
    Local {
        file: Option<LocalFile>,
        draft: PathBuf,
        target: PathBuf,
    },
    Remote(Upload),
}

impl Staged {
    pub(super) fn check_name(place: &Place) -> Result<()> {
        match place {
            Place::Local(path)
                if path.to_string_lossy().ends_with('/') || path.metadata().is_ok_and(|found| !found.is_file()) =>
            {
                bail!(Usage, "this is a folder or a device, and an export needs the name of a file")
            }
            Place::Remote { key, .. } if key.is_empty() || key.ends_with('/') => {
                bail!(Usage, "this is a folder, and an export needs the name of a file")
            }
            _ => Ok(()),
        }
    }

    pub(super) async fn create(place: &Place, workspace: Option<&mut Workspace>) -> Result<Self> {
        Self::check_name(place)?;
        match place {
            Place::Local(path) => {
                let draft = workspace.ok_or_else(|| error!(Cancelled, "the export has ended"))?.new_draft();
                Self::local(fs::File::create_new(&draft).map_err(storage)?, draft, path).map_err(storage)
            }
            Place::Remote { bucket, key } => Ok(Self::Remote(begin_upload(bucket, key).await?)),
        }
    }

    /// Of a local file that is written already.
    #[cfg(feature = "datafusion")]
    pub(super) async fn adopt(draft: &Path, place: &Place) -> Result<Self> {
        use futures::TryStreamExt;

        let file = fs::File::options().read(true).write(true).open(draft).map_err(storage)?;
        let mut staged = match place {
            Place::Local(path) => Self::local(file, draft.to_owned(), path).map_err(storage)?,
            Place::Remote { bucket, key } => {
                let mut upload = begin_upload(bucket, key).await?;
                let mut pieces = tokio_util::io::ReaderStream::with_capacity(tokio::fs::File::from_std(file), 1 << 20);
                while let Some(piece) = pieces.try_next().await.map_err(storage)? {
                    upload.write(&piece).await?;
                }
                Self::Remote(upload)
            }
        };
        staged.close().await?;
        Ok(staged)
    }

    fn local(file: fs::File, draft: PathBuf, path: &Path) -> io::Result<Self> {
        let target = real_path(path)?;
        if let Ok(earlier) = target.metadata() {
            file.set_permissions(earlier.permissions())?;
        }
        Ok(Self::Local { file: Some(LocalFile::new(file)), draft, target })
    }

    pub(super) async fn write(&mut self, bytes: Pooled) -> Result<()> {
        match self {
            Self::Local { file, .. } => {
                file.as_mut().expect("a file is written before it is closed").write(bytes).await.map_err(storage)
            }
            Self::Remote(upload) => upload.write(bytes.bytes()).await,
        }
    }

    /// Makes the bytes durable, and frees all that writing them took.
    pub(super) async fn close(&mut self) -> Result<()> {
        match self {
            Self::Local { file, .. } => {
                let Some(file) = file.take() else { return Ok(()) };
                file.close().await.map_err(storage)
            }
            Self::Remote(upload) => upload.close().await,
        }
    }

    pub(super) async fn publish(self) -> Result<()> {
        match self {
            Self::Local { draft, target, .. } => match fs::rename(&draft, &target) {
                Err(error) if error.kind() == IoKind::CrossesDevices => {
                    let copying = tokio::task::spawn_blocking(move || copy_over(&draft, &target));
                    copying.await.map_err(storage)?.map_err(storage)
                }
                outcome => outcome.map_err(storage),
            },
            Self::Remote(upload) => upload.complete().await,
        }
    }

    /// Like dropping it, but returns only when the store has been told.
    pub(super) async fn discard(self) {
        if let Self::Remote(upload) = self {
            upload.abort().await;
        }
    }
}

async fn begin_upload(bucket: &Bucket, name: &str) -> Result<Upload> {
    Ok(Upload::new(bucket.store.put_multipart(&key(name)?).await?, bucket.part_rule))
}

/// Where a file is written. A link keeps pointing at it.
pub(super) fn real_path(path: &Path) -> io::Result<PathBuf> {
    fs::canonicalize(path).or_else(|_| std::path::absolute(path))
}

/// For a partition on another file system, where no rename leads.
fn copy_over(draft: &Path, target: &Path) -> io::Result<()> {
    let folder = target.parent().ok_or(IoKind::InvalidFilename)?;
    let names = HiddenNames::new(&target.file_name().unwrap_or_default().to_string_lossy());
    let mut workspace = Workspace::open(folder, &names)?;
    let copy = workspace.new_draft();
    fs::copy(draft, &copy)?;
    fs::File::open(&copy)?.sync_all()?;
    fs::rename(copy, target)
}

/// Local folders that an export makes. Dropping this removes those that are empty.
#[derive(Default)]
pub(super) struct NewFolders(Vec<PathBuf>);

impl NewFolders {
    /// Notes a folder that is about to be made, and its missing parents.
    pub(super) fn expect(&mut self, folder: &Path) {
        let missing: Vec<_> = folder.ancestors().take_while(|path| !path.exists()).map(Path::to_owned).collect();
        self.0.extend(missing.into_iter().rev());
    }
}

impl Drop for NewFolders {
    fn drop(&mut self) {
        self.0.iter().rev().for_each(|folder| drop(fs::remove_dir(folder)));
    }
}
