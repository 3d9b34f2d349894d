//! Tables of files, as they travel. Executors reach a bucket with the credentials of their own environment.

use std::sync::Arc;

use datafusion::common::{Result, exec_datafusion_err};
use datafusion::datasource::physical_plan::FileGroup;
use datafusion::execution::TaskContext;
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::physical_plan::ExecutionPlan;
use object_store::ObjectMeta;
use object_store::path::Path as Key;
use prost::Message;

use super::messages::{Named, pack_schema, unpack};
use crate::datafusion::files::{Dataset, FileScan, FileTable, OwnSource, SqlTypes, file_scan};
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
    #[prost(message, repeated, tag = "6")]
    options: Vec<Named>,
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

impl Files {
    pub(super) fn of_table(table: &FileTable) -> Result<Self> {
        Self::of(&table.dataset, vec![Group { files: table.dataset.objects.iter().map(File::of).collect() }])
    }

    /// The files that the scheduler has left in a task's plan, if that is such a scan.
    pub(super) fn of_scan(plan: &dyn ExecutionPlan) -> Result<Option<Self>> {
        let Some((config, OwnSource { opener: scan, .. })) = file_scan::<OwnSource<FileScan>>(plan) else {
            return Ok(None);
        };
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
            options: by_name(options),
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
        let set = |options: FileOptions, Named { name, value }: &Named| options.with_option(name, value);
        Ok(Dataset {
            objects: files.map(|file| file.clone().object(context)).collect::<Result<_>>()?,
            opened: [].into(),
            count: self.count as usize,
            types: SqlTypes::new(&shape.schema)?,
            shape: Arc::new(shape),
            options: self.options.iter().try_fold(FileOptions::default().in_sql(), set)?,
        })
    }
}

impl File {
    fn of(Object { name, below, bucket, meta, .. }: &Object) -> Self {
        // A local file's tag has its inode, which differs on another machine.
        let e_tag = meta.e_tag.clone().filter(|_| !bucket.is_local());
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

/// The options that are set, as [`FileOptions::with_option`] takes them.
fn by_name(options: &FileOptions) -> Vec<Named> {
    let single = [
        ("input_format", options.format.map(|format| format.to_string())),
        ("delimiter", options.delimiter.map(String::from)),
        ("header", options.header.map(|flag| flag.to_string())),
        ("skip_rows", Some(options.skip_rows.to_string())),
        ("encoding", options.encoding.clone()),
        ("date_format", options.date_format.clone()),
        ("decimal_comma", options.decimal_comma.map(|flag| flag.to_string())),
        ("literal_backslashes", options.literal_backslashes.map(|flag| flag.to_string())),
    ];
    let single = single.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?)));
    let types = options.column_types.iter().map(|(column, ty)| (format!("column_types.{column}"), ty.clone()));
    single.chain(types).map(|(name, value)| Named { name, value }).collect()
}
