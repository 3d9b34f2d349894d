//! A table whose files are read as [`Files`] reads them, each by one partition.

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::{Result, internal_datafusion_err};
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::physical_plan::{FileGroup, FileOpenFuture, FileOpener};
use datafusion::datasource::source::DataSourceExec;
use datafusion::logical_expr::{Expr, TableType};
use datafusion::physical_plan::ExecutionPlan;
use futures::{FutureExt, StreamExt};

use super::bounds::WithoutBounds;
use super::source::OwnSource;
use super::sql_types::SqlTypes;
use crate::store::read::{File, Object, Shape};
use crate::store::{FileOptions, Files};

/// Files, and what they decide together.
#[derive(Debug)]
pub(in crate::datafusion) struct Dataset {
    pub objects: Vec<Object>,
    /// One for each object, or none in a plan that has travelled.
    pub opened: Arc<[File]>,
    /// How many files the whole table has.
    pub count: usize,
    pub shape: Arc<Shape>,
    pub options: FileOptions,
    pub types: SqlTypes,
}

impl Dataset {
    pub(super) fn of(files: &Files) -> Result<Self> {
        Ok(Self {
            objects: files.files.iter().map(|file| file.object.clone()).collect(),
            opened: files.files.clone(),
            count: files.files.len(),
            shape: files.shape.clone(),
            options: files.options.clone(),
            types: SqlTypes::new(&files.schema())?,
        })
    }

    async fn file(&self, position: usize) -> crate::Result<File> {
        match self.opened.get(position) {
            Some(file) => Ok(file.clone()),
            None => File::reopen(self.objects[position].clone(), &self.options, self.count).await,
        }
    }
}

#[derive(Debug)]
pub(in crate::datafusion) struct FileTable {
    pub dataset: Arc<Dataset>,
    /// A faster reader of the same files, which cannot travel to a cluster.
    parquet: Option<WithoutBounds>,
}

impl FileTable {
    pub(in crate::datafusion) fn new(mut dataset: Dataset, parquet: Option<WithoutBounds>) -> Self {
        if let Some(parquet) = &parquet {
            dataset.types = SqlTypes::unchanged(parquet.listing.schema());
            dataset.shape = Arc::new(Shape { schema: parquet.listing.schema(), ..Shape::clone(&dataset.shape) });
        }
        Self { dataset: Arc::new(dataset), parquet }
    }
}

#[async_trait]
impl TableProvider for FileTable {
    fn schema(&self) -> SchemaRef {
        self.dataset.types.schema().clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    async fn scan(
        &self,
        session: &dyn Session,
        projection: Option<&Vec<usize>>,
        _: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        if let Some(parquet) = &self.parquet {
            return Ok(parquet.guard(parquet.listing.scan(session, projection, &[], limit).await?));
        }
        let columns = projection.cloned().unwrap_or_else(|| (0..self.schema().fields().len()).collect());
        let positions: Vec<_> = (0..self.dataset.objects.len()).collect();
        let groups = positions.chunks(positions.len().div_ceil(session.config().target_partitions()));
        Ok(FileScan::new(self.dataset.clone(), columns)?.plan(groups, limit))
    }
}

/// Each file goes by its position in the dataset, since the dataset has its store.
#[derive(Clone, Debug)]
pub(in crate::datafusion) struct FileScan {
    pub dataset: Arc<Dataset>,
    pub columns: Vec<usize>,
    types: Arc<SqlTypes>,
}

impl FileScan {
    pub(in crate::datafusion) fn new(dataset: Arc<Dataset>, columns: Vec<usize>) -> Result<Self> {
        let types = Arc::new(dataset.types.project(&columns)?);
        Ok(Self { dataset, columns, types })
    }

    pub(in crate::datafusion) fn plan(
        self,
        groups: impl Iterator<Item: AsRef<[usize]>>,
        limit: Option<usize>,
    ) -> Arc<dyn ExecutionPlan> {
        let file =
            |&position: &usize| PartitionedFile::new(position.to_string(), self.dataset.objects[position].size());
        let groups = groups.map(|group| FileGroup::new(group.as_ref().iter().map(file).collect())).collect();
        let first = self.dataset.objects.first().map_or("", |object| &object.name);
        let config = OwnSource::config(self.clone(), self.types.schema(), "arrowhouse", format!("first_file={first}"));
        DataSourceExec::from_data_source(config.with_file_groups(groups).with_limit(limit).build())
    }

    pub(in crate::datafusion) fn position(&self, file: &PartitionedFile) -> Result<usize> {
        let position = file.path().as_ref().parse().ok().filter(|position| *position < self.dataset.objects.len());
        position.ok_or_else(|| internal_datafusion_err!("{} is not a file of this table", file.path()))
    }
}

impl FileOpener for FileScan {
    fn open(&self, file: PartitionedFile) -> Result<FileOpenFuture> {
        let (position, Self { dataset, columns, types, .. }) = (self.position(&file)?, self.clone());
        let opening = async move {
            let stored = Arc::new(dataset.shape.schema.project(&columns)?);
            let front_end = dataset.options.front_end;
            let worded = move |error: crate::Error| error.worded_for(front_end);
            let file = dataset.file(position).await.map_err(worded)?;
            let reader = file.read_as(stored, &dataset.shape, &dataset.options).await.map_err(worded)?;
            Ok(reader.map(move |batch| Ok(types.convert(&batch.map_err(worded)?)?)).boxed())
        };
        Ok(opening.boxed())
    }
}
