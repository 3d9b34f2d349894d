//! An export into Hive-style folders.

use std::pin::pin;
use std::sync::{Arc, Mutex};

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use futures::{Stream, StreamExt, TryStreamExt, future, stream};

use super::ExportSummary;
use super::cutter::Encoding;
use super::drafts::Drafts;
use super::folder::Folder;
use super::sorter::{Run, Sorter, Spill};
use crate::Result;
use crate::error::bail;
use crate::store::folders::{self, Keys, Value};
use crate::store::location::Place;
use crate::tasks::lock;
use crate::tasks::workers::Workers;

/// What file systems allow. It holds in a store too, so that the folder can be copied from there.
const MAX_NAME_BYTES: usize = 255;

pub(super) struct Partitions<'a> {
    pub folder: Folder,
    pub columns: &'a [String],
    pub encoding: Encoding,
    /// Of each file, with that of its codec.
    pub extension: String,
}

impl Partitions<'_> {
    pub(super) async fn write(
        &self,
        schema: SchemaRef,
        batches: impl Stream<Item = Result<RecordBatch>>,
    ) -> Result<ExportSummary> {
        let keys = Keys::new(&schema, self.columns)?;
        if keys.others.is_empty() {
            bail!(Usage, "every column is a partition key, which leaves none for the files");
        }
        let contents = self.folder.survey().await?;
        let mut drafts = Drafts::new(&self.folder.root, &self.folder.names)?;
        let spill_folder = if let Place::Local(root) = &self.folder.root { root.clone() } else { std::env::temp_dir() };
        let mut sorter = Sorter::new(keys, schema, spill_folder);
        let (worker, mut batches) = (Workers::start(1)?, pin!(batches));
        let mut next = batches.try_next().await?;
        while let Some(batch) = next {
            let sorting = worker.run(move || sorter.add(&batch).map(|()| sorter));
            (sorter, next) = future::try_join(sorting, batches.try_next()).await?;
        }
        let schema = sorter.schema()?;
        let (partitions, spill) = worker.run(move || sorter.finish()).await?;
        let names = partitions.keys().map(|values| self.name(values)).collect::<Result<Vec<_>>>()?;
        self.folder.check_early(&contents, &partitions.keys().cloned().collect())?;
        let (spill, encoder) = (Arc::new(Mutex::new(spill)), Workers::start(1)?);
        let writing = async {
            for (name, runs) in names.iter().zip(partitions.into_values()) {
                let rows = read_back(runs, spill.clone(), worker.clone());
                let series = self.folder.series(name, &self.extension);
                drafts.fill(&series, (self.encoding.clone(), &encoder), schema.clone(), rows).await?;
            }
            // Closing a large temporary file takes long, and nothing slow may follow the last step.
            drop((spill, contents));
            self.folder.publish(&mut drafts).await
        };
        let outcome = writing.await;
        drafts.end(outcome).await
    }

    fn name(&self, values: &[Value]) -> Result<String> {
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
}

/// Inside a method with a lifetime, these closures would keep the compiler from seeing that an export is `Send`.
fn read_back(
    runs: Vec<Run>,
    spill: Arc<Mutex<Spill>>,
    worker: Workers,
) -> impl Stream<Item = Result<RecordBatch>> + Send {
    stream::iter(runs).then(move |run| {
        let (spill, worker) = (spill.clone(), worker.clone());
        async move { worker.run(move || lock(&spill).read(run)).await }
    })
}
