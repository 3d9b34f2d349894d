//! One export at a time publishes into a destination.
//!
//! An export puts a claim there, and then looks for others. Of two that overlap at least one sees the other, takes its
//! own claim back, and tries again later. A local claim is alive while it is locked, and one in a store while it is
//! [renewed](super::lease).
//!
//! Before an export adds files, it lists them in its claim, and removing the claim is its last step. So a dead claim
//! names all that an unfinished export may have added.

use std::fs;
use std::io::{Read, Write};
use std::path::Path;
use std::time::{Duration, Instant};

use super::hidden::{CLAIM, HeldFile, HiddenNames, Holder};
use super::lease::Lease;
use super::removal;
use crate::Result;
use crate::error::bail;
use crate::store::location::Place;
use crate::store::storage;

const PATIENCE: Duration = Duration::from_secs(600);
const FIRST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_secs(3);

/// The path below the destination and the size of each file.
pub(super) type Additions = Vec<(String, u64)>;

/// Another export's claim.
pub(super) enum Rival {
    Alive(Place),
    Dead(Place, Vec<u8>),
}

/// An export that died while it was adding files.
pub(super) struct Unfinished {
    pub claim: Place,
    pub additions: Additions,
}

/// Dropping it gives the destination up. Its file stays if it lists additions.
pub(super) enum Claim {
    Local(LocalClaim),
    Remote(Lease),
}

impl Claim {
    /// Waits for its turn.
    pub(super) async fn take(folder: &Place, names: &HiddenNames) -> Result<(Self, Vec<Unfinished>)> {
        let (started, mut pause) = (Instant::now(), FIRST_PAUSE);
        loop {
            let (claim, rivals) = Self::stake(folder, names).await.map_err(|error| error.context(folder))?;
            let Some(Rival::Alive(rival)) = rivals.iter().find(|rival| matches!(rival, Rival::Alive(_))) else {
                return Ok((claim, unfinished(rivals).await));
            };
            claim.release().await?;
            if started.elapsed() > PATIENCE {
                bail!(Timeout, "another export has held {folder} for {PATIENCE:?}; if there is none, remove {rival}");
            }
            // By chance one of two comes back first.
            let chance = f64::from(uuid::Uuid::new_v4().as_bytes()[0]) / 255.0;
            tokio::time::sleep(pause.mul_f64(chance)).await;
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }

    async fn stake(folder: &Place, names: &HiddenNames) -> Result<(Self, Vec<Rival>)> {
        match folder {
            Place::Local(path) => {
                let held = HeldFile::create(path, names, CLAIM).map_err(storage)?;
                let claim = LocalClaim { held, stays: false };
                let rivals = claim.rivals(path, names).map_err(storage)?;
                Ok((Self::Local(claim), rivals))
            }
            Place::Remote { bucket, key } => {
                let lease = Lease::begin(bucket, key, &names.fresh(CLAIM)).await?;
                let rivals = lease.rivals(names).await?;
                Ok((Self::Remote(lease), rivals))
            }
        }
    }

    pub(super) async fn record(&mut self, additions: &Additions) -> Result<()> {
        let text = serde_json::to_vec(additions).map_err(storage)?;
        match self {
            Self::Local(LocalClaim { held, stays }) => {
                held.file.write_all(&text).and_then(|()| held.file.sync_all()).map_err(storage)?;
                *stays = true;
                Ok(())
            }
            Self::Remote(lease) => lease.record(text).await,
        }
    }

    /// Comes before each change to the destination.
    pub(super) fn check(&self) -> Result<()> {
        match self {
            Self::Local(_) => Ok(()),
            Self::Remote(lease) => lease.check(),
        }
    }

    /// Makes what it has recorded final.
    pub(super) async fn release(self) -> Result<()> {
        match self {
            Self::Local(claim) => fs::remove_file(&claim.held.path).map_err(storage),
            Self::Remote(lease) => lease.end().await,
        }
    }
}

/// Removes the dead claims that list nothing. A list that is cut short was written before any file was added.
async fn unfinished(rivals: Vec<Rival>) -> Vec<Unfinished> {
    let mut found = Vec::new();
    for rival in rivals {
        let Rival::Dead(claim, text) = rival else { continue };
        match serde_json::from_slice(&text) {
            Ok(additions) => found.push(Unfinished { claim, additions }),
            Err(_) => drop(removal::remove(&claim).await),
        }
    }
    found
}

pub(super) struct LocalClaim {
    held: HeldFile,
    stays: bool,
}

impl LocalClaim {
    fn rivals(&self, folder: &Path, names: &HiddenNames) -> std::io::Result<Vec<Rival>> {
        let mut rivals = Vec::new();
        let claims = names.found_in(folder)?.into_iter().filter(|name| names.is_claim(name));
        for path in claims.map(|name| folder.join(name)).filter(|path| *path != self.held.path) {
            match Holder::of(&path) {
                Holder::Alive => rivals.push(Rival::Alive(Place::Local(path))),
                Holder::Done => {}
                Holder::Dead(mut file) => {
                    let mut text = Vec::new();
                    file.read_to_end(&mut text)?;
                    // One that is only just made has to be gone before its maker can lock it.
                    match text.is_empty() {
                        true => drop(fs::remove_file(path)),
                        false => rivals.push(Rival::Dead(Place::Local(path), text)),
                    }
                }
            }
        }
        Ok(rivals)
    }
}

impl Drop for LocalClaim {
    fn drop(&mut self) {
        if !self.stays {
            let _ = fs::remove_file(&self.held.path);
        }
    }
}
