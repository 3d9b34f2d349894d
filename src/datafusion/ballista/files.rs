//! Tables of files, as they travel. Executors reach a bucket with the credentials of their own environment.

use std::sync::Arc;

use datafusion::common::{Result, exec_datafusion_err};
use datafusion::datasource::physical_plan::{FileGroup, FileScanConfig};
use datafusion::datasource::source::DataSourceExec;
use datafusion::execution::TaskContext;
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::physical_plan::ExecutionPlan;
use object_store::ObjectMeta;
use object_store::path::Path as Key;
use prost::Message;

use super::messages::{Named, pack_schema, unpack};
use crate::datafusion::files::{Dataset, FileScan, FileTable, SqlTypes};
use crate::store::FileOptions;
use crate::store::location::Bucket;
use crate::store::read::{Object, Shape};

/// A table has one group with all files. A scan has a group for each partition.
#[derive(Clone, PartialEq, Message)]
pub(super) struct Files {
    #[prost(message, repeated, tag = "1")]
    groups: Vec<Group>,
    #[prost(uint64, tag = "2")]
    count: u64,
    #[prost(bytes, tag = "3")]
    schema: Vec<u8>,
    #[prost(bytes, tag = "4")]
    of_text: Vec<u8>,
    #[prost(string, repeated, tag = "5")]
    in_microseconds: Vec<String>,
    #[prost(message, required, tag = "6")]
    options: Options,
    #[prost(uint64, repeated, tag = "7")]
    columns: Vec<u64>,
    #[prost(uint64, optional, tag = "8")]
    limit: Option<u64>,
}

#[derive(Clone, PartialEq, Message)]
struct Group {
    #[prost(message, repeated, tag = "1")]
    files: Vec<File>,
}

#[derive(Clone, PartialEq, Message)]
struct File {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(string, tag = "2")]
    below: String,
    #[prost(string, tag = "3")]
    bucket: String,
    #[prost(string, tag = "4")]
    key: String,
    #[prost(uint64, tag = "5")]
    size: u64,
    #[prost(string, optional, tag = "6")]
    e_tag: Option<String>,
}

#[derive(Clone, PartialEq, Message)]
struct Options {
    #[prost(string, optional, tag = "1")]
    format: Option<String>,
    #[prost(uint32, optional, tag = "2")]
    delimiter: Option<u32>,
    #[prost(bool, optional, tag = "3")]
    header: Option<bool>,
    #[prost(uint64, tag = "4")]
    skip_rows: u64,
    #[prost(string, optional, tag = "5")]
    encoding: Option<String>,
    #[prost(string, optional, tag = "6")]
    date_format: Option<String>,
    #[prost(bool, optional, tag = "7")]
    decimal_comma: Option<bool>,
    #[prost(message, repeated, tag = "8")]
    column_types: Vec<Named>,
    #[prost(bool, optional, tag = "9")]
    literal_backslashes: Option<bool>,
}

impl Files {
    pub(super) fn of_table(table: &FileTable) -> Result<Self> {
        Self::of(&table.dataset, vec![Group { files: table.dataset.objects.iter().map(File::of).collect() }])
    }

    /// The files that the scheduler has left in a task's plan, if that is such a scan.
    pub(super) fn of_scan(plan: &dyn ExecutionPlan) -> Result<Option<Self>> {
        let source = plan.downcast_ref::<DataSourceExec>();
        let config = source.and_then(|source| source.data_source().downcast_ref::<FileScanConfig>());
        let scan = config.and_then(|config| config.file_source().downcast_ref::<FileScan>());
        let (Some(config), Some(scan)) = (config, scan) else { return Ok(None) };
        let group = |group: &FileGroup| {
            let files = group.iter().map(|file| Ok(File::of(&scan.dataset.objects[scan.position(file)?])));
            Ok(Group { files: files.collect::<Result<_>>()? })
        };
        Ok(Some(Self {
            columns: scan.columns.iter().map(|&at| at as u64).collect(),
            limit: config.limit.map(|limit| limit as u64),
            ..Self::of(&scan.dataset, config.file_groups.iter().map(group).collect::<Result<_>>()?)?
        }))
    }

