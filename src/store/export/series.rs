//! One file, or files that are numbered from 1, which take the place of any with their names.

use super::claim::Claim;
use super::drafts::{Drafts, Publication};
use super::hidden::{CLAIM, HiddenNames};
use super::removal::Found;
use super::staged::real_path;
use crate::Result;
use crate::store::format::split_extension;
use crate::store::location::Place;
use crate::store::storage;

pub(super) struct Series {
    pub base: Place,
    pub is_numbered: bool,
}

impl Series {
    pub(super) fn file(&self, number: usize) -> Place {
        let numbered = |name: &str| {
            let (stem, extension) = name.split_at(split_extension(name).map_or(name.len(), |(stem, ..)| stem));
            format!("{stem}-{number:05}{extension}")
        };
        match &self.base {
            base if !self.is_numbered => base.clone(),
            Place::Local(path) => Place::Local(numbered(&path.to_string_lossy()).into()),
            Place::Remote { bucket, key } => Place::Remote { bucket: bucket.clone(), key: numbered(key) },
        }
    }

    /// The folder of its hidden files, and their names.
    pub(super) fn home(&self) -> Result<(Place, HiddenNames)> {
        Ok(match self.file(1) {
            Place::Local(path) => {
                let path = real_path(&path).map_err(storage)?;
                let names = HiddenNames::new(&path.file_name().unwrap_or_default().to_string_lossy());
                (Place::Local(path.parent().unwrap_or(&path).to_owned()), names)
            }
            Place::Remote { bucket, key } => {
                let (folder, name) = key.rsplit_once('/').unwrap_or(("", &key));
                (Place::Remote { bucket, key: folder.to_owned() }, HiddenNames::new(name))
            }
        })
    }

    pub(super) async fn publish(&self, drafts: &mut Drafts) -> Result<()> {
        let mut publication = Publication { claim: self.claim().await?, ..Publication::default() };
        let count = drafts.summary.files.len();
        for number in 1..=if self.is_numbered { usize::MAX } else { 1 } {
            let place = self.file(number);
            match Found::at(&place).await.map_err(|error| error.context(&place))? {
                Found::File(file) if number <= count => publication.overwritten.push(file),
                Found::File(file) => publication.stale.push(file),
                Found::Nothing if number <= count => {}
                Found::Nothing => break,
                Found::Unknown => {
                    publication.is_blind = true;
                    break;
                }
            }
        }
        // From the last down, so that whatever is left has no gap, and a repeat finds it all.
        publication.stale.reverse();
        drafts.publish(publication).await
    }

    /// One file is published in one step, and a user who may only write cannot see rivals.
    async fn claim(&self) -> Result<Option<Claim>> {
        if !self.is_numbered {
            return Ok(None);
        }
        let (folder, names) = self.home()?;
        match Found::at(&folder.join(&names.fresh(CLAIM))).await.map_err(|error| error.context(&folder))? {
            Found::Unknown => Ok(None),
            _ => Ok(Some(Claim::take(&folder, &names).await?.0)),
        }
    }
}
