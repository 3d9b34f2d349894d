//! A claim in an object store, which has no locks. It is written anew all the time, and the store's own clock tells
//! when that has stopped.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use bytes::Bytes;
use object_store::ObjectStoreExt;
use object_store::path::Path as Key;
use tokio::runtime::Handle;
use tokio::task::JoinHandle;

use super::claim::Rival;
use super::hidden::HiddenNames;
use crate::Result;
use crate::error::{bail, error};
use crate::store::location::{Bucket, Place, key};
use crate::store::read::keys::beginning_with;
use crate::tasks::lock;

/// Some stores take one write a second for a key.
const RENEWED_EVERY: Duration = Duration::from_secs(2);
/// Its holder relies on it for this long after it began a renewal.
const TRUSTED_FOR: Duration = Duration::from_secs(9);
/// Others wait this long. The margin is for a store that counts whole seconds.
const DEAD_AFTER: Duration = Duration::from_secs(12);
const NO_ADDITIONS: &[u8] = b"none";

pub(super) struct Lease {
    shared: Arc<Shared>,
    folder: Key,
    renewing: JoinHandle<()>,
    /// Whether dropping it leaves the store alone.
    stays: bool,
}

struct Shared {
    bucket: Bucket,
    key: Key,
    /// Locked during each request, so that none overtakes another.
    text: tokio::sync::Mutex<Bytes>,
    renewed_at: Mutex<Instant>,
    has_ended: AtomicBool,
}

impl Lease {
    pub(super) async fn begin(bucket: &Bucket, folder: &str, name: &str) -> Result<Self> {
        let folder = key(folder)?;
        let shared = Arc::new(Shared {
            bucket: bucket.clone(),
            key: folder.clone().join(name),
            text: Bytes::from_static(NO_ADDITIONS).into(),
            renewed_at: Instant::now().into(),
            has_ended: false.into(),
        });
        shared.renew().await?;
        let renewing = tokio::spawn(shared.clone().keep_alive());
        Ok(Self { shared, folder, renewing, stays: false })
    }

    pub(super) async fn rivals(&self, names: &HiddenNames) -> Result<Vec<Rival>> {
        let Shared { bucket, key, .. } = &*self.shared;
        let claims = beginning_with(bucket, &self.folder, &names.prefix).await?;
        let own = claims.iter().find(|claim| claim.location == *key);
        let now =
            own.ok_or_else(|| error!(Storage, "the store does not list a file that it has just taken"))?.last_modified;
        let mut rivals = Vec::new();
        for claim in claims.iter().filter(|claim| claim.location != *key) {
            let place = Place::Remote { bucket: bucket.clone(), key: claim.location.to_string() };
            if !(now - claim.last_modified).to_std().is_ok_and(|age| age > DEAD_AFTER) {
                rivals.push(Rival::Alive(place));
                continue;
            }
            match bucket.store.get(&claim.location).await {
                Err(object_store::Error::NotFound { .. }) => {}
                reply => rivals.push(Rival::Dead(place, reply?.bytes().await?.into())),
            }
        }
        Ok(rivals)
    }

    pub(super) async fn record(&mut self, text: Vec<u8>) -> Result<()> {
        *self.shared.text.lock().await = text.into();
        self.shared.renew().await?;
        self.stays = true;
        Ok(())
    }

    pub(super) fn check(&self) -> Result<()> {
        self.shared.check()
    }

    pub(super) async fn end(mut self) -> Result<()> {
        let has_additions = std::mem::replace(&mut self.stays, true);
        // A rival may have taken them away by now.
        self.check().or_else(|lapse| if has_additions { Err(lapse) } else { Ok(()) })?;
        match self.shared.remove().await {
            // It lapses by itself.
            Err(error) if !has_additions => tracing::warn!("{} was left in the store: {error}", self.shared.key),
            outcome => outcome?,
        }
        Ok(())
    }
}

impl Shared {
    fn check(&self) -> Result<()> {
        if lock(&self.renewed_at).elapsed() > TRUSTED_FOR {
            bail!(Timeout, "the export could not renew its claim for {TRUSTED_FOR:?}, so another may have taken over");
        }
        Ok(())
    }

    /// A claim that has lapsed stays so.
    async fn renew(&self) -> Result<()> {
        let text = self.text.lock().await;
        if self.has_ended.load(Ordering::Relaxed) {
            return Ok(());
        }
        self.check()?;
        let began = Instant::now();
        self.bucket.store.put(&self.key, text.clone().into()).await?;
        self.check()?;
        *lock(&self.renewed_at) = began;
        Ok(())
    }

    async fn keep_alive(self: Arc<Self>) {
        while self.check().is_ok() && !self.has_ended.load(Ordering::Relaxed) {
            tokio::time::sleep(RENEWED_EVERY).await;
            if let Err(error) = self.renew().await {
                tracing::debug!("a claim was not renewed: {error}");
            }
        }
    }

    async fn remove(&self) -> Result<()> {
        self.has_ended.store(true, Ordering::Relaxed);
        let _no_renewal = self.text.lock().await;
        Ok(self.bucket.store.delete(&self.key).await?)
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.renewing.abort();
        if !self.stays
            && let Ok(runtime) = Handle::try_current()
        {
            let shared = self.shared.clone();
            runtime.spawn(async move { shared.remove().await });
        }
    }
}
