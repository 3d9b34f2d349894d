//! The files that an export takes away, and their rows.

use std::io::ErrorKind as IoKind;
use std::sync::Arc;

use futures::{StreamExt, stream};
use object_store::path::Path as Key;
use object_store::{ObjectMeta, ObjectStoreExt};

use crate::store::formats::parquet::footer;
use crate::store::location::{Bucket, Place, key};
use crate::store::read::Object;
use crate::store::storage;
use crate::{Limits, Result};

const COUNTED_AT_ONCE: usize = 8;

/// A file that was there before the export.
#[derive(Clone)]
pub(super) struct Earlier {
    pub place: Place,
    pub size: u64,
}

/// What has a name.
pub(super) enum Found {
    File(Earlier),
    Nothing,
    /// S3 does not tell a user who may only write.
    Unknown,
}

impl Found {
    pub(super) async fn at(place: &Place) -> Result<Self> {
        let file = |size| Self::File(Earlier { place: place.clone(), size });
        match place {
            Place::Local(path) => match path.metadata() {
                Err(error) if error.kind() == IoKind::NotFound => Ok(Self::Nothing),
                found => Ok(file(found.map_err(storage)?.len())),
            },
            Place::Remote { bucket, key: name } => match bucket.store.head(&key(name)?).await {
                Err(object_store::Error::NotFound { .. }) => Ok(Self::Nothing),
                Err(object_store::Error::PermissionDenied { .. }) => Ok(Self::Unknown),
                found => Ok(file(found?.size)),
            },
        }
    }
}

/// The rows of all these files, if each is Parquet or empty. Any other format would have to be read whole.
pub(super) async fn rows_of(files: Vec<Earlier>) -> Option<u64> {
    let mut counts = stream::iter(files).map(Earlier::rows).buffer_unordered(COUNTED_AT_ONCE);
    let mut sum = 0_u64;
    while let Some(rows) = counts.next().await {
        sum = sum.checked_add(rows?)?;
    }
    Some(sum)
}

impl Earlier {
    async fn rows(self) -> Option<u64> {
        if self.size == 0 {
            return Some(0);
        }
        let name = self.place.to_string();
        let (bucket, location) = match self.place {
            Place::Local(path) => (Bucket::local(), Key::from_filesystem_path(path).ok()?),
            Place::Remote { bucket, key: name } => (bucket, key(&name).ok()?),
        };
        let meta =
            ObjectMeta { location, last_modified: Default::default(), size: self.size, e_tag: None, version: None };
        let object =
            Object { identity: name.clone(), name, below: String::new(), bucket, meta, bytes_read: Arc::default() };
        let (footer, _) = footer::read(&object, &Limits::default()).await.ok()?;
        footer.file_metadata().num_rows().try_into().ok()
    }
}

/// It is no error if the file is gone already.
pub(super) async fn remove(place: &Place) -> Result<()> {
    let outcome = match place {
        Place::Local(path) => match tokio::fs::remove_file(path).await {
            Err(error) if error.kind() == IoKind::NotFound => Ok(()),
            outcome => outcome.map_err(storage),
        },
        Place::Remote { bucket, key: name } => match bucket.store.delete(&key(name)?).await {
            Err(object_store::Error::NotFound { .. }) => Ok(()),
            outcome => outcome.map_err(Into::into),
        },
    };
    outcome.map_err(|error| error.context(place))
}