    fn of(Dataset { count, shape, options, .. }: &Dataset, groups: Vec<Group>) -> Result<Self> {
        Ok(Self {
            groups,
            count: *count as u64,
            schema: pack_schema(&shape.schema)?,
            of_text: pack_schema(&shape.of_text)?,
            in_microseconds: shape.in_microseconds.iter().cloned().collect(),
            options: Options::of(options.clone()),
            ..Self::default()
        })
    }

    pub(super) fn table(&self, context: &TaskContext) -> Result<FileTable> {
        Ok(FileTable::new(self.dataset(context)?, None))
    }

    pub(super) fn plan(&self, context: &TaskContext) -> Result<Arc<dyn ExecutionPlan>> {
        let mut positions = 0..;
        let groups = self.groups.iter().map(|group| Vec::from_iter(positions.by_ref().take(group.files.len())));
        let columns = self.columns.iter().map(|&at| at as usize).collect();
        let scan = FileScan::new(Arc::new(self.dataset(context)?), columns)?;
        Ok(scan.plan(groups, self.limit.map(|limit| limit as usize)))
    }

    fn dataset(&self, context: &TaskContext) -> Result<Dataset> {
        let files = self.groups.iter().flat_map(|group| &group.files);
        let shape = Shape {
            schema: unpack(&self.schema)?.schema(),
            of_text: unpack(&self.of_text)?.schema(),
            in_microseconds: self.in_microseconds.iter().cloned().collect(),
        };
        Ok(Dataset {
            objects: files.map(|file| file.clone().object(context)).collect::<Result<_>>()?,
            opened: [].into(),
            count: self.count as usize,
            types: SqlTypes::new(&shape.schema)?,
            shape: Arc::new(shape),
            options: self.options.clone().for_files()?,
        })
    }
}

impl File {
    fn of(Object { name, below, bucket, meta, .. }: &Object) -> Self {
        // A local file's tag has its inode, which differs on another machine.
        let e_tag = meta.e_tag.clone().filter(|_| bucket.url != "file://");
        let (name, below, bucket) = (name.clone(), below.clone(), bucket.url.clone());
        Self { name, below, bucket, key: meta.location.to_string(), size: meta.size, e_tag }
    }

    fn object(self, context: &TaskContext) -> Result<Object> {
        let Self { name, below, bucket: url, key, size, e_tag } = self;
        let store = context.runtime_env().object_store(ObjectStoreUrl::parse(&url)?)?;
        let location = Key::parse(key).map_err(|cause| exec_datafusion_err!("{cause}"))?;
        let meta = ObjectMeta { location, last_modified: Default::default(), size, e_tag, version: None };
        let bucket = Bucket::new(store, url);
        Ok(Object { identity: name.clone(), name, below, bucket, meta, bytes_read: Arc::default() })
    }
}

impl Options {
    fn of(options: FileOptions) -> Self {
        Self {
            format: options.format.map(|format| format.to_string()),
            delimiter: options.delimiter.map(u32::from),
            header: options.header,
            skip_rows: options.skip_rows as u64,
            encoding: options.encoding,
            date_format: options.date_format,
            decimal_comma: options.decimal_comma,
            literal_backslashes: options.literal_backslashes,
            column_types: options.column_types.into_iter().map(|(name, value)| Named { name, value }).collect(),
        }
    }

    fn for_files(self) -> Result<FileOptions> {
        Ok(FileOptions {
            format: self.format.map(|name| name.parse()).transpose()?,
            delimiter: self.delimiter.and_then(char::from_u32),
            header: self.header,
            skip_rows: self.skip_rows as usize,
            encoding: self.encoding,
            date_format: self.date_format,
            decimal_comma: self.decimal_comma,
            literal_backslashes: self.literal_backslashes,
            column_types: self.column_types.into_iter().map(|Named { name, value }| (name, value)).collect(),
            ..FileOptions::default().in_sql()
        })
    }
}
