//! A Hive-style folder that an export or a `COPY` writes into, and what becomes of the files that it holds.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use super::claim::{Claim, Unfinished};
use super::drafts::{Drafts, Publication};
use super::hidden::HiddenNames;
use super::removal::Earlier;
use super::series::Series;
use crate::error::{bail, error};
use crate::store::folders::{self, Value};
use crate::store::format::split_extension;
use crate::store::location::Place;
use crate::store::read::listing::{find, fixed_part, is_no_data};
use crate::store::{Location, storage};
use crate::{ErrorKind, Result};

/// What to do with a partition that holds files already.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum IfOccupied {
    Refuse,
    Replace,
    Append,
}

const ADVICE: &str = "give <replace=partitions> to remove them, or <append=true> to keep them";

pub(crate) struct Folder {
    location: Location,
    pub(super) root: Place,
    pub(super) names: HiddenNames,
    columns: Vec<String>,
    if_occupied: IfOccupied,
    /// How the names of its new files begin.
    stem: String,
}

/// What a folder holds.
#[derive(Default)]
pub(super) struct Contents {
    files: Vec<DataFile>,
    has_claims: bool,
}

struct DataFile {
    partition: Vec<Value>,
    below: String,
    size: u64,
}

impl Folder {
    pub(crate) fn new(location: Location, columns: &[String], if_occupied: IfOccupied) -> Result<Self> {
        let stem = match if_occupied {
            // No rival has this name, and later files sort after earlier ones.
            IfOccupied::Append => {
                let now = chrono::DateTime::<chrono::Utc>::from(std::time::SystemTime::now());
                format!("part-{}-{:08x}", now.format("%Y%m%dT%H%M%S%3f"), uuid::Uuid::new_v4().as_fields().0)
            }
            _ => "part".into(),
        };
        let (root, names) = (location.resolve()?, HiddenNames::new(""));
        Ok(Self { location, root, names, columns: columns.to_vec(), if_occupied, stem })
    }

    /// The new files in the folder of one partition.
    pub(super) fn series(&self, partition: &str, extension: &str) -> Series {
        Series { base: self.root.join(&format!("{partition}/{}{extension}", self.stem)), is_numbered: true }
    }

    /// A first look, which spares work that would be refused in the end. A rival may be moving local files just now.
    pub(super) async fn survey(&self) -> Result<Contents> {
        match self.contents().await {
            Err(error) if error.kind() == ErrorKind::Storage && matches!(self.root, Place::Local(_)) => {
                Ok(Contents::default())
            }
            outcome => outcome,
        }
    }

    /// Refuses now what [`publish`](Self::publish) is sure to.
    pub(super) fn check_early(&self, contents: &Contents, partitions: &HashSet<Vec<Value>>) -> Result<()> {
        let mut occupants = contents.files.iter().filter(|file| partitions.contains(&file.partition));
        self.allow(occupants.next().filter(|_| !contents.has_claims))
    }

    /// The partitions that hold files.
    #[cfg(feature = "datafusion")]
    pub(crate) async fn occupied(&self) -> Result<HashSet<Vec<Value>>> {
        Ok(self.contents().await?.files.into_iter().map(|file| file.partition).collect())
    }

    fn allow(&self, occupant: Option<&DataFile>) -> Result<()> {
        let Some(file) = occupant.filter(|_| self.if_occupied == IfOccupied::Refuse) else { return Ok(()) };
        let (location, (partition, _)) = (&self.location, file.below.rsplit_once('/').unwrap_or_default());
        Err(error!(Usage, "{location}: the partition {partition} holds files already"; ADVICE))
    }

    /// An unfinished export that shares a partition with this one is undone first, since this may be its repeat.
    pub(super) async fn publish(&self, drafts: &mut Drafts) -> Result<()> {
        let root = self.root.join("").to_string();
        let below = |name: &str| name.strip_prefix(&root).unwrap_or(name).to_owned();
        let new_files: Vec<_> = drafts.sizes().map(|(name, size)| (below(name), size)).collect();
        let partitions: HashSet<_> = new_files.iter().map(|(below, _)| partition_of(below)).collect();

        let (claim, mut unfinished) = Claim::take(&self.root, &self.names).await?;
        unfinished.retain(|dead| dead.additions.iter().any(|(below, _)| partitions.contains(&partition_of(below))));
        let mut publication = Publication::default();
        let sorted = self.sort_out(&new_files, &partitions, &unfinished, &mut publication).await;
        if let Err(error) = sorted {
            claim.release().await?;
            return Err(error);
        }
        for (below, _) in &new_files {
            self.make_room(below, drafts).await?;
        }
        publication.claim = Some(claim);
        publication.dead_claims = unfinished.into_iter().map(|dead| dead.claim).collect();
        // What has taken the place of other rows must stay. A repeat replaces it in turn.
        publication.additions = (self.if_occupied != IfOccupied::Replace).then_some(new_files);
        drafts.publish(publication).await
    }

