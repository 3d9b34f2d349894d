//! A file that nobody sees until it is published.

use std::fs;
use std::io::{self, ErrorKind as IoKind};
use std::path::{Path, PathBuf};

use object_store::ObjectStoreExt;
use tempfile::TempPath;

use super::local::LocalFile;
use super::upload::Upload;
use crate::Result;
use crate::error::bail;
use crate::io::Pooled;
use crate::store::location::{Place, key};
use crate::store::storage;

/// Dropping it leaves no trace.
pub(super) enum Staged {
    Local { file: Option<LocalFile>, draft: TempPath, target: PathBuf },
    Remote(Upload),
}

impl Staged {
    pub(super) async fn create(place: &Place) -> Result<Self> {
        match place {
            Place::Local(path) => {
                if path.to_string_lossy().ends_with('/') || path.metadata().is_ok_and(|found| !found.is_file()) {
                    bail!(Usage, "this is a folder or a device, and an export needs the name of a file");
                }
                Self::beside(path).map_err(storage)
            }
            Place::Remote { key, .. } if key.is_empty() || key.ends_with('/') => {
                bail!(Usage, "this is a folder, and an export needs the name of a file")
            }
            Place::Remote { bucket, key: name } => {
                Ok(Self::Remote(Upload::new(bucket.store.put_multipart(&key(name)?).await?, bucket.part_rule)))
            }
        }
    }

    /// A rename is atomic only within one folder.
    fn beside(path: &Path) -> io::Result<Self> {
        // A link keeps pointing at the file.
        let target = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        let folder = target.parent().ok_or(IoKind::InvalidFilename)?;
        fs::create_dir_all(folder)?;
        let draft =
            tempfile::Builder::new().prefix(".arrowhouse-").make_in(folder, |path| fs::File::create_new(path))?;
        if let Ok(earlier) = target.metadata() {
            draft.as_file().set_permissions(earlier.permissions())?;
        }
        let (file, draft) = draft.into_parts();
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
            Self::Local { draft, target, .. } => draft.persist(target).map_err(|failure| storage(failure.error)),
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

/// Local folders that an export makes. Dropping this removes those that are empty.
#[derive(Default)]
pub(super) struct NewFolders(Vec<PathBuf>);

impl NewFolders {
    /// Notes a folder that is about to be made, and its missing parents.
    pub(super) fn expect(&mut self, folder: &Place) {
        let Place::Local(path) = folder else { return };
        let missing: Vec<_> = path.ancestors().take_while(|path| !path.exists()).map(Path::to_owned).collect();
        self.0.extend(missing.into_iter().rev());
    }
}

impl Drop for NewFolders {
    fn drop(&mut self) {
        self.0.iter().rev().for_each(|folder| drop(fs::remove_dir(folder)));
    }
}

/// Removes a file, and returns whether there was one.
pub(super) async fn remove(place: &Place) -> Result<bool> {
    match place {
        Place::Local(path) => match tokio::fs::remove_file(path).await {
            Err(error) if error.kind() == IoKind::NotFound => Ok(false),
            outcome => outcome.map(|()| true).map_err(storage),
        },
        Place::Remote { bucket, key: name } => match bucket.store.head(&key(name)?).await {
            // S3 gives the second answer to a user who may only write.
            Err(object_store::Error::NotFound { .. } | object_store::Error::PermissionDenied { .. }) => Ok(false),
            found => Ok(bucket.store.delete(&found?.location).await.map(|()| true)?),
        },
    }
}
