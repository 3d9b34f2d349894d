//! One file, in any format.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::datatypes::{Schema, SchemaRef};
use parquet::file::metadata::ParquetMetaData;

use super::files::Shape;
use super::folder_columns::FolderColumns;
use super::recognise::{START_BYTES, recognise};
use super::{FileOptions, Object, Reader, guarded, without_panic};
use crate::convert::reshape;
use crate::store::Format;
use crate::store::codec::{Bytes, Codec};
use crate::store::formats::parquet::{footer, int96};
use crate::store::formats::text::{Guesses, Survey, TextFile};
use crate::store::formats::{ipc, native, parquet as parquet_format};
use crate::{Result, StringLayout};

#[derive(Clone, Debug)]
pub(crate) struct File {
    pub object: Object,
    pub content: Content,
    pub(super) folder_columns: FolderColumns,
    pub codec: Codec,
}

#[derive(Clone, Debug)]
pub(crate) enum Content {
    /// The footer is read again where there are too many files to keep them all.
    Parquet {
        footer: Option<Arc<ParquetMetaData>>,
        int96: int96::Columns,
        #[cfg_attr(not(feature = "datafusion"), expect(dead_code, reason = "only DataFusion's reader needs them"))]
        faults: footer::Faults,
    },
    ArrowFile,
    ArrowStream,
    Native,
    Text(Arc<Survey>),
}

impl File {
    /// `allowance` is the most text that is read to learn its conventions.
    pub(super) async fn open(
        object: Object,
        folder_columns: FolderColumns,
        options: &FileOptions,
        allowance: u64,
    ) -> Result<Self> {
        let opening = async {
            let start = object.range(0..object.size().min(START_BYTES as u64)).await?;
            let (format, codec) = recognise(&object.name, &start, options)?;
            let content = match format {
                Format::Parquet => {
                    let (footer, faults) = footer::read(&object, &options.limits).await?;
                    let int96 = int96::Columns::of(&object, &footer).await?;
                    Content::Parquet { footer: Some(footer), int96, faults }
                }
                Format::ArrowFile => Content::ArrowFile,
                Format::ArrowStream => Content::ArrowStream,
                Format::Native | Format::NativeLz4 | Format::NativeZstd => Content::Native,
                Format::Csv | Format::Tsv | Format::JsonLines => {
                    let open = || (codec.unpack(object.sequential()), allowance);
                    Content::Text(Arc::new(Survey::new(&open, format, options).await?))
                }
                Format::Table | Format::Vertical | Format::Raw | Format::Null => {
                    unreachable!("no file is recognised as {format}")
                }
            };
            Ok((content, codec))
        };
        let (content, codec) = without_panic(&object.name, opening).await?;
        Ok(Self { object, content, folder_columns, codec })
    }

    fn bytes(&self) -> Bytes {
        self.codec.unpack(self.object.sequential())
    }

    /// What the values of a text file are like, and whether `allowance` reached its end.
    pub(super) async fn guess(&self, allowance: u64) -> Result<Option<(Guesses, bool)>> {
        let Content::Text(survey) = &self.content else { return Ok(None) };
        let guesses = without_panic(&self.object.name, survey.guess(&|| (self.bytes(), allowance))).await?;
        Ok(Some((guesses, allowance == u64::MAX || (self.codec == Codec::None && self.object.size() < allowance))))
    }

    /// The paths of its INT96 columns that nanoseconds cannot hold.
    pub(crate) fn far_years(&self) -> BTreeSet<String> {
        if let Content::Parquet { int96, .. } = &self.content { int96.far_years.clone() } else { BTreeSet::new() }
    }

    pub(super) fn forget_footer(&mut self) {
        if let Content::Parquet { footer, .. } = &mut self.content {
            *footer = None;
        }
    }

    /// Its own columns, and those of its folders.
    pub(super) async fn schema(&self, shape: &Shape, options: &FileOptions) -> Result<SchemaRef> {
        let own = match &self.content {
            Content::Parquet { .. } | Content::Text(_) => {
                without_panic(&self.object.name, self.own_schema(shape, options)).await?
            }
            _ => self.read_own(shape, options, &|_| true).await?.schema(),
        };
        let own = reshape::schema(&own, reshape::standard_zone);
        if own.fields().is_empty() {
            return Ok(own);
        }
        Ok(Arc::new(Schema::new([own.fields().to_vec(), self.folder_columns.beside(&own).fields()?].concat())))
    }

    async fn own_schema(&self, shape: &Shape, options: &FileOptions) -> Result<SchemaRef> {
        match &self.content {
            Content::Text(survey) => Ok(self.text(survey, shape, options, &|_| true)?.schema),
            _ => parquet_format::read::schema(&self.footer(options).await?, choices(shape, options)),
        }
    }

    async fn footer(&self, options: &FileOptions) -> Result<Arc<ParquetMetaData>> {
        match &self.content {
            Content::Parquet { footer: Some(kept), .. } => Ok(kept.clone()),
            _ => Ok(footer::read(&self.object, &options.limits).await?.0),
        }
    }

    fn text(&self, survey: &Survey, shape: &Shape, options: &FileOptions, wanted: Wanted<'_>) -> Result<TextFile> {
        match &options.target {
            Some(target) => survey.clone().for_target(target, &self.folder_columns.names()),
            None => survey.clone().with_types(&shape.of_text, wanted),
        }
    }

    /// Parquet and text give only the columns that are `wanted`.
    pub(crate) async fn read(&self, shape: &Shape, options: &FileOptions, wanted: Wanted<'_>) -> Result<Reader> {
        // A column that the file holds itself hides that of a folder.
        let folders = self.folder_columns.names();
        let reader =
            self.read_own(shape, options, &|name| wanted(name) || folders.iter().any(|own| own == name)).await?;
        Ok(self.folder_columns.beside(&reader.schema()).add_to(reader))
    }

    async fn read_own(&self, shape: &Shape, options: &FileOptions, wanted: Wanted<'_>) -> Result<Reader> {
        let (object, limits) = (&self.object, options.limits);
        let opening = async {
            match &self.content {
                Content::Parquet { int96, .. } => {
                    if !options.truncates_time() {
                        int96.check(&shape.in_microseconds)?;
                    }
                    let footer = self.footer(options).await?;
                    parquet_format::read::open(object, &footer, choices(shape, options), wanted, limits).await
                }
                Content::ArrowFile => ipc::read::open_file(object, limits).await,
                Content::ArrowStream => ipc::read::open_stream(self.bytes(), limits).await,
                Content::Native => native::read::open(self.bytes(), &options.native_options(), limits).await,
                Content::Text(survey) => self.text(survey, shape, options, wanted)?.read(self.bytes()).await,
            }
        };
        guarded(&object.name, opening, limits).await
    }
}

/// Whether the column of this name is needed.
pub(crate) type Wanted<'a> = &'a (dyn Fn(&str) -> bool + Sync);

fn choices<'a>(shape: &'a Shape, options: &FileOptions) -> parquet_format::read::Choices<'a> {
    let any_bytes = options.native_options().strings_of("") == StringLayout::Binary;
    parquet_format::read::Choices { any_bytes, in_microseconds: &shape.in_microseconds }
}