    /// Finds the files that have to go.
    async fn sort_out(
        &self,
        new_files: &[(String, u64)],
        partitions: &HashSet<Vec<Value>>,
        unfinished: &[Unfinished],
        publication: &mut Publication,
    ) -> Result<()> {
        let new_names: HashSet<_> = new_files.iter().map(|(below, _)| below).collect();
        let added: HashMap<_, _> = unfinished.iter().flat_map(|dead| dead.additions.iter().cloned()).collect();
        let meanings: HashSet<_> = partitions.iter().map(|partition| meaning(partition)).collect();
        for file in self.contents().await?.files {
            let earlier = Earlier { place: self.root.join(&file.below), size: file.size };
            if added.get(&file.below) == Some(&file.size) {
                publication.undone.push(earlier);
            } else if partitions.contains(&file.partition) && self.if_occupied != IfOccupied::Append {
                self.allow(Some(&file))?;
                match new_names.contains(&file.below) {
                    true => publication.overwritten.push(earlier),
                    false => publication.stale.push(earlier),
                }
            } else if self.if_occupied != IfOccupied::Append && meanings.contains(&meaning(&file.partition)) {
                let (location, below) = (&self.location, &file.below);
                bail!(
                    Usage,
                    "{location}: {below} spells the key of a new partition in another way; rename or remove its folder"
                );
            }
        }
        Ok(())
    }

    /// Makes the folder of a local file. Where a file system ignores the letter case, `k=a` would replace `k=A`.
    async fn make_room(&self, file: &str, drafts: &mut Drafts) -> Result<()> {
        let (folder, _) = file.rsplit_once('/').unwrap_or_default();
        let Place::Local(path) = self.root.join(folder) else { return Ok(()) };
        drafts.new_folders.expect(&path);
        std::fs::create_dir_all(&path).map_err(|cause| storage(cause).context(path.display()))?;
        let real = tokio::fs::canonicalize(&path).await.unwrap_or_default();
        let lower = real.to_string_lossy().to_lowercase();
        if !real.ends_with(folder) && Path::new(&lower).ends_with(folder.to_lowercase()) {
            bail!(Storage, "{}: this file system takes the folder for {}", path.display(), real.display());
        }
        Ok(())
    }

    /// Data in another layout is refused: it would never be replaced, and readers would find its rows twice.
    async fn contents(&self) -> Result<Contents> {
        let (location, mut contents) = (&self.location, Contents::default());
        match &self.root {
            Place::Local(path) if !path.exists() => return Ok(contents),
            Place::Remote { key, .. } if fixed_part(key).is_some() => {
                bail!(Usage, "{location}: this is a pattern, and a partitioned export needs the name of a folder")
            }
            _ => {}
        }
        let found = find(location).await.map_err(|error| match error.kind() {
            ErrorKind::Unsupported => error.note("an export does not write into such a table"),
            _ => error,
        })?;
        for object in &found {
            let below = object.below.as_str();
            if below.is_empty() {
                bail!(Usage, "{location}: this is a file, and a partitioned export needs the name of a folder");
            }
            contents.has_claims |= self.names.is_claim(below);
            if below.split('/').any(is_no_data) {
                continue;
            }
            let (names, partition): (Vec<_>, Vec<_>) = folders::pairs(below).into_iter().unzip();
            let has_format = split_extension(below).is_some();
            if names == self.columns {
                // Hive and Trino give their files no extension.
                if has_format || Path::new(below).extension().is_none() {
                    contents.files.push(DataFile { partition, below: below.to_owned(), size: object.size() });
                }
            } else if has_format && !(names.is_empty() && below.ends_with(".json")) {
                let keys = self.columns.join(", ");
                bail!(Usage, "{location}: {below} is not partitioned by {keys}; remove it, or choose another folder");
            }
        }
        Ok(contents)
    }
}

/// The same for the spellings that readers take for one value: `01` and `1`, or two forms of a time.
fn meaning(partition: &[Value]) -> Vec<Option<String>> {
    let plain = |value: &Vec<u8>| {
        let text = value.escape_ascii().to_string();
        let time = text.trim_end_matches('Z').replacen(' ', "T", 1).parse::<chrono::NaiveDateTime>();
        text.parse::<i128>().map(|number| number.to_string()).or(time.map(|time| time.to_string())).unwrap_or(text)
    };
    partition.iter().map(|value| value.as_ref().map(plain)).collect()
}

fn partition_of(below: &str) -> Vec<Value> {
    folders::pairs(below).into_iter().map(|(_, value)| value).collect()
}
