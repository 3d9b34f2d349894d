//! Files that are all said to have one format, as by `STORED AS CSV`.

use std::collections::HashSet;

use super::file::Content;
use super::listing::list;
use super::{File, FileOptions, Files, Object};
use crate::error::{bail, error};
use crate::store::format::split_extension;
use crate::store::{Format, Location};
use crate::{Error, Result};

impl Files {
    /// Finds what [`open_as`](Self::open_as) finds, or else the files whose names say nothing. One of another format is
    /// an error, since it could be meant as data or not.
    pub(crate) async fn open_stored_as(locations: &[String], format: Format, options: FileOptions) -> Result<Self> {
        let mut listings = Vec::new();
        for location in locations.iter().map(Location::from) {
            listings.push(match list(&location, None).await {
                Ok(listing) => listing,
                Err(_) => list(&location, Some(format)).await?,
            });
        }
        let mut seen = HashSet::new();
        for object in listings.iter().flat_map(|listing| &listing.objects) {
            if !seen.insert(&object.identity) {
                bail!(Usage, "two locations hold {}, whose rows would count twice", object.name);
            }
            let named = split_extension(&object.name).filter(|_| !object.below.is_empty());
            if named.is_some_and(|(_, named, _)| family(named) != family(format)) {
                return Err(other_format(object, format));
            }
        }
        // DataFusion has only CSV for TSV, whose escapes would then stay in the values.
        let is_tsv = |object: &Object| matches!(split_extension(&object.name), Some((_, Format::Tsv, _)));
        let told = match format {
            Format::Csv if listings.iter().flat_map(|listing| &listing.objects).any(is_tsv) => None,
            Format::Parquet | Format::ArrowFile => None,
            unmarked => Some(unmarked),
        };
        let files = Self::of_listings(listings, FileOptions { format: told, ..options }).await?;
        match files.files.iter().find(|file| !file.has_format(format)) {
            Some(file) => Err(other_format(&file.object, format)),
            None => Ok(files),
        }
    }
}

impl File {
    fn has_format(&self, format: Format) -> bool {
        match self.content {
            Content::Parquet { .. } => format == Format::Parquet,
            Content::ArrowFile | Content::ArrowStream => family(format) == Format::ArrowFile,
            Content::Native => format == Format::Native,
            Content::Text(_) => format.is_untyped(),
        }
    }
}

/// People use the names of these formats for each other.
fn family(format: Format) -> Format {
    match format {
        Format::Tsv => Format::Csv,
        Format::ArrowStream => Format::ArrowFile,
        other => other,
    }
}

fn other_format(object: &Object, format: Format) -> Error {
    let format = if format == Format::ArrowFile { "arrow" } else { format.name() };
    error!(Usage, "{} is not stored as {format}; name its format, or leave it out with a pattern", object.name)
}
