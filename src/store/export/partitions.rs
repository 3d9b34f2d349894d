//! An export into Hive-style folders, which replaces the partitions that it has rows for.

use std::collections::HashSet;
use std::path::Path;
use std::pin::pin;
use std::sync::{Arc, Mutex, PoisonError};

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use futures::{Stream, StreamExt, TryStreamExt, future, stream};

use super::drafts::{Drafts, Series, remove_stale};
use super::sorter::{Run, Sorter, Spill};
use super::worker::Worker;
use crate::error::bail;
use crate::store::Location;
use crate::store::folders::{self, Keys, Value};
use crate::store::format::split_extension;
use crate::store::location::Place;
use crate::store::read::listing::{find, fixed_part, is_no_data};
use crate::{ErrorKind, Result};

/// What file systems allow. It holds in a store too, so that the folder can be copied from there.
const MAX_NAME_BYTES: usize = 255;

pub(super) struct Partitions<'a> {
    pub location: &'a Location,
    pub root: Place,
    pub columns: &'a [String],
    /// Of each file, with that of its codec.
    pub extension: String,
}

impl Partitions<'_> {
    pub(super) async fn write(
        &self,
        drafts: &mut Drafts,
        schema: SchemaRef,
        batches: impl Stream<Item = Result<RecordBatch>>,
    ) -> Result<()> {
        let keys = Keys::new(&schema, self.columns)?;
        if keys.others.is_empty() {
            bail!(Usage, "every column is a partition key, which leaves none for the files");
        }
        let earlier = self.earlier_files().await?;
        drafts.new_folders.expect(&self.root);
        let spill_folder = if let Place::Local(root) = &self.root { root.clone() } else { std::env::temp_dir() };
        let mut sorter = Sorter::new(keys, schema, spill_folder);
        let (worker, mut batches) = (Worker::start()?, pin!(batches));
        let mut next = batches.try_next().await?;
        while let Some(batch) = next {
            let sorting = worker.run(move || sorter.add(&batch).map(|()| sorter));
            (sorter, next) = future::try_join(sorting, batches.try_next()).await?;
        }
        let schema = sorter.schema()?;
        let (partitions, spill) = worker.run(move || sorter.finish()).await?;
        let folders = partitions.keys().map(|values| self.folder(values)).collect::<Result<Vec<_>>>()?;
        let stale: Vec<_> = earlier.into_iter().filter(|(values, _)| partitions.contains_key(values)).collect();
        let spill = Arc::new(Mutex::new(spill));
        for (folder, runs) in folders.iter().zip(partitions.into_values()) {
            drafts.new_folders.expect(&self.root.join(folder));
            let base = self.root.join(&format!("{folder}/part{}", self.extension));
            let rows = read_back(runs, spill.clone(), worker.clone());
            drafts.fill(&Series { base, is_numbered: true }, schema.clone(), rows).await?;
            self.check_case(folder)?;
        }
        drafts.publish().await?;
        let written: HashSet<_> = drafts.summary.files.iter().collect();
        for (_, place) in stale.iter().filter(|(_, place)| !written.contains(&place.to_string())) {
            remove_stale(place).await?;
        }
        Ok(())
    }

    fn folder(&self, values: &[Value]) -> Result<String> {
        let mut names = Vec::new();
        for (column, value) in self.columns.iter().zip(values) {
            let name = folders::name(column, value.as_deref());
            if name.len() > MAX_NAME_BYTES {
                bail!(
                    Value,
                    "column `{column}`: the folder {name:.60}… needs more than {MAX_NAME_BYTES} bytes for its name"
                );
            }
            names.push(name);
        }
        Ok(names.join("/"))
    }

    /// Where a file system ignores the letter case, `k=a` would replace `k=A`.
    fn check_case(&self, folder: &str) -> Result<()> {
        let Place::Local(path) = self.root.join(folder) else { return Ok(()) };
        let real = path.canonicalize().unwrap_or_default();
        let lower = real.to_string_lossy().to_lowercase();
        if !real.ends_with(folder) && Path::new(&lower).ends_with(folder.to_lowercase()) {
            bail!(Storage, "{}: this file system takes the folder for {}", path.display(), real.display());
        }
        Ok(())
    }

    /// The data that the folder holds already, with its partitions. Data in another layout would never be replaced, and
    /// readers would find its rows twice.
    async fn earlier_files(&self) -> Result<Vec<(Vec<Value>, Place)>> {
        let location = self.location;
        match &self.root {
            Place::Local(path) if !path.exists() => return Ok(Vec::new()),
            Place::Remote { key, .. } if fixed_part(key).is_some() => {
                bail!(Usage, "{location}: this is a pattern, and a partitioned export needs the name of a folder")
            }
            _ => {}
        }
        let found = find(location).await.map_err(|error| match error.kind() {
            ErrorKind::Unsupported => error.note("an export does not write into such a table"),
            _ => error,
        })?;
        let mut files = Vec::new();
        for below in found.iter().map(|object| object.below.as_str()) {
            if below.is_empty() {
                bail!(Usage, "{location}: this is a file, and a partitioned export needs the name of a folder");
            }
            if below.split('/').any(is_no_data) {
                continue;
            }
            let (names, values): (Vec<_>, Vec<_>) = folders::pairs(below).into_iter().unzip();
            let has_format = split_extension(below).is_some();
            if names == self.columns {
                // Hive and Trino give their files no extension.
                if has_format || Path::new(below).extension().is_none() {
                    files.push((values, self.root.join(below)));
                }
            } else if has_format && !(names.is_empty() && below.ends_with(".json")) {
                let keys = self.columns.join(", ");
                bail!(Usage, "{location}: {below} is not partitioned by {keys}; remove it, or choose another folder");
            }
        }
        Ok(files)
    }
}

/// Inside a method with a lifetime, these closures would keep the compiler from seeing that an export is `Send`.
fn read_back(
    runs: Vec<Run>,
    spill: Arc<Mutex<Spill>>,
    worker: Worker,
) -> impl Stream<Item = Result<RecordBatch>> + Send {
    stream::iter(runs).then(move |run| {
        let (spill, worker) = (spill.clone(), worker.clone());
        async move { worker.run(move || spill.lock().unwrap_or_else(PoisonError::into_inner).read(run)).await }
    })
}
